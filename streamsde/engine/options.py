"""What a user may ask of a stream's predictions."""

import math

from msgspec import field

from streamsde.durations import Seconds
from streamsde.errors import UsageError
from streamsde.settings import Settings

MAX_HORIZONS = 64
REBUILD_SLICE = 16  # readings that a rebuild learns between chances to do other work


class Threshold(Settings, frozen=True, kw_only=True):
    """A limit whose crossing is forecast, and is an alarm."""

    above: float | None = None
    below: float | None = None
    delay: Seconds | None = field(default=None, name="for")  # past the limit for so long is an alarm; none: learned

    def __post_init__(self) -> None:
        if [math.isfinite(limit) for limit in (self.above, self.below) if limit is not None] != [True]:
            raise UsageError("give one number, as `above` or as `below`; use two thresholds for both")

    @property
    def sign(self) -> float:
        """The direction in which the limit is passed: 1 upward, −1 downward."""
        return -1.0 if self.above is None else 1.0

    @property
    def limit(self) -> float:
        return next(limit for limit in (self.above, self.below) if limit is not None)


class Options(Settings, frozen=True, kw_only=True):
    """Changing any of these keeps what a stream has learned."""

    horizons: tuple[Seconds, ...] = ()  # none: 1 and 10 typical sampling intervals
    level: float = 0.95
    range: tuple[float, float] | None = None
    thresholds: dict[str, Threshold] = {}
    on_change: bool = False  # the sensor reports only when its value changes
    stale_after: Seconds | None = None  # none: found from the gaps between readings
    expected: bool = True  # if not, silence is no alarm until a few readings have come
    unit: str | None = None  # of the readings, for the reasons of alarms
    timezone: str | None = None  # that the stream's schedules follow

    def __post_init__(self) -> None:
        if len(self.horizons) > MAX_HORIZONS or not all(self.horizons):
            raise UsageError(f"horizons must be longer than zero, and at most {MAX_HORIZONS} in number")
        if not 0.5 <= self.level <= 0.999:
            raise UsageError(f"level is {self.level}; it must lie between 0.5 and 0.999, such as 0.95 for a 95% band")
        if self.range and not self.range[0] < self.range[1]:
            raise UsageError("range must be [lowest, highest]; an open end is -inf or inf")
