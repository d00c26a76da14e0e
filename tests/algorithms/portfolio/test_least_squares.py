"""`residuals=True`, and the optimizer `least-squares`."""

import weakref
from pathlib import Path

import numpy as np
import pytest
from helpers import create_problem, get_outcome, record_calls
from scipy.optimize import least_squares

import ga_plugins as ga
from ga_plugins.algorithms.portfolio.least_squares_descent import reduce_jacobian
from ga_plugins.runner.evaluation import evaluator, return_values
from ga_plugins.storage import store
from ga_plugins.testing import check

TIMES = np.linspace(0, 4, 30)
MEASURED = 3 * np.exp(-0.7 * TIMES) + 0.5 + 0.01 * np.sin(37 * TIMES)
BOUNDS = [(0, 10), (0, 5), (-2, 2)]


def compute_residuals(x):
    return x[0] * np.exp(-x[1] * TIMES) + x[2] - MEASURED


def compute_residual_rows(rows):
    return np.array([compute_residuals(row) for row in rows])


def fit_model(function=compute_residuals, space=BOUNDS, **settings):
    defaults = {"algorithm": "least-squares", "evaluations": 80, "seed": 1}
    return ga.minimize(function, space, residuals=True, **defaults | settings)


OPTIMUM = 2 * least_squares(compute_residuals, [1, 1, 0]).cost


@pytest.mark.parametrize("residual_count", [2, 40])
def test_the_reduced_jacobian_has_the_same_normal_equations(residual_count):
    rng = np.random.default_rng(0)
    residuals, jacobian = rng.normal(size=residual_count), rng.normal(size=(residual_count, 3))
    reduced = reduce_jacobian(residuals, jacobian)
    assert reduced.T @ reduced == pytest.approx(jacobian.T @ jacobian)
    assert np.linalg.norm(residuals) * reduced[0] == pytest.approx(residuals @ jacobian)


@pytest.mark.parametrize("algorithm", ["least-squares", "auto"])
def test_it_reaches_the_optimum_of_scipy(algorithm):
    result = fit_model(algorithm=algorithm, stop_fitness=OPTIMUM * (1 + 1e-8))
    assert result.stop_reason == "fitness"


@pytest.mark.parametrize(
    "settings",
    [{}, {"vectorized": True}, {"vectorized": True, "engine": "array"}],
    ids=["plain", "vectorized", "array"],
)
def test_a_classic_algorithm_sees_the_sum_of_squares(settings):
    function = compute_residual_rows if settings else compute_residuals
    settings = settings | {"algorithm": "simple", "population": 10, "evaluations": 80, "seed": 1}
    expected = ga.minimize(lambda x: np.square(function(x)).sum(axis=-1), BOUNDS, **settings)
    assert get_outcome(fit_model(function, **settings))["history"] == expected.history


@pytest.mark.parametrize("vectorized", [False, True])
def test_it_respects_a_constraint_where_the_fitness_is_not_called(vectorized):
    result = fit_model(
        compute_residual_rows if vectorized else compute_residuals,
        vectorized=vectorized,
        violation=lambda x: x[..., 1] - 1.5,
        feasible_only=True,
    )
    assert result.fitness == pytest.approx(OPTIMUM)


@pytest.mark.parametrize(
    "distort", [np.float32, lambda residuals: residuals.round(4)], ids=["float32", "rounded"]
)
def test_imprecise_residuals_get_longer_differences(distort):
    result = fit_model(lambda x: distort(compute_residuals(x)), evaluations=120)
    assert result.fitness == pytest.approx(OPTIMUM, rel=0.01)


def test_a_reused_buffer_and_failures_do_not_disturb_it():
    buffer = np.empty((5, 6))

    def fill_buffer(x):
        buffer.flat = compute_residuals(x) if x[1] < 2 else np.nan
        return buffer

    result = fit_model(fill_buffer, on_error="skip")
    assert result.failures and result.fitness == pytest.approx(OPTIMUM)


