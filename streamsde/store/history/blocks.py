"""One sensor's rows of one tier, stored as compressed blocks that follow each other in time."""

import math
import sqlite3
from collections.abc import Callable

import numpy as np

from streamsde.arrays import Vector
from streamsde.store.database import Damaged, seal, unseal
from streamsde.store.history.compression import compress, decompress
from streamsde.store.history.rows import FORECASTS, READINGS, SUMMARIES, Rows, between, joined, length, no_rows, select
from streamsde.store.history.summaries import with_means, with_totals

# A tier of summaries is known by their width in seconds.
READING_TIER, FORECAST_TIER = 0, -1

# A reading is in the stored summaries from this width up. It stands in for itself in the finer ones.
SUMMARIZED = "summarized"

# Rows in a block. More would compress no better, and adding a row writes its block again.
_READINGS_IN_BLOCK = 4096
_OTHERS_IN_BLOCK = 1024
_CACHED = 64  # blocks

_KEY = "stream = ? AND output = ? AND tier = ?"


class Blocks:
    """For use within one transaction. A block is known by its last time."""

    def __init__(self, db: sqlite3.Connection, stream: str, output: str, tier: int) -> None:
        self._db, self._key = db, (stream, output, tier)
        self._names = {READING_TIER: (*READINGS, SUMMARIZED), FORECAST_TIER: FORECASTS}.get(tier, SUMMARIES)
        self._size = _READINGS_IN_BLOCK if tier == READING_TIER else _OTHERS_IN_BLOCK
        self._loaded: dict[float, Rows] = {}
        self.growth = 0  # bytes
        self.damaged: list[tuple[float, float]] = []  # the spans of the blocks that could not be read

    def lasts(self, since: float = -math.inf, until: float = math.inf, lacking: int = -1) -> list[float]:
        """The blocks that may hold rows from `since` to `until`; only those with readings that a width is `lacking`."""
        query = f"""
            SELECT last FROM history_blocks WHERE {_KEY} AND summarized > ? AND last BETWEEN ? AND
            coalesce((SELECT min(last) FROM history_blocks WHERE {_KEY} AND last >= ?), ?) ORDER BY last"""
        return [last for (last,) in self._db.execute(query, (*self._key, lacking, since, *self._key, until, until))]

    def before(self, time: float) -> float:
        """The nearest block that ends before a time, or −∞."""
        query = f"SELECT max(last) FROM history_blocks WHERE {_KEY} AND last < ?"
        last = self._db.execute(query, (*self._key, time)).fetchone()[0]
        return -math.inf if last is None else last

    def after(self, time: float) -> float:
        """The nearest block that ends after a time, or ∞."""
        query = f"SELECT min(last) FROM history_blocks WHERE {_KEY} AND last > ?"
        last = self._db.execute(query, (*self._key, time)).fetchone()[0]
        return math.inf if last is None else last

    def load(self, *lasts: float) -> Rows:
        return joined(no_rows(self._names), *map(self._load, lasts))

    def _load(self, last: float) -> Rows:
        if last not in self._loaded:
            if len(self._loaded) >= _CACHED:
                self._loaded.clear()
            query = f"SELECT first, data FROM history_blocks WHERE {_KEY} AND last = ?"
            first, data = self._db.execute(query, (*self._key, last)).fetchone() or (last, None)
            try:
                self._loaded[last] = with_means(decompress(unseal(data)))
            except Damaged:
                self._loaded[last] = no_rows(self._names)
                self.damaged.append((first, last))
        return self._loaded[last]

    def between(self, since: float, until: float, lacking: int = -1) -> Rows:
        return between(self.load(*self.lasts(since, until, lacking)), since, until)

    def around(self, times: Vector) -> Rows:
        """The blocks into which these times fall."""
        lasts = self.lasts(times.min(), times.max())
        places = np.unique(np.searchsorted(lasts, times)).tolist()
        return self.load(*(lasts[place] for place in places if place < len(lasts)))

    def add(self, rows: Rows, tidy: Callable[[Rows], Rows] = lambda rows: rows) -> None:
        """Put sorted rows in their places. `tidy` may combine them with the stored rows that have the same time."""
        if not length(rows):
            return
        lasts = self.lasts(min(rows["time"][0], self.before(math.inf)), rows["time"][-1])
        cuts = [0, *np.searchsorted(rows["time"], lasts[:-1], "right").tolist(), length(rows)]
        for place in np.flatnonzero(np.diff(cuts)).tolist():
            stored = self.load(*lasts[place : place + 1])
            self.remove(*lasts[place : place + 1])
            self._write(tidy(joined(stored, select(rows, slice(cuts[place], cuts[place + 1])))))

    def remove(self, *lasts: float) -> None:
        for last in lasts:
            where, key = f"FROM history_blocks WHERE {_KEY} AND last = ?", (*self._key, last)
            self.growth -= int(self._db.execute(f"SELECT total(length(data)) {where}", key).fetchone()[0])
            self._db.execute(f"DELETE {where}", key)
            self._loaded.pop(last, None)

    def _write(self, rows: Rows) -> None:
        time, start = rows["time"], 0
        while start < len(time):
            last = time.item(min(start + self._size, len(time)) - 1)
            block = select(rows, slice(start, end := int(np.searchsorted(time, last, "right"))))
            summarized = int(block[SUMMARIZED].max()) if SUMMARIZED in block else 0
            data = seal(compress(with_totals(block)))
            row = (*self._key, time.item(start), last, summarized, data)
            self._db.execute("REPLACE INTO history_blocks VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            self.growth += len(data)
            start = end
