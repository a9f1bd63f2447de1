"""One design at work: a particle bank between a delay line and predictions in the stream's units."""

import math

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import State, Struct, kernel
from streamsde.estimators.contract import Band
from streamsde.estimators.core.delay import VALUE, DelayLine
from streamsde.estimators.core.embedding import Embedding
from streamsde.estimators.core.linalg import dot
from streamsde.estimators.rbsmc.bank import ParticleBank
from streamsde.estimators.rbsmc.design import Architecture, Design, Output, Shape, blank_design
from streamsde.estimators.rbsmc.draws import Draws
from streamsde.estimators.rbsmc.extent import Extent
from streamsde.estimators.rbsmc.mixture import mixture_band
from streamsde.estimators.rbsmc.perceptron import features_of

_NUDGE = 0.1  # units, for a central difference


class Network(Struct):
    embedding: Embedding
    output: Output
    extent: Extent
    bank: ParticleBank
    _depth: int  # the furthest lag
    _point: Vector
    _features: Vector
    _means: Vector
    _sds: Vector

    def __init__(self, architecture: Architecture, design: Design, draws: Draws) -> None:
        self.shape, self.embedding, self.output, self.extent, prior = design
        self.bank = ParticleBank(prior, architecture.particles, draws, marginal=architecture.variant != "generic")
        self._depth = design.embedding.taps[:, 1:].max(initial=0)
        self._point, self._features = np.zeros(prior.layers.shape[1]), np.zeros(len(prior.variances))
        self._means, self._sds = np.zeros(architecture.particles), np.zeros(architecture.particles)

    @classmethod
    def blank(cls, architecture: Architecture, rows: int, seed: int = 0, taps: object = ()) -> "Network":
        """One that has seen nothing, with arrays of the sizes that the taps call for."""
        return cls(architecture, blank_design(architecture, np.array(taps, np.int64).reshape(-1, 3), rows), Draws(seed))

    @classmethod
    def from_dump(cls, architecture: Architecture, state: State) -> "Network":
        network = cls.blank(architecture, len(state["embedding"]["centres"]), taps=state["embedding"]["taps"])
        network.shape = Shape(**state["shape"])
        network.load(state)
        return network

    def dump(self) -> State:
        return super().dump() | {"shape": self.shape._asdict()}

    @kernel
    def learn(self, line: DelayLine, first: int, across_gaps: bool) -> None:
        """Learn the line's targets from a place on. Unless `across_gaps`, none whose lags reach a filled step."""
        for place in range(first if self.output.unit > 0 else line.now + 1, line.now + 1):
            sound = line.weights[place] > 0 and line.ages[place] >= self._depth
            for back in range(1, self._depth if sound and not across_gaps else 0):
                sound &= line.weights[place - back] > 0
            if sound and self.embedding.embed(line, place, self._point):
                self.bank.predict(self._point)
                self.bank.learn(self.output.at(line, place))

    @kernel
    def next_mean(self, line: DelayLine) -> float:
        """The mean of the particles' mixture, one step on."""
        bank, mean = self.bank, 0.0
        self.embedding.embed(line, line.now + 1, self._point)
        bank.predict(self._point)
        for p in range(len(bank.shares)):
            self._means[p], trust = self.extent.tempered(self._point, bank.means[p], bank.weight_variances[p])
            self._sds[p] = math.sqrt(bank.noise_variances[p] + trust * bank.weight_variances[p])
            mean += bank.shares[p] * self._means[p]
        return self.output.to_value(mean, line.latest[VALUE])

    @kernel
    def next_band(self, line: DelayLine) -> Band:
        """The mixture's band. It is wider while the run is shorter than the embedding."""
        centre, blind = self.next_mean(line), self.blind_share(line)
        for p in range(len(self._sds)):
            self._sds[p] = math.sqrt(self._sds[p] ** 2 + blind)
        mean, sd, low, high = mixture_band(self.bank.shares, self._means, self._sds)
        unit = self.output.unit
        return centre, unit * sd, centre + unit * (low - mean), centre + unit * (high - mean)

    @kernel
    def blind_share(self, line: DelayLine) -> float:
        """The share of the next point's past values that lie before the start of the run."""
        taps, blind, count = self.embedding.taps, 0, 0
        for i in range(len(taps)):
            if taps[i, 0] == VALUE:
                blind, count = blind + (max(taps[i, 1], taps[i, 2]) > line.ages[line.now] + 1), count + 1
        return blind / count

    @kernel
    def iterate(self, line: DelayLine, path: Vector) -> None:
        """A cheap forecast: the mixture's mean, and from there on the likeliest particle's, without noise."""
        start = value = line.latest[VALUE]
        for i in range(len(path)):
            following = self._likeliest(line, line.now + 1 + i) if i else self.next_mean(line)
            value = path[i] = line.series[VALUE, line.now + 1 + i] = self.extent.confined(
                start, i + 1, value, following
            )

    @kernel
    def response(self, line: DelayLine) -> float:
        """How far the next prediction moves with the newest value."""
        values, newest, nudge = line.series[VALUE], line.latest[VALUE], _NUDGE * self.output.unit
        values[line.now] = newest + nudge
        higher = self._likeliest(line, line.now + 1)
        values[line.now] = newest - nudge
        lower = self._likeliest(line, line.now + 1)
        values[line.now] = newest
        return (higher - lower) / (2 * nudge)

    @kernel
    def _likeliest(self, line: DelayLine, place: int) -> float:
        """The likeliest particle's prediction of the step at a place."""
        bank, best = self.bank, 0
        for p in range(len(bank.shares)):
            best = p if bank.shares[p] > bank.shares[best] else best
        self.embedding.embed(line, place, self._point)
        features_of(bank.layers[best], self._point, self._features)
        return self.output.to_value(dot(bank.weights[best], self._features), line.series[VALUE, place - 1])
