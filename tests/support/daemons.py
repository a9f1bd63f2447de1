"""The daemon against a real broker: in a thread, which starts at once, or as the process that users run."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from streamsde.config.file import load_config
from streamsde.daemon import run_daemon
from streamsde.daemon.event_loop import run_loop
from streamsde.store.requests import ask
from streamsde.store.shards import Shard
from streamsde.web.board import Board
from support.broker import wait_for
from support.systems import WINDOWS

COMMAND = [sys.executable, "-m", "streamsde"]
PRESENCE = "streamsde/_daemon/"


def write_config(folder, url, rest, broker=""):
    path = folder / "streamsde.toml"
    path.write_text(f'[broker]\nurl = "{url}"\n{broker}\n[web]\nlisten = "off"\n{rest}', encoding="utf-8")
    return path


def presence(client):
    """All that daemons have said of themselves."""
    return [word.decode() for topic in list(client.heard) if topic.startswith(PRESENCE) for word in client.heard[topic]]


class InThread:
    """Given a client that hears the presence topic, it starts and stops in step with that."""

    def __init__(self, config, client=None):
        self.config, self.client, self.board = load_config(config), client, Board()

    def __enter__(self):
        begun, before = threading.Event(), presence(self.client).count("online") if self.client else 0

        async def run():
            self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
            begun.set()
            await run_daemon(self.config, self._stop, self.board)

        self._pool = ThreadPoolExecutor(1)
        self.result = self._pool.submit(lambda: run_loop(run()))
        begun.wait()
        try:
            if self.client:
                wait_for(lambda: presence(self.client).count("online") > before or self.result.done(), 300)
        except AssertionError:
            self.__exit__()
            raise
        if self.result.done():
            self.result.result()
        return self

    def problem(self, words):
        return wait_for(lambda: words in (self.board.problem or "") and self.board.problem, 20)

    def __exit__(self, *error):
        if not self.result.done():
            self._loop.call_soon_threadsafe(self._stop.set)
        self._pool.shutdown()
        self.result.result()


class Process(subprocess.Popen):
    def __init__(self, folder, *arguments, command=COMMAND, **environment):
        self._log, self._state = folder / "daemon.log", folder / "state"
        if "--shard" in arguments:
            self._state = Shard(*map(int, arguments[arguments.index("--shard") + 1].split("/"))).folder(self._state)
        with self._log.open("ab") as log:
            self._start = log.tell()
            super().__init__([*command, "run", *arguments], stderr=log, cwd=folder, env=os.environ | environment)

    def stop(self):
        """Windows has no signals, so there it is asked as `streamsde stop` does."""
        ask(self._state, "stop") if WINDOWS else self.terminate()

    def reload(self):
        ask(self._state, "reload") if WINDOWS else self.send_signal(signal.SIGHUP)

    def log(self):
        return self._log.read_bytes()[self._start :].decode()

    def says(self, words, timeout=300):
        wait_for(lambda: words in self.log() or self.poll() is not None, timeout)
        assert words in self.log(), self.log()

    def __exit__(self, *error):
        self.kill()
        self.wait()


class Systemd(socket.socket):
    """Hears a service's notifications in systemd's place."""

    def __init__(self, address, timeout=60):
        super().__init__(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.bind(address)
        self.settimeout(timeout)

    def wait_for(self, state):
        while state not in self.recv(4096).decode().split("\n"):
            pass


@contextmanager
def daemon(broker, *arguments):
    """A client that hears a daemon which is ready. The daemon is killed afterwards."""
    client = broker.client("streamsde/#")
    with subprocess.Popen([*COMMAND, "run", "--web", "off", "--broker", broker.url, *arguments]) as process:
        try:
            wait_for(lambda: presence(client)[-1:] == ["online"], timeout=300)
            yield client
        finally:
            process.kill()
    wait_for(lambda: presence(client)[-1:] == ["offline"])


def replay(file, *arguments):
    """The predictions of `streamsde replay`."""
    from streamsde.cli import main

    out = file.with_suffix(".jsonl")
    assert main(["replay", str(file), *map(str, arguments), "--out", str(out)]) == 0
    return [json.loads(line) for line in out.read_text().splitlines()]


@contextmanager
def serving(handle):
    """A port on loopback whose connections go to a coroutine."""
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(handle, "127.0.0.1", 0))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
        for task in (tasks := asyncio.all_tasks(loop)):
            task.cancel()
        loop.run_until_complete(asyncio.wait([*tasks, loop.create_task(asyncio.sleep(0))]))
        loop.close()


def relay(port, up=lambda data: data, down=lambda data: data):
    """Stands between the daemon and the broker, and passes on what the two functions make of the bytes."""

    async def pump(reader, writer, change):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(change(data))
        writer.close()

    async def handle(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(pump(reader, far_writer, up), pump(far_reader, writer, down))

    return serving(handle)
