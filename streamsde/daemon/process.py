"""The daemon as a process of its own: its signals, and the interpreter's settings."""

import asyncio
import gc
import logging
import os
import sys
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path

from streamsde.config.file import Config
from streamsde.daemon.core import TICK
from streamsde.daemon.event_loop import STOP_SIGNALS, on_signals, run_loop
from streamsde.daemon.service import Reloads
from streamsde.store.lock import is_locked
from streamsde.store.requests import Requests


def run_process(load: Callable[[], Config], run: Callable[..., Awaitable[None]]) -> None:
    """`run` a service until a signal or a command stops it. `load` gives the config, at the start and at reloads."""
    os.umask(0o077)
    sys.setswitchinterval(0.0002)  # so that a thread that computes holds the loop up only briefly
    gc.set_threshold(20_000, 20, 50)  # a full collection walks all of numba, and little here makes cycles
    run_loop(_run(load, run))
    if threading.active_count() > 1:  # all is saved, and a compiler at work would not survive the interpreter's exit
        logging.shutdown()
        os._exit(0)


async def _run(load: Callable[[], Config], run: Callable[..., Awaitable[None]]) -> None:
    stop, reloads, config = asyncio.Event(), Reloads(), load()

    def reload() -> None:
        if reloads.empty():
            reloads.put_nowait(load)

    def check_and_reload() -> None:
        load()  # so that the command hears of a mistake
        reload()

    on_signals(STOP_SIGNALS, stop.set)
    on_signals(("SIGHUP",), reload)
    commands = Requests(config.state.dir, of_process=True)
    commands.handlers = {"stop": stop.set, "reload": check_and_reload}
    answering = asyncio.create_task(_answer(commands, config.state.dir))
    try:
        await run(config, stop, reloads=reloads)
    finally:
        answering.cancel()


async def _answer(commands: Requests, folder: Path) -> None:
    while True:
        await asyncio.sleep(2 * TICK)
        if is_locked(folder):  # else the service has yet to make the folder, or to discard old requests
            commands.answer()
