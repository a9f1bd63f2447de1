"""Housekeeping of the store, a little at a time: settling the tail, archiving, snapshots and the limits."""

import math
import time
from collections.abc import Iterable, Mapping
from itertools import islice, takewhile

from streamsde.config.service import StateConfig
from streamsde.daemon.logs import log
from streamsde.daemon.streams.archiver import Archiver
from streamsde.daemon.streams.runner import describe_failure
from streamsde.daemon.streams.running import RunningStream
from streamsde.store.journal import Journal, chunk_size
from streamsde.store.snapshots import pack_snapshot, save_snapshot

_TAIL_WEIGHT = 400_000  # bounds the memory of the tail, and the time to read it at a start
_TAIL_AGE = 600.0  # seconds
_RECOVERY = 8.0  # seconds in which all streams are to be back after a crash, while the disk's allowance lasts
_LOADING = 0.003  # seconds of those that each stream's snapshot takes
_DEBT = 2.0  # seconds of work that a crash may have one stream repeat, and all of them in any case
_SNAPSHOT_AGE = 6 * 3600.0  # seconds after which even a little work is saved
_AT_ONCE = 200  # streams or chunks


class Upkeep:
    """Its methods are for when no entry is pending."""

    def __init__(self, config: StateConfig, journal: Journal, streams: Mapping[str, RunningStream]) -> None:
        self._config, self._journal, self._streams = config, journal, streams
        self._limit = config.journal_mb * 1e6
        self._tail_weight = min(_TAIL_WEIGHT, self._limit / 200)
        self._tail_age = min(_TAIL_AGE, config.retention / 10)
        journal.chunk_weight = int(min(journal.chunk_weight, self._tail_weight / 4)) + 1
        self.archiver = Archiver(config, journal, streams)
        self._trimmed = journal.oldest()
        self._began = self._allowed = time.monotonic()  # the latter: when the next snapshot may be written
        self._ranked: list[RunningStream] = []
        self._reviewed = -math.inf

    def tidy(self) -> None:
        journal = self._journal
        due = {log.name: log for log in journal.heavy if log.weight >= journal.chunk_weight}
        weight, uptime = journal.weight - self._tail_weight, journal.uptime - self._tail_age
        old = takewhile(lambda item: item[1].weight < weight or item[1].uptime < uptime, journal.unsettled.items())
        due.update((name, journal.logs[name]) for name, _ in islice(old, _AT_ONCE))
        if due:
            journal.settle(list(due.values()))
        journal.heavy.clear()
        self.archiver.consider(due)
        self.archiver.work()
        oldest, trimmed = journal.oldest(), self._trimmed
        if oldest.row > trimmed.row and (
            oldest.weight - trimmed.weight > self._tail_weight / 4 or oldest.uptime - trimmed.uptime > self._tail_age
        ):
            journal.trim()
            self._trimmed = oldest
        self._snapshot_in_turn()
        while self._prune() and journal.size > self._limit:
            pass

    def _snapshot_in_turn(self) -> None:
        """The streams with the most work to lose go first."""
        now = time.monotonic()
        if now - self._reviewed > max(1.0, len(self._streams) / 400):
            self._reviewed = now
            ranked = sorted((each for each in self._streams.values() if _debt(each)), key=_debt, reverse=True)
            allowed = max(_RECOVERY - _LOADING * len(self._streams), _DEBT)
            excess, self._ranked = sum(map(_debt, ranked)) - allowed, []
            for stream in ranked:
                unsaved_history = stream.config.history and stream.snapshots.row is None
                overdue = now - max(stream.snapshots.last_attempt, self._began) > _SNAPSHOT_AGE
                if excess > 0 or _debt(stream) > _DEBT or unsaved_history or overdue:
                    self._ranked.append(stream)
                    excess -= _debt(stream)
            self._ranked.reverse()
        while self._ranked and now >= self._allowed and time.monotonic() - now < 0.02:
            size = self.snapshot([self._ranked.pop()])
            self._allowed = max(self._allowed, now - 1.0) + size / (self._config.snapshot_mb_per_s * 1e6)

    def snapshot(self, streams: Iterable[RunningStream]) -> int:
        """Gives the bytes written. A stream is passed over until its last snapshot can stand in for the one before."""
        dumps = []
        for stream in streams:
            runner = stream.idle_runner()
            ready = runner and runner.debt and not (runner.rebuilding or stream.retired)
            if runner and ready and stream.covered == stream.snapshots.latest:
                stream.snapshots.attempted()
                try:
                    dumps.append((stream, runner, pack_snapshot(runner.dump())))
                except Exception as error:
                    runner.debt = 0.0
                    log.error("%s: cannot take a snapshot: %s", stream.name, describe_failure(error))
        if not dumps:
            return 0
        self.archiver.before_snapshots([stream for stream, *_ in dumps])
        with self._journal.transaction():
            rows = [
                save_snapshot(self._journal.db, stream.name, runner.position, packed, stream.snapshots.row)
                for stream, runner, packed in dumps
            ]
        for (stream, runner, _), row in zip(dumps, rows, strict=True):
            stream.snapshots.saved(row, runner.position)
            runner.debt = 0.0
        return sum(len(packed) for *_, packed in dumps)

    def _prune(self) -> bool:
        """Delete the oldest chunks that are past the limits, as far as snapshots have made them unnecessary."""
        journal, doomed, unsaved = self._journal, [], {}
        size, expiry = journal.size, journal.uptime - self._config.retention
        query = "SELECT id, stream, position, uptime, length(data) FROM chunks ORDER BY id LIMIT ?"
        cursor = journal.db.execute(query, (_AT_ONCE,))
        for row, name, position, uptime, length in cursor:
            if uptime > expiry and size <= 0.9 * self._limit:
                break
            stream = self._streams.get(name)
            if stream and not stream.failure and position > stream.covered:
                unsaved[name] = stream
                if size <= self._limit:
                    continue
            doomed.append((row, name, position))
            size -= chunk_size(name, length)
        cursor.close()
        if unsaved and (journal.size > self._limit or time.monotonic() >= self._allowed):
            written = self.snapshot(islice(unsaved.values(), 20))
            self._allowed = time.monotonic() + written / (self._config.snapshot_mb_per_s * 1e6)
        if doomed:
            self.archiver.before_deleting(chunk[1:] for chunk in doomed)
            with journal.transaction():
                journal.db.executemany("DELETE FROM chunks WHERE id = ?", (chunk[:1] for chunk in doomed))
                journal.size = size
        return bool(doomed)

    def finish(self, seconds: float) -> None:
        """Leave each stream's rows complete in themselves, with as many fresh snapshots as there is time for."""
        deadline = time.monotonic() + seconds
        self._journal.settle_all()
        ranked = sorted(self._streams.values(), key=_debt, reverse=True)
        for start in range(0, len(ranked), 20):
            if time.monotonic() < deadline:
                self.snapshot(ranked[start : start + 20])


def _debt(stream: RunningStream) -> float:
    return stream.runner.debt if stream.runner else 0.0
