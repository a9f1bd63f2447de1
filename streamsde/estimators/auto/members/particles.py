"""The particle bank as a member: the network of `kind = "rbsmc"`, smaller, and with a fixed embedding."""

import math

from streamsde.arrays import Vector
from streamsde.compiled import kernel
from streamsde.estimators.auto import tuning
from streamsde.estimators.auto.history import History
from streamsde.estimators.auto.members.protocol import Member
from streamsde.estimators.core.delay import DelayLine
from streamsde.estimators.rbsmc.design import Architecture, Shape, design_among, level_and_changes
from streamsde.estimators.rbsmc.network import Network


class Particles(Member):
    """Whenever its targets have doubled, it starts again from the best of the `shapes`, which have the same lags.

    Before the first time it has no path.
    """

    network: Network
    targets: int  # the line's, that it has caught up with
    next_design: int = tuning.FIRST_DESIGN  # targets

    def __init__(self, architecture: Architecture, shapes: list[Shape], inputs: int) -> None:
        self.architecture, self.shapes = architecture, shapes
        self.rows = list(range(1 + min(inputs, tuning.MODELLED_INPUTS)))
        self.network = Network.blank(architecture, 1 + inputs, taps=level_and_changes(shapes[0], self.rows))

    @kernel
    def advance(self, history: History, path: Vector) -> None:
        line = history.line
        history.wants_refit |= line.targets >= self.next_design and line.weights[line.now] > 0
        self.network.learn(
            line, line.first_target_after(max(self.targets, line.targets - tuning.PARTICLE_CATCH_UP)), True
        )
        self.targets = line.targets
        if self.network.output.unit > 0:
            self.network.iterate(line, path)
        else:
            for i in range(len(path)):
                path[i] = math.nan

    @kernel
    def expect(self, history: History, steps: float) -> float:
        return self.network.next_mean(history.line) if steps == 1 and self.network.output.unit > 0 else math.nan

    @kernel
    def simulate(self, line: DelayLine, interval: float, path: Vector) -> bool:
        if not (self.network.output.unit > 0 and self.network.embedding.has_inputs()):
            return False
        self.network.iterate(line, path)
        return True

    def refit(self, history: History) -> None:
        line, draws = history.line, self.network.bank.draws
        design = design_among(self.architecture, self.shapes, line, self.rows, draws)
        network = Network(self.architecture, design, draws)
        network.learn(line, 0, True)
        self.network.load(network.dump())
        self.targets, self.next_design = line.targets, line.targets + min(line.targets, tuning.LONGEST_DESIGN)
