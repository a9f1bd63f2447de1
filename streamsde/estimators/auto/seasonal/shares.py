"""The seasonal model's share in its blend with the ensemble, by how well each has forecast this stream."""

import math
from typing import TypeAlias

import numpy as np

from streamsde.arrays import Cube, Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.contract import Z_95

Quantiles: TypeAlias = tuple[float, float, float]  # the median or mean, lo and hi

_HOUR = 3600.0
_RATIO = 4.0
LEADS = _HOUR / 4 * _RATIO ** np.arange(5)  # at which both are scored: from a quarter of an hour to 64 hours
_SHORTEST = _HOUR / 6  # up to this horizon, the ensemble forecasts alone
_PENDING = 7  # forecasts at each lead
_SPACING = np.maximum(0.7 * _HOUR, LEADS / (_PENDING - 1))  # no whole hour, so that every minute is met in turn
_BLENDS = np.linspace(0, 1, 6)  # the shares that are compared

# Log odds, of the seasonal model alone against the ensemble alone. Halving or doubling any of these moves the
# error on recorded streams by under 1%.
_PRIOR = (0.0, 2.5, 6.0, 8.0, 8.0)  # at each lead
_PER_LOSS = 3.0  # for a loss of the usual size, on an independent forecast
_PER_TREND = 20.0  # against it, for each e-fold by which a day changes the stream more than half a day does
_PER_WIDTH = 8.0  # against it, for each e-fold by which its band is the wider
_MARGIN = 1.2  # either of those ratios counts from here
_FIRST_SLOW = 3  # from this lead on scores come slowly, so odds against it at the lead before count too

_PERSISTENCE = 2 * _HOUR  # errors are alike for about this much longer than the lead
_MEMORY = 7 * 24 * _HOUR  # of the losses at a lead of an hour; it grows with the lead's root
_WIDTH_MEMORY = 24 * _HOUR  # so that quiet and busy hours both count
_MISS = 40.0  # in the interval score of a 95% band, a miss counts this many times its distance
_BAND_WEIGHT = 1 / 16  # of the interval score beside the absolute error, of which it is typically eight times


