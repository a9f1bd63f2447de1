"""Decides which of a sensor's readings are usable, and what to make of a timestamp that does not follow on."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

from streamsde.engine.messages import Fate, is_bad_time

# "" is a usable reading. So are the last two, which also show that the clock was wrong for earlier readings.
Verdict: TypeAlias = Fate | Literal["", "set_back", "set_forward"]

LARGEST = 1e100  # of a reading or an input, so that squares and their sums stay finite
FEW = 12  # readings; a wrong clock that lasts no longer is a glitch

# What probes give when they fail or start up: a DS18B20's −127 and 85 (also in °F), loggers' nines, full registers.
ERROR_CODES = frozenset({-127, 85, -196.6, 185, -99, -99.9, -999, -999.9, -9999, 999, 999.9, 9999, 3276.7, -3276.8}) | {
    327.67, -327.68, 655.35, 6553.5, 32767, -32768, 65535, 4294967295,
}  # fmt: skip

_LEAP = 4.0  # a gap this many times the last two is a pause, or a wrong timestamp
_ABSURD_LEAP = 300 * 86_400.0  # seconds
_LEAST_CLOCK_ERROR = 600.0  # seconds, where nothing else tells a wrong clock from readings out of order
_SLACK = 60.0  # seconds by which a device's clock may lead ours
_DELAY = 3600.0  # seconds for which a reading may be on its way and still count as fresh
_IN_STEP = 5  # late readings in a row at a live pace, which no backlog gives


@dataclass(slots=True)
class Leap:
    """The latest jump ahead in time. The first reading is one."""

    before: float = -math.inf  # the time of the reading before it
    after: float = -math.inf
    arrival: float = math.nan  # of the reading before it
    interval: float = math.nan  # of the readings before it, if they were evenly spaced
    confirmed: bool = False  # by the receiver's clock, or by a backlog that fills it
    first: int = 0  # how many usable readings came before it


@dataclass(slots=True)
class Admission:
    """Call `admit` with every reading, in the order in which they came."""

    lowest: float = -LARGEST
    highest: float = LARGEST
    time: float = -math.inf  # this and the next two are of the last usable reading
    value: float = math.nan
    arrival: float = math.nan
    usable: int = 0
    gap: float = 0.0  # the last two that were no leap
    earlier_gap: float = 0.0
    leap: Leap | None = None
    late_time: float = math.nan  # of the last reading, if it was late
    late_arrival: float = math.nan
    late_in_step: int = 0
    wrong_after: float = -math.inf  # the readings after this time are those that the last `set_back` showed up
    wrong_by: float = 0.0  # seconds; zero unless that was all of them

    def limit_to(self, valid: tuple[float, float] | None) -> None:
        lowest, highest = valid or (-LARGEST, LARGEST)
        self.lowest, self.highest = max(lowest, -LARGEST), min(highest, LARGEST)

    def admit(self, time: float, value: float, arrival: float = math.nan) -> Verdict:
        """`arrival` is given for readings from the network."""
        if not abs(time) < LARGEST or (arrival > 0 and is_bad_time(time, arrival)):
            return "bad_time"
        if not self.lowest <= value <= self.highest:
            return "out_of_range" if math.isfinite(value) else "missing"
        gap = time - self.time
        verdict: Verdict = ""
        if gap < 0:
            if not self._ran_ahead(time, arrival):
                return "late"
            self.set_back(time)
            verdict = "set_back"
        elif gap > _LEAP * self.gap and gap > _LEAP * self.earlier_gap:
            verdict = self._note_leap(time, arrival)
        elif gap:
            self.gap, self.earlier_gap = gap, self.gap
        elif value == self.value:
            return "duplicate"
        self.time, self.value, self.arrival, self.late_in_step = time, value, arrival, 0
        self.usable += 1
        return verdict

    def set_back(self, time: float) -> None:
        """Go on from an earlier time."""
        leap = self.leap or Leap()
        self.wrong_after = leap.before if leap.before < time else -math.inf
        self.wrong_by = 0.0 if self.wrong_after > -math.inf else self.time + self.gap - time
        self.time, self.value, self.leap = time, math.nan, None

    def _note_leap(self, time: float, arrival: float) -> Verdict:
        gap = time - self.time
        if self.wrong_by and abs(gap - self.gap - self.wrong_by) <= 0.01 * self.wrong_by + self.gap:
            self.wrong_by, self.leap = 0.0, None  # the clock's step back was the mistake
            return "set_forward"
        if self.usable and not self.gap:
            self.gap = gap
            return ""
        even = abs(self.gap - self.earlier_gap) <= 0.25 * self.gap
        confirmed = arrival - self.arrival > gap / 2 if self.usable else abs(arrival - time) < _SLACK
        interval = (self.gap + self.earlier_gap) / 2 if even and self.usable else math.nan
        if self.leap and self.leap.first == self.usable - 1 > 0 and gap < 2 * (self.leap.after - self.leap.before):
            self.gap, self.earlier_gap = gap, self.gap  # two in a row are a slower rate
        self.leap = Leap(self.time, time, self.arrival, interval, confirmed, self.usable)
        return ""

    def _ran_ahead(self, time: float, arrival: float) -> bool:
        """Whether this earlier time shows that the clock had run into the future, where all true times seem late."""
        if arrival - _DELAY < time < arrival + _SLACK < self.time - _SLACK:
            return True
        in_step = _in_step(time - self.late_time, arrival - self.late_arrival)
        self.late_in_step = self.late_in_step + 1 if in_step else 1
        self.late_time, self.late_arrival = time, arrival
        if self.late_in_step >= _IN_STEP and self.time - time > _SLACK:
            return True
        if not (leap := self.leap) or leap.confirmed or not leap.before < time < leap.after:
            return False
        leap.confirmed = not self._disproves(leap, time, arrival)
        return not leap.confirmed

    def _disproves(self, leap: Leap, time: float, arrival: float) -> bool:
        """Whether a reading follows on from before a leap, as if the readings since had taken their usual time.

        A backlog that comes after a live reading is different: it begins where the readings broke off.
        """
        since, elapsed = self.usable - leap.first, time - leap.before
        if leap.after - time > _ABSURD_LEAP:
            return since <= FEW
        if not leap.first:
            return since <= FEW and leap.after - time > max(_LEAST_CLOCK_ERROR, 10 * (self.time - leap.after))
        if _in_step(elapsed, arrival - leap.arrival):
            return True
        if math.isnan(leap.interval):
            return since <= FEW and leap.after - time > max(_LEAST_CLOCK_ERROR, elapsed)
        return abs(elapsed / leap.interval - since - 1) < 0.5 + 0.05 * since


def _in_step(device_seconds: float, receiver_seconds: float) -> bool:
    return 0 < device_seconds / 2 < receiver_seconds < 2 * device_seconds
