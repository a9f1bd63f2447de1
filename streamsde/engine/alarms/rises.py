"""Steady rises toward a limit, and how far the routine ones have gone.

A door makes the readings jump and fall back, and a defrost bends. A dead compressor makes them climb along a line, and
so does the idle half of a thermostat's cycle; but that one ends at a level that it has ended at many times before.

So lines are fitted to the latest readings over windows of every length. A rise that leaves the usual range and comes
back is remembered by its length, rate, crookedness and level. It excuses later rises up to somewhat beyond that level,
and ever less the longer, slower and straighter they are. A rise that nothing excuses is a threat.

Values here are signed so that the limit lies above them.
"""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.engine.alarms.means import CELLS, TIERS, Means

# The columns that describe a rise. The first three are logarithms.
_LENGTH, _RATE, _CROOKEDNESS, _LEVEL, _TIME = range(5)
_KEPT, _PENDING = 128, 48

_FEWEST = 5  # readings in a window
_SIGNIFICANT = 11.0  # standard deviations of noise that a rise must span
_SHORTEST = 14 * 60.0  # seconds; a shorter rise may be a door that is held open

# Crookedness is the RMS distance from the line, beyond the noise, as a share of the rise.
_STRAIGHTEST = 0.015  # lesser differences are chance
_CROOKED = 0.035  # a threat must have gone further the more crooked it is, and at this all the way to the limit
_MOST_CROOKED = 0.15  # that is still learned, so that a kind which is only now and then straight is known

_EXCUSE = 2.0  # times its own height above the usual range, up to which a routine rise excuses its like
_LONGER, _SLOWER, _STRAIGHTER = 1.0, 0.35, 1.8  # natural logarithms of the ratios at which it excuses nothing
_SAME = 0.1  # the distance within which one remembered rise stands for another
_MARGIN = 0.05  # of the way from the usual range to the limit, which a threat has gone at the least
_WANDERS = 2.0  # the same, in standard deviations of the level's slow changes

_REACH = 8.0  # times its own length, for which a line is extended
_FIRST_REACH = 0.2  # the same for a rise that is much of all the sensor has done, such as a disk's first filling
_SETTLED = 10.0  # times the length of a rise that the sensor has been watched, if that rise is a departure
_LEAD = 12 * 3600.0  # seconds; a crossing further off than a night can wait until morning
_SLOW = 2 * 3600.0  # seconds; a longer rise is excused no further than halfway from a routine one to the limit
_MEMORY = 40 * 86_400.0  # seconds for which a routine rise counts


