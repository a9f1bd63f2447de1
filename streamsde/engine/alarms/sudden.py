"""Sudden changes: when one begins, how long it stands, and its reason."""

import math

from streamsde.compiled import Struct, kernel
from streamsde.engine.alarms.excursions import LONGEST_ROUTINE
from streamsde.engine.alarms.novelty import LONG_MEAN, NOTHING, ROUGHNESS, TIME_OF_DAY, VALUE, Novelty
from streamsde.engine.alarms.shift import Shift
from streamsde.engine.alarms.wording import pair, quantity

_SHOWN = 3  # readings for which something new stands, at the least
_REST = 100  # readings after it, or `_LONGEST`, in which anything else that is new belongs to the same occasion
_FAR = 3.0  # times the width of the usual range; while the readings stay so far outside it, the occasion goes on
_ACCEPTED = 0.1  # times the readings before them, after which such readings are the new level
_LONGEST = 86_400.0  # seconds; the same


class Sudden(Struct):
    low: float = -math.inf  # of the usual range
    high: float = math.inf
    routine_low: float = math.inf  # of the excursions that a threshold has learned as routine
    routine_high: float = -math.inf

    novelty: Novelty
    shift: Shift
    occasions: int
    new: int  # what began the last occasion; `NOTHING` for a shift
    usual_at: float  # when a reading was last in the usual range
    deferred: bool
    last_new: int = -_REST  # in the count of readings
    last_new_time: float
    shown_until: int
    far_below: float
    far_above: float
    accepted_count: float
    accepted_time: float

    def __init__(self) -> None:
        self.novelty, self.shift = Novelty(), Shift()

    @kernel
    def read(self, time: float, value: float) -> int:
        """The number of the occasion that stands, or 0."""
        new, count = self.novelty.read(time, value), self.novelty.count
        stood = self.shift.shifted > 0 or count <= self.shown_until
        shifted = self.shift.read(time, value, self._may_be_routine(value))
        new = self._defer(new, time, value)
        rested = count - self.last_new > _REST or time - self.last_new_time > _LONGEST
        # While a change stands, the running means only follow it.
        fresh = rested and (new == VALUE if stood else new != NOTHING)
        fresh &= not 0 < self.shift.shifted < _REST
        if fresh or (shifted and not stood):
            self.occasions, self.new, self.shown_until = self.occasions + 1, new, count + _SHOWN
            far = _FAR * (self.high - self.low)
            self.far_below, self.far_above = self.low - far, self.high + far
            self.accepted_count, self.accepted_time = (1 + _ACCEPTED) * count, time + _LONGEST
        far_out = count < self.shown_until and not self.far_below <= value <= self.far_above
        if far_out and count < self.accepted_count and time < self.accepted_time:
            self.shown_until = count + _SHOWN
        if new != NOTHING:
            self.last_new, self.last_new_time = count, time
        return self.occasions if shifted or count < self.shown_until else 0

    @kernel
    def _may_be_routine(self, level: float) -> bool:
        return self.routine_low < level < self.routine_high

    @kernel
    def _defer(self, new: int, time: float, value: float) -> int:
        """What may be a routine excursion is new only once it has outlasted one."""
        if self.low <= value <= self.high:
            self.usual_at, self.deferred = time, False
        if new != NOTHING and self._may_be_routine(self.novelty.means[new - VALUE if new <= LONG_MEAN else 1]):
            self.deferred, new = True, NOTHING
        if self.deferred and time - self.usual_at > LONGEST_ROUTINE:
            self.deferred, new = False, LONG_MEAN
        return new

    def reason(self, value: float, unit: str | None) -> str:
        new, novelty = self.new, self.novelty
        if new == NOTHING:
            return "has shifted to {} from {}".format(*pair(self.shift.mean, self.shift.reference, unit))
        if new == TIME_OF_DAY:
            return "{}, against {} as usual at this time of day".format(*pair(value, novelty.expected, unit))
        if new == ROUGHNESS:
            steps = pair(novelty.roughness, novelty.usual_roughness, unit)
            return "moves by {} from one reading to the next, against {} as usual".format(*steps)
        if new != VALUE:
            means = pair(novelty.means[new - VALUE], novelty.trend, unit)
            return "has averaged {} of late, against {} before".format(*means)
        known, usual = novelty.levels[0], quantity(novelty.trend, unit, abs(value - novelty.trend))
        if known.lowest < value < known.highest:
            return f"{quantity(value, unit, abs(value - novelty.trend))}, a rare level; it averages {usual}"
        side, extreme = ("above", known.highest) if value > known.highest else ("below", known.lowest)
        return "{}; of late it had not been much {side} {}".format(*pair(value, extreme, unit), side=side)
