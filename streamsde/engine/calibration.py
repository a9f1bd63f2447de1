"""Corrects bands online, by how they have held."""

import math
from typing import TypeAlias

from streamsde.compiled import Struct, kernel
from streamsde.engine.bounds import Bounds
from streamsde.engine.scoring import BEFORE, DUE, HI, LO, MEAN, OWN, PendingForecasts, Scores, is_in_time
from streamsde.estimators.contract import Z_95, Band
from streamsde.estimators.core.bands import z_score

Interval: TypeAlias = tuple[float, float, float]  # mean, low and high

_MEAN_ERROR = math.sqrt(2 / math.pi) / Z_95  # of a Gaussian, in half-widths of its 95% band
_PENDING = 128  # forecasts awaiting their time; longer horizons are sampled
_SPARE = 8  # places beyond twice the usual need, for readings that come in a cluster
_OWN_MEAN, _OWN_LO, _OWN_HI = range(OWN, OWN + 3)  # the estimator's band, beside a pending forecast

_SCALE_RATE = 0.005  # a memory of 200 errors, which measures their size to 5%
_SCALE_PRIOR = 40  # errors that the estimator's own scale is worth at first
_SCALES = (1e-3, 1e6)
_LARGEST_SIZE = 6.0  # of an error, in usual ones, so that a spike moves the scale little
_CHANCE = 1.3  # a scale within this factor of 1 is put down to chance, or to the errors' distribution
_GROSS = 2.5  # while a young scale is out by this factor it moves faster, and the shape waits
_YOUNG, _HURRY, _RECENT_RATE = 1000, 4.0, 0.1  # errors; that speed-up; and how quickly a gross fault is seen

_SHAPE_RATE = 0.035  # a miss widens the band by so much, which keeps the coverage within a point or two
_SHAPE_GAIN, _SHAPE_PRIOR = 22.0, 300  # at first the rate is the gain over the count of errors plus the prior
_SHAPES = (0.3, 5.0)


class Calibration(Struct):
    """A factor on the bands of one lead time, in two parts.

    `scale` follows the mean size of the errors, and mends only gross faults, but quickly. `shape` rises at each miss
    and falls at each hit, and so settles where the band holds as often as it should, whatever the errors' distribution.
    That is quantile tracking, as in adaptive conformal inference.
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
        self._level, self._z = level, z_score(level)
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
    def learn(self, value: float, before: float, own: Interval, published: Interval, overlap: float) -> None:
        """Score a band. `before` is the reading at its issue; `overlap` bands in a row share their errors."""
        self.scores.add(value, before, published[0], published[1], published[2])
        mean, lo, hi = own
        half_width = hi - mean if value > mean else mean - lo
        self.count += 1
        gross = self.count < _YOUNG * overlap and not 1 / _GROSS < self.recent_size < _GROSS
        if value != before and half_width > 0:  # a repeated value says little of the errors' size
            size = min(abs(value - mean) / (half_width * _MEAN_ERROR * self.scale), _LARGEST_SIZE)
            self.recent_size += _RECENT_RATE / overlap * (size - self.recent_size)
            rate = max(1 / (self.count + _SCALE_PRIOR * overlap), _SCALE_RATE / math.sqrt(overlap))
            rate *= _HURRY if gross else 1.0
            self.scale = min(max(self.scale * (1 + rate * (size - 1)), _SCALES[0]), _SCALES[1])
        rate = 0.0 if gross else max(_SHAPE_RATE / overlap, _SHAPE_GAIN / (self.count + _SHAPE_PRIOR * overlap))
        missed = 0.0 if published[1] <= value <= published[2] else 1.0
        self.shape = min(max(self.shape * math.exp(rate * (missed - (1 - self._level))), _SHAPES[0]), _SHAPES[1])


class Lead(Struct):
    """The calibration for one lead time, and the forecasts that it has yet to learn from."""

    calibration: Calibration
    pending: PendingForecasts

    def __init__(self, calibration: Calibration, steps: float = math.inf) -> None:
        """`steps` is the horizon in sampling intervals, if that is known."""
        self.calibration, self.pending = calibration, PendingForecasts(int(min(_SPARE + 2 * steps, _PENDING)), 3)

    @kernel
    def issue(self, time: float, value: float, horizon: float, band: Band) -> Band:
        published = self.calibration.corrected(band)
        if self.pending.add(time, horizon, value, published[0], published[2], published[3]):
            row = self.pending.newest()
            row[_OWN_MEAN], row[_OWN_LO], row[_OWN_HI] = band[0], band[2], band[3]
        return published

    @kernel
    def replace(self, due: float, published: Band) -> None:
        """Score another band in place of the one just issued. It teaches nothing of the estimator's bands."""
        row = self.pending.newest()
        if row[DUE] == due:
            row[MEAN], row[LO], row[HI], row[_OWN_MEAN] = published[0], published[2], published[3], math.nan

    @kernel
    def settle(self, time: float, value: float, horizon: float, interval: float) -> None:
        """Score the forecasts that this reading is the nearest to, and drop those that fell into a gap."""
        overlap = min(max(horizon / interval, 1.0), _PENDING)
        while self.pending.has_due(time, interval):
            row = self.pending.take()
            if not is_in_time(row[DUE], time, horizon, interval):
                continue
            if math.isnan(row[_OWN_MEAN]):
                self.calibration.scores.add(value, row[BEFORE], row[MEAN], row[LO], row[HI])
            else:
                own, published = (row[_OWN_MEAN], row[_OWN_LO], row[_OWN_HI]), (row[MEAN], row[LO], row[HI])
                self.calibration.learn(value, row[BEFORE], own, published, overlap)
