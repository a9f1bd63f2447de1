"""Steady rises toward a limit.

A door makes the readings jump and fall back, and a defrost bends. A dead compressor makes them climb along a line, and
so does the idle half of a thermostat's cycle; but that one ends at a level that it has ended at many times before.

So lines are fitted to the latest readings over windows of every length. A rise that leaves the usual range and comes
back becomes routine, and excuses later ones like it. A straight rise that will soon reach the limit, and that nothing
excuses, is a threat.

Values here are signed so that the limit lies above them.
"""

import math

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel
from streamsde.engine.alarms.means import CELLS, TIERS, Means
from streamsde.engine.alarms.routine_rises import COLUMNS, CROOKEDNESS, LENGTH, LEVEL, RATE, TIME, USUAL, RoutineRises
from streamsde.estimators.core.resolution import Resolution

_FEWEST = 5  # readings in a window
_WIDEST_GAP = 0.4  # of a window; across a wider one, any two groups of readings lie on a line

# Rises are learned more leniently than they are reported, so that a kind which only now and then counts is known.
_DISCERNIBLE, _SIGNIFICANT = 6.0, 11.0  # standard deviations of noise that they span
_MOST_CROOKED, _CROOKED = 0.15, 0.035  # the RMS distance from the line, beyond the noise, as a share of the rise
_ROUNDING = 0.3  # the RMS error of a rounded ramp, in steps of the last digit; `noise` misses part of it
_STRAIGHTEST = 0.015  # lesser differences in that are chance

_SHORT = 16 * 60.0  # seconds; where there are doors, a shorter rise may be one that is held open
_HEATED = 1.25  # times the idle rate; a faster rise may be a heater's, and is doubtful for twice as long
_IDLE_STEP = 0.005  # by which the running median of that rate moves
_SHORT_READINGS = 10  # that a short rise needs where there are no doors
_FEW, _OUTSIDE = 6, 3  # a door can continue a line of so few readings, so that many must be outside the usual range

_MARGIN = 0.04  # of the way from the usual range to the limit, which a threat has gone; more if it is crooked
_DOUBTFUL_MARGIN = 0.6  # the same for a short or a fast rise
_WANDERS = 2.3  # the same, in standard deviations of the level's slow changes, as far as those exceed `_MARGIN`
_EXCUSE = 2.0  # times its own height above the usual range, up to which a routine rise excuses its like
_YOUNG = 3 * 86_400.0  # seconds; twice that at this age, as the highest routine rises are yet to come
_SLOW = 2 * 3600.0  # seconds; a longer rise is a drain or a filling, which is judged from where it began
_SHARP, _BLURRED = 120.0, 30  # seconds in a mean that keeps a door's jump; a rise over so many longer ones is no door
_OTHER_SET_POINT = 0.25  # of the way to the limit, by which the usual range was nearer to it

# A paged rise is learned when it comes again within so many seconds. One that is as slow as a loss of cooling must come
# daily, as a defrost timer's does, or a compressor that stalls now and then would become routine.
_AGAIN, _DAILY = 20 * 86_400.0, 25 * 3600.0
_STALLED = 1.5  # times the idle rate, up to which a rise is that slow

LEAD = 12 * 3600.0  # seconds; a crossing further off than a night can wait until morning
_REACH = 8.0  # times its own length, for which a line is extended
_CAUTION = 15.0  # that shrinks with the level's slow changes, as a share of its way to the limit: a day's warmth turns
_SETTLED = 10.0  # times the length of a rise that the sensor has been watched, if that rise is a departure
_FIRST_REACH = 0.2  # the reach of any other rise, such as a disk's first filling


class Line(Struct):
    """A least-squares line through the newest `cells` of a tier of `Means`."""

    tier: int
    cells: int
    length: float  # seconds
    rate: float
    level: float  # at its end, or the last value if that is lower
    noise: float  # of a cell
    crookedness: float


