"""Has another process make machine code, while this one translates the next kernel."""

import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue

from streamsde.compiled import backend

_IDLE = 1.0  # seconds without work, after which the other process ends

_jobs: SimpleQueue["Job"] = SimpleQueue()
_serving = threading.Lock()


class Job:
    """One kernel's machine code. It is the same whichever process makes it."""

    def __init__(self, bitcode: bytes, target: backend.Target) -> None:
        self._order, self._future = (bitcode, target), Future[bytes | None]()
        if (os.cpu_count() or 1) > 1:
            _jobs.put(self)
            if _serving.acquire(blocking=False):
                threading.Thread(target=_serve, name="compiler", daemon=True).start()

    def result(self) -> bytes:
        """It is made here if the other process has not begun it, or has failed."""
        code = None if self._future.cancel() else self._future.result()
        return code or backend.object_code(*self._order)

    def give_to(self, helper: subprocess.Popen[bytes]) -> None:
        assert helper.stdin
        assert helper.stdout
        if self._future.set_running_or_notify_cancel():
            code = None
            try:
                pickle.dump(self._order, helper.stdin)
                helper.stdin.flush()
                code = pickle.load(helper.stdout)
            finally:
                self._future.set_result(code)


def _serve() -> None:
    command, pipe = [sys.executable, "-P", backend.__file__], subprocess.PIPE
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}  # for the same llvmlite
    try:
        with (
            suppress(Empty, OSError, EOFError, pickle.UnpicklingError),
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment) as helper,
        ):
            while True:
                _jobs.get(timeout=_IDLE).give_to(helper)
    finally:
        _serving.release()
