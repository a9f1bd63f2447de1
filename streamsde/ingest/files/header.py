"""Finds a table's header and first row among the titles, settings and units that stand above it."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from streamsde.errors import UsageError
from streamsde.ingest.files.cells import DATA, TIME_NAME, TIMES, kind_of
from streamsde.ingest.files.table import NoTable
from streamsde.ingest.values import to_number

_UNIT = re.compile(r"[\[(].*[\])]|.{0,2}°.*|%|-|[mun]?s|sec|min|[mk]?[VAW]|[hk]?Pa|m?bar|[CFK]|ppm|units?")
_SETTING = re.compile(r"""[\s"#%;]*(?:[^\W\d][^=:,;|\t"]{0,60}[\s,;]*=(?![^(]*\))|\[[^][,;\t]+\][\s",;]*$)""")


@dataclass(frozen=True)
class Header:
    line: int  # where the table begins, from 0
    start: int  # how many lines stand above the first row of data
    written: list[str]  # the names as the file has them
    names: list[str]  # one for each column; empty where the file gives none
    units: list[str]
    key: int  # the column most like a time
    strays: list[int]  # the lines of rows of data above the header, from 1


@dataclass(frozen=True)
class _Body:
    first: int  # the first row of the commonest shape
    live: list[int]  # the columns in which that shape holds data
    key: int


def is_setting(line: str) -> bool:
    """Whether a line is `key = value`, or the `[title]` of a group of those."""
    return _SETTING.match(line) is not None


def names_in(row: list[str], separator: str) -> list[str]:
    """Without padding, or the sign that makes a header a comment."""
    names = [cell.strip() for cell in row]
    if names[:1] == ["#"] and separator == " ":
        return names[1:]
    return [re.sub(r"^[#%]+ *(?=\w)", "", name) for name in names[:1]] + names[1:]


def find_header(rows: list[list[str]], settings: set[int], separator: str, decimal: str | None) -> Header:
    """`rows` are a file's first, and `settings` the numbers of those that look like settings."""
    body = _find_body([[] if n in settings else row for n, row in enumerate(rows)])
    key, first = body.key, rows[body.first]
    above = [names_in(row, separator) for row in rows[: body.first]]
    line = _best_header(above, settings, body)
    settings = settings - {line}
    rows = [[] if n in settings else row for n, row in enumerate(rows)]
    if line is None:
        kinds = TIMES if kind_of(first[key]) in TIMES else DATA
        line = start = next(n for n, row in enumerate(rows) if kind_of(_cell(row, key)) in kinds)
        written = names = units = [""] * max(map(len, rows[start:]))
    else:
        start, written = line + 1, above[line]
        while start < body.first and not any(kind_of(cell) in DATA or cell == "nan" for cell in rows[start]):
            start += 1
        if body.live[-1] >= len(written) and separator == "," and decimal != ".":
            _refuse_decimal_commas(len(written), rows[body.first :], body)
        unnamed = _unnamed_columns(written, rows[body.first :], body)
        names = _with_blanks(written, unnamed)
        under = rows[line + 1] if start > line + 1 else []
        under = _with_blanks(under, unnamed) if len(under) == len(written) else under
        units = [_cell(under, column).strip(" []()") for column in range(len(names))]
        for earlier in reversed(range(line)):  # the file may open with a shorter table
            if len((set(names) - {""}) & set(above[earlier])) > 1 and names[key] in above[earlier]:
                start = line = earlier
    telling = {0, key, *body.live[:2]}
    strays = [
        number
        for number, row in enumerate(rows[:start], 1)
        if all(kind_of(_cell(row, n)) == kind_of(first[n]) for n in telling)
    ]
    return Header(line, start, written, names, units, key, strays)


def _find_body(rows: list[list[str]]) -> _Body:
    shapes = [tuple((n, kind) for n, kind in enumerate(map(kind_of, row[:200])) if kind in DATA) for row in rows]
    marked = [(shape, shape and kind_of(row[0])) for shape, row in zip(shapes, rows, strict=True)]
    counts = Counter(mark for mark in marked if mark[0])
    if not counts:
        raise NoTable("it holds no rows of numbers")
    commonest = max(reversed(counts), key=lambda mark: counts[mark] * min(len(mark[0]), 4) ** 2)
    shape = commonest[0]
    live = [column for column, _ in shape]
    return _Body(marked.index(commonest), live, next((column for column, kind in shape if kind in TIMES), live[0]))


