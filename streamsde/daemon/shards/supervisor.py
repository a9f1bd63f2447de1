"""`--workers`: a service that runs every shard as a child process, and shows them all on its one board."""

import asyncio
import pickle
import time
from collections import Counter
from collections.abc import Sequence

from msgspec import msgpack
from msgspec.structs import replace

from streamsde.config.file import Config
from streamsde.config.notify import NotifyConfig
from streamsde.config.service import BrokerConfig
from streamsde.daemon.logs import log
from streamsde.daemon.service import Reloads, Service
from streamsde.daemon.shards.placement import placed
from streamsde.daemon.shards.worker import Update
from streamsde.daemon.shards.worker_process import WorkerProcess
from streamsde.daemon.systemd import notify
from streamsde.durations import Seconds
from streamsde.engine.messages import Status
from streamsde.errors import StreamsdeError, UsageError
from streamsde.store.shards import Shard, all_shards, check_complete
from streamsde.web.board import Board

_PAUSES = 1.0, 30.0  # the first and the longest before a worker is started again, in seconds
_STEADY = 60.0  # seconds after which a worker has proved itself
_QUIET, _HUNG = 15.0, 120.0  # seconds without an update after which a worker is reported, and is killed
_decode = msgpack.Decoder(Update, dec_hook=lambda _, delay: Seconds(delay)).decode


async def run_workers(config: Config, stop: asyncio.Event, reloads: Reloads, total: int, logs: Sequence[str]) -> None:
    """`logs` are the format and the level."""
    await _Supervisor(stop, reloads, total, logs).keep_running(config)


class _Supervisor(Service):
    def __init__(self, stop: asyncio.Event, reloads: Reloads, total: int, logs: Sequence[str]) -> None:
        super().__init__(stop, Board(), reloads)
        self._counters: Counter[str] = Counter(worker_restarts=0)
        self._workers = [_Child(shard, logs, self._board, self._counters) for shard in all_shards(total)]

    async def _work(self, broker: BrokerConfig) -> Config:
        def configure(config: Config, _: object = None) -> str:
            web = replace(config.web, listen="off")  # the dashboard and the notifier are the supervisor's
            for worker in self._workers:
                worker.configure(replace(config, broker=broker, web=web, notify=NotifyConfig()))
            return f"{len(self._workers)} workers"

        state = self._config.state.dir
        check_complete(state, len(self._workers))
        for worker in self._workers:
            worker.shard.folder(state).mkdir(0o700, exist_ok=True)
        configure(self._config)
        manager, stopping = asyncio.create_task(self._follow(configure)), asyncio.create_task(self._stop.wait())
        keepers = [asyncio.create_task(worker.keep_running()) for worker in self._workers]
        running = [manager, stopping, asyncio.create_task(self._watch()), *keepers]
        try:
            done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            if stopping.done():
                notify("STOPPING=1")
                return self._config
            for task in done - {manager}:
                task.result()
            return manager.result()
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    async def _watch(self) -> None:
        while True:
            workers = self._workers
            troubled = [f"worker {worker.shard.number}: {worker.problem}" for worker in workers if worker.problem]
            problem = troubled[0] + (f" (and {len(troubled) - 1} more)" if troubled[1:] else "") if troubled else None
            problem = "; ".join(filter(None, (problem, self._board.delivery_problem))) or None
            notices = list(dict.fromkeys(notice for worker in workers for notice in worker.notices))
            self._board.daemon(all(worker.connected for worker in workers), problem, self._counters, notices)
            if not self.started and all(worker.has_started for worker in workers):
                self.started = True
                notify("READY=1")
            notify("WATCHDOG=1", f"STATUS={problem or f'forecasting with {len(workers)} workers'}")
            await asyncio.sleep(0.25)


class _Child:
    """One worker, through all its lives."""

    def __init__(self, shard: Shard, logs: Sequence[str], board: Board, counters: Counter[str]) -> None:
        self.shard, self._logs, self._board, self._counters = shard, logs, board, counters
        self.has_started = self.connected = False
        self.problem: str | None = "it is starting"
        self.notices: list[str] = []
        self._orders = b""
        self._process: WorkerProcess | None = None
        self._channels: set[str] = set()
        self._hidden: list[Status] = []  # what it last said, while its streams are shown as faulty

    def configure(self, config: Config) -> None:
        """A worker that starts again gets this config too, whatever has become of the file."""
        self._orders = pickle.dumps(placed(config, self.shard))
        if self._process:
            self._process.send(self._orders)

    async def keep_running(self) -> None:
        """Until cancelled. Raises if the first life fails to start, or finds a mistake in the config."""
        self.has_started, first, pause = False, True, _PAUSES[0]
        while True:
            began = time.monotonic()
            code = await self._live()
            if first and (code == UsageError.exit_code or (code > 0 and not self.has_started)):
                kind = UsageError if code == UsageError.exit_code else StreamsdeError
                raise kind(f"worker {self.shard.number} could not start, for the reason above")
            first, pause = False, _PAUSES[0] if time.monotonic() - began > _STEADY else pause
            cause = f"with status {code}" if code >= 0 else f"by signal {-code}"
            log.error("worker %d ended %s, and starts again in %.0f s", self.shard.number, cause, pause)
            self._lose(f"it ended {cause}, and is being started again")
            await asyncio.sleep(pause)
            pause = min(2 * pause, _PAUSES[1])
            self._counters["worker_restarts"] += 1

    async def _live(self) -> int:
        process = self._process = WorkerProcess(*map(str, self.shard), *self._logs)
        process.send(self._orders)
        log.info("worker %d is process %d", self.shard.number, process.pid)
        try:
            await self._listen(process)
        except TimeoutError:
            process.kill()
        finally:
            self._process = None
            code = await process.stop()
        return code

    async def _listen(self, process: WorkerProcess) -> None:
        """Until the worker has gone. Raises `TimeoutError` if it hangs."""
        counted: Counter[str] = Counter()
        while True:
            quiet = asyncio.get_running_loop().call_later(_QUIET, self._lose, "it is not answering")
            try:
                async with asyncio.timeout(_HUNG):
                    data = await process.receive()
            finally:
                quiet.cancel()
            if not data:
                return
            update = _decode(data)
            self._counters.update({name: count - counted[name] for name, count in update.counters.items()})
            counted = Counter(update.counters)
            self._show(update)

    def _show(self, update: Update) -> None:
        board = self._board
        self.has_started, self.connected, self.problem = True, update.connected, update.problem
        self.notices = update.notices
        if update.panels is not None:
            for name in self._channels - update.panels.keys():
                board.remove(name)
            for name, description in update.panels.items():
                board.describe(name, *description)
            self._channels = set(update.panels)
        for status in (*self._hidden, *update.statuses):
            if status.stream in self._channels:
                board.status(status)
        self._hidden = []
        for name, standing in update.standing.items():
            if name in self._channels:
                board.standing(name, standing)
        for prediction in update.predictions:
            if prediction.stream in self._channels:
                board.prediction(prediction)

    def _lose(self, problem: str) -> None:
        """Its streams must not look alive."""
        self.problem = problem
        statuses = [status for name in self._channels if (status := self._board.panels[name].status)]
        self._hidden = self._hidden or statuses
        for status in statuses:
            self._board.status(replace(status, status="fault", reason=f"worker {self.shard.number}: {problem}"))
