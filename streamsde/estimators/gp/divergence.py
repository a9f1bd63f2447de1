"""Keeps a filter's numbers bounded when its model is wrong, and starts it again when it has diverged."""

import math

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.gp.belief import Belief
from streamsde.estimators.gp.temporal import Weights

_MOST_FAILURES = 10.0  # recent ones, beyond which the weights are to blame
_FORGIVEN = 0.1  # of a failure, by each sound prediction


class Bounds(Struct):
    """The region in which a prediction must stay."""

    anchor: Vector  # the state at the last reading
    reach: Vector  # the farthest that a state may move from there, and its largest sd
    exceeded: bool  # since this was last cleared

    def __init__(self, states: int) -> None:
        self.anchor, self.reach = np.zeros((2, states))

    @kernel
    def clip(self, index: int, value: float) -> float:
        anchor, reach = self.anchor[index], self.reach[index]
        return anchor + math.copysign(reach, value - anchor) if abs(value - anchor) > reach else value

    @kernel
    def enforce(self, belief: Belief) -> None:
        for i in range(belief.states):
            reach = self.reach[i]
            self.exceeded |= abs(belief.mean[i] - self.anchor[i]) > reach
            belief.mean[i] = self.clip(i, belief.mean[i])
            if belief.covariance[i, i] > reach * reach:
                self.exceeded = True
                belief.scale(i, reach / math.sqrt(belief.covariance[i, i]))

    @kernel
    def centre_on(self, belief: Belief) -> None:
        for i in range(belief.states):
            self.anchor[i] = belief.mean[i]


class Recovery(Struct):
    failures: float  # recent predictions that met their bounds or were undefined
    divergences: int  # how often the state has been given up
    initial_mean: Vector  # of the states, before any reading
    initial_sd: Vector

    @kernel
    def review(self, belief: Belief, bounds: Bounds, weights: Weights, row: Vector, valid: bool, learn: bool) -> bool:
        """Whether the prediction just made for the sensor `row` is the model's own. If it has diverged, replace it."""
        sound = valid and not bounds.exceeded
        self.failures = max(self.failures - _FORGIVEN, 0.0) if sound else self.failures + 1
        if valid and self.failures <= _MOST_FAILURES:
            return sound
        self.divergences += 1
        for i in range(belief.states):  # near where the sensor last put the state
            if not (row[i] and math.isfinite(bounds.anchor[i])):
                bounds.anchor[i] = self.initial_mean[i]
            belief.forget(i, bounds.anchor[i], self.initial_sd[i] ** 2)
        belief.lag = 0.0
        if not belief.is_valid(belief.states, len(belief.mean)) or (self.failures > _MOST_FAILURES and learn):
            weights.reset(belief)
            self.failures = 0.0
        return False
