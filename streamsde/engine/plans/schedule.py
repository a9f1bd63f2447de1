"""A plan as the readings to come would show it, so that a forecast does not depend on which times are asked for."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from streamsde.arrays import Matrix, Vector

_EVEN_STEPS = 1024  # after each change of the inputs; later steps grow in proportion to the time since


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


def future_readings(plan: Plan, now: float, interval: float, end: float) -> Vector:
    """Times about one interval apart, from the next reading to `end` or just beyond, with one at each change."""
    changes = np.unique(plan.changes())
    changes = changes[(now < changes) & (changes <= end)].tolist()
    knots = changes if changes and changes[0] < now + 1.5 * interval else [now + interval, *changes]
    times = [knots[0]]
    for start, stop in pairwise(knots):
        if (steps := _steps_in((stop - start) / interval)) >= 1.5:
            times += (start + interval * _span_of(np.linspace(0, steps, round(steps) + 1)[1:-1])).tolist()
        times.append(stop)
    steps = math.ceil(_steps_in(max(end - knots[-1], 0.0) / interval) - 1e-6)
    return np.concatenate([times, knots[-1] + interval * _span_of(np.arange(1.0, steps + 1))])


def _span_of(steps: Vector) -> Vector:
    """In intervals."""
    return np.where(steps <= _EVEN_STEPS, steps, _EVEN_STEPS * np.exp(steps / _EVEN_STEPS - 1))


def _steps_in(span: float) -> float:
    return span if span <= _EVEN_STEPS else _EVEN_STEPS * (1 + math.log(span / _EVEN_STEPS))
