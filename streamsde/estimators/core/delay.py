"""A stream's latest steps on its grid, from which models learn and forecast."""

import math

import numpy as np

from streamsde.arrays import Matrix, ShortVector, SingleVector, Vector
from streamsde.compiled import Struct, kernel

VALUE, FIRST_INPUT = 0, 1  # the rows of a delay line

_SMALLEST_SCALE = 1e-100
_RARE = 6.0  # a scale is raised until no value that was seen is larger than so many of it


class DelayLine(Struct):
    """`series[row, now]` is the newest step. An unknown input is NaN.

    The `ahead` places after `now` hold the inputs to come, and whoever forecasts may write its values there.
    A run is a stretch of steps without a break, and no lag reaches back past the start of its run.
    """

    series: Matrix
    weights: SingleVector  # of each step as a target to learn; zero for one that was filled in, or is not to be learned
    ages: ShortVector  # of each step: the steps before it in its run
    latest: Vector  # each row's last known value
    ahead: int
    now: int = -1
    targets: int  # how many steps have ever had a weight
    last_target: int  # the place of the newest of them

    def __init__(self, length: int, inputs: int, ahead: int) -> None:
        self.series, self.latest = np.zeros((FIRST_INPUT + inputs, length + ahead)), np.zeros(FIRST_INPUT + inputs)
        self.weights, self.ages, self.ahead = np.zeros(length, np.float32), np.zeros(length, np.int16), ahead

    @kernel
    def add(self, value: float, inputs: Vector, weight: float, continues: bool) -> None:
        """Add a step, which continues the run or begins a new one. The inputs are then held."""
        self.hold_inputs(inputs, 1)
        self._append(value, weight, self.ages[self.now] + 1 if continues else 0)
        self.hold_inputs(inputs, 1)
        for i in range(len(inputs)):
            if math.isfinite(inputs[i]):
                self.latest[FIRST_INPUT + i] = inputs[i]

    @kernel
    def fill_gap(self, steps: int, value: float, forecast: Vector) -> None:
        """Stand in for the steps skipped before a `value`: the forecast for them, bent to meet that value."""
        for step in range(1, steps):
            for row in range(FIRST_INPUT, len(self.series)):
                self.series[row, self.now + 1] = self.series[row, self.now]
            filled = forecast[step - 1] + (value - forecast[steps - 1]) * step / steps
            self._append(filled, 0.0, self.ages[self.now] + 1)

    @kernel
    def hold_inputs(self, inputs: Vector, first_step: int) -> None:
        """The inputs take these values so many steps after `now`, and keep them."""
        for i in range(len(inputs)):
            for place in range(self.now + first_step, self.now + self.ahead + 1):
                self.series[FIRST_INPUT + i, place] = inputs[i]

    def extended(self, inputs: Matrix) -> "DelayLine":
        """A copy to simulate on, whose coming steps have these inputs, a row for each."""
        line, held = DelayLine(self.now + 1, *inputs.shape), slice(self.now + 1)
        line.series[:, held], line.series[FIRST_INPUT:, self.now + 1 :] = self.series[:, held], inputs
        line.weights, line.ages, line.latest = self.weights[held].copy(), self.ages[held].copy(), self.latest.copy()
        line.now = self.now
        return line

    @kernel
    def rewind(self, place: int) -> None:
        """In such a copy, take a place to be the newest. The inputs that followed it are then the coming ones."""
        self.now, self.latest[VALUE] = place, self.series[VALUE, place]

    @kernel
    def first_target_after(self, targets: int) -> int:
        """The place of the oldest target still held that came after the first so many; `now + 1` if there is none."""
        place, missed = self.now + 1, self.targets - targets
        while missed > 0 and place > 0:
            place -= 1
            missed -= self.weights[place] > 0
        return place

    @kernel
    def scale(self, row: int, span: int, centre: float) -> float:
        """The root mean square, at the targets, of a row's change over `span` steps or else of it less `centre`."""
        total, largest, count = 0.0, 0.0, 0
        for place in range(self.last_target + 1):
            base = self.series[row, place - min(span, self.ages[place])] if span else centre
            size = abs(self.series[row, place] - base)
            if self.weights[place] > 0 and math.isfinite(size):
                total, largest, count = total + size**2, max(largest, size), count + 1
        return max(math.sqrt(total / count), largest / _RARE) if largest > _SMALLEST_SCALE else 0.0

    @kernel
    def _append(self, value: float, weight: float, age: int) -> None:
        self.now = now = self.now + 1
        self.series[VALUE, now] = self.latest[VALUE] = value
        self.weights[now], self.ages[now] = weight, age
        if weight > 0:
            self.targets, self.last_target = self.targets + 1, now
        if now == len(self.weights) - 1:
            self._make_room()

    @kernel
    def _make_room(self) -> None:
        """Drop the oldest eighth or, in a long stretch that teaches nothing, the oldest steps of that stretch."""
        count = len(self.weights) // 8
        start = self.last_target + 1 if self.now - self.last_target > 2 * count else 0
        self.now -= count
        if start == 0:
            self.last_target = max(self.last_target - count, 0)
        for place in range(start, self.now + 1):
            for row in range(len(self.series)):
                self.series[row, place] = self.series[row, place + count]
            self.ages[place] = min(self.ages[place + count], place - start)
            self.weights[place] = self.weights[place + count] if place > start else 0.0
