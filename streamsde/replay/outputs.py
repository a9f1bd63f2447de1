"""Output files, which appear whole or not at all, and never take the place of an input."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from streamsde.errors import StreamsdeError, UsageError
from streamsde.store.drafts import discard_drafts, replacing

STANDARD = Path("-")  # standard input or output
_DATA_SUFFIXES = (".csv", ".tsv", ".dat", ".lvm", ".parquet", ".xlsx", ".xlsm", ".xls", ".ods", ".gz", ".toml")


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, what would destroy data or could not be written."""
    read = {_identity(path) for path in inputs if path.is_file()}
    written = set()
    for path in outputs:
        if path == STANDARD or _is_device(path):
            continue
        if _identity(path) in read:
            raise UsageError(f"{path} is an input, and would be overwritten; choose another name for the output")
        if path.is_file() and path.suffix.lower() in _DATA_SUFFIXES:
            raise UsageError(f"{path} exists, and its name is that of data; choose another name, or delete it first")
        if path.is_dir():
            raise UsageError(f"{path} is a folder; name a file in it")
        if not path.resolve().parent.is_dir():
            raise UsageError(f"cannot write {path}: there is no folder {path.parent}")
        if _identity(path) in written:
            raise UsageError(f"two results would be written to {path}; give them different names")
        written.add(_identity(path))


def _identity(path: Path) -> object:
    """The same through any link or spelling."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()


def _is_device(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device() or path.is_socket()


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """A failure to write names the output."""
    try:
        with _opened(path) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        name = "standard output" if path == STANDARD else path
        raise StreamsdeError(f"cannot write {name}: {error.strerror or error}") from error


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    if path == STANDARD:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif _is_device(path):
        with path.open("wb") as file:
            yield file
    else:
        try:
            with replacing(path.resolve()) as file:
                yield file
        finally:
            discard_drafts(path)
