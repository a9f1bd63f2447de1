"""A file of any format, as named columns of text."""

import gzip
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, Protocol, TypeAlias, cast

from streamsde.errors import StreamsdeError, UsageError
from streamsde.ingest.files.notes import Notes
from streamsde.ingest.units import is_known_unit, usual_spelling

Row: TypeAlias = tuple[Any, ...]  # the cells asked for, then the line's number
Cells: TypeAlias = list[Sequence[Any]]  # the same for many rows, column by column

BROKEN = "\0"  # every cell of a row that could not be split into its columns
MAX_LINE = 1_000_000  # characters
HEAD_BYTES = 200_000
HEAD_LINES = 1000

_UNIT_IN_NAME = re.compile(r"[(\[]([^()\[\]]{1,20})[)\]]|(?:, | / | in | (?=[°%]))([^\s,(]{1,20})")


class NoTable(StreamsdeError):
    """There are no rows of numbers. Another sheet of a workbook may have some."""


class NoColumn(UsageError):
    """A column that is needed is not there. Another sheet of a workbook may have it."""


class Lines(Protocol):
    """A text file or a sheet."""

    share_read: float
    separator: str | None  # of cells, if it is known

    def lines(self) -> Iterator[str]: ...


class Table(ABC):
    """Can be read any number of times, in bounded memory."""

    names: list[str]
    units: Sequence[str] = ()  # of each column, from the rows under the names
    preamble = ""  # what stands above the names
    separator = ""
    sheet: str | None = None  # its name, in a workbook

    @abstractmethod
    def rows(self, columns: Sequence[int], notes: Notes) -> Iterator[Row]: ...

    def chunks(self, columns: Sequence[int], notes: Notes, size: int) -> Iterator[Cells]:
        """The same, up to `size` rows at a time."""
        return in_chunks(self.rows(columns, notes), size)

    @abstractmethod
    def share_read(self) -> float:
        """How far the latest `rows` has come, from 0 to 1."""

    def caption(self, column: int) -> str:
        """A column's name, and its unit if a row gives one."""
        unit = self.units[column] if self.units else ""
        return f"{self.names[column]} ({unit})" if unit else self.names[column]

    def unit(self, column: int) -> str | None:
        """From the row of units, or from a name such as `Temp (°C)`, `p [mbar]` or `Temp, °F (S/N 12)`."""
        in_name = (bracketed or after for bracketed, after in _UNIT_IN_NAME.findall(self.names[column]))
        written = (*self.units[column : column + 1], *map(str.strip, in_name))
        return next((usual_spelling(unit) for unit in written if unit and is_known_unit(unit)), None)


def in_chunks(rows: Iterator[Row], size: int) -> Iterator[Cells]:
    while chunk := list(zip(*islice(rows, size), strict=True)):
        yield list(chunk)


class TextFile:
    """The lines of a file, which may be compressed with gzip."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        import chardet

        self._path = path
        self.share_read = 0.0
        self.separator: str | None = None
        with self._open() as (_, data):
            head = data.read(HEAD_BYTES)
        likely = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
        self._encoding = encoding or chardet.detect(head, include_encodings=likely)["encoding"]

    def lines(self) -> Iterator[str]:
        size = self._path.stat().st_size
        with self._open() as (stored, data), io.TextIOWrapper(data, self._encoding, errors="replace") as text:
            unfinished = ""
            while block := text.read(HEAD_BYTES):
                self.share_read = stored.tell() / max(size, stored.tell())
                # A power cut leaves zero bytes in a log, and joining logs leaves their byte-order marks.
                *lines, unfinished = (unfinished + block.replace("\0", "").replace("\ufeff", "")).split("\n")
                if len(unfinished) > MAX_LINE:
                    raise StreamsdeError(f"a line is longer than the limit of {MAX_LINE:,} characters")
                yield from lines
            if unfinished:
                yield unfinished

    @contextmanager
    def _open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        with self._path.open("rb") as stored:
            compressed = stored.peek(2)[:2] == b"\x1f\x8b"
            yield stored, cast("IO[bytes]", gzip.GzipFile(fileobj=stored)) if compressed else stored
