"""A span of a stream's history as a table, a page at a time: what `streamsde export` and the HTTP route give."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from streamsde.arrays import Vector
from streamsde.durations import parse_duration
from streamsde.errors import UsageError
from streamsde.store.history.reading import History
from streamsde.store.history.rows import INPUT, Mark, Rows, changes, joined, length, select
from streamsde.store.history.series import Series
from streamsde.store.history.summaries import DAY, MINUTE

Page: TypeAlias = list[list[Any]]  # columns, the first of epoch seconds; None is a cell about another sensor

_IGNORED = {Mark.PAUSED: "paused", Mark.LATE: "late", Mark.BAD_TIME: "bad_time"}
_SUMMARY = ("time", "min", "mean", "max", "count")
PAGE_ROWS = 2000  # few enough that a thread which spells them leaves a daemon's loop its turns
_MONDAY = datetime(1970, 1, 5)  # from which intervals of local time are counted


@dataclass
class Table:
    header: list[str]
    pages: Iterator[Page]
    warnings: set[str] = field(default_factory=set)  # of what the pages so far have had to leave out


def parse_every(written: str) -> float:
    if not 0.001 <= (every := parse_duration(written)) <= 3660 * DAY:
        raise UsageError(f"an interval of {written!r} is out of range; give one from 1ms to ten years, such as 1h")
    return float(every)


def value_names(name: str, sensors: list[str]) -> list[str]:
    return ["value"] if sensors == [name] else [sensor.partition("/")[2] or "value" for sensor in sensors]


def width_for(history: History, name: str, since: float, until: float, points: int) -> float:
    """A round interval that divides the stored part of a span into at most about so many."""
    widths = []
    for sensor in history.sensors(name):
        with history.open(sensor) as series:
            widths.append(series.width_for(since, until, points))
    return max(widths)


def readings_table(history: History, name: str, since: float = -math.inf, until: float = math.inf) -> Table:
    """A column for each sensor and each input. Sensors that were read at one time share a row."""
    sensors, cuts, inputs, ignored = history.sensors(name), {since, until}, [], False
    for sensor in sensors:
        with history.open(sensor) as series:
            cuts.update(series.pages(since, until))
            inputs += [each for each in series.inputs if each not in inputs]
            ignored |= series.has_ignored

    def pages() -> Iterator[Page]:
        for start, end in pairwise(sorted(cuts)):
            parts = []
            for sensor in sensors:
                with history.open(sensor) as series:
                    parts.append(series.readings(start, end))
                    table.warnings.update(_warnings(series, start))
            for page in _paged(_side_by_side(parts, inputs)):
                yield [*page[:-1], [_IGNORED.get(mark, "") for mark in page[-1]]] if ignored else page[:-1]

    table = Table(["time", *value_names(name, sensors), *inputs, *["ignored"] * ignored], pages())
    return table


def _side_by_side(parts: list[Rows], inputs: list[str]) -> list[Any]:
    """The columns of time, each part's values, each input, and the mark of an ignored reading."""
    rows = joined(*(part | _keys(part, place) for place, part in enumerate(parts)))
    rows = select(rows, np.lexsort((rows["ignored"], rows["turn"], rows["time"])))
    firsts = changes(rows["time"]) | changes(rows["turn"]) | changes(rows["ignored"])
    values = np.full((len(parts), int(firsts.sum())), None)
    values[rows["part"].astype(int), np.cumsum(firsts) - 1] = rows["value"]
    rows = select(rows, firsts)
    unknown = np.full(length(rows), math.nan)
    return [rows["time"], *values, *(rows.get(INPUT + name, unknown) for name in inputs), rows["ignored"]]


def _keys(readings: Rows, place: int) -> Rows:
    """`turn` counts a sensor's readings that have one time."""
    time, marks = readings["time"], readings["mark"]
    turn = np.arange(len(time), dtype=float) - np.searchsorted(time, time)
    return {"part": np.full(len(time), float(place)), "turn": turn, "ignored": np.where(marks < Mark.PAUSED, 0, marks)}


def summaries_table(
    history: History,
    name: str,
    every: float,
    since: float = -math.inf,
    until: float = math.inf,
    zone: tzinfo | None = UTC,
) -> Table:
    """A row for each interval that has usable readings. Several sensors follow each other, and a column names them."""
    sensors = history.sensors(name)

    def pages() -> Iterator[Page]:
        for sensor in sensors:
            for rows in _summaries(history, sensor, every, since, until, zone, table.warnings):
                rows = select(rows, rows["count"] > 0)
                for page in _paged([*(rows[column] for column in _SUMMARY[:-1]), rows["count"].astype(int)]):
                    yield [*page, [sensor.partition("/")[2]] * len(page[0])] if len(sensors) > 1 else page

    table = Table([*_SUMMARY, *["output"] * (len(sensors) > 1)], pages())
    return table


def _summaries(
    history: History, sensor: str, every: float, since: float, until: float, zone: tzinfo | None, warnings: set[str]
) -> Iterator[Rows]:
    with history.open(sensor) as series:
        since, until = max(since, series.first - series.first % 3600), min(until, series.last + 3600)
        if not since < until:
            return
        starts = local_starts(every, since, until, zone)
        cuts = _cuts(series, every, since, until) if starts is None else [since, until]
    for start, end in pairwise(cuts):
        with history.open(sensor) as series:
            rows = series.summaries(every, start, end) if starts is None else series.summaries_from(starts, start, end)
            warnings.update(_warnings(series))
        yield rows


def _cuts(series: Series, every: float, since: float, until: float) -> list[float]:
    """Multiples of `every` that divide a span into parts, each made from few enough rows to hold in memory."""
    cuts = np.arange(since, until, 400 * DAY) if every % MINUTE == 0 else np.array(series.pages(since, until)[:-1])
    return [since, *(cut for cut in np.unique(np.floor(cuts / every) * every).tolist() if cut > since), until]


def local_starts(every: float, since: float, until: float, zone: tzinfo | None) -> Vector | None:
    """Where intervals start if they follow a zone's clock, as days do. None if they are plain multiples of `every`."""
    first, last = (datetime.fromtimestamp(time, UTC).astimezone(zone) for time in (since, until))
    seasons = ((first + timedelta(days=days)).astimezone(zone) for days in (0, 91, 182, 273))
    offsets = [(date.utcoffset() or timedelta()).total_seconds() for date in seasons]
    if every % (15 * MINUTE) or (every <= DAY and not any(offset % every for offset in offsets)):
        return None
    step = timedelta(seconds=every)
    counts = range((first.replace(tzinfo=None) - _MONDAY) // step, (last.replace(tzinfo=None) - _MONDAY) // step + 1)
    return np.unique([(_MONDAY + count * step).replace(tzinfo=zone).timestamp() for count in counts])


def _warnings(series: Series, readings_since: float = math.inf) -> Iterator[str]:
    def iso(time: float) -> str:
        return datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds")

    for first, last in series.damaged:
        yield f"the history from {iso(first)} to {iso(last)} is damaged, and is left out"
    if readings_since < series.readings_from:
        yield f"before {iso(series.readings_from)} the size limit has left only summaries, which --every gives"


def _paged(columns: list[Any]) -> Iterator[Page]:
    for start in range(0, len(columns[0]), PAGE_ROWS):
        yield [column[start : start + PAGE_ROWS].tolist() for column in columns]
