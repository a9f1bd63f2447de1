"""Opens a file as a table, by what it holds and not by its name."""

import csv
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

from streamsde.errors import StreamsdeError, UsageError
from streamsde.ingest.files.delimited import Delimited
from streamsde.ingest.files.json_lines import JsonArray, JsonLines, is_remark
from streamsde.ingest.files.selection import Selection
from streamsde.ingest.files.table import HEAD_LINES, MAX_LINE, Lines, NoTable, Table, TextFile


def open_tables(path: Path, selection: Selection) -> list[Callable[[], Table]]:
    """How to open the file's one table, or that of each sheet which may be meant, the longest first."""
    with path.open("rb") as file:
        magic = file.read(4)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        from streamsde.ingest.files.workbook import open_sheets

        sheets = sorted(open_sheets(path, selection.sheet), key=lambda sheet: -len(sheet.rows))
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
    opening = next((line for line in filled if not is_remark(line)), "")
    if not opening.startswith("[{") and 2 * sum(line[0] == "{" and len(line) > 1 for line in filled) >= len(filled):
        return JsonLines(text, head)
    if opening in ("[", "{") or opening.startswith("[{"):
        array = JsonArray(text)
        return JsonLines(array, list(islice(array.lines(), HEAD_LINES)))
    table = Delimited(text, head, selection.decimal)
    table.sheet = sheet
    return table
