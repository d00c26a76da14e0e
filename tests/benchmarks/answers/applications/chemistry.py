"""Laboratory experiments in chemistry and biotechnology."""

import math
import random

from answers.problem import BenchmarkProblem
from ga_plugins import Mixed, Real, Reals

GAS_CONSTANT = 8.314e-3  # kJ/(mol K)
ZERO_CELSIUS = 273.15  # K

REACTOR_STEP_COUNT = 200
REACTOR_REFERENCE_TEMPERATURE = 363.15  # K
# Rate constant in L/(mol min) and activation energy in kJ/mol: product, isomer, double addition.
REACTOR_KINETICS = ((1.1, 42.0), (0.09, 58.0), (0.07, 71.0))
SUBSTRATE_MASS, REAGENT_MASS, PRODUCT_MASS = 0.159, 0.087, 0.226  # kg/mol
UNRECOVERED_SOLVENT = 0.12  # kg/L
MINIMUM_PRODUCT = 1e-6  # mol/L


def build_flow_reactor() -> BenchmarkProblem:
    """Trade productivity against waste in a plug-flow reactor."""

    def simulate_reactor(value):
        temperature = value["temperature"] + ZERO_CELSIUS
        exponent = (1 / REACTOR_REFERENCE_TEMPERATURE - 1 / temperature) / GAS_CONSTANT
        main_rate, isomer_rate, addition_rate = (
            rate * math.exp(energy * exponent) for rate, energy in REACTOR_KINETICS
        )
        substrate, product = value["concentration"], 0.0
        reagent = substrate * value["equivalents"]
        input_mass = UNRECOVERED_SOLVENT + substrate * SUBSTRATE_MASS + reagent * REAGENT_MASS
        for index in range(REACTOR_STEP_COUNT):
            # The quadratic time grid resolves the fast initial reaction.
            step = value["residence_time"] * (2 * index + 1) / REACTOR_STEP_COUNT**2
            converted = -substrate * math.expm1(-(main_rate + isomer_rate) * reagent * step)
            degraded = -product * math.expm1(-addition_rate * reagent * step)
            substrate -= converted
            product += converted * main_rate / (main_rate + isomer_rate) - degraded
            reagent = max(reagent - converted - degraded, 0.0)
        output_mass = max(product, MINIMUM_PRODUCT) * PRODUCT_MASS
        space_time_yield = 60 * output_mass / value["residence_time"]  # kg/(L h)
        return -space_time_yield, input_mass / output_mass - 1

    return BenchmarkProblem(
        name="flow_reactor",
        description="Set a flow reactor for high space-time yield and little waste per product.",
        genome=Mixed(
            temperature=Real(40, 150),
            residence_time=Real(0.5, 20, log=True),
            concentration=Real(0.1, 1.0),
            equivalents=Real(1.0, 4.0),
        ),
        function=simulate_reactor,
        budget=60,
        objective_count=2,
        reference_point=(0.0, 5.0),
    )


BATCH_HOURS, BATCH_STEP = 48.0, 0.1
INOCULUM = 0.15  # g/L
CARDINAL_TEMPERATURES = (12.0, 36.0, 43.0)  # minimum, optimum and maximum in Celsius
CARDINAL_PH = (4.6, 6.9, 8.8)
MAXIMUM_GROWTH_RATE = 0.5  # 1/h
GLUCOSE_SATURATION, GLUCOSE_INHIBITION, ACETATE_INHIBITION = 0.2, 70.0, 6.0  # g/L
OVERFLOW_GROWTH_RATE, ACETATE_YIELD = 0.22, 1.2
BIOMASS_YIELD, PROTEIN_YIELD, MAINTENANCE_RATE = 0.45, 0.3, 0.025
INDUCER_SATURATION, INDUCER_TOXICITY, INDUCTION_BURDEN = 0.15, 1.5, 0.65
EXPRESSION_RATE, PROTEOLYSIS_RATE = 0.02, 0.012  # 1/h
FOLDING_TEMPERATURE, FOLDING_WIDTH = 33.0, 2.5  # Celsius
BATCH_VARIATION, ASSAY_ERROR = 0.08, 0.05  # relative, and g/L


def compute_titre(value) -> float:
    """Integrate a fed-batch culture and return the soluble protein in g/L."""
    temperature, ph, glucose, feed_rate, induction_time, inducer = value
    low, optimum, high = CARDINAL_TEMPERATURES
    activity = (temperature - high) * (temperature - low) ** 2
    activity /= (optimum - low) * (
        (optimum - low) * (temperature - optimum)
        - (optimum - high) * (optimum + low - 2 * temperature)
    )
    low, optimum, high = CARDINAL_PH
    activity *= (ph - low) * (ph - high) / ((ph - low) * (ph - high) - (ph - optimum) ** 2)
    soluble_fraction = 1 / (1 + math.exp((temperature - FOLDING_TEMPERATURE) / FOLDING_WIDTH))
    biomass, acetate, protein = INOCULUM, 0.0, 0.0
    for index in range(round(BATCH_HOURS / BATCH_STEP)):
        onset = min(max(index * BATCH_STEP - induction_time, 0.0), 1.0)
        induction = onset * inducer / (inducer + INDUCER_SATURATION)
        metabolism = activity * glucose
        metabolism /= GLUCOSE_SATURATION + glucose + glucose**2 / GLUCOSE_INHIBITION
        metabolism /= 1 + (acetate / ACETATE_INHIBITION) ** 2
        metabolism /= 1 + (onset * inducer / INDUCER_TOXICITY) ** 2
        growth = MAXIMUM_GROWTH_RATE * metabolism * (1 - INDUCTION_BURDEN * induction)
        expression = EXPRESSION_RATE * metabolism * induction
        overflow = ACETATE_YIELD * max(growth - OVERFLOW_GROWTH_RATE, 0.0)
        uptake = growth / BIOMASS_YIELD + expression / PROTEIN_YIELD + overflow + MAINTENANCE_RATE
        glucose += feed_rate * BATCH_STEP
        biomass_hours = min(biomass * BATCH_STEP, glucose / uptake)
        glucose = max(glucose - uptake * biomass_hours, 0.0)
        biomass += growth * biomass_hours
        acetate += overflow * biomass_hours
        protein += soluble_fraction * expression * biomass_hours
        protein *= 1 - PROTEOLYSIS_RATE * activity * BATCH_STEP
    return protein


def build_fermentation() -> BenchmarkProblem:
    """Maximise a protein titre that is measured with error."""

    def measure_titre(value):
        titre = compute_titre(value) * random.gauss(1, BATCH_VARIATION)
        return -(titre + random.gauss(0, ASSAY_ERROR))

    return BenchmarkProblem(
        name="fermentation",
        description="Set six conditions of a fed-batch culture for the highest measured titre.",
        genome=Reals(6, [22, 5.5, 2, 0, 2, 0.01], [40, 8, 40, 4, 36, 2]),
        function=measure_titre,
        budget=80,
        true_function=lambda value: -compute_titre(value),
    )
