"""Predicts the reading at hand, whose exact time and inputs the members then know."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.auto import tuning
from streamsde.estimators.auto.errors import ErrorModel
from streamsde.estimators.auto.time_scales import TimeScales
from streamsde.estimators.auto.weights import Weights
from streamsde.estimators.core.grid import along

_ONE_LEAD = np.ones(1, np.int64)


class NextReading(Struct):
    """Has weights of its own. They see changes from the last reading over `growth`, so all gaps are alike to them."""

    weights: Weights
    errors: ErrorModel
    growth: float = 1.0  # of the error's size, from that of one step
    largest_moves: Vector  # of the inputs
    widening: float  # what is left of that after an input's unfamiliar move
    response: float  # the last error, while the widening lasts: the move may do as much again
    _guesses: Matrix
    _importance: Vector

    def __init__(self, members: int, inputs: int) -> None:
        self.weights, self.errors = Weights(_ONE_LEAD, 1, members), ErrorModel(_ONE_LEAD, 1)
        self.largest_moves, self._guesses, self._importance = np.zeros(inputs), np.zeros((members, 1)), np.zeros(1)

    @kernel
    def note_inputs(self, inputs: Vector, before: Vector, learning: bool) -> None:
        self.widening *= tuning.UNFAMILIAR_FADING
        for i in range(len(inputs)):
            move = abs(inputs[i] - before[i])
            if move > tuning.UNFAMILIAR_MOVE * self.largest_moves[i]:
                self.widening = tuning.UNFAMILIAR_WIDENING
            if move > self.largest_moves[i] and learning:
                self.largest_moves[i] = move

    @kernel
    def predict(self, scales: TimeScales, steps: float, start: float, offset: float) -> tuple[float, float]:
        """The mean and sd, `steps` after the grid's last. Paths begin at `start`, and are then moved by `offset`."""
        ensemble, last = scales.fastest, scales.fastest.history.reading.value
        mean, variance = scales.forecast(steps, start)
        usual = ensemble.errors.sd[0] ** 2
        self.growth = math.sqrt(variance / usual) if variance > usual > 0 else 1.0
        outage = steps > tuning.LEADS and ensemble.weights.counts[-1] > 4 * tuning.LEADS  # it has had long runs
        for member in range(len(self._guesses)):
            guess = ensemble.expected[member]
            if outage or (math.isnan(guess) and steps > tuning.LEADS):
                guess = mean + offset
            elif math.isnan(guess):
                guess = along(ensemble.paths[member], start, steps) + offset
            self._guesses[member, 0] = (guess - last) / self.growth if member or outage else 0.0
        self.weights.combine(self._guesses)
        self.errors.issue(0.0, self.weights.means, self.weights.dissent, ensemble.history.learning)
        change, sd = self.growth * self.weights.means[0], self.growth * self.errors.sd[0]
        if outage and sd > 0:  # whatever caused it may have changed the course too
            change *= change**2 / (change**2 + sd**2)
        return last + change, max(sd * max(self.widening, 1.0), self.response)

    @kernel
    def settle(self, change: float, learning: bool) -> float:
        """Score the prediction by the reading's change, NaN if there was none. Gives the error, as for one step."""
        change /= self.growth
        error = change - self.weights.means[0]
        self.response = abs(error) if self.widening > 1 and math.isfinite(error) else 0.0
        self._importance[0] = learning
        self.weights.settle(change, self._importance)
        self.errors.settle(change, learning)
        return float(error)

    def restart(self) -> None:
        self.widening = self.response = 0.0
        self.errors.restart()
