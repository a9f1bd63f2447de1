"""Reduces fast readings to one sample every five minutes, which makes the seasonal member cheap at any rate."""

import math

from streamsde.compiled import Struct, kernel
from streamsde.estimators.core.moments import updated_moments

PERIOD = 270.0  # seconds; a little under five minutes, so that readings every five pass singly despite jitter


class Sampler(Struct):
    """The mean time, mean and variance of the readings since the last sample."""

    count: int
    time: float
    mean: float
    variance: float
    held: float  # seconds before this reading at which the first distrusted one came, or 0
    expected: float = math.nan  # the time of the first reading predicted since the last one learned
    last_end: float = -math.inf  # the time of the last sample's last reading

    @kernel
    def expect(self, time: float) -> None:
        """The engine distrusts a step's first readings. Their time still tells when in the day the step comes."""
        if not self.expected <= time:
            self.expected = time

    @kernel
    def add(self, time: float, value: float) -> bool:
        """True if this reading completes a sample. The sample's fields stand until the next call."""
        elapsed = time - self.last_end
        self.held, self.expected = time - self.expected if self.expected < time else 0.0, math.nan
        if self.count == 0 or not 0 <= elapsed < 2 * PERIOD:  # readings from before a pause do not join later ones
            self.count, self.time, self.mean = 0, time, value
        self.count += 1
        self.time += (time - self.time) / self.count
        self.mean, self.variance = updated_moments(self.mean, self.variance, value, 1 / self.count)
        if 0 <= elapsed < PERIOD:
            return False
        self.last_end, self.count = time, 0
        return True
