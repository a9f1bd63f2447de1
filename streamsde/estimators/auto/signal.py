"""The noise-free signal and its rate, as the ensemble's forecasts imply them."""

import math

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.auto import tuning

_NOISE_CAP = 3.0  # standard deviations of an error that may be put down to noise
_LEAST_SHARE = 0.01  # of the error's variance, that the estimate keeps


class SignalEstimate(Struct):
    """No member need have a state for the signal: the share of an error that later forecasts keep is the signal's."""

    level: float
    earlier_level: float
    error: float = math.nan  # of the last prediction, if that was for a single step
    second_before: float  # the second and third leads' forecasts, before the last reading
    third_before: float
    error_square: float  # running means of the error times itself, and times its revision of each of those
    second_response: float
    third_response: float

    @kernel
    def gain(self) -> float:
        """How an error moves the next two forecasts, carried back to now. It starts from 1."""
        response = 2 * self.second_response - self.third_response
        return min(max((response + tuning.GAIN_RATE) / (self.error_square + tuning.GAIN_RATE), 0.0), 1.0)

    @kernel
    def add(self, value: float, error: float, sd: float, growth: float, single_step: bool, means: Vector) -> None:
        """Take a reading. `means` are the forecasts before it.

        Its prediction's `error`, NaN if there was none, and `sd` are as for one step, and were `growth` times larger.
        The noise does not grow with them.
        """
        capped = 0.0 if math.isnan(error) else min(max(error, -_NOISE_CAP * sd), _NOISE_CAP * sd)
        noise = (1 - self.gain()) * capped / growth
        self.earlier_level, self.level, self.error = self.level, value - noise, error if single_step else math.nan
        self.second_before, self.third_before = means[1], means[2]

    @kernel
    def conclude(self, means: Vector, sd: float, learning: bool) -> tuple[float, float]:
        """Given the forecasts after the reading, the estimate's standard deviation and its change per step."""
        gain, slope, error = self.gain(), (means[3] - means[0]) / 3, self.error
        if not math.isnan(error):
            slope += gain * ((means[0] - self.earlier_level) / 2 - slope)
            weight, rate = error / (sd**2 + (error / _NOISE_CAP) ** 2 + 1e-200), learning * tuning.GAIN_RATE
            self.error_square += rate * (weight * error - self.error_square)
            self.second_response += rate * (weight * (means[0] - self.second_before) - self.second_response)
            self.third_response += rate * (weight * (means[1] - self.third_before) - self.third_response)
        return sd * math.sqrt(max(gain * (1 - gain), _LEAST_SHARE)), slope
