"""The source options: where a signal's readings lie in a payload."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal

from streamsde.errors import UsageError
from streamsde.ingest import paths
from streamsde.ingest.formats import find_format
from streamsde.settings import Settings
from streamsde.zones import find_zone


class Source(Settings, frozen=True, kw_only=True):
    topic: str = ""
    format: str = "json"
    each: str | None = None
    where: str | None = None
    value: str | None = None
    time: str | None = None
    timezone: str | None = None  # of times that carry no offset; by default this machine's
    time_format: str | None = None  # for `strptime`, where a time is neither ISO nor an epoch
    uptime: Literal["s", "ms", "us", "ns"] | None = None  # `time` counts this unit from the device's start
    decimal: Literal[".", ","] | None = None  # the decimal mark of numbers sent as text
    unit: str | None = None  # readings that come with another unit are converted to it
    availability: str | bool | None = None  # the topic on which the device is said to be offline, or false for none

    def __post_init__(self) -> None:
        if self.availability is True or self.availability == self.topic != "":
            raise UsageError('availability: name a topic of its own, such as "lab/freezer/status", or write false')
        for key, check in _CHECKS.items():
            if isinstance(setting := getattr(self, key), str):
                try:
                    check(setting)
                except UsageError as error:
                    raise UsageError(f"{key}: {error}") from None


def check_topic(topic: str) -> None:
    levels = topic.split("/")
    if "#" in levels[:-1] or any(len(level) > 1 and ("+" in level or "#" in level) for level in levels):
        raise UsageError(f"in {topic!r}, a wildcard must be a whole level, and # the last, as in lab/+/temp or lab/#")
    if levels[0] in ("$share", "$queue") and len(levels) > 1:
        raise UsageError(
            f"{topic!r} is a shared subscription, which gives each subscriber only some of a sensor's readings; "
            "name the plain topic, and use --workers or --shard to share the streams"
        )
    if "\0" in topic or len(topic.encode(errors="replace")) > 65535:
        raise UsageError("a topic holds at most 65,535 bytes, and no null character")


def _check_time_format(pattern: str) -> None:
    try:
        dated = datetime.strptime(datetime(2031, 5, 17, tzinfo=UTC).strftime(pattern), pattern)
    except Exception:  # strptime lets the errors of its regular expression through
        dated = None
    if dated is None or (dated.year, dated.month, dated.day) != (2031, 5, 17):
        raise UsageError(f'{pattern!r} does not spell a whole date; write such as "%d/%m/%Y %H:%M:%S"')


_CHECKS: dict[str, Callable[[str], object]] = {
    "topic": check_topic,
    "availability": check_topic,
    "format": find_format,
    **dict.fromkeys(("each", "where", "value", "time"), paths.parse),
    "timezone": find_zone,
    "time_format": _check_time_format,
}
