"""The particle bank on a real stream: any units, any spacing, for any length of time."""

import copy
import math
from typing import Any

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import State, Struct, kernel
from streamsde.estimators.contract import Band, Estimate, Setup
from streamsde.estimators.core.bands import gaussian_band, set_band
from streamsde.estimators.core.delay import FIRST_INPUT, VALUE, DelayLine
from streamsde.estimators.core.grid import RATE_PATIENCE, Grid, along
from streamsde.estimators.plans import at_level
from streamsde.estimators.rbsmc import posterior
from streamsde.estimators.rbsmc.design import Architecture, design
from streamsde.estimators.rbsmc.network import Network
from streamsde.estimators.rbsmc.paths import Paths

_HISTORY = 2340  # steps, of which at least 2,048 are held at any time
_LONGEST_DESIGN = 4096  # readings
_EXCESSES = 3  # readings outside the network's extent that call for a new design
_LONGEST_FILL = 8  # steps; a longer gap is not guessed at
_STUCK = 32  # equal readings in a row, after which more of them would pass for an absence of noise
_MANY_GAPS, _GAP_MEMORY = 0.2, 100  # a stream that misses this share of its steps must learn across them
_LEAST_KEPT, _MOST_KEPT = 0.05, 0.95  # of a surprise, so that the estimate has a band
_VARIOGRAM_SAMPLES = 256
_LONGEST_PLAN = 10_000  # steps that are simulated under planned inputs, or sampled


