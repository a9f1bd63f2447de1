"""The particle bank on a real stream: any units, any spacing, for any length of time."""

import math
from typing import Any

import numpy as np

from streamsde.arrays import IntMatrix, Matrix, Vector
from streamsde.compiled import State, Struct, kernel
from streamsde.estimators.contract import Band, Estimate, Setup
from streamsde.estimators.core.bands import gaussian_band, set_band
from streamsde.estimators.rbsmc.delay import DelayLine
from streamsde.estimators.rbsmc.design import Design, Shape, design, span
from streamsde.estimators.rbsmc.domain import Domain
from streamsde.estimators.rbsmc.draws import Draws
from streamsde.estimators.rbsmc.embedding import Embedding
from streamsde.estimators.rbsmc.history import History
from streamsde.estimators.rbsmc.network import Network
from streamsde.estimators.rbsmc.priors import published_prior
from streamsde.estimators.rbsmc.settings import Rbsmc
from streamsde.estimators.rbsmc.track import Track

_HISTORY = 2048  # readings
_LONGEST_DESIGN = 4096  # readings
_NEW_GRID_AGE = 32  # readings that it takes to notice a new sampling rate
_STRAYS = 3  # readings outside the domain that call for a new design
_LONGEST_FILL = 8  # steps; a longer gap is not guessed at


