"""How a threshold's published times came true, over a whole record and in bounded memory."""

import math
from datetime import tzinfo

import numpy as np
from msgspec import Struct

from streamsde.engine.messages import Crossing
from streamsde.engine.options import Threshold
from streamsde.replay.backtest import written_time

_KEPT = 2048  # messages since the last crossing, thinned evenly
_LISTED = 200  # crossings
_CLEAR = 5  # readings short of the limit, before passing it counts anew
_PUT_OFF = 0.25  # of the distance to the limit: moving back so far, as at a refill, ends the notice
_STEADY = 0.9  # the share of the messages that must have given a time, for a crossing to have been foreseen since then


class ScoredCrossing(Struct):
    """The last three are for the messages in the first nine tenths of the notice, and NaN if there was none."""

    when: str
    time: float
    notice: float  # for how many seconds a time had been given
    halfway: float  # the `eta` that was given with half of the notice left
    factor: float  # by which `eta` was typically off
    held: float  # the share for which the truth lay between `eta_lo` and `eta_hi`


class ThresholdScore(Struct):
    name: str
    count: int  # of crossings
    crossings: list[ScoredCrossing]  # the first of them
    withdrawn: int  # times that were given for a while, and then put off or no longer given


class ThresholdScorecard:
    def __init__(self, name: str, threshold: Threshold, zone: tzinfo | None) -> None:
        self.score, self._zone = ThresholdScore(name, 0, [], 0), zone
        self._threshold, self._clear = threshold, 0
        self._begin()

    def _begin(self) -> None:
        """Begin a spell of notice."""
        self._rows: list[tuple[float, float, float, float]] = []  # time, `eta`, `eta_lo`, `eta_hi`
        self._stride, self._given, self._silent = 1, 0, 0
        self._nearest, self._furthest = math.inf, 0.0  # from the limit

    def add(self, time: float, estimate: float, crossing: Crossing) -> None:
        if crossing.eta == 0:
            if self._clear >= _CLEAR:
                self.score.count += 1
                if self.score.count <= _LISTED:
                    self.score.crossings.append(self._scored(time))
            self._clear = 0
            self._begin()
            return
        margin = abs(self._threshold.limit - estimate)
        put_off = margin - self._nearest > _PUT_OFF * self._furthest and self._given >= _CLEAR
        if put_off or self._silent > _CLEAR + (1 - _STEADY) * self._given:
            self.score.withdrawn += self._given >= _CLEAR
            self._begin()
        self._nearest, self._furthest = min(self._nearest, margin), max(self._furthest, margin)
        if self._clear % self._stride == 0:
            self._rows.append((time, crossing.eta or math.nan, crossing.eta_lo or 0.0, crossing.eta_hi or math.inf))
            if len(self._rows) > _KEPT:
                self._rows, self._stride = self._rows[::2], 2 * self._stride
        self._clear += 1
        self._given, self._silent = (self._given + 1, 0) if crossing.eta else (self._given, self._silent + 1)

    def _scored(self, time: float) -> ScoredCrossing:
        times, eta, lo, hi = np.array(self._rows).reshape(-1, 4).T
        given, right = np.isfinite(eta) & (times < time), time - times
        steady = given & (given[::-1].cumsum() >= _STEADY * np.arange(1, len(given) + 1))[::-1]
        if not steady.any():
            return ScoredCrossing(written_time(time, self._zone), time, 0.0, math.nan, math.nan, math.nan)
        notice = right.item(int(steady.argmax()))
        scored = given & (right <= notice) & (right >= notice / 10)
        eta, lo, hi, right = eta[scored], lo[scored], hi[scored], right[scored]
        halfway = np.abs(right - notice / 2).argmin()
        return ScoredCrossing(
            written_time(time, self._zone),
            time,
            notice,
            float(eta[halfway] * notice / 2 / right[halfway]),
            math.exp(np.abs(np.log(eta / right)).mean()),
            float(np.mean((lo <= right) & (right <= hi))),
        )
