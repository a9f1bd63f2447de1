"""The log of alarms' events, and of what people did about them."""

import hashlib
import math
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, TypeAlias

from msgspec import Struct, convert, msgpack, structs

from streamsde.engine.alarms.events import Event, Kind
from streamsde.engine.messages import channel_name
from streamsde.store.database import Damaged, seal, unseal


class Action(Struct, frozen=True, gc=False):
    """What a person did. Without a `kind` and a `name` it concerns all the alarms that then stood."""

    stream: str  # a sensor as its messages name it, or a whole stream
    action: Literal["acknowledge", "silence", "note"]
    time: float
    by: str = ""  # who, or from where
    note: str = ""
    until: float | None = None  # the end of a silence
    kind: Kind | None = None
    name: str | None = None
    since: float | None = None  # that of the episode's events, if one episode is meant

    def concerns(self, event: Event) -> bool:
        """Whether it is about the event's alarm."""
        named = self.stream in (event.stream, event.stream.partition("/")[0])
        return named and self.kind in (None, event.kind) and self.name in (None, event.name)


Logged: TypeAlias = Event | Action


def add_events(db: sqlite3.Connection, logged: Iterable[Logged]) -> list[Logged]:
    """Call it in a transaction. Gives those that are new: one that a recovery makes again is stored once."""
    new = []
    for each in logged:
        stream, _, output = each.stream.partition("/")
        stored = structs.replace(each, stream=output)  # so that a stream can be renamed
        identity = (*stored.key, stored.state) if isinstance(stored, Event) else stored
        digest = int.from_bytes(hashlib.blake2s(msgpack.encode(identity), digest_size=7).digest())
        row = (stream, each.time, digest, seal(msgpack.encode(stored)))
        if db.execute("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?)", row).rowcount:
            new.append(each)
    return new


def read_events(
    db: sqlite3.Connection,
    name: str | None = None,
    since: float = -math.inf,
    until: float = math.inf,
    limit: int | None = None,
) -> list[Logged]:
    """The latest `limit`, oldest first: of all streams, of one, or of one sensor."""
    only, _, output = (name or "").partition("/")
    query = f"""
        SELECT stream, data FROM events WHERE time >= ? AND time < ? AND {"stream" if only else "''"} = ?
        ORDER BY time DESC, rowid DESC"""
    found: list[Logged] = []
    for stream, data in db.execute(query, (since, until, only)):
        if len(found) == limit:
            break
        with suppress(Damaged):
            fields = msgpack.decode(unseal(data))
            if not output or fields["stream"] in (output, ""):
                fields["stream"] = channel_name(stream, fields["stream"])
                found.append(convert(fields, Action) if "action" in fields else convert(fields, Event))
    return found[::-1]
