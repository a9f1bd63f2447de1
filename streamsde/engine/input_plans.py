"""The future of a stream's inputs, and the readings to come that a forecast under it steps through."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import State
from streamsde.estimators.contract import Estimator
from streamsde.estimators.plans import forecast_plan

_EVEN_STEPS = 1024  # after each change of the inputs; later steps grow in proportion to the time since
_FINE_STEPS = 16_384  # from now; later changes are met in longer steps too, so that a long plan takes little memory
_GRACE = 1.5  # intervals for which a planned change is still expected after its time, as its report may be on its way


@dataclass(frozen=True)
class Plan:
    """Each row of inputs holds from its time until the next. The first holds from the next reading on."""

    times: Vector  # rising
    inputs: Matrix  # a column for each of the stream's inputs; NaN is unknown

    def at(self, times: Vector) -> Matrix:
        rows: Matrix = self.inputs[(np.searchsorted(self.times, times, "right") - 1).clip(0)]
        return rows

    def changes(self) -> Vector:
        """The times at which an input takes another value."""
        later, earlier = self.inputs[1:], self.inputs[:-1]
        same = (later == earlier) | (np.isnan(later) & np.isnan(earlier))
        times: Vector = self.times[1:][~same.all(axis=1)]
        return times


class InputPlans:
    """What has been announced of each input. A value holds from its time until the next; before that, the present one.

    A row whose time has gone by counts for nothing: the input itself then says what happened.
    """

    def __init__(self, names: tuple[str, ...] = ()) -> None:
        self.names, self.present = names, np.full(len(names), math.nan)
        self.rows: dict[str, tuple[Vector, Vector]] = {}  # rising times, and their values
        self.version = 0  # rises with each new plan

    def replace(self, name: str, times: Vector, values: Vector) -> None:
        self.version += 1
        self.rows.pop(name, None)
        if len(times) and name in self.names:
            self.rows[name] = times, values

    def ahead(self, now: float, interval: float, supposed: Mapping[str, float] | None = None) -> Plan:
        """From now on. A `supposed` value takes the place of an input's present one and of its plan."""
        supposed = supposed or {}
        coming = {
            name: (times[kept], values[kept])
            for name, (times, values) in self.rows.items()
            if name not in supposed and (kept := times > now - _GRACE * interval).any()
        }
        moments = np.unique(np.concatenate([[now], *(times[times > now] for times, _ in coming.values())]))
        inputs = np.zeros((len(moments), len(self.names)))
        for column, name in enumerate(self.names):
            times, values = coming.get(name, (moments[:0], moments[:0]))
            first = supposed.get(name, self.present[column])
            inputs[:, column] = np.r_[first, values][np.searchsorted(times, moments, "right")]
        return Plan(moments, inputs)

    def next_step(self, now: float, sizes: Vector | float = 0.0, interval: float = 0.0) -> float:
        """The seconds until an input is to change at once by more than its size; infinite if none is."""
        if not self.rows:
            return math.inf
        plan = self.ahead(now, interval)
        earlier = np.vstack([self.present, plan.inputs[:-1]])
        steps = (np.abs(plan.inputs - earlier) > sizes) | (np.isnan(earlier) & ~np.isnan(plan.inputs))
        return float(plan.times[steps.any(axis=1)].min(initial=math.inf)) - now

    def revise(self, estimator: Estimator, now: float, interval: float, horizons: Vector, bands: Matrix) -> None:
        """Replace the bands of `Estimator.forecast` at the horizons that lie past a planned change."""
        if interval > 0 and (affected := horizons >= self.next_step(now, interval=interval)).any():
            plan = self.ahead(now, interval)
            grid = future_readings(plan, now, interval, now + horizons.item(-1))
            planned = forecast_plan(estimator, grid, plan.at(grid), 0.95)
            for column in range(4):
                bands[affected, column] = np.interp(now + horizons[affected], grid, planned[:, column])

    def dump(self) -> State:
        rows = {name: {"times": times, "values": values} for name, (times, values) in self.rows.items()}
        return {"version": self.version, "rows": rows}

    def load(self, state: State) -> None:
        self.rows = {}
        for name, row in state.get("rows", {}).items():
            self.replace(name, row["times"], row["values"])
        self.version = state.get("version", 0)


def future_readings(plan: Plan, now: float, interval: float, end: float) -> Vector:
    """Times about one interval apart, from the next reading to `end` or just beyond, with one at each change.

    They do not depend on which times are asked for, and so neither does a forecast.
    """
    changes = np.unique(plan.changes())
    changes = changes[(now < changes) & (changes <= end)].tolist()
    knots = changes if changes and changes[0] < now + 1.5 * interval else [now + interval, *changes]
    times = [knots[0]]
    for start, stop in pairwise(knots):
        step = max(interval, (start - now) / _FINE_STEPS)
        if (steps := _steps_in((stop - start) / step)) >= 1.5:
            times += (start + step * _span_of(np.linspace(0, steps, round(steps) + 1)[1:-1])).tolist()
        times.append(stop)
    steps = math.ceil(_steps_in(max(end - knots[-1], 0.0) / interval) - 1e-6)
    return np.concatenate([times, knots[-1] + interval * _span_of(np.arange(1.0, steps + 1))])


def _span_of(steps: Vector) -> Vector:
    """In intervals."""
    return np.where(steps <= _EVEN_STEPS, steps, _EVEN_STEPS * np.exp(steps / _EVEN_STEPS - 1))


def _steps_in(span: float) -> float:
    return span if span <= _EVEN_STEPS else _EVEN_STEPS * (1 + math.log(span / _EVEN_STEPS))
