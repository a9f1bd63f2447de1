"""Chooses the time, value and input columns."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from streamsde.errors import UsageError
from streamsde.ingest.files.cells import DAY_FRACTION, DAY_NUMBER, TIME_NAME, TIMES, Kind, column_kind
from streamsde.ingest.files.selection import Selection
from streamsde.ingest.files.table import NoColumn, Table
from streamsde.ingest.values import plain

VALUE_NAMES = ("value", "_value", "state")
CALENDAR = ("year|yy|yyyy|yr", "month|mon?|mm", "day|dd|dy", "hour|hh|hr", "minute|min|mm|mn", "second|sec|ss")
_COUNTER = re.compile(r"#|no\.?|nr\.?|n|id|index|row|record|sample|scan|table|unnamed: 0", re.IGNORECASE)
_UNIT_NAME = re.compile(r"units?|uom|unit_of_measurement", re.IGNORECASE)
_EPOCH = re.compile(r"[12]\d{9}(?:\d{3})*(?!\d)")


@dataclass(frozen=True)
class Columns:
    time: list[int]  # none, one, a date and a clock, or the parts of CALENDAR
    values: list[int]
    inputs: list[int]
    ignored: list[int]  # where `streamsde export` marks the rows that the daemon did not learn
    unit: list[int]  # the one that gives the unit of each row's value, if any


def matches(name: str, names: Sequence[str]) -> list[int]:
    """The columns with this name; failing that, with this name but for case, or but for a unit or serial number."""
    wanted = plain(name).casefold()
    folded = [plain(known).casefold() for known in names]
    return (
        [n for n, known in enumerate(names) if known == name]
        or [n for n, known in enumerate(folded) if known == wanted]
        or [n for n, known in enumerate(folded) if re.match(re.escape(wanted) + r" *[,(\[]", known)]
    )


def find(name: str, names: Sequence[str], flag: str) -> int:
    found = matches(name, names)
    if len(found) > 1:
        choices = ", ".join(f"{n + 1} ({names[n]!r})" for n in found)
        raise UsageError(f"{name!r} fits several columns; give {flag} the number of one: {choices}")
    if found:
        return found[0]
    if re.fullmatch(r"[0-9]{1,6}", name) and 1 <= int(name) <= len(names):
        return int(name) - 1
    close = "".join(f"did you mean {guess!r}? " for guess in difflib.get_close_matches(name, names, n=1))
    raise NoColumn(
        f"there is no column {name!r} for {flag}; {close}{'T' if close else 't'}he columns are {listed(names)}"
    )


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:80]) for name in names[:50]) + (", …" if len(names) > 50 else "")


def choose_columns(table: Table, sample: list[Sequence[str]], selection: Selection) -> Columns:
    """`sample` holds the first cells of each column."""
    names = table.names
    kinds = [column_kind(cells) for cells in sample]
    values = [find(name, names, "--value") for name in selection.values]
    inputs = [find(name, names, "--input") for name in selection.inputs or ()]
    time = [find(name, names, "--time") for name in selection.time]
    if not values:
        hinted = (found for name in (*selection.hints, *VALUE_NAMES) if len(found := matches(name, names)) == 1)
        values = next((found for found in hinted if found[0] not in time + inputs), [])
    ignored = [len(names) - 1] if (names[0], names[-1]) == ("time", "ignored") and kinds[-1] != "number" else []
    free = [n for n in range(len(names)) if n not in values + inputs + time + ignored]
    if not time and not selection.interval:
        time = _find_time(names, sample, kinds, free)
        if len(time) == 1 and values:  # where each channel has a time column of its own, it stands before it
            time = [n for n in free if names[n] == names[time[0]] and n < values[0]][-1:] or time
    elif len(time) == 1 and kinds[time[0]] in ("date", "clock"):  # the other half may have a column too
        both = time + [n for n in free if {kinds[n], kinds[time[0]]} == {"date", "clock"}][:1]
        time = sorted(both, key=lambda n: kinds[n] == "clock")
    free = [n for n in free if n not in time]
    if not values:
        values = [n for n in free if kinds[n] == "number" and not _COUNTER.fullmatch(names[n]) and names[n] != "1"]
        values = values or [n for n in free if kinds[n] not in TIMES]
        if not values:
            raise NoColumn("it has no column of values")
        if len(values) > 1 and not selection.all_series:
            raise UsageError(f"choose a column with --value: {listed([names[n] for n in values])}")
    elif names[:2] == ["time", "value"] and not selection.values and selection.inputs is None:
        exported = ignored or all(_as_exported(sample[n]) for n in (0, 1, *free))
        inputs = free if exported and any(map(_EPOCH.match, sample[0])) else []
    if shared := set(values) & set(inputs):
        raise UsageError(f"{names[min(shared)]!r} is both a value and an input; a prediction must not see its reading")
    unit = [n for n in free if _UNIT_NAME.fullmatch(names[n]) and kinds[n] == "text" and n not in values + inputs]
    numbers = [n for n in free if kinds[n] == "number" and n not in values]
    is_theirs = len(values) == len(unit) == 1 and (names[values[0]].lower() in VALUE_NAMES or not numbers)
    return Columns(time, values, inputs, ignored, unit if is_theirs else [])


def _as_exported(cells: Sequence[str]) -> bool:
    """Whether these are spelled to the letter as in an export. Another file's columns may give the reading away."""
    try:
        return all(repr(float(cell)) == cell for cell in cells)
    except ValueError:
        return False


