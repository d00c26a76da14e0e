"""Thermal and structural design."""

import math

import numpy as np

from answers.problem import BenchmarkProblem
from ga_plugins import Evaluation, Int, Mixed, Real, Reals

SINK_WIDTH, SOURCE_AREA = 0.08, 4e-4  # m, m^2
ALUMINIUM_CONDUCTIVITY, ALUMINIUM_DENSITY = 200.0, 2700.0
AIR_CONDUCTIVITY, AIR_DENSITY, AIR_VISCOSITY = 0.027, 1.15, 1.9e-5
AIR_PRANDTL = 0.71
FAN_PRESSURE, FAN_FLOW = 55.0, 0.014  # Pa at zero flow, m^3/s at zero pressure
ENTRY_LOSS = 1.2
MAXIMUM_RESISTANCE, MAXIMUM_FIN_ASPECT, MINIMUM_FIN_GAP = 0.42, 50.0, 1.5e-3  # K/W, 1, m


def evaluate_heat_sink(value) -> Evaluation:
    """Return the mass in grams, with thermal and manufacturing violations."""
    fin_count = value["fin_count"]
    thickness, height, length, base = (
        value[key] / 1000 for key in ("fin_thickness", "fin_height", "length", "base_thickness")
    )
    gap = (SINK_WIDTH - fin_count * thickness) / (fin_count - 1)
    flow_area = (fin_count - 1) * gap * height
    # The fan curve and the channel loss intersect at the root of a quadratic in velocity.
    quadratic = ENTRY_LOSS * AIR_DENSITY / 2
    linear = 12 * AIR_VISCOSITY * length / gap**2 + FAN_PRESSURE * flow_area / FAN_FLOW
    velocity = (math.sqrt(linear**2 + 4 * quadratic * FAN_PRESSURE) - linear) / (2 * quadratic)
    reynolds = AIR_DENSITY * velocity * gap**2 / (AIR_VISCOSITY * length)
    developing = 0.664 * reynolds**0.5 * AIR_PRANDTL ** (1 / 3) * (1 + 3.65 / reynolds**0.5) ** 0.5
    nusselt = ((reynolds * AIR_PRANDTL / 2) ** -3 + developing**-3) ** (-1 / 3)  # Teertstra
    transfer = nusselt * AIR_CONDUCTIVITY / gap
    fin_parameter = height * math.sqrt(2 * transfer / (ALUMINIUM_CONDUCTIVITY * thickness))
    efficiency = math.tanh(fin_parameter) / fin_parameter
    convection = 1 / (transfer * (fin_count - 1) * length * (2 * height * efficiency + gap))
    # Spreading resistance follows the closed form of Lee, Song, Au and Moran.
    source_radius = math.sqrt(SOURCE_AREA / math.pi)
    radius = math.sqrt(SINK_WIDTH * length / math.pi)
    eigenvalue = math.pi + radius / (math.sqrt(math.pi) * source_radius)
    ratio = eigenvalue * math.pi * ALUMINIUM_CONDUCTIVITY * radius * convection
    depth = math.tanh(eigenvalue * base / radius)
    spreading = (1 - source_radius / radius) ** 1.5 * (depth + ratio) / (1 + ratio * depth)
    spreading /= 2 * ALUMINIUM_CONDUCTIVITY * math.sqrt(SOURCE_AREA)
    resistance = convection + spreading + base / (ALUMINIUM_CONDUCTIVITY * SINK_WIDTH * length)
    volume = length * (SINK_WIDTH * base + fin_count * thickness * height)
    return Evaluation(
        1000 * ALUMINIUM_DENSITY * volume,
        violation=[
            resistance / MAXIMUM_RESISTANCE - 1,
            height / thickness / MAXIMUM_FIN_ASPECT - 1,
            1 - gap / MINIMUM_FIN_GAP,
        ],
    )


def build_heat_sink() -> BenchmarkProblem:
    """Minimise the mass of a plate-fin heat sink, with dimensions in millimetres."""
    return BenchmarkProblem(
        name="heat_sink",
        description="Size the lightest heat sink within thermal and manufacturing limits.",
        genome=Mixed(
            fin_count=Int(8, 36),
            fin_thickness=Real(0.4, 2.0),
            fin_height=Real(15, 60),
            length=Real(40, 140),
            base_thickness=Real(2, 12),
        ),
        function=evaluate_heat_sink,
        budget=50,
        is_constrained=True,
    )


