"""Who has been told of which alarm. It is a file of its own, since one notifier serves all of a daemon's workers."""

from pathlib import Path

import msgspec

from streamsde.engine.alarms.events import AlarmState, Event
from streamsde.store.alarms import Alarm
from streamsde.store.drafts import discard_drafts, replacing

_FILE = "notifications"


class Told(msgspec.Struct, frozen=True):
    state: AlarmState  # `clear` if a message is owed, and none has arrived
    time: float


class Episode(msgspec.Struct):
    """An alarm, from when it is first known to stand until all who heard of it know that it is over."""

    alarm: Alarm  # as it last stood
    began: float  # when it was first known, or last became unacknowledged
    told: dict[str, Told] = {}  # by a digest of the recipient's URL
    is_over: bool = False
    end: Event | None = None  # none if it was not seen to clear


class Notifications(msgspec.Struct):
    episodes: list[Episode] = []
    problem: str | None = None  # with delivering them


def write_notifications(folder: Path, notifications: Notifications) -> None:
    discard_drafts(folder / _FILE)
    with replacing(folder / _FILE) as file:
        file.write(msgspec.msgpack.encode(notifications))


def read_notifications(folder: Path) -> Notifications:
    """Without a sound file nobody counts as told, so that no alarm is lost with it."""
    try:
        return msgspec.msgpack.decode((folder / _FILE).read_bytes(), type=Notifications)
    except (OSError, msgspec.DecodeError, UnicodeDecodeError):
        return Notifications()
