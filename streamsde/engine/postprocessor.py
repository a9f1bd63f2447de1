"""The compiled part of a reading's way: everything between an estimator's bands and the published ones."""

import math
from functools import partial
from typing import Final, TypeAlias

import numpy as np

from streamsde.arrays import IntVector, Matrix, Vector
from streamsde.compiled import State, Struct, kernel
from streamsde.engine.bounds import Bounds
from streamsde.engine.calibration import Calibration, Lead
from streamsde.engine.gate import DISTRUST, LEARN, Gate
from streamsde.engine.messages import Accuracy
from streamsde.engine.options import Options
from streamsde.engine.scoring import Scores
from streamsde.engine.unwrapping import Unwrapper
from streamsde.estimators.contract import Band, Estimate
from streamsde.estimators.core.bands import gaussian_band, mixed_band, set_band
from streamsde.estimators.core.cadence import Cadence

# The message's fields from `expected` to `rate`.
Outcome: TypeAlias = tuple[float, float, float, float, bool, float, float, float]
OUTLIER: Final = 4  # its place among them

_DEFAULT_HORIZONS = (1.0, 10.0)  # typical intervals
_RECENT = 60  # readings
_STEADY = 0.02  # a lesser change of the sampling interval is jitter


def horizon_plan(options: Options) -> tuple[list[float], list[float]]:
    """The horizons to forecast, rising, and the same as they are published."""
    shown = [float(horizon) for horizon in options.horizons or _DEFAULT_HORIZONS]
    return sorted(set(shown)), shown


