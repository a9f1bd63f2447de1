"""Finds the lags at which a stream repeats itself."""

import math

import numpy as np

from streamsde.arrays import ShortVector, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.auto import tuning
from streamsde.estimators.core.delay import VALUE, DelayLine


class Periodicity(Struct):
    """Keeps the mean square of y(t) − y(t − lag) for every lag. A deep dip in it is a whole number of periods."""

    mismatch: Vector
    counts: ShortVector
    best: ShortVector  # the best dip at or beyond each lag, or 0
    period: int  # steps; 0 if there is none
    swing: float  # the worst mismatch within a period

    def __init__(self, lags: int) -> None:
        self.mismatch, self.counts, self.best = np.zeros(lags), np.zeros(lags, np.int16), np.zeros(lags, np.int16)

    @kernel
    def learn(self, line: DelayLine) -> None:
        values, now, mismatch, counts = line.series[VALUE], line.now, self.mismatch, self.counts
        newest = values[now]
        for lag in range(min(line.ages[now] + 1, len(counts))):
            counts[lag] = min(counts[lag] + 1, tuning.CYCLE_MEMORY * lag + tuning.LEAST_CYCLE_MEMORY)
            mismatch[lag] += ((newest - values[np.uint64(now - lag)]) ** 2 - mismatch[lag]) / counts[lag]
        if line.targets % tuning.CYCLE_REVIEW_STEPS == 0:
            self._find_dips()

    @kernel
    def _find_dips(self) -> None:
        mismatch, best, worst = self.mismatch, self.best, 0.0
        for lag in range(1, len(best) - 1):
            worst = max(worst, mismatch[lag])
            is_dip = mismatch[lag - 1] > mismatch[lag] <= mismatch[lag + 1]
            seen_enough = self.counts[lag + 1] > tuning.CYCLE_EVIDENCE * lag + tuning.LEAST_CYCLE_EVIDENCE
            best[lag] = lag if is_dip and seen_enough and mismatch[lag] < tuning.CYCLE_DEPTH * worst else 0

        # From the longest lag down, a shorter one is preferred if it is nearly as deep.
        self.period = chosen = 0
        worst_beyond, least = 0.0, math.inf
        for lag in range(len(best) - 2, 0, -1):
            worst_beyond = max(worst_beyond, mismatch[lag])
            is_dip = best[lag] > 0 and mismatch[lag] < tuning.CYCLE_DEPTH * worst_beyond
            if is_dip and mismatch[lag] < tuning.NEARLY_AS_DEEP * least:
                chosen, least = lag, min(least, mismatch[lag])
            is_deep = is_dip and mismatch[lag] < least + tuning.PERIOD_SLACK * worst
            is_another = self.period == 0 or lag < tuning.ANOTHER_DIP * self.period
            if is_deep and (is_another or mismatch[lag] < mismatch[self.period]):
                self.period = lag
            best[lag] = chosen
        self.swing = 0.0
        for lag in range(self.period):
            self.swing = max(self.swing, mismatch[lag])

    @kernel
    def lag_beyond(self, line: DelayLine, steps: float) -> int:
        """The best lag from which to copy the value some steps ahead. Zero without one, or if the cycle broke off."""
        lag = self.best[int(steps) + 1] if 0 <= steps < len(self.best) - 1 else 0
        if lag > line.ages[line.now]:
            return 0
        latest = (line.series[VALUE, line.now] - line.series[VALUE, line.now - lag]) ** 2
        return lag if latest <= min(tuning.CYCLE_BREAK * self.mismatch[lag], tuning.CYCLE_SWINGS * self.swing) else 0

    @kernel
    def forecast(self, line: DelayLine, steps: float) -> tuple[float, float]:
        """The mean and variance some steps ahead, from a few earlier periods. The variance is infinite without any."""
        values, now = line.series[VALUE], line.now
        beyond, total, mass, variance = steps, 0.0, 0.0, math.inf
        for _ in range(tuning.CYCLES_AVERAGED):
            lag = self.lag_beyond(line, beyond)
            if lag == 0:
                break
            usual, latest = self.mismatch[lag] + 1e-200, (values[now] - values[now - lag]) ** 2
            place, fraction, square = now - lag + int(steps), steps % 1, max(usual, latest / 4)
            variance = min(variance, square)
            weight = (variance / square) ** 2
            total += weight * (values[place] + fraction * (values[place + 1] - values[place]))
            mass += weight
            beyond = float(lag)
        return total / mass if mass else 0.0, variance