def _best_header(above: list[list[str]], settings: set[int], body: _Body) -> int | None:
    """Of the rows above the data, the one that best names its columns; the nearest, if several do."""
    last_setting = max((n for n in settings if n < body.first), default=-1)

    def score(index: int) -> int:
        row = above[index]
        names = {name for name in (_cell(row, column) for column in body.live) if name}
        words = {name for name in names if kind_of(name) == "text"}
        if kind_of(_cell(row, body.key)) in DATA or not words or words == {"nan"} or len(row) < min(2, len(body.live)):
            return 0
        names_time = any(TIME_NAME.search(name) for name in row)
        if index <= last_setting and not (names_time and len(row) > body.live[-1]):  # a title, or a setting itself
            return 0
        if index in settings and (len(words) < max(2, len(body.live)) or any(re.search(r"^=|=$| =", n) for n in row)):
            return 0
        if 2 * len(names) < len(body.live) and not (names_time and len(words) > 1):
            return 0
        return 2 * len(words) + len(names) + 4 * names_time + 2 * (not any(map(_UNIT.fullmatch, words)))

    best = max(reversed(range(len(above))), key=score, default=None)
    return best if best is not None and score(best) else None


def _refuse_decimal_commas(named: int, rows: list[list[str]], body: _Body) -> None:
    """Commas that mark decimals as well as columns make rows longer than their header, and leave no points."""
    cells = [cell.strip() for row in rows[:30] for cell in row if kind_of(cell) == "number"]
    whole, fraction = rows[0][body.live[-1] - 1 : body.live[-1] + 1]
    if kind_of(whole) == "number" and fraction.strip().isdigit() and not any("." in cell for cell in cells):
        raise UsageError(
            f"the header names {named} columns, but the rows have {body.live[-1] + 1}; if they hold decimal "
            "commas, save the file with semicolons or tabs between the columns, and if not, give --decimal ."
        )


def _unnamed_columns(names: list[str], rows: list[list[str]], body: _Body) -> list[int]:
    """Which columns a short header leaves out: row numbers or times at the front, a clock, or else the last ones."""
    if body.live[-1] < len(names):
        return []
    width, kinds = body.live[-1] + 1, [kind_of(cell) for cell in rows[0]]
    times = [n for n, name in enumerate(names) if TIME_NAME.search(name)]
    unnamed = []
    if times:
        is_shifted = kinds[times[0]] not in TIMES and kinds[body.key] in TIMES and body.key == times[0] + 1
    else:
        is_shifted = kinds[0] in TIMES and width == len(names) + 1 and kinds[1] != "clock"
    if is_shifted or (width == len(names) + 1 and _has_row_numbers(rows, starts_with_time=0 in times)):
        unnamed.append(0)
    if kinds[body.key : body.key + 2] == ["date", "clock"] and body.key + 1 - len(unnamed) not in times:
        unnamed += [0, 1] if not times and body.key == 0 and width == len(names) + 2 else [body.key + 1]
    unnamed = unnamed[: width - len(names)]
    width = max(width, min(map(len, filter(None, rows[:3]))))  # text after the last number
    return unnamed + list(range(len(names) + len(unnamed), width))


def _has_row_numbers(rows: list[list[str]], starts_with_time: bool) -> bool:
    """As R writes them, with no name. A time may count 1, 2, 3 too, so the one after the numbers must rise."""
    if [_cell(row, 0) for row in rows[:2]] != ["1", "2"]:
        return False
    try:
        seconds = [to_number(row[1]) for row in rows[:30] if len(row) > 1]
    except ValueError:
        return True
    return not starts_with_time or all(before < after for before, after in pairwise(seconds))


def _with_blanks(cells: list[str], columns: list[int]) -> list[str]:
    cells = list(cells)
    for column in columns:
        cells.insert(column, "")
    return cells


def _cell(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""
