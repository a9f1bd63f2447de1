"""The states at each row of a record, given all of it: the filter forwards, then its adjoint backwards.

This is the Bryson-Frazier form of the Rauch-Tung-Striebel smoother. It inverts no covariance, and for each row it keeps
only the states' rows of P and F.
"""

import math
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from streamsde.arrays import Cube, Matrix, Vector
from streamsde.errors import StreamsdeError
from streamsde.estimators.gp.belief import Belief
from streamsde.estimators.gp.filter import Filter


class Moved(NamedTuple):
    aged: float  # the time by which the weights moved first
    transition: Matrix  # the states' rows of F


class Update(NamedTuple):
    row: Vector  # h
    cross: Vector  # P h
    score: float
    precision: float


class Filtered(NamedTuple):
    mean: Vector  # of the states
    covariance: Matrix  # their rows of P


def smooth(filter: Filter, times: Vector, values: Matrix, inputs: Matrix) -> Cube:
    """The means and the sds, by row and state. Times rise and NaN is missing. The filter is used up."""
    n, size = filter.belief.states, len(filter.belief.covariance)
    ageing = lru_cache(16)(partial(_ageing, filter))
    slope, curvature = np.zeros(size), np.zeros((size, size))  # of the later readings' log-likelihood
    means, variances = [], []
    for event in reversed(list(_forward(filter, times, values, inputs))):
        match event:
            case Filtered(mean, covariance):
                means.append(mean + covariance @ slope)
                variances.append(np.diag(covariance) - np.sum(covariance @ curvature * covariance, axis=1))
            case Update(row, cross, score, precision):
                kept = np.eye(size) - precision * np.outer(row, cross)
                slope = score * row + kept @ slope
                curvature = precision * np.outer(row, row) + kept @ curvature @ kept.T
            case Moved(aged, transition):
                whole = ageing(aged).copy()
                whole[:n] = transition @ whole
                slope, curvature = whole.T @ slope, whole.T @ curvature @ whole
    return np.array([means[::-1], np.sqrt(np.maximum(variances[::-1], 0))])


def _forward(filter: Filter, times: Vector, values: Matrix, inputs: Matrix) -> Iterator[Moved | Update | Filtered]:
    belief, integrator = filter.belief, filter.integrator
    n, size = belief.states, len(belief.covariance)
    if math.isfinite(gap := times[0] - filter.time):  # weights that vary are less well known at another time
        integrator.weights.propagate(belief, gap - abs(gap), False)
        integrator.weights.propagate(belief, abs(gap), True)
    filter.restart()
    integrator.holding, integrator.fading = False, True
    for time, gap, readings, levels in zip(times, np.diff(times, prepend=math.nan), values, inputs, strict=True):
        integrator.inputs.add(gap, levels)
        left = gap
        for remaining in range(max(integrator.budget, integrator.substeps), 0, -1):
            if not left > 1e-12 * gap:
                break
            lag = belief.lag
            left -= (stepped := integrator.take_step(belief, time, left, left / remaining, gap / integrator.substeps))
            aged = (lag + stepped - belief.lag) * (integrator.weights.fastest_rate > 0)
            yield Moved(aged, integrator.step.transition.copy())
        for sensor, value in zip(filter.sensors, readings, strict=True):
            if math.isfinite(value):
                _, score, precision = sensor.likelihood(*belief.project(sensor.row), value)
                row = np.concatenate([sensor.row, np.zeros(size - n)])
                yield Update(row, sensor.row @ belief.covariance[:n], score, precision)
                belief.condition(sensor.row, score, precision, True)
                integrator.bounds.centre_on(belief)
        if not np.isfinite(belief.mean).all():
            raise StreamsdeError(f"the filter diverged at the time {time}, so this record cannot be smoothed")
        yield Filtered(belief.mean[:n].copy(), belief.covariance[:n].copy())


def _ageing(filter: Filter, duration: float) -> Matrix:
    """The matrix by which the weights' kernels move the augmented state."""
    size = len(filter.belief.covariance)
    probe, matrix = Belief(filter.belief.states, size), np.eye(size)
    for column in matrix.T if duration else ():
        probe.mean[:] = column
        filter.integrator.weights.propagate(probe, duration, True)
        column[:] = probe.mean
    return matrix