class RbsmcEstimator(Struct):
    """Now and then it designs a network for its history, which a new bank of particles then learns."""

    learning: bool = True
    line: DelayLine
    track: Track
    history: History
    network: Network

    age: int  # readings since the first, or since the sampling rate changed
    design_age: int  # the age at which the next design is due
    grids: int  # the line's count at the last design
    strays: int

    time: float = math.nan
    inputs: Vector
    held: Vector  # the inputs at the last reading
    expected: float
    level: float  # the noise-free signal at the last reading
    kept: float  # the share of a surprise that is signal

    def __init__(self, model: Rbsmc, setup: Setup) -> None:
        self.model, self.shape, inputs = model, Shape(), len(setup.inputs)
        self.line, self.history = DelayLine(1 + span(model), inputs), History(_HISTORY, inputs)
        self.track, self.inputs, self.held = Track(self.line, model.reach), np.zeros(inputs), np.zeros(inputs)
        self.network = self._blank_network(np.zeros((0, 3), np.int64), Draws(setup.seed))

    @kernel
    def predict(self, time: float, inputs: Vector) -> Band:
        self.time = time
        for i in range(len(inputs)):
            self.inputs[i] = inputs[i]
        steps = self._steps_to(0.0)
        self.track.hold(inputs, steps)
        band = self._band(steps, steps)
        self.expected = band[0]
        return band

    def update(self, value: float) -> Estimate:
        if self._add(value):
            self._redesign()
        return self._estimate(value)

    @kernel
    def forecast(self, horizons: Vector, bands: Matrix) -> None:
        for i in range(len(horizons) - 1, -1, -1):  # the longest one's paths serve the rest
            steps = self._steps_to(horizons[i])
            set_band(bands, i, self._band(steps, steps if i == len(horizons) - 1 else 0.0))

    def restart(self) -> None:
        self.line.restart()
        self.history.add(math.nan, math.nan, self.inputs, 0.0)

    def describe(self) -> dict[str, Any]:
        bank, unit = self.network.bank, self.network.embedding.unit
        if not unit:
            return {}
        beta, gamma = np.exp(bank.shares @ bank.log_precisions).tolist()
        return {
            "beta": beta / unit**2,
            "gamma": gamma,
            "ess": bank.ess,
            "noise_sd": unit / math.sqrt(beta),
            "order": self.shape.order,
            "lag": self.shape.lag,
        }

    def dump(self) -> State:
        return super().dump() | {"shape": self.shape._asdict()}

    def load(self, state: State) -> None:
        self.shape = Shape(**state["shape"])
        self.network = self._blank_network(state["network"]["embedding"]["taps"].copy(), self.network.bank.draws)
        super().load(state)

    def _blank_network(self, taps: IntMatrix, draws: Draws) -> Network:
        """One that has seen nothing, with arrays of the sizes that the taps call for."""
        nothing, width = np.zeros((1, *self.line.past.shape)), 1 + len(taps)
        prior = published_prior(width, self.model.size[1], skips=width if self.model.variant == "adaptive" else 1)
        blank = Design(self.shape, Embedding(taps, nothing, True), Domain(nothing, width), prior)
        return Network(self.model, blank, draws)

    def _redesign(self) -> None:
        line = DelayLine(self.line.past.shape[1], len(self.inputs))
        line.interval, line.learning = self.line.interval, False
        windows = np.zeros((self.history.size(), *line.past.shape))
        real = np.zeros(windows.shape[:2], np.int64)
        self.history.unfold(line, windows, real)
        readings, draws = real[:, 0] > 0, self.network.bank.draws
        chosen = design(self.model, windows[readings], real[readings], self.shape, draws)
        self.shape, self.network = chosen.shape, Network(self.model, chosen, draws)
        line.restart()
        self.network.learn_all(self.history, line)

        if self.line.grids != self.grids:
            self.age = min(self.age, _NEW_GRID_AGE)
        self.design_age = self.age + min(1 + self.age // 2, _LONGEST_DESIGN)
        self.grids, self.strays = self.line.grids, 0

    @kernel
    def _steps_to(self, horizon: float) -> float:
        """From the last reading; zero if there is none."""
        return self.line.steps(self.time - self.line.time + horizon) if self.line.count else 0.0

    @kernel
    def _add(self, value: float) -> bool:
        """Take a reading in, and say whether a new design is due."""
        line, network = self.line, self.network
        self._fill_gap(value)
        line.learning = self.learning
        line.add(self.time, value, self.inputs)
        self.track.lay(line)
        for i in range(len(self.inputs)):
            self.held[i] = self.inputs[i]
        if not self.learning or line.last_steps == 0:
            return False
        self.history.add(self.time, value, self.inputs, 0.0)
        network.learn(line)
        self.age += 1
        self.strays += network.domain.strays(line)
        lost = self.strays >= (_STRAYS if network.embedding.unit > 0 else 1)
        return line.grids > 0 and (lost or self.age >= self.design_age or line.grids != self.grids)

    @kernel
    def _fill_gap(self, value: float) -> None:
        """Stand in for a few skipped readings with the paths' mean, given the reading that follows them."""
        line, start, steps = self.line, self.line.time, self._steps_to(0.0)
        if not (1 < steps <= min(_LONGEST_FILL, self.track.reach) and steps % 1 == 0):
            return
        paths = self.network.paths(self.track, steps)
        for step in range(1, int(steps)):
            time, doubt = start + (self.time - start) * step / steps, step * (steps - step)
            guess = paths.guess(step, int(steps), value)
            line.fill(time, guess, self.held, doubt)
            if self.learning:
                self.history.add(time, guess, self.held, doubt)

    @kernel
    def _estimate(self, value: float) -> Estimate:
        """The perceptron knows no sensor noise. But of a surprise, what the next prediction keeps is signal."""
        self.level = value
        if self.network.embedding.unit == 0:
            return value, 0.0, 0.0
        self.kept = min(max(self.network.response(self.track), 0.05), 0.95)
        if self.line.last_steps <= _LONGEST_FILL:
            self.level += (1 - self.kept) * (self.expected - value)
        following, sd, _, _ = self._band(1.0, 0.0)
        return self.level, sd * math.sqrt(self.kept * (1 - self.kept)), (following - self.level) / self.line.interval

    @kernel
    def _band(self, steps: float, simulate: float) -> Band:
        """The band some steps after the last reading. Paths are first run for `simulate` steps, if that is over one."""
        network, unit, reach = self.network, self.network.embedding.unit, self.track.reach
        if not self.line.count or math.isnan(steps):
            return math.nan, math.nan, math.nan, math.nan
        if unit == 0:
            return gaussian_band(self.level, 0.0)
        blind = network.embedding.blind_share(self.line, _LONGEST_FILL**2 / 4)  # after a start or a long gap
        if steps > 1:
            paths = network.paths(self.track, simulate)
            beyond = self.history.variogram(steps - reach) if steps > reach else 0.0
            return paths.band(min(steps, reach), beyond + unit**2 * (blind + 1e-12))
        mean, sd, low, high = network.next_band(self.track, blind)
        centre = mean + (1 - steps) * (self.level - mean)
        width = math.sqrt(1 - (1 - steps) * self.kept**2)  # as for a walk seen through noise
        return centre, width * sd, centre + width * (low - mean), centre + width * (high - mean)
