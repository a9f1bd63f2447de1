"""The continuous-discrete extended Kalman filter over the states and the drift's weights (the paper's section 4)."""

import math

from streamsde.arrays import Cube, Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.contract import Band, Estimate
from streamsde.estimators.core.bands import set_band
from streamsde.estimators.core.linalg import dot
from streamsde.estimators.gp.belief import Belief
from streamsde.estimators.gp.divergence import Recovery
from streamsde.estimators.gp.integrator import Integrator
from streamsde.estimators.gp.noise_tuning import NoiseTuner
from streamsde.estimators.gp.sensors import SensorModel

_REACH = 20  # widths of a state's range, by which a prediction may move it


class Filter(Struct):
    """Predicts and learns the readings of `sensors[sensor]`. All the sensors share one belief."""

    learning: bool = True
    belief: Belief
    integrator: Integrator
    sensors: list[SensorModel]
    sensor: int
    tuner: NoiseTuner
    recovery: Recovery
    time: float = math.nan
    paused: float = math.nan  # the time of the last restart
    gap: float = math.inf  # the latest between readings
    lateness: float  # of the reading just predicted, when another sensor has already moved the time past it
    readings: int  # since the state was last unknown
    settling: int  # the readings that it takes to find the state, during which the weights are left alone
    log_density: float  # of the last reading
    names: tuple[str, ...]  # of the components of ξ
    _ahead: Belief  # as the last forecast left it

    @kernel
    def predict(self, time: float, inputs: Vector) -> Band:
        gap = self._set_time(time, inputs)
        if self.readings == 0:
            return math.nan, math.nan, math.nan, math.nan
        if gap > 0:
            self._time_update(gap)
        mean, variance = self._observed()
        return self.sensors[self.sensor].band(mean, variance)

    @kernel
    def update(self, value: float) -> Estimate:
        belief, sensor, integrator = self.belief, self.sensors[self.sensor], self.integrator
        mean, variance = self._observed()
        self.log_density, score, precision = sensor.likelihood(mean, variance, value)
        learning = self.learning and integrator.inputs.complete and self.readings >= self.settling
        if len(self.tuner.sources) and precision > 0:
            self._tune_noise(variance, score, precision, learning)
        belief.condition(sensor.row, score, precision, learning)
        integrator.bounds.centre_on(belief)
        self.readings += 1
        return self.estimate()

    @kernel
    def estimate(self) -> Estimate:
        sensor = self.sensors[self.sensor]
        rate = dot(sensor.row, self.integrator.rates_at(self.belief.mean, self.time))
        mean, variance = self.belief.project(sensor.row)
        mean, slope = sensor.respond(mean)
        return mean, slope * math.sqrt(max(variance, 0.0)), slope * rate if math.isfinite(rate) else 0.0

    @kernel
    def forecast(self, horizons: Vector, bands: Matrix) -> None:
        """Linearised, with the inputs held."""
        ahead, sensor, reached = self._ahead, self.sensors[self.sensor], 0.0
        ahead.copy_from(self.belief)
        longest = self.gap if self.integrator.drift.timed else math.inf
        for i in range(len(horizons)):
            horizon = max(horizons[i] - self.lateness, 0.0)
            if self.advance(ahead, self.time + horizon, horizon - reached, longest, True):
                mean, variance = ahead.project(sensor.row)
            else:
                mean, variance = self.anywhere()
            set_band(bands, i, sensor.band(mean if self.readings else math.nan, variance))
            reached = horizon

    @kernel
    def anywhere(self) -> tuple[float, float]:
        """The mean and variance of h·x once the drift has been undefined: the state may be anywhere in its range."""
        row = self.sensors[self.sensor].row
        mean, variance = self.belief.project(row)
        for i in range(len(row)):
            variance += (row[i] * self.recovery.initial_sd[i]) ** 2
        return mean, variance

    @kernel
    def advance(self, belief: Belief, end: float, duration: float, longest: float, holding: bool) -> bool:
        """Move a belief on by `duration`, to the time `end`, in steps of at most `longest`. False if undefined."""
        integrator, left = self.integrator, duration
        integrator.holding, integrator.fading = holding, holding or self.learning
        for remaining in range(max(integrator.budget, integrator.substeps), 0, -1):
            if not left > 1e-12 * duration:
                break
            left -= integrator.take_step(belief, end, left, left / remaining, longest)
            if not holding and len(self.tuner.sources):
                self.tuner.propagate(integrator.step, integrator.diffusion)
        return math.isfinite(left) and belief.is_valid(0, belief.states)

    @kernel
    def run(self, times: Vector, values: Matrix, inputs: Matrix, results: Cube) -> float:
        """Filter a record, and return its log-likelihood, which is equation 21. NaN is a missing value.

        `results[row, sensor]` gets the mean and sd of the one-step prediction, and the reading's log density. That
        is zero while the state is being found.
        """
        total = 0.0
        for row in range(len(times)):
            for sensor in range(len(self.sensors)):
                self.sensor, log_density = sensor, 0.0
                mean, sd, _, _ = self.predict(times[row], inputs[row])
                if math.isfinite(values[row, sensor]):
                    self.update(values[row, sensor])
                    if self.readings > self.settling or self.recovery.divergences:
                        log_density = self.log_density
                results[row, sensor, 0], results[row, sensor, 1], results[row, sensor, 2] = mean, sd, log_density
                total += log_density
        return total

    @kernel
    def _set_time(self, time: float, inputs: Vector) -> float:
        """Move the clock and the inputs, and return by how much: NaN as a run begins, negative for a late reading."""
        gap, belief = time - self.time, self.belief
        self.lateness = -gap if gap < 0 else 0.0
        if math.isnan(gap) and not math.isnan(self.paused):  # cycles keep their phase from one run to the next
            self.integrator.weights.propagate(belief, time - self.paused + belief.lag, False)
            belief.lag = 0.0
        elif self.readings == 0 and gap > 0:
            belief.lag += gap
        if gap > 0:
            self.gap = gap
        if not gap < 0:
            self.integrator.inputs.add(gap, inputs)
            self.time = time
        return gap

    @kernel
    def _time_update(self, gap: float) -> None:
        integrator, row = self.integrator, self.sensors[self.sensor].row
        integrator.bounds.exceeded = False
        valid = self.advance(self.belief, self.time, gap, gap / integrator.substeps, False)
        if not self.recovery.review(self.belief, integrator.bounds, integrator.weights, row, valid, self.learning):
            self.readings = 1  # the prediction is not the model's, so its error must teach the model nothing
            self.tuner.forget()

    @kernel
    def _observed(self) -> tuple[float, float]:
        """The mean and variance of what the sensor saw; for a late reading, by going back along the drift."""
        row = self.sensors[self.sensor].row
        mean, variance = self.belief.project(row)
        if self.lateness > 0:
            rates = self.integrator.rates_at(self.belief.mean, self.time)
            for i in range(len(row)):
                change = row[i] * rates[i] * self.lateness
                mean -= change
                variance += change * change + row[i] * row[i] * self.integrator.diffusion[i] * self.lateness
        return mean, max(variance, 0.0)

    @kernel
    def _tune_noise(self, variance: float, score: float, precision: float, learning: bool) -> None:
        tuner, sensor, n = self.tuner, self.sensors[self.sensor], self.belief.states
        above_rounding = precision * sensor.floor**2 < 1 or score * score > precision
        tuner.valid &= learning and above_rounding
        tuner.update(self.belief, sensor.row, self.sensor, variance, score, precision)
        for k in range(len(tuner.sources)):
            source = tuner.sources[k]
            if source < n:
                self.integrator.diffusion[source] *= tuner.factors[k]
            else:
                self.sensors[source - n].noise_variance *= tuner.factors[k]

    def restart(self) -> None:
        """Forget the state and the time, and keep the weights."""
        belief, recovery, bounds, n = self.belief, self.recovery, self.integrator.bounds, self.belief.states
        self.paused = self.paused if math.isnan(self.time) else self.time
        self.tuner.means[:] = self.tuner.covariances[:] = 0
        self.time, self.readings, recovery.divergences, recovery.failures = math.nan, 0, 0, 0.0
        belief.mean[:n] = bounds.anchor[:] = recovery.initial_mean
        belief.covariance[:n] = belief.covariance[:, :n] = 0
        belief.covariance[range(n), range(n)] = recovery.initial_sd**2
        bounds.reach[:] = _REACH * recovery.initial_sd
