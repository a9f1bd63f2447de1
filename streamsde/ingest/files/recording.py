"""One stream's readings in a file, in chunks, oldest first."""

import marshal
import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from streamsde.arrays import Matrix
from streamsde.engine.messages import Fate
from streamsde.errors import UsageError
from streamsde.ingest.files.columns import VALUE_NAMES, find
from streamsde.ingest.files.formats import naming_file
from streamsde.ingest.files.inputs import HeldColumn, HeldSeries
from streamsde.ingest.files.layout import Layout, find_layout
from streamsde.ingest.files.notes import Notes
from streamsde.ingest.files.selection import Selection
from streamsde.ingest.files.table import BROKEN, Cells
from streamsde.ingest.files.times import joined
from streamsde.record import Record

_IGNORED: dict[str, Fate] = {"late": "late", "bad_time": "bad_time", "paused": "late"}


@dataclass(frozen=True)
class Chunk(Record):
    refused: dict[tuple[int, int], Fate | None]  # by row and output: why a value is NaN, if not because it is missing
    set_back: set[int]  # the rows at which an export says that the device's clock was put right
    lines: Sequence[int]


class Recording:
    """Finds a file's layout when made, and reads it each time it is iterated. `notes` tells what was not usable."""

    def __init__(self, path: Path, selection: Selection, label: str | None = None) -> None:
        self.label = label or str(path)
        self.notes = Notes()
        self.share_read = 0.0
        with naming_file(self.label):
            self._layout = layout = find_layout(path, selection)
            table, selection, series = layout.table, layout.selection, layout.input_series
            others = {place: _other_series(layout, selection, place, name) for place, name in series.items()}
        self._others = {place: Recording(path, other, label) for place, other in others.items()}

        columns = layout.columns
        self.time_names = tuple(table.names[column] for column in columns.time)
        self.value_names = tuple(table.names[column] for column in columns.values)
        named = selection.where[-1][1] if selection.where else layout.series_name()
        anonymous = named and self.value_names[0].lower() in VALUE_NAMES
        self.signal = named if anonymous else self.value_names[0]  # what the readings are of
        input_names = [table.names[column] for column in columns.inputs]
        for place, name in series.items():
            input_names.insert(place, name.partition("=")[2])
        self.input_names = tuple(input_names)
        self.units = tuple(numbers.unit for numbers in layout.numbers[: len(columns.values)])  # of each value
        self.zone = layout.time.zone if layout.time else None  # None is this machine's
        self.sheet = table.sheet
        self.spelling = layout.time.describe() if layout.time else f"a row every {layout.interval:g} s"

    def __iter__(self) -> Iterator[Chunk]:
        self.notes = Notes()
        with naming_file(self.label):
            yield from self._read(self.notes)

    def whole(self) -> Record:
        time, values, inputs = map(np.concatenate, zip(*((c.time, c.values, c.inputs) for c in self), strict=True))
        return Record(time, values, inputs, self.input_names)

    def _read(self, notes: Notes) -> Iterator[Chunk]:
        layout, columns, rows = self._layout, self._layout.columns, 0
        groups = (columns.values, columns.inputs, columns.time, columns.ignored, layout.keys, columns.unit)
        read_times, series = layout.time and layout.time.reader(), layout.series_check()
        held = [HeldColumn() for _ in columns.inputs]
        others = {place: HeldSeries(other._read(notes)) for place, other in self._others.items()}
        for *cells, lines in self._oldest_first(layout.chunks(list(chain(*groups)), notes)):
            remaining = iter(cells)
            value_cells, input_cells, time_cells, ignored, keys, units = (
                list(islice(remaining, len(g))) for g in groups
            )
            stamps = joined(time_cells) if time_cells else ()
            series.add(keys, stamps)
            if read_times:
                time = read_times(stamps)
                for row in np.flatnonzero(~np.isfinite(time)).tolist():
                    if value_cells[0][row] != BROKEN:
                        notes.add("rows without a readable time", lines[row], stamps[row])
            else:
                time = np.multiply(range(rows, rows := rows + len(lines)), layout.interval or 1, dtype=float)

            read = [
                numbers.read(texts, lines, notes, units[0] if units and place == 0 else ())
                for place, (numbers, texts) in enumerate(zip(layout.numbers, cells, strict=False))
            ]
            values, malformed = map(np.column_stack, zip(*read[: len(value_cells)], strict=True))
            beside = zip(held, read[len(value_cells) :], input_cells, strict=True)
            inputs = [column.fill(numbers, texts) for column, (numbers, _), texts in beside]
            for place, other in others.items():
                inputs.insert(place, other.at(time))
            levels = np.column_stack(inputs) if inputs else np.empty((len(time), 0))
            refused = _refusals(values, malformed, value_cells, ignored)
            for row in np.flatnonzero(np.isnan(time) & np.isnan(values).all(axis=1)).tolist():
                if stamps[row].strip() and not any(map(str.isdigit, stamps[row])) and BROKEN not in stamps[row]:
                    refused |= {(row, k): None for k in range(len(value_cells))}  # a footer, such as `END OF DATA`
            set_back = {row for row, word in enumerate(chain(*ignored)) if word == "set_back"}
            yield Chunk(time, values, levels, self.input_names, refused, set_back, lines)

    def _oldest_first(self, chunks: Iterator[Cells]) -> Iterator[Cells]:
        """A file that has its newest row first is turned round through a temporary one."""
        if not (self._layout.time and self._layout.time.newest_first):
            for chunk in chunks:
                self.share_read = self._layout.table.share_read()
                yield chunk
            return
        with tempfile.TemporaryFile() as spool:
            sizes = [spool.write(marshal.dumps([list(column[::-1]) for column in chunk])) for chunk in chunks]
            total = end = sum(sizes)
            for size in reversed(sizes):
                end = spool.seek(end - size)
                self.share_read = 1 - end / total
                yield marshal.loads(spool.read(size))


def _other_series(layout: Layout, selection: Selection, place: int, test: str) -> Selection:
    """An input written as COLUMN=TEXT is in the value's own column, on other rows."""
    names, (key, _, text) = layout.table.names, test.partition("=")
    column = find(key, names, "--input")
    own = [pair for pair in selection.where if find(pair[0], names, "--where") == column]
    if not own or own[0][1] == text or not layout.time:
        raise UsageError(f"--input {test} needs times, and a --where that takes the readings from another {key}")
    where = (*(pair for pair in selection.where if pair not in own), (key, text))
    return replace(
        selection,
        values=selection.values[:1],
        inputs=(),
        where=where,
        units=selection.input_units[place : place + 1],
        sheet=layout.table.sheet,
    )


def _refusals(
    values: Matrix, malformed: NDArray[np.bool_], cells: Sequence[Sequence[str]], ignored: Sequence[Sequence[str]]
) -> dict[tuple[int, int], Fate | None]:
    """Why values are refused, by row and output; None for no reading at all. Sets those of ignored rows to NaN."""
    refused: dict[tuple[int, int], Fate | None] = {(int(r), int(k)): "malformed" for r, k in np.argwhere(malformed)}
    for row, word in enumerate(chain(*ignored)):
        if word in _IGNORED:
            values[row] = math.nan
            refused |= {(row, k): _IGNORED[word] for k in range(len(cells))}
    if len(cells) > 1:  # the row is about another sensor
        refused |= {(row, k): None for row, k in np.argwhere(np.isnan(values)).tolist() if not cells[k][row].strip()}
    return refused
