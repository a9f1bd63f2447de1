"""A sensor's chart, as SVG. Its curves stretch with the page, and its words keep their size."""

import math
from html import escape
from itertools import pairwise

import numpy as np

from streamsde.arrays import Vector
from streamsde.store.history.rows import Rows, select
from streamsde.store.history.summaries import HOUR, MINUTE, singly
from streamsde.store.history.tables import local_starts
from streamsde.web.period_report.facts import Period, SensorFacts

_MOST_TICKS = 8
_TIME_STEPS = (1, 5, 15, MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, *(n * HOUR for n in (1, 2, 3, 6, 12)))


def chart(facts: SensorFacts, period: Period) -> str:
    """Both axes run from 0 to 100."""
    rows = facts.outline.rows if facts.outline.width else singly(facts.outline.rows)
    rows = select(rows, rows["count"] > 0)
    limits = facts.description.thresholds
    bottom, top = _value_range(rows, [limit.value for limit in limits.values()])

    def x(time: Vector | float) -> Vector:
        return np.asarray(np.interp(time, (period.since, period.until), (0, 100)))

    def y(value: Vector | float) -> Vector:
        return np.asarray(np.interp(value, (bottom, top), (100, 0)))

    def shaded(kind: str, spans: list[tuple[float, float]]) -> str:
        boxes = (f"M{x(start):.2f} 0H{x(end):.2f}V100H{x(start):.2f}Z" for start, end in spans)
        return f'<path class="{kind}" d="{"".join(dict.fromkeys(boxes))}"/>'

    middles = rows["time"] + facts.outline.width / 2
    cuts = np.unique([0, *np.searchsorted(middles, [sum(gap) / 2 for gap in facts.gaps]), len(middles)])
    band = line = ""
    for part in (slice(*ends) for ends in pairwise(cuts)):
        across = x(middles[part])
        band += f"M{_points(across, y(rows['max'][part]))} {_points(across[::-1], y(rows['min'][part][::-1]))}Z"
        line += f"M{_points(across, y(rows['mean'][part]))}h0"
    excursions = [(breach.excursion.start, breach.excursion.end) for breach in facts.breaches]
    marks = [_rule("grid", y(value)) + _label("value", 0, y(value), text) for value, text in _value_ticks(bottom, top)]
    marks += [_label("time", x(time), 100, text) for time, text in _time_ticks(period)]
    curves = shaded("gap", facts.gaps) + shaded("excursion", excursions)
    curves += f'<path class="band" d="{band}"/><path class="mean" d="{line}"/>'
    marks.append(f'<svg viewBox="0 0 100 100" preserveAspectRatio="none">{curves}</svg>')
    for name, limit in limits.items():
        if bottom < limit.value < top:
            text = f"{name}: {limit.value:g}".replace(" -", " −")
            marks += [_rule("limit", y(limit.value)), _label("limit", 100, y(limit.value), text)]
    return f'<svg class="chart" role="img" aria-label="The readings of {escape(facts.name)}">{"".join(marks)}</svg>'


def _value_range(rows: Rows, limits: list[float]) -> tuple[float, float]:
    """It takes in a limit unless that would flatten the readings."""
    lowest, highest = float(rows["min"].min()), float(rows["max"].max())
    reach = 4 * ((highest - lowest) or abs(highest) or 1)
    shown = [lowest, highest, *(limit for limit in limits if lowest - reach < limit < highest + reach)]
    margin = 0.1 * (max(shown) - min(shown)) or 0.01 * abs(highest) or 1
    return min(shown) - margin, max(shown) + margin


def _value_ticks(bottom: float, top: float) -> list[tuple[float, str]]:
    power = 10.0 ** math.floor(math.log10((top - bottom) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if (top - bottom) / (power * factor) <= 6)
    values = (count * step for count in range(math.ceil(bottom / step), math.floor(top / step) + 1))
    return [(value, f"{value:.8g}".replace("-", "−")) for value in values]


def _time_ticks(period: Period) -> list[tuple[float, str]]:
    since, until = period.since, period.until
    if step := next((step for step in _TIME_STEPS if (until - since) / step <= _MOST_TICKS), 0):
        starts = local_starts(step, since, until, period.zone)
        times = (np.arange(since // step * step, until, step) if starts is None else starts).tolist()
    else:
        times = period.calendar()[:: math.ceil(len(period.calendar()) / _MOST_TICKS)]

    def text(time: float) -> str:
        date = period.date(time)
        if period.by_month:
            return f"{date:%b %Y}"
        at_midnight = not step or (date.hour, date.minute, date.second) == (0, 0, 0)
        return f"{date.day} {date:%b}" if at_midnight else f"{date:%H:%M:%S}" if step < MINUTE else f"{date:%H:%M}"

    return [(time, text(time)) for time in times if since <= time < until - 0.03 * (until - since)]


def _points(across: Vector, down: Vector) -> str:
    return " ".join(f"{x:.2f},{y:.1f}" for x, y in zip(across.tolist(), down.tolist(), strict=True))


def _rule(kind: str, y: Vector) -> str:
    return f'<line class="{kind}" x2="100%" y1="{y:.1f}%" y2="{y:.1f}%"/>'


def _label(kind: str, x: Vector | float, y: Vector | float, text: str) -> str:
    return f'<text class="{kind}" x="{x:.2f}%" y="{y:.1f}%">{escape(text)}</text>'
