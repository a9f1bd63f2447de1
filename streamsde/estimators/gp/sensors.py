"""Equation 2: from what a sensor sees, s = h·x, to its reading, and back."""

import math

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.contract import Z_95, Band

RESPONSES = {"linear": 0, "log": 1, "log10": 2, "exp": 3, "tanh": 4}
LINEAR, LOG, LOG10, EXP, TANH = range(5)


class SensorModel(Struct):
    row: Vector  # h
    response: int
    low: float = -math.inf
    high: float = math.inf
    floor: float  # a logarithm goes on as a straight line below this
    noise_variance: float  # R; with heavy tails, the squared scale
    freedom: float  # Student's degrees of freedom; zero for Gaussian noise
    quantile: float = Z_95  # the noise's 97.5% point, in scales
    normaliser: float = -0.5 * math.log(2 * math.pi)  # of its log density

    @kernel
    def respond(self, s: float) -> tuple[float, float]:
        """The reading without noise or clipping, and its slope."""
        if self.response == LINEAR:
            return s, 1.0
        if self.response == EXP:
            value = math.exp(min(s, 300.0))
            return value, value
        if self.response == TANH:
            middle, half = (self.high + self.low) / 2, (self.high - self.low) / 2
            bent = math.tanh((s - middle) / half)
            return middle + half * bent, 1 - bent * bent
        above, base = max(s, self.floor), 1.0 if self.response == LOG else math.log(10.0)
        return (math.log(above) + (s - above) / above) / base, 1 / (above * base)

    @kernel
    def invert(self, value: float) -> float:
        """The s that gives a reading, or comes near it."""
        if self.response == LINEAR:
            return value
        if self.response == EXP:
            return math.log(max(value, math.sqrt(self.noise_variance), 1e-300))
        if self.response == TANH:
            middle, half = (self.high + self.low) / 2, (self.high - self.low) / 2
            return middle + half * math.atanh(min(max((value - middle) / half, -0.999), 0.999))
        return math.exp(min(value * (1.0 if self.response == LOG else math.log(10.0)), 300.0))

    @kernel
    def reading(self, s: float, noise: float) -> float:
        """`noise` is in units of its scale."""
        reading = self.respond(s)[0] + math.sqrt(self.noise_variance) * noise
        return reading if self.response == TANH else min(max(reading, self.low), self.high)

    @kernel
    def read(self, signals: Vector, noises: Vector) -> None:
        """Turn values of s into readings."""
        for i in range(len(signals)):
            signals[i] = self.reading(signals[i], noises[i])

    @kernel
    def band(self, mean: float, variance: float) -> Band:
        """The band of a reading, given a Gaussian over s."""
        below = above = Z_95 * math.sqrt(variance)
        if self.response != LINEAR:
            mean, lower, upper = self.respond(mean)[0], self.respond(mean - below)[0], self.respond(mean + above)[0]
            below, above = mean - lower, upper - mean
            variance = ((below + above) / (2 * Z_95)) ** 2
        tail = self.quantile**2 * self.noise_variance
        lo, hi = mean - math.sqrt(below * below + tail), mean + math.sqrt(above * above + tail)
        sd = math.sqrt(variance + self.noise_variance * (self.freedom / (self.freedom - 2) if self.freedom else 1.0))
        if self.response == TANH or not (lo < self.low or hi > self.high):
            return mean, sd, lo, hi
        # The mean of a clipped Gaussian. At a limit the band keeps the noise's width.
        mean += sd * (_excess((self.low - mean) / sd) - _excess((mean - self.high) / sd))
        mean = min(max(mean, self.low), self.high)
        least = min(math.sqrt(tail), self.high - self.low)
        lo, hi = max(min(lo, self.high - least), self.low), min(max(hi, self.low + least), self.high)
        return mean, min(sd, (hi - lo) / Z_95), min(lo, mean), max(hi, mean)

    @kernel
    def likelihood(self, mean: float, variance: float, value: float) -> tuple[float, float, float]:
        """A reading's log density given a Gaussian over s, its slope by the mean, and minus its curvature.

        For a linear sensor with Gaussian noise this is equation 24, and the last two are e/S and 1/S.
        """
        if self.response != TANH and not self.low < value < self.high:  # the signal lies somewhere past the limit
            predicted, slope = self.respond(mean)
            sd = math.sqrt(slope * slope * variance + self.noise_variance)
            side = 1.0 if value >= self.high else -1.0
            z = side * (predicted - (self.high if side > 0 else self.low)) / sd
            log_density = -z * z / 2 - 0.5 * math.log(2 * math.pi)
            log_chance = math.log(math.erfc(-z / math.sqrt(2)) / 2) if z > -30 else log_density - math.log(-z - 1 / z)
            hazard = math.exp(log_density - log_chance) if z > -30 else -z - 1 / z
            return log_chance, side * hazard * slope / sd, min(max(hazard * (hazard + z), 0.0), 1.0) * (slope / sd) ** 2

        error, slope, noise = value - mean, 1.0, self.noise_variance
        if self.response != LINEAR:  # linearise at the posterior's mode, found by Gauss-Newton
            point = self.invert(value)
            for _ in range(4):
                predicted, slope = self.respond(point)
                error = value - predicted - slope * (mean - point)
                point = mean + variance * slope * error / (slope * slope * variance + noise)
        signal_variance = slope * slope * variance
        surprise = error * error / (signal_variance + noise)
        log_density = self.normaliser - 0.5 * math.log(signal_variance + noise)
        if self.freedom:  # Student's t is a Gaussian of unknown variance, which is estimated with s
            log_density -= (self.freedom + 1) / 2 * math.log1p(surprise / self.freedom)
            kept = 1.0
            for _ in range(4):
                noise = (self.freedom * self.noise_variance + (kept * error) ** 2 + kept * signal_variance) / (
                    self.freedom + 1
                )
                kept = noise / (signal_variance + noise)
        else:
            log_density -= surprise / 2
        total = signal_variance + noise
        return log_density, slope * error / total, slope * slope / total


@kernel
def _excess(z: float) -> float:
    """E max(z + ε, 0), for a standard normal ε."""
    return 0.0 if z < -30 else z * math.erfc(-z / math.sqrt(2)) / 2 + math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