def _find_time(names: list[str], sample: list[Sequence[str]], kinds: list[Kind], free: list[int]) -> list[int]:
    """Of the likely columns, the first that tells the rows apart about as well as any."""
    of_kind = {kind: [n for n in free if kinds[n] == kind] for kind in (*TIMES, "number")}
    for columns in of_kind.values():
        columns.sort(key=lambda n: not TIME_NAME.search(names[n]))
    calendar = _calendar(names, free)
    rising = [n for n in of_kind["number"] if _runs_one_way(sample[n])]
    named = [n for n in of_kind["number"] if TIME_NAME.search(names[n]) and n in rising]
    named.sort(key=lambda n: names[n] == "T")  # more often a temperature
    named = named or [n for n in of_kind["number"] if names[n] in ("t", "time", "Time", "timestamp")]
    # In an export of many series, the first rows may all be of one moment.
    named = named or [n for n in of_kind["number"] if TIME_NAME.search(names[n]) and _EPOCH.match(sample[n][0])]
    # A spreadsheet's dates and times of day, where they have lost their format.
    days = of_kind["date"] + [n for n in named if all(map(DAY_NUMBER.fullmatch, filter(None, sample[n][:30])))]
    fractions = [
        n
        for n in of_kind["number"]
        if TIME_NAME.search(names[n]) and all(map(DAY_FRACTION.fullmatch, filter(None, sample[n][:30])))
    ]
    likely = [
        *([n] for n in of_kind["stamp"]),
        *([date, clock] for date in of_kind["date"][:3] for clock in of_kind["clock"][:3]),
        *([calendar] if len(calendar) >= 3 else []),
        *(
            [date, clock] for date in named if "date" in names[date].lower() for clock in of_kind["clock"][:1]
        ),  # 20240131
        *([date, clock] for date in days[:1] for clock in of_kind["clock"][:1] + fractions[:1]),
        *([n] for n in of_kind["date"] + of_kind["clock"]),
        *([n] for n in named),
    ]
    if not likely and len(names) > 1:
        likely = [[n] for n in rising if n == 0 or _EPOCH.match(sample[n][0])][-1:]
    if not likely:
        raise NoColumn(
            f"no column looks like a time; name one with --time, or give the rows' --interval. "
            f"The columns are {listed(names)}"
        )
    distinct = [len(set(zip(*(sample[n] for n in columns), strict=True))) for columns in likely]
    return next(columns for columns, count in zip(likely, distinct, strict=True) if count >= 0.8 * max(distinct))


def _calendar(names: list[str], free: list[int]) -> list[int]:
    """The columns of the year, month, day and so on, as far as there are any."""
    found: list[int] = []
    for part in CALENDAR:
        fitting = [n for n in free if n not in found and re.fullmatch(part, names[n], re.IGNORECASE)]
        if not fitting:
            break
        found.append(fitting[0])
    return found


def _runs_one_way(cells: Sequence[str]) -> bool:
    """Whether nearly every step is up, or nearly every one down."""
    numbers = [
        float(cell.replace(",", ".")) for cell in cells if re.fullmatch(r" *-?\d+([.,]\d*)?([eE][+-]?\d+)? *", cell)
    ]
    steps = [after > before for before, after in pairwise(numbers) if after != before]
    return 2 * len(numbers) > len(cells) and not 0.1 * len(steps) <= sum(steps) <= 0.9 * len(steps)
