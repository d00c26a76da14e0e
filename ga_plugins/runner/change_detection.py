"""Re-evaluate a saved solution to detect a changed problem that its fingerprint does not show."""

import numpy as np

from ga_plugins.core.scores import EvaluatedIndividual, Scores
from ga_plugins.exceptions import EvaluationError
from ga_plugins.runner.evaluation.evaluator import Evaluator
from ga_plugins.runner.noise import REEVALUATION_BASE_INDEX
from ga_plugins.runner.run import Run

FIRST_SAMPLE_INDEX = REEVALUATION_BASE_INDEX // 2
"""The evaluation index, and so the random stream, of the first sample of the noise."""
EXTRA_SAMPLE_COUNT = 8
MAX_STANDARD_DEVIATIONS = 10  # between the saved score and the mean of the samples
NOISE_TOLERANCE = 1e-9
ABSOLUTE_TOLERANCE = 1e-12
RELATIVE_TOLERANCE = 1e-6
INTEGER_RELATIVE_TOLERANCE = 1e-14


def find_score_change(
    run: Run, evaluator: Evaluator, individual: EvaluatedIndividual, scale: float
) -> str | None:
    """Describe how the scores of the saved `individual` of `run` have changed, or return None.

    `evaluator` is called outside the budget. `scale` is the typical magnitude of the scores.
    """

    def evaluate_copies(count: int, first_index: int) -> Scores:
        return evaluator.evaluate_outside_budget([individual.genes] * count, first_index).scores

    saved_scores = np.array(individual.scores)
    try:
        [new_scores] = evaluate_copies(1, max(individual.evaluation_index, 0))
        if _is_close(saved_scores, new_scores, ABSOLUTE_TOLERANCE * scale):
            return None
        [repeated_scores] = evaluate_copies(1, FIRST_SAMPLE_INDEX)
        saved_state = run.checkpointer.store.read_state() if run.checkpointer else None
        is_noisy = run.is_noisy or (saved_state is not None and saved_state.is_noisy)
        if is_noisy or not _is_close(new_scores, repeated_scores, 0):
            extra_samples = evaluate_copies(EXTRA_SAMPLE_COUNT, FIRST_SAMPLE_INDEX + 1)
            samples = np.vstack([new_scores, repeated_scores, extra_samples])
            if not _is_outlier(saved_scores, samples):
                return None
    except EvaluationError:
        return "the fitness, which now fails on the saved best value"
    if not _is_close(saved_scores[:1], new_scores[:1], ABSOLUTE_TOLERANCE):
        return (
            f"the violation of the saved best value, from {saved_scores[0]:g} to {new_scores[0]:g}"
        )
    saved_fitness = run.plan.fitness.convert_to_objectives(individual.scores)
    new_fitness = run.plan.fitness.convert_to_objectives(new_scores)
    return f"the score of the saved best value, from {saved_fitness} to {new_fitness}"


@np.errstate(invalid="ignore")
def _is_outlier(scores: Scores, samples: Scores) -> bool:
    """Return whether any of `scores` is too far from the noisy `samples` to be one of them."""
    limits = MAX_STANDARD_DEVIATIONS * samples.std(axis=0) + NOISE_TOLERANCE
    return bool((np.abs(scores - samples.mean(axis=0)) > limits).any())


def _is_close(first: Scores, second: Scores, absolute_tolerance: float) -> bool:
    """Return whether `first` and `second` differ only by `absolute_tolerance` and rounding.

    Rounding can depend on the machine and on the other rows of a batch.
    """
    is_integer = (np.trunc(first) == first).all() and (np.trunc(second) == second).all()
    relative_tolerance = INTEGER_RELATIVE_TOLERANCE if is_integer else RELATIVE_TOLERANCE
    return bool(np.allclose(first, second, rtol=relative_tolerance, atol=absolute_tolerance))
