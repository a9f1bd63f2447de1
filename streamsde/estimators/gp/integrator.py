"""Carries a belief forward in time: equation 23 for the augmented SDE of equation 20."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.core.matrices import multiply
from streamsde.estimators.gp.belief import Belief
from streamsde.estimators.gp.divergence import Bounds
from streamsde.estimators.gp.drift import Drift, Linearisation
from streamsde.estimators.gp.inputs import Inputs
from streamsde.estimators.gp.step import Step
from streamsde.estimators.gp.temporal import Weights

# The classical Runge-Kutta method: where in the step each stage lies, and its share of the result.
NODES = (0.0, 0.5, 0.5, 1.0)
SHARES = (1 / 6, 1 / 3, 1 / 3, 1 / 6)

_RETRIES = 12  # of a step in which the drift turned out steeper, each a quarter as long
_OVERRUN = 2.5  # strides that a step may turn out to span; the method is stable up to 2.8 time constants
_MOST_DOUBLINGS = 60.0


class Integrator(Struct):
    """Runge-Kutta steps of the mean, and of the covariance through each step's Jacobian.

    A step spans at most `stride` of the fastest local time constant. When `budget` such steps cannot cover the time,
    each is repeated by squaring, which is exact where the drift is linear. So any gap has a bounded cost.
    """

    drift: Drift
    weights: Weights
    inputs: Inputs
    bounds: Bounds
    diffusion: Vector  # the diagonal of the paper's Q
    substeps: int = 1
    budget: int = 64
    stride: float = 0.5
    least_rate: float  # the fastest rate is taken to be at least this
    holding: bool  # the inputs stay at their latest values
    fading: bool  # the weights' temporal kernels forget
    step: Step  # the latest
    stages: list[Linearisation]
    _by_stage: Matrix
    _product: Matrix

    def __init__(self, drift: Drift, weights: Weights, inputs: Inputs, diffusion: Vector) -> None:
        super().__init__(drift=drift, weights=weights, inputs=inputs, diffusion=diffusion)
        n, size = len(diffusion), len(drift.rows)
        self.bounds, self.step, self.stages = Bounds(n), Step(n, size), [Linearisation(n, size) for _ in NODES]
        self._by_stage, self._product = np.zeros((2, n, n))

    @kernel
    def take_step(self, belief: Belief, end: float, left: float, shortest: float, longest: float) -> float:
        """Move towards the time `end`, which is `left` away, and return how far."""
        step = self.step
        self.evaluate(0, belief.mean, end, left, 0.0)
        h = min(left, longest, self.stride / self.fastest_rate(0))
        span, doublings = max(h, shortest), 0
        step.doubled = span > h
        if step.doubled:
            doublings = math.ceil(min(math.log2(span / h), _MOST_DOUBLINGS))
            h = math.ldexp(span, -doublings)
            left -= (span - h) / 2  # the step that is repeated lies in the middle
        weights_vary = self.weights.fastest_rate > 0
        if weights_vary:  # they are held at their value in the middle of the step
            self.weights.propagate(belief, max(belief.lag + span / 2, 0.0), self.fading)
            belief.lag = min(belief.lag, -span / 2)
        if weights_vary or step.doubled:
            self.evaluate(0, belief.mean, end, left, 0.0)

        for retry in range(_RETRIES + 1):
            self.runge_kutta(belief.mean, end, left, h)
            if h * self.fastest_rate(3) < _OVERRUN * self.stride or retry == _RETRIES:
                break
            h /= 4
            doublings += 2 * step.doubled
        self._differentiate()
        step.integrate_noise(self.diffusion)
        for _ in range(doublings):
            if not step.double(self.drift.detail, self.bounds.reach):
                break

        for i in range(belief.states):
            belief.mean[i] += step.change[i]
        belief.propagate(step.transition, step.noise)
        self.bounds.enforce(belief)
        if weights_vary:
            belief.lag += step.duration
        return step.duration

    @kernel
    def runge_kutta(self, augmented: Vector, end: float, left: float, h: float) -> None:
        """Equation 23a: the change of the states over a step. Stage 0 has been evaluated."""
        step = self.step
        for stage in range(1, 4):
            self.evaluate(stage, augmented, end, left - NODES[stage] * h, NODES[stage] * h)
        step.duration = h
        for i in range(len(step.change)):
            step.change[i] = 0.0
            for stage in range(4):
                step.change[i] += h * SHARES[stage] * self.stages[stage].rates[i]

    @kernel
    def _differentiate(self) -> None:
        """The step's Jacobian, by the chain rule backwards through its stages.

        With Wₛ the derivative of the result by stage s's rates, Φ = I + Σ Wₛ ∂f/∂x and Γ = Σ Wₛ ∂f/∂z.
        """
        step, by_stage, product, rows = self.step, self._by_stage, self._product, self.drift.rows
        n, h, transition = len(product), step.duration, step.transition
        for i in range(n):
            for k in range(len(rows)):
                transition[i, k] = 1.0 if i == k else 0.0
            for k in range(n):
                by_stage[i, k] = h * SHARES[3] if i == k else 0.0
        for stage in range(3, -1, -1):
            point = self.stages[stage]
            multiply(by_stage, point.jacobian, product)
            for i in range(n):
                for k in range(len(rows)):
                    transition[i, k] += by_stage[i, rows[k]] * point.basis[k]
                for k in range(n):
                    transition[i, k] += product[i, k]
                    step.propagator[i, k] = transition[i, k]
                    by_stage[i, k] = h * NODES[stage] * product[i, k]
                by_stage[i, i] += h * SHARES[max(stage - 1, 0)]

        # Φ halfway, from the cubic that has the values and the slopes of Φ at both ends.
        multiply(self.stages[3].jacobian, step.propagator, product)
        for i in range(n):
            for k in range(n):
                slopes = self.stages[0].jacobian[i, k] - product[i, k]
                step.halfway[i, k] = ((1.0 if i == k else 0.0) + step.propagator[i, k]) / 2 + h / 8 * slopes

    @kernel
    def evaluate(self, stage: int, augmented: Vector, end: float, age: float, onward: float) -> None:
        """Fill a stage with the drift `age` before `end`, at the states moved `onward` along the stage before it."""
        variables, inputs, n = self.drift.tape.values, self.inputs, len(self.diffusion)
        for i in range(n):
            variables[i] = augmented[i] + onward * self.stages[stage - 1].rates[i] if stage else augmented[i]
        for i in range(len(inputs.previous)):
            variables[n + i] = inputs.latest(i) if self.holding else inputs.at(i, age)
        variables[n + len(inputs.previous)] = end - age
        self.drift.evaluate(augmented, self.stages[stage])

    @kernel
    def rates_at(self, augmented: Vector, time: float) -> Vector:
        """f with the inputs at their latest values. The result lasts until the next evaluation."""
        self.holding = True
        self.evaluate(0, augmented, time, 0.0, 0.0)
        return self.stages[0].rates

    @kernel
    def fastest_rate(self, stage: int) -> float:
        """About the largest eigenvalue of ∂f/∂x, from its loops of up to four states, which have no units but time."""
        point, square = self.stages[stage], self._product
        multiply(point.jacobian, point.jacobian, square)
        rate, three, four = max(self.least_rate, self.weights.fastest_rate), 0.0, 0.0
        for i in range(len(square)):
            rate = max(rate, abs(point.rates[i]) * self.drift.detail[i])
            for k in range(len(square)):
                three += abs(square[i, k] * point.jacobian[k, i])
                four += abs(square[i, k] * square[k, i])
        rate = max(rate, math.sqrt(math.sqrt(four)))
        return math.pow(three, 1 / 3) if three > rate * rate * rate else rate

    def dump(self) -> dict[str, object]:
        return super().dump() | {"holding": False, "fading": False}  # each use sets these