class Rises(Struct):
    """When `read` gives True, the fields from `length` on describe a threat."""

    limit: float
    usual: float = math.nan  # the top of the usual range
    noise: float
    wander: float
    since: float  # when the sensor was first read
    paged: bool  # while it is set, no rise is learned

    means: Means
    starts: Vector  # for each tier, when its longest rise began
    routine: Matrix
    pending: Matrix  # rises that have yet to come back
    highest_return: float = -math.inf  # below this, one of them has
    once_paged: Matrix  # the rises of the last brief page
    _rise: Vector

    length: float  # seconds
    rate: float
    level: float
    tier: int
    cells: int

    def __init__(self, limit: float) -> None:
        self.limit, self.means, self.starts, self._rise = limit, Means(), np.full(TIERS, math.inf), np.zeros(5)
        self.routine, self.pending, self.once_paged = (np.full((n, 5), -math.inf) for n in (_KEPT, _PENDING, _PENDING))

    @kernel
    def read(self, time: float, value: float) -> bool:
        if value < self.highest_return and not self.paged:
            self._learn(value)
        found = False
        for tier in range(self.means.add(time, value)):
            found |= self._fit_lines(tier, time)
        return found

    @kernel
    def _fit_lines(self, tier: int, now: float) -> bool:
        """Fit ever longer windows that end at this tier's newest mean."""
        cells, newest = self.means.cells[tier], (self.means.count >> tier) - 1
        end, last, noise = cells[newest % CELLS, 0], cells[newest % CELLS, 1], self.noise / math.sqrt(1 << tier)
        found, self.starts[tier] = False, math.inf
        sum_t = sum_x = sum_tt = sum_tx = sum_xx = length = widest_gap = 0.0
        for n in range(1, min(newest + 1, CELLS) + 1):
            t, x = cells[(newest + 1 - n) % CELLS, 0] - end, cells[(newest + 1 - n) % CELLS, 1] - last
            widest_gap, length = max(widest_gap, -t - length), -t
            sum_t, sum_x = sum_t + t, sum_x + x
            sum_tt, sum_tx, sum_xx = sum_tt + t * t, sum_tx + t * x, sum_xx + x * x
            wanted = (n > CELLS // 2 and n % 4 == 0) or (tier == 0 and n >= _FEWEST and (n < 8 or n % 2 == 0))
            if not wanted or x >= 0 or widest_gap > 0.4 * length:
                continue
            covariance = sum_tx - sum_t * sum_x / n
            rate = covariance / (sum_tt - sum_t**2 / n)
            rise, level = rate * length, last + min((sum_x - rate * sum_t) / n, 0.0)
            misfit = (sum_xx - sum_x**2 / n - rate * covariance) / (n - 2)
            crookedness = math.sqrt(max(misfit - noise**2, 0.0)) / rise
            if not (rise > _SIGNIFICANT * noise and crookedness < _MOST_CROOKED):
                continue
            self.starts[tier] = end - length
            if not level > min(self.usual, self.limit - rise):
                continue
            row = self._rise
            row[_LENGTH], row[_RATE], row[_LEVEL], row[_TIME] = math.log(length), math.log(rate), level, now
            row[_CROOKEDNESS] = math.log(crookedness**2 + _STRAIGHTEST**2) / 2
            if self._is_threat(length, rate, crookedness, level, now):
                found, self.tier, self.cells = True, tier, n
                self.length, self.rate, self.level = length, rate, level
            if _keep(self.pending, row, 0.0):
                self.highest_return = max(self.highest_return, level - rise / 2)
        return found

    @kernel
    def _is_threat(self, length: float, rate: float, crookedness: float, level: float, now: float) -> bool:
        eta = (self.limit - level) / rate
        if length < _SHORTEST or eta > min(_REACH * length, _LEAD):
            return False
        rising = length
        for start in self.starts:
            rising = max(rising, now - start)
        settled = now - self.since > _SETTLED * rising
        if not settled and eta > _FIRST_REACH * rising:
            return False
        usual = self.usual if settled and length < _SLOW else min(self.usual, self.limit - rate * length)
        room, excused = self.limit - usual, 0.0
        for routine in self.routine:
            if now - routine[_TIME] < _MEMORY:
                height = routine[_LEVEL] - usual
                most = _EXCUSE * height if length < _SLOW else min(_EXCUSE * height, (height + room) / 2)
                excused = max(excused, most * (1 - _distance(routine, self._rise)))
        margin = max((_MARGIN + (crookedness / _CROOKED) ** 2) * room, _WANDERS * self.wander if settled else 0.0)
        return room > 0 and level - usual > max(excused, margin)

    @kernel
    def _learn(self, value: float) -> None:
        """Take the rises that have come halfway back as routine."""
        self.highest_return = -math.inf
        for rise in self.pending:
            halfway = rise[_LEVEL] - math.exp(rise[_LENGTH] + rise[_RATE]) / 2
            if value < halfway:
                _keep(self.routine, rise, _MEMORY / 2)
                rise[_LEVEL] = rise[_TIME] = -math.inf
            else:
                self.highest_return = max(self.highest_return, halfway)

    def end_page(self, brief: bool) -> None:
        """A rise that was paged is learned only if it was brief, and only as far as the last such one went."""
        rises, earlier = self.pending.copy(), self.once_paged
        self.pending[:], self.paged = -math.inf, False
        if brief:
            self.once_paged = rises.copy()
            if rises[:, _TIME].max() < earlier[:, _TIME].max() + _MEMORY / 2:
                rises[:, _LEVEL] = np.minimum(rises[:, _LEVEL], earlier[:, _LEVEL].max())
                self.pending, self.highest_return = rises, math.inf

    def levels_off(self) -> bool:
        """Whether the rise clearly slows so fast that it will stop short of the limit, as toward a new set point."""
        times, values = self.means.latest(self.tier, self.cells).T
        rise = self.rate * self.length
        phase, left = (times - times[-1]) / self.length, (self.limit - self.level) / rise
        (bend, slope, _), covariance = np.polyfit(phase, (values - self.level) / rise, 2, cov=True)
        slowing = -2 * (bend + 2 * math.sqrt(covariance[0, 0]))
        return bool(slowing > 0 and max(slope, 0) ** 2 / slowing < left)


@kernel
def _distance(routine: Vector, rise: Vector) -> float:
    """How much longer, slower and straighter a rise is than a routine one. At 1 they have nothing in common."""
    longer = max(rise[_LENGTH] - routine[_LENGTH], 0.0) / _LONGER
    slower = max(routine[_RATE] - rise[_RATE], 0.0) / _SLOWER
    straighter = max(routine[_CROOKEDNESS] - rise[_CROOKEDNESS], 0.0) / _STRAIGHTER
    return math.sqrt(longer**2 + slower**2 + straighter**2)


@kernel
def _keep(kept: Matrix, rise: Vector, fresh: float) -> bool:
    """Store a rise in place of a lower one like it, or else of the oldest; but not if a higher one is like it."""
    place, oldest = -1, 0
    for n in range(len(kept)):
        if kept[n, _TIME] < kept[oldest, _TIME]:
            oldest = n
        if kept[n, _TIME] == -math.inf:
            continue
        if kept[n, _LEVEL] >= rise[_LEVEL]:
            if (fresh == 0 or rise[_TIME] - kept[n, _TIME] < fresh) and _distance(kept[n], rise) < _SAME:
                return False
        elif _distance(rise, kept[n]) < _SAME:
            place, kept[n, _TIME], kept[n, _LEVEL] = n, -math.inf, -math.inf
    for column in range(len(rise)):
        kept[oldest if place < 0 else place, column] = rise[column]
    return True
