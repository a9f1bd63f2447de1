"""The supervisor's end of a worker. Threads wait on its pipes, since Windows' selector loop cannot."""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from streamsde.daemon.shards.worker import STOPPING
from streamsde.daemon.threads import in_thread


class WorkerProcess:
    """It runs in a process group of its own, so that a terminal's signals go to the supervisor alone."""

    def __init__(self, *arguments: str) -> None:
        environment = {name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "streamsde.daemon.shards.worker", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment | {"PYTHONIOENCODING": "utf-8"},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self._process.stdin
        assert self._process.stdout
        self._orders, self._updates = self._process.stdin, self._process.stdout
        self._sender = ThreadPoolExecutor(1)  # which keeps the orders in order
        self.pid, self.kill = self._process.pid, self._process.kill

    def send(self, orders: bytes) -> None:
        """What a worker that has ended does not take is dropped."""
        self._sender.submit(self._orders.write, orders)
        self._sender.submit(self._orders.flush)

    async def receive(self) -> bytes:
        """The next update, or nothing once the worker has gone."""
        return await in_thread(self._read)

    def _read(self) -> bytes:
        size = int.from_bytes(self._updates.read(4))
        update = self._updates.read(size)
        return update if len(update) == size else b""

    async def stop(self) -> int:
        """Tell it to stop and wait for its exit status, even if cancelled meanwhile."""
        self._sender.submit(self._orders.close)
        self._sender.shutdown(wait=False)
        killing, ended = asyncio.get_running_loop().call_later(STOPPING, self.kill), in_thread(self._wait)
        try:
            return await asyncio.shield(ended)
        except asyncio.CancelledError:
            await ended
            raise
        finally:
            killing.cancel()

    def _wait(self) -> int:
        with self._updates:
            self._updates.read()
        return self._process.wait()
