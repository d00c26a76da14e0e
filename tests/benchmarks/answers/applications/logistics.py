"""Facility location, production scheduling and routing."""

import numpy as np
from scipy.spatial.distance import cdist

from answers.problem import BenchmarkProblem
from ga_plugins import Bits, Mixed, Permutation, Reals

WAREHOUSE_SEED = 106
SITE_COUNT, CUSTOMER_COUNT, CITY_COUNT = 80, 240, 14
REGION_SIZE, CITY_SPREAD = 600.0, 45.0  # km
OPENING_COST_RANGE, SAFETY_STOCK_COST, UNSERVED_COST = (900, 1900), 110.0, 1000.0


def build_warehouse_location() -> BenchmarkProblem:
    """Minimise opening, transport and pooled safety stock costs."""
    generator = np.random.default_rng(WAREHOUSE_SEED)
    cities = generator.uniform(0, REGION_SIZE, (CITY_COUNT, 2))
    customers = generator.normal(generator.choice(cities, CUSTOMER_COUNT), CITY_SPREAD)
    sites = generator.normal(generator.choice(cities, SITE_COUNT), CITY_SPREAD)
    demand = generator.lognormal(1, 0.8, CUSTOMER_COUNT)
    opening_costs = generator.uniform(*OPENING_COST_RANGE, SITE_COUNT)
    distances = cdist(sites, customers)

    def compute_cost(value):
        open_sites = np.flatnonzero(value)
        if not open_sites.size:
            return float(UNSERVED_COST * demand.sum())
        open_distances = distances[open_sites]
        throughput = np.bincount(open_distances.argmin(axis=0), demand)
        return float(
            opening_costs[open_sites].sum()
            + open_distances.min(axis=0) @ demand
            + SAFETY_STOCK_COST * np.sqrt(throughput).sum()
        )

    return BenchmarkProblem(
        name="warehouse_location",
        description="Decide which of 80 warehouses to open to serve 240 customers at least cost.",
        genome=Bits(SITE_COUNT),
        function=compute_cost,
        budget=4000,
    )


PRODUCTION_SEED = 107
JOB_COUNT, STAGE_COUNT, FAMILY_COUNT = 36, 4, 6
PROCESSING_RANGE, SETUP_RANGE, DUE_RANGE = (8, 50), (8, 35), (200, 1300)  # minutes
JOB_PRIORITIES = (1, 1, 2, 4)


def build_production_sequence() -> BenchmarkProblem:
    """Minimise weighted tardiness plus makespan in a flow shop with family setups."""
    generator = np.random.default_rng(PRODUCTION_SEED)
    processing = generator.uniform(*PROCESSING_RANGE, (STAGE_COUNT, JOB_COUNT))
    families = generator.integers(FAMILY_COUNT, size=JOB_COUNT)
    setups = generator.uniform(*SETUP_RANGE, (STAGE_COUNT, FAMILY_COUNT, FAMILY_COUNT))
    setups *= 1 - np.eye(FAMILY_COUNT)
    due_times = generator.uniform(*DUE_RANGE, JOB_COUNT)
    priorities = generator.choice(JOB_PRIORITIES, JOB_COUNT)

    def compute_cost(value):
        order = np.asarray(value)
        durations = processing[:, order]
        durations[:, 1:] += setups[:, families[order[:-1]], families[order[1:]]]
        completion = np.zeros(JOB_COUNT)
        for duration in durations:
            work = duration.cumsum()
            completion = work + np.maximum.accumulate(completion - work + duration)
        tardiness = np.maximum(completion - due_times[order], 0)
        return float(priorities[order] @ tardiness + completion[-1])

    return BenchmarkProblem(
        name="production_sequence",
        description="Order 36 jobs with due dates on a four-stage line with changeover times.",
        genome=Permutation(JOB_COUNT),
        function=compute_cost,
        budget=10_000,
    )


VOYAGE_SEED = 108
PORT_COUNT, SEA_SIZE = 15, 700.0  # 1, nautical miles
SPEED_RANGE, DESIGN_SPEED = (9, 21), 16.0  # knots
CARGO_RANGE, LIGHTSHIP_MASS, HANDLING_RATE = (200, 1200), 6000.0, 120.0  # t, t, t/h
FUEL_COST, CHARTER_COST, DELAY_COST = 0.9, 0.45, 0.6  # thousands per hour
OPENING_RANGE, WINDOW_HOURS = (0, 220), 90.0


def build_ship_voyage() -> BenchmarkProblem:
    """Minimise fuel, charter and delay costs over the port order and the speed of each leg."""
    generator = np.random.default_rng(VOYAGE_SEED)
    ports = generator.uniform(0, SEA_SIZE, (PORT_COUNT + 1, 2))
    distances = cdist(ports, ports).tolist()
    # Index PORT_COUNT is the home port, which has no cargo and no time window.
    cargo = [*generator.uniform(*CARGO_RANGE, PORT_COUNT).tolist(), 0.0]
    openings = [*generator.uniform(*OPENING_RANGE, PORT_COUNT).tolist(), 0.0]
    deadlines = [opening + WINDOW_HOURS for opening in openings[:-1]] + [np.inf]
    full_mass = LIGHTSHIP_MASS + sum(cargo)

    def compute_cost(value):
        origin, mass, time, cost = PORT_COUNT, full_mass, 0.0, 0.0
        for port, speed in zip([*value["order"], PORT_COUNT], value["speeds"], strict=True):
            hours = distances[origin][port] / speed
            cost += FUEL_COST * hours * (speed / DESIGN_SPEED) ** 3 * (mass / full_mass) ** (2 / 3)
            time = max(time + hours, openings[port])
            cost += DELAY_COST * max(time - deadlines[port], 0.0)
            time += cargo[port] / HANDLING_RATE
            origin, mass = port, mass - cargo[port]
        return float(cost + CHARTER_COST * time)

    return BenchmarkProblem(
        name="ship_voyage",
        description="Choose the order of 15 port calls with time windows and each leg's speed.",
        genome=Mixed(order=Permutation(PORT_COUNT), speeds=Reals(PORT_COUNT + 1, *SPEED_RANGE)),
        function=compute_cost,
        budget=6000,
    )
