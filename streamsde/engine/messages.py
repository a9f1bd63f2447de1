"""What a stream publishes. An unknown number is NaN here, and null in JSON."""

import math
from typing import Any, Literal, Self, TypeAlias, get_args

from msgspec import Struct

Health: TypeAlias = Literal["warming", "ok", "degraded", "stale", "fault"]
Fate: TypeAlias = Literal["learned", "missing", "duplicate", "late", "outlier", "out_of_range", "bad_time", "malformed"]
FATES: tuple[Fate, ...] = get_args(Fate)

EARLIEST_TIME = 946_684_800.0  # the year 2000
LONGEST_LEAD = 86_400.0  # more than a wrong time zone explains


def channel_name(stream: str, output: str) -> str:
    """What a sensor's messages are published under. A stream's only sensor may have no name of its own."""
    return f"{stream}/{output}" if output else stream


def is_bad_time(time: float, arrival: float) -> bool:
    """Whether a timestamp that came over the network cannot be true."""
    return not EARLIEST_TIME <= time <= arrival + LONGEST_LEAD


class Forecast(Struct, gc=False):
    """The reading `horizon` seconds ahead."""

    horizon: float
    time: float
    mean: float
    sd: float
    lo: float
    hi: float


class Crossing(Struct, gc=False):
    """The chance of passing a threshold within the longest horizon, and the seconds until it is passed.

    `eta` is the median, and `eta_lo` and `eta_hi` bound it at the stream's level. None is a time that is not foreseen.
    """

    probability: float
    eta: float | None
    eta_lo: float | None = None
    eta_hi: float | None = None


class Prediction(Struct, gc=False, omit_defaults=True):
    """What one reading was expected to be, and what follows from it."""

    stream: str
    seq: int
    time: float
    value: float
    status: Health
    expected: float
    expected_sd: float
    expected_lo: float
    expected_hi: float
    outlier: bool
    estimate: float
    estimate_sd: float
    rate: float
    forecast: list[Forecast]
    thresholds: dict[str, Crossing]
    reason: str = ""  # why the status is degraded


class Accuracy(Struct):
    """How the latest forecasts for one horizon came true."""

    horizon: float
    scored: int
    coverage: float
    skill: float
    mae: float
    rmse: float

    @classmethod
    def from_sums(
        cls, horizon: float, count: float, hits: float, absolute: float, squared: float, naive: float
    ) -> Self:
        """`naive` sums the squared errors of repeating the last reading."""
        if not count:
            return cls(horizon, 0, math.nan, math.nan, math.nan, math.nan)
        skill = 1 - math.sqrt(squared / naive) if naive else math.nan
        return cls(horizon, int(count), hits / count, skill, absolute / count, math.sqrt(squared / count))


class Status(Struct):
    """A stream's health. `coverage`, `skill` and `rmse` are those of the latest `scored` values of `expected`."""

    stream: str
    status: Health
    reason: str
    time: float  # of the last good reading
    value: float
    interval: float
    level: float
    coverage: float
    skill: float
    rmse: float
    forecasts: list[Accuracy]
    counts: dict[str, int]
    model: dict[str, Any]
    scored: int = 0
