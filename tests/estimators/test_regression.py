import numpy as np
import pytest

from streamsde.estimators.core.linalg import dot, quadratic_form
from streamsde.estimators.core.regression import Regression, condition, diffuse


def learned(features, values, noise):
    size = features.shape[1]
    weights, covariance, gain = np.zeros(size), np.eye(size), np.zeros(size)
    for row, value in zip(features, values, strict=True):
        variance = quadratic_form(covariance, row, gain) + noise
        condition(weights, covariance, gain, value - dot(weights, row), variance)
    return weights, covariance


def test_the_posterior_is_that_of_ridge_regression():
    rng = np.random.default_rng(0)
    features, values = rng.normal(size=(40, 5)), rng.normal(size=40)
    weights, covariance = learned(features, values, 0.3)
    exact = np.linalg.inv(np.eye(5) + features.T @ features / 0.3)
    assert covariance == pytest.approx(exact)
    assert weights == pytest.approx(exact @ features.T @ values / 0.3)


def test_the_covariance_stays_positive_on_collinear_features_without_noise():
    features = np.random.default_rng(1).uniform(size=(5000, 1)) ** np.arange(12)
    weights, covariance = learned(features, features.sum(axis=1), 1e-24)
    assert (covariance == covariance.T).all()
    np.linalg.cholesky(covariance)
    assert features @ weights == pytest.approx(features.sum(axis=1), abs=1e-6)


def test_diffusion_stops_at_the_prior():
    prior, start = np.array([1.0, 4.0]), np.array([[0.5, 0.1], [0.1, 0.5]])
    walked = start.copy()
    diffuse(walked, prior, 0.1)
    assert walked == pytest.approx(start + np.diag(0.1 * prior))
    for _ in range(100):
        diffuse(walked, prior, 0.1)
    assert walked.diagonal() == pytest.approx(prior)


def dense_posterior(x, y, variances):
    """The mean of the weights, and the log evidence with the noise's variance integrated out, up to a constant."""
    covariance = np.eye(len(y)) + x * variances @ x.T
    solved = np.linalg.solve(covariance, y)
    return (x * variances).T @ solved, -(np.linalg.slogdet(covariance)[1] + len(y) * np.log(y @ solved)) / 2


@pytest.mark.parametrize("selectivity", [0.0, 1.0])
def test_sums_give_the_posterior_and_the_evidence_of_nested_models(selectivity):
    random = np.random.default_rng(0)
    x, weights = random.normal(size=(30, 4)) * [1, 1e3, 1e-3, 5], random.uniform(0.5, 2, 30)
    y = x @ [1, 3e-4, 200, 0] + random.normal(size=30)
    variances, regression = np.array([1.0, 0.5, 0.3, 0.2]) / np.mean(x**2, axis=0), Regression(4)
    for row, weight in zip(np.column_stack([x, y]), weights, strict=True):
        regression.add(row, weight)
    regression.solve(1 / variances, selectivity)

    x, y = x * np.sqrt(weights)[:, None], y * np.sqrt(weights)
    nested = [dense_posterior(x, y, variances * (np.arange(4) < order)) for order in range(5)]
    means, log_evidence = zip(*nested, strict=True)
    exact = np.average(means, axis=0, weights=np.exp(log_evidence)) if selectivity else means[-1]
    assert regression.weights[0] == pytest.approx(exact, rel=1e-8)
    assert regression.log_evidence == pytest.approx(log_evidence[-1])


def test_rows_added_at_once_count_as_if_added_one_by_one():
    table, at_once, one_by_one = np.random.default_rng(0).normal(size=(20, 5)), Regression(3, 2), Regression(3, 2)
    at_once.add_all(table)
    for row in table:
        one_by_one.add(row, 1.0)
    for regression in (at_once, one_by_one):
        regression.solve(np.full(3, 1e-9), 0.0)
        assert pytest.approx(np.linalg.lstsq(table[:, :3], table[:, 3:])[0]) == regression.weights.T
