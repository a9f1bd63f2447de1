"""A replayed or fitted record as one HTML page."""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from streamsde.arrays import Vector
from streamsde.engine.alarms.events import Event
from streamsde.engine.messages import Prediction, Status
from streamsde.engine.options import Threshold
from streamsde.ingest.times import machine_zone
from streamsde.web import page
from streamsde.web.outline import COLUMNS, Outline
from streamsde.web.plot_data import stretches
from streamsde.zones import find_zone

TOTAL_ROWS = 12_000  # on a page
FEWEST_ROWS = 1000  # for each sensor
MOST_EVENTS = 2000  # of each sensor; the latest are shown

_DATES = 365 * 86_400.0, 1e11  # times outside these are not dates


class _Sensor:
    def __init__(self, name: str, unit: str | None, thresholds: Mapping[str, Threshold], outline: Outline) -> None:
        self.facts: dict[str, Any] = {"name": name, "unit": unit, "thresholds": thresholds}
        self.thresholds, self.outline = thresholds, outline
        self.latest: Prediction | None = None
        self.events: list[Event] = []

    def view(self, input_names: Sequence[str]) -> dict[str, Any]:
        """Its `line` has the form of those that the dashboard draws, with a reading in place of each mean."""
        rows, gaps = self.outline.finished()
        line: dict[str, Any] = dict(zip(COLUMNS, rows.T, strict=False))
        time, horizon = line["time"], line.pop("horizon")
        forecasts = {"time": time + horizon, "horizon": horizon}
        forecasts |= {"mean": line.pop("far"), "lo": line.pop("far_lo"), "hi": line.pop("far_hi")}
        order = np.argsort(forecasts["time"], kind="stable")[: np.isfinite(horizon).sum()]
        line |= {
            "mean": line.pop("value"),
            "inputs": dict(zip(input_names, rows.T[len(COLUMNS) :], strict=True)),
            "forecasts": {name: column[order] for name, column in forecasts.items()},
            "gaps": gaps,
            "alarms": stretches(self.events[-MOST_EVENTS:]),
            "crossings": [each for threshold in self.thresholds.values() for each in _crossings(line, threshold)],
        }
        return self.facts | {"latest": self.latest, "line": line}


class Report:
    def __init__(
        self, sensors: Mapping[str, tuple[str | None, Mapping[str, Threshold]]], input_names: Sequence[str] = ()
    ) -> None:
        """`sensors` gives the unit and the thresholds of each."""
        most, self._input_names = max(FEWEST_ROWS, TOTAL_ROWS // len(sensors)), input_names
        self._sensors = {name: _Sensor(name, *each, Outline(most, len(input_names))) for name, each in sensors.items()}

    def add(
        self, predictions: Iterable[Prediction], events: Iterable[Event], inputs: Mapping[float, Sequence[float]]
    ) -> None:
        """`inputs` gives their values at the time of each prediction."""
        unknown = [math.nan] * len(self._input_names)
        for prediction in predictions:
            sensor = self._sensors[prediction.stream]
            sensor.latest = prediction
            sensor.outline.add(prediction, inputs.get(prediction.time, unknown))
        for event in events:
            self._sensors[event.stream].events.append(event)

    def scores(self, status: Status, warm: bool) -> None:
        """`warm` says whether the record outlasted the warm-up, which the scores then leave out."""
        self._sensors[status.stream].facts |= {"status": status, "warm": warm}

    def page(self, title: str, parameters: Mapping[str, Any] | None = None, timezone: str | None = None) -> bytes:
        """Dates are shown in `timezone`, or else in this machine's, wherever the page is opened."""
        streams = [sensor.view(self._input_names) for sensor in self._sensors.values()]
        zone = _zone(timezone, np.unique(np.concatenate([stream["line"]["time"] for stream in streams])))
        return page.report(title, {"title": title, "streams": streams, "parameters": parameters, "zone": zone}).encode()


def _crossings(line: Mapping[str, Vector], threshold: Threshold) -> list[tuple[float, float]]:
    """The time and the limit, wherever the readings go past it."""
    past = threshold.sign * (line["max" if threshold.sign > 0 else "min"] - threshold.limit) > 0
    return [(time, threshold.limit) for time in line["time"][1:][past[1:] & ~past[:-1]].tolist()]


def _zone(name: str | None, times: Vector) -> dict[str, Any] | None:
    """Its name, and each offset from UTC with the time from which it holds. A browser need not know the zone."""
    if not (len(times) and _DATES[0] <= times[0] and times[-1] < _DATES[1]):
        return None
    zone = find_zone(name) or machine_zone()
    local = [datetime.fromtimestamp(time, UTC).astimezone(zone) for time in times.tolist()]
    offsets = np.array([(each.replace(tzinfo=UTC) - each.astimezone(UTC)).total_seconds() for each in local])
    changes = np.r_[True, offsets[1:] != offsets[:-1]]
    return {"name": str(zone or local[0].tzname()), "offsets": np.c_[times, offsets][changes]}
