"""Checks a database when it is opened, and after damage keeps all in it that is sound.

Chunks, snapshots and the history have checksums that their own readers check. What is mended here is what a daemon
needs whole in order to start: the structure, the tail, the streams' rows and the small records beside them.
"""

import os
import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from msgspec import msgpack

from streamsde.errors import StreamsdeError
from streamsde.store.database import (
    FILE,
    Damaged,
    connect_for_writing,
    get_meta,
    set_meta,
    transaction,
    unseal,
)
from streamsde.store.deflating import inflate_damaged
from streamsde.store.high_water import Mark, read_mark
from streamsde.store.journal import (
    LOST_ORIGIN,
    Commit,
    Journal,
    Published,
    StreamLog,
    chunk_size,
    count_commits,
    decode_commit,
    decode_stream_row,
)
from streamsde.store.migration.folder import open_for_writing
from streamsde.store.notices import Notice, Notices
from streamsde.store.repair import finish_repair, is_sound, is_unreadable, repair
from streamsde.store.snapshots import list_snapshots, salvage_snapshot
from streamsde.store.status_file import read_report
from streamsde.store.tables import META, STREAMS, TAIL, UNCLAIMED_INPUTS, UNCLAIMED_READINGS, Table

_SEALED = {META: "value", UNCLAIMED_READINGS: "data", UNCLAIMED_INPUTS: "data"}
_CHECKED_WHOLE = 64 << 20  # bytes; in a larger database, only the small tables are checked at a start
_SEQ_STEP = 1_000_000  # more predictions than a daemon makes ahead of the broker's confirmations
_NAMED = 10  # streams in one notice
_WITHOUT_A_ROW = """
    SELECT stream, max(position) FROM chunks WHERE stream NOT IN (SELECT stream FROM streams) GROUP BY stream"""


def open_checked(folder: Path) -> sqlite3.Connection:
    """The database of a locked folder. Raises `Damaged` for what reading its rows would not show."""
    finish_repair(folder)
    small = not (folder / FILE).exists() or (folder / FILE).stat().st_size <= _CHECKED_WHOLE
    if not _has_sound_structure(folder, None if small else (*_SEALED, TAIL, STREAMS)):
        raise Damaged("its structure is broken")
    db = open_for_writing(folder)
    try:
        if count_commits(db) < read_mark(folder).commits:
            raise Damaged("its latest commits are missing")
        if db.execute(f"SELECT 1 FROM ({_WITHOUT_A_ROW})").fetchone():
            raise Damaged("a stream's row is missing")
    except BaseException:
        db.close()
        raise
    return db


def salvage(folder: Path) -> str:
    """Mend the database of a locked folder. Gives what was lost, in words."""
    mark, general = read_mark(folder), []
    if not _has_sound_structure(folder):
        general.append(f"what could be read was copied, and the damaged file is in {repair(folder).name}")
    with closing(connect_for_writing(folder)) as db, transaction(db):
        general += _drop_damaged_records(db, mark)
        lost_commits, commits, garbled = _take_tail(db, mark)
        unknown = _drop_damaged_streams(db)
        journal = Journal(db)
        journal.size = sum(chunk_size(*row) for row in db.execute("SELECT stream, length(data) FROM chunks"))
        for name, settled in unknown.items():
            _reconstruct(journal, name, settled)
        gaps = _take_over(journal, commits)
        lost = dict.fromkeys(
            unknown, "its record in the database was damaged; it goes on from its snapshot and journal"
        )
        for name in gaps.union(name for name in journal.logs if msgpack.encode(name) in garbled):
            lost[name] = "some of its latest readings were in a damaged part of the database, and are lost"
        lost |= dict.fromkeys(_vanished(folder, journal), "all that was stored of it was damaged; it starts afresh")
        if lost_commits:
            general.append(f"the readings in {lost_commits:,} of the latest commits are lost")
        uncertain = [name for name in lost if name not in unknown or not _snapshot_is_current(journal, name)]
        _skip_seqs(db, max(mark.seq, journal.highest_seq), [""] if lost_commits or not journal.logs else uncertain)
        return _tell(db, journal.uptime, general, lost)


def _has_sound_structure(folder: Path, tables: tuple[Table, ...] | None = None) -> bool:
    try:
        with closing(connect_for_writing(folder)) as db:
            db.executescript("BEGIN; DELETE FROM meta; ROLLBACK")  # a flipped bit in its header can forbid writing
            return is_sound(db, tables)
    except Exception as error:
        forbidden = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_READONLY
        if not (
            is_unreadable(error) or (forbidden and all(os.access(path, os.W_OK) for path in folder.glob(f"{FILE}*")))
        ):
            raise
        return False


def _is_intact(sealed: object) -> bool:
    with suppress(Damaged):
        return unseal(sealed) is not None
    return False


