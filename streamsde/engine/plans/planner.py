"""One sensor's forecasts under a plan, as they are published: calibrated, and in the sensor's own range."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.engine.channel import Channel
from streamsde.engine.crossing import crossings_from_bands
from streamsde.engine.input_plans import Plan, future_readings
from streamsde.engine.messages import Crossing
from streamsde.engine.past import RECENT
from streamsde.engine.plans.backtest import LEADS, band_factors
from streamsde.errors import UsageError
from streamsde.estimators.plans import at_level, forecast_plan, sample_plan

if TYPE_CHECKING:
    import pandas as pd

_FARTHEST = 1e12  # seconds ahead, which is 30,000 years


@dataclass(frozen=True)
class Outlook:
    """Forecasts at chosen times, with bands at `level`."""

    time: Vector
    mean: Vector
    sd: Vector
    lo: Vector
    hi: Vector
    level: float
    thresholds: dict[str, Crossing]  # the chance of passing each by the last time, and when
    index: Any = field(default=None, repr=False)  # the times as the caller gave them

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        columns = {"mean": self.mean, "sd": self.sd, "lo": self.lo, "hi": self.hi}
        return pd.DataFrame(columns, pd.Index(self.time if self.index is None else self.index, name="time"))


class _BackTest(NamedTuple):
    basis: tuple[float, ...]  # the past's count of edits, and the level
    known: int  # readings
    groups: int  # of leads
    factors: Vector


class Planner:
    """Keep one for each channel: its questions share the back-test that calibrates their bands.

    The back-test is made again once the readings have grown by the share `patience`, and so by default at each one.
    """

    def __init__(self, channel: Channel, patience: float = 0.0) -> None:
        self.channel, self._patience = channel, patience
        self._test = _BackTest((), 0, 0, np.zeros(0))

    def forecast(self, times: Vector, plan: Plan, level: float | None = None) -> Outlook:
        """`level` is by default the stream's."""
        level = self.channel.options.level if level is None else level
        if not 0 < level < 1:
            raise UsageError(f"level must lie between 0 and 1, such as 0.95, not {level}")
        estimator, postprocessor = self.channel.estimator, self.channel.learner.tracker.postprocessor
        grid, interval = self._grid(times, plan)
        inputs, leads = plan.at(grid), grid - postprocessor.time
        bands = forecast_plan(estimator, grid, inputs, level)
        factors = self._factors(leads / interval, level)[:, None]
        bands[:, 1:2] *= factors
        bands[:, 2:] = bands[:, :1] + factors * (bands[:, 2:] - bands[:, :1])

        if np.array_equal(inputs, np.tile(self.channel.inputs, (len(grid), 1)), equal_nan=True):
            self._follow_run(leads, bands, level)

        # Before the next reading, the forecast runs from the last one.
        present = bands[0] + (postprocessor.value - bands[0, 0]) * np.array([1, 0, 1, 1])
        grid, bands = np.r_[postprocessor.time, grid], np.vstack([present, bands])
        mean, sd, lo, hi = self._published(times, grid, bands)
        return Outlook(times, mean, sd, lo, hi, level, self._crossings(grid, bands, times.item(-1), level))

    def sample(self, times: Vector, plan: Plan, paths: int, rng: np.random.Generator) -> Matrix:
        """The model's own possible futures, one to a row. Each time gets the nearest of the readings to come."""
        if not (isinstance(paths, int | np.integer) and paths > 0):
            raise UsageError(f"paths must be a whole number above zero, not {paths!r}")
        grid, _ = self._grid(times, plan)
        readings = sample_plan(self.channel.estimator, grid, plan.at(grid), paths, rng)
        readings = readings[:, np.rint(np.interp(times, grid, np.arange(len(grid)))).astype(int)]
        return self._as_read(readings, readings)

    def _grid(self, times: Vector, plan: Plan) -> tuple[Vector, float]:
        """The times of the readings to come, and their usual interval."""
        postprocessor, last = self.channel.learner.tracker.postprocessor, self.channel.time
        if math.isnan(postprocessor.value):
            raise UsageError(f"{self.channel.name} has no reading to forecast from")
        gaps = np.diff(times, prepend=last)
        if not (len(times) and np.all(gaps >= 0)):
            raise UsageError(f"give one or more times that rise, from the last reading's ({last}) on")
        if not times[-1] - last < _FARTHEST:
            raise UsageError(f"the time {times[-1]} is too far ahead; numbers are taken as seconds")
        interval = postprocessor.interval if postprocessor.interval > 0 else gaps[gaps > 0].min(initial=_FARTHEST)
        return future_readings(plan, postprocessor.time, interval, times.item(-1)), interval

    def _factors(self, leads: Vector, level: float) -> Vector:
        """On the bands, at leads counted in intervals."""
        channel, postprocessor = self.channel, self.channel.learner.tracker.postprocessor
        groups = min(int(np.searchsorted(LEADS, leads[-1])) + 1, len(LEADS))
        basis, known, test = (channel.past.edits, level), channel.learner.known, self._test
        is_fresh = 0 <= known - test.known <= self._patience * min(test.known, RECENT)
        if not (is_fresh and test.basis == basis and test.groups >= groups):
            wrapped = postprocessor.unwrapper.turn or postprocessor.unwrapper.offset  # so the past is not what it sees
            factors = np.zeros(0) if wrapped else band_factors(channel.estimator, channel.past, level, groups)
            test = self._test = _BackTest(basis, known, groups, factors)
        factors = test.factors if len(test.factors) else np.array([postprocessor.next_reading.factor()])
        found: Vector = np.exp(np.interp(np.log(leads.clip(1)), np.log(LEADS[: len(factors)]), np.log(factors)))
        return found

    def _follow_run(self, leads: Vector, bands: Matrix, level: float) -> None:
        """With the inputs as they are, a run that is under way counts as it does in the published forecasts."""
        channel, postprocessor = self.channel, self.channel.learner.tracker.postprocessor
        if channel.foresight.run.credence:
            offsets = postprocessor.unwrapper.offset * np.array([1, 0, 1, 1])
            as_published = at_level(bands, channel.options.level, level) - offsets
            channel.foresight.follow_run(postprocessor, leads, as_published)
            bands[:] = at_level(as_published + offsets, level, channel.options.level)

    def _published(self, times: Vector, grid: Vector, bands: Matrix) -> Matrix:
        """Rows of mean, sd, low and high at some times."""
        mean, sd, lo, hi = (np.interp(times, grid, column) for column in bands.T)
        mean, lo, hi = self._as_read(np.array([mean, lo, hi]), mean)
        return np.array([mean, sd, lo, hi])

    def _as_read(self, values: Matrix, centres: Vector | Matrix) -> Matrix:
        """From the estimator's values to the sensor's. A direction's band goes round with its centre."""
        postprocessor = self.channel.learner.tracker.postprocessor
        unwrapper, bounds = postprocessor.unwrapper, postprocessor.bounds
        shifts = np.vectorize(unwrapper.shift)(centres) if unwrapper.turn else unwrapper.offset
        read: Matrix = values.clip(bounds.lowest, bounds.highest) - shifts
        return read

    def _crossings(self, grid: Vector, bands: Matrix, end: float, level: float) -> dict[str, Crossing]:
        """Within the forecast up to `end`. The grid and the bands start at the last reading."""
        thresholds, postprocessor = self.channel.options.thresholds, self.channel.learner.tracker.postprocessor
        if not (thresholds and end > grid[0]):
            return {}
        times = np.r_[grid[1:][grid[1:] < end], end]
        present, noise = postprocessor.value - postprocessor.unwrapper.offset, max(postprocessor.noise, 0.0)
        table = self._published(times, grid, bands).T.copy()
        return crossings_from_bands(thresholds, present, times - grid[0], table, level, noise)
