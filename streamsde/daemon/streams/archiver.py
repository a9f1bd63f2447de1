"""Fills the history from the journal, a little at a time, with what the models made of each reading.

Readings come from the journal alone, so they are archived even if their model has failed. A stream's place in its
journal moves in the transaction that stores them, which makes that happen exactly once. Outliers and forecasts are
stored before any snapshot passes them, so a recovery makes again whichever were still in memory.
"""

import time
from collections.abc import Iterable, Mapping
from weakref import WeakSet

import numpy as np

from streamsde.config.descriptions import describe_sensors
from streamsde.config.service import StateConfig
from streamsde.daemon.streams.running import RunningStream
from streamsde.store.history.catalog import read_catalog
from streamsde.store.history.forecasts import as_forecast_rows
from streamsde.store.history.writing import Editor, editing, shrink, stored_bytes
from streamsde.store.journal import Journal

# Archiving writes a few blocks again, so it waits for this much of a stream's journal, or for this long.
_BYTES = 49_152
_AGE = 3 * 3600.0  # seconds
_LEAST_ENTRIES = 1000  # archived at once behind a model that lags

_REVIEW = 5.0  # seconds between looks for new streams and outliers
_GATHERING = 30.0  # seconds for which further outliers are gathered into one commit
_REVIEWED_AT_ONCE = 200  # streams
_SLICE = 0.01  # seconds of work in one turn


class Archiver:
    """Its methods are for when no entry is pending."""

    def __init__(self, config: StateConfig, journal: Journal, streams: Mapping[str, RunningStream]) -> None:
        self._journal, self._db, self._streams = journal, journal.db, streams
        self._limit = config.history_bytes
        self._waiting = dict.fromkeys(journal.logs)  # streams that may have something to store
        self._described: WeakSet[RunningStream] = WeakSet()
        self._behind: set[str] = set()  # those that wait for their models to say which readings are outliers
        self._review_due = self._outliers_due = 0.0
        self._may_be_full = True

    def consider(self, streams: Iterable[str]) -> None:
        """These have new chunks in the journal."""
        self._waiting.update(dict.fromkeys(streams))

    def work(self) -> None:
        now = time.monotonic()
        if now >= self._review_due:
            self._review_due, self._may_be_full = now + _REVIEW, True  # an import may have added to it
            self._review(now)
            self.consider(self._behind)
            self._behind.clear()
        due: list[str] = []  # one at a time, so that a live reading waits for little
        while self._waiting and not due and time.monotonic() < now + _SLICE:
            name = next(iter(self._waiting))
            del self._waiting[name]
            due += [name] if name in self._journal.logs and self._is_due(name) else []
        self.consider(due)  # there may be more
        self._archive(dict.fromkeys(due, 0))
        if self._may_be_full:
            self._keep_to_size(now + _SLICE)

    def _review(self, now: float) -> None:
        """Store what others need in order to read the journal rightly: new streams' descriptions, and outliers."""
        gathered = now >= self._outliers_due
        streams = [
            each
            for each in self._streams.values()
            if (gathered and each.findings.outliers) or each not in self._described
        ]
        if len(streams) > _REVIEWED_AT_ONCE:
            streams, self._review_due = streams[:_REVIEWED_AT_ONCE], 0.0
        elif any(each.findings.outliers for each in streams):
            self._outliers_due = now + _GATHERING
        self._store(streams, {}, with_forecasts=False)

    def _is_due(self, name: str) -> bool:
        query = """
            SELECT total(size), min(uptime) FROM
            (SELECT length(data) AS size, uptime FROM chunks WHERE stream = ? AND position > ? LIMIT 99)"""
        archived = read_catalog(self._db, name).archived
        size, oldest = self._db.execute(query, (name, archived)).fetchone()
        if not (size >= _BYTES or (size and self._journal.uptime - oldest >= _AGE)):
            return False
        if self._judged(name) < min(self._journal.logs[name].settled, archived + _LEAST_ENTRIES):
            self._behind.add(name)
            return False
        return True

    def before_snapshots(self, streams: list[RunningStream]) -> None:
        self._store([each for each in streams if each.findings.outliers or each.findings.forecasts], {})

    def before_deleting(self, chunks: Iterable[tuple[str, int]]) -> None:
        """Archive what these chunks hold. Each is a stream and a position, in order."""
        ends = dict(chunks)
        self._archive({name: end for name, end in ends.items() if read_catalog(self._db, name).archived < end})

    def _archive(self, least: Mapping[str, int]) -> None:
        self._store([self._streams[name] for name in least if name in self._streams], least)

    def _store(self, streams: list[RunningStream], least: Mapping[str, int], with_forecasts: bool = True) -> None:
        """Store some streams' findings, and then archive some journals, each at least to the position given."""
        if not (streams or least):
            return
        with self._journal.transaction():
            for stream in streams:
                with editing(self._db, stream.name) as editor:
                    self._add_findings(editor, stream, with_forecasts)
            for name, position in least.items():
                with editing(self._db, name) as editor:
                    editor.archive(until := max(position, self._judged(name)))
                    while editor.catalog.archived < position:
                        editor.archive(until)
        self._described.update(streams)
        self._may_be_full |= with_forecasts
        for stream in streams:
            stream.findings.outliers.clear()
            if with_forecasts:
                stream.findings.forecasts.clear()

    def _add_findings(self, editor: Editor, stream: RunningStream, with_forecasts: bool) -> None:
        if stream not in self._described:
            editor.catalog.describe(describe_sensors(stream.config))
            editor.catalog.archived = min(editor.catalog.archived, stream.log.settled)  # damage may have cut it short
        editor.add_outliers(stream.findings.outliers)
        for output, numbers in stream.findings.forecasts.items() if with_forecasts else ():
            editor.sensor(output).add_forecasts(as_forecast_rows(np.array(numbers)))

    def _judged(self, name: str) -> int:
        """The settled position up to which outliers are known, or never will be."""
        log, stream = self._journal.logs.get(name), self._streams.get(name)
        settled = log.settled if log else 0
        if not stream or stream.failure:
            return settled
        return min(settled, max(stream.findings.position, stream.snapshots.latest))

    def _keep_to_size(self, deadline: float) -> None:
        self._may_be_full = sum(stored_bytes(self._db)) > self._limit
        if self._may_be_full:
            with self._journal.transaction():
                while self._may_be_full:
                    self._may_be_full = shrink(self._db) and sum(stored_bytes(self._db)) > self._limit
                    if time.monotonic() > deadline:
                        break