class RbsmcEstimator(Struct):
    """Now and then it designs a network for its history, which a new bank of particles then learns."""

    learning: bool = True
    restarted: bool = True
    grid: Grid
    line: DelayLine
    network: Network
    _paths: Paths

    age: int  # readings since the first, or since the sampling rate changed
    design_age: int  # the age at which the next design is due
    excesses: int  # since the last design
    gap_share: float  # of the readings, that came after a gap
    repeats: int

    time: float = math.nan
    inputs: Vector
    expected: float
    level: float  # the noise-free signal at the last reading
    kept: float  # the share of a surprise that is signal
    offset: float  # of the forecasts, from readings that came too soon to make a step

    def __init__(self, architecture: Architecture, reach: int, setup: Setup) -> None:
        self.architecture, self.inputs = architecture, np.zeros(len(setup.inputs))
        self.grid, self.line = Grid(), DelayLine(_HISTORY, len(setup.inputs), reach)
        self._use(Network.blank(architecture, len(self.line.series), setup.seed))

    @kernel
    def predict(self, time: float, inputs: Vector) -> Band:
        self.time = time
        for i in range(len(inputs)):
            self.inputs[i] = inputs[i]
        steps = self._steps_to(0.0)
        if steps >= 0:
            self.line.hold_inputs(inputs, max(math.ceil(min(steps, self.line.ahead)), 1))
        band = self._band(steps, True)
        self.expected = band[0]
        return band

    def update(self, value: float) -> Estimate:
        if self._add(value):
            self._redesign()
        return self._estimate(value)

    @kernel
    def forecast(self, horizons: Vector, bands: Matrix) -> None:
        for i in range(len(horizons) - 1, -1, -1):  # the longest one's paths serve the rest
            set_band(bands, i, self._band(self._steps_to(horizons[i]), i == len(horizons) - 1))

    def forecast_plan(self, times: Vector, inputs: Matrix, level: float) -> Matrix:
        bands, reach = np.zeros((len(times), 4)), _LONGEST_PLAN if inputs.size else self.line.ahead
        self._under_plan(times, inputs, reach).forecast(times - self.time, bands)
        return at_level(bands, level)

    def sample_plan(self, times: Vector, inputs: Matrix, paths: int, rng: np.random.Generator) -> Matrix:
        """Beyond the longest simulation, each path goes on as a random walk."""
        if self.restarted or self.network.output.unit == 0:
            return np.full((paths, len(times)), math.nan if self.restarted else self.level)
        planned, steps = self._under_plan(times, inputs, _LONGEST_PLAN), self._steps_at(times)
        simulated = planned._paths.sample(planned.network, planned.line, paths, rng)
        readings = np.array([np.interp(steps, np.arange(len(path)), path) for path in simulated])
        spans = np.diff((steps - planned.line.ahead).clip(0), prepend=0.0)
        sds = np.sqrt([self._variogram(span) if span > 0 else 0.0 for span in spans.tolist()])
        sampled: Matrix = readings + self.offset + np.cumsum(sds * rng.standard_normal(readings.shape), axis=1)
        return sampled

    def _under_plan(self, times: Vector, inputs: Matrix, reach: int) -> "RbsmcEstimator":
        """A copy whose coming steps reach to the last of the times, and hold the inputs planned for them."""
        starts = np.ceil(np.nan_to_num(self._steps_at(times)))
        coming = np.arange(1, np.clip(starts[-1], 1, reach) + 1)
        held = np.vstack([self.line.series[FIRST_INPUT:, self.line.now + 1], inputs])
        planned = copy.deepcopy(self)
        planned.line = self.line.extended(held[np.searchsorted(starts, coming, side="right")].T)
        planned.line.last_target, planned._paths = self.line.last_target, self._paths.resized(len(coming))
        return planned

    def _steps_at(self, times: Vector) -> Vector:
        return np.array([self._steps_to(horizon) for horizon in (times - self.time).tolist()])

    def restart(self) -> None:
        self.restarted = True

    def describe(self) -> dict[str, Any]:
        bank, shape, unit = self.network.bank, self.network.shape, self.network.output.unit
        if not unit:
            return {}
        beta, gamma = np.exp(bank.shares @ bank.log_precisions).tolist()
        return {
            "beta": beta / unit**2,
            "gamma": gamma,
            "ess": bank.ess,
            "noise_sd": unit / math.sqrt(beta),
            "order": shape.order,
            "lag": shape.lag,
        }

    def load(self, state: State) -> None:
        self._use(Network.from_dump(self.architecture, state["network"]))
        super().load(state)

    def posterior(self) -> State:
        return {
            **posterior.of_network(self.network),
            "history": posterior.of_line(self.line),
            "grid": posterior.of_grid(self.grid),
            "schedule": {"readings": self.age, "next_design": self.design_age, "excesses": self.excesses},
            "gap_share": self.gap_share,
            "present": None if self.restarted else {"level": self.level, "kept": self.kept, "offset": self.offset},
        }

    def adopt(self, saved: State) -> None:
        self._use(posterior.network_from(saved, self.architecture))
        posterior.fill_line(self.line, saved["history"])
        posterior.fill_grid(self.grid, saved["grid"])
        schedule, present = saved["schedule"], saved["present"]
        self.age, self.design_age, self.excesses = schedule["readings"], schedule["next_design"], schedule["excesses"]
        self.gap_share, self.time, self.restarted = saved["gap_share"], self.grid.reading_time, present is None
        if present:
            self.level, self.kept, self.offset = present["level"], present["kept"], present["offset"]

    def _use(self, network: Network) -> None:
        self.network = network
        self._paths = Paths(self.line.ahead, network.bank.layers.shape[1], network.bank.weights.shape[1])

    def _redesign(self) -> None:
        line, across_gaps = self.line, self.gap_share > _MANY_GAPS
        if self.grid.has_new_rate():
            line.weights[: max(line.now - RATE_PATIENCE, 0)] = 0.0
            self.age = min(self.age, RATE_PATIENCE)
            self.grid.accept_rate()
        draws = self.network.bank.draws
        chosen = design(self.architecture, line, across_gaps, self.network.shape, draws)
        self._use(Network(self.architecture, chosen, draws))
        self.network.learn(line, 0, across_gaps)
        self.design_age, self.excesses = self.age + min(1 + self.age // 2, _LONGEST_DESIGN), 0

    @kernel
    def _steps_to(self, horizon: float) -> float:
        """From the grid's last step; NaN if there is none."""
        steps = max(self.grid.steps_to(self.time + horizon), 0.0)
        return math.nan if self.restarted or math.isnan(horizon) else steps

    @kernel
    def _add(self, value: float) -> bool:
        """Put a reading on the grid and learn it, and say whether a new design is due."""
        line, network, exact = self.line, self.network, self._steps_to(0.0)
        steps = self.grid.move_to(self.time, self.learning)
        continues = not self.restarted and steps <= min(_LONGEST_FILL, line.ahead)
        self.restarted, self.offset = False, 0.0
        if continues and exact != 1:
            start, path = line.latest[VALUE], self._mean_path(max(math.ceil(exact), 1))
            if steps == 0:
                self.offset = value - along(path, start, exact)
                return False
            value += path[steps - 1] - along(path, start, exact)  # from its own time to its step
            line.fill_gap(steps, value, path)
        self.repeats = self.repeats + 1 if value == line.latest[VALUE] else 0
        is_target = self.learning and continues and steps == 1 and self.repeats < _STUCK
        line.add(value, self.inputs, 1.0 if is_target else 0.0, continues)
        if self.learning:
            self.age += 1
            self.gap_share += ((continues and steps > 1) - self.gap_share) / min(self.age, _GAP_MEMORY)
        if not is_target:
            return False
        network.learn(line, line.now, self.gap_share > _MANY_GAPS)
        self.excesses += network.extent.is_exceeded(line)
        lost = self.excesses >= (_EXCESSES if network.output.unit > 0 else 1)
        return lost or self.age >= self.design_age or self.grid.has_new_rate()

    @kernel
    def _mean_path(self, steps: int) -> Vector:
        path = self._paths.mean_path[: min(steps, self.line.ahead)]
        if self.network.output.unit > 0:
            self._paths.simulate(self.network, self.line, len(path))
        else:
            for i in range(len(path)):
                path[i] = self.line.latest[VALUE]
        return path

    @kernel
    def _estimate(self, value: float) -> Estimate:
        """The perceptron knows no sensor noise. But of a surprise, what the next prediction keeps is signal."""
        self.level = value
        if self.network.output.unit == 0:
            return value, 0.0, 0.0
        self.kept = min(max(self.network.response(self.line), _LEAST_KEPT), _MOST_KEPT)
        if self.line.ages[self.line.now] > 0:
            self.level += (1 - self.kept) * (self.expected - value)
        following, sd, _, _ = self._band(1.0, False)
        return self.level, sd * math.sqrt(self.kept * (1 - self.kept)), (following - self.level) / self.grid.interval

    @kernel
    def _band(self, steps: float, simulate: bool) -> Band:
        """The band some steps after the grid's last. Beyond one step it is the paths', run anew if `simulate`."""
        network, line, unit = self.network, self.line, self.network.output.unit
        if math.isnan(steps):
            return math.nan, math.nan, math.nan, math.nan
        if unit == 0:
            return gaussian_band(self.level, 0.0)
        if steps > 1:
            if simulate:
                self._paths.simulate(network, line, math.ceil(min(steps, line.ahead)))
            beyond = self._variogram(steps - line.ahead) if steps > line.ahead else 0.0
            extra = beyond + unit**2 * (network.blind_share(line) + 1e-12)
            mean, sd, low, high = self._paths.band(min(steps, line.ahead), extra)
            return mean + self.offset, sd, low + self.offset, high + self.offset
        mean, sd, low, high = network.next_band(line)
        since_reading = max((self.grid.reading_time - self.grid.time) / self.grid.interval, -0.5)
        left = (1 - steps) / (1 - min(since_reading, 0.5))  # of the way from the last reading to the next step
        centre = mean + self.offset + left * (self.level - mean - self.offset)
        width = math.sqrt(1 - min(left, 1.0) * self.kept**2)  # as for a walk seen through noise
        return centre, width * sd, centre + width * (low - mean), centre + width * (high - mean)

    @kernel
    def _variogram(self, span: float) -> float:
        """The mean square of the change over `span` steps. Past half the history it grows as a random walk's."""
        line, size = self.line, self.line.last_target + 1
        lag, total, count = int(min(math.ceil(span), size // 2)), 0.0, 0
        for place in range(lag, size, 1 + size // _VARIOGRAM_SAMPLES):
            total, count = total + (line.series[VALUE, place] - line.series[VALUE, place - lag]) ** 2, count + 1
        return total / max(count, 1) * span / max(lag, 1)
