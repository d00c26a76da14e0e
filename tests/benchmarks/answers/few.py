"""Small budgets in mixed spaces: the geometric mean of the problems' median regrets.

Each `evaluate_*` function returns the regret, which is the cost above the (estimated) optimum.
"""

import math
from functools import cache, partial

import numpy as np
lazy import optuna
lazy from sklearn import datasets
lazy from sklearn.kernel_ridge import KernelRidge
lazy from sklearn.model_selection import cross_val_score
lazy from sklearn.preprocessing import scale
lazy from sklearn.svm import SVR
lazy from sklearn.tree import DecisionTreeClassifier

import ga_plugins as ga
from ga_plugins import Choice, Int, Real

from .common import compute_geometric_mean

BUDGETS = (50, 100, 150, 300)
COLUMNS = list(map(str, BUDGETS))
MIN_REGRET = 1e-3  # Without a floor, high precision on one problem would dominate the mean.
SVR_OPTIMUM = 0.49
DECISION_TREE_OPTIMUM = 0.025
KERNEL_RIDGE_OPTIMUM = 0.42
HARTMANN_WEIGHTS = [1, 1.2, 3, 3.2]
HARTMANN_SCALES = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
HARTMANN_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def evaluate_hartmann(solution):
    exponents = (HARTMANN_SCALES * (solution - HARTMANN_CENTRES) ** 2).sum(axis=1)
    return 3.32237 - np.exp(-exponents) @ HARTMANN_WEIGHTS


def evaluate_branin(solution):
    x1, x2, *penalties = solution
    quadratic_term = (x2 - 5.1 * x1**2 / (4 * math.pi**2) + 5 * x1 / math.pi - 6) ** 2
    cosine_term = 10 * (1 - 1 / (8 * math.pi)) * math.cos(x1)
    return quadratic_term + cosine_term + 10 - 0.397887 + sum(penalties)


def evaluate_ackley(solution):
    vector = np.array(solution)
    distance_term = 20 * np.exp(-0.2 * np.mean(vector**2) ** 0.5)
    cosine_term = np.exp(np.cos(2 * np.pi * vector).mean())
    return 20 + math.e - distance_term - cosine_term


def evaluate_rosenbrock(solution):
    vector = np.array(solution)
    return (100 * (vector[1:] - vector[:-1] ** 2) ** 2 + (1 - vector[:-1]) ** 2).sum()


def evaluate_levy(solution):
    scaled = 1 + (np.array(solution) - 1) / 4
    first_term = np.sin(np.pi * scaled[0]) ** 2
    middle_terms = (scaled[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * scaled[:-1] + 1) ** 2)
    last_term = (scaled[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * scaled[-1]) ** 2)
    return first_term + middle_terms.sum() + last_term


def evaluate_styblinski(solution):
    vector = np.array(solution)
    return (vector**4 - 16 * vector**2 + 5 * vector).sum() / 2 + 39.16617 * len(vector)


def evaluate_shifted_sphere(solution):
    """Evaluate a sphere function whose centre and scale are categorical parts of `solution`."""
    *coordinates, centre, penalty = solution
    squared_distance = sum((coordinate - centre) ** 2 for coordinate in coordinates)
    return squared_distance * (1 + penalty) + abs(centre - 2) + penalty


def evaluate_zakharov(solution):
    weighted_sum = np.arange(1, len(solution) + 1) @ solution / 2
    return np.dot(solution, solution) + weighted_sum**2 + weighted_sum**4


def evaluate_griewank(solution):
    cosines = np.cos(solution / np.sqrt(np.arange(1, len(solution) + 1)))
    return 1 + np.dot(solution, solution) / 4000 - np.prod(cosines)


@cache
def load_dataset(name):
    return getattr(datasets, f"load_{name}")(return_X_y=True)


def evaluate_svr(solution):
    """Evaluate the hyperparameters in `solution` by the cross-validated residual variance."""
    regularization, gamma, epsilon, kernel = solution
    model = SVR(C=regularization, gamma=gamma, epsilon=epsilon, kernel=kernel, max_iter=5000)
    return 1 - cross_val_score(model, *load_dataset("diabetes"), cv=3).mean() - SVR_OPTIMUM


def evaluate_decision_tree(solution):
    names = ("max_depth", "min_samples_leaf", "max_features", "ccp_alpha", "criterion")
    model = DecisionTreeClassifier(**dict(zip(names, solution, strict=True)), random_state=0)
    scores = cross_val_score(model, *load_dataset("breast_cancer"), cv=3, scoring="neg_brier_score")
    return -scores.mean() - DECISION_TREE_OPTIMUM


