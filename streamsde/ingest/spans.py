"""A span of time, as it is asked for on the command line or in an address."""

import math
import re
from contextlib import suppress
from datetime import datetime, tzinfo

from streamsde.durations import parse_duration
from streamsde.errors import UsageError
from streamsde.ingest.times import parse_stamp

_FIRST_EPOCH = 1e8  # a smaller number is a count of seconds before now
_LAST_EPOCH = 1e11


def parse_span(since: str | None, until: str | None, now: float, zone: tzinfo | None) -> tuple[float, float]:
    """An end that is not given is infinite."""
    start = parse_moment(since, now, zone) if since else -math.inf
    end = parse_moment(until, now, zone) if until else math.inf
    if start >= end:
        raise UsageError(f"the span is empty: since ({since}) must be earlier than until ({until})")
    return start, end


def parse_moment(written: str, now: float, zone: tzinfo | None) -> float:
    """Epoch seconds from a date, an epoch, `now`, or a duration before now. A date without a zone is in `zone`."""
    text = written.strip()
    with suppress(UsageError):
        ago = parse_duration(re.sub(r"^now *- *| ago$", "", "0" if text == "now" else text))
        if ago < _FIRST_EPOCH or text[-1].isalpha():
            return now - ago
    with suppress(ValueError, OverflowError, OSError):
        text = re.sub(r"(?<=T)([\d:.]+) (?=\d\d:?\d\d$)", r"\1+", text)  # in an address, a plain + stands for a space
        stamp = datetime.fromisoformat(text) if re.fullmatch(r"\d{4}-\d\d-\d\d", text) else parse_stamp(text)
        time = stamp.replace(tzinfo=stamp.tzinfo or zone).timestamp() if isinstance(stamp, datetime) else stamp
        if 0 <= time < _LAST_EPOCH:
            return time
    raise UsageError(
        f"{written[:100]!r} is not a time; write such as 2026-01-31, 2026-01-31T08:00, or 3d for three days ago"
    )
