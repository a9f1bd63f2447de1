"""Messages that have been acknowledged, and that are for a stream which does not exist yet."""

import sqlite3
from collections.abc import Iterable
from itertools import count

from msgspec import Struct, msgpack

from streamsde.store.database import seal, unseal
from streamsde.store.tables import Table

_MOST_MESSAGES = 50_000  # past either limit, the topic that has been silent for longest is let go
_MOST_BYTES = 32 << 20


class StoredMessage(Struct, array_like=True, gc=False):
    topic: str
    data: bytes
    arrival: float
    retained: bool
    queued: bool

    @property
    def size(self) -> int:
        return len(self.topic) + len(self.data)


class Unclaimed:
    """The latest messages of each topic. The journal writes the changes with its next commit."""

    def __init__(self, db: sqlite3.Connection, table: Table, per_topic: int) -> None:
        self._db, self._table, self._per_topic = db, table.name, per_topic
        self._topics: dict[str, dict[int, StoredMessage]] = {}  # by row; the topic heard last comes last
        self._to_insert: dict[int, StoredMessage] = {}
        self._to_delete: list[int] = []
        self._count = self._bytes = row = 0
        for row, message in _read(db, table):
            self._remember(row, message)
        self._rows = count(row + 1)

    def on(self, topic: str) -> list[StoredMessage]:
        return list(self._topics.get(topic, {}).values())

    def keep(self, message: StoredMessage) -> None:
        self._to_insert[row := next(self._rows)] = message
        self._remember(row, message)
        if len(kept := self._topics[message.topic]) > self._per_topic:
            self._drop_oldest(message.topic)
        while kept and (self._count > _MOST_MESSAGES or self._bytes > _MOST_BYTES):
            self._drop_oldest(next(iter(self._topics)))

    def release(self, topic: str) -> None:
        while topic in self._topics:
            self._drop_oldest(topic)

    def _remember(self, row: int, message: StoredMessage) -> None:
        self._topics[message.topic] = kept = self._topics.pop(message.topic, {})
        kept[row] = message
        self._count += 1
        self._bytes += message.size

    def _drop_oldest(self, topic: str) -> None:
        kept = self._topics[topic]
        message = kept.pop(row := next(iter(kept)))
        self._count -= 1
        self._bytes -= message.size
        if not self._to_insert.pop(row, None):
            self._to_delete.append(row)
        if not kept:
            del self._topics[topic]

    @property
    def changed(self) -> bool:
        return bool(self._to_insert or self._to_delete)

    def write(self) -> None:
        """Within a transaction. Call `written` once that is committed."""
        rows = ((row, seal(msgpack.encode(message))) for row, message in self._to_insert.items())
        self._db.executemany(f"DELETE FROM {self._table} WHERE id = ?", zip(self._to_delete))
        self._db.executemany(f"INSERT INTO {self._table} VALUES (?, ?)", rows)

    def written(self) -> None:
        self._to_insert, self._to_delete = {}, []


def merge_unclaimed(table: Table, sources: Iterable[sqlite3.Connection], target: sqlite3.Connection) -> None:
    """Shards hear the same messages, so each topic's are taken from the one that has its latest."""
    best: dict[str, list[StoredMessage]] = {}
    for db in sources:
        topics: dict[str, list[StoredMessage]] = {}
        for _, message in _read(db, table):
            topics.setdefault(message.topic, []).append(message)
        for topic, messages in topics.items():
            best[topic] = max(best.get(topic, messages), messages, key=lambda kept: kept[-1].arrival)
    table.insert(target, ["data"], ([seal(msgpack.encode(message))] for kept in best.values() for message in kept))


def _read(db: sqlite3.Connection, table: Table) -> list[tuple[int, StoredMessage]]:
    rows = db.execute(f"SELECT id, data FROM {table.name} ORDER BY id")
    return [(row, msgpack.decode(unseal(data), type=StoredMessage)) for row, data in rows]
