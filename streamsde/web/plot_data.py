"""The stored history as plain data, which the pages draw. Each call blocks, and is made in a thread."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from msgspec import Struct

from streamsde.arrays import Vector
from streamsde.engine.alarms.events import AlarmState, Event, Kind
from streamsde.store.history import Action, History, Mark, Rows, Series
from streamsde.store.history.events import Logged
from streamsde.store.history.forecasts import as_forecast_rows
from streamsde.store.history.rows import INPUT, between, joined, length, select, usable

SPARK_POINTS = 120
MOST_FORECASTS = 200  # on a plot
_MOST_EVENTS = 2000
_EARLIER_EVENTS = 200  # searched for the alarms that stood as a span began
_SAME_HORIZON = 1.5  # a ratio; horizons that follow the sampling interval wander


class Stretch(Struct):
    """The time for which an alarm was in one state."""

    start: float
    end: float | None  # None if it lasts beyond the span
    kind: Kind
    name: str
    state: AlarmState
    reason: str


def plot_data(history: History, sensor: str, since: float, until: float, points: int, recent: Vector) -> dict[str, Any]:
    """A span of one sensor: its line and inputs, its gaps, its alarms, what people did, and some past forecasts.

    `recent` holds the numbers of the latest forecasts, which may not be stored yet.
    """
    with history.open(sensor) as series:
        data, stored = _line(series, since, until, points), _farthest(series.forecasts(since, until))
    newer = between(joined(as_forecast_rows(recent)), np.nextafter(stored["time"].max(initial=since), until), until)
    forecasts = joined(stored, newer)
    data["forecasts"] = select(forecasts, slice(None, None, length(forecasts) // MOST_FORECASTS + 1))
    within = history.events(sensor, since, until, _MOST_EVENTS)
    before = history.events(sensor, until=since, limit=_EARLIER_EVENTS) if len(within) < _MOST_EVENTS else []
    alarms = [each for each in stretches([*before, *within]) if each.end is None or each.end >= since]
    return data | {"alarms": alarms, "actions": [each for each in within if isinstance(each, Action)]}


def sparks(history: History, spans: Mapping[str, tuple[float, float]]) -> dict[str, Any]:
    """A small line for each sensor, over its own span."""
    found: dict[str, Any] = {}
    for sensor, span in spans.items():
        with history.open(sensor) as series:
            found[sensor] = _line(series, *span, SPARK_POINTS) | {"inputs": {}}
    return found


def stretches(logged: Iterable[Logged]) -> list[Stretch]:
    found: list[Stretch] = []
    standing: dict[object, Stretch] = {}
    for event in (each for each in logged if isinstance(each, Event)):
        if ended := standing.pop(event.key, None):
            ended.end = event.time
        if event.state != "clear":
            standing[event.key] = Stretch(event.time, None, event.kind, event.name, event.state, event.reason)
            found.append(standing[event.key])
    return found


def _line(series: Series, since: float, until: float, points: int) -> dict[str, Any]:
    """Summaries, each at the middle of its time. Where the readings are few, each stands as its own summary."""
    outline = series.outline(since, until, points)
    if outline.width:
        rows = select(outline.rows, outline.rows["count"] > 0)
        rows["time"] = np.minimum(np.maximum(rows["time"] + outline.width / 2, series.first), series.last)
    else:  # with a neighbour on either side, so that the line reaches the plot's edges
        rows = joined(series.latest(1, since), usable(outline.rows), series.earliest(1, until))
        rows |= dict.fromkeys(("min", "mean", "max"), rows["value"]) | {"outliers": 1 * (rows["mark"] == Mark.OUTLIER)}
    return {
        **{name: rows[name] for name in ("time", "min", "mean", "max", "outliers")},
        "inputs": {name: rows.get(INPUT + name, np.full(length(rows), np.nan)) for name in series.inputs},
        "width": outline.width,
        "gaps": outline.gaps,
        "first": series.first,
        "last": series.last,
    }


def _farthest(forecasts: Rows) -> Rows:
    """Those at the longest horizon. Up to three horizons are stored, in equal numbers."""
    if not length(forecasts):
        return forecasts
    ratio = forecasts["horizon"] / np.quantile(forecasts["horizon"], 5 / 6, method="higher")
    return select(forecasts, (ratio < _SAME_HORIZON) & (ratio > 1 / _SAME_HORIZON))
