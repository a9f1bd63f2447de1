"""A column's cells as numbers."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from streamsde.arrays import Vector
from streamsde.errors import UsageError
from streamsde.ingest.files.cells import kind_of, number_text
from streamsde.ingest.files.notes import Notes
from streamsde.ingest.files.table import BROKEN
from streamsde.ingest.units import Converter, conversion
from streamsde.ingest.values import decimal_marks, number_and_unit, to_number

_MOST_NAMED_UNITS = 5


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of most cells that can be read in one way only: `0,5` and `1.234,5` show a comma, `1,234` nothing."""
    marks = [decimal_marks(number_text(cell)) for cell in set(cells) if kind_of(cell) == "number"]
    points, commas = marks.count("."), marks.count(",")
    return "." if points > commas else "," if commas > points else None


class Numbers:
    """`mark` is the decimal mark, if it is known. It matters only to cells such as `1,234`.

    `stated` is the unit that the column's header gives, and `wanted` the one to convert to.
    """

    def __init__(self, name: str, mark: str | None, stated: str | None = None, wanted: str | None = None) -> None:
        self.name, self.mark = name, mark
        self._converter = Converter(wanted)
        self._stated = stated
        # The unit of cells that have none. What a header holds in brackets may be no unit, so it makes no fault.
        self._implied = stated if stated and wanted and conversion(stated, wanted) not in (None, (1, 0)) else ""
        self._named_units: set[str] = set()
        self._read_cell = lru_cache(1 << 14)(self._parse)

    @property
    def unit(self) -> str | None:
        return self._converter.unit or self._stated

    def number(self, cell: str) -> float | None:
        """None if the cell is malformed."""
        return None if isinstance(found := self._read_cell(cell), str) else found

    def read(
        self, cells: Sequence[str], lines: Sequence[int], notes: Notes, units: Sequence[str] = ()
    ) -> tuple[Vector, NDArray[np.bool_]]:
        """The numbers, NaN where there is none, and which cells are malformed. `units` are from another column."""
        has_units = self._implied or any(
            unit != self._converter.first or not self._is_unchanged(unit) for unit in set(units)
        )
        if self.mark != "," and not has_units and "_" not in "".join(cells):  # `float` would read 1_2 as 12
            with suppress(ValueError):
                numbers = np.fromiter(map(float, cells), float, len(cells))
                return np.where(np.isinf(numbers), math.nan, numbers), np.zeros(len(cells), bool)
        found = list(map(self._read_cell, cells, units) if units else map(self._read_cell, cells))
        malformed = np.array([type(number) is str for number in found], bool)
        for row in np.flatnonzero(malformed).tolist():
            if cells[row] != BROKEN:
                notes.add(f"cells of {self.name!r} {found[row]}", lines[row], cells[row])
            found[row] = math.nan
        return np.array(found, float), malformed

    def _parse(self, cell: str, unit_beside: str = "") -> float | str:
        """The number, or else what is wrong with the cell."""
        if self.mark != "," and not (unit_beside or self._implied or "_" in cell):
            with suppress(ValueError):
                return to_number(float(cell))
        cell = number_text(cell)
        for mark in (self.mark or (None if "," in cell else "."), None) if cell != BROKEN else ():
            try:
                number, unit = number_and_unit(cell, mark)
            except ValueError:
                continue
            if math.isnan(number) or not (unit := unit or unit_beside.strip() or self._implied):
                return number
            try:
                return to_number(self._converter.convert(number, unit))
            except ValueError as error:
                return f"in which {error}" if self._is_worth_naming(unit) else "in other units that cannot be converted"
        if not self.mark and "," in cell and decimal_marks(cell) == ".,":
            raise UsageError(
                f"in {cell!r}, under {self.name!r}, the comma may mark decimals or thousands; "
                "give --decimal , or --decimal ."
            )
        return "that are not numbers"

    def _is_unchanged(self, unit: str) -> bool:
        return not self._converter.wanted or conversion(unit, self._converter.wanted) == (1, 0)

    def _is_worth_naming(self, unit: str) -> bool:
        """Each unit that is named takes a line of the notes."""
        if len(self._named_units) < _MOST_NAMED_UNITS:
            self._named_units.add(unit)
        return unit in self._named_units
