"""The seasonal model on its own: readings in, and a median and a band for any later time out."""

import math

import numpy as np

from streamsde.arrays import Matrix
from streamsde.compiled import State, Struct, kernel
from streamsde.estimators.auto.seasonal.clock_grid import DAY, LONGEST_LEAD, WEEK, ClockGrid
from streamsde.estimators.auto.seasonal.daylight_saving import DaylightSaving
from streamsde.estimators.auto.seasonal.network import Network
from streamsde.estimators.auto.seasonal.sampler import Sampler
from streamsde.estimators.auto.seasonal.variograms import (
    FALL,
    IN_CELL,
    IN_SAMPLE,
    LONG_RUN_SIZE,
    PLAIN,
    RISE,
    Variograms,
    hour,
)

_CACHED = 37  # leads; a prime, so that round horizons seldom share a row


class SeasonalModel(Struct):
    """Changes only with a new sample, so each whole lead is forecast once, however many readings ask for it."""

    grid: ClockGrid
    variograms: Variograms
    daylight_saving: DaylightSaving
    studied: int  # cells
    _cache: Matrix  # a lead, and its quantiles

    def __init__(self, timezone: str | None) -> None:
        self.grid, self.variograms, self.daylight_saving = ClockGrid(), Variograms(), DaylightSaving(timezone)
        self._cache = np.zeros((_CACHED, 4))

    def load(self, state: State) -> None:
        super().load(state)
        self._cache[:] = 0

    @kernel
    def record(self, sample: Sampler, learning: bool) -> bool:
        """Put a sample on the grid. True once the grid spans a day, from when `study` must follow."""
        grid, variograms = self.grid, self.variograms
        cell, variance = grid.newest, grid.variance
        grid.add(sample.time, sample.mean, sample.variance, sample.held)
        if learning:
            variograms.add_scatter(IN_SAMPLE, sample.variance)
            if grid.newest > cell >= 0:
                variograms.add_scatter(IN_CELL, variance)
                variograms.add_scatter(hour(float(cell)), variance)
        return grid.newest >= DAY

    @kernel
    def study(self, learning: bool) -> bool:
        """Learn the complete cells. True if it can forecast: it has seen a day, and a sample comes at least daily."""
        grid = self.grid
        self.daylight_saving.align(grid)
        for cell in range(self.studied, grid.newest):
            self.daylight_saving.observe(grid, self.variograms, cell)
            self.variograms.add(grid, cell, learning)
        self.studied = grid.newest
        for row in range(_CACHED):
            self._cache[row, 0] = 0.0
        return bool(self.variograms.counts[PLAIN, 0] >= DAY - 1 and grid.cadence.interval <= 1.5 * DAY)

    @kernel
    def usual_change(self) -> float:
        """The root mean square of a reading's distance from the mean of the cell before."""
        variograms = self.variograms
        rise, fall = variograms.size(PLAIN, 1.0, RISE), variograms.size(PLAIN, 1.0, FALL)
        return math.sqrt(rise**2 + fall**2 + variograms.scatter[IN_CELL, 1])

    @kernel
    def trend(self) -> float:
        """The usual change in a day, over that in half a day: under 1 with a daily shape, and 2 on a steady trend."""
        half = self.variograms.size(PLAIN, DAY / 2, LONG_RUN_SIZE)
        return self.variograms.size(PLAIN, float(DAY), LONG_RUN_SIZE) / half if half > 0 else 1.0

    @kernel
    def quantiles(self, network: Network, time: float) -> tuple[float, float, float]:
        """The median of a reading at some time, and its distances to the 2.5% and 97.5% points. They may be NaN.

        Beyond the longest lead, the last week repeats, and the band widens as a random walk's does.
        """
        lead = max(self.grid.position(time) - self.grid.now, 1.0)
        folded = LONGEST_LEAD - (LONGEST_LEAD - lead) % WEEK if lead > LONGEST_LEAD else lead
        whole = int(folded + 1e-6)
        median, below, above = self._at(network, whole)
        share = folded - whole
        if share > 1e-6:
            later = self._at(network, whole + 1)
            median += share * (later[0] - median)
            below, above = below + share * (later[1] - below), above + share * (later[2] - above)
        growth = math.sqrt(max(lead / LONGEST_LEAD, 1.0))
        return self.grid.latest + median, growth * below, growth * above

    @kernel
    def _at(self, network: Network, lead: int) -> tuple[float, float, float]:
        row = self._cache[lead % _CACHED]
        if row[0] != lead:
            network.features.look_back(self.grid)
            scale = network.features.describe(self.grid, self.variograms, float(lead))
            row[0] = lead
            row[1], row[2], row[3] = network.quantiles(scale)
        return row[1], row[2], row[3]
