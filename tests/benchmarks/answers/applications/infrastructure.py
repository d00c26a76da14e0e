"""Wireless networks and water systems."""

import numpy as np
from scipy.spatial.distance import cdist

from answers.problem import BenchmarkProblem
from ga_plugins import Choices, Evaluation, Ints, Reals

WIRELESS_SEED = 109
FLOOR_COUNT, ROW_COUNT, COLUMN_COUNT = 3, 4, 5
CHANNELS = (1, 3, 5, 7, 9, 11, 13)
CHANNEL_WIDTH = 4  # channel numbers
ACCESS_POINT_SPACING, POSITION_SPREAD, CLIENT_DISTANCE = 14.0, 3.0, 6.0  # m
PATH_LOSS_EXPONENT, FLOOR_LOSS, SHADOWING, NOISE_FLOOR = 3.3, 9.0, 4.0, 1e-3  # 1, dB, dB, relative
EXTERNAL_INTERFERENCE = 4e-3


def build_channel_assignment() -> BenchmarkProblem:
    """Minimise the load-weighted mean airtime per bit."""
    generator = np.random.default_rng(WIRELESS_SEED)
    grid = np.indices((FLOOR_COUNT, ROW_COUNT, COLUMN_COUNT)).reshape(3, -1).T
    count = len(grid)
    positions = generator.normal(grid[:, 1:] * ACCESS_POINT_SPACING, POSITION_SPREAD)
    relative_distances = np.maximum(cdist(positions, positions) / CLIENT_DISTANCE, 1)
    shadowing = np.triu(generator.normal(0, SHADOWING, (count, count)), 1)
    loss = FLOOR_LOSS * cdist(grid[:, :1], grid[:, :1]) + shadowing + shadowing.T
    load = generator.uniform(0.2, 1, count)
    coupling = load * relative_distances**-PATH_LOSS_EXPONENT * 10 ** (-loss / 10)
    np.fill_diagonal(coupling, 0)
    numbers = np.arange(max(CHANNELS) + 1)
    overlap = np.maximum(1 - np.abs(numbers[:, None] - numbers) / CHANNEL_WIDTH, 0)
    external = generator.exponential(EXTERNAL_INTERFERENCE, (count, numbers.size))
    indices = np.arange(count)

    def compute_airtime(value):
        channels = np.asarray(value)
        interference = (coupling @ overlap[channels] + external)[indices, channels]
        capacity = np.log2(1 + 1 / (interference + NOISE_FLOOR))
        return float(load @ (1 / capacity) / load.sum())

    return BenchmarkProblem(
        name="channel_assignment",
        description="Assign one of seven overlapping channels to each of 60 Wi-Fi access points.",
        genome=Choices(list(CHANNELS), count),
        function=compute_airtime,
        budget=8000,
    )


RESERVOIR_SEED = 110
MONTH_COUNT = 24
CAPACITY, INITIAL_STORAGE, MEAN_INFLOW, MEAN_DEMAND = 700.0, 420.0, 90.0, 85.0  # million m^3
TURBINE_LIMIT, EVAPORATION = 170.0, 7.0  # million m^3 per month
MINIMUM_HEAD, HEAD_RANGE, ENERGY_FACTOR = 25.0, 65.0, 2.4e-3  # m, m, GWh/(million m^3 m)
STORED_WATER_VALUE = 0.15  # GWh per million m^3 at the end of the horizon


