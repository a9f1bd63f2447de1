"""The lock that keeps a second daemon out of a state folder. The system drops it when its process ends."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import portalocker

from streamsde.errors import StreamsdeError

LOCK_FILE = "lock"
_WAITS = (0.0, 0.1, 0.5)  # seconds before each try, since `is_locked` takes the lock for a moment


@contextmanager
def holding_lock(folder: Path) -> Iterator[None]:
    try:
        (folder / LOCK_FILE).touch(0o600)
        file = (folder / LOCK_FILE).open("r+b")
    except OSError as error:
        raise StreamsdeError(f"cannot use the state folder {folder}: {error.strerror}") from error
    with file:
        if not any(_try_lock(file, portalocker.LOCK_EX, wait) for wait in _WAITS):
            raise StreamsdeError(f"another streamsde is running in the state folder {folder}; give each its own")
        yield


def is_locked(folder: Path) -> bool:
    """Whether a daemon runs in the folder."""
    try:
        with (folder / LOCK_FILE).open("rb") as file:
            return not _try_lock(file, portalocker.LOCK_SH)
    except FileNotFoundError:
        return False


def _try_lock(file: BinaryIO, kind: portalocker.LockFlags, wait: float = 0.0) -> bool:
    time.sleep(wait)
    try:
        portalocker.lock(file, kind | portalocker.LOCK_NB)
    except portalocker.AlreadyLocked:
        return False
    return True
