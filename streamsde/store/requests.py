"""How a command asks the running daemon: by files in the state folder, so that it takes no port and no secret."""

import asyncio
import secrets
import shutil
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from streamsde.errors import StreamsdeError, UsageError
from streamsde.store.lock import is_locked

_FOLDER = "requests"
_OF_PROCESS = ("stop", "reload")  # these go to the process, which may be the supervisor of several daemons


class _Request(msgspec.Struct):
    verb: str
    arguments: dict[str, Any]


class _Answer(msgspec.Struct):
    result: Any = None
    error: str | None = None
    is_misuse: bool = False


class NotYet(Exception):
    """A handler cannot answer now, and is to be called again."""


def ask(folder: Path, verb: str, /, patience: float = 60.0, **arguments: Any) -> Any:
    """The result of the daemon's handler for `verb`, or its error. `folder` is a shard's own; see `folder_of`."""
    request = _inbox(folder, verb in _OF_PROCESS) / f"{time.time_ns()}-{secrets.token_hex(4)}.request"
    answer, deadline = request.with_suffix(".answer"), time.monotonic() + patience
    sent = False
    try:
        while not answer.exists():
            if not is_locked(folder):
                raise StreamsdeError(f"the daemon is not running in the state folder {folder}")
            if time.monotonic() > deadline:
                raise StreamsdeError(f"the daemon in {folder} has not answered for {patience:.0f} s; see its log")
            if not sent and request.parent.exists():  # a daemon that is starting has yet to make it
                _write(request, _Request(verb, arguments))
                sent = True
            time.sleep(0.02)
        reply = msgspec.msgpack.decode(answer.read_bytes(), type=_Answer)
    finally:
        for path in (request.with_suffix(".part"), request, answer):
            with suppress(OSError):
                path.unlink()
    if reply.error is not None:
        raise (UsageError if reply.is_misuse else StreamsdeError)(reply.error)
    return reply.result


def discard_requests(folder: Path) -> None:
    """What was asked of a daemon that has ended must not be done by the next, unasked."""
    shutil.rmtree(folder / _FOLDER, ignore_errors=True)


class Requests:
    """The daemon's side. A handler takes a request's arguments, and gives plain data or raises `StreamsdeError`.

    It may be a coroutine, and so take its time.
    """

    def __init__(self, folder: Path, of_process: bool = False) -> None:
        self._folder = _inbox(folder, of_process)
        self.handlers: dict[str, Callable[..., Any]] = {}
        self._under_way: set[asyncio.Task[None]] = set()

    def answer(self) -> None:
        with suppress(OSError):  # the disk is full, or the asker has given up
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            for path in sorted(self._folder.glob("*.request")):
                with suppress(NotYet):
                    answer = self._handle(path.read_bytes())
                    path.unlink()
                    if isinstance(answer.result, Coroutine):
                        task = asyncio.create_task(_answer_later(path.with_suffix(".answer"), answer.result))
                        self._under_way.add(task)
                        task.add_done_callback(self._under_way.discard)
                    else:
                        _write(path.with_suffix(".answer"), answer)

    def _handle(self, written: bytes) -> _Answer:
        try:
            request = msgspec.msgpack.decode(written, type=_Request)
            if request.verb not in self.handlers:
                raise StreamsdeError(f"the running daemon does not know the request {request.verb!r}; restart it")
            return _Answer(self.handlers[request.verb](**request.arguments))
        except NotYet:
            raise
        except Exception as error:  # no request may stop the daemon
            return _refusal(error)


async def _answer_later(path: Path, work: Coroutine[Any, Any, Any]) -> None:
    try:
        answer = _Answer(await work)
    except Exception as error:
        answer = _refusal(error)
    with suppress(OSError):
        _write(path, answer)


def _refusal(error: Exception) -> _Answer:
    if isinstance(error, StreamsdeError):
        return _Answer(error=str(error), is_misuse=isinstance(error, UsageError))
    return _Answer(error=f"the daemon could not do that: {error!r:.300}")


def _inbox(folder: Path, of_process: bool) -> Path:
    return folder / _FOLDER / "process" if of_process else folder / _FOLDER


def _write(path: Path, content: _Request | _Answer) -> None:
    """Readable by all who can enter the folder, since a command run as root asks a daemon that is not."""
    draft = path.with_suffix(".part")
    draft.write_bytes(msgspec.msgpack.encode(content, enc_hook=lambda value: value.tolist()))
    draft.chmod(0o644)
    draft.replace(path)
