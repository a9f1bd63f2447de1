"""CSV, TSV and their like: finds the separator, and gives the rows of the table."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from streamsde.ingest.files.cells import DATA, TIMES, kind_of
from streamsde.ingest.files.header import Header, find_header, is_setting, names_in
from streamsde.ingest.files.notes import Notes
from streamsde.ingest.files.table import BROKEN, Cells, Lines, Row, Table

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = "\t;|, "  # the later ones also turn up inside cells
_ROWS_AT_ONCE = 500
_CELLS_AT_ONCE = 100_000
_ABSENT = -2  # the place of an empty cell after each row, for a column that a later table lacks
_COMMENT = re.compile(r"```|#(?![A-Z/0]+[!?]?$)")  # a spreadsheet's #N/A is no comment


class Delimited(Table):
    def __init__(self, file: Lines, head: list[str], decimal: str | None) -> None:
        self._file = file
        settings = {number for number, line in enumerate(head) if is_setting(line)}
        self.separator = file.separator or _find_separator([line for n, line in enumerate(head) if n not in settings])
        rows = [next(_split([line], self.separator), []) for line in head]
        self._header = header = find_header(rows, settings, self.separator, decimal)
        self._strays = [(line, head[line - 1]) for line in header.strays]
        self.preamble = "\n".join(head[: header.line])
        self.names = [name or str(number) for number, name in enumerate(header.names, 1)]
        self.units = header.units

    def rows(self, columns: Sequence[int], notes: Notes) -> Iterator[Row]:
        return chain.from_iterable(zip(*chunk, strict=True) for chunk in self.chunks(columns, notes, _ROWS_AT_ONCE))

    def chunks(self, columns: Sequence[int], notes: Notes, size: int) -> Iterator[Cells]:
        for stray in self._strays:
            notes.add("rows above the header, skipped", *stray)
        splitter = _Splitter(self._header, self.separator, columns, notes)
        lines = islice(self._file.lines(), self._header.start, None)
        size = max(1, min(size, _CELLS_AT_ONCE // len(self.names)))
        while block := list(islice(lines, size)):
            if chunk := splitter.split_regular(block) or list(zip(*splitter.split(block, lines), strict=True)):
                yield chunk

    def share_read(self) -> float:
        return self._file.share_read


class _Splitter:
    """Splits one pass over a table into the chosen columns. A later header may put those in other places."""

    def __init__(self, header: Header, separator: str, columns: Sequence[int], notes: Notes) -> None:
        self._header, self._separator, self._columns, self._notes = header, separator, columns, notes
        self._key_name = header.names[header.key] or None
        self._lines_read = header.start
        self._follow(header.names)

    def split_regular(self, block: list[str]) -> Cells | None:
        """All lines at once, which is several times as fast. None if any may be more than a plain row."""
        separator, width = self._separator, len(self._names)
        text = separator.join(block)
        if separator == " " or '"' in text or "#" in text or separator + " " in text or _ABSENT in self._places:
            return None
        if set(map(str.count, block, repeat(separator))) != {width - 1}:
            return None
        cells = text.split(separator)
        keys = cells[self._key :: width]
        if "" in keys or self._key_name in keys:
            return None
        first, self._lines_read = self._lines_read + 1, self._lines_read + len(block)
        return [*(cells[place::width] for place in self._places), range(first, first + len(block))]

    def split(self, block: list[str], following: Iterator[str]) -> Iterator[Row]:
        """Row by row. The last may run on into the `following` lines, inside quotes."""
        reader, above = _split(chain(block, following), self._separator), self._lines_read
        row: list[Any] | None
        while reader.line_num < len(block) and (row := next(reader, None)) is not None:
            line, self._lines_read = self._lines_read + 1, above + reader.line_num
            if self._lines_read > line:
                self._note("rows that run on over several lines, inside quotes", line, row)
            key = row[self._key] if len(row) == len(self._names) else ""
            if not key.strip() or key == self._key_name or row[0].startswith("#"):
                row = self._irregular(row, line)
            if row:
                yield self._pick([*row, "", line])

    def _irregular(self, row: list[str], line: int) -> list[str] | None:
        """The row with a cell for each column, or None if it is no row of data."""
        if not "".join(row).strip():
            return None
        names, width = names_in(row, self._separator), len(self._names)
        if names == self._header.written or self._key_name in names:
            self._follow(self._header.names if names == self._header.written else names)
            return None
        is_dated = self._key < len(row) and kind_of(row[self._key]) in TIMES
        if _COMMENT.match(row[0]) and not (len(row) == width and is_dated):
            self._note("comment lines skipped", line, row)
            return None
        if is_setting(self._separator.join(row)) and not is_dated:
            self._note("lines of settings skipped", line, row)
            return None
        if "".join(row[width:]).strip():
            self._note("rows with more cells than there are columns", line, row)
            return [BROKEN] * width
        return row + [""] * (width - len(row))

    def _follow(self, names: list[str]) -> None:
        """Read the next rows as those of a table with these columns."""
        first, self._names = self._header.names, names
        if names == first:
            self._key, self._places = self._header.key, list(self._columns)
        else:
            self._key = names.index(first[self._header.key])
            self._places = [names.index(first[n]) if first[n] in names else _ABSENT for n in self._columns]
        self._pick = itemgetter(*self._places, -1)

    def _note(self, trouble: str, line: int, row: list[str]) -> None:
        self._notes.add(trouble, line, self._separator.join(row))


def _split(lines: Iterable[str], separator: str) -> "Reader":
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _find_separator(head: list[str]) -> str:
    """The first that splits the last lines into numbers and times about as well as any."""
    lines = [line for line in head if any(map(str.isdigit, line))][-30:]

    def score(separator: str) -> int:
        rows = (next(_split([line], separator), []) for line in lines)
        return sum(min(2, sum(kind_of(cell) in DATA for cell in row[:50])) for row in rows if len(row) > 1)

    scores = {separator: score(separator) for separator in SEPARATORS}
    best = max(scores.values())
    return next(separator for separator in SEPARATORS if 2 * scores[separator] >= best)
