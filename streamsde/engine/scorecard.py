"""How a whole record's predictions came true, in bounded memory."""

import math
from collections.abc import Sequence

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.engine.messages import Accuracy, Prediction
from streamsde.engine.options import Options
from streamsde.engine.postprocessor import horizon_plan
from streamsde.engine.scoring import BEFORE, DUE, HI, LO, MEAN, OWN, PendingForecasts, Scores, is_in_time
from streamsde.estimators.core.cadence import Cadence

_MOST_PENDING = 20_000  # forecasts of one horizon
_HORIZON, _WARM = OWN, OWN + 1  # a pending forecast's further columns
_READING = 6  # numbers for a prediction before its forecasts, which take four each


class _Tally(Struct):
    """One horizon's scores, apart for the predictions made while warming and those made after."""

    pending: PendingForecasts
    scores: list[Scores]
    horizon_sums: Vector  # a default horizon follows the sampling interval, so its mean is reported

    def __init__(self, capacity: int) -> None:
        self.pending, self.horizon_sums = PendingForecasts(capacity, 2), np.zeros(2)
        self.scores = [Scores(blocks=1, block=2**62) for _ in range(2)]

    def accuracy(self, horizon: float, warm: bool) -> Accuracy:
        scores = self.scores[warm]
        mean = self.horizon_sums.item(int(warm)) / scores.count if scores.count else horizon
        return scores.accuracy(horizon if math.isclose(mean, horizon) else mean)


class Scorecard(Struct):
    """Scores one sensor's published predictions. Those made while warming count only if there are no others."""

    expected: _Tally
    tallies: list[_Tally]
    cadence: Cadence
    on_change: bool
    time: float = math.nan
    value: float = math.nan

    def __init__(self, options: Options) -> None:
        self.on_change, self.cadence, self.expected = options.on_change, Cadence(), _Tally(0)
        self.tallies = [_Tally(_MOST_PENDING) for _ in horizon_plan(options)[1]]
        self._horizons: list[float] = []

    def add(self, predictions: Sequence[Prediction]) -> None:
        table: list[float] = []
        absent = [math.nan] * 4 * len(self.tallies)
        for p in predictions:
            table += p.time, p.value, p.status != "warming", p.expected, p.expected_lo, p.expected_hi
            for forecast in p.forecast:
                table += forecast.horizon, forecast.mean, forecast.lo, forecast.hi
            table += absent[4 * len(p.forecast) :]
        if predictions:
            self._horizons = [forecast.horizon for forecast in predictions[-1].forecast] or self._horizons
            self._score(np.array(table, float).reshape(len(predictions), -1))

    @kernel
    def _score(self, table: Matrix) -> None:
        for row in table:
            time, value, warm = row[0], row[1], row[2]
            self.cadence.add(time - self.time)
            if math.isfinite(row[3] + self.value):
                self.expected.scores[int(warm)].add(value, self.value, row[3], row[4], row[5])
            for k, tally in enumerate(self.tallies):
                self._settle(tally, time, value)
                at = _READING + 4 * k
                if tally.pending.add(time, row[at], value, row[at + 1], row[at + 2], row[at + 3]):
                    kept = tally.pending.newest()
                    kept[_HORIZON], kept[_WARM] = row[at], warm
            self.time, self.value = time, value

    @kernel
    def _settle(self, tally: _Tally, time: float, value: float) -> None:
        interval = self.cadence.interval
        while tally.pending.has_due(time, interval):
            row = tally.pending.take()
            in_time, warm = is_in_time(row[DUE], time, row[_HORIZON], interval), int(row[_WARM])
            if (in_time or self.on_change) and math.isfinite(row[MEAN]):  # silence then means that the value stood
                tally.scores[warm].add(value if in_time else self.value, row[BEFORE], row[MEAN], row[LO], row[HI])
                tally.horizon_sums[warm] += row[_HORIZON]

    @property
    def warm(self) -> bool:
        """Whether the scores leave out the predictions made while warming."""
        return bool(self.expected.scores[True].count)

    def accuracies(self) -> list[Accuracy]:
        """Of `expected`, as a horizon of zero, and then of each horizon that is known."""
        tallies = zip([self.expected, *self.tallies], [0.0, *self._horizons], strict=False)
        return [tally.accuracy(horizon, self.warm) for tally, horizon in tallies]
