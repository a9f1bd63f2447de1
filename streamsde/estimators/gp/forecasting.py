"""Far forecasts, and forecasts under a plan: linearised while that holds, and from sample paths once it fails."""

import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.estimators.contract import Band
from streamsde.estimators.core.linalg import cholesky
from streamsde.estimators.gp.belief import Belief
from streamsde.estimators.gp.filter import Filter
from streamsde.estimators.gp.paths import LinearityCheck, Paths
from streamsde.estimators.plans import at_level

_NEAR = 16  # intervals; up to there a live forecast is always linearised, and the engine corrects its width
_LIVE_PATHS, _LIVE_STEPS = 64, 128  # about two milliseconds, which every reading may have to pay
_PLAN_PATHS, _PLAN_STEPS = 400, 4096  # the steps are those beyond one for each time
_MOST_STEPS = 1e15
_STRIDE = 0.5  # of the fastest time constant, for a step of the paths; it widens them by at most 4%

Prepare: TypeAlias = Callable[[float], None]  # is told each time before the filter moves on to it


def forecast(filter: Filter, horizons: Vector, bands: Matrix) -> None:
    """With the inputs held. Changes nothing."""
    filter.forecast(horizons, bands)
    near = _NEAR * filter.gap
    if not (len(horizons) and (farthest := horizons.item(-1)) > near and filter.readings > filter.settling):
        return
    if LinearityCheck(filter.belief).fails(filter.integrator, filter._ahead, filter.time + farthest, farthest):
        simulation = Simulation(filter, _LIVE_PATHS, _LIVE_STEPS, holding=True)
        for row in np.flatnonzero(horizons > near):
            bands[row] = _band_of(simulation.readings(filter.time - filter.lateness + horizons[row]), 0.95)


def forecast_plan(
    filter: Filter, times: Vector, inputs: Matrix, level: float, prepare: Prepare | None = None
) -> Matrix:
    """A band at `level` for each time. The filter must be a copy."""
    start, ahead = filter.integrator.inputs.dump(), filter._ahead
    sensor, check, bands = filter.sensors[filter.sensor], LinearityCheck(filter.belief), []
    ahead.copy_from(filter.belief)
    for time, gap in _follow_plan(filter, times, inputs, prepare):
        valid = filter.advance(ahead, time, gap, _longest_step(filter, gap), False)
        if not valid or check.fails(filter.integrator, ahead, time, gap):
            break
        bands.append(sensor.band(*ahead.project(sensor.row)))
    linearised = at_level(np.reshape(bands, (-1, 4)), level)
    if len(bands) == len(times):
        return linearised

    filter.integrator.inputs.load(start)
    simulation = Simulation(filter, _PLAN_PATHS, _PLAN_STEPS, holding=False)
    sampled = [_band_of(simulation.readings(time), level) for time, _ in _follow_plan(filter, times, inputs, prepare)]
    return np.vstack([linearised, sampled[len(bands) :]])


def sample_plan(
    filter: Filter, times: Vector, inputs: Matrix, paths: int, rng: np.random.Generator, prepare: Prepare | None = None
) -> Matrix:
    """Readings at each time, a path to a row. The filter must be a copy."""
    simulation = Simulation(filter, paths, _PLAN_STEPS, holding=False, rng=rng)
    return np.array([simulation.readings(time) for time, _ in _follow_plan(filter, times, inputs, prepare)]).T


def _follow_plan(
    filter: Filter, times: Vector, inputs: Matrix, prepare: Prepare | None
) -> Iterator[tuple[float, float]]:
    """Each time with its distance from the last, once the filter has been given the inputs there."""
    reached, filter.learning = filter.time, True  # weights that vary do so in the future of a frozen model too
    for time, row in zip(np.maximum(times, reached).tolist(), np.ascontiguousarray(inputs), strict=True):
        filter.integrator.inputs.add(time - reached, row)
        if prepare:
            prepare(time)
        yield time, time - reached
        reached = time


