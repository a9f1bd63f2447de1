"""Whether a stream's days move with the local clock, as a schedule's do, or stay put, as the sun's do."""

import math
from bisect import bisect_left
from datetime import UTC, datetime

from streamsde.compiled import Struct, kernel
from streamsde.estimators.auto.seasonal.clock_grid import CELL, DAY, DAYS, LONGEST_LEAD, WEEK, ClockGrid
from streamsde.estimators.auto.seasonal.days import SAME_KIND
from streamsde.estimators.auto.seasonal.variograms import DAILY, LONG_RUN_SIZE, Variograms, profile
from streamsde.zones import find_zone

_HOUR = DAY // 24
_CALENDAR = range(10**8, 2**34)  # epoch seconds from 1973 to 2514; any other time is taken as elapsed, and has no zone
_MOST_EVIDENCE = 6.0  # so that one clear morning can overturn it


class DaylightSaving(Struct):
    """Knows the clock change nearest to the present. After it, compares the stream with earlier days in both ways."""

    evidence: float = 3.0  # log odds of following the clock; indoors, most streams do
    looked_up: float = -math.inf  # when the calendar was last consulted
    change: float = -math.inf  # the change's time
    offset_before: float  # seconds by which the clock is ahead of UTC
    offset_after: float

    def __init__(self, timezone: str | None) -> None:
        self.zone = find_zone(timezone)  # None is the machine's

    def look_up(self, time: float) -> None:
        """Once a day, search the times that the grid holds or forecasts for a change."""
        if abs(time - self.looked_up) < DAY * CELL:
            return
        span = range(int(time - DAYS * DAY * CELL), int(time + (LONGEST_LEAD + DAY) * CELL))
        if span[0] in _CALENDAR and span[-1] in _CALENDAR:
            before, after = self._offset(span[0]), self._offset(span[-1])
            place = bisect_left(span, True, key=lambda moment: self._offset(moment) == after)
            self.looked_up, self.change, self.offset_before, self.offset_after = time, span[place], before, after

    def _offset(self, time: int) -> float:
        offset = datetime.fromtimestamp(time, UTC).astimezone(self.zone).utcoffset()
        return offset.total_seconds() if offset else 0.0

    @kernel
    def align(self, grid: ClockGrid) -> None:
        grid.clock_change = grid.position(self.change)
        grid.utc_offset = self.offset_before if grid.now < grid.clock_change else self.offset_after
        grid.shift = (self.offset_after - self.offset_before) / CELL if self.evidence > 0 else 0.0

    @kernel
    def observe(self, grid: ClockGrid, variograms: Variograms, cell: int) -> None:
        """Add a complete cell's evidence: the log likelihood ratio of its last hour's change, with Laplace errors."""
        now, shift = float(cell), (self.offset_after - self.offset_before) / CELL
        if shift == 0 or not _HOUR <= now - grid.clock_change < WEEK:
            return
        change, gain = grid.at(now) - grid.at(now - _HOUR), 0.0
        for sign in (-1, 1):  # by the clock, and by the sun
            grid.shift = shift if sign < 0 else 0.0
            gain += sign * abs(change - profile(grid, now, SAME_KIND) + profile(grid, now - _HOUR, SAME_KIND))
        gain /= _HOUR * variograms.size(DAILY, float(_HOUR), LONG_RUN_SIZE)  # each change is seen by an hour's cells
        if not math.isnan(gain):
            self.evidence = min(max(self.evidence + gain, -_MOST_EVIDENCE), _MOST_EVIDENCE)
        self.align(grid)