TOWER_HEIGHT, TOWER_NODE_COUNT, TOWER_ELEMENT_COUNT = 90.0, 6, 30
STEEL_DENSITY, STEEL_MODULUS, STEEL_STRENGTH = 7850.0, 210e9, 355e6
GRAVITY, LOAD_FACTOR = 9.81, 1.35
NACELLE_MASS, ROTOR_THRUST, ROTOR_MOMENT, WIND_PRESSURE = 2.4e5, 7.5e5, 4e6, 600.0
FATIGUE_THRUST, FATIGUE_MOMENT, FATIGUE_STRENGTH = 1.9e5, 3e6, 52e6
FATIGUE_REFERENCE_THICKNESS = 0.025  # m
FREQUENCY_RANGE = (0.31, 0.42)  # Hz, between the rotor and blade-passing frequencies
MAXIMUM_DEFLECTION = 0.9  # m
BLADE_TIP_HEIGHT, BLADE_TIP_DIAMETER = 36.0, 4.6  # m


def build_turbine_tower() -> BenchmarkProblem:
    """Minimise tower mass in tonnes over diameters in metres and thicknesses in millimetres."""
    nodes = np.linspace(0, TOWER_HEIGHT, TOWER_NODE_COUNT)
    step = TOWER_HEIGHT / TOWER_ELEMENT_COUNT
    heights = (np.arange(TOWER_ELEMENT_COUNT) + 0.5) * step
    lever = TOWER_HEIGHT - heights
    lever_matrix = np.maximum(heights[None, :] - heights[:, None], 0) * step

    def evaluate_tower(value):
        node_diameters, node_thicknesses = np.reshape(value, (2, TOWER_NODE_COUNT))
        diameter = np.interp(heights, nodes, node_diameters)
        thickness = np.interp(heights, nodes, node_thicknesses) / 1000
        area = np.pi * diameter * thickness
        inertia = area * diameter**2 / 8
        section_modulus = 2 * inertia / diameter
        mass = STEEL_DENSITY * area * step
        axial_force = GRAVITY * (NACELLE_MASS + np.cumsum(mass[::-1])[::-1])
        moment = ROTOR_THRUST * lever + ROTOR_MOMENT + lever_matrix @ (WIND_PRESSURE * diameter)
        stress = LOAD_FACTOR * (axial_force / area + moment / section_modulus)
        elastic_buckling = 1.21 * STEEL_MODULUS * thickness / diameter
        knockdown = 0.7 / np.sqrt(0.1 + diameter / (200 * thickness))
        buckling = (STEEL_STRENGTH**-2 + (knockdown * elastic_buckling) ** -2) ** -0.5
        fatigue = (FATIGUE_THRUST * lever + FATIGUE_MOMENT) / section_modulus
        fatigue *= np.maximum(thickness / FATIGUE_REFERENCE_THICKNESS, 1) ** 0.2
        curvature = lever / (STEEL_MODULUS * inertia)
        compliance = curvature @ lever * step
        mode_shape = curvature @ lever_matrix / compliance
        frequency = (compliance * (NACELLE_MASS + mass @ mode_shape**2)) ** -0.5 / (2 * np.pi)
        violations = [
            (stress / buckling).max() - 1,
            fatigue.max() / FATIGUE_STRENGTH - 1,
            curvature @ moment * step / MAXIMUM_DEFLECTION - 1,
            1 - frequency / FREQUENCY_RANGE[0],
            frequency / FREQUENCY_RANGE[1] - 1,
            np.interp(BLADE_TIP_HEIGHT, nodes, node_diameters) / BLADE_TIP_DIAMETER - 1,
            (node_diameters[1:] / node_diameters[:-1]).max() - 1,
        ]
        return Evaluation(float(mass.sum()) / 1000, violation=list(map(float, violations)))

    return BenchmarkProblem(
        name="turbine_tower",
        description="Size the lightest wind turbine tower within seven structural constraints.",
        genome=Reals(
            2 * TOWER_NODE_COUNT,
            [2.5] * TOWER_NODE_COUNT + [8] * TOWER_NODE_COUNT,
            [6.5] * TOWER_NODE_COUNT + [60] * TOWER_NODE_COUNT,
        ),
        function=evaluate_tower,
        budget=5000,
        is_constrained=True,
    )
