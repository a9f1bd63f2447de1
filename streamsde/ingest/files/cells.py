"""What a cell looks like. This finds the table and its columns; `numbers` and `times` do the reading."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, TypeAlias

from streamsde.ingest.dates import CLOCK, LONGEST, date_kind
from streamsde.ingest.values import decimal_marks, plain

Kind: TypeAlias = Literal["empty", "text", "number", "clock", "date", "stamp"]
TIMES = ("stamp", "date", "clock")
DATA = ("number", *TIMES)

DAYS = re.compile(r"(\d{1,5})(?: days?,? |\.(?=\d\d:\d\d:))")  # before a clock, as Python and .NET write a duration
_CLOCK_ALONE = re.compile(CLOCK.pattern + r"(?:\.\d+)?(?: ?[AP]\.? ?M\.?)?(?: ?(?:Z|UTC|[+-][\d:]+))?", re.IGNORECASE)
_NEGATIVE = re.compile(r"\((\d[\d.,' ]*)\)|(\d[\d.,' ]*)-")
DAY_NUMBER = re.compile(r"[345]\d{4}")  # a spreadsheet's date
DAY_FRACTION = re.compile(r"0(?:[.,]\d+)?|\d(?:\.\d+)?e-0\d")  # and its time of day

TIME_NAME = re.compile(
    r"time(?!.?zone)|date|epoch|elapsed|zeit|datum|fecha|temps\b|tempo\b|tijd|last.(?:changed|updated)|(?:created|received).at"
    r"|^\W*(?:t|ts|x_value|millis|micros|secs?|seconds|minutes|hours|days)(?:$|\W|_(?:[mun]?s|sec|min|h)$)",
    re.IGNORECASE,
)


def number_text(cell: str) -> str:
    """A plain cell, with the minus sign first where a spreadsheet writes `(4.5)` or `4.5-`."""
    cell = plain(cell)
    negative = _NEGATIVE.fullmatch(cell)
    return "-" + (negative[1] or negative[2]) if negative else cell


@lru_cache(4096)
def kind_of(cell: str) -> Kind:
    if not cell.strip():
        return "empty"
    if len(cell) > LONGEST:
        return "text"
    cell = plain(cell)
    if _CLOCK_ALONE.fullmatch(cell, days.end() if (days := DAYS.match(cell)) else 0):
        return "clock"
    return date_kind(cell) or ("number" if decimal_marks(number_text(cell)) else "text")


def column_kind(cells: Iterable[str]) -> Kind:
    """The commonest kind of data in a column. Words stand for missing readings, however many they are."""
    kinds = Counter(map(kind_of, cells))
    if kinds["stamp"]:
        kinds["stamp"] += kinds.pop("date", 0)  # spreadsheets leave out the clock at midnight
    return next((kind for kind, _ in kinds.most_common() if kind in DATA), "text" if kinds["text"] else "empty")
