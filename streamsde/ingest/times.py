"""A reading's time, in epoch seconds, from the ways that devices write it."""

import re
import reprlib
import time as system
from contextlib import suppress
from datetime import datetime, timezone, tzinfo

from streamsde.ingest.dates import parse_date, zone_word
from streamsde.zones import find_zone

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

_EPOCH = re.compile(r"[-+]?\d+(?:[.,]\d*)?(?:[eE]\+?\d+)?|/Date\((\d+)(?:[-+]\d{4})?\)/", re.ASCII)


def ticks_per_second(epoch: float) -> int:
    """Whether an epoch counts seconds, or milli-, micro- or nanoseconds. Right for dates from 1974 to 5138."""
    return 1 if epoch < 1e11 else 10**3 if epoch < 1e14 else 10**6 if epoch < 1e17 else 10**9


def usual_zone_name(name: str) -> str:
    """`GMT+1` is `+01:00`, as other programs write it too."""
    zone = find_zone(name)
    return (str(zone).removeprefix("UTC") or "UTC") if isinstance(zone, timezone) else name


def machine_zone() -> tzinfo | None:
    """This machine's zone with its name, or None if it is set in a way that has none."""
    from tzlocal import get_localzone_name

    with suppress(LookupError, ValueError, OSError):
        return find_zone(get_localzone_name())
    return None


def machine_keeps_utc() -> bool:
    return system.tzname == ("UTC", "UTC") and not system.timezone


def parse_stamp(written: object, pattern: str | None = None) -> float | datetime:
    """Epoch seconds from a number, or the date that a text spells. Raises `ValueError` with the cause."""
    if pattern is not None:
        return datetime.strptime(str(written).strip()[:100], pattern)
    if isinstance(written, str) and len(written) < 100:
        text = written.strip()
        if not (epoch := _EPOCH.fullmatch(text)):
            return _parse_date(text)
        written = float(epoch[1] or text.replace(",", "."))
    if isinstance(written, int | float) and not isinstance(written, bool) and abs(written) < 1e20:
        if 2e13 < written < 2.1e13:  # a date as digits; in milliseconds it would be the 27th century
            return datetime.strptime(f"{written:.0f}", "%Y%m%d%H%M%S")
        return written / ticks_per_second(written)
    raise ValueError(f"{reprlib.repr(written)} is not a time")


def _parse_date(text: str) -> datetime:
    date = parse_date(text)
    if not date:
        raise ValueError(f'{text!r} is not a time that can be read without time_format, such as "%d/%m/%Y %H:%M"')
    if not date.tzinfo and (word := zone_word(text)):
        raise ValueError(f'{word} can stand for several zones; set timezone, and time_format = "… {word}"')
    return date
