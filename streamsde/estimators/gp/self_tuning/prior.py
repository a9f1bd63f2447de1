"""A prior over the weights that follows the stream's scales, and to which old evidence gives way."""

import numpy as np

from streamsde.arrays import IntVector, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.gp.belief import Belief
from streamsde.estimators.gp.self_tuning.scales import Scales
from streamsde.estimators.gp.self_tuning.structure import CONSTANT, CYCLE, INPUT, STATE, WAVE, Role

# A weight's prior sd: the change that it may cause in one interval, as a share of a typical change.
_SIZES = {CONSTANT: 3.0, STATE: 1.0, INPUT: 1.0, WAVE: 0.1, CYCLE: 0.5}
_DAMPING_SD = 0.25  # per interval
_SLACK = 0.003  # the fastest growth that the linear part may have, per interval
_FIRST_MEMORY = 20  # readings; the memory then grows by half a reading with each one
_LEAST_RELEVANCE = 0.01
# The rate at which a relevance adapts, and its most. An input's unit says little of its effect, so it has more room.
_INPUT_RELEVANCE, _CURVE_RELEVANCE = (0.5, 100.0), (0.1, 10.0)


class Prior(Struct):
    """The prior acts as one direct reading of each weight, so it can be changed at any time by another."""

    memory: float  # readings
    age: int  # readings since the weights were last unknown
    turn: int  # the weight to be renewed next
    precisions: Vector  # of the prior, as it now stands in the belief
    relevance: Vector  # the factor on each prior variance that the evidence favours
    _kinds: IntVector  # these have an entry for each column of the belief
    _rows: IntVector
    _indices: IntVector
    _groups: IntVector  # columns with one relevance share the first of them
    _variances: Vector
    _first: int  # the column of x₁'s weight; those of the other states follow
    _constant: int

    def __init__(self, order: int, roles: list[Role], shares: Vector, memory: float) -> None:
        kinds, self._rows, self._indices = np.array([(-1, 0, 0)] * order + roles).T
        listed, size = kinds.tolist(), len(kinds)
        self._kinds, self._first, self._constant = kinds, listed.index(STATE), listed.index(CONSTANT)
        self._groups = np.array([listed.index(k) if k in (WAVE, CYCLE) else i for i, k in enumerate(listed)])
        self._variances = np.where(kinds >= WAVE, shares, 1.0) * [_SIZES.get(kind, 0.0) ** 2 for kind in listed]
        self.memory, self.precisions, self.relevance = memory, np.zeros(size), np.ones(size)

    @kernel
    def moments(self, column: int, scales: Scales) -> tuple[float, float]:
        """A weight's prior mean and variance. The mean damps every motion, so an unlearned model repeats its level."""
        order, index, rate = self._rows[self._first] + 1, self._indices[column], 1 / scales.cadence.interval
        is_damping = self._kinds[column] == STATE and index > 0
        unit = rate
        for _ in range(self._rows[column] - index * is_damping):
            unit *= rate
        if is_damping:
            return -(0.5 * index if index == order - 1 else 0.1) * unit, (_DAMPING_SD * unit) ** 2
        relevance = self.relevance[self._groups[column]]
        return 0.0, self._variances[column] * relevance * scales.step_variance() * unit * unit

    @kernel
    def reset(self, belief: Belief, column: int, scales: Scales) -> None:
        mean, variance = self.moments(column, scales)
        belief.forget(column, mean, variance)
        self.precisions[column] = 1 / variance

    @kernel
    def renew(self, belief: Belief, column: int, scales: Scales) -> None:
        """Bring one weight's prior up to date."""
        mean, variance = self.moments(column, scales)
        precision = max(1 / variance - self.precisions[column], -0.5 / belief.covariance[column, column])
        # A prior that widens frees the weight, and leaves it to new readings to move it: the old ones were linearised.
        belief.observe(column, mean if precision > 0 else belief.mean[column], precision)
        self.precisions[column] += precision

    @kernel
    def rescale(self, belief: Belief, column: int, ratio: float) -> None:
        """Give a column new units."""
        belief.scale(column, ratio)
        belief.mean[column] *= ratio
        self.precisions[column] /= ratio * ratio

    @kernel
    def matters(self, belief: Belief, index: int) -> bool:
        """Whether an input is known to move the signal."""
        for column in range(len(self._kinds)):
            is_its = self._kinds[column] == INPUT and self._indices[column] == index
            if is_its and belief.mean[column] ** 2 > 9 * belief.covariance[column, column]:
                return True
        return False

    @kernel
    def fade(self, belief: Belief, scales: Scales) -> None:
        """Forget a little, and most of what was learned early, when the filter was linearised at a poor guess."""
        n, size = belief.states, len(self._kinds)
        loss = 1 / min(self.memory, _FIRST_MEMORY + self.age / 2)
        for i in range(n, size):
            self.precisions[i] *= 1 / (1 + loss)
            for j in range(n, size):
                belief.covariance[i, j] *= 1 + loss
            belief.covariance[i, i] *= 1 + 1e-11  # more than rounding takes

        column = n + self.turn
        self.turn = self.turn + 1 if column + 1 < size else 0
        if self._kinds[column] >= INPUT:
            self._adapt_relevance(belief, self._groups[column])
        self.renew(belief, column, scales)

    @kernel
    def _adapt_relevance(self, belief: Belief, group: int) -> None:
        """MacKay's rule: in prior variances, a group's squared weights should add up to the number well determined."""
        square = determined = 0.1  # so that a group with no evidence stays as it is
        for i in range(group, len(self._kinds)):
            if self._groups[i] == group:
                square += belief.mean[i] ** 2 * self.precisions[i]
                determined += max(1 - belief.covariance[i, i] * self.precisions[i], 0.0)
        rate, most = _INPUT_RELEVANCE if self._kinds[group] == INPUT else _CURVE_RELEVANCE
        relevance = self.relevance[group] * (1 + rate * (square - determined) / (square + determined))
        self.relevance[group] = min(max(relevance, _LEAST_RELEVANCE), most)

    @kernel
    def stabilise(self, belief: Belief, scales: Scales) -> None:
        """Keep the linear part stable (Hurwitz), and slow enough to be seen. Past that, the EKF learns amiss."""
        n, first, rate = belief.states, self._first, 1 / scales.cadence.interval
        unit, fastest = 1.0, 1.0
        for i in range(n - 1, -1, -1):
            unit, fastest = unit * rate, fastest * 3
            weight, lowest = belief.mean[first + i], -fastest * unit
            if n == 3 and i == 0:
                lowest = max(lowest, -max(belief.mean[first + 1] * belief.mean[first + 2], 0.0))
            if not lowest <= weight <= _SLACK * unit:
                belief.shift(first + i, lowest if weight < lowest else _SLACK * unit)

    @kernel
    def reframe(self, belief: Belief, scales: Scales, shift: float, ratio: float) -> None:
        """Carry the belief over to x₁ ← (x₁ − shift)·ratio. The curve starts afresh."""
        size, constant, slope = len(self._kinds), self._constant, self._first
        belief.mean[0] -= shift
        belief.mean[constant] += shift * belief.mean[slope]
        for k in range(size):
            belief.covariance[constant, k] += shift * belief.covariance[slope, k]
        for k in range(size):
            belief.covariance[k, constant] += shift * belief.covariance[k, slope]
        for column in range(size):
            if self._kinds[column] == WAVE:
                self.reset(belief, column, scales)
            elif self._kinds[column] != STATE:
                self.rescale(belief, column, ratio)
