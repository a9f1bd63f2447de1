"""A stream's recent past on a regular grid, however its readings were spaced."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.core.cadence import Cadence

_JITTER = 0.3  # a gap this near a whole number of steps counts as that number
_NEW_RATE = 1.5  # a typical interval off by this factor starts a new grid
_MEMORY = 100  # readings
_GAP_DOUBT = 4.0  # that of the middle of a four-step gap


class DelayLine(Struct):
    """`past[c, k]` is channel c (0 the value, then the inputs) k steps of `interval` before the newest reading.

    The grid ends at the newest reading, and between readings it is interpolated. `doubt[c, k]` is 0 for a reading,
    a·b for a point a and b steps from its neighbours (to which the error is proportional), and infinite for a
    stand-in: the time before the first reading, or an unknown input, which holds its last known value or 0.
    """

    learning: bool = True  # when false, the interval stays
    interval: float = math.nan
    grids: int  # rises when the sampling rate changes, and with it the meaning of a step
    time: float = math.nan  # of the newest entry
    past: Matrix
    doubt: Matrix

    cadence: Cadence
    reading_time: float = math.nan
    last_steps: float = math.inf
    usual_doubt: float
    off_rate: int  # readings in a row at which the typical interval was far from the grid's
    patience: float  # how many of those it takes; it grows with each new grid, so that two rates cannot take turns
    # The samples behind the grid: a ring with a row for each.
    count: int
    times: Vector
    samples: Matrix
    sample_doubt: Matrix

    def __init__(self, length: int, inputs: int = 0) -> None:
        channels, capacity = 1 + inputs, 2 * length + 2
        self.past, self.doubt = np.zeros((channels, length)), np.full((channels, length), np.inf)
        self.cadence, self.times = Cadence(), np.zeros(capacity)
        self.samples, self.sample_doubt = np.zeros((capacity, channels)), np.zeros((capacity, channels))

    @kernel
    def steps(self, span: float) -> float:
        """A span of time in steps, less its jitter. Until the interval is known, any span but zero is one step."""
        if math.isnan(self.interval):
            return 1.0 if span > 0 else 0.0
        steps = span / self.interval
        whole = np.rint(steps)
        return whole if whole >= 1 and abs(steps - whole) <= _JITTER else steps

    @kernel
    def add(self, time: float, value: float, inputs: Vector) -> None:
        """Make a reading the newest entry. One at the same time as the last takes its place."""
        grids, gap = self.grids, time - self.reading_time
        if self.learning or math.isnan(self.interval):
            self._follow_rate(gap)
        self.fill(time, value, inputs, 0.0)
        self.reading_time, self.last_steps = time, math.inf if math.isnan(gap) else self.steps(gap)
        if self.grids != grids:
            self._resample()
        if self.count > 2:
            self.usual_doubt += (min(self.doubt[0, 1], _GAP_DOUBT) - self.usual_doubt) / min(self.count, _MEMORY)

    @kernel
    def fill(self, time: float, value: float, inputs: Vector, doubt: float) -> None:
        """Add a value that is no reading, such as a model's own guess at a skipped one."""
        self.last_steps = self.steps(time - self.time) if self.count else math.inf
        row = self._store(time, value, inputs, doubt)
        self.time = time
        if self.last_steps != 1:
            self._resample()
            return
        for c in range(len(self.past)):
            for k in range(self.past.shape[1] - 1, 0, -1):
                self.past[c, k], self.doubt[c, k] = self.past[c, k - 1], self.doubt[c, k - 1]
            self.past[c, 0], self.doubt[c, 0] = self.samples[row, c], self.sample_doubt[row, c]

    @kernel
    def real(self, channel: int) -> int:
        """How many of a channel's newest entries are as good as this stream's usually are, and so fit to learn from.

        Where readings are evenly spaced that means actual readings. An entry that was interpolated from the newest
        reading is never real, so a regression of entry 0 on older real ones does not see its own answer.
        """
        length = self.past.shape[1] if self.last_steps <= 1 else 1
        for k in range(length):
            if self.doubt[channel, k] > 4 * self.usual_doubt:
                return k
        return length

    @kernel
    def restart(self) -> None:
        """Forget the readings, and keep the interval."""
        self.count, self.time, self.reading_time, self.last_steps = 0, math.nan, math.nan, math.inf
        for c in range(len(self.doubt)):
            for k in range(self.doubt.shape[1]):
                self.doubt[c, k] = math.inf

    @kernel
    def _follow_rate(self, gap: float) -> None:
        if not gap > 0:
            return
        self.cadence.add(gap)
        typical = self.cadence.interval
        self.patience *= 1 - 1 / (10 * _MEMORY)
        if 1 / _NEW_RATE < typical / self.interval < _NEW_RATE:
            self.interval += (typical - self.interval) / min(self.cadence.count, _MEMORY)
            self.off_rate = 0
        elif self.off_rate < self.patience:
            self.off_rate += 1
        else:
            self.interval, self.off_rate, self.patience = typical, 0, 2 * self.patience + 1
            self.grids += 1

    @kernel
    def _store(self, time: float, value: float, inputs: Vector, doubt: float) -> int:
        """Keep a sample. A burst is thinned to one every half step, so that the ring spans the grid."""
        capacity = len(self.times)
        last = (self.count - 1) % capacity
        crowded = self.count > 1 and self.steps(self.time - self.times[(self.count - 2) % capacity]) < 0.5
        if not (crowded or self.last_steps == 0):
            self.count += 1
        row = (self.count - 1) % capacity
        self.times[row], self.samples[row, 0], self.sample_doubt[row, 0] = time, value, doubt
        for c in range(1, len(self.past)):
            known = math.isfinite(inputs[c - 1])
            self.samples[row, c] = inputs[c - 1] if known else self.past[c, 0]
            self.sample_doubt[row, c] = 0.0 if known else math.inf
            if known and self.sample_doubt[last, c] == math.inf:
                self._replace_stand_ins(c, inputs[c - 1])
        return row

    @kernel
    def _replace_stand_ins(self, channel: int, value: float) -> None:
        """An input is back: its first value stands in for the outage, lest the jump look like a real change."""
        for row in range(len(self.times)):
            if self.sample_doubt[row, channel] == math.inf:
                self.samples[row, channel] = value
        for k in range(self.past.shape[1]):
            if self.doubt[channel, k] == math.inf:
                self.past[channel, k] = value

    @kernel
    def _resample(self) -> None:
        capacity = len(self.times)
        left = min(self.count, capacity) - 1
        newer = older = (self.count - 1) % capacity
        newer_age = older_age = 0.0
        for k in range(self.past.shape[1]):
            while older_age < k and left > 0:
                newer, newer_age = older, older_age
                older, left = (older - 1) % capacity, left - 1
                older_age += self.steps(self.times[newer] - self.times[older])
            a, b = k - newer_age, older_age - k
            for c in range(len(self.past)):
                self.past[c, k] = self.samples[older, c]
                self.doubt[c, k] = self.sample_doubt[older, c] if b >= 0 else math.inf
                if b > 0:
                    change = self.samples[newer, c] - self.samples[older, c]
                    self.past[c, k] += b / (a + b) * change
                    self.doubt[c, k] = max(self.doubt[c, k], self.sample_doubt[newer, c])
                    if c == 0 or change != 0:  # an input that is the same at both ends was held
                        self.doubt[c, k] += a * b
