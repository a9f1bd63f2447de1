"""What a model learns from an import, however large: a bounded past, with the columns time, value, count and inputs."""

import math

import numpy as np

from streamsde.engine.past import OLDER, RECENT, Past
from streamsde.store.history import Mark, Rows, Series
from streamsde.store.history.rows import INPUT, between, joined, length, select

_GROWTH = 4  # each older stretch is so many times as long as the last, and has as many entries


def past_between(series: Series, first: float, last: float) -> Rows:
    """From the history, so that it holds the live readings of that span too."""
    recent = between(series.latest(RECENT, math.nextafter(last, math.inf)), first, math.inf)
    parts = [_whole(recent)]
    end = recent["time"].item(0) if length(recent) else math.nextafter(last, math.inf)
    reach = max(last - end, 60.0)
    while end > first:
        start = max(first, end - reach)
        width = series.width_for(start, end, OLDER // 2)
        rows = series.summaries(width, start, end)
        middles = (np.maximum(rows["time"], start) + np.minimum(rows["time"] + width, end)) / 2
        parts.append(select(rows | {"time": middles, "value": rows["mean"]}, rows["count"] > 0))
        end, reach = start, reach * _GROWTH
    return bounded(joined(*parts), series.description.on_change)


def past_of(readings: Rows, on_change: bool) -> Rows:
    return bounded(_whole(readings), on_change)


def _whole(readings: Rows) -> Rows:
    trusted = select(readings, readings["mark"] == Mark.NONE)
    return trusted | {"count": np.ones(length(trusted))}


def bounded(rows: Rows, on_change: bool) -> Rows:
    inputs = [name for name in rows if name.startswith(INPUT)]
    rows = _with_repeats(rows) if on_change else rows
    table = np.array([rows[name] for name in inputs]).reshape(len(inputs), length(rows)).T
    (past := Past(len(inputs))).replace(rows["time"], rows["value"], table, rows["count"])
    times, values, table, counts = past.entries()
    return {"time": times, "value": values, "count": counts, **dict(zip(inputs, table.T, strict=True))}


def _with_repeats(rows: Rows) -> Rows:
    """A sensor that reports on change held its value in between. Live, the daemon repeats it at its usual pace."""
    steps = np.diff(times := rows["time"])
    if not steps.any():
        return rows
    pace = max(float(np.median(steps[steps > 0][-RECENT:])), 1.0)
    moments = times[-1] - pace * np.arange(RECENT, 0, -1)
    before = np.searchsorted(times, moments := moments[moments > times[0]], "right") - 1
    silent = (moments - times[before] >= pace / 2) & (times[before + 1] - moments >= pace / 2)
    return joined(rows, select(rows, before[silent]) | {"time": moments[silent], "count": np.ones(silent.sum())})
