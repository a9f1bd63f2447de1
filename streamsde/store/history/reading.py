"""Reads the history in a state folder, with all its shards, whether or not a daemon runs."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from streamsde.engine.messages import channel_name
from streamsde.errors import UsageError
from streamsde.settings import suggest
from streamsde.store.database import open_for_reading
from streamsde.store.entries import Readings
from streamsde.store.history.catalog import Catalog, Sensor, read_catalog
from streamsde.store.history.events import Logged, read_events
from streamsde.store.history.series import Series
from streamsde.store.history.tiers import Tiers
from streamsde.store.history.unarchived import Tail, as_rows, by_output, chunks_between, read_outliers
from streamsde.store.shards import folder_of, folders_to_read
from streamsde.store.tables import STREAM_TABLES


class History:
    """Keep one for many questions: it remembers the journal's tail. It suits any thread, and holds no file open."""

    def __init__(self, state: Path) -> None:
        self.state = state
        self._tails: dict[Path, Tail] = defaultdict(Tail)

    def streams(self) -> list[str]:
        found: set[str] = set()
        for folder in folders_to_read(self.state).values():
            with _moment(folder) as db:
                query = "SELECT stream FROM history_streams UNION SELECT stream FROM streams"
                found.update((stream for (stream,) in db.execute(query)), self._tails[folder].streams(db))
        return sorted(found)

    def sensors(self, name: str) -> list[str]:
        """The sensors of a stream, or the one that is named. Raises `UsageError` if there is no such thing."""
        stream, _, only = name.partition("/")
        with _moment(folder := folder_of(stream, self.state)) as db:
            catalog = read_catalog(db, stream)
            outputs = list(dict.fromkeys([*catalog.sensors, *self._unarchived(db, folder, stream, catalog)]))
        if not outputs and stream not in (streams := self.streams()):
            raise UsageError(f"nothing is stored of a stream {stream!r}; {suggest(stream, streams)}")
        if only and only not in outputs:
            raise UsageError(f"the stream {stream!r} has no stored reading of an output {only!r}")
        return [name] if only else [channel_name(stream, output) for output in outputs or [""]]

    @contextmanager
    def open(self, sensor: str) -> Iterator[Series]:
        """A sensor's series, which is empty if nothing is stored. Leave it soon: the database's log grows meanwhile."""
        stream, _, output = sensor.partition("/")
        with _moment(folder := folder_of(stream, self.state)) as db:
            catalog = read_catalog(db, stream)
            tiers = Tiers(db, stream, output, catalog.sensors.get(output) or Sensor())
            entries = self._unarchived(db, folder, stream, catalog).get(output, [])
            yield Series(tiers, as_rows(entries, tiers.sensor.description, read_outliers(db, stream, output)))

    def events(
        self, name: str | None = None, since: float = -math.inf, until: float = math.inf, limit: int | None = None
    ) -> list[Logged]:
        """The latest `limit` events and actions, oldest first: of all streams, of one, or of one sensor."""
        found: list[Logged] = []
        for folder in [folder_of(name, self.state)] if name else folders_to_read(self.state).values():
            with _moment(folder) as db:
                found += read_events(db, name, since, until, limit)
        return sorted(found, key=lambda each: each.time)[-(limit or 0) :]

    def journal(self, stream: str, warn: Callable[[str], object]) -> Iterator[Readings]:
        """The readings that the journal still holds, in the order of their arrival."""
        with _moment(folder := folder_of(stream, self.state)) as db:
            settled = _settled(db, stream)
            recent = self._tails[folder].after(db, stream, settled)
            db.execute("COMMIT")
            for _, entries in chunks_between(db, stream, 0, settled, warn):
                yield from (entry for entry in entries if type(entry) is Readings)
        yield from recent

    def _unarchived(
        self, db: sqlite3.Connection, folder: Path, stream: str, catalog: Catalog
    ) -> dict[str, list[Readings]]:
        settled = _settled(db, stream)
        chunks = (entries for _, entries in chunks_between(db, stream, catalog.archived, settled))
        return by_output(chain(*chunks, self._tails[folder].after(db, stream, settled)))


def _settled(db: sqlite3.Connection, stream: str) -> int:
    return int(db.execute("SELECT total(settled) FROM streams WHERE stream = ?", (stream,)).fetchone()[0])


@contextmanager
def _moment(folder: Path) -> Iterator[sqlite3.Connection]:
    with open_for_reading(folder) as db:
        present = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        for table in STREAM_TABLES:
            if table.name not in present:  # until a daemon of this release opens the folder
                db.execute(f"CREATE TEMP TABLE {table.name} ({table.columns})")
        db.execute("BEGIN")
        yield db
