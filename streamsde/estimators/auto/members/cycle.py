"""A member that copies what happened a whole number of periods ago."""

import math

from streamsde.arrays import Vector
from streamsde.compiled import kernel
from streamsde.estimators.auto.history import History
from streamsde.estimators.auto.members.protocol import Member
from streamsde.estimators.core.delay import VALUE


class Cycle(Member):
    """Adds the changes of an earlier period to the newest value. It has no forecast while no period is known."""

    @kernel
    def advance(self, history: History, path: Vector) -> None:
        values, now = history.line.series[VALUE], history.line.now
        lag = history.periodicity.lag_beyond(history.line, float(len(path)))
        for i in range(len(path)):
            path[i] = values[now] + (values[now - lag + i + 1] - values[now - lag]) if lag else math.nan
