"""Calibration and selection of predictive models."""

import math

import numpy as np
from scipy.spatial.distance import cdist

from answers.problem import BenchmarkProblem
from ga_plugins import Choice, Mixed, Real, Reals, Subset

CATCHMENT_SEED = 101
DAY_COUNT, WARMUP_DAY_COUNT = 730, 90
WET_DAY_PROBABILITY, RAIN_SHAPE, RAIN_SCALE = 0.35, 0.7, 14.0
GAUGE_ERROR = 0.1
# Lower bound, upper bound and generating value. The catchment never freezes, so the seven
# snow and frost parameters have no effect.
CATCHMENT_PARAMETERS = {
    "snow_threshold": (-3, 3, 0.5),
    "field_capacity": (50, 600, 210),
    "melt_factor": (1, 8, 3.5),
    "recharge_exponent": (0.5, 6, 2.3),
    "snowfall_correction": (0.6, 1.5, 1.1),
    "evaporation_limit": (0.3, 1, 0.72),
    "refreezing_factor": (0, 0.2, 0.05),
    "fast_recession": (0.05, 0.7, 0.38),
    "snow_retention": (0, 0.2, 0.1),
    "fast_threshold": (0, 70, 17),
    "sublimation": (0, 0.5, 0.1),
    "interflow_recession": (0.01, 0.3, 0.08),
    "frozen_runoff": (0, 1, 0.4),
    "percolation": (0, 6, 1.3),
    "base_recession": (0.001, 0.1, 0.02),
}


def simulate_discharge(value, weather) -> np.ndarray:
    """Return the daily discharge in mm of an HBV-type model after the warm-up period."""
    parameters = dict(zip(CATCHMENT_PARAMETERS, map(float, value), strict=True))
    capacity = parameters["field_capacity"]
    snow, liquid, soil, upper, lower = 0.0, 0.0, capacity / 2, 0.0, 20.0
    discharge = []
    for rain, temperature, potential_evaporation in weather:
        degree_days = parameters["melt_factor"] * (temperature - parameters["snow_threshold"])
        direct_runoff = 0.0
        if degree_days < 0:
            refrozen = min(liquid, -degree_days * parameters["refreezing_factor"])
            snow += rain * parameters["snowfall_correction"] + refrozen
            snow = max(snow - parameters["sublimation"], 0.0)
            liquid, rain = liquid - refrozen, 0.0
        elif snow > 0:
            melt = min(snow, degree_days)
            snow -= melt
            available = liquid + melt + rain
            liquid = min(available, parameters["snow_retention"] * snow)
            direct_runoff = (available - liquid) * parameters["frozen_runoff"]
            rain = available - liquid - direct_runoff
        saturation = min(soil / capacity, 1.0)
        recharge = rain * saturation ** parameters["recharge_exponent"]
        evaporation = potential_evaporation * min(saturation / parameters["evaporation_limit"], 1)
        soil = max(soil + rain - recharge - evaporation, 0.0)
        percolation = min(upper + recharge, parameters["percolation"])
        upper += recharge - percolation
        fast_flow = parameters["fast_recession"] * max(upper - parameters["fast_threshold"], 0)
        interflow = parameters["interflow_recession"] * upper
        base_flow = parameters["base_recession"] * lower
        upper = max(upper - fast_flow - interflow, 0.0)
        lower += percolation - base_flow
        discharge.append(direct_runoff + fast_flow + interflow + base_flow)
    return np.array(discharge[WARMUP_DAY_COUNT:])


def build_catchment_calibration() -> BenchmarkProblem:
    """Minimise one minus the Nash-Sutcliffe efficiency."""
    generator = np.random.default_rng(CATCHMENT_SEED)
    season = np.sin(2 * np.pi * np.arange(DAY_COUNT) / 365)
    is_wet = generator.random(DAY_COUNT) < WET_DAY_PROBABILITY * (1 - season / 2)
    rain = is_wet * generator.gamma(RAIN_SHAPE, RAIN_SCALE, DAY_COUNT)
    temperature = 17 + 7 * season + generator.uniform(-4, 4, DAY_COUNT)
    weather = np.column_stack([rain, temperature, temperature / 8]).tolist()
    low, high, generating_values = map(list, zip(*CATCHMENT_PARAMETERS.values(), strict=True))
    observed = simulate_discharge(generating_values, weather)
    observed *= generator.lognormal(0, GAUGE_ERROR, observed.size)

    def compute_error(value):
        return float(np.mean((simulate_discharge(value, weather) - observed) ** 2) / observed.var())

    return BenchmarkProblem(
        name="catchment_calibration",
        description="Calibrate 15 parameters of a rainfall-runoff model, 7 of them irrelevant.",
        genome=Reals(len(low), low, high),
        function=compute_error,
        budget=150,
    )


SELECTION_SEED = 102
TRAINING_ROW_COUNT, DISTRACTOR_COUNT = 140, 10
KERNEL_METRICS = {"gaussian": "sqeuclidean", "laplacian": "cityblock", "exponential": "euclidean"}


def build_feature_selection() -> BenchmarkProblem:
    """Minimise the validation error of kernel ridge regression on the diabetes data."""
    from sklearn.datasets import load_diabetes

    generator = np.random.default_rng(SELECTION_SEED)
    features, target = load_diabetes(return_X_y=True)
    distractors = generator.permutation(features[:, :DISTRACTOR_COUNT])
    features = generator.permutation(np.hstack([features, distractors]), axis=1)
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    training, validation = np.split(generator.permutation(len(target)), [TRAINING_ROW_COUNT])
    target = target - target[training].mean()

    def compute_error(value):
        columns = features[:, sorted(value["features"])]
        distances = cdist(columns, columns[training], KERNEL_METRICS[value["kernel"]])
        kernel = np.exp(-value["gamma"] * distances)
        gram = kernel[training] + value["alpha"] * np.eye(TRAINING_ROW_COUNT)
        prediction = kernel[validation] @ np.linalg.solve(gram, target[training])
        return math.sqrt(np.mean((prediction - target[validation]) ** 2))

    return BenchmarkProblem(
        name="feature_selection",
        description="Select the features, kernel and hyperparameters of a kernel ridge regression.",
        genome=Mixed(
            features=Subset(features.shape[1], (2, 8)),
            kernel=Choice(list(KERNEL_METRICS)),
            gamma=Real(1e-3, 10, log=True),
            alpha=Real(1e-4, 100, log=True),
        ),
        function=compute_error,
        budget=200,
    )
