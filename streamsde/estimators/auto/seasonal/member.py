"""The seasonal model as a member of `auto`: it follows every reading, and has a share in the far forecasts."""

import math
from collections.abc import Callable

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.auto.seasonal.clock_grid import CELL, SIZE
from streamsde.estimators.auto.seasonal.model import SeasonalModel
from streamsde.estimators.auto.seasonal.network import Network, trained_network
from streamsde.estimators.auto.seasonal.sampler import Sampler
from streamsde.estimators.auto.seasonal.shares import LEADS, Quantiles, Shares, blend_quantiles
from streamsde.estimators.auto.seasonal.switches import Switches
from streamsde.estimators.contract import Z_95, Band
from streamsde.estimators.core.bands import set_band

_SURPRISE = 4.0  # usual changes, by which a reading must leave the last sample to halve the share
_STRANGE = 0.7  # of the earlier days' range, by which a reading must leave it to halve the share
_LARGEST_LOGARITHM = 600.0


class Seasonal(Struct):
    """Call `add` with each reading, and `advance` when that says so. Call the blends only once it is `ready`.

    Values are those that the ensemble learns, which may be logarithms. Bands are always in the readings' units.
    """

    logarithmic: bool
    ready: bool  # it has seen a day
    time: float  # of the last reading
    value: float
    lowest: float  # this and the highest are of the earlier days
    highest: float
    sampler: Sampler
    model: SeasonalModel
    shares: Shares
    switches: Switches
    _network: Network
    _horizons: Vector  # this and the bands are the ensemble's, for scoring
    _bands: Matrix

    def __init__(self, timezone: str | None) -> None:
        self.sampler, self.model = Sampler(), SeasonalModel(timezone)
        self.shares, self.switches = Shares(), Switches()
        self._network, self._horizons, self._bands = trained_network(), LEADS.copy(), np.zeros((len(LEADS), 4))

    @kernel
    def add(self, time: float, value: float, switched: bool) -> bool:
        """Note a reading, and whether an input has just been switched. True if it completes a sample."""
        self.time, self.value = time, value
        if switched:
            self.shares.withdraw((time - self.switches.latest) / 2)
            self.switches.add(time)
        return self.sampler.add(time, value)

    def advance(self, learning: bool, ensemble_forecast: Callable[[Vector, Matrix], object]) -> None:
        """Learn the sample that has been completed, and now and then set both forecasts aside to be scored."""
        self._learn_sample(learning)
        if self.ready and learning and self._settle():
            ensemble_forecast(self._horizons, self._bands)
            self._issue()

    def recall(self, times: Vector, values: Vector, until: float) -> None:
        """Learn the older past. Only its last month, before the readings that begin at `until`, is of use."""
        useful = (times > until - SIZE * CELL) & np.isfinite(values)
        for time, value in zip(times[useful].tolist(), values[useful].tolist(), strict=True):
            if self.add(time, value, False):
                self._learn_sample(True)

    def restart(self) -> None:
        """The next reading is a sample on its own. The earlier days are kept."""
        self.sampler.last_end = -math.inf

    def _learn_sample(self, learning: bool) -> None:
        if self.model.record(self.sampler, learning):  # so a record shorter than a day compiles little of this
            self.model.daylight_saving.look_up(self.time)
            self.ready = self.model.study(learning)

    def describe(self) -> dict[str, float] | None:
        """The share at some horizons, for the status."""
        horizons = {"1h": 3600.0, "6h": 21_600.0, "1d": 86_400.0}
        return {name: round(self.shares.share(ahead), 2) for name, ahead in horizons.items()} if self.ready else None

    @kernel
    def blend(self, time: float, horizons: Vector, bands: Matrix) -> None:
        """Give the model its share in the ensemble's bands, which lie the horizons after a time."""
        for i in range(len(horizons)):
            set_band(bands, i, self.blended(time + horizons[i], bands[i, 0], bands[i, 1], bands[i, 2], bands[i, 3]))

    @kernel
    def blended(self, time: float, mean: float, sd: float, lo: float, hi: float) -> Band:
        """The same for the band of a reading at some time."""
        share = self.shares.share(time - self.time)
        share *= self._trust() if share > 0.001 else 0.0
        if share > 0:
            median, low, high = self._band(time)
            if low < high:
                mean, lo, hi = blend_quantiles((mean, lo, hi), (median, low, high), share)
                sd = (hi - lo) / (2 * Z_95)
        return mean, sd, lo, hi

    @kernel
    def _trust(self) -> float:
        """Less than 1 when the earlier days say little of the present.

        That is after a sudden change which the model has yet to sample, far outside their range, as in a failure, or
        after an unusual switch.
        """
        usual, trust = self.model.usual_change(), self.switches.trust(self.time)
        change, beyond = (
            abs(self.value - self.model.grid.latest),
            max(self.value - self.highest, self.lowest - self.value),
        )
        if change > 0:
            trust /= 1 + (change / (_SURPRISE * usual)) ** 4
        if beyond > usual:
            trust /= 1 + ((beyond - usual) / (_STRANGE * (self.highest - self.lowest))) ** 4
        return trust

    @kernel
    def _band(self, time: float) -> Quantiles:
        median, below, above = self.model.quantiles(self._network, time)
        if self.logarithmic:
            return math.exp(median), math.exp(median - below), math.exp(min(median + above, _LARGEST_LOGARITHM))
        return median, median - below, median + above

    @kernel
    def _settle(self) -> bool:
        """Score the forecasts that are due. True if new ones are wanted, at whole numbers of samples ahead."""
        interval = self.model.grid.cadence.interval * CELL
        self.shares.settle(self.time, math.exp(self.value) if self.logarithmic else self.value, interval)
        for lead in range(len(LEADS)):
            self._horizons[lead] = interval * max(np.floor(LEADS[lead] / interval + 0.5), 1.0)
        return self.shares.wants(0, self.time)

    @kernel
    def _issue(self) -> None:
        for lead in range(len(LEADS)):
            if self.shares.wants(lead, self.time):
                due, band = self.time + self._horizons[lead], self._bands[lead]
                self.shares.issue(lead, self.time, due, (band[0], band[2], band[3]), self._band(due))
        self.shares.revise(self.model.trend())
        self.lowest, self.highest = self.model.grid.extremes()
