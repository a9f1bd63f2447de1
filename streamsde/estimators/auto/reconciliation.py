"""Reconciles a slow time scale's forecast with the next faster one's, which is fresher and reaches less far."""

import math

import numpy as np

from streamsde.arrays import IntVector, Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.auto import tuning
from streamsde.estimators.auto.inputs import InputActivity
from streamsde.estimators.auto.pending import due_row, pending_table
from streamsde.estimators.auto.tuning import LEADS, RATIO

MEAN, VARIANCE = 0, 1  # the rows of a forecast
_SEAM = LEADS // RATIO  # the last slow lead that the faster forecast covers
_LEADS_BEYOND = np.arange(_SEAM + 1, LEADS + 1, dtype=np.int64)


class KnownRange(Struct):
    """The range of values in which a slow scale's forecasts have been scored."""

    bounds: Matrix  # lowest and highest: so far, at the last `age`, and at the one before

    def __init__(self) -> None:
        self.bounds = np.tile([math.inf, -math.inf], (3, 1))

    @kernel
    def include(self, lowest: float, highest: float) -> None:
        self.bounds[0, 0], self.bounds[0, 1] = lowest, highest

    @kernel
    def age(self) -> None:
        for side in range(2):
            self.bounds[2, side], self.bounds[1, side] = self.bounds[1, side], self.bounds[0, side]

    @kernel
    def belief(self, value: float, change: float) -> float:
        """Less than 1 for a change back towards a range that the value has left: what held it there may have failed."""
        low, high = self.bounds[2, 0], self.bounds[2, 1]
        excess = (value - min(max(value, low), high)) / (high - low) if high > low else 0.0
        return 1 / (1 + (excess / tuning.STRANGE_EXCESS) ** 4) if change * excess < 0 else 1.0


