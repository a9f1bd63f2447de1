"""Runs the broker, the rigs and the daemon, and shows what they do until stopped."""

import asyncio
import os
import sys
import threading
import time
import tomllib
import webbrowser
from contextlib import suppress
from functools import partial
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace
from rich.console import Console

from streamsde.config.file import Config, config_from_table
from streamsde.daemon import run_daemon
from streamsde.daemon.event_loop import STOP_SIGNALS, on_signals, run_loop
from streamsde.daemon.mqtt.embedded import embedded_broker, free_port
from streamsde.daemon.service import Reloads
from streamsde.daemon.streams.precompile import precompile
from streamsde.daemon.threads import in_thread
from streamsde.demo import rigs, screen
from streamsde.demo.wiring import publish

PATIENCE = 3.0  # seconds of CPU time, after which a start is taken to be compiling
WELCOME = """\
Four simulated rigs publish to a broker at [bold]{broker}[/], starting
with their last {minutes:.0f} minutes. streamsde learns them with no tuning.

  Dashboard     [bold cyan]{dashboard}[/]
  Predictions   mosquitto_sub -h 127.0.0.1 -p {port} -t 'streamsde/+/prediction'
  Readings      mosquitto_sub -h 127.0.0.1 -p {port} -t 'lab/#' -v
  Stop          Ctrl-C
"""
COMPILING = """\
[yellow]A first start compiles the models, which can take a minute. Until then the
simplest one stands in, and its forecasts are flat. Later starts are quick.[/]
"""


def run_demo(duration: float | None, browser: bool) -> None:
    """`duration` counts from the first live predictions."""
    sys.setswitchinterval(0.0005)  # so that the compiler's thread holds the table up only briefly
    table = tomllib.loads((files("streamsde.demo") / "lab.toml").read_text(encoding="utf-8"))
    with TemporaryDirectory(prefix="streamsde-demo-") as folder, embedded_broker() as url:
        table |= {"broker": {"url": url, "protocol": "3.1.1"}, "web": {"listen": f"127.0.0.1:{free_port(8780)}"}}
        run_loop(_Demo(config_from_table(table, Path(folder)), duration, browser).run())
    if threading.active_count() > 1:  # stopped while compiling, which would not survive the interpreter's exit
        os._exit(0)


class _Demo:
    def __init__(self, config: Config, duration: float | None, browser: bool) -> None:
        self.config, self.duration, self.browser = config, duration, browser
        self.dashboard, self.port = f"http://{config.web.listen}/", config.broker.address().port
        self.board, self.stop, self.reloads = screen.ScreenBoard(), asyncio.Event(), Reloads()
        self.out = Console(highlight=False)
        # On a terminal, notices must pass through the console that redraws the table.
        self.progress = self.out if self.out.is_interactive else Console(stderr=True, highlight=False)
        self.daemon: asyncio.Task[None] | None = None

    async def run(self) -> None:
        on_signals((*STOP_SIGNALS, "SIGHUP"), self.stop.set)
        places = {"broker": self.config.broker.url, "dashboard": self.dashboard, "port": self.port}
        self.out.print(WELCOME.format(minutes=rigs.PAST / 60, **places), soft_wrap=True)
        tasks = [asyncio.create_task(job) for job in (self._forecast(), publish(self.board, self.port), self._show())]
        for task in tasks:
            task.add_done_callback(lambda _: self.stop.set())
        await self.stop.wait()
        for task in tasks:
            task.cancel()
        for task in filter(None, (self.daemon, *tasks)):
            with suppress(asyncio.CancelledError):
                await task

    async def _forecast(self) -> None:
        """Start the daemon. While the models compile it runs a stand-in, and then relearns from its journal."""
        streams = {name: replace(stream, model={"kind": "level"}) for name, stream in self.config.streams.items()}
        stand_in = replace(self.config, streams=streams)
        compiled = asyncio.create_task(_compile(stand_in, self.config))
        began = time.process_time()
        while not (quick := compiled.done()) and time.process_time() - began < PATIENCE:
            await asyncio.sleep(0.02)
        first = self.config if quick else stand_in
        self.daemon = asyncio.create_task(run_daemon(first, self.stop, self.board, self.reloads))
        self.daemon.add_done_callback(lambda _: self.stop.set())
        if not quick:
            self.progress.print(COMPILING)
            await compiled
            self.reloads.put_nowait(lambda: self.config)
            self.progress.print("[green]Compiled. The full models take over.[/]\n")
        if self.browser and self.out.is_terminal and _has_desktop():
            in_thread(partial(webbrowser.open, self.dashboard))
        await self.stop.wait()

    async def _show(self) -> None:
        with self.progress.status("Learning the rigs…"):
            while not screen.is_live(self.board):
                await asyncio.sleep(0.05)
        with suppress(TimeoutError):
            async with asyncio.timeout(self.duration):
                await screen.follow(self.board, self.out)


async def _compile(*configs: Config) -> None:
    for config in configs:
        await in_thread(partial(precompile, config))


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
