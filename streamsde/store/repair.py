"""Finds damage in a database's own structure, and copies every row that can still be read into a new one."""

import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from streamsde.store.database import (
    FILE,
    PAGE_SIZE,
    VERSION,
    connect_read_only,
    is_damage,
    set_aside,
    sync_folder,
    transaction,
)
from streamsde.store.tables import TABLES, Table

_DRAFT, _REPAIRED = "repairing.db", "repaired.db"  # the new database, before and after it is whole
_FINE_TRIES = 2000  # rows that fail in a row before larger strides are taken
_HEADER = struct.Struct(">16sH6B20xI8xII36x")  # SQLite's; what is left as zeros does not matter to a reader
_FORMAT_1_PAGE_SIZE = 4096


def is_unreadable(error: BaseException) -> bool:
    """Whether damage explains an error of a plain query. A garbled definition shows as an unknown column, say."""
    garbled = getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_TOOBIG)
    return is_damage(error) or garbled or isinstance(error, UnicodeDecodeError)


def is_sound(db: sqlite3.Connection, tables: tuple[Table, ...] | None = None) -> bool:
    """Whether the pages hold together, and each index agrees with its table: everywhere, or for some tables."""
    with closing(sqlite3.connect(":memory:")) as model:
        for table in TABLES:
            table.create(model)
            query = f"PRAGMA table_info({table.name})"
            if db.execute(query).fetchall() != model.execute(query).fetchall():
                return False
    arguments = ["1"] if tables is None else [table.name for table in tables]
    return all(db.execute(f"PRAGMA integrity_check({each})").fetchone()[0] == "ok" for each in arguments)


def repair(folder: Path) -> Path:
    """Gives the folder in which the damaged database is kept. After a crash, `finish_repair` completes it."""
    draft = folder / _DRAFT
    draft.unlink(missing_ok=True)
    draft.touch(0o600)
    try:
        with closing(sqlite3.connect(draft, isolation_level=None)) as new:
            new.execute(f"PRAGMA page_size = {PAGE_SIZE}")
            new.executescript(f"PRAGMA journal_mode = MEMORY; PRAGMA user_version = {VERSION}")
            with transaction(new):
                for table in TABLES:
                    table.create(new)
                if (folder / FILE).stat().st_size:
                    _mend_header(folder)
                    _copy(folder, new)
        draft.rename(folder / _REPAIRED)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(folder)
    return finish_repair(folder) or folder


def finish_repair(folder: Path) -> Path | None:
    if not (folder / _REPAIRED).exists():
        return None
    aside = set_aside(folder)
    (folder / _REPAIRED).rename(folder / FILE)
    sync_folder(folder)
    return aside


def _mend_header(folder: Path) -> None:
    """SQLite reads nothing past a damaged header. It is put back as it was if a new one does not help."""
    if _has_tables(folder):
        return
    with (folder / FILE).open("rb") as file:
        original = file.read(_HEADER.size)
    if len(original) < _HEADER.size:
        return
    version = 1 if original[60:64] == (1).to_bytes(4) else VERSION
    for page_size in (PAGE_SIZE, _FORMAT_1_PAGE_SIZE):
        _overwrite(folder, _HEADER.pack(b"SQLite format 3", page_size, 2, 2, 0, 64, 32, 32, 4, 1, version))
        if _has_tables(folder):
            return
    _overwrite(folder, original)


def _overwrite(folder: Path, start: bytes) -> None:
    with (folder / FILE).open("r+b") as file:
        file.write(start)


def _has_tables(folder: Path) -> bool:
    with _despite_damage(), closing(connect_read_only(folder)) as db:
        db.execute("PRAGMA writable_schema = ON")
        return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'snapshots'").fetchone())
    return False


def _copy(folder: Path, new: sqlite3.Connection) -> None:
    with closing(connect_read_only(folder)) as old:
        old.text_factory = lambda data: data.decode(errors="replace")
        with _despite_damage():
            old.execute("PRAGMA writable_schema = ON")  # with which a damaged definition costs only its own table
            if 0 < (version := old.execute("PRAGMA user_version").fetchone()[0]) < VERSION:
                new.execute(f"PRAGMA user_version = {version}")
        for table in TABLES:
            names = table.column_names(new)
            copies = _indexed_columns(old, table, names)
            rows = _readable_rows(old, table, names)
            table.insert(new, names, (row for rowid, *row in rows if _agrees(row, copies.get(rowid, {}))))


@contextmanager
def _despite_damage() -> Iterator[None]:
    """A fault of the disk is not passed over, since the rows behind it may be sound."""
    try:
        yield
    except Exception as error:
        if not is_unreadable(error):
            raise


def _readable_rows(db: sqlite3.Connection, table: Table, names: list[str]) -> Iterator[tuple[Any, ...]]:
    """Each is sought afresh, so that a damaged page loses only its own."""
    query = f"SELECT rowid, {', '.join(names)} FROM {table.name} WHERE rowid > ? ORDER BY rowid LIMIT 1"
    after = failures = 0
    while after < 2**62:
        with _despite_damage():
            if not (row := db.execute(query, (after,)).fetchone()):
                return
            if row[0] > after:
                after, failures = row[0], 0
                yield row
                continue
        failures += 1
        after += 1 << max(0, (failures - _FINE_TRIES) // 10)


def _indexed_columns(db: sqlite3.Connection, table: Table, names: list[str]) -> dict[int, dict[int, Any]]:
    """The indexes' copy of each row's key, which no checksum covers: by rowid, and then by column."""
    copies: dict[int, dict[int, Any]] = {}
    with _despite_damage():
        for _, index, *_ in db.execute(f"PRAGMA index_list({table.name})").fetchall():
            columns = [name for *_, name in db.execute("SELECT * FROM pragma_index_info(?)", (index,))]
            if index.isidentifier() and columns and set(columns) <= set(names):
                listed = ", ".join(columns)
                query = f"SELECT rowid, {listed} FROM {table.name} INDEXED BY {index} ORDER BY {listed}"
                for rowid, *key in db.execute(query):
                    copies.setdefault(rowid, {}).update(zip(map(names.index, columns), key, strict=True))
    return copies


def _agrees(row: list[Any], indexed: dict[int, Any]) -> bool:
    return all(row[column] == value for column, value in indexed.items())
