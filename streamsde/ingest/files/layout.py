"""What a file's first rows show: which columns to read, and how their numbers and times are spelled."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from streamsde.errors import StreamsdeError, UsageError
from streamsde.ingest.files.cells import column_kind
from streamsde.ingest.files.columns import choose_columns
from streamsde.ingest.files.notes import Notes
from streamsde.ingest.files.numbers import Numbers, decimal_mark
from streamsde.ingest.files.selection import Selection
from streamsde.ingest.files.series import SeriesCheck, find_keys, selected_rows
from streamsde.ingest.files.table import BROKEN, Row, Table
from streamsde.ingest.files.times import TimeColumn, joined, stated_zone

CHUNK_ROWS = 2000
SAMPLE_ROWS = 300


class Layout:
    def __init__(self, table: Table, selection: Selection) -> None:
        self.table, self._selection = table, selection
        self._take_sample()
        self._fall_back_on_labview_interval()
        self.interval = self._selection.interval
        self.columns = columns = choose_columns(table, self._sample, self._selection)
        self._usual_mark = decimal_mark(chain.from_iterable(cells[:30] for cells in self._sample[:200]))
        self.numbers = [self._numbers(column) for column in columns.values + columns.inputs]
        stamps = joined([self._sample[column] for column in columns.time]) if columns.time else ()
        self.keys = find_keys(table.names, self._sample, stamps, columns)
        self.series_check().add([self._sample[key] for key in self.keys], stamps)
        self.time = self._time(stamps) if columns.time else None
        if self.time and columns.ignored:  # an export, whose order is that of arrival
            self.time.newest_first = False

    def chunks(self, columns: Sequence[int], notes: Notes) -> Iterator[list[Row]]:
        """The selected rows in the file's order, as a tuple of cells for each column, and one of line numbers."""
        rows = self._rows(columns, notes)
        while chunk := list(zip(*islice(rows, CHUNK_ROWS), strict=True)):
            yield chunk

    def series_check(self) -> SeriesCheck:
        return SeriesCheck([self.table.names[key] for key in self.keys], self._rows(self.keys, Notes()))

    def _rows(self, columns: Sequence[int], notes: Notes) -> Iterator[Row]:
        return selected_rows(self.table, columns, self._selection.where, notes)

    def _take_sample(self) -> None:
        width = len(self.table.names)
        rows = (row[:-1] for row in self._rows(range(width), Notes()) if row[0] != BROKEN)
        self._sample: list[Sequence[str]] = [*zip(*islice(rows, min(SAMPLE_ROWS, 100_000 // width)), strict=True)]
        if not self._sample:
            raise StreamsdeError("it holds no rows of numbers")

    def _fall_back_on_labview_interval(self) -> None:
        """LabVIEW can leave its time column empty, and give the step above the table."""
        step = re.search(r"^Delta_X[\t,]+(\d+[.,]\d+(?:E[+-]\d+)?)", self.table.preamble, re.MULTILINE)
        if step and self.table.names[0] == "X_Value" and column_kind(self._sample[0][:3]) == "empty":
            selection = self._selection
            interval = selection.interval or float(step[1].replace(",", "."))
            self._selection = replace(selection, interval=interval, where=(*selection.where, ("1", "")))
            self._take_sample()

    def _numbers(self, column: int) -> Numbers:
        cells = self._sample[column]
        mark = self._selection.decimal or decimal_mark(cells) or self._usual_mark
        if not mark and self.table.separator == ";":  # as is usual where commas mark decimals
            dotted = next((cell for cell in cells if "." in cell), None)
            if dotted and any(re.fullmatch(r"-?\d{3}", cell.strip()) for cell in cells):
                raise UsageError(
                    f"in {dotted!r}, the point may mark decimals or thousands; give --decimal . or --decimal ,"
                )
            mark = "," if any("," in cell for cell in cells) else None
        return Numbers(self.table.names[column], mark)

    def _time(self, stamps: Sequence[str]) -> TimeColumn:
        columns = self.columns.time
        caption = " ".join(map(self.table.caption, columns))
        every_stamp = chain.from_iterable(joined(chunk[:-1]) for chunk in self.chunks(columns, Notes()))
        zone = self._selection.timezone or stated_zone(caption, self.table.preamble)
        return TimeColumn(caption, stamps, every_stamp, self._numbers(columns[0]), zone, self._selection)
