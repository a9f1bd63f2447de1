"""Running means and variances."""

from streamsde.compiled import Struct, kernel


@kernel
def updated_moments(mean: float, variance: float, value: float, rate: float) -> tuple[float, float]:
    """The mean and variance once a new value has the weight `rate`. Rates of 1, 1/2, 1/3, … give the sample's own."""
    deviation = value - mean
    return mean + rate * deviation, (1 - rate) * (variance + rate * deviation**2)


class Moments(Struct):
    """The mean and variance of all values so far, and later of about the last `memory`."""

    memory: float
    count: int
    mean: float
    variance: float

    @kernel
    def add(self, value: float) -> None:
        self.count += 1
        self.mean, self.variance = updated_moments(self.mean, self.variance, value, 1 / min(self.count, self.memory))
