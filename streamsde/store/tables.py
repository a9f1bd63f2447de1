"""Every table of the database. Salvage, `forget`, renaming and the moves between shards all work from this list.

A table is created when a daemon opens a database that lacks it. Every table has SQLite's rowid, by which rows are
read past a damaged page. A column named `id` only keeps rows in order, and is numbered afresh when a stream moves.
"""

import sqlite3
from collections.abc import Iterable
from typing import Any, NamedTuple


class Table(NamedTuple):
    name: str
    columns: str  # as in CREATE TABLE
    indexes: tuple[str, ...] = ()  # whole statements, with IF NOT EXISTS

    def create(self, db: sqlite3.Connection) -> None:
        for statement in (f"CREATE TABLE IF NOT EXISTS {self.name} ({self.columns})", *self.indexes):
            db.execute(statement)

    def column_names(self, db: sqlite3.Connection) -> list[str]:
        return [name for _, name, *_ in db.execute(f"PRAGMA table_info({self.name})")]

    def insert(self, db: sqlite3.Connection, names: list[str], rows: Iterable[Iterable[Any]]) -> None:
        places = ", ".join("?" * len(names))
        db.executemany(f"INSERT OR IGNORE INTO {self.name} ({', '.join(names)}) VALUES ({places})", map(tuple, rows))


# A position counts a stream's journal entries.
STREAMS = Table("streams", "stream TEXT PRIMARY KEY, settled INTEGER NOT NULL, data BLOB NOT NULL")
CHUNKS = Table(
    "chunks",
    "id INTEGER PRIMARY KEY, stream TEXT NOT NULL, position INTEGER NOT NULL, uptime REAL NOT NULL, data BLOB NOT NULL",
    ("CREATE UNIQUE INDEX IF NOT EXISTS chunks_in_order ON chunks (stream, position)",),
)
SNAPSHOTS = Table(
    "snapshots",
    "id INTEGER PRIMARY KEY, stream TEXT NOT NULL, position INTEGER NOT NULL, data BLOB NOT NULL",
    ("CREATE INDEX IF NOT EXISTS snapshots_by_stream ON snapshots (stream, position)",),
)

# The history; see `store/history/`.
HISTORY_STREAMS = Table(
    "history_streams",
    "stream TEXT PRIMARY KEY, detail_bytes INTEGER NOT NULL, minute_bytes INTEGER NOT NULL, data BLOB NOT NULL",
)
HISTORY_BLOCKS = Table(
    "history_blocks",
    "stream TEXT NOT NULL, output TEXT NOT NULL, tier INTEGER NOT NULL, first REAL NOT NULL, last REAL NOT NULL, "
    "summarized INTEGER NOT NULL, data BLOB NOT NULL",
    ("CREATE UNIQUE INDEX IF NOT EXISTS blocks_in_order ON history_blocks (stream, output, tier, last, summarized)",),
)
HISTORY_OUTLIERS = Table(  # among the readings that are not archived yet
    "history_outliers",
    "stream TEXT NOT NULL, output TEXT NOT NULL, time REAL NOT NULL, position INTEGER NOT NULL, "
    "UNIQUE (stream, output, time)",
)
HISTORY_IMPORTS = Table(  # spans that were imported, and that their streams have yet to learn
    "history_imports",
    "stream TEXT NOT NULL, output TEXT NOT NULL, first REAL NOT NULL, last REAL NOT NULL, data BLOB, "
    "UNIQUE (stream, output)",
)
EVENTS = Table(
    "events",
    "stream TEXT NOT NULL, time REAL NOT NULL, digest INTEGER NOT NULL, data BLOB NOT NULL, "
    "UNIQUE (stream, time, digest)",
    ("CREATE INDEX IF NOT EXISTS events_in_order ON events (time)",),
)
ALARMS = Table("alarms", "stream TEXT PRIMARY KEY, data BLOB NOT NULL")  # those that stand; see `store/alarms.py`

# Each has a column `stream`. The rows that bear a stream's name are all that is stored of it, once the tail is settled.
STREAM_TABLES: tuple[Table, ...] = (
    STREAMS,
    CHUNKS,
    SNAPSHOTS,
    HISTORY_STREAMS,
    HISTORY_BLOCKS,
    HISTORY_OUTLIERS,
    HISTORY_IMPORTS,
    EVENTS,
    ALARMS,
)

META = Table("meta", "key TEXT PRIMARY KEY, value BLOB NOT NULL")
TAIL = Table("tail", "id INTEGER PRIMARY KEY, data BLOB NOT NULL")
UNCLAIMED_READINGS = Table("unclaimed_readings", "id INTEGER PRIMARY KEY, data BLOB NOT NULL")
UNCLAIMED_INPUTS = Table("unclaimed_inputs", "id INTEGER PRIMARY KEY, data BLOB NOT NULL")

TABLES: tuple[Table, ...] = (META, TAIL, UNCLAIMED_READINGS, UNCLAIMED_INPUTS, *STREAM_TABLES)
