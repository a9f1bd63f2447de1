"""The particle bank as a member: the network of `kind = "rbsmc"`, smaller, and designed less often."""

import math

from streamsde.arrays import Vector
from streamsde.compiled import State, Struct, kernel
from streamsde.estimators.auto import tuning
from streamsde.estimators.auto.history import History
from streamsde.estimators.core.delay import FIRST_INPUT, DelayLine
from streamsde.estimators.rbsmc.design import Architecture, Shape, design
from streamsde.estimators.rbsmc.network import Network


class Particles(Struct):
    """It is designed anew, in the given `choices`, whenever its targets have doubled. Before that it has no path."""

    network: Network
    targets: int  # the line's, that it has caught up with
    next_design: int = tuning.FIRST_DESIGN  # targets

    def __init__(self, architecture: Architecture, start: Shape, choices: tuple[str, ...], rows: int) -> None:
        self.architecture, self.choices = architecture, choices
        self.network = Network.blank(architecture, rows)
        self.network.shape = start

    def advance(self, history: History, path: Vector) -> None:
        if not self._advance(history, path):
            line, draws = history.line, self.network.bank.draws
            chosen = design(self.architecture, line, True, self.network.shape, draws, self.choices)
            self.network = Network(self.architecture, chosen, draws)
            self.network.learn(line, 0, True)
            self.targets, self.next_design = line.targets, line.targets + min(line.targets, tuning.LONGEST_DESIGN)
            self._advance(history, path)

    @kernel
    def _advance(self, history: History, path: Vector) -> bool:
        """False if a design is due first."""
        line = history.line
        if line.targets >= self.next_design and line.weights[line.now] > 0:
            return False
        first = line.first_target_after(max(self.targets, line.targets - tuning.PARTICLE_CATCH_UP))
        self.network.learn(line, first, True)
        self.targets = line.targets
        if self.network.output.unit > 0:
            self.network.iterate(line, path)
        else:
            for i in range(len(path)):
                path[i] = math.nan
        return True

    @kernel
    def expect(self, history: History, steps: float) -> float:
        return self.network.next_mean(history.line) if steps == 1 and self.network.output.unit > 0 else math.nan

    def knows_inputs(self) -> bool:
        return bool((self.network.embedding.taps[:, 0] >= FIRST_INPUT).any())

    def simulate(self, line: DelayLine, interval: float, path: Vector) -> None:
        self.network.iterate(line, path)

    def load(self, state: State) -> None:
        self.network = Network.from_dump(self.architecture, state["network"])
        super().load(state)
