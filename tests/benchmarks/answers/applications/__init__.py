"""Benchmark problems from applications, with instances generated from fixed seeds."""

from collections.abc import Callable

from answers.problem import BenchmarkProblem

from . import chemistry, infrastructure, logistics, mechanics, medicine, modelling, signals

PROBLEMS: dict[str, Callable[[], BenchmarkProblem]] = {
    # 20 to 200 evaluations
    "heat_sink": mechanics.build_heat_sink,
    "flow_reactor": chemistry.build_flow_reactor,
    "fermentation": chemistry.build_fermentation,
    "catchment_calibration": modelling.build_catchment_calibration,
    "feature_selection": modelling.build_feature_selection,
    # Reals, 1,000 to 5,000 evaluations
    "pharmacokinetics": medicine.build_pharmacokinetics,
    "optical_coating": signals.build_optical_coating,
    "magnet_coils": signals.build_magnet_coils,
    # Rounded output
    "equalizer": signals.build_equalizer,
    # Noisy simulation
    "clinic_appointments": medicine.build_clinic_appointments,
    # Several hundred reals
    "radiotherapy": medicine.build_radiotherapy,
    # Bits and choices
    "warehouse_location": logistics.build_warehouse_location,
    "channel_assignment": infrastructure.build_channel_assignment,
    # Orders
    "production_sequence": logistics.build_production_sequence,
    "ship_voyage": logistics.build_ship_voyage,
    # Engineering design with nonlinear constraints
    "turbine_tower": mechanics.build_turbine_tower,
    # Pareto, 5,000 to 10,000 evaluations
    "reservoir_operation": infrastructure.build_reservoir_operation,
    "water_network": infrastructure.build_water_network,
}

__all__ = ["PROBLEMS", "BenchmarkProblem"]
