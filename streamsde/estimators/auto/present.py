"""The reading at hand: what to expect of it, what it says of the signal, and the bands that go out."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.auto.committee import COUNT, Committee
from streamsde.estimators.auto.domain import Domain
from streamsde.estimators.auto.history import BREAK, LEADS, History
from streamsde.estimators.auto.ladder import Ladder, along
from streamsde.estimators.auto.spread import Spread
from streamsde.estimators.contract import Z_95, Band, Estimate
from streamsde.estimators.core.bands import gaussian_band, set_band

_UNFAMILIAR, _WIDENING = 4.0, 12.0  # after an input moves by this many times its most so far, bands widen this much
_LARGEST_LOG = 230.0


class Present(Struct):
    """A committee of its own predicts each reading, since the members then know its exact time and its inputs.

    That committee sees changes from the last reading, divided by `growth`, so that gaps of any length are alike to it.
    """

    committee: Committee
    spread: Spread
    restarted: bool = True
    time: float = math.nan  # of the reading predicted
    inputs: Vector
    largest_moves: Vector  # of the inputs
    unanswered: int  # predictions since the last reading
    steered: bool  # since then, an input that mostly rests has been switched or planned
    unfamiliar: float  # what is left of the widening
    growth: float = 1.0  # of the error's size, from that of one step
    value: float = math.nan  # the last reading
    value_time: float = math.nan
    error: float  # of its prediction, if that was for a single step; else NaN
    signal: float  # the estimate
    earlier_signal: float
    offset: float  # of the forecasts, from readings that came too soon to make a step
    unrevised: Vector  # the second and third leads' forecasts, before the last reading
    responses: Vector  # running means of the error times: itself, and its revision of each of those
    _guesses: Matrix
    _importance: Vector

    def __init__(self, members: int, inputs: int) -> None:
        self.committee, self.spread = Committee(1, members, stacks=True), Spread(1)
        self.inputs, self.unrevised, self.responses = np.zeros(inputs), np.zeros(2), np.zeros(3)
        self.largest_moves = np.zeros(inputs)
        self._guesses, self._importance = np.zeros((members, 1)), np.zeros(1)

    @kernel
    def predict(self, ladder: Ladder, domain: Domain, time: float, inputs: Vector) -> Band:
        scale, guesses = ladder.scales[0], self._guesses
        self.time = time
        self._note_inputs(inputs, scale.history, scale.level.learning)
        if self.restarted:
            return math.nan, math.nan, math.nan, math.nan
        steps = ladder.grid.steps_to(time)
        mean, variance = ladder.outlook_at(steps, self.signal - self.offset)
        usual = ladder.outlook[0, 1, 0]
        self.growth = math.sqrt(variance / usual) if variance > usual > 0 else 1.0
        outage = steps > LEADS and scale.committee.totals[-1, COUNT] > 4 * LEADS  # on a stream that has had long runs
        for m in range(len(guesses)):
            guess = scale.expected[m]
            if self.steered and steps > 1.5:  # only the filters follow inputs between readings
                guess = scale.expected[scale.best_filter()]
            elif outage or (steps > LEADS and scale.on_grid(m)):
                guess = mean + self.offset
            elif math.isnan(guess) or (steps != 1 and scale.on_grid(m)):
                guess = along(scale.paths[m], self.signal - self.offset, steps) + self.offset
            guesses[m, 0] = (guess - self.value) / self.growth if m or outage else 0.0
        self.committee.combine(guesses)
        self.spread.issue(0.0, self.committee.combined, self.committee.dissent)
        change, sd = self.growth * self.committee.combined[0], self.growth * self.spread.sd[0]
        if outage and sd > 0 and self.unanswered <= LEADS:  # whatever caused it may have changed the course too
            change *= change**2 / (change**2 + sd**2)
        return _band(domain, self.value + change, sd * max(self.unfamiliar, 1.0))

    @kernel
    def _note_inputs(self, inputs: Vector, history: History, learning: bool) -> None:
        self.unanswered += 1
        planning = self.unanswered > LEADS  # the inputs are being given step by step, with no readings
        self.unfamiliar *= 0.75
        for i in range(len(inputs)):
            move = 0.0 if self.restarted else abs(inputs[i] - self.inputs[i])
            if move > _UNFAMILIAR * self.largest_moves[i]:
                self.unfamiliar = _WIDENING
            if move > self.largest_moves[i] and learning:
                self.largest_moves[i] = move
            self.steered |= history.rests(i) and (move > 0 or (planning and self.largest_moves[i] > 0))
            self.inputs[i] = inputs[i]

    @kernel
    def settle(self, ladder: Ladder, value: float, learning: bool) -> tuple[int, float, float, float, float]:
        """Score the prediction, and move the grid. Gives the steps, time, interval, value on the grid and error."""
        grid, path, fresh = ladder.grid, ladder.outlook[0, 0], self.restarted
        change = math.nan if fresh else (value - self.value) / self.growth
        error = change - self.committee.combined[0]
        self._importance[0] = 1.0 if learning and not fresh else 0.0
        self.committee.settle(change, self._importance)
        self.spread.settle(change, learning)

        exact = grid.steps_to(self.time)
        foreseen, limit = along(path, self.signal - self.offset, exact), 3 * self.spread.sd[0]
        noise = 0.0 if fresh else (1 - self.gain()) * self.growth * min(max(error, -limit), limit)
        steps = grid.move_to(self.time, self.value_time, learning)
        self.earlier_signal, self.signal = self.signal, value - noise
        self.offset = self.signal - foreseen if steps == 0 and not fresh else 0.0
        self.error = error if steps == 1 else math.nan
        self.unrevised[0], self.unrevised[1] = path[1], path[2]
        self.value, self.value_time, self.restarted = value, self.time, False
        self.unanswered, self.steered = 0, False
        if exact != steps and 0 < steps < LEADS and not fresh:
            value += path[steps - 1] - foreseen
        return BREAK if fresh else steps, self.time, grid.interval, value, error

    @kernel
    def estimate(self, ladder: Ladder, domain: Domain) -> Estimate:
        path, gain, sd = ladder.outlook[0, 0], self.gain(), self.spread.sd[0]
        rate = (path[3] - path[0]) / 3
        if not math.isnan(self.error):
            rate += gain * ((path[0] - self.earlier_signal) / 2 - rate)
            weight = self.error / (sd**2 + self.error**2 / 9 + 1e-200)
            for k in range(3):
                response = path[k - 1] - self.unrevised[k - 1] if k else self.error
                self.responses[k] += 0.01 * self._importance[0] * (weight * response - self.responses[k])
        mean = math.exp(self.signal) if domain.logarithmic else self.signal
        unit = mean if domain.logarithmic else 1.0
        return mean, unit * sd * math.sqrt(max(gain * (1 - gain), 0.01)), unit * rate / ladder.grid.interval

    @kernel
    def gain(self) -> float:
        """The share of an error that is the signal's: how an error moves the next forecasts, carried back to now."""
        square, first, second = self.responses[0], self.responses[1], self.responses[2]
        return float(min(max((2 * first - second + 0.01) / (square + 0.01), 0.0), 1.0))

    @kernel
    def forecast(self, ladder: Ladder, domain: Domain, horizons: Vector, bands: Matrix) -> None:
        liveliness = math.nan if self.restarted else ladder.scales[0].history.liveliness()
        for i in range(len(horizons)):
            steps = (self.time - ladder.grid.time + horizons[i]) / ladder.grid.interval
            mean, variance = ladder.outlook_at(steps, self.signal - self.offset)
            mean = self.value + liveliness * (mean + self.offset - self.value)
            set_band(bands, i, _band(domain, mean, max(math.sqrt(variance), 0.8 * self.spread.sd[0])))

    def restart(self) -> None:
        self.restarted, self.unfamiliar = True, 0.0
        self.spread.restart()


@kernel
def _band(domain: Domain, mean: float, sd: float) -> Band:
    if domain.logarithmic:
        ceiling = 2 * math.log(domain.highest) - math.log(domain.lowest)  # as far again as the values have spanned
        mean, half = min(mean, ceiling, _LARGEST_LOG), min(Z_95 * sd, 10.0)
        lo, hi = math.exp(mean - half), math.exp(mean + half)
        return math.exp(mean), (hi - lo) / (2 * Z_95), lo, hi
    return gaussian_band(mean, max(sd, 0.02 * domain.resolution if domain.resolution < math.inf else 0.0) ** 2)
