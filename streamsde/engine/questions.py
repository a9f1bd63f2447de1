"""What a running stream may be asked, and its answer. An unknown number is NaN here, and null in JSON."""

import math

from msgspec import Struct

from streamsde.engine.messages import Crossing, Health
from streamsde.errors import UsageError

_FARTHEST = 10 * 365 * 86_400.0  # seconds
_MOST_POINTS = 1000


class Question(Struct, frozen=True):
    """Where will a sensor be up to `horizon` seconds after its last reading, with these inputs set from now on?"""

    stream: str
    horizon: float
    inputs: dict[str, float] = {}
    points: int = 48

    def check(self) -> None:
        if not 0 < self.horizon <= _FARTHEST:
            raise UsageError("the horizon must be above zero and at most ten years")
        if not 1 <= self.points <= _MOST_POINTS:
            raise UsageError(f"points must be from 1 to {_MOST_POINTS:,}")
        for name, value in self.inputs.items():
            if not math.isfinite(value):
                raise UsageError(f"the input {name[:100]!r} must be set to a number")


class Answer(Struct):
    """The lists begin with the estimate at the last reading, and end at the horizon."""

    stream: str
    status: Health
    reason: str
    unit: str | None
    level: float
    time: list[float]
    mean: list[float]
    lo: list[float]
    hi: list[float]
    thresholds: dict[str, Crossing]  # their times count from the last reading, and may lie past the horizon
    within: float  # the seconds that each threshold's probability is for
