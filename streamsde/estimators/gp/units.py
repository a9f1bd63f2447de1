"""How a filter's variables relate to the user's."""

from dataclasses import dataclass

import numpy as np

from streamsde.arrays import Matrix, Vector


@dataclass(frozen=True)
class Units:
    """A filter's variable is (the user's − origin) / unit. The arrays have the states, and then the inputs."""

    states: tuple[str, ...]  # their names
    origins: Vector
    units: Vector
    low: Vector  # with `high`, where each state usually lies, in the filter's units
    high: Vector
    reading_origin: float = 0.0
    reading_unit: float = 1.0
    input_copies: int = 1  # the self-tuning filter takes each input twice, held and interpolated

    def scale_inputs(self, inputs: Matrix) -> Matrix:
        """From the user's inputs to the filter's, along the last axis."""
        n = len(self.states)
        return np.tile((inputs - self.origins[n:]) / self.units[n:], self.input_copies)
