import numpy as np
import pytest

from streamsde.estimators.core.linalg import dot, quadratic_form
from streamsde.estimators.core.regression import condition, diffuse


def learned(features, values, noise):
    size = features.shape[1]
    weights, covariance, spread = np.zeros(size), np.eye(size), np.zeros(size)
    for row, value in zip(features, values, strict=True):
        variance = quadratic_form(covariance, row, spread) + noise
        condition(weights, covariance, spread, value - dot(weights, row), variance)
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