class Rises(Struct):
    limit: float
    usual: float = math.nan  # the top of the usual range
    noise: float
    wander: float
    since: float  # when the sensor was first read
    has_excursions: bool
    paged: bool  # while it is set, no rise is learned
    fastest: float  # the rate of this page's fastest threat

    means: Means
    resolution: Resolution
    starts: Vector  # for each tier, when its longest rise began
    idle_rate: float = math.nan  # the median rate of sizeable straight rises within the usual range
    routine: RoutineRises
    _threat: Line
    _line: Line
    _row: Vector

    def __init__(self, limit: float) -> None:
        self.limit, self.means, self.routine, self.resolution = limit, Means(), RoutineRises(), Resolution()
        self.starts, self._row = np.full(TIERS, math.inf), np.zeros(len(COLUMNS))
        self._threat, self._line = Line(), Line()

    @property
    def threat(self) -> Line:
        """The longest one, just after `read` has given True."""
        return self._threat

    @kernel
    def read(self, time: float, value: float) -> bool:
        """Whether there is a threat."""
        if value < self.routine.highest_return and not self.paged:
            self.routine.learn_returned(value)
        if self.means.count:
            self.resolution.add(value - self.means.reading(1))
        found = False
        for tier in range(self.means.add(time, value)):
            found |= self._fit_lines(tier, time)
        return found

    @kernel
    def _fit_lines(self, tier: int, now: float) -> bool:
        """Fit ever longer windows that end at this tier's newest mean."""
        cells, newest, line = self.means.cells[tier], (self.means.count >> tier) - 1, self._line
        end, last = cells[newest % CELLS, 0], cells[newest % CELLS, 1]
        rounding = _ROUNDING * self.resolution.step if self.resolution.changes > CELLS else 0.0
        line.tier, line.noise = tier, max(self.noise, rounding) / math.sqrt(1 << tier)
        found, self.starts[tier] = False, math.inf
        sum_t = sum_x = sum_tt = sum_tx = sum_xx = length = widest_gap = 0.0
        for n in range(1, min(newest + 1, CELLS) + 1):
            t, x = cells[(newest + 1 - n) % CELLS, 0] - end, cells[(newest + 1 - n) % CELLS, 1] - last
            widest_gap, length = max(widest_gap, -t - length), -t
            sum_t, sum_x = sum_t + t, sum_x + x
            sum_tt, sum_tx, sum_xx = sum_tt + t * t, sum_tx + t * x, sum_xx + x * x
            # A higher tier leaves the shorter half of its windows to the tier below.
            wanted = n > CELLS // 2 and n % 4 == 0 if tier else n >= _FEWEST and (n < 8 or n % 2 == 0)
            if not wanted or x >= 0 or widest_gap > _WIDEST_GAP * length:
                continue
            covariance = sum_tx - sum_t * sum_x / n
            rate = covariance / (sum_tt - sum_t * sum_t / n)
            if not rate * length > _DISCERNIBLE * line.noise:
                continue
            misfit = (sum_xx - sum_x * sum_x / n - rate * covariance) / (n - 2)
            line.crookedness = math.sqrt(max(misfit - line.noise * line.noise, 0.0)) / (rate * length)
            if line.crookedness < _MOST_CROOKED:
                line.cells, line.length, line.rate = n, length, rate
                line.level = last + min((sum_x - rate * sum_t) / n, 0.0)
                self.starts[tier] = end - length
                found |= self._judge(now)
        return found

    @kernel
    def _judge(self, now: float) -> bool:
        """Learn from the line just fitted, and say whether it is a threat."""
        line, row, threat = self._line, self._row, self._threat
        idle = line.level < self.usual and line.crookedness < _CROOKED and line.length < 2 * _SHORT
        if idle and _REACH * line.rate * line.length > self.limit - self.usual:
            step = _IDLE_STEP if line.rate > self.idle_rate else -_IDLE_STEP
            self.idle_rate = line.rate if math.isnan(self.idle_rate) else self.idle_rate * (1 + step)
        if not line.level > min(self.usual, self.limit - line.rate * line.length):
            return False
        row[LENGTH], row[RATE], row[LEVEL], row[TIME] = math.log(line.length), math.log(line.rate), line.level, now
        row[CROOKEDNESS], row[USUAL] = math.log(math.hypot(line.crookedness, _STRAIGHTEST)), self.usual
        found = self._has_lasted() and self._is_threat(now)
        if found:
            threat.tier, threat.cells, threat.length = line.tier, line.cells, line.length
            threat.rate, threat.level = line.rate, line.level
            self.fastest = max(self.fastest, line.rate) if self.paged else line.rate
        self.routine.note(row)
        return found

    @kernel
    def _has_lasted(self) -> bool:
        """Whether the line is too long to be noise or a door."""
        line = self._line
        if line.rate * line.length <= _SIGNIFICANT * line.noise:
            return False
        return line.length >= _SHORT or (line.cells >= _SHORT_READINGS and not self.has_excursions)

    @kernel
    def _is_threat(self, now: float) -> bool:
        line, age = self._line, now - self.since
        rising = line.length
        for tier in range(TIERS):
            rising = max(rising, now - self.starts[tier])
        settled, slow, eta = age > _SETTLED * rising, line.length >= _SLOW, (self.limit - line.level) / line.rate
        reach = max(_REACH / (1 + _CAUTION * self.wander / abs(self.limit - self.usual)), 1.0)
        if eta > min(reach * line.length, LEAD) or (not settled and eta > _FIRST_REACH * rising):
            return False

        base = self.usual if settled and not slow else min(self.usual, self.limit - line.rate * line.length)
        room, crooked = self.limit - base, line.crookedness / _CROOKED
        doubtful = line.length < (2 * _SHORT if line.rate > _HEATED * self.idle_rate else _SHORT)
        margin = ((_DOUBTFUL_MARGIN if doubtful else _MARGIN) + crooked * crooked) * room
        if settled:
            margin = max(margin, _WANDERS * (self.wander - _MARGIN * room))
        if not (room > 0 and line.level - base > margin):
            return False
        if line.cells <= _FEW and self.means.reading(_OUTSIDE) <= base:
            return False
        factor, ceiling = _EXCUSE * (1 + _YOUNG / age), self.limit if slow else math.inf
        return line.level - base > self.routine.excused(self._row, base, factor, ceiling)

    def end_page(self, brief: bool) -> None:
        self.routine.end_page(brief, _DAILY if 0 < self.fastest < _STALLED * self.idle_rate else _AGAIN)
        self.paged, self.fastest = False, 0.0

    def forget_other_set_points(self) -> None:
        """A thermostat's cycles at a warmer setting, or during the first cool-down, would excuse far too much."""
        self.routine.forget(_SLOW, self.usual + _OTHER_SET_POINT * abs(self.limit - self.usual))

    def forget_blurred(self, interval: float) -> None:
        """The readings so far were means over so many seconds, in which a door looks like a steady rise."""
        if interval > _SHARP:
            self.routine.forget(_BLURRED * interval)

    def levels_off(self) -> bool:
        """Whether the threat clearly slows so fast that it will stop short of the limit, as toward a new set point.

        An exponential approach with the slope s and the curvature −c has s²/c left to go.
        """
        threat = self.threat
        times, values = self.means.latest(threat.tier, threat.cells).T
        rise = threat.rate * threat.length
        phase, height = (times - times[-1]) / threat.length, (values - threat.level) / rise
        (bend, slope, _), covariance = np.polyfit(phase, height, 2, cov=True)
        slowing = -2 * (bend + 2 * math.sqrt(covariance[0, 0]))
        return bool(slowing > 0 and max(slope, 0) ** 2 / slowing < (self.limit - threat.level) / rise)
