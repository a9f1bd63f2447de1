"""The daemon's life: its start, its reloads, a salvage after damage, and its stop."""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import AsyncExitStack, closing
from functools import partial
from typing import Any

from msgspec import structs

from streamsde.config.file import Config
from streamsde.config.service import BrokerConfig
from streamsde.daemon.core import TICK, Daemon
from streamsde.daemon.logs import log
from streamsde.daemon.notify.notifier import notifying
from streamsde.daemon.notify.recipients import recipients
from streamsde.daemon.streams.precompile import precompile
from streamsde.daemon.subscriptions import subscriptions
from streamsde.daemon.systemd import notify, notify_reloading
from streamsde.daemon.threads import in_thread
from streamsde.errors import StreamsdeError
from streamsde.plurals import counted
from streamsde.store.actions import send_action
from streamsde.store.database import FILE, is_damage, locked
from streamsde.store.history import History
from streamsde.store.questions import send_question
from streamsde.store.requests import discard_requests
from streamsde.store.salvage import open_checked, salvage
from streamsde.store.shards import WHOLE, Shard
from streamsde.web.board import Board
from streamsde.web.server import serve

Reloads = asyncio.Queue[Callable[[], Config]]


async def run_daemon(
    config: Config,
    stop: asyncio.Event,
    board: Board | None = None,
    reloads: "Reloads | None" = None,
    shard: Shard = WHOLE,
) -> None:
    """Run until `stop` is set. Each function put in `reloads` loads a config to change to."""
    await Service(stop, board or Board(), reloads or asyncio.Queue(), shard).keep_running(config)


class Service:
    def __init__(self, stop: asyncio.Event, board: Board, reloads: Reloads, shard: Shard = WHOLE) -> None:
        self._stop, self._board, self._reloads, self._shard = stop, board, reloads, shard
        self.started = False

    async def keep_running(self, wanted: Config) -> None:
        subscriptions(wanted)
        working: Config | None = None
        while not self._stop.is_set():
            try:
                working, wanted = await self._run(wanted)
            except (StreamsdeError, OSError) as error:
                if not working or self.started:
                    raise
                log.error("the new config cannot start, so the old one carries on: %s", error)
                wanted = working
                working = None

    async def _run(self, config: Config) -> tuple[Config, Config]:
        """Run until stopped, or until a reload changes more than streams. Gives the config in use, and the next."""
        self.started, folder = False, config.state.dir
        async with AsyncExitStack() as stack:
            stack.enter_context(locked(folder))
            discard_requests(folder)
            self._board.act = lambda action: in_thread(partial(send_action, folder, action))
            self._board.ask = lambda question: in_thread(partial(send_question, folder, question))  # for workers
            await stack.enter_async_context(notifying(config.notify, self._board, folder))
            broker = config.broker
            if broker.embedded:
                from streamsde.daemon.mqtt.embedded import embedded_broker

                port = broker.url.partition(":")[2]
                url = stack.enter_context(embedded_broker(int(port) if port else None))
                log.info("the embedded broker is at %s", url)
                broker = structs.replace(broker, url=url, protocol="3.1.1")
            if dashboard := await stack.enter_async_context(serve(self._board, config.web, History(folder))):
                log.info("the dashboard is at %s", dashboard)
            self._config = config
            wanted = await self._work(broker)
        return self._config, wanted

    async def _work(self, broker: BrokerConfig) -> Config:
        """With the folder, the broker and the dashboard in hand. Gives the next config."""
        folder = self._config.state.dir
        for last_try in (False, False, True):
            try:
                with closing(open_checked(folder)) as db:
                    wanted = await self._serve(
                        Daemon(structs.replace(self._config, broker=broker), db, self._board, self._shard)
                    )
                break
            except (sqlite3.Error, StreamsdeError) as error:
                if last_try or not is_damage(error):
                    if isinstance(error, StreamsdeError):
                        raise
                    raise StreamsdeError(f"cannot use {folder / FILE}: {error}") from error
                log.error("the state is damaged (%s); keeping all of it that is sound", error)
                try:
                    log.error("%s", salvage(folder))
                except sqlite3.Error as failure:
                    raise StreamsdeError(f"cannot mend {folder / FILE}, which is left as it was: {failure}") from error
        return wanted

    async def _serve(self, daemon: Daemon) -> Config:
        daemon.configure(self._config)
        tasks = [asyncio.create_task(link.run()) for link in daemon.links]
        tasks.append(asyncio.create_task(_tick(daemon)))
        manager, stopping = asyncio.create_task(self._manage(daemon)), asyncio.create_task(self._stop.wait())
        running: list[asyncio.Future[Any]] = [*tasks, manager, stopping, daemon.crashed]
        self.started = True
        notify("READY=1")
        try:
            done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in done - {manager}:
                task.result()
            if stopping.done():
                notify("STOPPING=1")
                manager.cancel()
            await daemon.finish()
            return self._config if stopping.done() else manager.result()
        finally:
            for task in running:
                task.cancel()
            await asyncio.wait(running)

    async def _manage(self, daemon: Daemon) -> Config:
        """Ready the models, and then follow reloads until one needs a new daemon."""
        compiling = in_thread(partial(precompile, self._config))
        if not (await asyncio.wait([compiling], timeout=4.0))[0]:
            log.info("preparing the models, which a first start has to compile; readings are stored meanwhile")
        daemon.scheduler.costs = await compiling
        log.info("ready, with %s", counted(len(daemon.registry.streams), "stream"))
        daemon.turn()

        def configure(config: Config, costs: dict[str, float]) -> str:
            daemon.configure(config)
            daemon.scheduler.costs = costs
            daemon.turn()
            return counted(len(daemon.registry.streams), "stream")

        return await self._follow(configure)

    async def _follow(self, configure: Callable[[Config, dict[str, float]], str]) -> Config:
        """`configure` takes up a config's streams and their costs, and says what now runs."""
        while True:
            load = await self._reloads.get()
            notify_reloading()
            try:
                config = load()
                subscriptions(config)
                recipients(config.notify)
                costs = await in_thread(partial(precompile, config))
                if (
                    structs.replace(config, streams=self._config.streams, discovery=self._config.discovery)
                    != self._config
                ):
                    log.info("the config has changed beyond its streams, so the daemon starts again")
                    return config
                running = configure(config, costs)
            except (StreamsdeError, sqlite3.OperationalError) as error:
                log.error("the config was not reloaded, and the old one carries on: %s", error)
            else:
                self._config = config
                log.info("reloaded the config, with %s", running)
            notify("READY=1")


async def _tick(daemon: Daemon) -> None:
    while True:
        daemon.tick()
        await asyncio.sleep(TICK)
