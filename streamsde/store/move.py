"""Divides a state folder's streams among another number of shards.

The new folders are built in full beside the old ones, and one rename commits them. Until then the old folders are the
truth; after that `install` can be repeated until it gets through.
"""

import heapq
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from functools import cache
from pathlib import Path
from typing import Any

from streamsde.errors import StreamsdeError
from streamsde.store import high_water
from streamsde.store.database import FILE, get_meta, set_meta, sync_folder
from streamsde.store.journal import Journal, chunk_size
from streamsde.store.migration.folder import open_for_writing
from streamsde.store.shards import COMMITTED, DRAFT, WHOLE, Shard, owner, shards_in
from streamsde.store.status_file import Report, read_report, write_report
from streamsde.store.tables import CHUNKS, STREAM_TABLES, UNCLAIMED_INPUTS, UNCLAIMED_READINGS
from streamsde.store.unclaimed import merge_unclaimed

Metas = Mapping[Shard, Mapping[str, Any]]


def build(state: Path, old: Mapping[Shard, sqlite3.Connection], new: Metas) -> tuple[int, int]:
    """Write and commit the `new` shards, each with the given meta. Gives how many streams change shard, of how many."""
    draft, total = state / DRAFT, len(new)
    home = cache(lambda stream: owner(stream, total))
    moved, streams = 0, 0
    for shard, db in old.items():
        journal = Journal(db)
        journal.settle([journal.logs[name] for name in journal.unsettled])
        streams += len(journal.logs)
        moved += sum(home(name).number != shard.number for name in journal.logs)
    with ExitStack() as stack:
        targets = {}
        for shard in new:
            shard.folder(draft).mkdir(0o700, exist_ok=True)
            targets[shard] = db = stack.enter_context(closing(open_for_writing(shard.folder(draft))))
            db.executescript("PRAGMA journal_mode = DELETE; BEGIN")  # a write-ahead log would be one more whole copy
        _copy(list(old.values()), lambda stream: targets[home(stream)])
        for shard, db in targets.items():
            for table in (UNCLAIMED_READINGS, UNCLAIMED_INPUTS):  # any shard may come to need them
                merge_unclaimed(table, old.values(), db)
            for key, value in new[shard].items():
                set_meta(db, key, value)
            db.execute("COMMIT")
    _divide_reports(state, {shard: shard.folder(draft) for shard in new})
    sync_folder(draft)
    draft.rename(state / COMMITTED)
    sync_folder(state)
    return moved, streams


def _copy(sources: list[sqlite3.Connection], target: Callable[[str], sqlite3.Connection]) -> None:
    """Every row goes over as the bytes that it is. Chunks keep their age, and stay in order of it."""
    for table in (table for table in STREAM_TABLES if table is not CHUNKS):
        for db in sources:
            names = [name for name in table.column_names(db) if name != "id"]
            for stream, *row in db.execute(f"SELECT stream, {', '.join(names)} FROM {table.name} ORDER BY rowid"):
                table.insert(target(stream), names, [row])
    sizes: dict[sqlite3.Connection, int] = {}
    for row in heapq.merge(*map(_chunks, sources), key=lambda row: row[2]):
        db = target(row[0])
        db.execute("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?)", row)
        sizes[db] = sizes.get(db, 0) + chunk_size(row[0], len(row[3]))
    for db, size in sizes.items():
        set_meta(db, "size", size)


def _chunks(db: sqlite3.Connection) -> Iterator[tuple[str, int, float, bytes]]:
    """A new folder's uptime starts from zero, so those of its chunks are negative."""
    return db.execute("SELECT stream, position, uptime - ?, data FROM chunks ORDER BY id", (get_meta(db, "uptime", 0),))


def _divide_reports(state: Path, folders: Mapping[Shard, Path]) -> None:
    """By these a shard knows which retained statuses are its own to withdraw."""
    reports = []
    for folder in shards_in(state).values():
        with suppress(StreamsdeError):
            reports.append(read_report(folder))
    if not reports:
        return
    written = min(report.written for report in reports)
    statuses = [(owner(status.stream, len(folders)), status) for report in reports for status in report.streams]
    for shard, folder in folders.items():
        own = [status for home, status in statuses if home == shard]
        write_report(folder, Report(written, False, None, {}, own))


def outgoing(state: Path) -> dict[Shard, Path]:
    """The old folders that a committed move has yet to remove."""
    totals = {shard.total for shard in shards_in(state / COMMITTED)}
    return {shard: folder for shard, folder in shards_in(state).items() if totals and shard.total not in totals}


def install(state: Path) -> None:
    """Put a committed move's folders in place of the old ones."""
    for shard, folder in outgoing(state).items():
        if shard == WHOLE:
            for name in (f"{FILE}-wal", f"{FILE}-shm", "status", high_water.FILE, FILE):
                (folder / name).unlink(missing_ok=True)
        else:
            for kept in folder.glob("*/"):  # models from before a reset, and damaged databases
                shutil.copytree(kept, state / kept.name, dirs_exist_ok=True)
            shutil.rmtree(folder)
    sync_folder(state)
    for path in sorted((state / COMMITTED).iterdir()):
        path.replace(state / path.name)
    sync_folder(state)
    (state / COMMITTED).rmdir()
