"""The small network that turns the features into a median and a band. `training/seasonal.py` writes its weights."""

import math
from functools import cache
from importlib.resources import files
from typing import Any, Self

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel, shared
from streamsde.estimators.auto.seasonal.features import CANDIDATES, TRENDS, Features

WEIGHTS = files(__package__) / "network.npz"
OUTPUTS = CANDIDATES + TRENDS + 2  # a logit for each candidate, a gain for each trend, and the band's two sides
TREND_LIMIT = 8.0  # scales, at which a trend's effect saturates
WIDEST = 8.0  # the logarithm of a side of the band, in scales


class Layer(Struct):
    weights: Matrix  # a row for each input, and then the biases
    outputs: Vector

    @kernel
    def apply(self, inputs: Vector, floor: float) -> Vector:
        """A floor of 0 rectifies the inputs."""
        outputs, biases = self.outputs, self.weights[len(inputs)]
        for j in range(len(outputs)):
            outputs[j] = biases[j]
        for i in range(len(inputs)):
            entry, row = inputs[i], self.weights[i]
            if not entry <= floor:
                for j in range(len(outputs)):
                    outputs[j] += entry * row[j]
        return outputs


class Network(Struct):
    """A perceptron with rectified units. Its median is a weighted mean of the candidates, plus a part of each trend.

    All streams share one, with its features: compiled code holds the GIL, and keeps nothing here from call to call.
    """

    features: Features
    layers: list[Layer]

    def __deepcopy__(self, _: Any) -> Self:
        return self

    @kernel
    def quantiles(self, scale: float) -> tuple[float, float, float]:
        """For the features as they stand: the median change, and its distances to the 2.5% and 97.5% points."""
        outputs, values = self.features.inputs, self.features.values
        for depth in range(len(self.layers)):
            outputs = self.layers[depth].apply(outputs, 0.0 if depth else -math.inf)
        largest, total, mass = -math.inf, 0.0, 0.0
        for i in range(CANDIDATES):
            largest = max(largest, outputs[i])
        for i in range(CANDIDATES):
            weight = math.exp(outputs[i] - largest)
            total, mass = total + weight * values[i], mass + weight
        median = total / mass
        for i in range(CANDIDATES, CANDIDATES + TRENDS):
            median += outputs[i] * values[i] / (1 + abs(values[i]) / (TREND_LIMIT * scale))
        below, above = min(outputs[OUTPUTS - 2], WIDEST), min(outputs[OUTPUTS - 1], WIDEST)
        return median, scale * math.exp(below), scale * math.exp(above)


@cache
def trained_network() -> Network:
    with WEIGHTS.open("rb") as file, np.load(file) as arrays:
        layers = [Layer(weights=weights, outputs=np.zeros(weights.shape[1])) for weights in arrays.values()]
    return shared(Network(features=Features(), layers=layers))
