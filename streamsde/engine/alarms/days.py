"""Slow changes: each day is summed up in a few numbers, which are compared with those of earlier weeks."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from streamsde.arrays import Matrix
from streamsde.compiled import Struct, kernel
from streamsde.durations import format_duration
from streamsde.engine.alarms.usual import Usual
from streamsde.engine.alarms.wording import is_temperature, pair

DAY = 86_400.0
_LEGS = 48  # remembered in each direction
_FEWEST_LEGS = 6  # a day, of a sensor that cycles
_FEWEST_READINGS = 12  # a day
_KEPT_DAYS = 28
_REFERENCE_DAYS = 7  # at the least, so that they hold a weekend
_BEYOND = 1.0  # times the range of the reference's two-day means, by which the latest must lie outside it
_SETTLED = 5  # days without further change, after which a change is the sensor's new habit


class Day(NamedTuple):
    end: float
    level: float  # the mean
    step: float  # the mean size of the changes between readings
    duty: float  # the share of a cycle in which the readings fall; NaN if they do not cycle
    period: float  # seconds


class DayMeter(Struct):
    """Sums up a day. Cycles are cut into legs at the turning points that the readings leave by over `reversal`."""

    reversal: float = math.inf
    began: float = math.nan
    count: int
    total: float
    steps: float
    last: float
    falling: int  # 1 or 0
    extreme: float  # of the present leg
    extreme_time: float
    turned: float = math.nan  # when that leg began
    legs: Matrix  # seconds; a ring of rising ones and a ring of falling ones
    leg_count: int

    def __init__(self) -> None:
        self.legs = np.zeros((2, _LEGS))

    @kernel
    def read(self, time: float, value: float) -> bool:
        """Whether the day is over."""
        if math.isnan(self.began):
            self.began, self.last, self.extreme = time, value, value
        self.count += 1
        self.total, self.steps, self.last = self.total + value, self.steps + abs(value - self.last), value
        onward = self.extreme - value if self.falling else value - self.extreme
        if -onward > self.reversal:
            if not math.isnan(self.turned):
                self.legs[self.falling, self.leg_count // 2 % _LEGS] = self.extreme_time - self.turned
                self.leg_count += 1
            self.falling, self.turned = 1 - self.falling, self.extreme_time
        if onward > 0 or -onward > self.reversal:
            self.extreme, self.extreme_time = value, time
        return time - self.began >= DAY

    def adapt(self, usual: Usual) -> None:
        self.reversal = max((usual.high - usual.low) / 4, 4 * usual.noise) or math.inf

    def close(self, time: float) -> Day | None:
        """Begin the next day. The legs' interquartile means leave out those that a door cut short or drew out."""
        duty = period = math.nan
        if (count := min(self.leg_count // 2, _LEGS)) >= _FEWEST_LEGS:
            rising, fall = np.sort(self.legs[:, :count])[:, count // 4 : count - count // 4].mean(axis=1).tolist()
            duty, period = (fall / (rising + fall), rising + fall) if rising + fall > 0 else (duty, period)
        whole = self.count >= _FEWEST_READINGS and time - self.began < 1.25 * DAY
        day = Day(time, self.total / self.count, self.steps / self.count, duty, period) if whole else None
        self.began, self.count, self.total, self.steps, self.leg_count = time, 0, 0.0, 0.0, 0
        return day


@dataclass(slots=True)
class SlowChange:
    """What outlasts a release."""

    days: list[Day] = field(default_factory=list)
    reference: list[Day] = field(default_factory=list)  # held while a change stands, so that it never becomes usual
    reason: str = ""  # of the change that stands

    def add(self, day: Day, usual: Usual, unit: str | None) -> None:
        self.days = [*self.days[1 - _KEPT_DAYS :], day]
        reference = self.reference or self.days[: -max(len(self.days) // 4, 2)]
        if len(reference) < _REFERENCE_DAYS:
            return
        changed = _changed(self.days[-2:], reference, usual, 0.5 if self.reason else 1.0)
        if changed and self.reason and self._has_settled(changed, reference):
            self.days, changed = self.days[-_SETTLED:], ""
        self.reference, self.reason = (reference, _reason(changed, day, reference, unit)) if changed else ([], "")

    def _has_settled(self, measure: str, reference: list[Day]) -> bool:
        latest = np.array([getattr(day, measure) for day in self.days[-_SETTLED:]])
        change = abs(latest[-1] - _typical(reference, measure))
        return bool(np.ptp(latest) < change / 8)


def _changed(latest: list[Day], reference: list[Day], usual: Usual, strictness: float) -> str:
    """The first measure that lies outside its earlier range on both of the latest days, and clearly so on average."""
    smallest = {
        "duty": 0.025,
        "level": max((usual.high - usual.low) / 4, usual.noise),
        "period": _typical(reference, "period") / 4,
        "step": _typical(reference, "step") / 2,
    }
    for measure, least in smallest.items():
        earlier, now = (np.array([getattr(day, measure) for day in days]) for days in (reference, latest))
        if np.isnan(earlier).mean() > 0.2:
            continue
        pairs = (earlier[1:] + earlier[:-1]) / 2
        lowest, highest = np.nanmin(pairs), np.nanmax(pairs)
        margin = strictness * max(_BEYOND * (highest - lowest), least) + 1e-9 * abs(highest)
        beyond = np.maximum(now - highest, lowest - now)
        if beyond.min() > margin / 2 and max(now.mean() - highest, lowest - now.mean()) > margin:
            return measure
    return ""


def _typical(days: list[Day], measure: str) -> float:
    known = [value for day in days if not math.isnan(value := getattr(day, measure))]
    return float(np.median(known)) if known else math.nan


def _reason(measure: str, day: Day, reference: list[Day], unit: str | None) -> str:
    ago = format_duration(day.end - _typical(reference, "end"))
    return f"{contrast(measure, getattr(day, measure), _typical(reference, measure), unit)} {ago} ago"


def contrast(measure: str, own: float, other: float, unit: str | None) -> str:
    """One of a day's measures beside another value of it."""
    if measure == "duty":
        return f"{'cools' if is_temperature(unit) else 'falls'} {own:.0%} of the time, against {other:.0%}"
    if measure == "period":
        return f"cycles every {format_duration(own)}, against {format_duration(other)}"
    mine, others = pair(own, other, unit)
    if measure == "step":
        return f"moves by {mine} from one reading to the next, against {others}"
    return f"averages {mine}, against {others}"
