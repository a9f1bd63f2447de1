"""Whether a stream is better learned in its logarithm."""

import math

from streamsde.compiled import Struct, kernel
from streamsde.estimators.auto import tuning
from streamsde.estimators.contract import Z_95, Band

_LARGEST_LOG = 230.0  # that of 1e100
_WIDEST = 10.0  # half a band, in the logarithm


class LogarithmTest(Struct):
    """Finds the power of the level to which the readings' second differences are proportional: 0 for additive noise,
    1 for relative noise. It regresses logarithm on logarithm, which a few wild readings hardly move.
    """

    verdict: bool  # true for the logarithm
    patience: int = tuning.LOG_PATIENCE  # readings before a verdict; it grows with each, since each costs a rebuild
    last: float = math.nan
    earlier: float = math.nan
    lowest: float = math.inf  # this and the rest cover the readings since the last that was not positive
    highest: float
    count: int
    mean_level: float
    mean_roughness: float
    variance: float
    covariance: float

    @kernel
    def add(self, value: float) -> None:
        last, earlier = self.last, self.earlier
        self.last, self.earlier = value, last
        if not (value > 0 and last > 0 and earlier > 0):
            self.count, self.lowest, self.highest = 0, math.inf, 0.0
            if value <= 0 and self.patience < tuning.LOG_MEMORY:
                self.patience += tuning.LOG_PATIENCE // 4  # a signal that crosses zero has positive runs by chance
            self._decide(False)
            return
        self.lowest, self.highest = min(self.lowest, value), max(self.highest, value)
        roughness = abs(value - 2 * last + earlier)
        if not roughness > 1e-12 * last:
            return
        self.count += 1
        rate = 1 / min(self.count, tuning.LOG_MEMORY)
        level, rough = math.log(min(value, last, earlier)) - self.mean_level, math.log(roughness) - self.mean_roughness
        self.mean_level += rate * level
        self.mean_roughness += rate * rough
        self.variance = (1 - rate) * (self.variance + rate * level**2)
        self.covariance = (1 - rate) * (self.covariance + rate * level * rough)
        spans_enough = self.highest >= tuning.LOG_SPAN * self.lowest and self.variance >= tuning.LOG_VARIANCE
        if self.count >= self.patience and spans_enough:
            self._decide(self.covariance / self.variance > (tuning.TO_PLAIN if self.verdict else tuning.TO_LOG))

    @kernel
    def _decide(self, verdict: bool) -> None:
        if verdict != self.verdict:
            self.verdict, self.patience = verdict, min(4 * self.patience, 1 << 40)


@kernel
def band_from_logarithm(mean: float, sd: float, lowest: float, highest: float) -> Band:
    """Its middle is the median, and at most as far above the `highest` logarithm seen as they have spanned."""
    mean, half = min(mean, 2 * highest - lowest, _LARGEST_LOG), min(Z_95 * sd, _WIDEST)
    lo, hi = math.exp(mean - half), math.exp(mean + half)
    return math.exp(mean), (hi - lo) / (2 * Z_95), lo, hi
