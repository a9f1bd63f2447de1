"""The regular steps on which a stream's readings are placed."""

import math

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.core.cadence import Cadence

LONG_GAP = 10**9  # steps; it stands for any longer gap, and for the gap to a first reading or an earlier time
RATE_PATIENCE = 64  # readings at a new rate before it is believed to last

_JITTER = 0.35  # of a step, within which a regular stream's reading counts as on time
_REGULAR = 0.15  # the largest `irregularity` of a regular stream; random times give 0.3 or more
_MEMORY = 200  # readings
_SETTLING = 16  # gaps, during which the interval is simply the cadence's
_NEW_RATE = 1.4  # an interval off by this factor makes what was learned per step wrong


class Grid(Struct):
    """On a regular stream each reading is one step, whatever its jitter. On an irregular one the steps keep time."""

    cadence: Cadence
    interval: float = 1.0  # seconds
    position: int  # the number of the last step
    time: float = math.nan  # of the last step
    reading_time: float = math.nan  # of the last reading
    irregularity: float  # the mean distance of a gap from a whole number of typical ones
    learned_interval: float = math.nan  # that at which the dynamics were learned
    readings_at_new_rate: int  # in a row
    fixed_until: float = -math.inf  # the time up to which the interval was chosen beforehand

    def __init__(self) -> None:
        self.cadence = Cadence()

    def choose_interval(self, times: Vector) -> None:
        """Place all these coming readings on a grid that suits the latest of them."""
        cadence = Cadence()
        for gap in np.diff(times[-RATE_PATIENCE:]).tolist():
            cadence.add(gap)
        if cadence.count:
            self.interval = self.learned_interval = cadence.interval
            self.fixed_until = times[-1]

    @kernel
    def steps_to(self, time: float) -> float:
        """From the last step, less any jitter. Until the interval is known, any later time is one step on."""
        if math.isnan(self.learned_interval):
            return 1.0 if time > self.time else 0.0
        steps = min((time - self.time) / self.interval, float(LONG_GAP))
        whole = np.rint(steps)
        return whole if whole >= 1 and abs(steps - whole) <= _JITTER and self.irregularity < _REGULAR else steps

    @kernel
    def move_to(self, time: float, learning: bool) -> int:
        """Move to the step nearest a reading, and say by how many."""
        gap = time - self.reading_time
        exact = self.steps_to(time) if gap >= 0 else float(LONG_GAP)
        steps = max(int(np.rint(exact)), 0)
        self.position += steps
        self.time, self.reading_time = time if exact == steps else self.time + steps * self.interval, time
        if gap > 0 and (learning or math.isnan(self.learned_interval)):
            self._follow_rate(gap)
        return steps

    @kernel
    def _follow_rate(self, gap: float) -> None:
        self.cadence.add(gap)
        typical, count = self.cadence.interval, self.cadence.count
        ratio = gap / typical
        self.irregularity += (abs(ratio - max(np.rint(ratio), 1.0)) - self.irregularity) / min(count + 5, _MEMORY)
        if self.reading_time <= self.fixed_until:
            return
        self.fixed_until = -math.inf
        if count <= _SETTLING:
            self.interval = self.learned_interval = typical
        elif abs(math.log(typical / self.interval)) > 0.05 + 6 * self.irregularity:  # more than a median wanders
            self.interval = typical
        else:
            self.interval += (typical - self.interval) / min(count - _SETTLING + 1, _MEMORY)
        new_rate = not 1 / _NEW_RATE < self.interval / self.learned_interval < _NEW_RATE
        self.readings_at_new_rate = self.readings_at_new_rate + 1 if new_rate and abs(ratio - 1) < _JITTER else 0

    @kernel
    def has_new_rate(self) -> bool:
        """Whether the readings have settled at another rate than that at which the dynamics were learned."""
        return self.readings_at_new_rate >= RATE_PATIENCE

    def accept_rate(self) -> None:
        """Note that the dynamics are now learned at the present rate."""
        self.learned_interval, self.readings_at_new_rate = self.interval, 0


@kernel
def along(path: Vector, start: float, steps: float) -> float:
    """Interpolate a path whose first entry lies one step after `start`, and hold its ends."""
    steps = min(steps, len(path)) if steps > 0 else 0.0
    whole = min(int(steps), len(path) - 1)
    before = path[whole - 1] if whole else start
    return float(before + (steps - whole) * (path[whole] - before))
