"""Forecasts under planned inputs from any estimator: by its own methods, or else through the basic contract."""

import copy

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.estimators.contract import Estimator, ForecastsPlans, SamplesPlans
from streamsde.estimators.core.bands import z_score

SIMULATION_START = 50  # readings that find the state before a simulation


def forecast_plan(estimator: Estimator, times: Vector, inputs: Matrix, level: float) -> Matrix:
    """As `ForecastsPlans.forecast_plan`."""
    if isinstance(estimator, ForecastsPlans):
        return estimator.forecast_plan(times, inputs, level)
    bands = np.zeros((len(times), 4))
    estimator = copy.deepcopy(estimator)  # to which each time is a reading that the engine distrusts
    for row, time in enumerate(times.tolist()):
        bands[row] = estimator.predict(time, inputs[row])
    return at_level(bands, level)


def sample_plan(estimator: Estimator, times: Vector, inputs: Matrix, paths: int, rng: np.random.Generator) -> Matrix:
    """As `SamplesPlans.sample_plan`. By default a frozen copy draws each reading given those drawn before it."""
    if isinstance(estimator, SamplesPlans):
        return estimator.sample_plan(times, inputs, paths, rng)
    readings = rng.standard_normal((paths, len(times)))
    for path in readings:
        follower = copy.deepcopy(estimator)
        follower.learning = False
        for row, time in enumerate(times.tolist()):
            mean, sd, _, _ = follower.predict(time, inputs[row])
            path[row] = mean + sd * path[row]
            follower.update(path[row])
    return readings


def at_level(bands: Matrix, level: float, given: float = 0.95) -> Matrix:
    """From bands at a given level to those at another, by stretching each side as for a Gaussian."""
    stretch, means = z_score(level) / z_score(given), bands[:, :1]
    return np.hstack([bands[:, :2], means + stretch * (bands[:, 2:] - means)])