class Reconciliation(Struct):
    """The seam is where the faster forecast ends. Beyond it, forecast = slow + a·news + b·rest.

    The extension is the faster forecast carried on, and the news is how far that lies from the slow one at the seam.
    The rest is what remains of their difference: news + rest = extension − slow.
    A regression finds a and b for each lead, with the nearer lead's as its prior. They start from 1, and go back there
    when the news is unlike any before, so a slow scale has no say until it has earned one.
    """

    counts: Vector  # this and the next three have a row for each lead beyond the seam
    products: Matrix  # running means: news², news·rest, rest², news·error, rest·error, error²
    factors: Matrix  # a and b
    largest: Matrix  # news² and rest², slowly forgotten
    pending: Matrix  # the slow forecast, the news and the rest
    known: KnownRange
    step: int
    _leads: IntVector

    def __init__(self) -> None:
        count = len(_LEADS_BEYOND)
        self._leads, self.pending, self.known = _LEADS_BEYOND, pending_table(_LEADS_BEYOND, 3), KnownRange()
        self.counts, self.products = np.zeros(count), np.zeros((count, 6))
        self.factors, self.largest = np.ones((count, 2)), np.zeros((count, 2))

    @kernel
    def revise(self, forecast: Matrix, slow: Vector, slow_sd: Vector, detail: float, value: float, keep: bool) -> None:
        """Turn `forecast` from the extension into the reconciled one. If `keep`, it is scored when its steps come.

        `detail` is the variance of readings about the slow scale's values, and `value` is the newest reading.
        """
        news, seam_variance = forecast[MEAN, _SEAM - 1] - slow[_SEAM - 1], forecast[VARIANCE, _SEAM - 1]
        surplus = seam_variance - slow_sd[_SEAM - 1] ** 2 - detail
        largest_news = largest_rest = 0.0
        for index in range(len(self._leads)):
            lead = self._leads[index]
            rest = forecast[MEAN, lead - 1] - slow[lead - 1] - news
            if keep:
                kept = due_row(self.pending, self._leads, index, self.step)
                kept[0], kept[1], kept[2] = slow[lead - 1], news, rest
            if self.counts[index] > 0:
                largest_news, largest_rest = self.largest[index, 0], self.largest[index, 1]
            change = (self.factors[index, 0] - 1) * news + (self.factors[index, 1] - 1) * rest
            say = _familiarity(news, largest_news) * _familiarity(rest, largest_rest) * self.known.belief(value, change)
            variance = max(
                slow_sd[lead - 1] ** 2 + detail + surplus * _SEAM / lead, tuning.LEAST_SEAM_VARIANCE * seam_variance
            )
            maturity = self.step / (self.step + tuning.RECONCILIATION_PRIOR * lead)
            forecast[MEAN, lead - 1] += say * change
            forecast[VARIANCE, lead - 1] += say * (
                maturity * (variance - forecast[VARIANCE, lead - 1]) + (1 - say) * change**2
            )

    @kernel
    def settle(self, value: float, activity: InputActivity) -> None:
        """Score the forecasts that are due, and move on a step. A NaN value is one that is not to be learned."""
        self.step += 1
        if self.step % (LEADS // 2) == 0:
            self.known.age()
        a = b = 1.0
        for index in range(len(self._leads)):
            lead, products = self._leads[index], self.products[index]
            kept, importance = due_row(self.pending, self._leads, index, self.step), activity.importance(lead)
            error, news, rest = value - kept[0], kept[1], kept[2]
            kept[0] = math.nan
            if math.isfinite(error + news + rest):
                self.counts[index] = min(self.counts[index] + importance, tuning.RECONCILIATION_MEMORY)
                rate = min(2 * importance / (self.counts[index] + 1), 1.0)
                new = (news**2, news * rest, rest**2, news * error, rest * error, error**2)
                for k in range(len(products)):
                    products[k] += rate * (new[k] - products[k])
                fading = 1 - 1 / tuning.RECONCILIATION_MEMORY
                self.largest[index, 0] = max(news**2, fading * self.largest[index, 0])
                self.largest[index, 1] = max(rest**2, fading * self.largest[index, 1])
            if products[5] > 1e-200:
                prior = tuning.RECONCILIATION_PRIOR * lead / self.counts[index] * products[5]
                a, b = _bounded_factors(products, prior, a, b, lead / _SEAM)
            self.factors[index, 0], self.factors[index, 1] = a, b


@kernel
def _bounded_factors(products: Vector, prior: float, a: float, b: float, largest_a: float) -> tuple[float, float]:
    """Solve the normal equations for a and b, drawn to the values given with the precision `prior`."""
    prior += 1e-6 * (products[0] + products[2])
    news_news, news_rest, rest_rest = products[0] + prior, products[1], products[2] + prior
    news_error, rest_error = products[3] + prior * a, products[4] + prior * b
    ratio = news_rest / news_news
    b = min(max((rest_error - ratio * news_error) / (rest_rest - ratio * news_rest), 0.0), 1.0)
    return min(max((news_error - news_rest * b) / news_news, 0.0), largest_a), b


@kernel
def _familiarity(size: float, largest_square: float) -> float:
    """Near 1 for a size that has been seen, and falling to 0 beyond twice the largest."""
    return 1 - (size**2 / (size**2 + 4 * largest_square)) ** 2 if largest_square > 0 else 0.0


@kernel
def extend(fast: Matrix, age: int, extension: Matrix) -> None:
    """Carry a forecast on, in blocks of `RATIO` steps of which `age` have passed. A slope in doubt dies away."""
    means, variances, half = fast[MEAN], fast[VARIANCE], RATIO // 2
    mean, variance = _mean_before(means, LEADS - age, RATIO), _mean_before(variances, LEADS - age, RATIO)
    last_variance = _mean_before(variances, LEADS, RATIO)

    # The slopes per block at the end of the path, just before that, and at its start.
    slope = 2 * (_mean_before(means, LEADS, half) - _mean_before(means, LEADS - half, half))
    earlier = 2 * (_mean_before(means, LEADS - half, half) - _mean_before(means, LEADS - 2 * half, half))
    first = 2 * (_mean_before(means, 2 * half, half) - _mean_before(means, half, half))
    damping, ramp_chance = 0.0, tuning.TURN_RAMP_CHANCE
    if slope * earlier > 0 and slope * first > 0:  # a path that steepens fast is more likely an oscillation than a ramp
        decay, ramp_chance = (slope / earlier) ** 2, tuning.RAMP_CHANCE
        damping = min(decay, 1.0) * min(tuning.STEEPENING / max(decay, slope / first), 1.0)
    damping *= slope**2 / (slope**2 + tuning.SLOPE_DOUBT * last_variance + 1e-300)

    # The variance goes on as the power of the lead that it has followed.
    middle = LEADS - (RATIO - 1) / 2
    growth = last_variance / (_mean_before(variances, LEADS // 2, RATIO) + 1e-300)
    power = math.log(max(growth, 1.0)) / math.log(middle / (middle - LEADS // 2))
    power = min(max(power, tuning.LEAST_VARIANCE_POWER), tuning.MOST_VARIANCE_POWER)
    last_mean = extended = _mean_before(means, LEADS, RATIO)
    rise, distance = slope, 0.0  # in blocks from that last one
    for lead in range(1, LEADS + 1):
        if lead <= _SEAM:
            extension[MEAN, lead - 1], extension[VARIANCE, lead - 1] = mean, variance
            continue
        move = 1 - age / RATIO if lead == _SEAM + 1 else 1.0
        rise *= damping**move
        extended, distance = extended + move * rise, distance + move
        lost_slope = last_mean + distance * slope - extended
        extension[MEAN, lead - 1] = extended
        extension[VARIANCE, lead - 1] = last_variance * (1 + distance * RATIO / middle) ** power
        extension[VARIANCE, lead - 1] += ramp_chance * lost_slope**2


@kernel
def _mean_before(path: Vector, end: int, count: int) -> float:
    total = 0.0
    for i in range(end - count, end):
        total += path[i]
    return total / count
