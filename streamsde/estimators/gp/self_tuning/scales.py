"""The sizes and the pace of a stream, which stand in for its units."""

import math

from streamsde.compiled import Struct, kernel
from streamsde.estimators.core.cadence import Cadence
from streamsde.estimators.core.resolution import Resolution

_RECENT = 1000  # readings over which changes are averaged
_LASTING = 8000  # readings in which an old extreme fades
_STUCK = 50  # equal readings, after which more of them say nothing of the dynamics
_ROOM = math.pi / 3  # the frame's half-width, in ranges seen; irrational, so that no rounded reading lies on its edge


class Scales(Struct):
    """The filter sees (value − centre) / width, which the frame keeps between −1 and 1."""

    cadence: Cadence
    resolution: Resolution
    centre: float
    width: float  # zero until the signal has moved
    low: float
    high: float
    square_change: float  # the mean over a typical interval
    span: float  # the time that the remembered readings cover
    count: int  # readings since the signal first moved
    unchanged: int  # readings in a row

    def __init__(self) -> None:
        self.cadence, self.resolution = Cadence(), Resolution()

    @kernel
    def add(self, gap: float, value: float, change: float) -> None:
        """`gap` and `change` are NaN for the first reading of a run."""
        if gap > 0:
            self.cadence.add(gap)
            self.unchanged = 0 if change else self.unchanged + 1
            self.resolution.add(change)
            if change and not self.count:
                self.low = self.high = value - change
            if self.informative() and (change or self.count):
                self.count += 1
                self.span += gap - self.span / _LASTING
                square = change * change / max(gap / self.cadence.interval, 1.0)
                self.square_change += (square - self.square_change) / min(self.count, _RECENT)
                fading = (self.high - self.low) / (2 * _LASTING)
                self.low, self.high = self.low + fading, self.high - fading
        self.low, self.high = min(self.low, value), max(self.high, value)

    @kernel
    def informative(self) -> bool:
        return self.unchanged < _STUCK

    @kernel
    def fits(self, value: float) -> bool:
        return abs(value - self.centre) < self.width < 4 * (self.high - self.low)

    @kernel
    def reframe(self) -> None:
        self.centre, self.width = (self.low + self.high) / 2, _ROOM * (self.high - self.low)

    @kernel
    def step_variance(self) -> float:
        """The mean square of a change, as the filter sees it."""
        return max(self.square_change / self.width / self.width, 1e-24)
