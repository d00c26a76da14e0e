"""Compare `auto` with Optuna's TPE on a pipeline with a conditional kernel and feature selection.

The goal is that `auto` reaches TPE's final error in half the evaluations. Each seed has its own
synthetic data set. It requires `optuna`, and takes a few seconds for each seed.
"""

import argparse
import warnings
from functools import partial
from statistics import mean

import optuna
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ga_plugins import Bits, Choice, Int, Real, minimize

FEATURE_COUNT, SAMPLE_COUNT, FOLD_COUNT, MAX_SOLVER_ITERATIONS = 12, 240, 3, 5000
KERNELS = ["linear", "rbf", "poly"]
C_RANGE, GAMMA_RANGE, DEGREE_RANGE = (1e-2, 1e3), (1e-3, 10), (2, 5)
SPACE = {
    "mask": Bits(FEATURE_COUNT),
    "kernel": Choice(KERNELS),
    "C": Real(*C_RANGE, log=True),
    "gamma": Real(*GAMMA_RANGE, log=True, when={"kernel": ["rbf", "poly"]}),
    "degree": Int(*DEGREE_RANGE, when={"kernel": ["poly"]}),
}


def compute_error(inputs, labels, mask, **parameters):
    columns = [index for index, is_selected in enumerate(mask) if is_selected]
    if not columns:
        return 1.0
    model = make_pipeline(StandardScaler(), SVC(max_iter=MAX_SOLVER_ITERATIONS, **parameters))
    return 1 - cross_val_score(model, inputs[:, columns], labels, cv=FOLD_COUNT).mean()


def suggest_solution(trial):
    solution = {
        "mask": [trial.suggest_categorical(f"mask {x}", [0, 1]) for x in range(FEATURE_COUNT)],
        "kernel": trial.suggest_categorical("kernel", KERNELS),
        "C": trial.suggest_float("C", *C_RANGE, log=True),
    }
    if solution["kernel"] != "linear":
        solution["gamma"] = trial.suggest_float("gamma", *GAMMA_RANGE, log=True)
    if solution["kernel"] == "poly":
        solution["degree"] = trial.suggest_int("degree", *DEGREE_RANGE)
    return solution


def compare_optimizers(seed, budget):
    """Return the errors of TPE at half of `budget` and at all of it, and of `auto` at half."""
    data = make_classification(
        SAMPLE_COUNT, FEATURE_COUNT, n_informative=4, n_clusters_per_class=3, random_state=seed
    )
    evaluate = partial(compute_error, *data)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(lambda trial: evaluate(**suggest_solution(trial)), n_trials=budget)
    result = minimize(lambda x: evaluate(**x), SPACE, evaluations=budget // 2, seed=seed)
    return min(x.value for x in study.trials[: budget // 2]), study.best_value, result.fitness


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--evaluations", type=int, default=100, help="the budget of TPE")
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    warnings.simplefilter("ignore", ConvergenceWarning)
    budget, rows = options.evaluations, []
    print("seed", f"TPE {budget // 2}", f"TPE {budget}", f"auto {budget // 2}", sep="\t")
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        rows.append(compare_optimizers(seed, budget))
        print(seed, *(f"{error:.4f}" for error in rows[-1]), sep="\t", flush=True)
    print("mean", *(f"{mean(column):.4f}" for column in zip(*rows, strict=True)), sep="\t")


if __name__ == "__main__":
    main()
