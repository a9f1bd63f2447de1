"""Long exports, which stack several series in one column and say in another which row belongs to which."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress, islice, pairwise, repeat

from streamsde.errors import UsageError
from streamsde.ingest.files.cells import column_kind
from streamsde.ingest.files.columns import VALUE_NAMES, Columns, find, listed, matches
from streamsde.ingest.files.notes import Notes
from streamsde.ingest.files.selection import Selection
from streamsde.ingest.files.table import BROKEN, NoColumn, Row, Table

_KEY_NAME = re.compile(
    r"(?:entity|sensor|device|statistic|station)(?:[ _]?(?:id|name))?|_field|_measurement|field|topic|variable|metric"
    r"|channel|series|signal|parameter",
    re.IGNORECASE,
)
_MOST_LISTED = 51


def selected_rows(
    table: Table, columns: Sequence[int], where: Sequence[tuple[str, str]], notes: Notes
) -> Iterator[Row]:
    """The rows that `where` keeps. Raises if there are none."""
    tested = [find(name, table.names, "--where") for name, _ in where]
    if not tested:
        yield from table.rows(columns, notes)
        return
    wanted, count = tuple(text for _, text in where), len(where)
    seen: set[tuple[str, ...]] = set()
    for row in table.rows([*tested, *columns], notes):
        if (key := tuple(map(str.strip, row[:count]))) == wanted:
            seen.add(key)
            yield row[count:]
        elif len(seen) < _MOST_LISTED:
            seen.add(key)
    if wanted not in seen:
        held = listed(sorted(", ".join(key) for key in seen if BROKEN not in key))
        raise NoColumn(f"no row has {' and '.join(map('='.join, where))}; the rows have {held}")


def naming_series(selection: Selection, names: list[str]) -> Selection:
    """In a long export, a value or an input that is no column's name is that of a series."""
    keys = sorted(filter(_KEY_NAME.fullmatch, names), key=lambda name: name != "_field")
    if not keys or not any(name.lower() in VALUE_NAMES for name in names):
        return selection

    def is_series(name: str) -> bool:
        return not (matches(name, names) or name.isdigit() or "=" in name)

    if len(selection.values) == 1 and is_series(selection.values[0]):
        selection = replace(selection, values=(), hints=(), where=(*selection.where, (keys[0], selection.values[0])))
    inputs = selection.inputs and tuple(f"{keys[0]}={name}" if is_series(name) else name for name in selection.inputs)
    return replace(selection, inputs=inputs)


def find_keys(names: list[str], sample: list[Sequence[str]], stamps: Sequence[str], columns: Columns) -> list[int]:
    """The columns that tell series apart: by their names, or since the rows take turns among their few texts."""
    rows, repeats = len(sample[0]), len(stamps) - len(set(stamps))
    anonymous = all(names[column].lower() in VALUE_NAMES for column in columns.values)
    keys = []
    for column, (name, cells) in enumerate(zip(names, sample, strict=True)):
        if column in (*columns.time, *columns.values, *columns.inputs, *columns.ignored, *columns.unit):
            continue
        few = len(set(cells)) <= max(2, rows / 2)
        label = few and (column_kind(cells) == "text" or bool(re.search(r"id\b", name, re.IGNORECASE)))
        parts_repeats = repeats > rows / 5 and rows - len(set(zip(cells, stamps, strict=True))) < repeats / 5
        takes_turns = sum(before != after for before, after in pairwise(cells)) > max(10, rows / 2)
        if (
            (_KEY_NAME.fullmatch(name) and (few or column_kind(cells) == "text"))
            or (name == "table" and "_field" in names)
            or (label and (parts_repeats or (anonymous and (takes_turns or name.lower() in ("name", "tag")))))
        ):
            keys.append(column)
    return sorted(keys, key=lambda column: names[column] == "table")


class SeriesCheck:
    """Raises at a second series. `rows` hold the key columns, and are read only to list the choices."""

    def __init__(self, names: list[str], rows: Iterable[Row]) -> None:
        self._names, self._rows = names, rows
        self._seen: list[set[str]] = [set() for _ in names]

    def add(self, keys: Sequence[Sequence[str]], stamps: Sequence[str]) -> None:
        """A row with no stamp, such as a total or a line cut short, is of no series."""
        for place, (cells, seen) in enumerate(zip(keys, self._seen, strict=True)):
            seen |= {cell.strip() for cell in set(compress(cells, stamps or repeat(True)))} - {"", BROKEN}
            if len(seen) > 1:
                seen |= {row[place].strip() for row in islice(self._rows, 1_000_000)} - {"", BROKEN}
                example = shlex.quote(f"{self._names[place]}={min(seen)}")
                raise UsageError(
                    f"it holds several series; choose one, as in --where {example}. "
                    f"The rows have {listed(sorted(seen))}"
                )
