"""What a file's first rows show: which columns to read, and how their numbers and times are spelled."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from streamsde.errors import StreamsdeError, UsageError
from streamsde.ingest.files.cells import column_kind
from streamsde.ingest.files.columns import choose_columns, listed, matches
from streamsde.ingest.files.formats import open_tables
from streamsde.ingest.files.notes import Notes
from streamsde.ingest.files.numbers import Numbers, decimal_mark
from streamsde.ingest.files.selection import Selection
from streamsde.ingest.files.series import SeriesCheck, find_keys, naming_series, selected_rows
from streamsde.ingest.files.table import BROKEN, Cells, NoColumn, NoTable, Row, Table, in_chunks
from streamsde.ingest.files.times import TimeColumn, joined, stated_zone

CHUNK_ROWS = 2000
SAMPLE_ROWS = 300


def find_layout(path: Path, selection: Selection) -> "Layout":
    """Of a workbook, that of the only sheet which has the columns."""
    found: dict[str, Layout | StreamsdeError] = {}
    absences: list[StreamsdeError] = []
    for open_table in open_tables(path, selection):
        table = None
        try:
            table = open_table()
            found[table.sheet or ""] = Layout(table, naming_series(selection, table.names))
        except (NoTable, NoColumn) as error:
            absences.append(error)
        except StreamsdeError as error:
            if not table:
                raise
            found[table.sheet or ""] = error
    if len(found) > 1:
        raise UsageError(f"several sheets hold readings; choose one with --sheet: {listed(sorted(found))}")
    outcome = next(chain(found.values(), absences), NoTable("it has no visible sheet"))
    if isinstance(outcome, StreamsdeError):
        raise outcome
    return outcome


class Layout:
    def __init__(self, table: Table, selection: Selection) -> None:
        self.table, self.selection = table, selection
        asked = selection.inputs or ()
        # Inputs that are other series of a long export, by their place among the inputs.
        self.input_series = {n: name for n, name in enumerate(asked) if "=" in name and not matches(name, table.names)}
        beside = [n for n in range(len(asked)) if n not in self.input_series]
        self._selection = replace(selection, inputs=selection.inputs and tuple(asked[n] for n in beside))
        self._take_sample()
        self._fall_back_on_labview_interval()
        self.interval = self._selection.interval
        self.columns = columns = choose_columns(table, self._sample, self._selection)
        self._usual_mark = decimal_mark(chain.from_iterable(cells[:30] for cells in self._sample[:200]))
        self._marks: dict[int, str | None] = {}
        value_units, input_units = dict(enumerate(selection.units)), dict(enumerate(selection.input_units))
        self.numbers = [self.numbers_of(column, value_units.get(n)) for n, column in enumerate(columns.values)]
        self.numbers += [self.numbers_of(c, input_units.get(n)) for n, c in zip(beside, columns.inputs, strict=False)]
        self.numbers += map(self.numbers_of, columns.inputs[len(beside) :])  # those of an export
        stamps = joined([self._sample[column] for column in columns.time]) if columns.time else ()
        self.keys = find_keys(table.names, self._sample, stamps, columns)
        if not selection.all_series:
            self.series_check().add([self._sample[key] for key in self.keys], stamps)
            units = self._sample[columns.unit[0]] if columns.unit else ()
            for numbers, column in zip(self.numbers, columns.values, strict=False):  # which settles their units
                numbers.read(self._sample[column], range(len(self._sample[column])), Notes(), units)
        self.time = self._time(stamps) if columns.time else None
        if self.time and columns.ignored:  # an export, whose order is that of arrival
            self.time.newest_first = False

    def chunks(self, columns: Sequence[int], notes: Notes, size: int = CHUNK_ROWS) -> Iterator[Cells]:
        """The selected rows in the file's order, as the cells of each column, and then the line numbers."""
        if self._selection.where:
            return in_chunks(self._rows(columns, notes), size)
        return self.table.chunks(columns, notes, size)

    def series_name(self) -> str:
        """What a long export calls the series of its first row. Empty for any other file."""
        keys = sorted(self.keys, key=lambda key: self.table.names[key] != "_field")
        return self._sample[keys[0]][0].strip() if keys else ""

    def series_check(self) -> SeriesCheck:
        return SeriesCheck([self.table.names[key] for key in self.keys], self._rows(self.keys, Notes()))

    def _rows(self, columns: Sequence[int], notes: Notes) -> Iterator[Row]:
        return selected_rows(self.table, columns, self._selection.where, notes)

    def _take_sample(self) -> None:
        width = len(self.table.names)
        rows = (row[:-1] for row in self._rows(range(width), Notes()) if row[0] != BROKEN)
        self._sample: list[Sequence[str]] = [*zip(*islice(rows, min(SAMPLE_ROWS, 100_000 // width)), strict=True)]
        if not self._sample:
            raise NoTable("it holds no rows of numbers")

    def _fall_back_on_labview_interval(self) -> None:
        """LabVIEW can leave its time column empty, and give the step above the table."""
        step = re.search(r"^Delta_X[\t,]+(\d+[.,]\d+(?:E[+-]\d+)?)", self.table.preamble, re.MULTILINE)
        if step and self.table.names[0] == "X_Value" and column_kind(self._sample[0][:3]) == "empty":
            selection = self._selection
            interval = selection.interval or float(step[1].replace(",", "."))
            self._selection = replace(selection, interval=interval, where=(*selection.where, ("1", "")))
            self._take_sample()

    def numbers_of(self, column: int, wanted_unit: str | None = None) -> Numbers:
        """A new reader of a column's numbers."""
        if column not in self._marks:
            self._marks[column] = self._decimal_mark(column)
        return Numbers(self.table.names[column], self._marks[column], self.table.unit(column), wanted_unit)

    def _decimal_mark(self, column: int) -> str | None:
        cells = self._sample[column]
        mark = self._selection.decimal or decimal_mark(cells) or self._usual_mark
        if not mark and self.table.separator == ";":  # as is usual where commas mark decimals
            dotted = next((cell for cell in cells if "." in cell), None)
            if dotted and any(re.fullmatch(r"-?\d{3}", cell.strip()) for cell in cells):
                raise UsageError(
                    f"in {dotted!r}, the point may mark decimals or thousands; give --decimal . or --decimal ,"
                )
            mark = "," if any("," in cell for cell in cells) else None
        return mark

    def _time(self, stamps: Sequence[str]) -> TimeColumn:
        columns = self.columns.time
        caption = " ".join(map(self.table.caption, columns))
        every_stamp = chain.from_iterable(joined(chunk[:-1]) for chunk in self.chunks(columns, Notes()))
        zone = self._selection.timezone or stated_zone(caption, self.table.preamble)
        return TimeColumn(
            caption, stamps, every_stamp, self.numbers_of(columns[0]), zone, self._selection, bool(self.table.sheet)
        )
