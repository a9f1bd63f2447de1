from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from streamsde.estimators.rbsmc.bank import ParticleBank, systematic
from streamsde.estimators.rbsmc.draws import Draws
from streamsde.estimators.rbsmc.mixture import mixture_band
from streamsde.estimators.rbsmc.perceptron import squash
from streamsde.estimators.rbsmc.priors import Prior, Walk
from streamsde.estimators.rbsmc.rejuvenation import gibbs_sweep

NOISE = 0.04


def still(value, spread=0.0):
    return Walk(value, spread, 0.0, -np.inf, np.inf)


def problem(count=60, hidden=5):
    rng = np.random.default_rng(0)
    points = np.column_stack([np.ones(count), rng.normal(size=(count, 2))])
    layer = rng.normal(size=(3, hidden))
    values = np.sin(points[:, 1]) + np.sqrt(NOISE) * rng.normal(size=count)
    return points, values, layer, np.column_stack([np.tanh(points @ layer), points])


def learned(prior, particles, points, values, marginal=True):
    bank = ParticleBank(prior, particles, Draws(1), marginal)
    for point, value in zip(points, values, strict=True):
        bank.predict(point)
        bank.learn(value)
    return bank


def evidence(values, covariance):
    return stats.multivariate_normal(cov=covariance).logpdf(values)


def test_with_a_fixed_hidden_layer_it_is_bayesian_linear_regression():
    points, values, layer, features = problem()
    variances = np.linspace(0.5, 2, 8)
    prior = Prior(layer[None], 0.0, 0.0, variances, 0.0, still(-np.log(NOISE)), still(0))
    bank = learned(prior, 3, points, values)
    covariance = np.linalg.inv(np.diag(1 / variances) + features.T @ features / NOISE)
    assert bank.log_evidence == pytest.approx(evidence(values, features * variances @ features.T + NOISE * np.eye(60)))
    assert bank.weights[0] == pytest.approx(covariance @ features.T @ values / NOISE)
    assert bank.covariances[0] == pytest.approx(covariance)
    assert bank.ess == pytest.approx(3)


@pytest.mark.parametrize(("marginal", "particles", "tolerance"), [(True, 2, 1e-6), (False, 10_000, 0.5)])
def test_walking_weights_give_the_evidence_of_their_gaussian_process(marginal, particles, tolerance):
    points, values, layer, features = problem(count=20, hidden=1)
    prior = Prior(layer[None], 0.0, 0.0, np.ones(4), 1.0, still(0.0), still(np.log(100)))
    steps = np.arange(20)
    exact = evidence(values, features @ features.T * (1 + np.minimum.outer(steps, steps) / 100) + np.eye(20))
    bank = ParticleBank(prior, particles, Draws(1), marginal)
    bank.variances, bank.walk = np.full(4, 1e6), 1e-6  # the same walk, with no ceiling in reach
    for point, value in zip(points, values, strict=True):
        bank.predict(point)
        bank.learn(value)
    assert bank.log_evidence == pytest.approx(exact, abs=tolerance)


def test_the_particles_find_the_posterior_of_beta():
    points, values, layer, features = problem()
    bank = learned(Prior(layer[None], 0.0, 0.0, np.ones(8), 0.0, still(2, 1.5), still(0)), 2000, points, values)
    grid = np.linspace(0, 6, 200)
    likelihood = np.exp([evidence(values, features @ features.T + np.exp(-b) * np.eye(60)) for b in grid])
    joint = likelihood * stats.norm(2, 1.5).pdf(grid)
    assert bank.shares @ bank.log_precisions[:, 0] == pytest.approx(grid @ joint / joint.sum(), abs=0.03)
    assert bank.log_evidence == pytest.approx(np.log(np.trapezoid(joint, grid)), abs=0.2)


def test_each_island_keeps_its_input_layer_and_its_share():
    points, values, layer, _ = problem()
    layers = np.array([layer, 0.01 * layer, -2 * layer])
    bank = learned(Prior(layers, 0.0, 0.0, np.ones(8), 0.0, still(3, 2), still(0)), 10, points, values)
    assert np.array_equal(bank.layers, layers.repeat([3, 3, 4], axis=0))
    assert np.add.reduceat(bank.shares, [0, 3, 6]) == pytest.approx([0.3, 0.3, 0.4])


def test_gibbs_sweeps_visit_each_set_of_units_as_often_as_its_evidence_says():
    _, values, _, features = problem(count=12)
    table, penalties, draws = np.column_stack([features, values]), np.r_[np.full(5, 0.1), 1, 1, 1], Draws(0)

    def marginal_likelihood(units):
        used = [*units, 5, 6, 7]
        covariance = features[:, used] / penalties[used] @ features[:, used].T + np.eye(12)
        return np.linalg.det(covariance) ** -0.5 * (values @ np.linalg.solve(covariance, values)) ** -6

    exact = {units: marginal_likelihood(units) for units in combinations(range(5), 2)}
    chosen, visits = np.arange(2), Counter()
    for _ in range(3000):
        chosen = gibbs_sweep(table, penalties, chosen, 5, draws)
        visits[tuple(sorted(chosen))] += 1 / 3000
    assert visits == pytest.approx({units: each / sum(exact.values()) for units, each in exact.items()}, abs=0.03)


def test_an_impossible_value_leaves_the_weights_finite():
    points, values, layer, _ = problem()
    values[30] = 1e6
    bank = learned(Prior(layer[None], 1.0, 1.0, np.ones(8), 1.0, still(8, 1), still(8)), 50, points, values)
    assert bank.shares.sum() == pytest.approx(1)
    assert np.isfinite(bank.log_evidence)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30).filter(lambda s: sum(s) > 0.01), st.floats(0, 0.999))
def test_systematic_resampling_rounds_each_share(shares, offset):
    shares, children = np.array(shares) / sum(shares), np.zeros(len(shares), np.int64)
    systematic(shares, offset, children)
    assert children.sum() == len(shares)
    assert np.abs(children - len(shares) * shares).max() <= 1 + 1e-9


def test_draws_are_independent_standard_normals():
    normals = Draws(3).normal(100_003)
    assert stats.kstest(normals, "norm").pvalue > 0.01
    assert all(abs(np.mean(normals[k:] * normals[:-k])) < 0.012 for k in range(1, 8))


def test_squash_is_tanh():
    values = np.r_[np.linspace(-30, 30, 5001), 1e300, -np.inf]
    exact = np.tanh(values)
    squash(values, len(values))
    assert values == pytest.approx(exact, abs=1e-12)


@pytest.mark.parametrize("seed", range(20))
def test_a_mixtures_band_holds_95_percent(seed):
    rng = np.random.default_rng(seed)
    shares, means, sds = rng.dirichlet(np.ones(5)), 3 * rng.normal(size=5), np.exp(rng.normal(size=5))
    mean, sd, low, high = mixture_band(shares, means, sds)
    assert (mean, sd**2) == pytest.approx((shares @ means, shares @ (sds**2 + means**2) - mean**2))
    assert [shares @ stats.norm.cdf(end, means, sds) for end in (low, high)] == pytest.approx([0.025, 0.975], abs=1e-3)
