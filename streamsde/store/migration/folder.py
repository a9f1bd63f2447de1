"""A format 1 state folder, migrated in one transaction, so that a crash leaves it as it was."""

import sqlite3
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from streamsde.store.codec import unpack
from streamsde.store.database import PAGE_SIZE, VERSION, Damaged, connect_for_writing, seal, transaction, unseal
from streamsde.store.entries import Entry
from streamsde.store.journal import read_chunk, read_tail
from streamsde.store.snapshots import pack_snapshot

_CHUNKS = 64  # of the journal, which are read for a stream's past: at least 100,000 readings


def open_for_writing(folder: Path) -> sqlite3.Connection:
    """The database of a locked folder, in the present format. A commit returns once it is on the disk."""
    db = connect_for_writing(folder)
    try:
        if db.execute("PRAGMA user_version").fetchone()[0] < VERSION:
            with transaction(db):
                _migrate_snapshots(db)
                db.execute(f"PRAGMA user_version = {VERSION}")
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # an earlier release looks for the version in the main file
            _shrink_pages(db)
            db.close()
            db = connect_for_writing(folder)
    except BaseException:
        db.close()
        raise
    return db


def _shrink_pages(db: sqlite3.Connection) -> None:
    """It only spares the disk, so it is left undone if there is no room for a copy, or the database is being read."""
    with suppress(sqlite3.OperationalError):
        db.executescript(f"PRAGMA journal_mode = DELETE; PRAGMA page_size = {PAGE_SIZE}; VACUUM")


def _migrate_snapshots(db: sqlite3.Connection) -> None:
    from streamsde.store.migration.streams import migrate_snapshot  # which loads the engine

    tails: dict[str, dict[int, Entry]] = defaultdict(dict)
    for _, commit in read_tail(db):
        for stream, position, entry in commit.entries:
            tails[stream][position] = entry
    for row, stream, position in db.execute("SELECT id, stream, position FROM snapshots").fetchall():
        try:
            old = unpack(unseal(db.execute("SELECT data FROM snapshots WHERE id = ?", (row,)).fetchone()[0]))
        except Damaged:
            continue  # the daemon reports it, and uses the other snapshot or the journal
        new = migrate_snapshot(old, _entries_until(db, stream, position, tails[stream]))
        db.execute("UPDATE snapshots SET data = ? WHERE id = ?", (seal(pack_snapshot(new)), row))


def _entries_until(db: sqlite3.Connection, stream: str, end: int, tail: dict[int, Entry]) -> list[Entry]:
    """The latest of the journal entries that a snapshot had taken."""
    query = "SELECT position FROM chunks WHERE stream = ? AND position <= ? ORDER BY position DESC LIMIT 1 OFFSET ?"
    (position,) = db.execute(query, (stream, end, _CHUNKS)).fetchone() or (0,)
    found = dict(tail)
    while position < end and (chunk := read_chunk(db, stream, position)):
        position, entries = chunk
        found.update(enumerate(entries or (), position + 1 - len(entries or ())))
    return [entry for place, entry in sorted(found.items()) if place <= end]