def _drop_damaged(db: sqlite3.Connection, table: Table, column: str) -> int:
    rows = db.execute(f"SELECT rowid, {column} FROM {table.name}").fetchall()
    damaged = [(row,) for row, data in rows if not _is_intact(data)]
    db.executemany(f"DELETE FROM {table.name} WHERE rowid = ?", damaged)
    return len(damaged)


def _drop_damaged_records(db: sqlite3.Connection, mark: Mark) -> list[str]:
    _, readings, inputs = (_drop_damaged(db, table, column) for table, column in _SEALED.items())
    if mark.client and not get_meta(db, "client"):
        set_meta(db, "client", mark.client)
    if get_meta(db, "uptime") is None:
        set_meta(db, "uptime", db.execute("SELECT ifnull(max(uptime), 0.0) FROM chunks").fetchone()[0])
    return [f"{readings + inputs} messages that waited for their streams are lost"] if readings + inputs else []


def _take_tail(db: sqlite3.Connection, mark: Mark) -> tuple[int, list[Commit], bytes]:
    """Empty it. Gives the number of commits lost, the sound ones, and the bytes of the others."""
    rows = db.execute("SELECT id, data FROM tail ORDER BY id").fetchall()
    commits = [decode_commit(data) for _, data in rows if _is_intact(data)]
    garbled = b"".join(inflate_damaged(data) for _, data in rows if isinstance(data, bytes) and not _is_intact(data))
    last = max(count_commits(db), mark.commits)
    first = rows[0][0] if rows else get_meta(db, "commits", 0) + 1
    db.execute("DELETE FROM tail")
    set_meta(db, "commits", last)
    return max(last + 1 - first, len(rows)) - len(commits), commits, garbled


def _drop_damaged_streams(db: sqlite3.Connection) -> dict[str, int]:
    """Gives the streams that have no sound row, each with the position that its chunks reach."""
    unknown = {}
    for name, settled, data in db.execute("SELECT stream, settled, data FROM streams").fetchall():
        try:
            decode_stream_row(settled, data)
        except Damaged:
            db.execute("DELETE FROM streams WHERE stream = ?", (name,))
            unknown[name] = max((position for _, position in list_snapshots(db, name)), default=0)
    return unknown | dict(db.execute(_WITHOUT_A_ROW))


def _reconstruct(journal: Journal, name: str, settled: int) -> None:
    """Make a stream's row again from its chunks. What they do not hold counts as published."""
    log = journal.log(name)
    log.settled = log.committed = log.appended = settled
    log.origin, log.published = LOST_ORIGIN, Published(settled)
    for entry in log.entries_after(0):
        log.context.apply(entry)
    journal.settle([log])


def _take_over(journal: Journal, commits: Iterable[Commit]) -> set[str]:
    """Settle the sound commits of a damaged tail. Gives the streams that have lost entries."""
    gaps = set()

    def skip_to(log: StreamLog, position: int) -> None:
        journal.settle([log])
        log.settled = log.committed = log.appended = position
        gaps.add(log.name)

    for commit in commits:
        for name, position in journal.gaps_before(commit).items():
            skip_to(journal.logs[name], position)
        journal.recover(commit)
    reached = dict(journal.db.execute("SELECT stream, max(position) FROM snapshots GROUP BY stream"))
    for name, log in journal.logs.items():
        if (position := max(log.published.position, reached.get(name, 0))) > log.committed:
            skip_to(log, position)
    journal.settle(list(journal.logs.values()))
    journal.trim()
    return gaps


def _vanished(folder: Path, journal: Journal) -> set[str]:
    with suppress(StreamsdeError):
        heard = (status.stream for status in read_report(folder).streams if status.counts["received"])
        return {name.partition("/")[0] for name in heard} - journal.logs.keys()
    return set()


def _snapshot_is_current(journal: Journal, name: str) -> bool:
    """Then the stream's `seq` is known from it."""
    with suppress(Damaged, IndexError):
        row, position = list_snapshots(journal.db, name)[0]
        return position == journal.logs[name].committed and bool(salvage_snapshot(journal.db, row))
    return False


def _skip_seqs(db: sqlite3.Connection, highest: int, streams: list[str]) -> None:
    """Move them past any `seq` that may have been published. An empty name stands for all streams."""
    floors: dict[str, Any] = get_meta(db, "seq_floors", {})
    floor = (max(highest, *floors.values(), 0) // _SEQ_STEP + 2) * _SEQ_STEP
    set_meta(db, "seq_floors", floors | dict.fromkeys(streams, floor))


def _tell(db: sqlite3.Connection, uptime: float, general: list[str], lost: dict[str, str]) -> str:
    notices, names = Notices(db), sorted(lost)
    if names:
        general.append(f"this concerns {', '.join(names[:_NAMED])}{' and others' * (len(names) > _NAMED)}")
    summary = "; ".join(["the database was damaged", *(general or ["no reading is lost"])])
    notices.add(Notice("", "damage", summary, uptime))
    for name, text in lost.items():
        notices.add(Notice(name, "damage", text, uptime))
    notices.save()
    return summary
