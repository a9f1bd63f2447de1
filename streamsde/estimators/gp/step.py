"""One step of the states through time, as linearised: x ← x + change, with its Jacobian F and its noise Q."""

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import kernel
from streamsde.estimators.core.matrices import copy_into, multiply, multiply_transposed, transform
from streamsde.estimators.gp.scratch import Scratch

_MOST_BENDS = 2.0  # how many of the drift's shortest bends a doubled step may cross


class Step(Scratch):
    duration: float
    doubled: bool  # it is a shorter step, repeated by squaring
    change: Vector
    transition: Matrix  # the states' rows of F: [Φ Γ], by the states and by the weights
    propagator: Matrix  # Φ
    halfway: Matrix  # Φ over half the step
    noise: Matrix  # the states' block of Q
    _next_change: Vector
    _wide: Matrix
    _left: Matrix
    _right: Matrix

    def __init__(self, states: int, size: int) -> None:
        self.change, self._next_change = np.zeros((2, states))
        self.transition, self._wide = np.zeros((2, states, size))
        self.propagator, self.halfway, self.noise, self._left, self._right = np.zeros((5, states, states))

    @kernel
    def unit_noise(self, source: int, i: int, k: int) -> float:
        """An entry of ∫ Φ(s) e eᵀ Φ(s)ᵀ ds, where e picks one state, by Simpson's rule. That keeps Q positive."""
        start = 1.0 if i == k == source else 0.0
        middle = self.halfway[i, source] * self.halfway[k, source]
        end = self.propagator[i, source] * self.propagator[k, source]
        return float(start + 4 * middle + end) * self.duration / 6

    @kernel
    def integrate_noise(self, diffusion: Vector) -> None:
        for i in range(len(diffusion)):
            for k in range(i + 1):
                total = 0.0
                for source in range(len(diffusion)):
                    total += diffusion[source] * self.unit_noise(source, i, k)
                self.noise[i, k] = self.noise[k, i] = total

    @kernel
    def repeat(self) -> None:
        """Make `change` that of the next step like this one."""
        transform(self.propagator, self.change, self._next_change)
        copy_into(self._next_change, self.change)

    @kernel
    def double(self, detail: Vector, reach: Vector) -> bool:
        """Take the step twice, unless that grows fast or leaves the region where the linearisation holds."""
        n, trace = len(self.change), 0.0
        transform(self.propagator, self.change, self._next_change)
        for i in range(n):
            trace += self.propagator[i, i]
            bends = abs(self.change[i] + self._next_change[i]) * detail[i]
            if bends > _MOST_BENDS or not abs(self.change[i]) < 2 * reach[i]:
                return False
        if abs(trace) > n + 1:
            return False

        multiply(self.propagator, self.transition, self._wide)
        multiply(self.propagator, self.noise, self._left)
        multiply_transposed(self._left, self.propagator, self._right)
        for i in range(n):
            self.change[i] += self._next_change[i]
            for k in range(n):
                self.noise[i, k] += self._right[i, k]  # Q ← Q + Φ Q Φᵀ
                self.transition[i, k] = self.propagator[i, k] = self._wide[i, k]  # Φ ← Φ Φ
            for k in range(n, self.transition.shape[1]):
                self.transition[i, k] += self._wide[i, k]  # Γ ← Γ + Φ Γ
        self.duration *= 2
        return True
