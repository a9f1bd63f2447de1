"""Gives each stream with work to do a short turn. The journal is the queue, so a stream that lags costs no memory."""

import asyncio
import sqlite3
from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

from streamsde.daemon.logs import log
from streamsde.daemon.publisher import Publisher
from streamsde.daemon.streams.precompile import model_key
from streamsde.daemon.streams.runner import Runner, describe_failure
from streamsde.daemon.streams.running import RunningStream
from streamsde.daemon.threads import in_thread
from streamsde.engine.messages import Prediction
from streamsde.engine.options import REBUILD_SLICE
from streamsde.store.database import Damaged
from streamsde.store.entries import Readings
from streamsde.store.snapshots import list_snapshots, load_snapshot, salvage_snapshot

_TURN = 0.002  # seconds
_SLOW = 0.025  # seconds; an entry that would hold the loop for longer is taken in a thread
_THREAD_TURN = 0.1
_THREADS = 8

T = TypeVar("T")


class Scheduler:
    def __init__(
        self,
        db: sqlite3.Connection,
        attic: Path,
        publisher: Publisher,
        counters: Counter[str],
        wake: Callable[[], None],
    ) -> None:
        self._db, self._attic, self._publisher, self._counters, self._wake = db, attic, publisher, counters, wake
        self.costs: dict[str, float] | None = None  # from `precompile`, before which no stream runs
        self.warm_start: Callable[[Runner, Path, bool], Callable[[], None]]  # gives the work for a `history`
        self.on_return: Callable[[RunningStream], None] = lambda _: None
        self.on_events: Callable[[RunningStream, Runner, bool], None]  # also told whether they are news
        self._ready: OrderedDict[RunningStream, None] = OrderedDict()  # in order of their turns
        self._slow: deque[tuple[RunningStream, Callable[[], Any], Callable[[Any], None]]] = deque()
        self._threads = 0

    def add(self, stream: RunningStream) -> None:
        if not (stream.in_thread or stream.failure):
            self._ready[stream] = None

    @property
    def busy(self) -> bool:
        """Whether `run` has anything to do."""
        return bool(self._ready) and self.costs is not None and not self._publisher.outbox.full

    @property
    def idle(self) -> bool:
        return not (self._ready or self._threads)

    def run(self, seconds: float) -> None:
        deadline = perf_counter() + seconds
        while self.busy:
            stream, _ = self._ready.popitem(last=False)
            if stream.retired:
                continue
            if stream.runner:
                self._turn(stream, stream.runner)
            else:
                self._open(stream)
            if perf_counter() > deadline:
                break

    def _turn(self, stream: RunningStream, runner: Runner) -> None:
        if runner.rebuilding or runner.queue or self._refill(stream, runner):
            last_only = self._publisher.last_only
            if runner.cost * _readings_at_once(runner) > _SLOW:
                work = partial(runner.work, _THREAD_TURN, last_only)
                self._run_in_thread(stream, work, partial(self._deliver, stream, runner))
                return
            self._deliver(stream, runner, runner.work(_TURN, last_only))
        if runner.rebuilding or runner.position < stream.log.committed:
            self.add(stream)

    def _deliver(self, stream: RunningStream, runner: Runner, made: tuple[list[Prediction], bool]) -> None:
        self._publisher.deliver(stream, runner, *made)
        stream.findings.add(runner.position, made[0])
        if runner.stream.alarms.events:
            self.on_events(stream, runner, made[1])
        if runner.errors:
            self._counters["model_errors"] += runner.errors
            runner.errors = 0

    def _refill(self, stream: RunningStream, runner: Runner) -> bool:
        end, entries = stream.log.after(runner.position)
        if gone := end - len(entries) - runner.position:
            if runner.position or not runner.recovering:  # a model that starts from what is kept has missed nothing
                self._counters["entries_skipped"] += gone
                log.warning("%s: skipped %d journal entries that are damaged or past its limits", stream.name, gone)
            runner.position += gone
        runner.queue.extend(entries)
        return bool(entries)

    def _open(self, stream: RunningStream) -> None:
        try:
            runner = Runner(stream.name, stream.config, stream.log.published, self._attic)
        except Exception as error:
            self._fail(stream, error)
            return
        runner.cost = (self.costs or {}).get(model_key(stream.config), 0.0)
        is_new = not self._restore(stream, runner)
        if stream.config.history:
            self._run_in_thread(
                stream, self.warm_start(runner, stream.config.history, is_new), lambda _: stream.start(runner)
            )
        else:
            stream.start(runner)
            self.add(stream)

    def _restore(self, stream: RunningStream, runner: Runner) -> bool:
        """Load the best snapshot. One that is ahead of what was published would skip predictions."""
        snapshots = list_snapshots(self._db, stream.name)
        usable = [(row, position) for row, position in snapshots if position <= stream.log.published.position]
        for load in (load_snapshot, salvage_snapshot):
            for row, position in usable:
                try:
                    if runner.load(load(self._db, row), position):
                        stream.snapshots.restored(row, position)
                        if runner.rebuilding:
                            log.info("%s: rebuilding its model from its stored past", stream.name)
                        return True
                except sqlite3.Error:
                    raise
                except Exception as error:
                    cause = "is damaged" if isinstance(error, Damaged) else f"cannot be loaded ({error!r:.200})"
                    if load is load_snapshot:
                        log.warning("%s: a snapshot %s; using what else is stored", stream.name, cause)
        if usable:
            log.info("%s: no snapshot fits this model, so it relearns from the journal", stream.name)
        return False

    def _fail(self, stream: RunningStream, error: BaseException) -> None:
        stream.fail(describe_failure(error))
        log.error("%s: cannot start, though its readings are stored: %s", stream.name, stream.failure)

    async def lend(self, stream: RunningStream, work: Callable[[], T]) -> T:
        """Have a thread do something with a runner that is not in one. The stream's entries wait meanwhile."""
        self._ready.pop(stream, None)
        stream.enter_thread()
        self._threads += 1
        done = in_thread(work)
        done.add_done_callback(lambda _: self._take_back(stream))
        return await asyncio.shield(done)

    def _take_back(self, stream: RunningStream) -> None:
        self._threads -= 1
        stream.leave_thread()
        self.add(stream)
        self._start_threads()
        self._wake()

    def _run_in_thread(self, stream: RunningStream, work: Callable[[], Any], finish: Callable[[Any], None]) -> None:
        stream.enter_thread()
        self._slow.append((stream, work, finish))
        self._start_threads()

    def _start_threads(self) -> None:
        while self._slow and self._threads < _THREADS:
            stream, work, finish = self._slow.popleft()
            self._threads += 1
            in_thread(work).add_done_callback(partial(self._come_back, stream, finish))

    def _come_back(self, stream: RunningStream, finish: Callable[[Any], None], done: "asyncio.Future[Any]") -> None:
        self._threads -= 1
        stream.leave_thread()
        if error := done.exception():
            self._fail(stream, error)
        elif not stream.retired:
            finish(done.result())
            self.on_return(stream)
            self.add(stream)
        self._start_threads()
        self._wake()


def _readings_at_once(runner: Runner) -> int:
    if runner.rebuilding:
        return REBUILD_SLICE
    return len(entry.readings) if type(entry := runner.queue[0]) is Readings else 1