def evaluate_kernel_ridge(solution):
    alpha, gamma, coef0, kernel = solution
    features, _ = load_dataset("wine")
    features = scale(features)[np.random.default_rng(0).permutation(len(features))]
    model = KernelRidge(alpha=alpha, gamma=gamma, coef0=coef0, kernel=kernel)
    scores = cross_val_score(model, features[:, 1:], features[:, 0], cv=2)
    return 1 - scores.mean() - KERNEL_RIDGE_OPTIMUM


# Each problem has an objective function and a list of parts.
REPORTED_PROBLEMS = {
    "hartmann": (evaluate_hartmann, [Real(0, 1)] * 6),
    "branin": (evaluate_branin, [Real(-5, 10), Real(0, 15), *[Choice([2, 0, 5, 1])] * 3]),
    "ackley": (evaluate_ackley, [Real(-10, 25)] * 4 + [Int(-10, 25)] * 4),
    "rosenbrock": (evaluate_rosenbrock, [Real(-5, 10)] * 3 + [Int(-5, 10)] * 2),
    "support_vectors": (
        evaluate_svr,
        [
            Real(0.01, 1e4, log=True),
            Real(1e-3, 100, log=True),
            Real(0.01, 100, log=True),
            Choice(["rbf", "sigmoid", "poly"]),
        ],
    ),
    "decision_tree": (
        evaluate_decision_tree,
        [
            Int(1, 20),
            Int(1, 60),
            Real(0.05, 1),
            Real(1e-5, 0.1, log=True),
            Choice(["gini", "entropy"]),
        ],
    ),
}
TUNING_PROBLEMS = {
    "ridge": (
        evaluate_kernel_ridge,
        [
            Real(1e-4, 1e3, log=True),
            Real(1e-4, 10, log=True),
            Real(-2, 2),
            Choice(["rbf", "sigmoid", "poly", "laplacian"]),
        ],
    ),
    "levy": (evaluate_levy, [Real(-8, 12)] * 4 + [Int(-8, 12)] * 3),
    "styblinski": (evaluate_styblinski, [Real(-5, 5)] * 4),
    "shifted": (
        evaluate_shifted_sphere,
        [Real(-5, 5)] * 3 + [Choice([-3, 0, 2, 4]), Choice([1, 0, 3])],
    ),
    "zakharov": (evaluate_zakharov, [Real(-5, 10)] * 3 + [Int(-5, 10)] * 3),
    "griewank": (evaluate_griewank, [Real(-100, 300)] * 3 + [Int(-100, 300)] * 2),
}
PROBLEMS = REPORTED_PROBLEMS | TUNING_PROBLEMS


def list_cases(is_tuning):
    names = TUNING_PROBLEMS if is_tuning else REPORTED_PROBLEMS
    seed_count = 20 if is_tuning else 11
    return [(name, seed) for name in names for seed in range(seed_count)]


def run_ga_plugins(objective, space, seed, *, algorithm):
    ga.minimize(
        lambda solution: objective(list(solution.values())),
        space,
        algorithm=algorithm,
        evaluations=BUDGETS[-1],
        seed=seed,
    )


def suggest_value(trial, name, part):
    """Sample the parameter `name` of the Optuna `trial` from the domain of `part`."""
    if isinstance(part, Choice):
        return trial.suggest_categorical(name, part.options)
    suggest_number = trial.suggest_int if isinstance(part, Int) else trial.suggest_float
    return suggest_number(name, part.low, part.high, log=getattr(part, "log", False))


def run_optuna_tpe(objective, space, seed):
    def evaluate_trial(trial):
        return objective([suggest_value(trial, name, part) for name, part in space.items()])

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(evaluate_trial, n_trials=BUDGETS[-1])


SOLVERS = {
    "auto": partial(run_ga_plugins, algorithm="auto"),
    "Optuna, TPE": run_optuna_tpe,
    "random": partial(run_ga_plugins, algorithm="random"),
}


def measure(solver_name, problem_name, seed):
    objective, parts = PROBLEMS[problem_name]
    regrets = []

    def record_evaluation(solution):
        regrets.append(float(objective(solution)))
        return regrets[-1]

    space = {f"x{index}": part for index, part in enumerate(parts)}
    SOLVERS[solver_name](record_evaluation, space, seed)
    return [min(regrets[:budget]) for budget in BUDGETS], len(regrets)


def summarize_metrics(metrics_by_problem):
    medians = [np.median(rows, axis=0) for rows in metrics_by_problem.values()]
    return compute_geometric_mean(np.maximum(medians, MIN_REGRET))
