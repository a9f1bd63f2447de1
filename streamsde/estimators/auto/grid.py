"""The regular steps on which a stream's readings are placed."""

import math

import numpy as np

from streamsde.compiled import Struct, kernel
from streamsde.estimators.core.cadence import Cadence

_JITTER = 0.35  # of a step, within which a regular stream's reading counts as on time
_MEMORY = 200  # readings
_MOST_STEPS = 1e12
_NEW_RATE, _PATIENCE = 1.4, 64  # a change by this factor, for this many steps, calls for new dynamics


class Grid(Struct):
    """On a regular stream each reading is one step, whatever its jitter. On an irregular one the steps keep time."""

    cadence: Cadence
    interval: float = 1.0
    time: float = math.nan  # of the last step
    count: int
    irregularity: float  # the mean distance of a gap from a whole number of typical ones
    first_interval: float  # that at which the dynamics were learned
    strayed: int  # steps in a row at quite another
    broken: bool  # the last move was to an earlier time, or the first

    def __init__(self) -> None:
        self.cadence = Cadence()

    @kernel
    def steps_to(self, time: float) -> float:
        if self.cadence.count == 0:
            return 1.0 if time > self.time else 0.0
        steps = min((time - self.time) / self.interval, _MOST_STEPS)
        whole = np.rint(steps)
        return whole if whole >= 1 and abs(steps - whole) <= _JITTER and self.irregularity < 0.15 else steps

    @kernel
    def move_to(self, time: float, last_reading: float, learning: bool) -> int:
        """Move to the step nearest a reading, and say by how many."""
        self.broken = not time >= last_reading
        exact = 1.0 if self.broken else self.steps_to(time)
        steps = max(int(np.rint(exact)), 0)
        self.time = time if exact == steps or steps == _MOST_STEPS else self.time + steps * self.interval
        self.count += steps
        if time > last_reading and (learning or self.cadence.count == 0):
            self._follow_rate(time - last_reading)
        return steps

    @kernel
    def _follow_rate(self, gap: float) -> None:
        self.cadence.add(gap)
        typical, count = self.cadence.interval, self.cadence.count
        ratio = gap / typical
        self.irregularity += (abs(ratio - max(np.rint(ratio), 1.0)) - self.irregularity) / min(count + 5, _MEMORY)
        changed = abs(math.log(typical / self.interval)) > 0.05 + 6 * self.irregularity
        self.interval += (typical - self.interval) * (1.0 if changed or count < 16 else 1 / min(count - 15, _MEMORY))
        if count <= 16:
            self.first_interval = self.interval
        new_rate = not 1 / _NEW_RATE < self.interval / self.first_interval < _NEW_RATE
        self.strayed = self.strayed + 1 if new_rate and abs(ratio - 1) < _JITTER else 0

    @kernel
    def steps_at_new_rate(self) -> int:
        """Zero, unless the readings have settled at another rate."""
        return self.strayed if self.strayed >= _PATIENCE else 0
