"""A sensor's resolution: the step of its last digit."""

import math

from streamsde.compiled import Struct, kernel

_BLOCK = 500  # changes; a smaller step is forgotten after one to two blocks, as when a sensor is replaced


class Resolution(Struct):
    """`step` is the smallest recent change between readings, and infinite until there has been one."""

    step: float = math.inf
    smallest_in_block: float = math.inf
    changes: int

    @kernel
    def add(self, change: float) -> None:
        """Note the change between two readings, unless it is zero or unknown."""
        if not abs(change) > 0:
            return
        self.changes += 1
        self.smallest_in_block = min(self.smallest_in_block, abs(change))
        self.step = min(self.step, abs(change))
        if self.changes % _BLOCK == 0:
            self.step, self.smallest_in_block = self.smallest_in_block, math.inf
