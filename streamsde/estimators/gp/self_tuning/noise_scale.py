"""The common size of the noise levels, which follows the errors quickly. The filter's tuner sets their ratios."""

from streamsde.compiled import Struct, kernel
from streamsde.estimators.gp.filter import Filter
from streamsde.estimators.gp.self_tuning.scales import Scales

_RATE = 0.05  # of adaptation; a new noise level is found within about a hundred readings
_FIRST = 0.2  # of a typical squared change, for each level at the start
_LEAST = 1e-8  # of a typical squared change; with less noise, rounding would ruin the covariance
_MOST = 4.0  # in scaled units, where the signal spans 2
_ROUNDING = 0.01  # of the squared resolution: the least noise while readings repeat, which may hide small changes
_RECENT_RATE, _FAR_TOO_WIDE, _SHRINK = 0.15, 0.1, 0.7  # errors this small, as after a rough start, shrink it faster
_LITTLE = 0.1  # of a prediction's variance; if noise explains less, the weights are vague, which less would not cure


class NoiseScale(Struct):
    recent_error: float  # the mean of the squared errors, each over its predicted variance

    @kernel
    def begin(self, filter: Filter, scales: Scales) -> None:
        self.recent_error = 1.0
        filter.sensors[0].noise_variance = level = _FIRST * scales.step_variance()
        for i in range(filter.belief.states):
            filter.integrator.diffusion[i] = level / scales.cadence.interval
            level /= scales.cadence.interval**2

    @kernel
    def follow(self, filter: Filter, scales: Scales, normalised_error: float, age: int) -> None:
        factor = 1 + max(_RATE, 1 / (age + 2)) * (normalised_error - 1)
        self.recent_error += _RECENT_RATE * (normalised_error - self.recent_error)
        if self.recent_error < _FAR_TOO_WIDE and not scales.unchanged:
            factor *= _SHRINK
        if filter.tuner.explained < _LITTLE:
            factor = max(factor, 1.0)
        total, power = filter.sensors[0].noise_variance, scales.cadence.interval  # what all the noise adds in a step
        for i in range(filter.belief.states):
            total += filter.integrator.diffusion[i] * power
            power *= scales.cadence.interval**2
        if scales.unchanged:
            factor = max(factor, min(_ROUNDING * (scales.resolution.step / scales.width) ** 2 / total, 1.0))
        self.multiply(filter, min(max(factor, max(_LEAST * scales.step_variance(), 1e-24) / total), _MOST / total))

    @kernel
    def multiply(self, filter: Filter, factor: float) -> None:
        filter.sensors[0].noise_variance *= factor
        for i in range(filter.belief.states):
            filter.integrator.diffusion[i] *= factor
