"""The readings that are still only in the journal."""

import math
import sqlite3
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np
from msgspec import msgpack

from streamsde.arrays import Vector
from streamsde.engine.admission import ERROR_CODES, Admission
from streamsde.store.entries import Entry, Readings
from streamsde.store.history.catalog import Description
from streamsde.store.history.rows import INPUT, Mark, Rows
from streamsde.store.journal import read_chunk, read_tail

_MARKS = {"": Mark.NONE, "late": Mark.LATE, "bad_time": Mark.BAD_TIME, "paused": Mark.PAUSED}
SURE_ERROR_CODES = sorted(ERROR_CODES - {85, 185, 999})  # those three may be true peaks, which must never be hidden
_LATEST_DATE = 1e11  # a reading from beyond the calendar stands at its arrival

_encode, _decode = msgpack.Encoder().encode, msgpack.Decoder(Readings).decode


def chunks_between(
    db: sqlite3.Connection, stream: str, start: int, end: int, warn: Callable[[str], object] = lambda _: None
) -> Iterator[tuple[int, list[Entry]]]:
    """The entries between two positions, a chunk at a time, each with the position that it reaches."""
    while start < end and (chunk := read_chunk(db, stream, start)):
        start, entries = chunk
        if entries is None:
            warn("a part of the journal is damaged, and is left out")
        yield min(start, end), (entries or [])[: end - start if start > end else None]


def by_output(entries: Iterable[Entry]) -> dict[str, list[Readings]]:
    found = defaultdict(list)
    for entry in entries:
        if type(entry) is Readings:
            found[entry.output].append(entry)
    return found


def as_rows(entries: list[Readings], description: Description, outliers: list[float]) -> Rows:
    """One sensor's readings, in the order of their arrival. `outliers` are times."""
    numbers = chain.from_iterable(chain.from_iterable(entry.readings for entry in entries))
    time, value = np.fromiter(numbers, float).reshape(-1, 2).T.copy()
    counts = np.array([len(entry.readings) for entry in entries], int)
    ignored = np.repeat([float(_MARKS[entry.ignored]) for entry in entries], counts)
    if (absurd := ~(np.abs(time) < _LATEST_DATE)).any():
        time[absurd] = np.repeat([entry.arrival for entry in entries], counts)[absurd]
    marks = marks_of(value, description)
    distrusted = (marks == Mark.NONE) & np.isin(time, outliers)
    marks[distrusted] = np.where(np.isin(value[distrusted], SURE_ERROR_CODES), Mark.ERROR_CODE, Mark.OUTLIER)
    rows = {"time": time, "value": value, "mark": np.maximum(marks, ignored)}
    for name in dict.fromkeys(chain.from_iterable(entry.inputs or () for entry in entries)):
        columns = ((entry.inputs or {}).get(name) or [math.nan] * len(entry.readings) for entry in entries)
        rows[INPUT + name] = np.fromiter(chain.from_iterable(columns), float)
    return rows


def marks_of(values: Vector, description: Description) -> Vector:
    (admission := Admission()).limit_to(description.range)
    unusable = np.where(np.isfinite(values), Mark.OUT_OF_RANGE, Mark.MISSING)
    return np.where((admission.lowest <= values) & (values <= admission.highest), float(Mark.NONE), unusable)


def read_outliers(db: sqlite3.Connection, stream: str, output: str) -> list[float]:
    query = "SELECT time FROM history_outliers WHERE stream = ? AND output = ?"
    return [time for (time,) in db.execute(query, (stream, output))]


class Tail:
    """The readings in a journal's tail, by stream. It reads each commit once, however often it is asked."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._latest = (0, b"")  # the last row that was read
        self._readings: dict[str, deque[tuple[int, int, bytes]]] = {}  # row, position, entry
        self._oldest = 0

    def streams(self, db: sqlite3.Connection) -> list[str]:
        with self._lock:
            self._follow(db)
            return [stream for stream, readings in self._readings.items() if readings]

    def after(self, db: sqlite3.Connection, stream: str, position: int) -> list[Readings]:
        with self._lock:
            self._follow(db)
            return [_decode(entry) for _, place, entry in self._readings.get(stream, ()) if place > position]

    def _follow(self, db: sqlite3.Connection) -> None:
        if self._latest != db.execute("SELECT id, data FROM tail WHERE id = ?", self._latest[:1]).fetchone():
            self._latest, self._readings = (0, b""), {}  # all that was read has been settled, or the folder is another
        for row, commit in read_tail(db, after=self._latest[0]):
            for stream, position, entry in commit.entries:
                if type(entry) is Readings:
                    self._readings.setdefault(stream, deque()).append((row, position, _encode(entry)))
        self._latest = db.execute("SELECT id, data FROM tail ORDER BY id DESC LIMIT 1").fetchone() or (0, b"")
        if (oldest := db.execute("SELECT min(id) FROM tail").fetchone()[0] or 0) > self._oldest:
            for readings in self._readings.values():
                while readings and readings[0][0] < oldest:
                    readings.popleft()
        self._oldest = oldest
