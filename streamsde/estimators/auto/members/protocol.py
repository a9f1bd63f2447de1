"""What an ensemble asks of a member."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

from streamsde.arrays import Vector
from streamsde.compiled import State
from streamsde.estimators.auto.history import History
from streamsde.estimators.core.delay import DelayLine


class Member(Protocol):
    """Reads the history, and writes nothing there but the future of its delay line. It is not called while it rests."""

    def advance(self, history: History, path: Vector) -> None:
        """Catch up with the history, as far as that is cheap, and write the means of the coming steps into `path`."""

    def expect(self, history: History, steps: float) -> float:
        """The reading at hand, `steps` after the newest step, now that its time and its inputs are known.

        NaN if those tell the member nothing that its path does not.
        """

    def dump(self) -> State: ...

    def load(self, state: State) -> None: ...


@runtime_checkable
class Simulator(Member, Protocol):
    """A member that can also follow planned inputs, for any number of steps. It is asked on a copy."""

    def knows_inputs(self) -> bool: ...

    def simulate(self, line: DelayLine, interval: float, path: Vector) -> None:
        """Write the means of the steps after the line's newest, given the inputs that it holds for them."""


class Recipe(NamedTuple):
    """How to make a member."""

    kind: str
    cost: float  # roughly the microseconds of a step; a member that costs nothing never rests
    build: Callable[[int], Member]  # from the number of inputs
