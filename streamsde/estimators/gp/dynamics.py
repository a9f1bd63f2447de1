"""What a GP-drift estimator has learned, in the user's names and units."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import root

from streamsde.arrays import Matrix, Vector
from streamsde.errors import UsageError
from streamsde.estimators.contract import Estimator
from streamsde.estimators.gp.described import DescribedEstimator
from streamsde.estimators.gp.self_tuning.estimator import SelfTuningEstimator
from streamsde.estimators.gp.smoother import smooth
from streamsde.estimators.gp.summary import linearise, time_constants
from streamsde.settings import suggest

_STARTS = 64  # of the search for equilibria
_MARGIN = 0.15  # of a state's range, by which an equilibrium may lie outside it


class Gaussian(NamedTuple):
    mean: Vector
    sd: Vector


@dataclass(frozen=True)
class Motion:
    """How small disturbances behave near a point."""

    stable: bool  # they all decay
    time_constants: list[float]  # of those that decay, in seconds, the slowest first
    periods: list[float]  # of those that swing


@dataclass(frozen=True)
class Equilibrium(Motion):
    state: dict[str, float]
    sd: dict[str, float]  # from the drift's uncertainty


class Dynamics:
    """A snapshot. Wherever a point is asked for, a state or an input that is left out has its present value."""

    def __init__(self, estimator: Estimator, inputs: Sequence[str]) -> None:
        if not isinstance(estimator, DescribedEstimator | SelfTuningEstimator):
            raise UsageError('only the model "gp-drift" learns a drift')
        self.filter = filter = copy.deepcopy(estimator.filter)
        self._scaling = units = estimator.units()
        self.states, self.inputs = units.states, tuple(inputs)
        self._origins, self._units, self._low, self._high = units.origins, units.units, units.low, units.high
        filter.recovery.initial_sd[:] = units.high - units.low
        ends = units.origins[: len(self.states)] + units.units[: len(self.states)] * np.array([units.low, units.high])
        self.ranges = dict(zip(self.states, map(tuple, ends.T.tolist()), strict=True))  # where each state usually lies
        held = filter.integrator.inputs.differences[: len(inputs), 0]
        self._present = units.origins + units.units * np.r_[filter.belief.mean[: len(self.states)], held]

    def drift(self, at: Mapping[str, ArrayLike] | None = None) -> dict[str, Gaussian]:
        """Each state's rate of change per second. The arrays in `at` are broadcast together."""
        points = self._points(at)
        means, sds = np.empty((2, *points.shape[:-1], len(self.states)))
        for index in np.ndindex(points.shape[:-1]):
            means[index], _, covariance = self._linearise(points[index])
            sds[index] = np.sqrt(np.diag(covariance).clip(0))
        return {
            name: Gaussian(self._units[i] * means[..., i], self._units[i] * sds[..., i])
            for i, name in enumerate(self.states)
        }

    def motion(self, at: Mapping[str, float] | None = None) -> Motion:
        """The local time constants, from the eigenvalues of ∂f/∂x."""
        return Motion(*self._modes(self._linearise(self._points(at))[1]))

    def equilibria(self, inputs: Mapping[str, float] | None = None) -> list[Equilibrium]:
        """The mean drift's isolated zeros, with the inputs held: those in the states' ranges, or else the nearest."""
        n, held, span = len(self.states), self._points(inputs)[len(self.states) :], self._high - self._low
        starts = np.random.default_rng(0).random((_STARTS, n))

        def linearised(share: Vector) -> tuple[Vector, Matrix, Matrix]:
            return self._linearise(np.r_[self._low + share * span, held])

        sizes = np.nanmean([np.abs(linearised(start)[0]) for start in starts], axis=0) + 1e-300

        def scaled(share: Vector) -> tuple[Vector, Matrix]:
            rates, jacobian, _ = linearised(share)
            return rates / sizes, jacobian * span / sizes[:, None]

        shares: list[Vector] = []
        for start in starts:
            share = root(scaled, start, jac=True, tol=1e-12).x
            rates, jacobian = scaled(share)
            is_isolated_root = np.all(np.abs(rates) < 1e-9) and np.linalg.matrix_rank(jacobian, 1e-7) == n
            if is_isolated_root and all(np.abs(share - other).max() > 1e-5 for other in shares):
                shares.append(share)
        distances = [np.abs(share - 0.5).max() for share in shares]
        farthest = max(0.5 + _MARGIN, min(distances, default=0.0))
        shares = [share for share, distance in zip(shares, distances, strict=True) if distance <= farthest]

        found = []
        for share in sorted(shares, key=tuple):
            _, jacobian, covariance = linearised(share)
            inverse = np.linalg.inv(jacobian)
            state = self._origins[:n] + self._units[:n] * (self._low + share * span)
            sd = self._units[:n] * np.sqrt(np.diag(inverse @ covariance @ inverse.T).clip(0))
            found.append(Equilibrium(*self._modes(jacobian), self._named(state), self._named(sd)))
        return found

    def smooth(self, times: Vector, values: Matrix, inputs: Matrix) -> dict[str, Gaussian]:
        """Each state at each of the rising times, given all the readings."""
        n, scaling = len(self.states), self._scaling
        readings = (values - scaling.reading_origin) / scaling.reading_unit
        means, sds = smooth(copy.deepcopy(self.filter), times, readings, scaling.scale_inputs(inputs))
        means, sds = self._origins[:n] + self._units[:n] * means, self._units[:n] * sds
        return {name: Gaussian(means[:, i], sds[:, i]) for i, name in enumerate(self.states)}

    def _points(self, at: Mapping[str, ArrayLike] | None) -> Matrix:
        """In the filter's units, along the last axis."""
        variables = dict(zip((*self.states, *self.inputs), self._present.tolist(), strict=True))
        for name in at or ():
            if name not in variables:
                raise UsageError(f"{name!r} is neither a state nor an input; {suggest(name, list(variables))}")
        columns = np.broadcast_arrays(*(np.asarray(each, float) for each in {**variables, **(at or {})}.values()))
        points: Matrix = (np.stack(columns, axis=-1) - self._origins) / self._units
        return points

    def _linearise(self, point: Vector) -> tuple[Vector, Matrix, Matrix]:
        """f, ∂f/∂x, and the covariance of f."""
        n = len(self.states)
        return linearise(self.filter, point[:n], np.tile(point[n:], self._scaling.input_copies))

    def _modes(self, jacobian: Matrix) -> tuple[bool, list[float], list[float]]:
        modes = time_constants(jacobian)
        stable = bool(np.isfinite(jacobian).all() and np.all(np.linalg.eigvals(jacobian).real < 0))
        return stable, modes["time_constants"], modes["periods"]

    def _named(self, numbers: Vector) -> dict[str, float]:
        return dict(zip(self.states, numbers.tolist(), strict=True))
