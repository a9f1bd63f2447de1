"""For a sensor that reports on change: its silence, as repeats of its last value."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median_low

_GAPS = 31
_FASTEST_PACE = 1.0  # seconds
_MOST_REPEATS = 10_000  # at once


@dataclass(slots=True)
class Repeats:
    time: float = -math.inf  # of the last reading or repeat
    value: float = math.nan
    changed: float = -math.inf  # the time of the last true reading
    gaps: list[float] = field(default_factory=list)  # the latest, between true readings
    pace: float = math.nan  # seconds between repeats

    def note_reading(self, time: float, value: float) -> None:
        """Only true readings set the pace. Repeats would hold it at the shortest gap there has ever been."""
        if 0 < (gap := time - self.changed) < math.inf:
            self.gaps = [*self.gaps[1 - _GAPS :], gap]
            self.pace = max(median_low(self.gaps), _FASTEST_PACE)
        self.time, self.value, self.changed = time, value, time

    def stop(self) -> None:
        """Repeat nothing until the next reading."""
        self.time = self.changed = -math.inf

    def count_before(self, time: float) -> int:
        steps = (time - self.time) / self.pace - 0.5
        return int(steps) if 1 <= steps < math.inf else 0

    def until(self, time: float) -> Iterator[float]:
        """Move on through the times of the repeats that are due."""
        count = self.count_before(time)
        if count > _MOST_REPEATS:
            self.time += (count - _MOST_REPEATS) * self.pace
        for _ in range(min(count, _MOST_REPEATS)):
            self.time += self.pace
            yield self.time
