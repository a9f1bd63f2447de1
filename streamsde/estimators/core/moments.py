"""Running means and variances."""

from streamsde.compiled import kernel


@kernel
def updated_moments(mean: float, variance: float, value: float, rate: float) -> tuple[float, float]:
    """The mean and variance once a new value has the weight `rate`. Rates of 1, 1/2, 1/3, … give the sample's own."""
    deviation = value - mean
    return mean + rate * deviation, (1 - rate) * (variance + rate * deviation**2)
