"""The lowest and highest values that a sensor can give: its `range`, and any floor or ceiling that it shows."""

import math

from streamsde.compiled import Struct, kernel

_LEAST_READINGS = 30  # on an extreme, before it is taken for a bound
_LEAST_SHARE = 0.03  # of the readings since it was first reached
_AWAY = 0.2  # of the span of all readings; coming back from so far is another visit
_PILE_UP = 4.0  # times the readings on the extreme before, which a coarse digit on a slow drift never gives


class Extreme(Struct):
    """The highest reading so far, and how readings have sat on it. A floor is the ceiling of the negated readings."""

    value: float = -math.inf
    sitting: int  # readings exactly on it
    sitting_before: int  # the same for the extreme that it passed
    readings: int  # since it was first reached
    visits: int
    away: bool

    @kernel
    def add(self, value: float, span: float) -> None:
        if value > self.value:
            self.value, self.sitting_before = value, self.sitting
            self.sitting = self.readings = self.visits = 0
            self.away = True
        self.readings += 1
        if value == self.value:
            self.sitting += 1
            self.visits += self.away
            self.away = False
        elif self.value - value > _AWAY * span:
            self.away = True

    @kernel
    def bound(self) -> float:
        """The extreme, if readings pile up on it visit after visit, or once at 0 or 100; else infinity."""
        returns = self.visits >= 2 and self.sitting >= _LEAST_SHARE * self.readings
        natural = (self.value == 0 or self.value == 100) and self.sitting > _PILE_UP * self.sitting_before
        return self.value if self.sitting >= _LEAST_READINGS and (returns or natural) else math.inf


class Bounds(Struct):
    """`lowest` and `highest` bound every published number. A learned bound holds until a reading passes it."""

    floor: Extreme
    ceiling: Extreme
    lowest: float
    highest: float
    _range_low: float
    _range_high: float

    def __init__(self, valid: tuple[float, float] | None = None) -> None:
        self.floor, self.ceiling = Extreme(), Extreme()
        self.lowest, self.highest = self._range_low, self._range_high = valid or (-math.inf, math.inf)

    @kernel
    def add(self, value: float) -> None:
        """Note a reading that was learned."""
        span = self.ceiling.value + self.floor.value
        self.floor.add(-value, span)
        self.ceiling.add(value, span)

    @kernel
    def place(self, offset: float) -> None:
        """Set the bounds for readings to which `offset` is added; NaN lifts them."""
        self.lowest, self.highest = self._range_low, self._range_high
        if self.ceiling.value + self.floor.value > 0:  # a constant has neither
            self.lowest = max(self.lowest, -self.floor.bound())
            self.highest = min(self.highest, self.ceiling.bound())
        self.lowest = -math.inf if math.isnan(offset) else self.lowest + offset
        self.highest = math.inf if math.isnan(offset) else self.highest + offset

    @kernel
    def clip(self, value: float) -> float:
        return self.lowest if value < self.lowest else self.highest if value > self.highest else value
