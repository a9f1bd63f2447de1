"""Lengths of time as people write them."""

import math
import re

from streamsde.errors import UsageError

_UNITS = {
    **dict.fromkeys(("ms", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
    **dict.fromkeys(("w", "week", "weeks"), 604800.0),
    **dict.fromkeys(("y", "year", "years"), 365 * 86400.0),
}
_PART = re.compile(r"(\d+(?:\.\d*)?|\.\d+) *([a-z]+) *")


class Seconds(float):
    """A setting that may be written as a duration."""


def parse_duration(written: str | float) -> Seconds:
    """Seconds from `90`, `"1.5m"` or `"1h 30m"`."""
    try:
        seconds = float(written)
    except ValueError:
        text = str(written).strip()
        parts = [] if len(text) > 100 or _PART.sub("", text) else _PART.findall(text)
        seconds = sum(float(count) * _UNITS.get(unit, math.nan) for count, unit in parts) if parts else math.nan
    if isinstance(written, bool) or not 0 <= seconds < math.inf:
        raise UsageError(f'{written!r} is not a duration; write seconds, or such as "30s", "10m", "1h30m" or "2d"')
    return Seconds(seconds)


def format_duration(seconds: float) -> str:
    """A rounded duration for people, such as `40 min`."""
    for unit in ("days", "h", "min"):
        if seconds >= 2 * _UNITS[unit]:
            count = seconds / _UNITS[unit]
            return f"{count:.0f} {unit}" if count >= 10 else f"{count:.2g} {unit}"
    return f"{seconds:.3g} s"
