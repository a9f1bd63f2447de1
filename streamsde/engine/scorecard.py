"""How a whole record's predictions came true, in bounded memory."""

import math
from collections.abc import Sequence

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.engine.messages import Accuracy, Prediction
from streamsde.engine.options import Options

MOST_PENDING = 20_000  # forecasts of one horizon; past that, only every so many are scored
DUE, HORIZON, MEAN, LO, HI, NAIVE, WARM = range(7)


class Tally:
    """Sums of the errors at one horizon. Those made while warming count only if there are no others."""

    def __init__(self) -> None:
        self._sums = np.zeros((2, 6))

    def add(self, forecasts: Matrix, truth: Vector) -> None:
        error, naive_error = truth - forecasts[:, MEAN], truth - forecasts[:, NAIVE]
        hit = (forecasts[:, LO] <= truth) & (truth <= forecasts[:, HI])
        terms = np.column_stack([np.ones(len(truth)), forecasts[:, HORIZON], hit, abs(error), error**2, naive_error**2])
        for warm in (0, 1):
            self._sums[warm] += terms[np.isfinite(error + naive_error) & (forecasts[:, WARM] == warm)].sum(axis=0)

    @property
    def warm(self) -> bool:
        return bool(self._sums[1, 0])

    def accuracy(self, horizon: float, warm: bool) -> Accuracy:
        count, horizons, *sums = self._sums[int(warm)].tolist()
        if count and not math.isclose(horizons / count, horizon):
            horizon = horizons / count
        return Accuracy.from_sums(horizon, count, *sums)


class Scorecard:
    """Scores one sensor. A forecast is held to the reading nearest its time, unless it falls into a gap."""

    def __init__(self, options: Options) -> None:
        self._on_change = options.on_change
        self._expected = Tally()
        self._tallies: list[Tally] = []
        self._pending: list[Matrix] = []
        self._horizons: list[float] = []
        self._time = self._value = self._interval = math.nan

    def add(self, predictions: Sequence[Prediction]) -> None:
        if not predictions:
            return
        rows = [(p.time, p.value, p.expected, p.expected_lo, p.expected_hi, p.status != "warming") for p in predictions]
        time, value, mean, lo, hi, warm = np.array(rows, float).T
        times, values = np.append(self._time, time), np.append(self._value, value)
        self._time, self._value = time[-1], value[-1]
        self._expected.add(np.column_stack([time, np.zeros(len(time)), mean, lo, hi, values[:-1], warm]), value)
        if (steps := np.diff(times)[np.diff(times) > 0]).size:
            self._interval = float(np.median(steps))

        self._horizons = [forecast.horizon for forecast in predictions[-1].forecast] or self._horizons
        while len(self._tallies) < len(self._horizons):
            self._tallies.append(Tally())
            self._pending.append(np.empty((0, 7)))
        forecasting = np.flatnonzero([len(p.forecast) == len(self._horizons) for p in predictions])
        for k, horizon in enumerate(self._horizons):
            stride = math.ceil(min(horizon / self._interval / MOST_PENDING, 1e9)) if self._interval > 0 else 1
            issuing = forecasting[:: max(stride, 1)]
            issued = [((f := predictions[n].forecast[k]).time, f.horizon, f.mean, f.lo, f.hi) for n in issuing.tolist()]
            new = np.column_stack([np.reshape(issued, (-1, 5)), value[issuing], warm[issuing]])
            self._pending[k] = self._settle(np.vstack([self._pending[k], new]), times, values, self._tallies[k])

    def _settle(self, pending: Matrix, times: Vector, values: Vector, tally: Tally) -> Matrix:
        """Score the forecasts that have come due, and give the rest."""
        times = np.minimum.accumulate(np.nan_to_num(times, nan=-1e300)[::-1])[::-1]  # a wrong clock may have gone back
        slack = np.maximum(np.fmin(self._interval, pending[:, HORIZON]) / 2, pending[:, HORIZON] / 20)
        ripe = pending[:, DUE] - np.fmin(self._interval, pending[:, HORIZON]) / 2 <= times[-1]
        due = pending[ripe, DUE]
        after = np.searchsorted(times, due).clip(1, len(times) - 1)
        nearest = after - (due - times[after - 1] < times[after] - due)
        near = abs(times[nearest] - due) < slack[ripe]
        if self._on_change:  # silence means that the value stood
            tally.add(pending[ripe], values[np.where(near, nearest, after - 1)])
        else:
            tally.add(pending[ripe][near], values[nearest[near]])
        return np.compress(~ripe, pending, axis=0)[: 2 * MOST_PENDING]

    @property
    def warm(self) -> bool:
        """Whether the scores leave out the predictions made while warming."""
        return self._expected.warm

    def accuracies(self) -> list[Accuracy]:
        """Of `expected`, as a horizon of zero, and then of each horizon."""
        tallies = zip([self._expected, *self._tallies], [0.0, *self._horizons], strict=True)
        return [tally.accuracy(horizon, self.warm) for tally, horizon in tallies]
