"""Pharmacology, clinic operations and treatment planning."""

import numpy as np
from scipy.sparse import csr_array

from answers.problem import BenchmarkProblem
from ga_plugins import Reals

DRUG_SEED = 104
DOSE, QUANTIFICATION_LIMIT, CONCENTRATION_ERROR = 100.0, 1e-3, 0.06  # mg, mg/L, relative
SAMPLE_HOURS = (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 12, 18, 24, 36, 48, 72, 96)
# Lower bound, upper bound and generating value. The genes are base-10 logarithms.
DRUG_PARAMETERS = {
    "clearance": (0.3, 100, 4.2),
    "central_volume": (1, 200, 11),
    "shallow_flow": (0.3, 200, 19),
    "shallow_volume": (2, 500, 27),
    "deep_flow": (0.05, 50, 2.1),
    "deep_volume": (5, 2000, 95),
    "absorption_rate": (0.05, 10, 0.9),
    "bioavailability": (0.05, 1, 0.62),
}


def build_pharmacokinetics() -> BenchmarkProblem:
    """Minimise the mean squared error of log concentrations."""
    hours = np.array(SAMPLE_HOURS)[:, None]

    def predict_log_concentrations(value):
        parameters = 10 ** np.asarray(value)
        clearance, central, shallow_flow, shallow, deep_flow, deep, absorption, fraction = (
            parameters
        )
        flows = np.array(
            [
                [clearance + shallow_flow + deep_flow, -shallow_flow, -deep_flow],
                [-shallow_flow, shallow_flow, 0],
                [-deep_flow, 0, deep_flow],
            ]
        )
        scale = np.sqrt([central, shallow, deep])
        rates, modes = np.linalg.eigh(flows / np.outer(scale, scale))
        amplitudes = DOSE / central * modes[0] ** 2
        intravenous = np.exp(-rates * hours) @ amplitudes
        # This form of the convolution is finite when a rate equals the absorption rate.
        difference = np.maximum(np.abs(rates - absorption), np.finfo(float).eps)
        convolution = -np.expm1(-difference * hours) / difference
        convolution *= np.exp(-np.minimum(rates, absorption) * hours)
        oral = fraction * absorption * convolution @ amplitudes
        return np.log(np.concatenate([intravenous, oral]) + QUANTIFICATION_LIMIT)

    low, high, generating_values = np.log10(list(DRUG_PARAMETERS.values())).T.tolist()
    observed = predict_log_concentrations(generating_values)
    observed += np.random.default_rng(DRUG_SEED).normal(0, CONCENTRATION_ERROR, observed.size)

    return BenchmarkProblem(
        name="pharmacokinetics",
        description="Fit a three-compartment drug model to intravenous and oral concentrations.",
        genome=Reals(len(low), low, high),
        function=lambda value: float(np.mean((predict_log_concentrations(value) - observed) ** 2)),
        budget=1500,
    )


CLINIC_SEED = 105
PATIENT_COUNT, SESSION_MINUTES = 14, 240.0
CONSULTATION_MEDIANS, ABSENCE_RANGE, DURATION_SPREAD = (10, 15, 25), (0.03, 0.25), (0.25, 0.6)
IDLE_COST, OVERTIME_COST = 3.0, 4.0  # per minute, relative to a minute of patient waiting
SIMULATED_SESSION_COUNT, REFERENCE_SESSION_COUNT = 10, 20_000


def build_clinic_appointments() -> BenchmarkProblem:
    """Minimise the expected session cost over the minutes between appointments."""
    generator = np.random.default_rng(CLINIC_SEED)
    medians = generator.choice(CONSULTATION_MEDIANS, (PATIENT_COUNT, 1))
    spreads = generator.uniform(*DURATION_SPREAD, (PATIENT_COUNT, 1))
    absence_probability = generator.uniform(*ABSENCE_RANGE, (PATIENT_COUNT, 1))

    def simulate_sessions(value, random_source, session_count):
        shape = (PATIENT_COUNT, session_count)
        is_present = random_source.random(shape) > absence_probability
        durations = is_present * medians * np.exp(spreads * random_source.standard_normal(shape))
        appointments = np.cumsum([0.0, *value])[:, None]
        preceding_work = durations.cumsum(axis=0) - durations
        idle = np.maximum.accumulate(appointments - preceding_work, axis=0)
        starts = preceding_work + idle
        waiting = (is_present * (starts - appointments)).sum(axis=0)
        overtime = np.maximum(starts[-1] + durations[-1] - SESSION_MINUTES, 0)
        return float(np.mean(waiting + IDLE_COST * idle[-1] + OVERTIME_COST * overtime))

    return BenchmarkProblem(
        name="clinic_appointments",
        description="Space 14 appointments to minimise simulated waiting, idle time and overtime.",
        genome=Reals(PATIENT_COUNT - 1, 0, 45),
        function=lambda value: simulate_sessions(value, np.random, SIMULATED_SESSION_COUNT),
        budget=3000,
        true_function=lambda value: simulate_sessions(
            value, np.random.default_rng(CLINIC_SEED + 1), REFERENCE_SESSION_COUNT
        ),
    )


