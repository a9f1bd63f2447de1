"""Decides which members of an ensemble rest."""

import numpy as np

from streamsde.arrays import IntVector, Vector
from streamsde.compiled import Struct
from streamsde.estimators.auto import tuning
from streamsde.estimators.auto.weights import Weights


class RestSchedule(Struct):
    """A member rests when it does not lower the error by enough to pay for its time. Later it is tried again."""

    reviews_left: IntVector  # until each member is tried again; zero while it is awake
    next_rest: IntVector  # the reviews that its next rest will last
    costs: Vector

    def __init__(self, costs: list[float]) -> None:
        self.costs, self.reviews_left = np.array(costs), np.zeros(len(costs), np.int64)
        self.next_rest = np.full(len(costs), tuning.SHORTEST_REST // tuning.REVIEW_STEPS)

    def awake(self) -> list[int]:
        return [member for member, left in enumerate(self.reviews_left.tolist()) if left == 0]

    def review(self, judges: list[Weights], age: int) -> None:
        """A member is judged at the lead where it does best. `age` is in steps.

        Two members that are alike each seem needless beside the other, so only so much weight rests at one review.
        """
        shares = np.vstack([judge.shares() for judge in judges]).max(axis=0).tolist()
        benefits = np.vstack([judge.benefits() for judge in judges]).max(axis=0).tolist()
        promise = (
            np.vstack([judge.usual_square[0] / (judge.recent_loss[0] + 1e-300) for judge in judges])
            .max(axis=0)
            .tolist()
        )
        longest = (
            max(min(tuning.LONGEST_REST, int(age * tuning.REST_SHARE)), tuning.SHORTEST_REST) // tuning.REVIEW_STEPS
        )
        awake, costs = self.awake(), self.costs.tolist()
        self.reviews_left[self.reviews_left > 0] -= 1
        room = tuning.LEADING_WEIGHT
        for member in sorted((m for m in awake if costs[m]), key=lambda m: benefits[m] / costs[m]):
            rest = self.next_rest.item(member)
            if (
                benefits[member] < tuning.LEAST_BENEFIT * costs[member]
                and shares[member] < room
                and promise[member] < tuning.PROMISE
            ):
                room -= shares[member]
                self.reviews_left[member] = rest
                self.next_rest[member] = min(2 * rest, longest)
            else:
                self.next_rest[member] = max(rest - 1, tuning.SHORTEST_REST // tuning.REVIEW_STEPS)
