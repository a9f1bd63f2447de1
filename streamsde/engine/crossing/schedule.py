"""When to search the past again, for a run or for news of one. A search costs as much as 5 to 50 readings."""

import math

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel
from streamsde.engine.past import RECENT, Past

_QUIET = 256  # readings between searches, while there is no run and the signal stays near its recent range
_QUIET_SECONDS, _QUIET_READINGS = 3600.0, 24  # but no longer than this, if that leaves so many readings
_RANGE_READINGS, _RANGE_MARGIN = 128, 0.25  # that range, and the share of it that counts as near
_PACE_READINGS, _PACE_MEMORY, _STIR = 8, 64, 5.0  # a change over so many readings, so many times the usual, is a stir

# A restless signal would ask for a search at nearly every reading. So each search adds to a workload, which fades,
# and the least number of readings between two searches is its square. Searches that matter add least.
_NEEDED, _FRUITLESS, _NEEDLESS = 0.02, 0.08, 0.6  # one that finds a run that matters, no run, or some other run
_FADING_SECONDS = 4 * 3600.0  # it fades over so long, and over `RECENT` readings
_HASTE = 8  # a gross surprise, or a run that matters, waits so many times less


class Schedule(Struct):
    """A search is due at a set time, after so many readings, or on a surprise; but later if there have been many."""

    time: float = math.nan  # of the last search
    due: float
    readings: int  # since the last search
    patience: int  # the most readings until the next
    settled: int  # readings since the last run or stir, after which searches come ever more seldom
    lowest: float  # with no run, a reading outside these two is a surprise
    highest: float
    pace: float  # the usual change over a few readings
    workload: float
    matters: bool  # the last search found a run that is new, or that may reach a limit

    @kernel
    def is_due(self, past: Past, lowest: float, highest: float) -> bool:
        """Call it for each reading, with the range outside which that is a surprise."""
        time, value = past.times[past.size - 1], past.values[past.size - 1]
        change = abs(value - past.values[max(past.size - 1 - _PACE_READINGS, 0)])
        excess = max(lowest - value, value - highest)
        gross = excess > highest - lowest
        stirred = gross or change > _STIR * self.pace
        self.pace += (change - self.pace) / _PACE_MEMORY
        self.readings, self.settled = self.readings + 1, 0 if stirred else self.settled + 1
        if not time >= self.time:
            return True
        if excess > 0 or (stirred and self.patience < RECENT) or time >= self.due or self.readings >= self.patience:
            spacing = (self.workload * math.exp((self.time - time) / _FADING_SECONDS)) ** 2
            return self.readings * (_HASTE if gross or self.matters else 1) >= spacing
        return False

    def note_run(self, time: float, wait: float, matters: bool) -> None:
        self._note(time, _NEEDED if matters else _NEEDLESS)
        self.due, self.patience, self.settled, self.matters = time + wait, RECENT, 0, matters

    def note_no_run(self, times: Vector, values: Vector) -> None:
        time = times.item(-1)
        self._note(time, _FRUITLESS)
        self.due = time + max(_QUIET_SECONDS, time - times.item(max(len(times) - _QUIET_READINGS, 0)))
        self.patience, self.matters = min(self.settled // 2, _QUIET), False
        lowest, highest = values[-_RANGE_READINGS:].min(), values[-_RANGE_READINGS:].max()
        margin = _RANGE_MARGIN * (highest - lowest)
        self.lowest, self.highest = lowest - margin, highest + margin

    def _note(self, time: float, work: float) -> None:
        faded = self.readings / RECENT + (time - self.time) / _FADING_SECONDS if time >= self.time else 0.0
        self.time, self.readings, self.workload = time, 0, self.workload * math.exp(-faded) + work
