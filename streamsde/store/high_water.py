"""A note outside the database of how far it has come, by which lost commits are noticed and a `seq` never repeats.

SQLite takes a damaged end of its log for a write that was cut short, and drops it without a word. The note is written
after each commit and is not synced, so it is never ahead of a sound database.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct, msgpack

from streamsde.store.database import Damaged, seal, unseal

FILE = "high_water"
_LENGTH = 4  # bytes that give the note's length, since it is written in place


class Mark(Struct, array_like=True):
    commits: int = 0
    seq: int = 0  # the highest that the broker has confirmed, of any stream
    client: list[Any] | None = None  # the database's record of the client id


def read_mark(folder: Path) -> Mark:
    try:
        data = (folder / FILE).read_bytes()
        return msgpack.decode(unseal(data[_LENGTH : _LENGTH + int.from_bytes(data[:_LENGTH])]), type=Mark)
    except (OSError, Damaged, ValueError):
        return Mark()


class HighWater:
    def __init__(self, folder: Path, client: list[Any] | None) -> None:
        self._path, self._client = folder / FILE, client
        self.seq = read_mark(folder).seq

    def note(self, commits: int, seq: int) -> None:
        self.seq = max(self.seq, seq)
        data = seal(msgpack.encode(Mark(commits, self.seq, self._client)))
        with suppress(OSError):
            descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600)
            try:
                os.write(descriptor, len(data).to_bytes(_LENGTH) + data)
            finally:
                os.close(descriptor)
