"""The model and the acquisition functions of `gaussian-process`, against independent formulas."""

import moocore
import numpy as np
import pytest
from scipy import integrate, optimize, stats
from scipy.spatial.distance import cdist

import ga_plugins as ga
from ga_plugins.algorithms.portfolio import acquisition
from ga_plugins.algorithms.portfolio.gaussian_process_model import (
    LENGTH_SCALES,
    NOISE,
    TREND,
    Posterior,
    TrainingData,
)
from ga_plugins.algorithms.portfolio.gaussian_process_outputs import mask_penalties
from ga_plugins.algorithms.portfolio.gaussian_process_space import SearchSpace


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def create_data(features, values, gene_indices=None):
    gene_indices = range(features.shape[1]) if gene_indices is None else gene_indices
    return TrainingData(features, np.array(gene_indices), values, values.min(), is_noisy=False)


def fit_model(features, values):
    data = create_data(features, values)
    return Posterior(data, data.fit_hyperparameters([data.priors[0]]))


def test_the_gradient_of_the_loss_matches_finite_differences(rng):
    data = create_data(rng.random((15, 4)) - 0.5, rng.lognormal(size=15), [0, 1, 1, 2])
    hyperparameters = rng.normal(-1, 0.3, data.priors.shape[1])
    expected = optimize.approx_fprime(hyperparameters, lambda x: data.compute_loss(x)[0], 1e-7)
    assert data.compute_loss(hyperparameters)[1] == pytest.approx(expected, abs=1e-4)


def test_predictions_match_the_kriging_equations(rng):
    features, queries = rng.random((12, 2)) - 0.5, rng.random((5, 2)) - 0.5
    data = create_data(features, rng.random(12))
    hyperparameters = rng.normal(-1, 0.3, data.priors.shape[1])
    model = Posterior(data, hyperparameters)
    points = np.vstack([features, queries]) / np.exp(hyperparameters[LENGTH_SCALES])
    distances, norms = 5**0.5 * cdist(points, points), (points**2).sum(axis=1)
    products = points @ points.T
    trends = [products, points**2 @ points.T**2, products**2, np.outer(norms, norms)]
    kernel = (1 + distances + distances**2 / 3) * np.exp(-distances)
    kernel += np.tensordot(np.exp(hyperparameters[TREND]), trends, 1)
    precision = np.linalg.inv(kernel[:12, :12] + np.exp(hyperparameters[NOISE]) * np.eye(12))
    targets, cross = model.warp_values(data.values), kernel[12:, :12]
    mean = (precision @ targets).sum() / precision.sum()
    variance = (targets - mean) @ precision @ (targets - mean) / 12
    means, deviations = model.predict_outputs(queries)
    assert means == pytest.approx(mean + cross @ precision @ (targets - mean))
    expected = variance * np.diag(kernel[12:, 12:] - cross @ precision @ cross.T)
    assert deviations**2 == pytest.approx(expected)


def test_an_irrelevant_gene_gets_a_long_length_scale(rng):
    features = rng.random((30, 2)) - 0.5
    relevant, irrelevant = fit_model(features, np.sin(9 * features[:, 0])).length_scales
    assert irrelevant > 20 * relevant


def test_a_pending_point_removes_the_deviation_and_keeps_the_mean(rng):
    features, query = rng.random((8, 2)) - 0.5, np.array([[0.5, 0.5]])
    model = fit_model(features, np.sin(9 * features).sum(axis=1))
    mean, deviation = model.predict_outputs(query)
    model.add_pending(query)
    assert model.predict_outputs(query)[0] == pytest.approx(mean)
    assert model.predict_outputs(query)[1] < deviation / 20


@pytest.mark.parametrize("threshold", [-40, -5, 1, 4, 30])
def test_the_log_improvement_matches_its_integral(threshold):
    distribution = stats.norm(1, 2)
    expected, _ = integrate.quad(distribution.cdf, threshold - 60, threshold, epsabs=0)
    actual = acquisition.compute_log_improvement(np.array([1.0]), np.array([2.0]), threshold)
    assert actual == pytest.approx(np.log(expected))


@pytest.mark.parametrize("objective_count", [2, 3, 4])
def test_the_boxes_are_the_complement_of_the_hypervolume(objective_count, rng):
    front, limits = rng.integers(1, 20, (15, objective_count)), np.full(objective_count, 20)
    lows, highs = acquisition.partition_nondominated_region(front, limits)
    expected = limits.prod() - moocore.hypervolume(front, ref=limits)
    assert (highs - lows).prod(axis=1).sum() == expected


def test_the_hypervolume_improvement_is_proportional_to_a_monte_carlo_estimate(rng):
    features = np.linspace(-0.5, 0.5, 5)[:, None]
    front = np.column_stack([features, -features])
    datasets = [create_data(features, costs) for costs in front.T]
    models = [Posterior(data, data.priors[0]) for data in datasets]  # The default warp is linear.
    warped = np.column_stack([model.warp_values(model.data.values) for model in models])
    improvement = acquisition.HypervolumeImprovement(models, warped, extends_front=True)
    reference = warped.max(axis=0) + acquisition.DATA_MARGIN
    means, deviation = np.array([[-0.3, -0.2], [-0.7, 0.6], [0.2, 0.1]]), 0.2
    offsets = stats.qmc.MultivariateNormalQMC([0, 0], rng=rng).random(1024) * deviation
    volumes = [
        np.mean([moocore.hypervolume([*warped, x], ref=reference) for x in mean + offsets])
        for mean in means
    ]
    expected = np.subtract(volumes, moocore.hypervolume(warped, ref=reference))
    actual = improvement.compute_logarithms([(x, np.full(3, deviation)) for x in means.T])
    assert np.exp(actual) == pytest.approx(expected, rel=0.03)


def test_penalties_and_failures_are_masked():
    values = mask_penalties(np.array([1e-12, 1e308, 40, np.inf, 1e12, -3]))
    np.testing.assert_array_equal(values, [1e-12, np.nan, 40, np.nan, np.nan, -3])


def test_mutants_and_samples_keep_the_size_of_each_subset(rng):
    genome = ga.Mixed(
        a=ga.Ints(3, [0, 2, 0], [4, 2, 9]),
        b=ga.Subset(9, 3),
        c=ga.Choice(list("xyz")),
        d=ga.Subset(7, (2, 4)),
    )
    space = SearchSpace(genome)
    box = space.get_global_box(np.full(space.cube.dimension, 0.5))
    samples = space.sample_points(200, box, rng)
    batch = space.cube.decode(np.vstack([samples, space.mutate_points(samples, box, rng)]))
    assert {genome.fault(genes) for genes in batch} == {None}
    assert {len(genome.decode(genes)["d"]) for genes in batch[200:]} == {2, 3, 4}
