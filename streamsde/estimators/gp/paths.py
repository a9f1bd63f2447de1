"""Sample paths of the augmented SDE, and a test of whether a linearised forecast can stand in for them."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import kernel
from streamsde.estimators.gp.belief import Belief
from streamsde.estimators.gp.integrator import Integrator
from streamsde.estimators.gp.scratch import Scratch

_MOST_SUBSTEPS = 8  # for a path whose drift is steeper than that of the others
_PROBE = 2.0  # sds from the mean at which the drift is compared with its tangent: the edge of the 95% band
_TOLERANCE = 0.3  # sds by which the difference may move a state there; quantiles of 64 paths are no more exact


class Paths(Scratch):
    integrator: Integrator
    points: Matrix  # a sample of ξ in each row
    lag: float  # as in `Belief`
    rate: float  # the mean over the paths of the fastest local rate, in the last step

    @kernel
    def take_step(self, end: float, left: float, h: float, normals: Matrix) -> None:
        """Half the noise, the drift by Runge-Kutta, then the other half (Strang's splitting). `end` is `left` away.

        Each row of `normals` starts and ends with one number for each state. Between those it has one for each weight,
        if any weight varies.
        """
        integrator, n = self.integrator, len(self.integrator.diffusion)
        if integrator.weights.fastest_rate > 0:
            integrator.weights.draw(self.points, max(self.lag + h / 2, 0.0), integrator.fading, normals)
            self.lag = min(self.lag, -h / 2) + h
        self.rate = 0.0
        for p in range(len(self.points)):
            point = self.points[p]
            for i in range(n):
                point[i] += math.sqrt(integrator.diffusion[i] * h / 2) * normals[p, i]
            self.rate += self._follow_drift(point, end, left, h) / len(self.points)
            for i in range(n):
                point[i] += math.sqrt(integrator.diffusion[i] * h / 2) * normals[p, normals.shape[1] - n + i]

    @kernel
    def _follow_drift(self, point: Vector, end: float, left: float, h: float) -> float:
        """Gives the fastest local rate. A path rests where its drift is undefined."""
        integrator, change, rate = self.integrator, self.integrator.step.change, 0.0
        for remaining in range(_MOST_SUBSTEPS, 0, -1):
            integrator.evaluate(0, point, end, left, 0.0)
            rate = integrator.fastest_rate(0)
            substep = max(1 / rate, h / remaining) if rate * h > 1 else h
            integrator.runge_kutta(point, end, left, substep)
            for i in range(len(change)):
                if math.isfinite(change[i]):
                    point[i] = integrator.bounds.clip(i, point[i] + change[i])
            left, h = left - substep, h - substep
            if h <= 0:
                break
        return rate if math.isfinite(rate) else 0.0


class LinearityCheck(Scratch):
    """Adds up, along a linearised forecast, how far the drift's curvature would move each state at the band's edge."""

    errors: Vector
    _probe: Vector

    def __init__(self, belief: Belief) -> None:
        self.errors = np.zeros(belief.states)
        self._probe = np.zeros(len(belief.mean))

    @kernel
    def fails(self, integrator: Integrator, belief: Belief, time: float, duration: float) -> bool:
        """Given the forecast for `time`, which lies `duration` after the last one checked."""
        integrator.rates_at(belief.mean, time)
        rate = integrator.fastest_rate(0)
        lasting = -math.expm1(-rate * duration) / rate if rate > 0 else duration  # errors decay at about that rate
        for i in range(belief.states):
            self.errors[i] *= math.exp(-rate * duration)
        failed = False
        for i in range(belief.states):
            largest = 0.0
            for axis in range(belief.states):
                for side in (-_PROBE, _PROBE):
                    largest = max(largest, self._residual(integrator, belief, time, i, axis, side))
            self.errors[i] += lasting * largest
            failed |= self.errors[i] > _TOLERANCE * math.sqrt(belief.covariance[i, i])
        return failed

    @kernel
    def _residual(self, integrator: Integrator, belief: Belief, time: float, row: int, axis: int, sds: float) -> float:
        """One row of the drift less its tangent, at the likeliest ξ with one state so many sds from its mean."""
        variance, centre = belief.covariance[axis, axis], integrator.stages[0]
        if not variance > 0:
            return 0.0
        tangent = centre.rates[row]
        for k in range(len(belief.mean)):
            offset = sds * belief.covariance[axis, k] / math.sqrt(variance)
            self._probe[k] = belief.mean[k] + offset
            if k < belief.states:
                tangent += centre.jacobian[row, k] * offset
            elif integrator.drift.rows[k] == row:
                tangent += centre.basis[k] * offset
        integrator.evaluate(1, self._probe, time, 0.0, 0.0)
        residual = abs(integrator.stages[1].rates[row] - tangent)
        return residual if math.isfinite(residual) else math.inf
