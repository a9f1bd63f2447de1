"""Every series of a file in one pass: each column of a wide file, or each entity or field of a long export."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from streamsde.arrays import Vector
from streamsde.ingest.files.columns import VALUE_NAMES
from streamsde.ingest.files.formats import naming_file
from streamsde.ingest.files.layout import find_layout
from streamsde.ingest.files.notes import Notes
from streamsde.ingest.files.numbers import Numbers
from streamsde.ingest.files.selection import Selection
from streamsde.ingest.files.table import BROKEN
from streamsde.ingest.files.times import joined

_CHUNK_ROWS = 10_000  # enough for many rows of each series, where the series take turns

Labels = dict[str, str]
T = TypeVar("T")


@dataclass(frozen=True)
class Piece:
    """Some rows of one series, in the file's order. A value that is missing or malformed is NaN."""

    labels: Labels  # by column, the texts that tell this series from the others; none in a wide file
    column: str
    name: str  # what the readings are of: the column, or else the entity or field
    unit: str | None
    time: Vector
    values: Vector


class AllSeries:
    """`units` gives the unit to convert a series to, from its labels and its column."""

    def __init__(
        self,
        path: Path,
        selection: Selection,
        label: str | None = None,
        units: Callable[[Labels, str], str | None] = lambda labels, column: None,
    ) -> None:
        self.label, self._units = label or str(path), units
        self.notes = Notes()
        with naming_file(self.label):
            self._layout = layout = find_layout(path, replace(selection, inputs=(), all_series=True))
        self.zone = layout.time.zone if layout.time else None
        self.spelling = layout.time.describe() if layout.time else f"a row every {layout.interval:g} s"
        names = layout.table.names
        self._keys = [key for key in layout.keys if names[key] != "table"]  # InfluxDB's number for a series
        if "_field" in names and "_measurement" in names:  # its tags follow these two
            tags = range(max(names.index("_field"), names.index("_measurement")) + 1, len(names))
            self._keys += [
                tag for tag in tags if tag not in (*self._keys, *layout.columns.values, *layout.columns.time)
            ]

    @property
    def share_read(self) -> float:
        return self._layout.table.share_read()

    def __iter__(self) -> Iterator[Piece]:
        self.notes = Notes()
        with naming_file(self.label):
            yield from self._read()

    def _read(self) -> Iterator[Piece]:
        layout, columns, names = self._layout, self._layout.columns, self._layout.table.names
        groups = (columns.values, columns.time, self._keys, columns.unit, columns.ignored)
        read_times, count = layout.time and layout.time.reader(), 0
        readers: dict[tuple[tuple[str, ...], int], Numbers] = {}
        for *cells, lines in layout.chunks([n for group in groups for n in group], self.notes, _CHUNK_ROWS):
            remaining = iter(cells)
            value_cells, time_cells, keys, unit_cells, ignored = (
                list(islice(remaining, len(group))) for group in groups
            )
            if read_times:
                time = read_times(stamps := joined(time_cells))
                for row in np.flatnonzero(~np.isfinite(time)).tolist():
                    if value_cells[0][row] != BROKEN:
                        self.notes.add("rows without a readable time", lines[row], stamps[row])
            else:
                time = np.multiply(range(count, count := count + len(lines)), layout.interval or 1, dtype=float)
            wanted = np.isfinite(time)
            for words in ignored:  # of an export
                wanted &= np.isin(words, ("", "set_back"))
            for key, rows in _rows_by_key(keys, np.flatnonzero(wanted).tolist()).items():
                labels = {names[column]: text.strip() for column, text in zip(self._keys, key, strict=True)}
                for column, texts in zip(columns.values, value_cells, strict=True):
                    # In a wide file, an empty cell says that the row is about another sensor.
                    own = [row for row in rows if texts[row].strip()] if len(value_cells) > 1 else rows
                    if not own or BROKEN in key:
                        continue
                    if (key, column) not in readers:
                        readers[key, column] = layout.numbers_of(column, self._units(labels, names[column]))
                    numbers = readers[key, column]
                    units = _picked(unit_cells[0], own) if unit_cells else ()
                    values, _ = numbers.read(_picked(texts, own), _picked(lines, own), self.notes, units)
                    yield Piece(
                        labels,
                        names[column],
                        _name(labels, names[column]),
                        numbers.unit,
                        time[own] if len(own) < len(time) else time,
                        values,
                    )


def _rows_by_key(keys: Sequence[Sequence[str]], rows: list[int]) -> dict[tuple[str, ...], list[int]]:
    if all(column.count(column[0]) == len(column) for column in keys):
        return {tuple(column[0] for column in keys): rows}
    found, of_row = defaultdict(list), list(zip(*keys, strict=True))
    for row in rows:
        found[of_row[row]].append(row)
    return found


def _picked(cells: Sequence[T], rows: list[int]) -> Sequence[T]:
    return cells if len(rows) == len(cells) else [cells[row] for row in rows]


def _name(labels: Labels, column: str) -> str:
    if not labels or column.lower() not in VALUE_NAMES:
        return column
    return labels.get("_field") or next(iter(labels.values()))
