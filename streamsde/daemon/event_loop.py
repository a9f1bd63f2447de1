"""The event loop and the signals, alike on every system."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
from typing import Any

STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGBREAK")  # the last is Ctrl+Break, and the closing of a console, on Windows


def run_loop(main: Coroutine[Any, Any, None]) -> None:
    """Windows' default loop cannot watch a socket, as the MQTT client needs."""
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        runner.run(main)


def on_signals(names: tuple[str, ...], action: Callable[[], object]) -> None:
    """Have the running loop act on those of the signals that this system has."""
    loop = asyncio.get_running_loop()
    for name in names:
        if number := getattr(signal, name, None):
            signal.signal(number, lambda *_: loop.is_closed() or loop.call_soon_threadsafe(action))
