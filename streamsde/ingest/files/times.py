"""The time column, as seconds."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache, partial
from itertools import repeat
from operator import attrgetter, countOf, sub
from typing import Any, TypeAlias

import numpy as np

from streamsde.arrays import Vector
from streamsde.errors import UsageError
from streamsde.ingest.clocks import LocalClock
from streamsde.ingest.dates import CLOCK, parse_date, zone_word
from streamsde.ingest.files.cells import DAY_FRACTION, DAY_NUMBER, DAYS, TIMES, column_kind, kind_of
from streamsde.ingest.files.date_order import find_order
from streamsde.ingest.files.notes import Notes
from streamsde.ingest.files.numbers import Numbers
from streamsde.ingest.files.selection import Selection
from streamsde.ingest.times import PER_SECOND, machine_keeps_utc, ticks_per_second, usual_zone_name
from streamsde.ingest.values import plain
from streamsde.zones import find_zone

Times: TypeAlias = Callable[[Sequence[str]], Vector]  # call it on each chunk in turn; NaN is an unreadable time

DAY = 86_400
_SECONDS_IN = {"min": 60, "h": 3600, "d": DAY}
_UNIT_WORDS = {
    "ns": "ns|nanos|nanoseconds?",
    "us": "us|μs|usecs?|micros|microseconds?",
    "ms": "ms|msecs?|millis|milliseconds?",
    "s": "s|secs?|seconds?",
    "min": "mins?|minutes?",
    "h": "h|hrs?|hours?",
    "d": "d|days?",
}
_UNIT_NAMES = {"epoch": "epoch"} | {unit: words.split("|")[-1].rstrip("?") for unit, words in _UNIT_WORDS.items()}
_ORDER_NAMES = {"dmy": "dates, day first", "mdy": "dates, month first"}
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_EXCEL_DAYS = (36_526, 58_441)  # the years 2000 to 2059
_ZONE = r"((?:GMT|UTC)(?: ?[+-] ?\d\d?(?::?\d\d)?)?(?![\w+-])|[A-Z][a-z]+/[A-Z][A-Za-z_/]+)"


def joined(columns: Sequence[Sequence[str]]) -> Sequence[str]:
    """One stamp from each row of a date and a clock, or of a year, month, day and so on."""
    if len(columns) == 1:
        return columns[0]
    if len(columns) == 2:
        return [
            f"{_date_text(date.strip())} {_clock_text(clock.strip())}" for date, clock in zip(*columns, strict=True)
        ]
    return ["{}-{}-{} {}:{}:{}".format(*map(str.strip, row), 0, 0, 0) for row in zip(*columns, strict=True)]


@lru_cache(64)
def _date_text(cell: str) -> str:
    return str(_spreadsheet_date(int(cell)).date()) if DAY_NUMBER.fullmatch(cell) else cell


def _clock_text(cell: str) -> str:
    is_fraction = ":" not in cell and DAY_FRACTION.fullmatch(cell)
    return str(_spreadsheet_date(float(cell.replace(",", "."))).time()) if is_fraction else cell


def _spreadsheet_date(days: float) -> datetime:
    """A spreadsheet's day numbers carry too few digits for less than a millisecond."""
    return datetime(1899, 12, 30) + timedelta(seconds=round(days * DAY, 3))


def stated_zone(caption: str, preamble: str) -> str | None:
    """The zone in the time column's name, or on a line above the table that gives the time zone."""
    for found in (re.search(_ZONE, caption), re.search(r"(?i:time.?zone)\W{1,4}" + _ZONE, preamble)):
        with suppress(UsageError):
            if found and find_zone(name := found[1].replace(" ", "")):
                return name
    return None


