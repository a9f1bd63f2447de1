"""When to search the past again, for a run or for news of one. A search costs as much as 5 to 50 readings."""

import math

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel
from streamsde.engine.past import RECENT, Past
from streamsde.estimators.runs import FEWEST

# While there is no run, a search is due when the signal leaves its usual range, or stirs, or has long been quiet.
_RANGE_READINGS, _RANGE_TAIL, _RANGE_WIDTH = 192, 0.15, 1.8  # the range is so many times as wide as these quantiles
_RANGE_STEP = 0.25  # once outside, the range reaches this much further from the median than the signal does
_OUTSIDE = 3  # readings in a row
_PACE_READINGS, _PACE_MEMORY, _STIR = 8, 64, 5.0  # a stir is a change over so many readings, so many times the usual
_QUIET_READINGS, _QUIET_SECONDS, _FEWEST_QUIET = 384, 3600.0, 24  # the sooner of the first two, but no fewer readings

# A restless signal would ask for a search at nearly every reading. So each search adds to a workload, which fades,
# and the least number of readings between two searches is its square. Searches that matter add least.
_NEEDED, _FRUITLESS, _NEEDLESS = 0.02, 0.08, 0.6  # one that finds a run that matters, no run, or some other run
_FADING_SECONDS = 4 * 3600.0  # it fades over so long, and over `RECENT` readings
_HASTE = 8  # a gross surprise, or a run that matters, waits so many times less

# That is slow to act, so a search also spends a credit, which bounds the cost of many fast streams that start at once.
_FIRST_CREDIT, _MOST_CREDIT = 10.0, 40.0
_EARNING_SECONDS, _EARNING_READINGS = 20.0, 30  # a credit takes the sooner of these to earn
_RESERVE = 7.0  # is kept for gross surprises and runs that matter


class Schedule(Struct):
    """A search is due at a set time, after so many readings, or on a surprise; but later if there have been many."""

    time: float = math.nan  # of the last search
    due: float
    readings: int  # since the last search
    on_run: bool  # it found one
    matters: bool  # which is new, or may reach a limit
    lowest: float  # the usual range
    highest: float
    outside: int  # readings in a row that were not where they were expected
    pace: float  # the usual change over a few readings
    settled: int  # readings since the last run or stir, after which searches come ever more seldom
    workload: float
    credit: float = _FIRST_CREDIT  # at the last search

    @kernel
    def is_due(self, past: Past, lowest: float, highest: float, urgent: bool) -> bool:
        """Call it for each reading, with the range outside which that is a surprise."""
        time, value = past.times[past.size - 1], past.values[past.size - 1]
        change = abs(value - past.values[max(past.size - 1 - _PACE_READINGS, 0)])
        excess = max(lowest - value, value - highest)
        gross = excess > highest - lowest
        self.readings, self.outside = self.readings + 1, self.outside + 1 if excess > 0 else 0
        self.settled = 0 if self.on_run or gross or change > _STIR * self.pace else self.settled + 1
        self.pace += (change - self.pace) / _PACE_MEMORY
        if past.size < FEWEST or not time >= self.time:
            return past.size >= FEWEST
        if self.on_run:
            asked = excess > 0
        else:
            asked = self.outside >= _OUTSIDE or self.readings >= min(self.settled // 3, _QUIET_READINGS)
        if not (asked or urgent or time >= self.due):
            return False
        spacing = (self.workload * math.exp((self.time - time) / _FADING_SECONDS)) ** 2
        credit = self._credit_after(time - self.time)
        if gross or urgent or self.matters:
            return self.readings * _HASTE >= spacing and credit >= 1
        return self.readings >= spacing and credit >= _RESERVE

    @kernel
    def _credit_after(self, elapsed: float) -> float:
        return self.credit + max(elapsed / _EARNING_SECONDS, self.readings / _EARNING_READINGS)

    def note_run(self, time: float, wait: float, matters: bool) -> None:
        self._note(time, _NEEDED if matters else _NEEDLESS)
        self.due, self.on_run, self.matters = time + wait, True, matters

    def note_no_run(self, times: Vector, values: Vector) -> None:
        time, value, recent = times.item(-1), values.item(-1), np.sort(values[-_RANGE_READINGS:])
        self._note(time, _FRUITLESS)
        self.due = time + max(_QUIET_SECONDS, time - times.item(max(len(times) - _FEWEST_QUIET, 0)))
        self.on_run = self.matters = False
        tail, median = int(_RANGE_TAIL * len(recent)), recent.item(len(recent) // 2)
        further = value + _RANGE_STEP * (value - median)
        self.lowest = min(median + _RANGE_WIDTH * (recent.item(tail) - median), further)
        self.highest = max(median + _RANGE_WIDTH * (recent.item(-1 - tail) - median), further)

    def _note(self, time: float, work: float) -> None:
        elapsed = time - self.time if time >= self.time else 0.0
        self.credit = min(max(self._credit_after(elapsed) - 1, 0.0), _MOST_CREDIT)
        self.workload = self.workload * math.exp(-self.readings / RECENT - elapsed / _FADING_SECONDS) + work
        self.time, self.readings = time, 0
