"""Passes each imported past through its stream's journal, so that a recovery learns it again at the same place."""

import sqlite3
import time
from collections.abc import Mapping
from contextlib import suppress

from streamsde.daemon.importing.names import device_of
from streamsde.daemon.logs import log
from streamsde.daemon.streams.origins import Matched, decode_origin
from streamsde.daemon.streams.running import RunningStream
from streamsde.store.database import Damaged, unseal
from streamsde.store.entries import Imported
from streamsde.store.history.imports import remove_past, rename_import, waiting_pasts, waiting_streams
from streamsde.store.journal import Journal

_PERIOD = 1.0  # seconds between looks for what `streamsde import` has left
_MOST_PENDING = 100  # pasts in one commit, which is a few megabytes


class Imports:
    def __init__(self, journal: Journal, streams: Mapping[str, RunningStream]) -> None:
        self._journal, self._db, self._streams = journal, journal.db, streams
        self._journaled: dict[tuple[str, str], bytes] = {}  # by stream and output, until their rows are removed
        self._due = 0.0

    def welcome(self, stream: RunningStream, now: float) -> None:
        """What was imported before a stream's start comes before its first reading."""
        if (
            stream.log.origin
            and not stream.log.appended
            and isinstance(origin := decode_origin(stream.log.origin), Matched)
        ):
            self._claim(stream, origin)
        self._take(stream, now)

    def _claim(self, stream: RunningStream, origin: Matched) -> None:
        """Before its topic is heard, a wildcard's stream has only a guess at its name."""
        unclaimed = (name for name in waiting_streams(self._db) if name not in self._journal.logs)
        device = device_of(origin.template, stream.name)
        guesses = [name for name in unclaimed if device and device_of(origin.template, name) == device]
        with suppress(sqlite3.IntegrityError, sqlite3.OperationalError):  # it has an import of its own, or no room
            if len(guesses) == 1 and not waiting_pasts(self._db, stream.name):
                rename_import(self._db, guesses[0], stream.name)
                log.info("%s: takes the history that was imported as %s", stream.name, guesses[0])

    def work(self, now: float) -> None:
        """For when no entry is pending. A kill before a row is removed has it learned twice, which changes nothing."""
        if self._journaled:
            with self._journal.transaction():
                for (name, output), data in self._journaled.items():
                    remove_past(self._db, name, output, data)
            self._journaled.clear()
        elif time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _PERIOD
        for name in waiting_streams(self._db):
            if stream := self._streams.get(name):
                self._take(stream, now)

    def _take(self, stream: RunningStream, now: float) -> None:
        if len(self._journaled) >= _MOST_PENDING:
            return
        for output, data in waiting_pasts(self._db, stream.name).items():
            if self._journaled.get((stream.name, output)) != data:
                self._journaled[stream.name, output] = data
                try:
                    stream.log.append(Imported(now, output, unseal(data)))
                    log.info("%s: learning from imported readings", stream.channels.get(output, stream.name))
                except Damaged:
                    log.warning("%s: what it was to learn from an import is damaged", stream.name)
