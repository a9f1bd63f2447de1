"""What an ensemble asks of a member."""

import math

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.auto.history import History
from streamsde.estimators.core.delay import DelayLine


class Member(Struct):
    """Reads the history, and writes nothing there but the future of its delay line. It is not called while it rests.

    Only `advance` has to be written. A new kind of member is then added to `catalogue.py`.
    """

    def advance(self, history: History, path: Vector) -> None:
        """Catch up with the history, as far as that is cheap, and write the means of the coming steps into `path`."""
        raise NotImplementedError

    @kernel
    def expect(self, history: History, steps: float) -> float:
        """The reading at hand, `steps` after the newest step, now that its time and its inputs are known.

        NaN if those tell the member nothing that its path does not.
        """
        return math.nan

    @kernel
    def simulate(self, line: DelayLine, interval: float, path: Vector) -> bool:
        """Write the means of any number of steps after the line's newest, given the inputs that it holds for them.

        False if the member knows nothing of inputs. It is asked on a copy.
        """
        return False

    def refit(self, history: History) -> None:
        """Rare work that is not compiled. A member asks for it by setting `history.wants_refit`."""
