"""Time zones, by the names that users give them."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from streamsde.errors import UsageError
from streamsde.settings import suggest


def find_zone(name: str | None) -> tzinfo | None:
    """A zone such as `Europe/Berlin`, `UTC` or `+01:00`. None stands for this machine's."""
    if name is None:
        return None
    if name.upper() in ("UTC", "Z"):
        return UTC
    if offset := re.fullmatch(r"(?:UTC|GMT)?([-+])([01]?\d)(?::?([0-5]\d))?", name):
        return timezone(int(offset[1] + "1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        zones = sorted(available_timezones())
        hints = [
            f"did you mean {zone!r}?" for zone in zones if name.lower() in (zone.lower(), *zone.lower().split("/")[1:])
        ]
        hint = hints[0] if hints else suggest(name, zones)
        if not hint.startswith("did"):
            hint = 'write such as "Europe/Berlin", "UTC" or "+01:00"'
        raise UsageError(f"there is no time zone {name!r}; {hint}") from None
