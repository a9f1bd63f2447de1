"""Adding to a stream's history, and keeping all histories within a size. Call each of these in a transaction."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from streamsde.store.entries import Entry, weight
from streamsde.store.history.catalog import Sensor, read_catalog, write_catalog
from streamsde.store.history.summaries import MINUTE, SECOND
from streamsde.store.history.tiers import Tiers
from streamsde.store.history.unarchived import as_rows, by_output, chunks_between, read_outliers

_AT_ONCE = 16_384  # readings archived in one call, which takes about 10 ms


class Editor:
    def __init__(self, db: sqlite3.Connection, stream: str) -> None:
        self._db, self._stream = db, stream
        self.catalog = read_catalog(db, stream)
        self._tiers: dict[str, Tiers] = {}

    def sensor(self, output: str) -> Tiers:
        if output not in self._tiers:
            sensor = self.catalog.sensors.setdefault(output, Sensor())
            self._tiers[output] = Tiers(self._db, self._stream, output, sensor)
        return self._tiers[output]

    def add_outliers(self, outliers: Iterable[tuple[str, float, int]]) -> None:
        """Each is an output, a time, and a position of the journal by which that reading had come."""
        rows = ((self._stream, *outlier) for outlier in outliers)
        self._db.executemany("INSERT OR IGNORE INTO history_outliers VALUES (?, ?, ?, ?)", rows)

    def archive(self, until: int) -> None:
        """Take in the journal's next settled entries, up to a position at most."""
        db, stream, catalog = self._db, self._stream, self.catalog
        entries: list[Entry] = []
        room = _AT_ONCE
        for end, chunk in chunks_between(db, stream, catalog.archived, until):
            entries += chunk
            if (room := room - sum(map(weight, chunk))) <= 0:
                until = end
                break
        for output, readings in by_output(entries).items():
            tiers = self.sensor(output)
            tiers.add(tiers.new_among(as_rows(readings, tiers.sensor.description, read_outliers(db, stream, output))))
        catalog.archived = max(catalog.archived, until)
        db.execute("DELETE FROM history_outliers WHERE stream = ? AND position <= ?", (stream, until))

    def save(self) -> None:
        sensors = self._tiers.values()
        detail = sum(each.readings.growth + each.forecasts.growth + each.summaries[SECOND].growth for each in sensors)
        minutes = sum(each.summaries[MINUTE].growth for each in sensors)
        write_catalog(self._db, self._stream, self.catalog, detail, minutes)


@contextmanager
def editing(db: sqlite3.Connection, stream: str) -> Iterator[Editor]:
    yield (editor := Editor(db, stream))
    editor.save()


def stored_bytes(db: sqlite3.Connection) -> tuple[float, float]:
    """Of readings and forecasts, and of summaries by the minute. Those by the hour are few, and are never dropped."""
    detail, minutes = db.execute("SELECT total(detail_bytes), total(minute_bytes) FROM history_streams").fetchone()
    return detail, minutes


def shrink(db: sqlite3.Connection) -> bool:
    """Drop the oldest block of the stream that holds the most, so that a fast sensor pushes out no slow one's readings.

    Minutes go only once they take more room than the readings. False if there is nothing to drop.
    """
    detail, minutes = stored_bytes(db)
    ways = [("detail_bytes", Tiers.drop_oldest_readings), ("minute_bytes", Tiers.drop_oldest_minutes)]
    for column, drop in reversed(ways) if minutes > detail else ways:
        for (stream,) in db.execute(f"SELECT stream FROM history_streams ORDER BY {column} DESC LIMIT 20").fetchall():
            editor = Editor(db, stream)
            if sum(drop(editor.sensor(output)) for output in editor.catalog.sensors):
                editor.save()
                return True
    return False