class Postprocessor(Struct):
    """Call `judge` with each prediction, and `conclude` once the estimator has written into `bands`.

    Its values are the estimator's, which for a counter or a direction differ from the sensor's. Only `forecasts` and
    the outcome are as the sensor would give them.
    """

    gate: Gate
    unwrapper: Unwrapper
    bounds: Bounds
    cadence: Cadence
    next_reading: Calibration
    leads: list[Lead]
    plan: Vector  # the horizons, in seconds or in typical intervals
    horizons: Vector  # in seconds; NaN until known
    interval: float = math.nan  # the cadence's, but steady under jitter
    time: float = math.nan
    value: float = math.nan
    estimate: float = math.nan  # as published
    estimate_sd: float = math.nan
    rate: float
    noise: float  # the sensor's variance
    recent_misses: float  # their share
    _level: float
    _relative: bool
    _failed: bool
    expected: Vector  # as published
    _predicted: Vector  # the mean and sd, before any lean toward a distrusted reading
    bands: Matrix
    _shown: IntVector
    forecasts: Matrix  # the fields of each `Forecast`

    def __init__(self, options: Options) -> None:
        self.unwrapper, self.bounds = Unwrapper(), Bounds(options.range)
        calibration = partial(Calibration, options.level, self.bounds)
        plan, shown = horizon_plan(options)
        self.gate, self.cadence = Gate(), Cadence()
        self.next_reading = calibration()
        self.leads = [Lead(calibration(), math.inf if options.horizons else steps) for steps in plan]
        self._level, self._relative = options.level, not options.horizons
        self.plan = np.array(plan)
        self.horizons = self.plan * (math.nan if self._relative else 1)
        self._shown = np.searchsorted(plan, shown)
        self.expected, self._predicted, self.bands = np.zeros(4), np.zeros(2), np.zeros((len(plan), 4))
        self.forecasts = np.zeros((len(shown), 6))

    @kernel
    def judge(self, time: float, reading: float, mean: float, sd: float, lo: float, hi: float) -> tuple[int, float]:
        """Settle what was forecast for a reading. Gives the gate's verdict, and the value for the estimator."""
        self._failed = False
        band, calibration, unwrapper = (mean, sd, lo, hi), self.next_reading, self.unwrapper
        if math.isnan(self.value):
            band = (math.nan, math.nan, math.nan, math.nan)
        else:
            band = self._usable(band, time - self.time)
        published = calibration.corrected(self.gate.hedged(band))
        self._predicted[0], self._predicted[1] = band[0], band[1] * calibration.factor()
        expected, shift = self.expected, unwrapper.shift(published[0])
        expected[0], expected[1] = published[0] - shift, published[1]
        expected[2], expected[3] = published[2] - shift, published[3] - shift
        gap, self.time = time - self.time, time
        self._follow_cadence(gap)

        value = unwrapper.unwrapped(reading, band[0])
        if not math.isnan(self.value):
            own, shown = (band[0], band[2], band[3]), (published[0], published[2], published[3])
            calibration.learn(value, self.value, own, shown, 1.0)
            missed = 0.0 if published[2] <= value <= published[3] else 1.0
            self.recent_misses += (missed - self.recent_misses) / _RECENT
            for i, lead in enumerate(self.leads):
                lead.settle(time, value, self.horizons[i], self.interval)
        verdict, self.value = self._gate(reading, value, gap / self.interval)
        return verdict, self.value

    @kernel
    def _follow_cadence(self, gap: float) -> None:
        self.cadence.add(gap)
        if self.cadence.count and not abs(self.cadence.interval / self.interval - 1) < _STEADY:
            self.interval = self.cadence.interval
            for i in range(len(self.plan) if self._relative else 0):
                self.horizons[i] = self.plan[i] * self.interval

    @kernel
    def _gate(self, reading: float, value: float, steps: float) -> tuple[int, float]:
        """A counter that has started again is carried on from where it was expected to be."""
        gate, unwrapper, mean = self.gate, self.unwrapper, self._predicted[0]
        reset = gate.distrusted > 0 and unwrapper.is_reset(reading) and gate.suspect <= value
        if reset:
            unwrapper.offset += mean - value
            value, gate.suspect = mean, math.nan
        verdict = gate.judge(value, mean, self._predicted[1], steps)
        if verdict != DISTRUST:
            unwrapper.add(reading, reset)
            self.bounds.add(reading)
            self.bounds.place(math.nan if unwrapper.turn else unwrapper.offset)
        return verdict, value

    @kernel
    def conclude(self, verdict: int, mean: float, sd: float, rate: float) -> tuple[Outcome, bool]:
        """Correct the forecasts. Also tells whether the estimator's numbers were unusable."""
        expected, bands = self.expected, self.bands
        mean, sd, rate = self._estimate(verdict, (mean, sd, rate))
        if verdict == LEARN and self.gate.count:  # for a Kalman filter, this product's mean is the noise's variance
            product = min((self.value - mean) * (self.value - self._predicted[0]), 25 * self._predicted[1] ** 2)
            if math.isfinite(product):
                self.noise += (product - self.noise) / min(self.gate.count, 200)

        nearer = self.next_reading
        for i, lead in enumerate(self.leads):
            if not lead.calibration.count:  # nothing has come due yet
                lead.calibration.scale, lead.calibration.shape = max(nearer.scale, 1.0), max(nearer.shape, 1.0)
            nearer = lead.calibration
            if self.gate.count or self.cadence.count:
                band = self._usable((bands[i, 0], bands[i, 1], bands[i, 2], bands[i, 3]), self.horizons[i])
                set_band(bands, i, lead.issue(self.time, self.value, self.horizons[i], band))
            else:
                set_band(bands, i, (mean, math.nan, math.nan, math.nan))
        for row, i in enumerate(self._shown):
            forecast, shift = self.forecasts[row], self.unwrapper.shift(bands[i, 0])
            forecast[0], forecast[1] = self.horizons[i], self.time + self.horizons[i]
            forecast[2], forecast[3] = bands[i, 0] - shift, bands[i, 1]
            forecast[4], forecast[5] = bands[i, 2] - shift, bands[i, 3] - shift
        mean -= self.unwrapper.shift(mean)
        self.estimate, self.estimate_sd = mean, sd
        return (expected[0], expected[1], expected[2], expected[3], verdict == DISTRUST, mean, sd, rate), self._failed

    @kernel
    def _estimate(self, verdict: int, estimate: Estimate) -> Estimate:
        mean, sd, rate = estimate
        if verdict == DISTRUST:
            mean, variance, rate = self._predicted[0], self._predicted[1] ** 2, self.rate
            sd = math.sqrt(max(variance - max(self.noise, 0.0), 0.01 * variance))
        if not math.isfinite(mean):
            self._failed, mean = True, self.gate.last
        self.rate = rate if math.isfinite(rate) else 0.0
        return self.bounds.clip(mean), sd if 0 <= sd < math.inf else self.gate.usual_change(), self.rate

    @kernel
    def _usable(self, band: Band, ahead: float) -> Band:
        """The estimator's band or, while it has none, that of a random walk from the last reading."""
        mean, sd, lo, hi = band
        finite = abs(mean) + abs(sd) + abs(lo) + abs(hi) < 1e300
        if finite and sd > 0 and lo < hi:
            return mean, sd, min(lo, mean), max(hi, mean)
        self._failed |= not finite and self.gate.count > 3 and math.isfinite(ahead)
        steps = ahead / self.interval if ahead > self.interval else 1.0
        return gaussian_band(mean if finite else self.gate.last, self.gate.usual_change() ** 2 * steps)

    @kernel
    def overrule(self, row: int, band: Band, weight: float) -> None:
        """Move a published forecast toward a band from elsewhere, given as the sensor would give it."""
        forecast, i, offset, bounds = self.forecasts[row], self._shown[row], self.unwrapper.offset, self.bounds
        other = bounds.clip(band[0] + offset), band[1], bounds.clip(band[2] + offset), bounds.clip(band[3] + offset)
        band = mixed_band((self.bands[i, 0], self.bands[i, 1], self.bands[i, 2], self.bands[i, 3]), other, weight)
        forecast[2], forecast[3], forecast[4], forecast[5] = (
            band[0] - offset,
            band[1],
            band[2] - offset,
            band[3] - offset,
        )
        self.leads[i].replace(forecast[1], band)

    @kernel
    def correct(self, leads: Vector, bands: Matrix) -> None:
        """Make an estimator's bands at any leads fit to publish, by the corrections of the horizons on either side."""
        for row, lead in enumerate(leads):
            band = self._usable((bands[row, 0], bands[row, 1], bands[row, 2], bands[row, 3]), lead)
            corrected, nearer = self.next_reading.corrected(band), self.interval
            for i, horizon in enumerate(self.horizons):
                if lead > nearer or lead == horizon:
                    share = math.log(lead / nearer) / math.log(horizon / nearer) if lead < horizon else 1.0
                    corrected = mixed_band(corrected, self.leads[i].calibration.corrected(band), share)
                nearer = horizon
            mean, sd, lo, hi = corrected
            shift = self.unwrapper.shift(mean)
            set_band(bands, row, (mean - shift, sd, lo - shift, hi - shift))

    def accuracies(self) -> list[Accuracy]:
        shown = [(self.leads[i], self.horizons.item(i)) for i in self._shown]
        return [lead.calibration.scores.accuracy(horizon) for lead, horizon in shown if horizon > 0]

    def clear_scores(self) -> None:
        self.recent_misses = 0.0
        for calibration in (self.next_reading, *(lead.calibration for lead in self.leads)):
            calibration.scores = Scores()

    def restart(self) -> None:
        """Forget the time and the last reading, and keep the corrections."""
        self.gate.restart()
        self.time = self.value = self.unwrapper.last = math.nan
        self.unwrapper.offset = 0.0
        for lead in self.leads:
            lead.pending.clear()

    def hold(self, time: float) -> Outcome:
        """What was last said of the signal, repeated at a later time."""
        self.gate.lean, self.forecasts[:, 1] = 0.0, time + self.forecasts[:, 0]
        mean, sd, lo, hi = self.expected.tolist()
        return mean, sd, lo, hi, True, self.estimate, self.estimate_sd, self.rate

    def prime(self, times: Vector, values: Vector) -> None:
        """Learn the pace and the usual changes from recent readings, which the estimator knows already."""
        for time, value in zip(times.tolist(), (values + self.unwrapper.offset).tolist(), strict=True):
            self._follow_cadence(time - self.time)
            self.gate.judge(value, self.gate.last, self.gate.usual_change(), 1.0)
            self.time, self.value = time, value

    def inherit(self, earlier: "Postprocessor", wrong_after: float) -> None:
        """After a rebuild: keep the published scores and, if they have seen more than the rebuild, the corrections.

        Forecasts that were made after the readings went wrong are never scored.
        """
        self.recent_misses = min(self.recent_misses, earlier.recent_misses)
        self.next_reading.scores = earlier.next_reading.scores
        comparable = self.unwrapper.offset == earlier.unwrapper.offset and self.unwrapper.turn == earlier.unwrapper.turn
        for lead, old, horizon in zip(self.leads, earlier.leads, earlier.horizons.tolist(), strict=True):
            if comparable and earlier.next_reading.count > 2 * self.next_reading.count:
                lead.load(old.dump())
                lead.pending.withdraw(wrong_after + horizon)
            lead.calibration.scores = old.calibration.scores

    def dump(self) -> State:
        return super().dump() | {"level": self._level, "relative": self._relative}

    def load(self, state: State) -> None:
        """Keep the corrections of the horizons that are still wanted."""
        blank = self.dump()
        same_level = state["level"] == self._level
        comparable = same_level and state["relative"] == self._relative
        known = dict(zip(state["plan"].tolist(), state["leads"], strict=True)) if comparable else {}
        leads = [known.get(horizon, new) for horizon, new in zip(self.plan.tolist(), blank["leads"], strict=True)]
        super().load(
            state
            | {
                **{name: blank[name] for name in ("plan", "bands")},
                "forecasts": (state if state["forecasts"].shape == self.forecasts.shape else blank)["forecasts"],
                "horizons": self.plan * (state["interval"] if self._relative else 1),
                "leads": leads,
                "next_reading": (state if same_level else blank)["next_reading"],
            }
        )
        self.bounds.place(math.nan if self.unwrapper.turn else self.unwrapper.offset)