BEAM_COUNT, BEAMLET_COUNT, VOXELS_PER_AXIS = 9, 32, 32
BODY_RADIUS, FIELD_RADIUS, PENUMBRA = 12.0, 7.0, 0.35  # cm
ATTENUATION, DOSE_CUTOFF = 0.045, 0.01  # 1/cm, relative
TUMOUR_CENTRE, TUMOUR_RADIUS, CORD_CENTRE, CORD_RADIUS = 0.5 + 1j, 4.5, -2.2j, 1.5  # cm
GLAND_CENTRE, GLAND_RADIUS, CORD_MARGIN = 7 + 2j, 1.9, 1.0  # cm
PRESCRIPTION, CORD_LIMIT, GLAND_LIMIT, TISSUE_LIMIT = 60.0, 25.0, 18.0, 35.0  # Gy
UNDERDOSE_WEIGHT, OVERDOSE_WEIGHT, CORD_WEIGHT, GLAND_WEIGHT = 10.0, 4.0, 5.0, 1.0
SMOOTHNESS_WEIGHT = 0.1


def build_radiotherapy() -> BenchmarkProblem:
    """Minimise a dose penalty over the beamlet intensities of a two-dimensional plan."""
    axis = np.linspace(-BODY_RADIUS, BODY_RADIUS, VOXELS_PER_AXIS)
    voxels = (axis[:, None] + 1j * axis).ravel()
    voxels = voxels[np.abs(voxels) < BODY_RADIUS]
    offsets = np.linspace(-FIELD_RADIUS, FIELD_RADIUS, BEAMLET_COUNT)
    blocks = []
    for index in range(BEAM_COUNT):
        rotated = voxels[:, None] * np.exp(2j * np.pi * index / BEAM_COUNT)
        depth = np.sqrt(BODY_RADIUS**2 - rotated.imag**2) + rotated.real
        profile = np.exp(-(((rotated.imag - offsets) / PENUMBRA) ** 2) / 2)
        blocks.append(profile * (profile > DOSE_CUTOFF) * np.exp(-ATTENUATION * depth))
    influence = csr_array(np.hstack(blocks))
    cord_distance = np.abs(voxels - CORD_CENTRE)
    is_cord = cord_distance < CORD_RADIUS
    is_gland = np.abs(voxels - GLAND_CENTRE) < GLAND_RADIUS
    is_tumour = np.abs(voxels - TUMOUR_CENTRE) < TUMOUR_RADIUS
    is_tumour &= cord_distance > CORD_RADIUS + CORD_MARGIN
    masks = [is_tumour, is_cord, is_gland]
    limits = np.select(masks, [PRESCRIPTION, CORD_LIMIT, GLAND_LIMIT], TISSUE_LIMIT)
    weights = [
        weight / mask.sum()
        for weight, mask in zip((OVERDOSE_WEIGHT, CORD_WEIGHT, GLAND_WEIGHT), masks, strict=True)
    ]
    excess_weights = np.select(masks, weights, 1 / voxels.size)
    deficit_weights = UNDERDOSE_WEIGHT * is_tumour / is_tumour.sum()

    def compute_penalty(value):
        intensities = np.asarray(value)
        excess = influence @ intensities - limits
        penalty = np.where(excess > 0, excess_weights, deficit_weights) @ excess**2
        roughness = np.mean(np.diff(intensities.reshape(BEAM_COUNT, BEAMLET_COUNT)) ** 2)
        return float(penalty + SMOOTHNESS_WEIGHT * roughness)

    return BenchmarkProblem(
        name="radiotherapy",
        description="Set 288 beamlet intensities to irradiate a tumour and spare nearby organs.",
        genome=Reals(BEAM_COUNT * BEAMLET_COUNT, 0, 25),
        function=compute_penalty,
        budget=20_000,
    )
