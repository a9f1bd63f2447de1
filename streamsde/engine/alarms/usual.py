"""The range in which a sensor usually lies, and its noise."""

import math

import numpy as np

from streamsde.arrays import Matrix
from streamsde.compiled import Struct

_SAMPLES = 192
_SPAN = 5 * 86_400.0  # seconds that the samples cover, once the stream is that old
_RUN = 8  # readings in a row, from which a sample's noise is found
_REFRESH = 8  # samples between updates of the quantiles
_RECENT, _FEWEST_RECENT = 4 * 3600.0, 7  # seconds and samples that give the recent level


class Usual(Struct):
    """Quantiles of readings sampled evenly over the last few days. Excursions hardly move them."""

    samples: Matrix  # rows of time, value and noise variance, oldest first
    size: int
    taken: int
    due: float = -math.inf  # when the next sample begins
    spacing: float  # seconds between samples
    run: Matrix
    run_size: int
    since: float = math.nan  # the time of the first reading
    low: float = math.nan
    median: float = math.nan
    high: float = math.nan
    noise: float  # a standard deviation

    def __init__(self) -> None:
        self.samples, self.run = np.zeros((_SAMPLES, 3)), np.zeros((_RUN, 2))

    def add(self, time: float, value: float) -> bool:
        """Take a reading at or after `due`. True if the quantiles have changed."""
        size = self.run_size
        self.run[size], self.run_size = (time, value), (size + 1) % _RUN
        if size < _RUN - 1:
            return False
        if self.size == _SAMPLES:
            self._make_room()
        bends = np.diff(self.run[:, 1], 2)
        self.samples[self.size] = time, value, bends @ bends / len(bends) / 6  # white noise bends by 6 variances
        self.size, self.taken = self.size + 1, self.taken + 1
        self.due = time + self.spacing * (0.5 + self.taken * 0.618034 % 1)  # uneven, so that no cycle keeps in step
        if self.taken == 1:
            self.since = self.run[0, 0]
        if self.taken > 4 * _REFRESH and self.taken % _REFRESH:
            return False
        _, values, variances = np.sort(self.samples[: self.size], axis=0).T
        lower, self.median, upper = (values[self.size * quarter // 4] for quarter in (1, 2, 3))
        self.low, self.high = 2 * lower - self.median, 2 * upper - self.median  # a thermostat's turning points
        self.noise = math.sqrt(variances[self.size // 2])
        return True

    def recent_level(self) -> float:
        """The median of the last few hours, which a door does not move; of a new sensor, that of its last third."""
        times, values, _ = self.samples[: self.size].T
        recent = times > times[-1] - min(_RECENT, (times[-1] - times[0]) / 3)
        return float(np.median(values[-max(int(recent.sum()), _FEWEST_RECENT) :]))

    def interrupt(self) -> None:
        """A reading was left out, so the jump across it is no noise."""
        self.run_size = 0

    def _make_room(self) -> None:
        """Drop every other sample until they span enough time, and then the oldest."""
        span = self.samples[-1, 0] - self.samples[0, 0]
        kept = self.samples[1::2] if span < _SPAN / 2 else self.samples[_REFRESH:]
        self.size, self.spacing = len(kept), min(2 * span, _SPAN) / _SAMPLES
        self.samples[: self.size] = kept.copy()
