"""The board as Prometheus metrics. An unknown number is left out."""

import math
import re
from collections.abc import Iterator
from importlib.metadata import version
from typing import get_args

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest

from streamsde.engine.messages import FATES, Health, Prediction, Status
from streamsde.store.alarms import Standing
from streamsde.web.board import Board

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
VERSION = version("streamsde")

HELP = {
    "build_info": "Always 1, with the version as a label.",
    "broker_connected": "1 while the daemon is connected to its broker.",
    "healthy": "1 while the daemon is connected and reports no problem.",
    "status": "1 for the status that a stream has, and 0 for the others.",
    "readings_total": "Readings received, by what became of them.",
    "last_reading_timestamp_seconds": "The time of the last good reading.",
    "value": "The last good reading.",
    "interval_seconds": "The typical time between readings.",
    "band_level": "The share of readings that the band is meant to hold.",
    "coverage": "The share of recent readings that the band held.",
    "skill": "Recent skill against repeating the last reading: 0 is no better, and 1 is perfect.",
    "rmse": "Recent root mean square error of the expected value.",
    "estimate": "The noise-free signal after the last reading.",
    "rate_per_second": "The rate of change of the noise-free signal.",
    "forecast": "The forecast reading, `horizon` seconds (or, with an x, intervals) after the last one.",
    "forecast_lo": "The lower end of the forecast's band.",
    "forecast_hi": "The upper end of the forecast's band.",
    "threshold_probability": "The chance of passing a threshold within the longest horizon.",
    "threshold_eta_seconds": "The median time from the last reading until a threshold is passed.",
    "alarm": "1 for the state in which an alarm stands, and 0 for its others.",
    "alarm_acknowledged": "For each alarm that stands, 1 if somebody has acknowledged it.",
    "silenced": "1 while a stream's notifications are held back.",
}

Sample = tuple[str, dict[str, str], float | None]


class Scrape:
    """The board at one moment. It is taken on the loop, and can be written out on any thread."""

    def __init__(self, board: Board) -> None:
        self._streams = [(p.status, p.latest, p.paced) for p in board.panels.values() if p.status]
        self._alarms = [(p.name, list(p.thresholds), p.standing) for p in board.panels.values()]
        self._daemon: list[Sample] = [
            ("build_info", {"version": VERSION}, 1),
            ("broker_connected", {}, board.connected),
            ("healthy", {}, board.healthy),
            *((re.sub(r"\W", "_", name) + "_total", {}, count) for name, count in board.counters.items()),
        ]

    def text(self) -> bytes:
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(namespace="streamsde", registry=registry)
        return generate_latest(registry)

    def collect(self) -> list[Metric]:
        families: dict[str, Metric] = {}
        for name, labels, value in self._samples():
            if value is None or not math.isfinite(value):
                continue
            if name not in families:
                stem = name.removesuffix("_total")
                about = HELP.get(name, f"The daemon's count of {stem.replace('_', ' ')} since it started.")
                families[name] = Metric(f"streamsde_{stem}", about, "gauge" if stem == name else "counter")
            families[name].add_sample(f"streamsde_{name}", labels, value)
        return list(families.values())

    def _samples(self) -> Iterator[Sample]:
        yield from self._daemon
        for sensor in self._alarms:
            yield from _of_alarms(*sensor)
        for status, latest, paced in self._streams:
            yield from _of_status(status)
            if latest and status.status not in ("stale", "fault"):  # a dead sensor's forecast must not look alive
                yield from _of_prediction(latest, paced)


def _of_status(status: Status) -> Iterator[Sample]:
    stream = {"stream": status.stream}
    for health in get_args(Health):
        yield "status", stream | {"status": health}, status.status == health
    for fate in FATES:
        yield "readings_total", stream | {"fate": fate}, status.counts.get(fate, 0)
    yield "last_reading_timestamp_seconds", stream, status.time
    yield "value", stream, status.value
    yield "interval_seconds", stream, status.interval
    yield "band_level", stream, status.level
    yield "coverage", stream, status.coverage
    yield "skill", stream, status.skill
    yield "rmse", stream, status.rmse


def _of_alarms(stream: str, thresholds: list[str], standing: Standing) -> Iterator[Sample]:
    possible = [("threshold", name, state) for name in thresholds for state in ("warning", "alarm")]
    present = {(alarm.kind, alarm.name, alarm.state) for alarm in standing.alarms}
    for kind, name, state in (*possible, ("sensor", "sensor", "alarm"), ("unusual", "unusual", "notice")):
        yield "alarm", {"stream": stream, "kind": kind, "name": name, "state": state}, (kind, name, state) in present
    for alarm in standing.alarms:
        yield "alarm_acknowledged", {"stream": stream, "kind": alarm.kind, "name": alarm.name}, bool(alarm.acknowledged)
    yield "silenced", {"stream": stream}, bool(standing.silence)


def _of_prediction(prediction: Prediction, paced: bool) -> Iterator[Sample]:
    stream = {"stream": prediction.stream}
    yield "estimate", stream, prediction.estimate
    yield "rate_per_second", stream, prediction.rate
    # Horizons that follow the interval are named by their multiple of it, since each new label makes a new series.
    horizons = ("1x", "10x") if paced else (f"{forecast.horizon:.12g}" for forecast in prediction.forecast)
    for horizon, forecast in dict(zip(horizons, prediction.forecast, strict=False)).items():
        labels = stream | {"horizon": horizon}
        yield "forecast", labels, forecast.mean
        yield "forecast_lo", labels, forecast.lo
        yield "forecast_hi", labels, forecast.hi
    for name, crossing in prediction.thresholds.items():
        yield "threshold_probability", stream | {"threshold": name}, crossing.probability
        yield "threshold_eta_seconds", stream | {"threshold": name}, crossing.eta
