"""A slow time scale: an ensemble that steps on the means of blocks of the next faster scale's steps."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.auto import tuning
from streamsde.estimators.auto.ensemble import Ensemble
from streamsde.estimators.auto.history import History
from streamsde.estimators.auto.members import catalogue
from streamsde.estimators.auto.reconciliation import Reconciliation, extend
from streamsde.estimators.auto.tuning import LEADS, RATIO
from streamsde.estimators.core.delay import FIRST_INPUT, VALUE, DelayLine


class SlowScale(Struct):
    """Its step p is the mean of the faster scale's steps up to p·`RATIO`."""

    ensemble: Ensemble
    reconciliation: Reconciliation
    block: Vector  # the means of the value and the inputs in the open block
    block_size: int
    block_position: int
    taken: int  # the position of the last faster step that was taken in
    detail: float  # the variance of the faster scale about this one
    detail_count: int

    def __init__(self, inputs: int) -> None:
        history = History(tuning.SLOW_LENGTH, tuning.SLOW_CYCLE_LAGS, inputs)
        self.ensemble = Ensemble(
            history, catalogue.SLOW, catalogue.SLOW_INPUT_LAGS, tuning.SLOW_SCORED_LEADS, slow=True
        )
        self.reconciliation, self.block = Reconciliation(), np.zeros(FIRST_INPUT + inputs)
        self.taken = history.position

    @kernel
    def take(self, faster: History) -> bool:
        """Take in the faster scale's new steps. Whenever this gives true, advance the ensemble and call again."""
        history, line = self.ensemble.history, faster.line
        history.learning, history.interval = faster.learning, RATIO * faster.interval
        for position in range(max(self.taken + 1, faster.position - line.ages[line.now]), faster.position + 1):
            if self.block_size and position > self.block_position * RATIO:
                break
            self.taken, self.block_size, self.block_position = (
                position,
                self.block_size + 1,
                (position - 1) // RATIO + 1,
            )
            for row in range(len(self.block)):
                new, kept = line.series[row, line.now - (faster.position - position)], 1 - 1 / self.block_size
                self.block[row] = new + kept * (self.block[row] - new) if kept else new
        if self.block_size == 0 or faster.position < self.block_position * RATIO:
            return False
        self.block_size, rise = 0, self.block[VALUE] - history.line.latest[VALUE]
        self.record(self.block_position, self.block)
        follows = faster.position == self.block_position * RATIO and line.ages[line.now] >= 2 * RATIO
        if follows and history.line.weights[history.line.now] > 0:
            self._measure_detail(line, rise)
        return True

    @kernel
    def _measure_detail(self, faster: DelayLine, rise: float) -> None:
        """Compare the faster steps with a straight line, from the middle of this block back to that of the last."""
        square = 0.0
        for j in range(RATIO):
            between = self.block[VALUE] - (j + 0.5) / RATIO * rise
            square += (faster.series[VALUE, faster.now - RATIO // 2 - j] - between) ** 2
        self.detail_count += 1
        self.detail += (square / RATIO - self.detail) * max(3 / (self.detail_count + 2), tuning.DETAIL_RATE)

    @kernel
    def record(self, position: int, means: Vector) -> None:
        """Take a step, given the means of the value and the inputs."""
        ensemble, history = self.ensemble, self.ensemble.history
        steps, value = position - history.position, means[VALUE]
        for i in range(len(history.reading.inputs)):
            history.reading.inputs[i] = means[FIRST_INPUT + i]
        ensemble.record(position, value, value - ensemble.weights.means[0], steps > 0)
        for skipped in range(min(steps, LEADS + 1) - 1, -1, -1):
            scored = history.learning and steps <= LEADS and not skipped
            self.reconciliation.settle(value if scored else math.nan, history.activity)

    @kernel
    def is_current(self, faster_position: int) -> bool:
        """Whether it has taken the last whole block, so that its forecast is of use."""
        return self.ensemble.history.position == faster_position // RATIO

    @kernel
    def wants_scoring(self, faster_position: int) -> bool:
        """Whether the forecast made now is the one of this step to be scored. Every age of forecast has its turn."""
        return faster_position % RATIO == self.reconciliation.step % RATIO

    @kernel
    def reconcile(
        self, fast: Matrix, faster_position: int, detail: float, value: float, keep: bool, out: Matrix
    ) -> None:
        """Write its means and variances, as revised by the faster scale's."""
        extend(fast, faster_position % RATIO, out)
        if self.is_current(faster_position):
            self.reconciliation.revise(out, self.ensemble.weights.means, self.ensemble.errors.sd, detail, value, keep)
