"""The GP-drift filter as a member. It alone works in continuous time, on each reading at its own time."""

from typing import Any

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import kernel, shared
from streamsde.estimators.auto import tuning
from streamsde.estimators.auto.history import History
from streamsde.estimators.auto.members.protocol import Member
from streamsde.estimators.core.delay import FIRST_INPUT, VALUE, DelayLine
from streamsde.estimators.gp.self_tuning import SelfTuningFilter


class GpDrift(Member):
    filter: SelfTuningFilter
    readings: int  # the history's count, at the last that the filter took
    _inputs: Vector

    def __init__(self, inputs: int, order: int, size: int) -> None:
        self.filter, self._inputs = SelfTuningFilter(inputs, order, size), np.zeros(inputs)
        shared(self.filter.filter._ahead)  # only `path` uses it, and sets it first

    @kernel
    def advance(self, history: History, path: Vector) -> None:
        """After a rest or a restart it finds its state from the latest steps, and keeps its dynamics."""
        reading, filter = history.reading, self.filter
        filter.learning = history.learning
        if reading.count != self.readings + 1:
            self._find_state(history.line, reading.time, history.interval)
        self.readings = reading.count
        filter.predict(reading.time, reading.inputs)
        filter.update(reading.value)
        filter.path(history.interval, path)
        before = reading.value
        for i in range(len(path)):  # from whole steps after the reading, to the grid's
            before, path[i] = path[i], path[i] - reading.lateness * (path[i] - before)

    @kernel
    def expect(self, history: History, steps: float) -> float:
        self.filter.learning = history.learning
        return self.filter.predict(history.reading.time, history.reading.inputs)[0]

    @kernel
    def simulate(self, line: DelayLine, interval: float, path: Vector) -> bool:
        self.filter.learning = False
        self._find_state(line, 0.0, interval)
        self._predict(line, line.now, 0.0)
        self.filter.update(line.latest[VALUE])
        for i in range(len(path)):
            path[i] = self._predict(line, line.now + 1 + i, (i + 1) * interval)
        return True

    @kernel
    def _find_state(self, line: DelayLine, time: float, interval: float) -> None:
        """Restart, and take the steps before the line's newest, which lies at `time`."""
        self.filter.restart()
        for back in range(min(line.ages[line.now], tuning.CATCH_UP), 0, -1):
            self._predict(line, line.now - back, time - back * interval)
            self.filter.update(line.series[VALUE, line.now - back])

    @kernel
    def _predict(self, line: DelayLine, place: int, time: float) -> float:
        for i in range(len(self._inputs)):
            self._inputs[i] = line.series[FIRST_INPUT + i, place]
        return self.filter.predict(time, self._inputs)[0]

    def describe(self) -> dict[str, Any]:
        return self.filter.describe()