class TimeColumn:
    """How a file spells its times. `stamps` gives the whole column, should the `sample` of it leave a doubt."""

    def __init__(
        self,
        caption: str,
        sample: Sequence[str],
        stamps: Iterable[str],
        numbers: Numbers,
        zone: str | None,
        selection: Selection,
        in_workbook: bool,
    ) -> None:
        self._numbers, self._kind = numbers, column_kind(sample)
        self.zone = zone or selection.default_timezone or ("UTC" if machine_keeps_utc() else None)
        self._order = self._unit = ""
        if self._kind == "number":
            if all("E+" in cell for cell in sample) and len(sample) > 4 * len(set(sample)):
                raise UsageError(
                    f"times such as {sample[0]!r} have lost their last digits, as a spreadsheet shortens them; "
                    "save them as whole numbers, or give the rows' --interval"
                )
            self._unit = selection.time_unit or self._find_unit(caption, sample, in_workbook)
        elif self._kind == "clock":
            if any(re.fullmatch(r" *\d+:\d\d[.,]\d+ *", cell) for cell in sample):
                raise UsageError(
                    f"times such as {sample[0]!r} hold only minutes and seconds, as a spreadsheet shortens them; "
                    "save them as yyyy-mm-dd hh:mm:ss.000, or give the rows' --interval"
                )
        else:
            self._order = selection.date_order or (find_order(stamps) if self._kind in TIMES else "ymd")
            if (word := zone_word(sample[0])) and not zone:
                raise UsageError(f"{word} can stand for several zones; give --timezone, such as Europe/Berlin")
        times = self.reader()(sample)
        if 2 * np.isnan(times).sum() > len(sample):
            example = sample[int(np.isnan(times).argmax())][:60]
            hint = f"as --date-order {self._order}" if selection.date_order else "as times; choose another with --time"
            raise UsageError(f"most cells of {caption!r}, such as {example!r}, cannot be read {hint}")
        offset = first.utcoffset() if (first := self._date(sample[0])) else None
        self._local = offset is None
        if offset and first and not (zone or selection.default_timezone) and offset != first.astimezone().utcoffset():
            self.zone = first.strftime("%z")[:5]
        steps = np.diff(times[~np.isnan(times)])
        self.zone = self.zone and usual_zone_name(self.zone)
        self.newest_first = bool((steps < 0).sum() > 2 * (steps > 0).sum())

    def describe(self) -> str:
        """How the times are read, in a few words."""
        if self._kind == "clock":
            words = ["hours, minutes and seconds"]
        elif self._order or self._unit not in _UNIT_NAMES:
            words = [_ORDER_NAMES.get(self._order, "dates"), *[self.zone or "this machine's zone"] * self._local]
        else:
            words = [_UNIT_NAMES[self._unit]]
        return ", ".join([*words, *(["newest first"] if self.newest_first else [])])

    def reader(self) -> Times:
        """A function that reads the column's chunks in turn. It keeps state, so each pass needs a new one."""
        clock = LocalClock(find_zone(self.zone))
        if self._kind == "clock":
            return _ClockTimes()
        if self._unit in _UNIT_NAMES:
            return self._seconds
        return partial(self._epochs, clock)

    def _epochs(self, clock: LocalClock, cells: Sequence[str]) -> Vector:
        try:
            dates: list[Any] = list(map(datetime.fromisoformat if self._order else self._date, cells))
        except ValueError:
            dates = list(map(self._date, cells))
        with suppress(AttributeError, ValueError, OverflowError, OSError):  # for a cell that is no date
            local = countOf(map(attrgetter("tzinfo"), dates), None)
            if not local:
                return np.fromiter(map(datetime.timestamp, dates), float, len(dates))
            if local == len(dates) and (offset := _steady_offset(dates, clock)) is not None:
                since_1970 = map(sub, dates, repeat(_EPOCH + offset))
                return np.fromiter(map(timedelta.total_seconds, since_1970), float, len(dates))
        return np.array([_epoch(date, clock) for date in dates], float)

    def _seconds(self, cells: Sequence[str]) -> Vector:
        counts, _ = self._numbers.read(cells, range(len(cells)), Notes())
        if self._unit == "epoch":  # each stamp's size tells its unit, as in payloads
            counts /= np.fromiter(map(ticks_per_second, counts.tolist()), float, len(counts))
        with np.errstate(over="ignore"):
            return counts / PER_SECOND.get(self._unit, 1) * _SECONDS_IN.get(self._unit, 1)

    def _date(self, cell: str) -> datetime | None:
        if self._order and (date := parse_date(cell, self._order)):
            return date
        with suppress(ValueError, OverflowError):
            if self._unit in _COMPACT.values():
                return datetime.strptime(cell.strip(), self._unit)
            # Among dates, a day number is a cell that has lost its format.
            days = self._numbers.number(cell) or math.nan
            if self._unit == "excel" or (self._order and _EXCEL_DAYS[0] < days < _EXCEL_DAYS[1]):
                return _spreadsheet_date(days)
        return None

    def _find_unit(self, caption: str, sample: Sequence[str], in_workbook: bool) -> str:
        cells = [cell.strip() for cell in sample if kind_of(cell) == "number"]
        counts, _ = self._numbers.read(cells, range(len(cells)), Notes())
        counts = counts[~np.isnan(counts)]
        if not len(counts):
            return "s"
        middle = float(np.sort(counts)[len(counts) // 2])
        compact = _COMPACT.get(len(cells[0])) if 2 * len(cells) > len(sample) else None
        dated = re.search("date|datum", caption, re.IGNORECASE)
        if compact and (dated or len(cells[0]) > 8) and all(_fits(cell, compact) for cell in cells):
            return compact
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", plain(caption)).lower().split()
        for unit, pattern in _UNIT_WORDS.items():
            if any(re.fullmatch(pattern, word) for word in words) and "of" not in words:
                return unit
        if _EXCEL_DAYS[0] < counts.min() and counts.max() < _EXCEL_DAYS[1] and (in_workbook or words != ["t"]):
            if dated or in_workbook:
                return "excel"
            if np.median(np.abs(np.diff(counts, append=counts[-1]))) <= 1:
                raise UsageError(
                    f"times such as {cells[0]!r} may be seconds or a spreadsheet's days; "
                    "give --time-unit s or --time-unit excel"
                )
        return "epoch" if ticks_per_second(middle) > 1 else "s"


def _fits(cell: str, pattern: str) -> bool:
    try:
        return 1970 <= datetime.strptime(cell, pattern).year < 2100
    except ValueError:
        return False


def _steady_offset(dates: list[datetime], clock: LocalClock) -> timedelta | None:
    """The zone's offset from UTC, unless the clocks change on or beside the day of one of these local times."""
    days = {day + shift for day in set(map(datetime.toordinal, dates)) for shift in (-1, 0, 1, 2)}
    midnights = map(datetime.fromordinal, days)
    offsets = {(day - _EPOCH).total_seconds() - day.replace(tzinfo=clock.zone).timestamp() for day in midnights}
    if len(offsets) > 1:
        return None
    for date in dates[-3:]:  # the clock needs these if the next chunk begins in a repeated hour
        clock.place(date)
    return timedelta(seconds=offsets.pop())


def _epoch(date: datetime | None, clock: LocalClock) -> float:
    if date is None:
        return math.nan
    try:
        return date.timestamp() if date.tzinfo else clock.place(date)
    except (ValueError, OverflowError, OSError):
        return math.nan


_EPOCH = datetime(1970, 1, 1)


class _ClockTimes:
    """Times of day, which pass midnight, or hours, minutes and seconds since a start."""

    def __init__(self) -> None:
        self._days, self._last = 0, math.nan

    def __call__(self, cells: Sequence[str]) -> Vector:
        return np.array([self._time(cell) for cell in cells], float)

    def _time(self, cell: str) -> float:
        cell = cell.strip()[:100]
        days = DAYS.match(cell)
        if clock := CLOCK.fullmatch(cell, days.end() if days else 0):
            time = int(clock[1]) * 3600 + int(clock[2]) * 60 + float(f"{clock[3] or 0}.{clock[4] or 0}")
            if days:
                return int(days[1]) * DAY + time
        elif cell and (date := parse_date(f"1970-01-01 {cell}", "ymd")):
            time = (date.replace(tzinfo=None) - _EPOCH).total_seconds()
        else:
            return math.nan
        if time < DAY and self._last < DAY:
            self._days += round((self._last - time) / DAY) if abs(self._last - time) > DAY / 2 else 0
        self._last = time
        return time + self._days * DAY
