"""Deleting, renaming and copying whole streams, in every table that holds them. For when no entry is pending."""

from collections.abc import Collection

from streamsde.store.journal import Journal, StreamLog, chunk_size
from streamsde.store.tables import STREAM_TABLES


def delete_streams(journal: Journal, streams: Collection[str]) -> None:
    journal.settle_all()
    with journal.transaction():
        for name in streams:
            journal.size -= _journal_bytes(journal, name)
            for table in STREAM_TABLES:
                journal.db.execute(f"DELETE FROM {table.name} WHERE stream = ?", (name,))
    for name in streams:
        journal.logs.pop(name, None)
    journal.heavy.clear()


def rename_streams(journal: Journal, renames: Collection[tuple[str, str, bytes]]) -> None:
    """Takes each stream's old name, its new one, which must have no log, and its new origin."""
    journal.settle_all()
    with journal.transaction():
        for old, new, origin in renames:
            for table in STREAM_TABLES:
                journal.db.execute(f"UPDATE OR IGNORE {table.name} SET stream = ? WHERE stream = ?", (new, old))
                journal.db.execute(f"DELETE FROM {table.name} WHERE stream = ?", (old,))
            journal.write_row(new, origin, journal.logs[old])
    for old, new, origin in renames:
        log = journal.logs[new] = journal.logs.pop(old)
        log.name, log.origin = new, origin


def copy_stream(journal: Journal, other: Journal, old: str, new: str, origin: bytes) -> None:
    """Take a stream from another shard's journal, under a new name."""
    theirs, log = other.logs[old], StreamLog(new, journal)
    log.origin, log.context, log.published = origin, theirs.context, theirs.published
    log.settled, log.recent, log.weight = theirs.settled, theirs.recent, theirs.weight
    log.committed = log.appended = theirs.committed
    with journal.transaction():
        for table in STREAM_TABLES:
            names = [name for name in table.column_names(journal.db) if name not in ("id", "stream")]
            query = f"SELECT ?, {', '.join(names)} FROM {table.name} WHERE stream = ? ORDER BY rowid"
            table.insert(journal.db, ["stream", *names], other.db.execute(query, (new, old)))
        journal.db.execute("UPDATE chunks SET uptime = ? WHERE stream = ?", (journal.uptime, new))
        journal.size += _journal_bytes(journal, new)
        journal.settle([log])
    journal.logs[new] = log


def _journal_bytes(journal: Journal, stream: str) -> int:
    lengths = journal.db.execute("SELECT length(data) FROM chunks WHERE stream = ?", (stream,))
    return sum(chunk_size(stream, length) for (length,) in lengths)
