"""Runs a file's reader in a child process. On a damaged file, a library in Rust may abort the process that it is in."""

import marshal
import subprocess
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

from streamsde.errors import StreamsdeError, UsageError


def isolated(read: Callable[..., Iterator[Any]], *arguments: Any, damaged: str) -> Iterator[Any]:
    """The plain data that `read(*arguments)` yields. Any failure but a `StreamsdeError` is told as `damaged`."""
    command = [sys.executable, "-P", "-m", __name__, read.__module__, read.__name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        assert child.stdin
        assert child.stdout
        try:
            child.stdin.write(marshal.dumps(arguments))
            child.stdin.close()
            while size := int.from_bytes(child.stdout.read(8)):
                kind, item = marshal.loads(child.stdout.read(size))
                if kind == "end":
                    return
                if kind == "failure":
                    raise StreamsdeError(f"{damaged}: {item}")
                if kind != "item":
                    raise UsageError(item) if kind == "usage" else StreamsdeError(item)
                yield item
            raise StreamsdeError(f"{damaged}, or too large for the memory")
        finally:
            child.kill()


def _send(kind: str, item: Any = None) -> None:
    data = marshal.dumps((kind, item))
    sys.stdout.buffer.write(len(data).to_bytes(8) + data)
    sys.stdout.buffer.flush()


def _serve(module: str, function: str) -> None:
    try:
        for item in getattr(import_module(module), function)(*marshal.loads(sys.stdin.buffer.read())):
            _send("item", item)
    except StreamsdeError as error:
        _send("usage" if isinstance(error, UsageError) else "refusal", str(error))
    except BaseException as error:  # Rust's panics are no `Exception`
        _send("failure", str(error).rpartition("`Err` value: ")[2][:200])
    else:
        _send("end")


if __name__ == "__main__":
    _serve(*sys.argv[1:])
