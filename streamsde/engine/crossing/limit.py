"""One threshold's answer, from a run's paths and the estimator's forecasts together."""

import math
from collections.abc import Mapping

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.engine.crossing.gaps import Gaps
from streamsde.engine.crossing.passage import Passage
from streamsde.engine.messages import Crossing
from streamsde.engine.options import Threshold
from streamsde.estimators.core.bands import z_score
from streamsde.estimators.runs import Outlook
from streamsde.estimators.runs.draws import PATHS

_SPARE = 64  # knots, for the stretches between two forecasts in which the distribution rises steeply
_EASING = 0.025  # of a run's age, or of the time left if that is less


class Limit(Struct):
    limit: float
    sign: float
    on_run: Passage  # from the run's last search
    gaps: Gaps
    answer: Vector  # the probability, `eta_lo`, `eta` and `eta_hi`
    forecast: Passage  # from now
    _shares: Vector  # of `eta_lo`, `eta` and `eta_hi`
    _times: Vector  # those three; NaN is not foreseen

    def __init__(self, threshold: Threshold, level: float, forecasts: int) -> None:
        self.limit, self.sign = threshold.limit, threshold.sign
        self.on_run, self.forecast, self.gaps = Passage(PATHS + 2), Passage(forecasts + _SPARE), Gaps()
        self.answer = np.full(4, math.nan)
        self._shares, self._times = np.array([0.5 - level / 2, 0.5, 0.5 + level / 2]), np.zeros(3)

    def margin_of(self, values: Matrix) -> Matrix:
        """How far values lie short of the limit."""
        return self.sign * (self.limit - values)

    def follow_run(self, outlook: Outlook) -> Vector:
        """Gives the probability of each of the run's paths."""
        times, weights = outlook.crossings(self.limit, self.sign)
        self.on_run.follow_paths(times, weights * outlook.vouched / np.maximum(times, outlook.vouched))
        return weights

    @kernel
    def run_share(self, elapsed: float, lead: float) -> float:
        """The chance on the run of a crossing within `lead`, given none in the time since its search."""
        gone = self.on_run.share_by(elapsed)
        return (self.on_run.share_by(elapsed + lead) - gone) / (1 - gone) if gone < 1 - 1e-9 else 1.0

    @kernel
    def ease_to(self, times: tuple[float, float, float], gap: float, age: float) -> None:
        """Publish new times. On a run they move there from the countdown over a few readings, and do not jump."""
        lag = _EASING * min(age, times[1]) if times[1] > 0 else 0.0
        kept = math.exp(-gap / lag) if lag > 0 and self.answer[2] > 0 else 0.0
        for k in range(3):
            counted = self.answer[1 + k] - gap
            self.answer[1 + k] = times[k] * (counted / times[k]) ** kept if counted > 0 else times[k]
        if self.answer[3] < self.answer[2]:
            self.answer[3] = self.answer[2]
        if self.answer[1] > self.answer[2]:
            self.answer[1] = self.answer[2]

    @kernel
    def set_probability(self, chance: float, horizon: float) -> None:
        """It is at least a half if `eta` lies within the horizon, though that is being eased."""
        self.answer[0] = 0.5 if chance < 0.5 and self.answer[2] <= horizon else chance

    @kernel
    def was_foreseen(self, credence: float, elapsed: float, interval: float) -> bool:
        """Whether a crossing just now had been given any real chance."""
        soon = 3 * interval
        return credence * self.run_share(elapsed, soon) + (1 - credence) * self.forecast.share_by(soon) > 0.01

    @kernel
    def times(self, credence: float, elapsed: float, soonest: float) -> tuple[float, float, float]:
        """The quantiles of the mixture of both distributions, by a walk along their knots together."""
        run, forecast, times, shares = self.on_run, self.forecast, self._times, self._shares
        times[0] = times[1] = times[2] = math.nan
        gone = run.share_by(elapsed) if credence else 0.0
        scale, overdue = (credence / (1 - gone), 0.0) if gone < 1 - 1e-9 else (0.0, credence)
        i, j, found, last_lead, last_share = run.knot_after(elapsed) if credence else run.size, 0, 0, 0.0, 0.0
        ever = scale * (run.shares[run.size - 1] - gone) + (1 - credence) * forecast.shares[forecast.size - 1]
        while overdue + ever >= 0.5 and found < 3 and (i < run.size or j < forecast.size):
            run_lead = run.times[i] - elapsed if i < run.size else math.inf
            lead = min(run_lead, forecast.times[j] if j < forecast.size else math.inf)
            share = overdue + scale * (run.share_before(i, elapsed + lead) - gone)
            share += (1 - credence) * forecast.share_before(j, lead)
            while found < 3 and share >= shares[found]:
                part = (shares[found] - last_share) / (share - last_share)
                times[found], found = max(last_lead + part * (lead - last_lead), soonest), found + 1
            i, j = (i + 1, j) if lead == run_lead else (i, j + 1)
            last_lead, last_share = lead, share
        return times[0], times[1], times[2]


def as_crossing(probability: float, eta_lo: float, eta: float, eta_hi: float) -> Crossing:
    if eta >= 0:
        return Crossing(probability, eta, eta_lo, eta_hi if eta_hi >= 0 else None)
    return Crossing(probability, None)


def crossings_from_bands(
    thresholds: Mapping[str, Threshold],
    estimate: float,
    horizons: Vector,
    bands: Matrix,
    level: float,
    noise_variance: float = 0.0,
) -> dict[str, Crossing]:
    """The crossings within given forecasts: a row (mean, sd, lo, hi) at `level` for each of the rising horizons."""
    crossings, z = {}, z_score(level)
    mean, _, lo, hi = bands.T
    for name, threshold in thresholds.items():
        margins = threshold.sign * (threshold.limit - np.append(estimate, mean))
        if margins[0] <= 0:
            crossings[name] = Crossing(1.0, 0.0, 0.0, 0.0)
            continue
        variances = ((hi - mean if threshold.sign > 0 else mean - lo) / z) ** 2
        variances = np.maximum(variances - noise_variance, 0.01 * variances + 1e-300)
        table = np.column_stack([np.append(0.0, horizons), margins, np.append(0.0, variances)])
        limit, first, last = Limit(threshold, level, len(table)), horizons.item(0), horizons.item(-1)
        limit.forecast.follow_forecasts(table, len(table), variances.item(0) / first, first, math.inf, last)
        crossings[name] = as_crossing(limit.forecast.share_by(last), *limit.times(0.0, 0.0, first / 100))
    return crossings
