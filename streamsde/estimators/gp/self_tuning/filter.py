"""A GP-drift filter that sets itself up from the stream, and keeps doing so."""

import math
from typing import Any

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.contract import Band, Estimate
from streamsde.estimators.core.bands import gaussian_band, set_band
from streamsde.estimators.gp.assembly import assemble
from streamsde.estimators.gp.filter import Filter
from streamsde.estimators.gp.noise_tuning import NoiseTuner
from streamsde.estimators.gp.self_tuning.checkpoint import Checkpoint
from streamsde.estimators.gp.self_tuning.input_scales import InputScales
from streamsde.estimators.gp.self_tuning.noise_scale import NoiseScale
from streamsde.estimators.gp.self_tuning.prior import Prior
from streamsde.estimators.gp.self_tuning.scales import Scales
from streamsde.estimators.gp.self_tuning.structure import HARMONICS, INPUT, structure
from streamsde.estimators.gp.summary import CURVE_POINTS, drift_curve, linearise, time_constants

_DISTURBANCE = 9.0  # a squared error, in variances, beyond which it is put down to a disturbance
_PATIENCE = 5  # readings for which the model goes on, learning nothing, without one of its inputs
_LOST = 5.0  # the squared error, against that of repeating the last reading, at which the model starts afresh
_ERROR_RATE = 0.02  # at which those two errors are averaged
_YOUNG = 20  # readings in which a model learns fastest, and is not yet judged
_FIRST_READINGS = 16  # in which a model starts afresh if the sampling interval proves to be another
_OTHER_INTERVAL = math.pi  # by this factor; irrational, so that no regular clock lies on the edge
_OUTAGE = 1000.0  # intervals, after which the state is found afresh
_VAGUE = 100.0  # times a typical squared change, as the variance of a state that is found afresh
_MOST_BEND, _MOST_TURN = 0.2, 0.3  # of the curve's shortest bend, and radians of a cycle, between linearisations


