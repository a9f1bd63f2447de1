"""The alarms that stand, with what people have done about them."""

import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, msgpack, structs

from streamsde.engine.alarms.events import SEVERITY, Event
from streamsde.engine.messages import channel_name
from streamsde.store.database import Damaged, open_for_reading, seal, unseal


class Remark(Struct, frozen=True, gc=False):
    """An acknowledgement, or a silence."""

    time: float
    by: str = ""  # who, or from where
    note: str = ""
    until: float | None = None  # the end of a silence


class Alarm(Event, frozen=True, gc=False):
    """An alarm that stands: its last event, and what has been done about it."""

    acknowledged: Remark | None = None  # it lapses when the alarm becomes graver
    silenced: Remark | None = None


class Standing(Struct, frozen=True):
    """All that stands for one sensor."""

    alarms: list[Alarm] = []  # the gravest first
    silence: Remark | None = None
    cleared: list[Event] = []  # the last event of each alarm that has stood, and no longer does
    catching_up: bool = False  # readings that are still to come may overturn this at once


class StoredAlarms(Struct):
    """A stream's row. Its events name only the output, so that the stream can be renamed."""

    position: int = 0  # in the journal; the events up to there are stored
    sensors: dict[str, Standing] = {}  # by output
    decided: list[Event] = []  # the alarms that stood there, by the engine
    provisional: list[Event] = []  # those that the daemon has raised in the engine's place
    unpublished: list[Event] = []

    def renamed(self, old: str, new: str) -> "StoredAlarms":
        def moved(events: Iterable[Event]) -> list[Event]:
            return [structs.replace(event, stream=new + event.stream.removeprefix(old)) for event in events]

        sensors = {
            output: structs.replace(each, alarms=moved(each.alarms), cleared=moved(each.cleared))
            for output, each in self.sensors.items()
        }
        return StoredAlarms(self.position, sensors, *map(moved, (self.decided, self.provisional, self.unpublished)))


def gravest_first(alarms: Iterable[Alarm]) -> list[Alarm]:
    return sorted(alarms, key=lambda alarm: (-SEVERITY[alarm.state], alarm.time))


def write_alarms(db: sqlite3.Connection, stream: str, stored: StoredAlarms) -> None:
    db.execute("REPLACE INTO alarms VALUES (?, ?)", (stream, seal(msgpack.encode(stored.renamed(stream, "")))))


def read_alarms(db: sqlite3.Connection) -> dict[str, StoredAlarms]:
    """By stream. A damaged row is left out, and the engine then tells of its alarms again."""
    found = {}
    for stream, data in db.execute("SELECT stream, data FROM alarms"):
        with suppress(Damaged):
            found[stream] = msgpack.decode(unseal(data), type=StoredAlarms).renamed("", stream)
    return found


def stored_standing(folder: Path) -> dict[str, Standing]:
    """By sensor, as a daemon that has ended left it."""
    with open_for_reading(folder) as db:
        present = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'alarms'").fetchone()
        rows = read_alarms(db) if present else {}
    return {channel_name(name, output): each for name, row in rows.items() for output, each in row.sensors.items()}
