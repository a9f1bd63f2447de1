"""Decides which members of an ensemble rest."""

import numpy as np

from streamsde.arrays import IntVector, Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.auto import tuning
from streamsde.estimators.auto.weights import BENEFIT, PROMISE, SHARE
from streamsde.estimators.core.delay import DelayLine


class RestSchedule(Struct):
    """A member rests when it does not lower the error by enough to pay for its time. Later it is tried again."""

    merits: Matrix  # for the weights to note before each review: every member's best at any lead
    rest_left: IntVector  # steps until each member is tried again; zero while it is awake
    next_rest: IntVector  # steps
    _costs: Vector

    def __init__(self, costs: list[float]) -> None:
        self._costs, self.merits = np.array(costs), np.zeros((3, len(costs)))
        self.rest_left, self.next_rest = np.zeros(len(costs), np.int64), np.full(len(costs), tuning.SHORTEST_REST)

    @kernel
    def review(self, line: DelayLine) -> None:
        """Two members that are alike each seem needless beside the other, so only so much weight rests at one review.

        The members that come last, which cost most, go first.
        """
        merits, room = self.merits, tuning.LEADING_WEIGHT
        longest = min(max(int(tuning.REST_SHARE * line.targets), tuning.SHORTEST_REST), tuning.LONGEST_REST)
        for m in range(len(self._costs) - 1, -1, -1):
            pays = merits[BENEFIT, m] >= tuning.LEAST_BENEFIT * self._costs[m]
            if self.rest_left[m]:
                self.rest_left[m] = max(self.rest_left[m] - tuning.REVIEW_STEPS, 0)
            elif pays or merits[SHARE, m] > room or merits[PROMISE, m] > tuning.LEAST_PROMISE:
                self.next_rest[m] = max(self.next_rest[m] - tuning.REVIEW_STEPS, tuning.SHORTEST_REST)
            else:
                room -= merits[SHARE, m]
                self.rest_left[m], self.next_rest[m] = self.next_rest[m], min(2 * self.next_rest[m], longest)
            merits[SHARE, m] = merits[BENEFIT, m] = merits[PROMISE, m] = 0.0
