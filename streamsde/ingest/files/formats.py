"""Opens a file as a table, by what it holds and not by its name. JSON Lines is read here."""

import csv
import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from streamsde.errors import StreamsdeError, UsageError
from streamsde.ingest.files.delimited import Delimited
from streamsde.ingest.files.notes import Notes
from streamsde.ingest.files.selection import Selection
from streamsde.ingest.files.table import BROKEN, HEAD_LINES, MAX_LINE, Lines, NoTable, Row, Table, TextFile

MAX_DEPTH = 32


def open_tables(path: Path, selection: Selection) -> list[Callable[[], Table]]:
    """How to open the file's one table, or that of each sheet which may be meant, the longest first."""
    with path.open("rb") as file:
        magic = file.read(4)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        from streamsde.ingest.files.workbook import open_sheets

        sheets = sorted(open_sheets(path, selection.sheet), key=lambda sheet: -sheet.height)
        return [partial(_text_table, sheet, selection, sheet.name) for sheet in sheets]
    if selection.sheet:
        raise UsageError("it is not a workbook, and has no sheets; leave out --sheet")
    if magic == b"PAR1":
        from streamsde.ingest.files.parquet import Parquet

        return [partial(Parquet, path)]
    return [partial(_text_table, TextFile(path, selection.encoding), selection)]


@contextmanager
def naming_file(label: str) -> Iterator[None]:
    """Every error in reading a file is one that names it."""
    try:
        yield
    except StreamsdeError as error:
        raise type(error)(f"{label}: {error}") from error
    except csv.Error as error:
        raise StreamsdeError(f"{label}: a quote is never closed, or a cell is too long: {error}") from error
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise StreamsdeError(f"cannot read {label}: {getattr(error, 'strerror', None) or error}") from error


def _text_table(text: Lines, selection: Selection, sheet: str | None = None) -> Table:
    budget = MAX_LINE
    head = []
    for line in islice(text.lines(), HEAD_LINES):
        head.append(line)
        if (budget := budget - len(line)) < 0:
            break
    filled = [line.strip() for line in head if line.strip()]
    if not filled:
        raise NoTable("it is empty")
    if 2 * sum(line.startswith("{") and len(line) > 1 for line in filled) >= len(filled):
        return JsonLines(text, head)
    if filled[0] in ("[", "{") or filled[0].startswith("[{"):
        raise StreamsdeError("it is one JSON document; write one object a line, as `jq -c '.[]'` does")
    table = Delimited(text, head, selection.decimal)
    table.sheet = sheet
    return table


class JsonLines(Table):
    """One object a line. A nested field is named like `sensor.temperature`."""

    def __init__(self, file: Lines, head: list[str]) -> None:
        self._file = file
        self.names = list({name: None for line in head for name in _fields(line) or ()})
        if not self.names:
            raise StreamsdeError("its lines are not JSON objects")

    def rows(self, columns: Sequence[int], notes: Notes) -> Iterator[Row]:
        names = [self.names[column] for column in columns]
        for number, line in enumerate(self._file.lines(), 1):
            if (fields := _fields(line)) is not None:
                yield *(_text(fields.get(name, "")) for name in names), number
            elif line.strip("[] \t"):
                notes.add("lines that are not JSON objects", number, line)
                yield *(BROKEN for _ in names), number

    def share_read(self) -> float:
        return self._file.share_read


def _fields(line: str) -> dict[str, Any] | None:
    try:
        fields = json.loads(line.rstrip(", \t"))  # which takes the NaN that Python writes
    except (ValueError, RecursionError):
        return None
    return dict(_flatten(fields, "", MAX_DEPTH)) if isinstance(fields, dict) else None


def _flatten(fields: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, dict) and depth:
            yield from _flatten(value, f"{prefix}{name}.", depth - 1)
        else:
            yield prefix + name, value


def _text(value: Any) -> str:
    return "nan" if value is None else str(value)
