"""Forecasts under a plan for the inputs.

The members that predict best a few steps ahead may know nothing of the inputs. So each member that can simulate is
tried on its own history, given only the inputs that came, and is weighted at each lead by the errors that it made.
"""

import math
from collections.abc import Iterator

import numpy as np

from streamsde.arrays import IntVector, Matrix, Vector
from streamsde.compiled import kernel
from streamsde.estimators.auto import tuning
from streamsde.estimators.auto.ensemble import Ensemble
from streamsde.estimators.auto.time_scales import TimeScales
from streamsde.estimators.core.delay import FIRST_INPUT, VALUE, DelayLine

_LARGEST = 1e120  # so that a square is finite


def forecast_plan(scales: TimeScales, steps: Vector, inputs: Matrix) -> tuple[Vector, Vector] | None:
    """The means and variances at so many steps after the grid's last, at which the inputs are as given.

    None while no member has been tried. It changes the members, so give it a copy.
    """
    means, variances, detail = [], [], 0.0
    fast = scales.fastest.history
    for k, ensemble in enumerate([scales.fastest, *(scale.ensemble for scale in scales.slow)]):
        stride = tuning.RATIO**k
        detail += scales.slow[k - 1].detail if k else 0.0
        if ensemble.history.position != fast.position // stride:
            continue
        passed = fast.position % stride  # steps of the open block
        leads = (steps + passed + (stride - 1) / 2) / stride
        count = min(max(math.ceil(leads[-1]), 1), tuning.LONGEST_SIMULATION)
        blocks = _block_inputs(fast.line, steps, inputs, stride * np.arange(count + 1) - passed)
        for path, squares in _simulations(ensemble, blocks):
            means.append(np.interp(leads, np.arange(count + 1), path))
            beyond = np.maximum(leads / len(squares), 1.0) * np.maximum(leads / tuning.LONGEST_SIMULATION, 1.0)
            variances.append(np.interp(leads, 1 + np.arange(len(squares)), squares) * beyond + detail + 1e-200)
    if not means:
        return None
    # An unstable member shows itself only past its trials, by leaving the others by more than the readings' range.
    astray = np.maximum(np.abs(means - np.median(means, axis=0)) - (scales.highest - scales.lowest), 0.0)
    squared_errors = variances + astray**2
    weights = (squared_errors.min(axis=0) / squared_errors) ** tuning.PLAN_POWER
    mean = np.average(means, axis=0, weights=weights)
    variance = np.average(variances + (means - mean) ** 2, axis=0, weights=weights)
    return mean, variance + (_unfamiliarity(scales, inputs) * (scales.highest - scales.lowest)) ** 2


def _block_inputs(line: DelayLine, steps: Vector, inputs: Matrix, ends: Vector) -> Matrix:
    """Each input's mean over the steps between successive `ends`, of which the first may lie in the past."""
    past = np.arange(max(int(ends[0]), -line.now), 1)
    known = np.vstack([line.series[FIRST_INPUT:, line.now + past].T, inputs])
    known = np.where(np.isfinite(known), known, line.latest[FIRST_INPUT:])
    at = np.r_[past, np.maximum.accumulate(np.maximum(steps, 0.0))]
    edges = np.r_[min(at[0], ends[0]) - 1, at, max(at[-1], ends[-1]) + 1]  # an input stands for the time up to its own
    deviations = np.vstack([known, known[-1]]) - known[0]
    integrals = np.vstack([np.zeros(known.shape[1]), np.cumsum(deviations * np.diff(edges)[:, None], axis=0)])
    sums = np.array([np.diff(np.interp(ends, edges, column)) for column in integrals.T])
    means: Matrix = sums / np.diff(ends) + known[:1].T
    return means


def _simulations(ensemble: Ensemble, inputs: Matrix) -> Iterator[tuple[Vector, Vector]]:
    """For each member that can: its path from the newest step, and its mean squared errors by lead in the past."""
    history = ensemble.history
    origins, leads = _origins(history.line)
    if not len(origins):
        return
    line, count = history.line.extended(inputs), len(ensemble.paths)
    paths, squares = np.full((count, 1 + inputs.shape[1]), math.nan), np.zeros((count, leads))
    _simulate(ensemble, line, origins, paths, squares, np.zeros(leads))
    optimism = 1 + tuning.PLAN_OPTIMISM / history.line.targets  # a member has learned the steps that it is tried on
    squares = optimism * np.maximum.accumulate(squares, axis=1)
    usable = np.isfinite(squares).all(axis=1) & (abs(paths) < _LARGEST).all(axis=1)
    yield from zip(paths[usable], squares[usable], strict=True)


@kernel
def _simulate(
    ensemble: Ensemble, line: DelayLine, origins: IntVector, paths: Matrix, squares: Matrix, trial: Vector
) -> None:
    """Fill the rows of the members that can simulate. `line` is a copy of the ensemble's, with the planned inputs."""
    history, values = ensemble.history, line.series[VALUE]
    truth, now = history.line.series[VALUE], history.line.now
    for m in range(len(paths)):
        member = ensemble.members[m]
        if ensemble.schedule.rest_left[m]:
            member.advance(history, ensemble.paths[m])  # to catch up
        line.rewind(now)
        if not member.simulate(line, history.interval, paths[m, 1:]):
            continue
        paths[m, 0] = truth[now]
        for origin in origins:
            line.rewind(origin)
            member.simulate(line, history.interval, trial)
            for i in range(len(trial)):
                squares[m, i] += min(abs(trial[i] - truth[origin + 1 + i]), _LARGEST) ** 2 / len(origins)
                values[origin + 1 + i] = truth[origin + 1 + i]


def _origins(line: DelayLine) -> tuple[IntVector, int]:
    """Places, evenly spread, that are followed by an unbroken run; and the length of that."""
    ages = line.ages[: line.now + 1]
    leads = min(int(ages.max(initial=0)) // 3, tuning.PLAN_TRIAL_STEPS)
    ends = np.flatnonzero(ages >= leads + max(leads // 2, tuning.SETTLING))
    if leads < tuning.SETTLING or line.targets < 2 * tuning.LEADS:
        return ends[:0], 0
    return np.unique(ends[np.linspace(0, len(ends) - 1, tuning.PLAN_TRIALS).astype(int)]) - leads, leads


def _unfamiliarity(scales: TimeScales, inputs: Matrix) -> Vector:
    """How far the plan has so far taken any input outside the range that it was seen in, as a share of that range."""
    lines = [ensemble.history.line for ensemble in (scales.fastest, *(scale.ensemble for scale in scales.slow))]
    seen = np.hstack([line.series[FIRST_INPUT:, : line.now + 1] for line in lines])
    low, high = np.fmin.reduce(seen, axis=1), np.fmax.reduce(seen, axis=1)
    excess = np.nan_to_num(np.maximum(low - inputs, inputs - high)).clip(min=0)
    shares = np.divide(excess, excess + np.nan_to_num(high - low), out=np.zeros_like(excess), where=excess > 0)
    unfamiliarity: Vector = np.maximum.accumulate(shares.max(axis=1)) ** 2
    return unfamiliarity