def _longest_step(filter: Filter, gap: float) -> float:
    return (min(gap, filter.gap) if filter.integrator.drift.timed else gap) / filter.integrator.substeps


def _band_of(readings: Vector, level: float) -> Band:
    """The kth of n sorted draws lies, on average, at the quantile k / (n + 1)."""
    count = len(readings)
    places = (count + 1) * np.array([1 - level, 1 + level]) / 2 - 1
    lo, hi = np.interp(places, np.arange(count), np.sort(readings))
    mean = readings.mean()
    return mean, math.sqrt(np.square(readings - mean).mean()), min(lo, mean), max(hi, mean)


class Simulation:
    """Paths from a filter's belief, asked for at rising times.

    Without `rng` the paths come in antithetic pairs, which makes their mean exact for a linear drift, and are the same
    each time. Once they have used their `spare_steps`, they keep their shape and move as the linearised forecast does.
    """

    def __init__(
        self, filter: Filter, count: int, spare_steps: int, holding: bool, rng: np.random.Generator | None = None
    ) -> None:
        self.filter, self.count, self.spare_steps, self.holding = filter, count, spare_steps, holding
        self.time, self.paired, self.rng = filter.time, rng is None, rng or np.random.default_rng(0)
        belief, integrator = filter.belief, filter.integrator
        root = np.zeros_like(belief.covariance)
        cholesky(belief.covariance, root)
        points = belief.mean + self._normals(len(root)) @ root.T
        integrator.rates_at(belief.mean, filter.time)
        self.paths = Paths(integrator=integrator, points=points, lag=belief.lag, rate=integrator.fastest_rate(0))
        self.draws = belief.states + (len(root) if integrator.weights.fastest_rate > 0 else belief.states)
        self.linearised: Belief = filter._ahead
        self.linearised.copy_from(belief)
        self.at_stop: tuple[float, float] | None = None  # the linearised mean and variance when the paths stopped

    def readings(self, time: float) -> Vector:
        """A reading from each path."""
        sensor = self.filter.sensors[self.filter.sensor]
        if self.at_stop is None:
            moments = self._move_linearised(self._move_paths(time))
            if self.time < time:
                self.at_stop = moments
        signal = self.paths.points[:, : len(sensor.row)] @ sensor.row
        if self.at_stop:
            mean, variance = np.subtract(self._move_linearised(time), self.at_stop)
            signal += mean + math.sqrt(max(variance, 0.0)) * self._normals(1)[:, 0]
        noise = self._normals(1)[:, 0]
        if sensor.freedom:
            noise /= np.sqrt(self.rng.chisquare(sensor.freedom, self.count) / sensor.freedom)
        sensor.read(signal, noise)
        return signal

    def _move_paths(self, time: float) -> float:
        """Gives the time reached."""
        integrator, left = self.filter.integrator, time - self.time
        integrator.holding, integrator.fading = self.holding, True
        longest = _longest_step(self.filter, left)
        self.spare_steps += 0 if self.holding else integrator.substeps
        while left > 0 and self.spare_steps > 0:
            steps = np.fmin(left * max(1 / longest, self.paths.rate / _STRIDE), _MOST_STEPS)  # the rate may overflow
            h = left / max(math.ceil(steps - 1e-6), 1)
            self.paths.take_step(time, left, h, self._normals(self.draws))
            left, self.spare_steps = left - h, self.spare_steps - 1
        return time - max(left, 0.0)

    def _move_linearised(self, time: float) -> tuple[float, float]:
        filter, gap, self.time = self.filter, max(time - self.time, 0.0), max(time, self.time)
        valid = filter.advance(self.linearised, time, gap, _longest_step(filter, gap), self.holding)
        return self.linearised.project(filter.sensors[filter.sensor].row) if valid else filter.anywhere()

    def _normals(self, width: int) -> Matrix:
        if not self.paired:
            return self.rng.standard_normal((self.count, width))
        half = self.rng.standard_normal((self.count // 2, width))
        return np.concatenate([half, -half])
