"""Optical, magnetic and audio design."""

import numpy as np

from answers.problem import BenchmarkProblem
from ga_plugins import Reals

LAYER_INDICES = (2.1, 1.46, 2.1, 1.46, 2.1, 1.46, 2.1, 1.38)  # from the substrate to the air
GLASS_INDEX = 1.52
COATING_BAND, WAVELENGTH_COUNT = (420, 780), 37  # nm


def build_optical_coating() -> BenchmarkProblem:
    """Minimise the mean reflectance in percent over layer thicknesses in nanometres."""
    wavelengths = np.linspace(*COATING_BAND, WAVELENGTH_COUNT)
    phase_rates = 2 * np.pi * np.outer(LAYER_INDICES, 1 / wavelengths)

    def compute_reflectance(value):
        tangents = 1j * np.tan(phase_rates * np.asarray(value)[:, None])
        admittance = GLASS_INDEX
        for index, tangent in zip(LAYER_INDICES, tangents, strict=True):
            admittance = index * (admittance + index * tangent) / (index + admittance * tangent)
        return float(100 * np.mean(np.abs((1 - admittance) / (1 + admittance)) ** 2))

    return BenchmarkProblem(
        name="optical_coating",
        description="Choose eight layer thicknesses of a broadband antireflection coating.",
        genome=Reals(len(LAYER_INDICES), 5, 160),
        function=compute_reflectance,
        budget=4000,
    )


COIL_COUNT, FIELD_POINT_COUNT = 6, 60
SLOWER_LENGTH = 0.6  # m
BIAS_FIELD, CAPTURE_FIELD, FINAL_FRACTION = 8.0, 30.0, 0.08  # mT, mT, 1
PERMEABILITY = 0.4 * np.pi  # mT m/kA
DISSIPATION_WEIGHT = 0.01


def build_magnet_coils() -> BenchmarkProblem:
    """Fit the axial field of a Zeeman slower over coil positions, radii and ampere-turns."""
    points = np.linspace(0, SLOWER_LENGTH, FIELD_POINT_COUNT)
    target = BIAS_FIELD + CAPTURE_FIELD * np.sqrt(1 - (1 - FINAL_FRACTION) * points / SLOWER_LENGTH)

    def compute_error(value):
        position, radius, current = np.reshape(value, (3, COIL_COUNT))
        response = radius**2 / (radius**2 + (points[:, None] - position) ** 2) ** 1.5
        field = PERMEABILITY / 2 * response @ current
        return float(np.mean((field - target) ** 2) + DISSIPATION_WEIGHT * radius @ current**2)

    return BenchmarkProblem(
        name="magnet_coils",
        description="Position, size and drive six coils to match a field profile at low power.",
        genome=Reals(
            3 * COIL_COUNT,
            [-0.1] * COIL_COUNT + [0.04] * COIL_COUNT + [0] * COIL_COUNT,
            [0.7] * COIL_COUNT + [0.2] * COIL_COUNT + [8] * COIL_COUNT,
        ),
        function=compute_error,
        budget=5000,
    )


EQUALIZER_SEED = 103
FILTER_COUNT, RESONANCE_COUNT, FREQUENCY_COUNT = 4, 9, 96
AUDIO_BAND = (1.6, 4.2)  # log10 Hz
METER_DECIMALS = 2


def build_equalizer() -> BenchmarkProblem:
    """Minimise the deviation in dB over each filter's log10 frequency, gain and log10 Q."""
    generator = np.random.default_rng(EQUALIZER_SEED)
    log_frequencies = np.linspace(*AUDIO_BAND, FREQUENCY_COUNT)[:, None]

    def compute_response(log_centre, gain, log_quality):
        ratio = 10 ** (log_frequencies - log_centre)
        detuning = ((ratio - 1 / ratio) * 10**log_quality) ** 2
        amplitude = 10 ** (gain / 20)
        return 10 * np.log10((detuning + amplitude) / (detuning + 1 / amplitude)).sum(axis=1)

    loudspeaker = compute_response(
        generator.uniform(*AUDIO_BAND, RESONANCE_COUNT),
        generator.normal(0, 5, RESONANCE_COUNT),
        generator.uniform(-0.2, 0.6, RESONANCE_COUNT),
    )

    def measure_deviation(value):
        response = loudspeaker + compute_response(*np.reshape(value, (3, FILTER_COUNT)))
        return round(float(response.std()), METER_DECIMALS)

    return BenchmarkProblem(
        name="equalizer",
        description="Tune four peaking filters to flatten a loudspeaker, measured to 0.01 dB.",
        genome=Reals(
            3 * FILTER_COUNT,
            [AUDIO_BAND[0]] * FILTER_COUNT + [-12] * FILTER_COUNT + [-0.5] * FILTER_COUNT,
            [AUDIO_BAND[1]] * FILTER_COUNT + [12] * FILTER_COUNT + [0.9] * FILTER_COUNT,
        ),
        function=measure_deviation,
        budget=3000,
    )