class SelfTuningFilter(Struct):
    """`order` states, a curve of `size` basis functions, a `memory` in readings, and perhaps a `cycle` in seconds."""

    learning: bool = True
    filter: Filter
    scales: Scales
    input_scales: InputScales
    prior: Prior
    noise_scale: NoiseScale
    checkpoint: Checkpoint
    time: float = math.nan
    last_time: float = math.nan
    last_value: float = math.nan
    first_interval: float
    error: float  # the recent mean square
    naive_error: float  # the same for repeating the last reading

    def __init__(
        self, inputs: int, order: int = 2, size: int = 6, memory: float = 2000, cycle: float | None = None
    ) -> None:
        model, roles = structure(inputs, order, size, cycle)
        self.filter = assemble(model)
        self.filter.tuner = NoiseTuner(order, list(range(order + 1)), relative=True)
        self.filter.settling = order
        integrator = self.filter.integrator
        integrator.budget, integrator.stride, integrator.drift.timed = 16, 1.0, False
        integrator.least_rate = 2 * math.pi * HARMONICS / cycle if cycle else 0.0
        self.scales, self.input_scales, self.noise_scale = Scales(), InputScales(inputs), NoiseScale()
        self.prior = Prior(order, roles, integrator.weights.prior_variance, memory)
        self.checkpoint = Checkpoint(order, order + len(roles), inputs)

    @kernel
    def predict(self, time: float, inputs: Vector) -> Band:
        self.time, self.filter.learning = time, self.learning
        if len(inputs):
            self._read_inputs(inputs)
        self.limit_reach(time)
        mean, sd, _, _ = self.filter.predict(time, self.input_scales.scaled)
        return self._band(mean, sd)

    @kernel
    def update(self, value: float) -> Estimate:
        filter, belief, scales = self.filter, self.filter.belief, self.scales
        gap, change = self.time - self.last_time, value - self.last_value
        self.last_time, self.last_value = self.time, value
        learning = self.learning or scales.width == 0
        if learning:
            scales.add(gap, value, change)
            if scales.count == 0:
                return value, 0.0, 0.0
            self._review(value, gap, change)
        scaled, sensor = (value - scales.centre) / scales.width, filter.sensors[0]
        if filter.readings == 0 or filter.recovery.divergences or gap > _OUTAGE * scales.cadence.interval:
            self._place_state(scaled, _VAGUE)

        # A disturbance moves the states as any error does, and the weights no more than a merely large one.
        normalised_error = (scaled - belief.mean[0]) ** 2 / (belief.covariance[0, 0] + sensor.noise_variance)
        excess = min(max(normalised_error / _DISTURBANCE, 1.0), 1e12)
        for i in range(belief.states):
            for j in range(belief.states):
                belief.covariance[i, j] *= excess
        sensor.noise_variance *= excess
        mean, sd, rate = filter.update(scaled)
        sensor.noise_variance /= excess

        if learning and filter.readings > filter.settling:
            self.noise_scale.follow(filter, scales, min(normalised_error, _DISTURBANCE), self.prior.age)
            if scales.informative() and filter.integrator.inputs.complete:
                self.prior.fade(belief, scales)
            self.prior.stabilise(belief, scales)
        return scales.centre + scales.width * mean, scales.width * sd, scales.width * rate

    @kernel
    def forecast(self, horizons: Vector, bands: Matrix) -> None:
        self.limit_reach(self.last_time + (horizons[-1] if len(horizons) else 0.0))
        self.filter.forecast(horizons, bands)
        for i in range(len(horizons)):
            set_band(bands, i, self._band(bands[i, 0], bands[i, 1]))

    @kernel
    def path(self, step: float, means: Vector) -> None:
        """A cheap forecast of the means 1, 2, … steps ahead: a step is repeated as linearised while that holds."""
        filter, integrator, ahead, scales = self.filter, self.filter.integrator, self.filter._ahead, self.scales
        self.limit_reach(self.last_time + step * len(means))
        ahead.copy_from(filter.belief)
        integrator.holding, integrator.fading = True, False
        start, elapsed = math.nan, 0.0  # of the last linearisation
        for k in range(len(means)):
            if scales.width == 0 or filter.readings == 0:
                means[k] = self.last_value
                continue
            bend, turn = abs(ahead.mean[0] - start) * integrator.drift.detail[0], elapsed * integrator.least_rate
            if bend < _MOST_BEND and turn < _MOST_TURN:
                integrator.step.repeat()
                for i in range(ahead.states):
                    ahead.mean[i] = integrator.bounds.clip(i, ahead.mean[i] + integrator.step.change[i])
            else:
                start, elapsed = ahead.mean[0], 0.0
                integrator.take_step(ahead, filter.time + (k + 1) * step, step, step, step)
            elapsed += step
            means[k] = scales.centre + scales.width * ahead.mean[0]

    @kernel
    def limit_reach(self, time: float) -> None:
        """By `time` the signal may have crossed its frame, and then gone on as fast as it has spread so far."""
        horizon = time - self.last_time
        reach = 2.0 + (2 * horizon / self.scales.span if horizon > 0 and self.scales.span > 0 else 0.0)
        for i in range(self.filter.belief.states):
            self.filter.integrator.bounds.reach[i] = reach
            reach *= 4 / self.scales.cadence.interval

    @kernel
    def _band(self, mean: float, sd: float) -> Band:
        """In the signal's units. A prediction whose sd nears the whole range is a guess, and gives way to the level."""
        scales, variance = self.scales, sd * sd
        if scales.width == 0:
            return gaussian_band(self.last_value, 0.0)
        shrinkage = variance / (variance + ((scales.high - scales.low) / scales.width / 2) ** 2)
        shift = shrinkage * (self.filter.integrator.bounds.anchor[0] - mean)
        return gaussian_band(scales.centre + scales.width * (mean + shift), scales.width**2 * (variance + shift**2))

    @kernel
    def _read_inputs(self, inputs: Vector) -> None:
        """Scale the inputs. Save the model when one has gone missing, and restore it when all are back."""
        filter, input_scales, checkpoint, scales = self.filter, self.input_scales, self.checkpoint, self.scales
        signal_jumped = checkpoint.in_use and scales.width > 4 * checkpoint.width  # so a wild input is real
        input_scales.read(inputs, filter, self.prior, scales, signal_jumped)
        if checkpoint.in_use and input_scales.missing == 0:
            checkpoint.restore(filter, self.prior, scales, input_scales.units)
            if filter.readings:  # the state is as old as the model, so it starts again from the last reading
                self._place_state((self.last_value - scales.centre) / scales.width, 1.0)
                filter.readings = 1
            input_scales.read(inputs, filter, self.prior, scales, signal_jumped)
        elif not checkpoint.in_use and input_scales.missing > _PATIENCE and self.learning and scales.width != 0:
            checkpoint.save(filter, self.prior, scales, input_scales.units)
            self.prior.age = min(self.prior.age, _YOUNG)
        if checkpoint.in_use:
            input_scales.hold(filter)

    @kernel
    def _review(self, value: float, gap: float, change: float) -> None:
        """Start afresh if the model is lost or was set up for another pace, and move the frame if it no longer fits."""
        filter, belief, scales = self.filter, self.filter.belief, self.scales
        interval, centre, width = scales.cadence.interval, scales.centre, scales.width
        age = self.prior.age = self.prior.age + 1
        if gap > 0 and filter.readings and scales.informative():
            error = value - centre - width * belief.mean[0]
            weight = _ERROR_RATE / max(gap / interval, 1.0) ** 2
            self.error += weight * error * error - _ERROR_RATE * self.error
            self.naive_error += weight * change * change - _ERROR_RATE * self.naive_error
        lost = filter.recovery.divergences or (age > _YOUNG and not self.error <= _LOST * self.naive_error)
        same_pace = 1 / _OTHER_INTERVAL < interval / self.first_interval < _OTHER_INTERVAL
        if width == 0 or lost or (age < _FIRST_READINGS and not same_pace):
            scales.reframe()
            self.prior.age, self.first_interval, self.error = 0, interval, self.naive_error
            filter.readings = 0
            self.noise_scale.begin(filter, scales)
            for column in range(belief.states, len(belief.mean)):
                self.prior.reset(belief, column, scales)
        elif not scales.fits(value):
            scales.reframe()
            self.prior.reframe(belief, scales, (scales.centre - centre) / width, width / scales.width)
            self.noise_scale.multiply(filter, (width / scales.width) ** 2)
            filter.tuner.forget()

    @kernel
    def _place_state(self, scaled: float, inflation: float) -> None:
        """Put the state at a reading, and at rest, give or take a typical change; x₁'s variance times `inflation`."""
        filter, belief, prior = self.filter, self.filter.belief, self.prior
        filter.readings = filter.recovery.divergences = 0
        filter.tuner.forget()
        variance = self.scales.step_variance()
        belief.forget(0, scaled, inflation * (variance + filter.sensors[0].noise_variance))
        for i in range(1, belief.states):
            variance /= self.scales.cadence.interval**2
            belief.forget(i, 0.0, variance)
        filter.integrator.bounds.centre_on(belief)
        for column in range(len(prior._kinds)):  # at rest, each state cancels what the inputs add to the row above
            if prior._kinds[column] == INPUT and prior._rows[column] < belief.states - 1:
                held = filter.integrator.inputs.latest(prior._indices[column])
                belief.mean[prior._rows[column] + 1] -= belief.mean[column] * held

    @kernel
    def restart(self) -> None:
        self.filter.time = self.last_time = self.last_value = math.nan
        self.filter.readings = 0

    def describe(self) -> dict[str, Any]:
        scales, filter, order = self.scales, self.filter, self.filter.belief.states
        if not (scales.width and filter.readings):
            return {}
        rest = filter.belief.mean[:order].copy()
        rates, jacobian, _ = linearise(filter, rest)
        rest[1:] -= rates[:-1]
        values = np.linspace(scales.low, scales.high, CURVE_POINTS)
        mean, sd = scales.width * drift_curve(filter, rest, order - 1, 0, (values - scales.centre) / scales.width)
        label = ("rate, per s", "acceleration from rest, per s²", "jerk from rest, per s³")[order - 1]
        return {
            "noise_sd": scales.width * math.sqrt(filter.sensors[0].noise_variance),
            **({} if self.checkpoint.in_use else time_constants(jacobian)),
            "drift": {"x": values.tolist(), "mean": mean.tolist(), "sd": sd.tolist(), "label": label},
        }
