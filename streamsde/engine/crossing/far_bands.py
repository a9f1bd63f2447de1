"""The estimator's forecasts from the next reading to the end of its evidence, asked for now and then."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.engine.crossing.limit import Limit
from streamsde.engine.crossing.passage import LEAD, MARGIN, VARIANCE, upper_tail
from streamsde.engine.past import RECENT, Past
from streamsde.engine.postprocessor import Postprocessor
from streamsde.engine.tracker import Tracker

LEADS = 32

_SAMPLED = 512  # recent readings, for their variance
_LEAST_REACH = 256.0  # intervals; a fitted model sees ahead from its first reading
_SURPRISE = 3.0  # standard deviations from the forecast
_SETTLES_BELOW = 0.6  # far forecasts with this share of the readings' variance know nothing either
_SOONEST = 4  # readings after the last forecast, on a surprise
_WITHIN_REACH = 0.05  # the chance of ever crossing
_NEAR, _AFAR = 16, 64  # readings between forecasts, while a limit is within reach and while none is


@kernel
def _recent_variance(past: Past) -> float:
    first, last = max(past.size - RECENT, 0), past.values[past.size - 1]
    count, total, squares = 0, 0.0, 0.0
    for i in range(first, past.size, (past.size - first) // _SAMPLED | 1):
        count, total, squares = count + 1, total + past.values[i] - last, squares + (past.values[i] - last) ** 2
    return max(squares / count - (total / count) ** 2, 0.0)


class FarBands(Struct):
    """The leads follow from the stream's pace and age alone, so no time to a limit depends on the horizons.

    Between two forecasts, the last one is conditioned on the present estimate, as for a Gauss-Markov process.
    """

    time: float = math.nan  # of the forecast
    readings: int  # since then
    rows: int
    leads: Vector  # these three begin with the estimate at that time
    means: Vector
    variances: Matrix  # of the noise-free signal, by the band's lower and upper side
    usual_variance: float  # that of a forecast which knows nothing of the present
    near: bool  # a limit is within reach
    _bands: Matrix
    _table: Matrix
    _z: float

    def __init__(self, z: float) -> None:
        self.leads, self.means, self.variances = np.zeros(LEADS + 1), np.zeros(LEADS + 1), np.zeros((LEADS + 1, 2))
        self._bands, self._table, self._z = np.zeros((LEADS, 4)), np.zeros((LEADS + 1, 3)), z

    def ask(self, tracker: Tracker, past: Past, estimate: float) -> None:
        self._choose_leads(tracker.postprocessor.interval, past)
        tracker.forecast(self.leads[1:], self._bands)
        self._take(tracker.postprocessor, past, estimate)

    @kernel
    def _choose_leads(self, interval: float, past: Past) -> None:
        """Ever further apart, up to half the span of the past."""
        reach = max((past.times[past.size - 1] - past.times[0]) / 2 / interval, _LEAST_REACH)
        for i in range(LEADS):
            self.leads[i + 1] = interval * (i + reach ** (i / (LEADS - 1)))

    @kernel
    def _take(self, postprocessor: Postprocessor, past: Past, estimate: float) -> None:
        bands, shift = self._bands, postprocessor.unwrapper.shift(postprocessor.value)
        self.time, self.readings, self.rows, self.means[0] = postprocessor.time, 0, 1, estimate
        self.near = False
        for i in range(LEADS):
            mean, _, lo, hi = postprocessor.next_reading.corrected((bands[i, 0], bands[i, 1], bands[i, 2], bands[i, 3]))
            if not abs(mean) + abs(lo) + abs(hi) < 1e150:
                break
            self.means[i + 1], self.rows = mean - shift, i + 2
            for side in range(2):
                self.variances[i + 1, side] = self._variance(hi - mean if side else mean - lo, postprocessor.noise)
        settled = recent_variance = _recent_variance(past)
        for i in range(LEADS // 2, self.rows):
            settled = min(settled, (self.variances[i, 0] + self.variances[i, 1]) / 2)
        self.usual_variance = max(settled, _SETTLES_BELOW * recent_variance, 1e-300)

    @kernel
    def _variance(self, half_width: float, noise: float) -> float:
        """Of the noise-free signal, from one side of a reading's band."""
        variance = (half_width / self._z) ** 2
        return max(variance - max(noise, 0.0), 0.01 * variance + 1e-300)

    @kernel
    def share_beyond(self, limit: Limit, mean: float, lo: float, hi: float, noise: float) -> float:
        """The chance that a published forecast gives of being past a limit."""
        variance = self._variance(hi - mean if limit.sign > 0 else mean - lo, noise)
        return upper_tail(limit.sign * (limit.limit - mean) / math.sqrt(variance)) if variance > 0 else 0.0

    @kernel
    def _expected(self, elapsed: float, side: int) -> tuple[int, float, float]:
        """The first row that lies ahead, and the mean and variance that were forecast for now."""
        row = 1
        while row < self.rows - 1 and self.leads[row] <= elapsed:
            row += 1
        part = (elapsed - self.leads[row - 1]) / (self.leads[row] - self.leads[row - 1])
        mean = self.means[row - 1] + part * (self.means[row] - self.means[row - 1])
        return row, mean, self.variances[row - 1, side] * (1 - part) + self.variances[row, side] * part

    @kernel
    def is_due(self, time: float, estimate: float, noise: float) -> bool:
        self.readings += 1
        if self.rows < 2 or not 0 <= time - self.time < self.leads[self.rows - 1] / 4:
            return True
        _, mean, variance = self._expected(time - self.time, int(estimate > self.means[0]))
        if (estimate - mean) ** 2 > _SURPRISE**2 * (variance + max(noise, 0.0)):
            return self.readings >= _SOONEST
        return self.readings >= (_NEAR if self.near else _AFAR)

    @kernel
    def follow(self, limit: Limit, time: float, estimate: float, horizon: float) -> tuple[float, float]:
        """Find a limit's passage from now on. Gives its share within the horizon, and the forecasts' memory."""
        table, passage, sign, side, elapsed = (
            self._table,
            limit.forecast,
            limit.sign,
            int(limit.sign > 0),
            time - self.time,
        )
        if self.rows < 2:
            passage.size = 1
            return 0.0, 0.0
        first, expected, known = self._expected(elapsed, side)
        table[0, LEAD], table[0, MARGIN], table[0, VARIANCE] = 0.0, sign * (limit.limit - estimate), 0.0
        rows = 1
        for i in range(first, self.rows):
            lead, variance = self.leads[i] - elapsed, self.variances[i, side]
            if lead > self.leads[1] / 2:
                unexplained = max(self.usual_variance - variance, 0.0)
                carried = min(unexplained / max(self.usual_variance - known, 1e-300), 1.0)  # the squared correlation
                mean = self.means[i] + math.sqrt(carried) * (estimate - expected)
                table[rows, LEAD], table[rows, MARGIN] = lead, sign * (limit.limit - mean)
                table[rows, VARIANCE] = max(variance - carried * known, variance * lead / self.leads[i])
                rows += 1
        interval = self.leads[1]
        memory = passage.follow_forecasts(
            table, rows, self.variances[1, side] / interval, interval, self.usual_variance, horizon
        )
        self.near |= passage.shares[passage.size - 1] > _WITHIN_REACH
        return passage.share_by(horizon), memory
