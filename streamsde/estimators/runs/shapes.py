"""The drifts dx/dt = f(x) that a run may follow, as their solutions x(u), each known up to an offset and a scale.

The time u is in units of the run's age: the run began at 0, and now is 1. So one table serves seconds and months.
Each family gives a row for every point on a grid of its parameters.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from streamsde.arrays import IntVector, Matrix, Vector
from streamsde.compiled import kernel

AHEAD = np.append(0.0, np.geomspace(0.004, 400, 96))  # the times after now at which paths are drawn
LOG_STEP = math.log(AHEAD[2] / AHEAD[1])
_LONG_AFTER = int(AHEAD.searchsorted(7.5))
_BEHIND = np.linspace(0, 1, 129)
_GROWTH_TIMES = np.geomspace(0.08, 0.8, 9)
_LATEST_TURN = 3.0  # growth that goes on for longer looks exponential


@kernel
def row_after(ahead: float) -> tuple[int, float]:
    """The first time of `AHEAD` that lies after this one, and how far this one has come toward it."""
    row = min(2 + int(math.log(ahead / AHEAD[1]) / LOG_STEP), len(AHEAD) - 1) if ahead > AHEAD[1] else 1
    return row, min((ahead - AHEAD[row - 1]) / (AHEAD[row] - AHEAD[row - 1]), 1.0)


def _pairs(first: Vector, second: Vector) -> tuple[Matrix, Matrix]:
    a, b = np.meshgrid(first, second)
    return a.reshape(-1, 1), b.reshape(-1, 1)


def steady(u: Vector) -> Matrix:
    """f = c: a drain, a ramp."""
    return u[None, :]


def easing(u: Vector) -> Matrix:
    """A quick start that eases to a steady rate: a discharge, a cooler at full power."""
    tau, excess = _pairs(np.geomspace(0.1, 1, 6), np.geomspace(0.3, 30, 10))
    return u - excess * tau * np.exp(-u / tau)


def gathering(u: Vector) -> Matrix:
    """f ∝ 1 − exp(−x): growth, or a slow start, that becomes a steady rate."""
    tau, turn = _pairs(_GROWTH_TIMES[::2], np.linspace(0, _LATEST_TURN, 10))
    return np.logaddexp(0, (u - turn) / tau)


def approach(u: Vector) -> Matrix:
    """f = (x∞ − x)/τ: warming or cooling toward the surroundings."""
    return -np.exp(-u / np.geomspace(0.1, 10, 64)[:, None])


def delayed_approach(u: Vector) -> Matrix:
    """An approach seen through a second, shorter time constant."""
    tau, ratio = _pairs(np.geomspace(0.15, 5, 24), np.array([0.1, 0.3, 0.9]))
    return ratio * np.exp(-u / (ratio * tau)) - np.exp(-u / tau)


def double_approach(u: Vector) -> Matrix:
    """Two approaches added up: a surface and the bulk behind it, or a pump's gas and then its walls."""
    tau, excess = _pairs(np.geomspace(0.03, 0.3, 4), np.geomspace(0.3, 10, 4))
    return np.vstack([-slow * np.exp(-u / slow) - excess * tau * np.exp(-u / tau) for slow in (0.7, 1.2, 2, 4)])


def slowing_approach(u: Vector) -> Matrix:
    """f ∝ (x∞ − x)^(1 + 1/p): an approach whose time constant grows, as under convection or radiation."""
    tau, p = _pairs(np.geomspace(0.1, 5, 32), np.array([1.0, 3.0]))
    return -((1 + u / (p * tau)) ** -p)


def power_law(u: Vector) -> Matrix:
    """f ∝ |x − x₀|^(1 − 1/p): outgassing, diffusion."""
    p, origin = _pairs(np.linspace(-1.5, 0.9, 32), np.array([0.003, 0.1]))
    return (u + origin) ** p / p


def logistic(u: Vector) -> Matrix:
    """f ∝ x(1 − x): growth that saturates."""
    tau, turn = _pairs(_GROWTH_TIMES, np.geomspace(0.25, _LATEST_TURN, 14))
    return np.tanh((u - turn) / (2 * tau))


def gompertz(u: Vector) -> Matrix:
    """f ∝ −x ln x: growth that saturates slowly."""
    tau, turn = _pairs(1.5 * _GROWTH_TIMES, np.geomspace(0.15, _LATEST_TURN, 14))
    return np.exp(-np.exp(np.minimum((turn - u) / tau, 6)))


# The families' prior weights. The scores change little when any one of them is halved or doubled.
_FAMILIES = {
    steady: 12, easing: 1, gathering: 6,
    approach: 5, delayed_approach: 2, double_approach: 2, slowing_approach: 3, power_law: 6,
    logistic: 2, gompertz: 4,
}  # fmt: skip


class Shapes(NamedTuple):
    """All shapes, family by family, each scaled to travel 1 in the later half of the run."""

    behind: Matrix  # a column for each
    ahead: Matrix  # a row for each: its travel from now to each time of `AHEAD`
    sizes: IntVector  # of the families
    log_priors: Vector  # of the families

    def at(self, u: Vector) -> Matrix:
        """A row for each time up to now."""
        place = np.clip(u, 0, 1 - 1e-12) * (len(_BEHIND) - 1)
        row = place.astype(int)
        curves: Matrix = self.behind[row] + (place - row)[:, None] * (self.behind[row + 1] - self.behind[row])
        return curves


@cache
def all_shapes() -> Shapes:
    families, now = [], len(_BEHIND) - 1
    for family in _FAMILIES:
        curves = family(np.append(_BEHIND, 1 + AHEAD))
        curves = curves - curves[:, now, None]
        travel = -curves[:, now // 2]
        shown = travel > 1e-4 * (curves[:, now + _LONG_AFTER] - curves[:, 0])  # else the later half says nothing of it
        families.append(curves[shown] / travel[shown, None])
    behind, ahead = np.hsplit(np.vstack(families), [now + 1])
    sizes = np.array([len(each) for each in families])
    return Shapes(behind.T.copy(), ahead.copy(), sizes, np.log(list(_FAMILIES.values())))
