"""The numbers that a GP-drift model leaves unset, each with a prior around a rough value from the record."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import getitem
from typing import Any, TypeAlias, cast

import numpy as np

from streamsde.arrays import Vector
from streamsde.estimators.gp import GPDrift, Term
from streamsde.settings import from_table, to_table

Key: TypeAlias = tuple[str | int, ...]  # the way to a number in a model's table

# The sd of each prior's logarithm. A diffusion is a variance, and a period comes from a sharp peak in the spectrum.
WIDTHS = {"diffusion": 5.0, "noise": 2.5, "sd": 2.0, "lengthscales": 1.0, "timescale": 2.5, "period": 0.05}
_FARTHEST = 8.0  # prior sds
_PLAY = 0.05  # the share of a slope's prior that is left to the filter during the search


def name_of(key: Key) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key)[1:]


@dataclass(frozen=True)
class Hyperparameter:
    """A positive number with a log-normal prior."""

    key: Key
    median: float
    width: float
    floor: float = 0.0

    def at(self, z: float) -> float:
        """The value that lies `z` prior sds above the median."""
        return self._at(min(max(z, -_FARTHEST), _FARTHEST))

    def _at(self, z: float) -> float:
        return self.floor + self.median * math.exp(self.width * z)


class Slope(Hyperparameter):
    """A linear term's coefficient, of either sign and with heavy tails.

    The filter could learn it alone. But where it multiplies a hidden state, the filter's first linearisations are wrong
    and it never recovers from them; the optimiser linearises afresh in every pass.
    """

    def _at(self, z: float) -> float:
        return self.median + self.width * math.sinh(z)


class Space:
    """Models as points whose prior is the standard normal. `rough` is `requested` with every value filled in."""

    def __init__(self, requested: GPDrift, rough: GPDrift, interval: float) -> None:
        self._table = to_table(rough)
        self.free: list[Hyperparameter] = []
        self._places: dict[Key, int] = {}  # the coordinate that sets each number
        groups: dict[Key, int] = {}
        for each in _unset(requested, rough, interval):
            if each.median or isinstance(each, Slope):
                group = each.key[-1] in ("sd", "timescale") and self._find(each.key[:-1]).get("group")
                self._places[each.key] = groups.setdefault((group, each.key[-1]) if group else each.key, len(groups))
                if len(groups) > len(self.free):
                    self.free.append(each)

    def model(self, point: Vector, sds: Vector | None = None) -> GPDrift:
        """With the coordinates' `sds`, each slope is left as much play as it may need, for the filter to go on from."""
        for key, place in self._places.items():
            self._find(key[:-1])[key[-1]] = self.free[place].at(point.item(place))
        for place, (each, z) in enumerate(zip(self.free, point.tolist(), strict=True)):
            term = self._find(each.key[:-2])
            if isinstance(each, Slope) and term["time"] == "constant":
                play = each.width * (_PLAY if sds is None else min(2 * sds[place], 1.0) * math.cosh(z))
                term["lengthscales"][each.key[-1]] = term["sd"] / float(play)
        return from_table(self._table, GPDrift)

    def of_noise(self, model: GPDrift, point: Vector) -> "tuple[Space, Vector] | None":
        """The space round `model` in which only the noises and the terms that vary in time are free, and the point."""
        kept = [place for place, each in enumerate(self.free) if self._is_noise(each)]
        space = copy.copy(self)
        space._table, space.free = to_table(model), [self.free[place] for place in kept]
        space._places = {key: kept.index(place) for key, place in self._places.items() if place in kept}
        return (space, point[kept]) if kept else None

    def _is_noise(self, each: Hyperparameter) -> bool:
        return "terms" not in each.key[2:3] or self._find(each.key[:4])["time"] != "constant"

    def without_slopes(self, point: Vector) -> Vector:
        """The point with every slope at zero, where a wrong guess of one cannot make the filter diverge."""
        zeros = [math.asinh(-each.median / each.width) for each in self.free]
        return np.where([isinstance(each, Slope) for each in self.free], zeros, point)

    def _find(self, key: Key) -> Any:
        return reduce(getitem, key, self._table)  # type: ignore[arg-type]


def _unset(requested: GPDrift, rough: GPDrift, interval: float) -> Iterator[Hyperparameter]:
    for name, state in requested.states.items():
        if state.diffusion is None:  # zero, and so not free, where the state only defines another
            yield _positive(("states", name), "diffusion", rough.states[name])
        for place, terms in enumerate(zip(state.terms, rough.states[name].terms, strict=True)):
            yield from _unset_in(("states", name, "terms", place), *terms, interval)
    for name, sensor in requested.sensors.items():
        if sensor.noise is None:
            yield _positive(("sensors", name), "noise", rough.sensors[name])


def _unset_in(key: Key, term: Term, rough: Term, interval: float) -> Iterator[Hyperparameter]:
    linear = term.kernel == "linear"
    if term.sd is None and (term.offset or term.lengthscales):  # or else only its ratios to the lengthscales matter
        yield _positive(key, "sd", rough)
    for axis, length in rough.lengthscales.items():
        if axis in term.lengthscales:
            continue
        if linear:
            slope, size = term.slopes.get(axis, 0.0), cast(float, rough.sd) / length
            yield Slope((*key, "slopes", axis), slope, min(abs(slope) or size, size))
        if not linear or term.time != "constant":
            yield Hyperparameter((*key, "lengthscales", axis), length, WIDTHS["sd" if linear else "lengthscales"])
    if term.time in ("ou", "matern32") and term.timescale is None:
        yield replace(_positive(key, "timescale", rough), floor=interval)  # the readings cannot show a shorter one
    if term.time == "periodic" and term.period is None:
        yield _positive(key, "period", rough)


def _positive(key: Key, field: str, rough: object) -> Hyperparameter:
    return Hyperparameter((*key, field), float(getattr(rough, field)), WIDTHS[field])
