"""A table as CSV or JSON."""

import csv
import io
import math
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, tzinfo
from itertools import pairwise
from statistics import median
from typing import Any, Literal, TypeAlias

import msgspec

from streamsde.store.history.tables import Table

Dates: TypeAlias = Literal["epoch", "iso", "spreadsheet"]


def as_csv(table: Table, dates: Dates = "epoch", zone: tzinfo | None = UTC, decimal: str = ".") -> Iterator[str]:
    """A zone of None is this machine's. With a decimal comma, semicolons part the columns."""
    header = list(map(_as_text, table.header))
    if dates == "spreadsheet":
        header[0] += f" ({zone or 'local'})"
        yield "" if "".join(header).isascii() else "\ufeff"  # without which Excel does not read UTF-8
    separator = ";" if decimal == "," else ","
    yield _lines([header], separator)
    for times, *columns in table.pages:
        page = [_spelled(times, dates, zone), *columns]
        if dates == "spreadsheet" or decimal != ".":
            page = [[_cell(cell, dates, decimal) for cell in column] for column in page]
        yield _lines(zip(*page, strict=True), separator)


def as_json(table: Table, dates: Dates = "epoch", zone: tzinfo | None = UTC) -> Iterator[str]:
    """A list with an object for each row. An unknown number is null."""
    before = "["
    for times, *columns in table.pages:
        rows = zip(_spelled(times, dates, zone), *columns, strict=True)
        yield before + msgspec.json.encode([dict(zip(table.header, row, strict=True)) for row in rows])[1:-1].decode()
        before = ","
    yield "[]" if before == "[" else "]"


def _spelled(times: list[float], dates: Dates, zone: tzinfo | None) -> list[float] | list[str]:
    if dates == "epoch":
        return times
    local = [datetime.fromtimestamp(time, UTC).astimezone(zone) for time in times]
    if dates == "iso":
        return [date.isoformat() for date in local]
    # A spreadsheet shows a time with a fraction as minutes and seconds only, so only a fast sensor gets one.
    fast = 0 < median([later - earlier for earlier, later in pairwise(times)] or [1]) < 0.9
    return [date.replace(tzinfo=None).isoformat(" ", "milliseconds" if fast else "seconds") for date in local]


def _cell(cell: Any, dates: Dates, decimal: str) -> Any:
    if not isinstance(cell, float):
        return cell
    return "" if dates == "spreadsheet" and not math.isfinite(cell) else repr(cell).replace(".", decimal)


def _as_text(name: str) -> str:
    """So that no spreadsheet takes it for a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def _lines(rows: Iterable[Iterable[Any]], separator: str) -> str:
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue()
