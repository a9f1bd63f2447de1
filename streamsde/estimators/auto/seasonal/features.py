"""What the network is told: simple forecasts from the earlier days, and how far each can be trusted.

The network learns what each feature is worth, so any change here needs `training/seasonal.py` to be run again.
"""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel, summing_kernel
from streamsde.estimators.auto.seasonal.clock_grid import DAY, DAYS, ClockGrid
from streamsde.estimators.auto.seasonal.days import (
    DAY_WEIGHTS,
    LAST,
    LONG_RUN,
    RECENT,
    SAME_KIND,
    SATURDAY,
    SIMILAR,
    WEIGHTINGS,
)
from streamsde.estimators.auto.seasonal.variograms import (
    DAILY,
    IN_CELL,
    IN_SAMPLE,
    LAGS,
    LATELY,
    LONG_RUN_SIZE,
    MEASURES,
    PLAIN,
    SERIES,
    Variograms,
    hour,
)
from streamsde.estimators.core.linalg import dot

_TRAIL = (0, 1, 2, 4, 8, 16, 24, 32, 40, 48, 56, 64, 72, 80, 88, 96)  # cells before the present time of day
_EVEN = 4  # from here on the trail is evenly spaced
_MOTIONS = (1, 2, 3, 4, 5, 7, 9, 15)  # the places in the trail from which the change until now is a feature

# What an earlier day says of the change ahead: go to its value; change as it did; take its shape at today's level;
# go to its value, smoothed. The last two are no forecasts: its slope then, and today's surplus in the last hour.
_VALUE, _CHANGE, _SHAPE, _SMOOTHED, _SLOPE, _SURPLUS = range(6)
_VIEWS, _FORECAST_VIEWS = 6, 4
_MEDIAN_WEIGHTINGS = (LONG_RUN, SAME_KIND, SIMILAR)

# The features come in this order. All but the facts are in the stream's units, until they are divided by the scale.
_CANDIDATE, _TREND, _SIZE, _FACT = range(4)
CANDIDATES = WEIGHTINGS * _FORECAST_VIEWS + 3 * len(_MEDIAN_WEIGHTINGS) + 6  # forecasts of the change
TRENDS = WEIGHTINGS * (_VIEWS - _FORECAST_VIEWS) + 2 * len(_MOTIONS) + 7  # other differences
SIZES = (WEIGHTINGS - 1) * _VIEWS + 4 + (2 * SERIES - 1) * 2 + 3 * (MEASURES - 2) + 2 * len(LAGS) + 5
FACTS = 14  # of the lead, the calendar and how much is known
FEATURES = CANDIDATES + TRENDS + SIZES + FACTS

_LEAST_SIZE = 0.01  # of the scale
_LIKENESS_POWER = 3  # a day's weight among the similar ones falls with this power of its mismatch
_INCOMPLETE = 0.05  # the weight of a day that lacks the present time
_NOTABLE = 0.03  # the weight from which a day counts toward the extremes
_NEGLIGIBLE = 0.005  # the weight up to which a day is not tried as the median, to save time
_SLOPES = (-0.2, 1.5)  # the bounds of a regression's slope, which rests on few days