def test_integers_and_logarithmic_parts_are_searched():
    space = {"scale": ga.Int(1, 5), "rate": ga.Real(0.01, 5, log=True), "offset": ga.Real(-2, 2)}
    result = fit_model(lambda x: compute_residuals(list(x.values())), space, evaluations=300)
    expected = least_squares(lambda x: compute_residuals([3, *x]), [1, 0])
    assert list(result.best.values()) == pytest.approx([3, *expected.x], rel=1e-4)


@pytest.mark.parametrize("is_slow", [False, True])
@pytest.mark.parametrize("algorithm", ["least-squares", "auto:exclude=gaussian-process"])
def test_an_interrupted_run_resumes_exactly(algorithm, is_slow, monkeypatch):
    monkeypatch.setattr(evaluator, "SLOW_EVALUATION_SECONDS", 0 if is_slow else 1e9)
    settings = {"algorithm": algorithm}
    calls = []

    def interrupt_twice(x):
        calls.append(None)
        if len(calls) in (9, 46):
            raise KeyboardInterrupt
        return compute_residuals(x)

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            fit_model(interrupt_twice, out="run", resume=True, **settings)
    result = fit_model(interrupt_twice, out="run", resume=True, **settings)
    expected = fit_model(**settings)
    assert result.history == expected.history and result.best.tolist() == expected.best.tolist()
    if is_slow:  # Each resume costs the interrupted call, and one that checks the problem.
        assert len(calls) == expected.evaluations + expected.rescored + 4


def test_workers_give_the_same_result():
    result = fit_model(workers=2)
    assert result.history == fit_model().history


def test_a_search_is_told_the_vectors_across_processes():
    settings = {"algorithm": "least-squares", "evaluations": 12, "seed": 1}
    search = ga.Search(BOUNDS, "min", residuals=True, out="lab", **settings)
    while not search.done:
        [candidate] = search.ask(1)
        search.tell(candidate.id, compute_residuals(candidate.value))
        search = ga.Search.open("lab", BOUNDS)
    assert search.result.best.tolist() == fit_model(**settings).best.tolist()
    with pytest.raises(ga.InputError, match="Cannot change residuals"):
        ga.Search.open("lab", BOUNDS, residuals=False)


@pytest.mark.parametrize("out", [None, "run"])
def test_residuals_are_not_retained(out, monkeypatch):
    monkeypatch.setattr(evaluator, "SLOW_EVALUATION_SECONDS", 0)
    monkeypatch.setattr(store, "MAX_JOURNAL_BYTES", 2000)
    references, live_counts = [], []
    parse_residuals = return_values._parse_residuals

    def track_residuals(return_value):
        residuals = parse_residuals(return_value)
        live_counts.append(sum(reference() is not None for reference in references))
        references.append(weakref.ref(residuals))
        return residuals

    monkeypatch.setattr(return_values, "_parse_residuals", track_residuals)
    fit_model(algorithm="auto:exclude=gaussian-process", evaluations=150, out=out)
    assert len(references) == 150 and max(live_counts) < 20
    if out:
        with store.RunStore.open(Path(out)) as run_store:
            assert not any(record.result.residuals for record in run_store.iter_records())


@pytest.mark.parametrize(
    ("return_value", "message"),
    [
        (3.0, "returned 3.0, not the vector"),
        ([], r"returned \[\], not the vector"),
        ([[1], [2, 3]], "not the vector"),
        (["a"], "not the vector"),
        ([1, np.nan], "NaN among the residuals"),
    ],
)
def test_an_invalid_vector_is_a_failure(return_value, message):
    with pytest.raises(ga.RunError, match=message):
        fit_model(lambda x: return_value)


def test_unsupported_combinations_are_refused():
    with pytest.raises(ga.PluginError, match="requires the single direction 'min'"):
        ga.Maximize(sum, residuals=True)
    with pytest.raises(ga.InputError, match="a fitness with residuals=True"):
        ga.minimize(sum, BOUNDS, algorithm="least-squares")
    with pytest.raises(ga.PluginError, match="must return a row of residuals"):
        fit_model(lambda rows: rows.sum(axis=1), vectorized=True)


def test_check_accepts_a_problem_with_residuals():
    function, calls = record_calls(compute_residuals)
    check(create_problem(ga.Reals(3, 0, 4), ga.Minimize(function, residuals=True)))
    assert calls
