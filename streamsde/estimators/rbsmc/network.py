"""One design at work: a particle bank between a delay line and bands in the stream's units."""

import math

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.contract import Band
from streamsde.estimators.core.linalg import dot
from streamsde.estimators.rbsmc.bank import ParticleBank
from streamsde.estimators.rbsmc.delay import DelayLine
from streamsde.estimators.rbsmc.design import Design
from streamsde.estimators.rbsmc.domain import Domain
from streamsde.estimators.rbsmc.draws import Draws
from streamsde.estimators.rbsmc.embedding import Embedding
from streamsde.estimators.rbsmc.history import History
from streamsde.estimators.rbsmc.mixture import mixture_band
from streamsde.estimators.rbsmc.paths import Paths
from streamsde.estimators.rbsmc.perceptron import features_of
from streamsde.estimators.rbsmc.settings import Rbsmc
from streamsde.estimators.rbsmc.track import Track


class Network(Struct):
    embedding: Embedding
    domain: Domain
    bank: ParticleBank
    _paths: Paths
    _point: Vector
    _features: Vector
    _means: Vector
    _sds: Vector

    def __init__(self, model: Rbsmc, design: Design, draws: Draws) -> None:
        particles, width, size = model.size[0], len(design.prior.layer), len(design.prior.variances)
        self.embedding, self.domain = design.embedding, design.domain
        self.bank = ParticleBank(design.prior, particles, draws, marginal=model.variant != "generic")
        self._paths, self._point, self._features = Paths(model.reach, width, size), np.zeros(width), np.zeros(size)
        self._means, self._sds = np.zeros(particles), np.zeros(particles)

    @kernel
    def learn(self, line: DelayLine) -> None:
        """Learn the line's newest entry, if it is fit for that."""
        if self.embedding.unit > 0 and self.embedding.is_real(line):
            self.embedding.embed(line.past, 0, self._point)
            self.bank.predict(self._point)
            self.bank.learn(self.embedding.output(line.past))

    @kernel
    def learn_all(self, history: History, line: DelayLine) -> None:
        for index in range(history.size()):
            if history.play(index, line):
                self.learn(line)

    @kernel
    def next_band(self, track: Track, extra: float) -> Band:
        """The particles' mixture one step on, with `extra` variance in units squared."""
        embedding, bank = self.embedding, self.bank
        embedding.embed(track.entries, track.reach - 1, self._point)
        bank.predict(self._point)
        for p in range(len(bank.shares)):
            self._means[p], trust = self.domain.tempered(self._point, bank.means[p], bank.doubts[p])
            self._sds[p] = math.sqrt(bank.noises[p] + trust * bank.doubts[p] + extra)
        mean, sd, low, high = mixture_band(bank.shares, self._means, self._sds)
        origin, unit = embedding.origin(track.entries[0, track.reach]), embedding.unit
        return origin + unit * mean, unit * sd, origin + unit * low, origin + unit * high

    @kernel
    def response(self, track: Track) -> float:
        """How far the next prediction moves with the newest value."""
        embedding, newest = self.embedding, track.entries[0, track.reach]
        nudge, difference = 0.1 * embedding.unit, 0.0
        for sign in (1, -1):
            track.entries[0, track.reach] = newest + sign * nudge
            embedding.embed(track.entries, track.reach - 1, self._point)
            features_of(self.bank.layers[0], self._point, self._features)
            difference += sign * embedding.unit * dot(self.bank.weights[0], self._features)
        track.entries[0, track.reach] = newest
        return embedding.on_change + difference / (2 * nudge)

    @kernel
    def paths(self, track: Track, steps: float) -> Paths:
        """Run the paths for some steps. Up to one step needs none, and gives the last ones as they were."""
        if steps > 1:
            count = math.ceil(min(steps, track.reach))
            self._paths.simulate(self.bank, self.embedding, self.domain, track.entries, count)
        return self._paths
