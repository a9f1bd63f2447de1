"""How a stream's inputs behave: which are set and left, and how often one is switched during a forecast."""

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.auto import tuning
from streamsde.estimators.core.delay import FIRST_INPUT, DelayLine


class InputActivity(Struct):
    moving: Vector  # the share of steps at which each input has changed
    unswitched: Vector  # the share of forecasts, at each lead, during which no input was switched
    since_switch: int  # steps

    def __init__(self, inputs: int) -> None:
        self.moving, self.unswitched = np.zeros(inputs), np.ones(tuning.LEADS)

    @kernel
    def add(self, line: DelayLine, inputs: Vector, learning: bool) -> None:
        """Note the inputs of the step that is about to join the line."""
        self.since_switch += 1
        for i in range(len(inputs)):
            moved = abs(inputs[i] - line.latest[FIRST_INPUT + i]) > 0
            if learning:
                self.moving[i] += (moved - self.moving[i]) / min(line.now + 3, tuning.INPUT_MEMORY)
            if moved and self.is_switch(i):
                self.since_switch = 0
        for lead in range(tuning.LEADS if learning and len(inputs) else 0):
            self.unswitched[lead] += ((self.since_switch > lead) - self.unswitched[lead]) / tuning.INPUT_MEMORY

    @kernel
    def is_switch(self, index: int) -> bool:
        """Whether an input is set and left, as a switch or a set point is."""
        return bool(self.moving[index] < tuning.SWITCH_SHARE)

    @kernel
    def importance(self, lead: int) -> float:
        """Of the forecast due now from `lead` steps ago, which took the inputs to be held.

        Where they mostly are, one that a switch spoilt counts for little. Where they are not, it is the usual case.
        """
        if self.since_switch >= lead:
            return 1.0
        usual = (tuning.MOSTLY_HELD - self.unswitched[lead - 1]) / (tuning.MOSTLY_HELD - tuning.MOSTLY_SWITCHED)
        return float(min(max(usual, tuning.SPOILT_IMPORTANCE), 1.0))
