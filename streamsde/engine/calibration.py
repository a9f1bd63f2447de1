"""Corrects bands online, by how they have held."""

import math
from statistics import NormalDist

import numpy as np

from streamsde.arrays import Matrix
from streamsde.compiled import Struct, kernel
from streamsde.engine.bounds import Bounds
from streamsde.engine.scores import Scores
from streamsde.estimators.contract import Z_95, Band

_MEAN_ERROR = math.sqrt(2 / math.pi) / Z_95  # of a Gaussian, in half-widths of its 95% band
_SCALE_RATE = 0.005
_SHAPE_RATE = 0.035
_CHANCE = 1.3  # a scale within this factor of 1 is put down to chance, or to the errors' distribution
_GROSS = 2.5  # while a young scale is out by this factor it hurries, and the shape waits
_PENDING = 128  # forecasts awaiting their time; longer horizons are sampled


class Calibration(Struct):
    """A factor on the bands of one lead time, in two parts.

    `scale` follows the mean size of the errors, and mends only gross faults, but quickly. `shape` rises at each miss
    and falls at each hit, and so settles where the band holds as often as it should, whatever the errors' distribution.
    """

    scale: float = 1.0
    shape: float = 1.0
    recent_size: float = 1.0  # of the errors, against the scale
    count: int
    scores: Scores
    _level: float
    _z: float
    _bounds: Bounds

    def __init__(self, level: float, bounds: Bounds) -> None:
        self.scores = Scores()
        self._level, self._z = level, NormalDist().inv_cdf(0.5 + level / 2)
        self._bounds = bounds

    @kernel
    def factor(self) -> float:
        return self.shape * self.scale / min(max(self.scale, 1 / _CHANCE), _CHANCE)

    @kernel
    def corrected(self, band: Band) -> Band:
        """The band to publish: at the stream's level, and inside its bounds."""
        mean, sd, lo, hi = band
        factor = self.factor()
        stretch = factor * self._z / Z_95
        least = 1e-15 * abs(mean) + 1e-300
        logarithmic = stretch > 1 and lo > 0 and hi - mean > 1.01 * (mean - lo)  # such a band stays above zero
        below = mean * (1 - max((lo / mean) ** stretch, 1e-12)) if logarithmic else stretch * (mean - lo)
        lo, hi = mean - max(below, least), mean + max(stretch * (hi - mean), least)
        bounds = self._bounds
        return bounds.clip(mean), max(factor * sd, least), bounds.clip(lo), bounds.clip(hi)

    @kernel
    def learn(self, value: float, before: float, band: Band, published: Band, overlap: float) -> None:
        """Score a band. `before` is the reading at its issue; `overlap` bands in a row share their errors."""
        hit = published[2] <= value <= published[3]
        self.scores.add(hit, value - published[0], value - before)
        mean, _, lo, hi = band
        half_width = hi - mean if value > mean else mean - lo
        self.count += 1
        gross = self.count < 1000 * overlap and not 1 / _GROSS < self.recent_size < _GROSS
        if value != before and half_width > 0:  # a repeated value says little of the errors' size
            size = min(abs(value - mean) / (half_width * _MEAN_ERROR * self.scale), 6.0)
            self.recent_size += 0.1 / overlap * (size - self.recent_size)
            rate = max(1 / (self.count + 40 * overlap), _SCALE_RATE / math.sqrt(overlap)) * (4 if gross else 1)
            self.scale = min(max(self.scale * (1 + rate * (size - 1)), 1e-3), 1e6)
        rate = 0.0 if gross else max(_SHAPE_RATE / overlap, 22 / (self.count + 300 * overlap))
        step = rate * ((0.0 if hit else 1.0) - (1 - self._level))
        self.shape = min(max(self.shape * math.exp(step), 0.3), 5.0)


class Lead(Struct):
    """The forecasts for one horizon, each kept until a reading tells how it did."""

    calibration: Calibration
    pending: Matrix  # a ring of: due time, the reading at issue, the estimator's band, the published one, 1 if replaced
    first: int
    end: int

    def __init__(self, calibration: Calibration) -> None:
        self.calibration, self.pending = calibration, np.zeros((_PENDING, 11))

    @kernel
    def issue(self, time: float, value: float, horizon: float, band: Band) -> Band:
        published = self.calibration.corrected(band)
        while self.end > self.first and self.pending[(self.end - 1) % _PENDING, 0] > time + 1.5 * horizon:
            self.end -= 1  # issued when the horizon was far longer; it would hold up the rest
        waiting, due = self.end - self.first, time + horizon
        spaced = waiting == 0 or due - self.pending[(self.end - 1) % _PENDING, 0] >= horizon / (_PENDING - 2)
        if horizon > 0 and spaced and waiting < _PENDING:
            row = self.pending[self.end % _PENDING]
            row[0], row[1], row[10] = due, value, 0.0
            row[2], row[3], row[4], row[5] = band
            row[6], row[7], row[8], row[9] = published
            self.end += 1
        return published

    @kernel
    def replace(self, due: float, published: Band) -> None:
        """Score another band in place of the one just issued."""
        row = self.pending[(self.end - 1) % _PENDING]
        if self.end > self.first and row[0] == due:
            row[6], row[7], row[8], row[9] = published
            row[10] = 1.0

    @kernel
    def settle(self, time: float, value: float, horizon: float, interval: float) -> None:
        """Score the forecasts that this reading is the nearest to, and drop those that fell into a gap."""
        overlap = min(max(horizon / interval, 1.0), _PENDING)
        while self.first < self.end and self.pending[self.first % _PENDING, 0] <= time + interval / 2:
            row = self.pending[self.first % _PENDING]
            if time - row[0] <= max(min(interval, horizon) / 2, horizon / 20):
                band, published = (row[2], row[3], row[4], row[5]), (row[6], row[7], row[8], row[9])
                if row[10]:  # it says nothing of the estimator's bands
                    self.calibration.scores.add(row[8] <= value <= row[9], value - row[6], value - row[1])
                else:
                    self.calibration.learn(value, row[1], band, published, overlap)
            self.first += 1

    def withdraw(self, due_after: float) -> None:
        """Drop the forecasts that fall due after a time, since they followed from readings that were wrong."""
        while self.end > self.first and self.pending[(self.end - 1) % _PENDING, 0] > due_after:
            self.end -= 1
