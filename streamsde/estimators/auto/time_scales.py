"""The time scales, each stepping on the means of the one before, and the one forecast that they make together."""

import math

import numpy as np

from streamsde.arrays import Cube, Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.auto import tuning
from streamsde.estimators.auto.ensemble import Ensemble
from streamsde.estimators.auto.history import History
from streamsde.estimators.auto.members import catalogue
from streamsde.estimators.auto.reconciliation import MEAN, VARIANCE, KnownRange
from streamsde.estimators.auto.slow_scale import SlowScale
from streamsde.estimators.auto.tuning import LEADS, RATIO
from streamsde.estimators.core.delay import VALUE
from streamsde.estimators.core.grid import Grid, along


class TimeScales(Struct):
    """Scale k takes a step for every `RATIO`ᵏ of the grid's, so all the slow ones cost less than the fastest.

    Scale 0 is `fastest`, and scale k is `slow[k − 1]`.
    """

    grid: Grid
    fastest: Ensemble
    slow: list[SlowScale]
    lowest: float = math.inf  # of all values
    highest: float = -math.inf
    _forecasts: Cube  # each scale's means and variances, as revised by the faster ones
    _revised: int  # the number of scales whose forecasts are up to date

    def __init__(self, inputs: int) -> None:
        history = History(tuning.FAST_LENGTH, tuning.FAST_CYCLE_LAGS, inputs)
        self.grid = Grid()
        self.fastest = Ensemble(history, catalogue.FAST, catalogue.FAST_INPUT_LAGS, tuning.SCORED_LEADS, slow=False)
        self.slow = [SlowScale(inputs) for _ in range(tuning.SLOW_SCALES)]
        self._forecasts = np.zeros((1 + tuning.SLOW_SCALES, 2, LEADS))

    @kernel
    def advance(self, first: int) -> None:
        """Let a scale forecast from what it has recorded, and pass its step on to the slower ones."""
        self._ensemble(first).advance()
        k = slowest = first
        while k >= first:  # after a gap, a scale may take two steps, and must pass on the first before the second
            if k < len(self.slow) and self.slow[k].take(self._ensemble(k).history):
                ensemble = self.slow[k].ensemble
                ensemble.advance()
                if ensemble.review_is_due():
                    ensemble.review()
                k, slowest = k + 1, max(slowest, k + 1)
            else:
                k -= 1
        self._keep_for_scoring(first, slowest)

    @kernel
    def _keep_for_scoring(self, first: int, slowest: int) -> None:
        """The scales from `first` to `slowest` have just stepped."""
        history, last = self._ensemble(first).history, 0
        self.lowest = min(self.lowest, history.line.latest[VALUE])
        self.highest = max(self.highest, history.line.latest[VALUE])
        for k in range(first + 1, min(slowest + 1, len(self.slow)) + 1):
            self.slow[k - 1].reconciliation.known.include(self.lowest, self.highest)
            if self.slow[k - 1].wants_scoring(history.position // RATIO ** (k - 1 - first)):
                last = k
        self._revised = 0
        if last:
            self._revise(first, last, True)

    @kernel
    def _ensemble(self, k: int) -> Ensemble:
        return self.slow[k - 1].ensemble if k else self.fastest

    @kernel
    def _revise(self, first: int, last: int, keep: bool) -> None:
        """Bring the forecasts of some scales up to date. `first` is the fastest that is running."""
        history, detail = self._ensemble(first).history, 0.0
        position, value = history.position, history.line.latest[VALUE]
        self._write_own_forecast(first)
        for k in range(first + 1, last + 1):
            scale = self.slow[k - 1]
            detail += scale.detail
            scored = keep and scale.wants_scoring(position)
            scale.reconcile(self._forecasts[k - 1], position, detail, value, scored, self._forecasts[k])
            position //= RATIO
        self._revised = last + 1 if first == 0 else 0

    @kernel
    def _known_range(self, k: int) -> KnownRange:
        """That of a few hundred of a scale's steps ago, which a new departure has not yet widened."""
        return self.slow[min(k + 1, len(self.slow) - 1)].reconciliation.known

    @kernel
    def _write_own_forecast(self, k: int) -> None:
        """Outside the known range, a turn back is doubted, and the band allows for the recent slope going on."""
        ensemble, forecast = self._ensemble(k), self._forecasts[k]
        line, known = ensemble.history.line, self._known_range(k)
        value = line.latest[VALUE]
        slope = (value - line.series[VALUE, line.now - min(line.ages[line.now], RATIO)]) / RATIO
        for i in range(LEADS):
            mean, variance = ensemble.weights.means[i], ensemble.errors.sd[i] ** 2
            pull = mean - value - (i + 1) * slope
            doubt = 1 - known.belief(value, pull)
            if (mean - value) * slope < 0:
                mean += doubt * (value - mean)
            forecast[MEAN, i], forecast[VARIANCE, i] = mean, variance + (doubt * pull) ** 2

    @kernel
    def forecast(self, steps: float, start: float) -> tuple[float, float]:
        """The mean and variance some steps after the grid's last, at which the signal was `start`."""
        if steps > LEADS:
            return self._far_forecast(steps, start)
        sd = self.fastest.errors.sd
        return along(self.fastest.weights.means, start, steps), along(sd, sd[0], steps) ** 2

    @kernel
    def _far_forecast(self, steps: float, start: float) -> tuple[float, float]:
        """From the fastest scale that reaches so far, and from any cycle that is too fast for that scale to see."""
        k, stride, lead, detail, position = 0, 1, steps, 0.0, self.fastest.history.position
        cycle_mean, cycle_variance = 0.0, math.inf
        while lead > LEADS:
            history = self._ensemble(k).history
            if history.position == position // stride:
                mean, variance = history.periodicity.forecast(history.line, lead)
                if variance + detail < cycle_variance:
                    cycle_mean, cycle_variance = mean, variance + detail
            if k == len(self.slow):
                break
            k, stride, detail = k + 1, stride * RATIO, detail + self.slow[k].detail
            lead = (steps + position % stride + (stride - 1) / 2) / stride  # from the middle of the last whole block
        if k >= self._revised:
            self._revise(0, k, False)
        means, variances = self._forecasts[k, MEAN], self._forecasts[k, VARIANCE]
        reach = tuning.BOLDEST_FAR_CHANGE * (self.highest - self.lowest)
        mean = min(max(along(means, start, lead), start - reach), start + reach)
        variance = along(variances, variances[0], lead) * max(lead / LEADS, 1.0)
        if cycle_variance < math.inf:
            share = self._known_range(0).belief(start, cycle_mean - start) / (1 + (cycle_variance / variance) ** 2)
            return mean + share * (cycle_mean - mean), variance + share * (cycle_variance - variance)
        return mean, variance

    def period(self) -> float | None:
        """That of the cycle which the fastest scale with any has found, in seconds."""
        ensembles = [self.fastest, *(scale.ensemble for scale in self.slow)]
        steps = (ensemble.history.periodicity.period * RATIO**k for k, ensemble in enumerate(ensembles))
        return next((period * self.grid.interval for period in steps if period), None)

    def recall(self, times: Vector, table: Matrix, counts: Vector, start: float) -> None:
        """Teach the slow scales from coarse entries, whose value and inputs are the rows of `table`.

        The grid's first step will be at the time `start`. Going forward in time, ever faster scales join in.
        """
        interval = self.grid.interval
        self.grid.time = self.grid.reading_time = start - interval
        for k in range(len(self.slow), 0, -1):
            last = -(tuning.RECALLED_STEPS // RATIO) if k > 1 else 0
            positions = np.arange(1 - tuning.RECALLED_STEPS // RATIO * RATIO, last + 1)
            step = RATIO**k * interval
            means = _block_means(times, table, counts, start - interval / 2 + (positions - 0.5) * step, step)
            for position, row in zip(positions.tolist(), means, strict=True):
                if math.isfinite(row[VALUE]):
                    self.slow[k - 1].record(position, row)
                    self.advance(k)


def _block_means(times: Vector, table: Matrix, counts: Vector, middles: Vector, width: float) -> Matrix:
    """The mean of the entries in each block. An empty block is interpolated if an entry is near, and otherwise NaN."""
    blocks = np.floor((times - middles[0]) / width + 0.5)
    inside = (blocks >= 0) & (blocks < len(middles))
    blocks, weights = blocks[inside].astype(np.int64), counts[inside]
    totals = np.bincount(blocks, weights, len(middles))
    after = np.searchsorted(times, middles).clip(max=len(times) - 1)
    distances = np.minimum(abs(times[after] - middles), abs(times[(after - 1).clip(min=0)] - middles))
    means = np.column_stack([np.interp(middles, times, column) for column in table.T])
    crowded = np.bincount(blocks, minlength=len(middles)) > 1
    for column, entries in zip(means.T, table[inside].T, strict=True):
        column[crowded] = np.bincount(blocks, weights * entries, len(middles))[crowded] / totals[crowded]
    means[distances > tuning.RECALL_SPACING * width] = math.nan
    return means