def build_reservoir_operation() -> BenchmarkProblem:
    """Trade price-weighted hydropower against the irrigation deficit in percent."""
    generator = np.random.default_rng(RESERVOIR_SEED)
    phase = 2 * np.pi * np.arange(MONTH_COUNT) / 12
    inflows = MEAN_INFLOW * (1 + 0.8 * np.sin(phase)) * generator.lognormal(-0.1, 0.3, MONTH_COUNT)
    demands = MEAN_DEMAND * (1 - 0.85 * np.cos(phase))
    prices = 1 + 0.45 * np.cos(phase) + generator.normal(0, 0.08, MONTH_COUNT)
    months = np.column_stack([inflows, demands, prices]).tolist()

    def simulate_reservoir(value):
        storage, revenue, deficit = INITIAL_STORAGE, 0.0, 0.0
        for planned, (inflow, demand, price) in zip(value, months, strict=True):
            available = max(storage + inflow - EVAPORATION * (storage / CAPACITY) ** (2 / 3), 0.0)
            release = min(planned, available)
            spill = max(available - release - CAPACITY, 0.0)
            remaining = available - release - spill
            head = MINIMUM_HEAD + HEAD_RANGE * ((storage + remaining) / (2 * CAPACITY)) ** 0.5
            revenue += price * ENERGY_FACTOR * release * head
            deficit += (max(demand - release - spill, 0.0) / MEAN_DEMAND) ** 2
            storage = remaining
        revenue += STORED_WATER_VALUE * (storage - INITIAL_STORAGE)
        return -float(revenue), float(100 * (deficit / MONTH_COUNT) ** 0.5)

    return BenchmarkProblem(
        name="reservoir_operation",
        description="Plan 24 monthly releases for hydropower revenue and irrigation supply.",
        genome=Reals(MONTH_COUNT, 0, TURBINE_LIMIT),
        function=simulate_reservoir,
        budget=6000,
        objective_count=2,
        reference_point=(-300.0, 90.0),
    )


NETWORK_SEED = 111
PIPE_COUNT, PARENT_WINDOW = 30, 5
PIPE_DIAMETERS = (0.08, 0.1, 0.125, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5)  # m
PIPE_LENGTH_RANGE, NODE_DEMAND_RANGE = (200, 900), (0.002, 0.009)  # m, m^3/s
ELEVATION_RANGE, SOURCE_HEAD, MINIMUM_PRESSURE = (0, 22), 62.0, 25.0  # m
ROUGHNESS, MAXIMUM_VELOCITY = 120.0, 2.0  # Hazen-Williams coefficient, m/s
PIPE_COST, PIPE_COST_EXPONENT = 1.1e-3, 1.4  # millions per metre at a diameter of 1 m


def build_water_network() -> BenchmarkProblem:
    """Trade cost against Todini's resilience index in a branched gravity network."""
    generator = np.random.default_rng(NETWORK_SEED)
    # Row i marks the pipes between the source and node i; pipe i ends at node i.
    paths = np.eye(PIPE_COUNT)
    for index in range(1, PIPE_COUNT):
        paths[index] += paths[generator.integers(max(index - PARENT_WINDOW, 0), index)]
    lengths = generator.uniform(*PIPE_LENGTH_RANGE, PIPE_COUNT)
    demands = generator.uniform(*NODE_DEMAND_RANGE, PIPE_COUNT)
    available_head = (
        SOURCE_HEAD - MINIMUM_PRESSURE - generator.uniform(*ELEVATION_RANGE, PIPE_COUNT)
    )
    flows = demands @ paths
    loss_factors = 10.67 * lengths * (flows / ROUGHNESS) ** 1.852
    catalogue = np.array(PIPE_DIAMETERS)

    def evaluate_network(value):
        diameters = catalogue[np.asarray(value)]
        surplus = available_head - paths @ (loss_factors / diameters**4.87)
        velocities = 4 * flows / (np.pi * diameters**2)
        cost = PIPE_COST * lengths @ diameters**PIPE_COST_EXPONENT
        resilience = demands @ surplus / (demands @ available_head)
        return Evaluation(
            (float(cost), -float(resilience)),
            violation=[
                float(-surplus.min() / MINIMUM_PRESSURE),
                float(velocities.max() / MAXIMUM_VELOCITY - 1),
            ],
        )

    return BenchmarkProblem(
        name="water_network",
        description="Size 30 pipes for cost and resilience within pressure and velocity limits.",
        genome=Ints(PIPE_COUNT, 0, len(PIPE_DIAMETERS) - 1),
        function=evaluate_network,
        budget=10_000,
        objective_count=2,
        reference_point=(7.0, 0.0),
        is_constrained=True,
    )
