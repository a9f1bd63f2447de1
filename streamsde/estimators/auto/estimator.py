"""The `auto` estimator, which leads each reading through the parts."""

import copy
import math
from functools import cache
from typing import Any

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Prototype, State, Struct, another_view, kernel
from streamsde.estimators.auto import plans, tuning
from streamsde.estimators.auto.logarithm import LogarithmTest, band_from_logarithm
from streamsde.estimators.auto.next_reading import NextReading
from streamsde.estimators.auto.seasonal.member import Seasonal
from streamsde.estimators.auto.signal import SignalEstimate
from streamsde.estimators.auto.staircase import Staircase
from streamsde.estimators.auto.status import describe_members
from streamsde.estimators.auto.time_scales import TimeScales
from streamsde.estimators.contract import Band, Estimate
from streamsde.estimators.core.bands import gaussian_band, set_band
from streamsde.estimators.core.grid import along
from streamsde.estimators.plans import at_level


class AutoEstimator(Struct):
    """`scales` forecasts from the grid's last step, and `next_reading` predicts the reading at hand.

    From the second day on, `seasonal` has a share in both. All work on the readings or, if `logarithmic`, on their
    logarithms.

    Make one with `new_estimator`, which copies a prototype into one block of memory. Rare work reaches the parts
    through `another_view`, so that a stream does not keep a Python object for each of them.
    """

    learning: bool = True
    wants_rebuild: bool  # to take up or leave the logarithm, or for a new sampling rate
    logarithmic: bool
    restarted: bool = True
    scales: TimeScales
    next_reading: NextReading
    seasonal: Seasonal
    signal: SignalEstimate
    staircase: Staircase
    logarithm_test: LogarithmTest
    previewed: int  # coming readings that the test has seen already
    offset: float  # of the forecasts, from readings that came too soon to make a step
    _sampled: bool  # the seasonal member has a sample to learn

    def __init__(self, inputs: int, timezone: str | None) -> None:
        self._settings, self.scales = (inputs, timezone), TimeScales(inputs)
        self.next_reading = NextReading(len(self.scales.fastest.members), inputs)
        self.signal, self.staircase, self.logarithm_test = SignalEstimate(), Staircase(), LogarithmTest()
        self.seasonal = Seasonal(timezone)
        self._older: tuple[Vector, Matrix, Vector] | None = None

    def predict(self, time: float, inputs: Vector) -> Band:
        band = self._predict(time, inputs)
        return self.seasonal.blended(time, *band) if self.seasonal.ready else band

    def update(self, value: float) -> Estimate:
        estimate, wants_refit = self._update(value)
        if wants_refit:
            ensemble = another_view(self).scales.fastest
            ensemble.history.wants_refit = False
            for member in ensemble.members:
                member.refit(ensemble.history)
        if self._sampled:
            self.seasonal.advance(self.learning, self._ensemble_forecast)
        return estimate

    def forecast(self, horizons: Vector, bands: Matrix) -> None:
        time = self._ensemble_forecast(horizons, bands)
        if self.seasonal.ready:
            self.seasonal.blend(time, horizons, bands)

    @kernel
    def _ensemble_forecast(self, horizons: Vector, bands: Matrix) -> float:
        """Writes the bands, and gives the time from which their horizons count."""
        history, grid = self.scales.fastest.history, self.scales.grid
        last, least_sd = history.reading.value, tuning.LEAST_FAR_ERROR * self.next_reading.errors.sd[0]
        for i in range(len(horizons)):
            mean = sd = math.nan
            if not self.restarted:
                steps = (history.reading.time - grid.time + horizons[i]) / grid.interval
                mean, variance = self.scales.forecast(steps, self.signal.level - self.offset)
                mean, sd = last + history.liveliness() * (mean + self.offset - last), max(math.sqrt(variance), least_sd)
            set_band(bands, i, self._band(mean, sd))
        return history.reading.time

    def forecast_plan(self, times: Vector, inputs: Matrix, level: float) -> Matrix:
        scales, bands, found = copy.deepcopy(self).scales, np.zeros((len(times), 4)), None
        if inputs.size and not self.restarted:
            found = plans.forecast_plan(scales, (times - scales.grid.time) / scales.grid.interval, inputs)
        if found:
            self._write_bands(*found, bands)
        else:
            self.forecast(times - scales.fastest.history.reading.time, bands)
        return np.exp(at_level(np.log(bands), level)) if self.logarithmic else at_level(bands, level)

    @kernel
    def _write_bands(self, means: Vector, variances: Vector, bands: Matrix) -> None:
        for i in range(len(means)):
            set_band(bands, i, self._band(means[i], math.sqrt(variances[i])))

    def restart(self) -> None:
        self.restarted, view = True, another_view(self)
        for part in (view.next_reading, view.staircase, view.seasonal, view.scales.fastest.errors):
            part.restart()

    def recall(self, times: Vector, values: Vector, inputs: Matrix, counts: Vector) -> None:
        """The entries are learned in `preview`, once the grid's interval and the logarithm are chosen."""
        self._older = (times, np.column_stack([values, inputs]), counts) if len(times) else None

    def preview(self, times: Vector, values: Vector) -> None:
        view = another_view(self)
        for value in values.tolist():
            view.logarithm_test.add(value)
        self.logarithmic, self.previewed = view.logarithm_test.verdict, len(values)
        self.seasonal.logarithmic = self.logarithmic
        view.scales.grid.choose_interval(times)
        if self._older and len(times) > 1:
            older_times, table, counts = self._older
            if self.logarithmic:
                table[:, 0] = np.log(np.where(table[:, 0] > 0, table[:, 0], math.nan))
            view.scales.recall(older_times, table, counts, times[0])
            self.seasonal.recall(older_times, table[:, 0], times[0])
        self._older = None

    def dump(self) -> State:
        return prototype(*self._settings).dump(self)

    def load(self, state: State) -> None:
        prototype(*self._settings).load(self, state)

    def __reduce__(self) -> tuple[Any, ...]:
        return new_estimator, (*self._settings, self.dump())

    def describe(self) -> dict[str, Any]:
        return another_view(self)._describe()

    def _describe(self) -> dict[str, Any]:
        noise_sd = self.next_reading.errors.sd.item(0) * math.sqrt(1 - self.signal.gain())
        resolution = self.staircase.resolution.step
        found = describe_members(self.scales.fastest, self.next_reading, self.logarithmic) | {
            "noise_sd": noise_sd * math.exp(self.signal.level) if self.logarithmic else noise_sd,
            "resolution": resolution if resolution < math.inf else None,
            "cycle": self.scales.period(),
            "seasonal_share": self.seasonal.describe(),
            "logarithmic": self.logarithmic or None,
        }
        return {key: value for key, value in found.items() if value is not None}

    @kernel
    def _predict(self, time: float, inputs: Vector) -> Band:
        ensemble, history = self.scales.fastest, self.scales.fastest.history
        history.learning, history.reading.time = self.learning, time
        if not self.restarted:
            self.next_reading.note_inputs(inputs, history.reading.inputs, self.learning)
        for i in range(len(inputs)):
            history.reading.inputs[i] = inputs[i]
        history.line.hold_inputs(inputs, 1)
        self.seasonal.sampler.expect(time)
        if self.restarted:
            return self._band(math.nan, math.nan)
        steps = self.scales.grid.steps_to(time)
        if steps != 1 or len(inputs):  # otherwise the members' paths say it all
            ensemble.expect(steps)
        mean, sd = self.next_reading.predict(self.scales, steps, self.signal.level - self.offset, self.offset)
        return self._band(mean, sd)

    @kernel
    def _update(self, value: float) -> tuple[Estimate, bool]:
        """Also tells whether a member wants to be refitted."""
        ensemble = self.scales.fastest
        self.staircase.add(ensemble.history.reading.time, value, self.learning)
        self._take(self._transformed(value))
        self.scales.advance(0)
        if ensemble.review_is_due():
            self.next_reading.weights.note_merits(ensemble.schedule.merits)
            ensemble.review()
        return self._estimate(), ensemble.history.wants_refit

    @kernel
    def _transformed(self, value: float) -> float:
        """A reading as the members learn it. It asks for a rebuild if that choice, or the grid's rate, is outdated."""
        if self.previewed:
            self.previewed -= 1
        elif self.learning:
            self.logarithm_test.add(value)
            self.wants_rebuild = self.logarithm_test.verdict != self.logarithmic or self.scales.grid.has_new_rate()
        if not self.logarithmic:
            return value
        last = 0.0 if self.restarted else self.scales.fastest.history.reading.value
        return math.log(value) if value > 0 else min(self.scales.lowest, last)

    @kernel
    def _take(self, value: float) -> None:
        """Score the prediction, and put the reading on the grid."""
        ensemble, grid, next_reading = self.scales.fastest, self.scales.grid, self.next_reading
        continues = not self.restarted
        reading, means = ensemble.history.reading, ensemble.weights.means
        switched = continues and ensemble.history.activity.since_switch == 0
        self._sampled = self.seasonal.add(reading.time, value, switched)
        error = next_reading.settle(value - reading.value if continues else math.nan, self.learning)

        exact = grid.steps_to(reading.time)
        foreseen = along(means, self.signal.level - self.offset, exact)
        steps = grid.move_to(reading.time, self.learning)
        self.signal.add(value, error, next_reading.errors.sd[0], next_reading.growth, steps == 1, means)
        self.offset = self.signal.level - foreseen if steps == 0 and continues else 0.0
        reading.value, reading.count, self.restarted = value, reading.count + (1 if continues else 2), False
        ensemble.history.interval, reading.lateness = grid.interval, (reading.time - grid.time) / grid.interval
        if continues and exact != steps and 0 < steps < tuning.LEADS:
            value += means[steps - 1] - foreseen  # moved along the forecast, from its own time to its step
        if steps or not continues:
            ensemble.record(grid.position, value, error, continues)

    @kernel
    def _estimate(self) -> Estimate:
        means, error_sd = self.scales.fastest.weights.means, self.next_reading.errors.sd[0]
        sd, slope = self.signal.conclude(means, error_sd, self.learning)
        mean = math.exp(self.signal.level) if self.logarithmic else self.signal.level
        unit = mean if self.logarithmic else 1.0
        rate = self.staircase.rate() if self.staircase.applies() else unit * slope / self.scales.grid.interval
        return mean, unit * sd, rate

    @kernel
    def _band(self, mean: float, sd: float) -> Band:
        if self.logarithmic and not self.restarted:
            return band_from_logarithm(mean, sd, self.scales.lowest, self.scales.highest)
        return gaussian_band(mean, max(sd, self.staircase.least_sd()) ** 2)


@cache
def prototype(inputs: int, timezone: str | None) -> Prototype[AutoEstimator]:
    return Prototype(AutoEstimator(inputs, timezone))


def new_estimator(inputs: int, timezone: str | None, state: State | None = None) -> AutoEstimator:
    estimator = prototype(inputs, timezone).copy()
    if state:
        estimator.load(state)
    return estimator