class Features(Struct):
    """Call `look_back` for the grid's present, then `describe` for each lead. Nothing is kept beyond that."""

    values: Vector  # the candidates and trends, then the sizes and facts
    inputs: Vector  # the same, free of units and compressed
    trails: Matrix  # for today and each earlier day, the values that led up to the present time, less the latest
    levels: Vector  # each trail's mean
    mismatch: Vector  # of each earlier day's trail with today's
    surplus: Vector  # today's trail, less the recent days' mean
    views: Matrix  # by view and day; 0 where unknown
    known: Vector  # 1 for a day with a value at both the present time and the lead
    weights: Matrix  # by weighting and day; each sums to 1
    cursors: Vector  # where the next candidate, trend, size and fact go

    def __init__(self) -> None:
        self.values, self.inputs, self.cursors = np.zeros(FEATURES), np.zeros(FEATURES), np.zeros(4)
        self.trails, self.levels = np.zeros((DAYS + 1, len(_TRAIL))), np.zeros(DAYS + 1)
        self.mismatch, self.surplus, self.known = np.zeros(DAYS), np.zeros(len(_TRAIL)), np.zeros(DAYS)
        self.views, self.weights = np.zeros((_VIEWS, DAYS)), np.zeros((WEIGHTINGS, DAYS))

    @kernel
    def look_back(self, grid: ClockGrid) -> None:
        """Compare the last 24 hours with the same hours of each earlier day."""
        trails, today = self.trails, self.trails[0]
        for day in range(DAYS + 1):
            trail, start = trails[day], grid.days_before(grid.now, day)
            trail[0] = grid.at(start) - grid.latest if day else 0.0
            total = 0.0
            for i in range(1, len(_TRAIL)):
                value = grid.at(start - _TRAIL[i]) - grid.latest
                trail[i] = trail[i - 1] if math.isnan(value) else value
                total += trail[i] if i >= _EVEN else 0.0
            self.levels[day] = total / (len(_TRAIL) - _EVEN)
        for day in range(DAYS):
            trail, total, mass = trails[day + 1], 0.0, 0.0
            for i in range(len(_TRAIL)):  # in value and in shape, and the latest hours most
                difference, weight = today[i] - trail[i], 1 / (2.0 + i)
                total, mass = total + weight * (abs(difference) + abs(difference + trail[0])), mass + weight
            self.mismatch[day] = total / mass
        for i in range(len(_TRAIL)):
            total, mass = 0.0, 1e-300
            for day in range(DAYS):
                if not math.isnan(trails[day + 1, 0]):
                    weight = DAY_WEIGHTS[0, RECENT, day]
                    total, mass = total + weight * (today[i] - trails[day + 1, i]), mass + weight
            self.surplus[i] = total / mass

    @kernel
    def describe(self, grid: ClockGrid, variograms: Variograms, lead: float) -> float:
        """Fill `values` and `inputs` for a lead in cells. Returns the scale: a rough size of the forecast's error."""
        scale = self._scale(variograms, lead)
        cursors = self.cursors
        cursors[0], cursors[1], cursors[2], cursors[3] = 0, CANDIDATES, CANDIDATES + TRENDS, FEATURES - FACTS
        self._view_days(grid, lead)
        self._weigh_days(grid, lead, scale)
        self._average_days()
        self._regress()
        self._describe_present()
        self._describe_errors(variograms, lead)
        for row in (hour(grid.now + lead), IN_CELL, IN_SAMPLE):
            self._put(_SIZE, math.sqrt(variograms.scatter[row, 1]))
        self._describe_time(grid, lead)
        for i in range(FEATURES):
            relative = self.values[i] / scale
            if i < CANDIDATES + TRENDS:
                self.inputs[i] = math.copysign(math.log(1 + abs(relative)), relative)
            elif i < FEATURES - FACTS:
                self.inputs[i] = math.log(_LEAST_SIZE + relative)
            else:
                self.inputs[i] = self.values[i]
        return scale

    @kernel
    def _scale(self, variograms: Variograms, lead: float) -> float:
        """Mostly the usual change of the daily residual; the other terms keep a surprise within bounds.

        The weights need only be roughly right, since the network learns the error's true size relative to this.
        """
        usual = variograms.size(DAILY, lead, LATELY) + variograms.size(DAILY, lead, LONG_RUN_SIZE)
        plain = variograms.size(PLAIN, lead, LONG_RUN_SIZE) + variograms.size(PLAIN, DAY / 2, LONG_RUN_SIZE) / 10
        surprise = abs(self.surplus[0]) / 4 + abs(self.surplus[0] - self.surplus[_EVEN])
        return float(usual / 2 + (plain + surprise) / 20)

    @kernel
    def _put(self, kind: int, value: float) -> None:
        self.values[int(self.cursors[kind])] = value
        self.cursors[kind] += 1

    @kernel
    def _view_days(self, grid: ClockGrid, lead: float) -> None:
        views, today = self.views, self.trails[0]
        for day in range(DAYS):
            then, trail = grid.days_before(grid.now + lead, day + 1), self.trails[day + 1]
            value = grid.at(then) - grid.latest if then <= grid.now + 0.5 else math.nan
            before, after = grid.at(then - 2) - grid.latest, grid.at(then + 2) - grid.latest
            farther = grid.at(then - 5) + grid.at(then + 5) - 2 * grid.latest
            views[_VALUE, day], views[_CHANGE, day] = value, value - trail[0]
            views[_SHAPE, day] = value - self.levels[day + 1] + self.levels[0]
            views[_SMOOTHED, day], views[_SLOPE, day] = (value + before + after + farther) / 5, after - before
            views[_SURPLUS, day] = trail[3] - trail[0] - today[3]
            self.known[day] = not math.isnan(value)
            for view in range(_VIEWS):  # across a gap, the day's value stands in for its other forecasts
                if math.isnan(views[view, day]):
                    views[view, day] = value if view < _FORECAST_VIEWS and self.known[day] else 0.0

    @kernel
    def _weigh_days(self, grid: ClockGrid, lead: float, scale: float) -> None:
        for weighting in range(WEIGHTINGS):
            weights, total = self.weights[weighting], 1e-300
            prior = DAY_WEIGHTS[grid.weekday(grid.now + lead), weighting]
            for day in range(DAYS):
                weights[day] = prior[day] * self.known[day]
                if math.isnan(self.mismatch[day]):
                    weights[day] *= 1e-9 if weighting == SIMILAR else _INCOMPLETE
                elif weighting == SIMILAR:
                    weights[day] /= (_LEAST_SIZE + self.mismatch[day] / scale) ** _LIKENESS_POWER
                total += weights[day]
            for day in range(DAYS):
                weights[day] /= total

    @kernel
    def _average_days(self) -> None:
        for weighting in range(WEIGHTINGS):
            weights = self.weights[weighting]
            for view in range(_VIEWS):
                mean = dot(self.views[view], weights)
                self._put(_CANDIDATE if view < _FORECAST_VIEWS else _TREND, mean)
                if weighting != LAST:
                    self._put(_SIZE, _deviation(self.views[view], weights, mean))
        for weighting in _MEDIAN_WEIGHTINGS:
            for view in range(_SMOOTHED):
                self._put(_CANDIDATE, _median(self.views[view], self.weights[weighting]))
        for view in range(_SHAPE):  # the extremes of the days that count
            lowest = highest = dot(self.views[view], self.weights[LONG_RUN])
            for day in range(DAYS):
                if self.weights[LONG_RUN, day] > _NOTABLE:
                    lowest, highest = min(lowest, self.views[view, day]), max(highest, self.views[view, day])
            self._put(_TREND, lowest)
            self._put(_TREND, highest)

    @kernel
    def _regress(self) -> None:
        """Across the days, regress the value at the lead on the value at the present time of day."""
        ahead, change = self.views[_VALUE], self.views[_CHANGE]
        for weighting in (LONG_RUN, SAME_KIND):
            weights = self.weights[weighting]
            mean_ahead = dot(ahead, weights)
            mean_start = mean_ahead - dot(change, weights)
            variance, covariance, error = 1e-300, 0.0, 0.0
            for day in range(DAYS):
                start = ahead[day] - change[day] - mean_start
                variance += weights[day] * start**2
                covariance += weights[day] * start * (ahead[day] - mean_ahead)
            slope = min(max(covariance / (variance + 1e-6 * mean_start**2), _SLOPES[0]), _SLOPES[1])
            for day in range(DAYS):
                error += weights[day] * abs(ahead[day] - mean_ahead - slope * (ahead[day] - change[day] - mean_start))
            self._put(_CANDIDATE, mean_ahead - slope * mean_start)
            self._put(_SIZE, error)
            self._put(_SIZE, math.sqrt(variance))
            self._put(_FACT, slope)

    @kernel
    def _describe_present(self) -> None:
        """Recent levels and motions, the week's extremes, and how unusual today has been."""
        today, surplus = self.trails[0], self.surplus
        lowest = highest = level = days = roughness = 0.0
        for day in range(7):
            if not math.isnan(self.levels[day]):
                level, days = level + self.levels[day], days + 1
                for value in self.trails[day]:
                    lowest, highest = min(lowest, value), max(highest, value)
        for candidate in (0.0, (today[1] + today[2] + today[3]) / 4, self.levels[0], level / days):
            self._put(_CANDIDATE, candidate)
        for i in _MOTIONS:
            self._put(_TREND, -today[i])
            self._put(_TREND, surplus[0] - surplus[i])
        for trend in (surplus[0], lowest, highest):
            self._put(_TREND, trend)
        for i in range(1, _EVEN + 2):
            roughness += abs(surplus[i] - surplus[i - 1]) / (_EVEN + 1)
        self._put(_SIZE, roughness)
        closest = math.inf
        for mismatch in self.mismatch:
            closest = mismatch if mismatch < closest else closest
        self._put(_SIZE, closest if closest < math.inf else highest - lowest)

    @kernel
    def _describe_errors(self, variograms: Variograms, lead: float) -> None:
        for series in range(SERIES):
            for measure in range(MEASURES):
                if measure <= LONG_RUN_SIZE or series <= DAILY:
                    self._put(_SIZE, variograms.size(series, lead, measure))
                    if series != PLAIN:
                        self._put(_SIZE, variograms.size(series, math.inf, measure))
        for series in range(DAILY + 1):
            for lag in LAGS:
                self._put(_SIZE, variograms.size(series, float(lag), LONG_RUN_SIZE))

    @kernel
    def _describe_time(self, grid: ClockGrid, lead: float) -> None:
        days = weeks = 0.0
        for day in range(DAYS):
            days, weeks = days + self.known[day], weeks + self.known[day] * (day % 7 == 6)
        angle = 2 * math.pi * lead / DAY
        for fact in (
            math.log(lead / 16),
            math.log(1 + lead / DAY),
            math.cos(angle),
            math.sin(angle),
            math.log(grid.cadence.interval),
            math.log(min(1 + grid.now - grid.run_start, 2 * DAY) / (2 * DAY)),
            math.log(1 + days) - 2,
            1 / (1 + 2 * days),
            1 / (1 + weeks),
            1.0 * (grid.weekday(grid.now) >= SATURDAY),
            1.0 * (grid.weekday(grid.now + lead) >= SATURDAY),
            dot(self.weights[SAME_KIND], self.weights[LAST]),
        ):
            self._put(_FACT, fact)


@summing_kernel
def _deviation(values: Vector, weights: Vector, centre: float) -> float:
    total = 0.0
    for i in range(len(values)):
        total += weights[i] * abs(values[i] - centre)
    return total


@kernel
def _median(values: Vector, weights: Vector) -> float:
    """The value from which the others deviate least."""
    median, least = 0.0, math.inf
    for i in range(len(values)):
        deviation = _deviation(values, weights, values[i]) if weights[i] > _NEGLIGIBLE else math.inf
        if deviation < least:
            median, least = values[i], deviation
    return median
