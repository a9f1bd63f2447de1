"""When to read the past again. A review of a run takes about a millisecond, and a look that finds none a tenth."""

import math

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel
from streamsde.engine.past import RECENT

_QUIET = 128  # readings between looks for a run, while the signal stays near its recent range
_RANGE_READINGS, _RANGE_MARGIN = 64, 0.25  # that range, and the share of it that counts as near
_LOOK = 0.1  # the work of a look, in reviews
_WORKLOAD = 50.0  # recent reviews, past which they are spaced out
_RECENT_SECONDS = 2 * 86_400.0  # a review is recent for so long, or for `RECENT` readings
_HASTE = 4  # a gross surprise is answered so many times sooner


class Schedule(Struct):
    """A review is due at a set time, after so many readings, or on a surprise; but later if there have been many."""

    time: float = math.nan  # of the last review
    due: float
    readings: int  # since the last review
    patience: int  # the most readings until the next
    settled: int  # readings since the last gross surprise, after which looks come ever more seldom
    lowest: float  # with no run, a reading outside these two is a surprise
    highest: float
    workload: float

    @kernel
    def is_due(self, time: float, value: float, lowest: float, highest: float) -> bool:
        """Call it for each reading, with the range outside which that is a surprise."""
        excess = max(lowest - value, value - highest)
        gross = excess > highest - lowest
        self.readings, self.settled = self.readings + 1, 0 if gross else self.settled + 1
        if not time >= self.time:
            return True
        if excess > 0 or time >= self.due or self.readings >= self.patience:
            spacing = (self.workload * math.exp((self.time - time) / _RECENT_SECONDS) / _WORKLOAD) ** 2
            return self.readings * (_HASTE if gross else 1) >= spacing
        return False

    def note_review(self, time: float, wait: float) -> None:
        self._note(time, 1.0)
        self.due, self.patience = time + wait, RECENT

    def note_look(self, time: float, values: Vector) -> None:
        self._note(time, _LOOK)
        self.due, self.patience = math.inf, min(self.settled // 2, _QUIET)
        lowest, highest = values[-_RANGE_READINGS:].min(), values[-_RANGE_READINGS:].max()
        margin = _RANGE_MARGIN * (highest - lowest)
        self.lowest, self.highest = lowest - margin, highest + margin

    def _note(self, time: float, work: float) -> None:
        faded = self.readings / RECENT + (time - self.time) / _RECENT_SECONDS if time >= self.time else 0.0
        self.time, self.readings, self.workload = time, 0, self.workload * math.exp(-faded) + work