class Shares(Struct):
    """Exponential weights over a few blends, at each of a few leads. The share is their weighted mean.

    A far forecast takes days to be scored. Until then the prior keeps drains, cool-downs and cycles with the ensemble.
    """

    shares: Vector
    losses: Matrix  # by lead and blend; discounted sums, in usual losses
    usual: Vector  # the mean loss
    widths: Matrix  # by lead, the recent mean width of the ensemble's band, and of the model's
    issued: Vector  # when the last forecast was made
    pending: Cube  # by lead and slot: the due time (NaN if free), the ensemble's quantiles, and the model's

    def __init__(self) -> None:
        leads = len(LEADS)
        self.shares, self.usual, self.issued = np.zeros(leads), np.zeros(leads), np.full(leads, -math.inf)
        self.losses, self.widths = np.zeros((leads, len(_BLENDS))), np.zeros((leads, 2))
        self.pending = np.full((leads, _PENDING, 7), math.nan)

    @kernel
    def share(self, horizon: float) -> float:
        """Interpolated in the horizon's logarithm."""
        if horizon < LEADS[0]:
            return float(self.shares[0] * max(horizon - _SHORTEST, 0.0) / (LEADS[0] - _SHORTEST))
        place = min(math.log(horizon / LEADS[0]) / math.log(_RATIO), len(LEADS) - 1.0)
        lead = min(int(place), len(LEADS) - 2)
        return float(self.shares[lead] + (place - lead) * (self.shares[lead + 1] - self.shares[lead]))

    @kernel
    def wants(self, lead: int, time: float) -> bool:
        """Whether it is time for another forecast."""
        return not 0 <= time - self.issued[lead] < _SPACING[lead]

    @kernel
    def issue(self, lead: int, time: float, due: float, ensemble: Quantiles, model: Quantiles) -> None:
        """Set two forecasts aside until they are due."""
        self.issued[lead], free, widths = time, 0, self.widths[lead]
        for slot in range(_PENDING):
            free = slot if math.isnan(self.pending[lead, slot, 0]) else free
        row = self.pending[lead, free]
        row[0], row[1], row[2], row[3], row[4], row[5], row[6] = (due, *ensemble, *model)
        if row[2] < row[3] < math.inf and row[5] < row[6]:
            rate = min(_SPACING[lead] / _WIDTH_MEMORY, 0.5) if widths[1] else 1.0
            widths[0] += rate * (row[3] - row[2] - widths[0])
            widths[1] += rate * (row[6] - row[5] - widths[1])

    @kernel
    def withdraw(self, longest: float) -> None:
        """After a switch: drop the forecasts up to a lead, over which the inputs mostly stay as they are."""
        for lead in range(len(LEADS)):
            for slot in range(_PENDING if LEADS[lead] < longest else 0):
                self.pending[lead, slot, 0] = math.nan

    @kernel
    def settle(self, time: float, value: float, interval: float) -> None:
        """Score the forecasts that this reading is nearest to. Drop those that a gap or a clock has passed by."""
        for lead in range(len(LEADS)):
            for slot in range(_PENDING):
                row = self.pending[lead, slot]
                if abs(row[0] - time) <= interval / 2:
                    self._score(lead, row, value, max(_SPACING[lead], interval))
                if not interval / 2 < row[0] - time < 2 * (LEADS[lead] + interval):
                    row[0] = math.nan

    @kernel
    def _score(self, lead: int, row: Vector, value: float, spacing: float) -> None:
        mean_loss = (_loss(row, 0.0, value) + _loss(row, 1.0, value)) / 2
        if not 0 < mean_loss < math.inf:
            return
        forgotten = min(spacing / (_MEMORY * math.sqrt(LEADS[lead] / _HOUR)), 0.1)
        independence = min(spacing / (LEADS[lead] + _PERSISTENCE), 1.0)
        self.usual[lead] += (mean_loss - self.usual[lead]) * (4 * forgotten if self.usual[lead] else 1.0)
        unit = 0.8 * self.usual[lead] + 0.2 * mean_loss  # so that no single surprise decides
        losses = self.losses[lead]
        for k in range(len(_BLENDS)):
            losses[k] += independence * _loss(row, _BLENDS[k], value) / unit - forgotten * losses[k]

    @kernel
    def revise(self, trend: float) -> None:
        """Set the shares. `trend` is the stream's usual change in a day, over that in half a day."""
        nearer = 0.0
        for lead in range(len(LEADS)):
            losses, widths = self.losses[lead], self.widths[lead]
            odds = _PRIOR[lead] - _PER_TREND * math.log(max(trend / _MARGIN, 1.0))
            if widths[0] > 0:
                odds -= _PER_WIDTH * math.log(max(widths[1] / widths[0] / _MARGIN, 1.0))
            if lead >= _FIRST_SLOW:
                odds += min(nearer, 0.0)
            nearer = odds - _PER_LOSS * (losses[-1] - losses[0])
            best, total, mass = -math.inf, 0.0, 0.0
            for k in range(len(_BLENDS)):
                best = max(best, odds * _BLENDS[k] - _PER_LOSS * losses[k])
            for k in range(len(_BLENDS)):
                weight = math.exp(odds * _BLENDS[k] - _PER_LOSS * losses[k] - best)
                total, mass = total + weight * _BLENDS[k], mass + weight
            self.shares[lead] = total / mass


@kernel
def blend_quantiles(ensemble: Quantiles, model: Quantiles, share: float) -> Quantiles:
    """Each side of the band is a geometric mean, so that a small share of a very wide band does little harm.

    It is then widened by the spread between the two centres, as a mixture would be.
    """
    difference = model[0] - ensemble[0]
    mean, spread = ensemble[0] + share * difference, Z_95 * math.sqrt(share * (1 - share)) * difference
    below = (ensemble[0] - ensemble[1]) ** (1 - share) * (model[0] - model[1]) ** share
    above = (ensemble[2] - ensemble[0]) ** (1 - share) * (model[2] - model[0]) ** share
    lo, hi = mean - math.hypot(below, spread), mean + math.hypot(above, spread)
    return mean, max(lo, min(ensemble[1], model[1])), min(hi, max(ensemble[2], model[2]))


@kernel
def _loss(row: Vector, share: float, value: float) -> float:
    """Of a blend: its absolute error, and a part of its interval score."""
    mean, lo, hi = blend_quantiles((row[1], row[2], row[3]), (row[4], row[5], row[6]), share)
    return float(abs(value - mean) + _BAND_WEIGHT * (hi - lo + _MISS * max(lo - value, value - hi, 0.0)))
