"""A worker: a shard in a process of its own. It has a pipe from the supervisor, and one to it.

Configs come down the first, and updates for the dashboard go up the second. When the first closes, the worker stops.
"""

import asyncio
import logging
import os
import pickle
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import numpy as np
from msgspec import Struct, msgpack

from streamsde.config.file import Config
from streamsde.daemon.logs import log, log_to_stderr
from streamsde.daemon.process import run_process
from streamsde.daemon.service import Reloads, run_daemon
from streamsde.daemon.threads import in_thread
from streamsde.engine.messages import Prediction, Status
from streamsde.engine.options import Threshold
from streamsde.errors import StreamsdeError
from streamsde.store.alarms import Standing
from streamsde.store.shards import Shard
from streamsde.web.board import Board

STOPPING = 20.0  # seconds that a worker has to save and stop
_PERIOD = 0.25  # seconds between updates
_HUNG_UP = EOFError, OSError, pickle.UnpicklingError


class Update(Struct, array_like=True):
    """What has changed on a worker's board."""

    panels: dict[str, tuple[str | None, dict[str, Threshold], bool, str]] | None  # all of them, if any has
    statuses: list[Status]
    predictions: list[Prediction]
    connected: bool
    problem: str | None
    counters: dict[str, int]
    notices: list[str]
    standing: dict[str, Standing]


class Relay(Board):
    """A board that passes what changes on to the supervisor's."""

    def __init__(self) -> None:
        super().__init__()
        self._described = True
        self._statuses: dict[str, Status] = {}
        self._standing: dict[str, Standing] = {}
        self._predictions: dict[str, Prediction] = {}

    def prediction(self, prediction: Prediction) -> None:
        if panel := self.panels.get(prediction.stream):
            panel.latest = self._predictions[panel.name] = prediction

    def status(self, status: Status) -> None:
        super().status(status)
        self._statuses[status.stream] = status

    def standing(self, name: str, standing: Standing) -> None:
        super().standing(name, standing)
        self._standing[name] = standing

    def describe(
        self, name: str, unit: str | None, thresholds: Mapping[str, Threshold], paced: bool = False, topic: str = ""
    ) -> None:
        super().describe(name, unit, thresholds, paced, topic)
        self._described = True

    def remove(self, name: str) -> None:
        super().remove(name)
        self._described = True

    def take(self) -> Update:
        panels = None
        if self._described:
            panels = {name: (p.unit, dict(p.thresholds), p.paced, p.topic) for name, p in self.panels.items()}
        statuses, predictions = list(self._statuses.values()), list(self._predictions.values())
        self._described = False
        self._statuses.clear()
        self._predictions.clear()
        standing, self._standing, counters = self._standing, {}, dict(self.counters)
        return Update(panels, statuses, predictions, self.connected, self.problem, counters, [*self.notices], standing)


class _Worker:
    def __init__(self, shard: Shard) -> None:
        self._shard, self._orders, self._updates = shard, os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # so that nothing else, such as a plugin's `print`, uses the pipes
        os.dup2(2, 1)
        self.config: Config = pickle.load(self._orders)

    async def run(self, config: Config, stop: asyncio.Event, reloads: Reloads) -> None:
        relay = Relay()
        threading.Thread(target=self._obey, args=(asyncio.get_running_loop(), stop, reloads), daemon=True).start()
        reporting = asyncio.create_task(self._report(relay))
        try:
            await run_daemon(config, stop, relay, reloads, self._shard)
        finally:
            reporting.cancel()

    def _obey(self, loop: asyncio.AbstractEventLoop, stop: asyncio.Event, reloads: Reloads) -> None:
        """In a thread, so that even a worker whose loop is stuck does not outlive its supervisor."""
        with suppress(*_HUNG_UP):
            while True:
                self.config = pickle.load(self._orders)
                loop.call_soon_threadsafe(reloads.put_nowait, lambda: self.config)
        with suppress(RuntimeError):  # the loop has ended already
            loop.call_soon_threadsafe(stop.set)
        time.sleep(STOPPING)
        os._exit(1)

    async def _report(self, relay: Relay) -> None:
        with suppress(OSError):
            while True:
                await asyncio.sleep(_PERIOD)
                if relay.counters:  # the daemon has started
                    data = msgpack.encode(relay.take(), enc_hook=lambda value: np.asarray(value).tolist())
                    await in_thread(partial(self._send, data))

    def _send(self, update: bytes) -> None:
        self._updates.write(len(update).to_bytes(4) + update)
        self._updates.flush()


def main(number: str, total: str, log_format: str, log_level: str) -> None:
    def name(record: logging.LogRecord) -> bool:
        record.msg = f"worker {number}: {record.msg}"
        return True

    log_to_stderr(log_format, log_level)
    logging.getLogger().handlers[0].addFilter(name)
    with suppress(*_HUNG_UP):  # the supervisor is gone already
        worker = _Worker(Shard(int(number), int(total)))
        try:
            run_process(lambda: worker.config, worker.run)
        except (StreamsdeError, OSError) as error:
            log.error("%s", error)
            os._exit(getattr(error, "exit_code", 1))


if __name__ == "__main__":
    main(*sys.argv[1:])
