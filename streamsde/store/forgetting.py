"""Removing streams, with all that is stored of them."""

import re
from collections.abc import Collection, Iterable
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path

from streamsde.errors import StreamsdeError, UsageError
from streamsde.settings import suggest
from streamsde.store.database import FILE, locked, open_for_reading
from streamsde.store.journal import Journal, read_tail
from streamsde.store.lock import is_locked
from streamsde.store.migration.folder import open_for_writing
from streamsde.store.notices import Notices
from streamsde.store.requests import ask
from streamsde.store.shards import shards_in
from streamsde.store.stream_edits import delete_streams
from streamsde.store.tables import STREAM_TABLES


def forget(state: Path, patterns: Iterable[str]) -> list[str]:
    """Gives the streams that matched. A daemon that runs is asked to do it. If any pattern matches none, none goes."""
    stored = {folder: _stored_streams(folder) for folder in shards_in(state).values() if (folder / FILE).exists()}
    if not stored:
        raise StreamsdeError(f"nothing is stored in {state}; has the daemon run with this state folder?")
    known, doomed = sorted(set().union(*stored.values())), set[str]()
    for pattern in patterns:
        if not (matching := {name for name in known if fnmatchcase(name, pattern)}):
            raise UsageError(f"nothing is stored of a stream {pattern!r}; {suggest(pattern, known)}")
        doomed |= matching
    for folder, names in stored.items():
        if names & doomed and is_locked(folder):
            ask(folder, "forget", streams=sorted(names & doomed))
        elif names & doomed:
            with locked(folder), closing(open_for_writing(folder)) as db:
                erase(folder, Journal(db), Notices(db), names & doomed)
    return sorted(doomed)


def erase(folder: Path, journal: Journal, notices: Notices, streams: Collection[str]) -> None:
    """For streams that do not run, and when no entry is pending."""
    delete_streams(journal, streams)
    for name in streams:
        notices.expire(journal.uptime, name)
    notices.save()
    for kept in folder.glob("reset/*.model"):
        if re.sub(r"-\d+$", "", kept.stem) in streams:
            kept.unlink()


def _stored_streams(folder: Path) -> set[str]:
    with open_for_reading(folder) as db:
        db.execute("BEGIN")
        tables = [table.name for table in STREAM_TABLES if table.column_names(db)]
        names = {name for table in tables for (name,) in db.execute(f"SELECT DISTINCT stream FROM {table}")}
        return names | {name for _, commit in read_tail(db) for name, *_ in commit.entries}
