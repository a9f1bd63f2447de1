"""The perceptron of equation (1): f(point; w) = w⁽²⁾ᵀφ, where φ = tanh(w⁽¹⁾ᵀ point)."""

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import kernel


@kernel
def squash(values: Vector, count: int) -> None:
    """Take the tanh of the first `count` values, to 1e-12, in a form that vectorises.

    It is Lambert's continued fraction for tanh(x/16), whose argument is then doubled four times.
    """
    for i in range(count):
        x = min(max(values[i], -20.0), 20.0) * 0.0625
        square = x * x
        top = x * (135135 + square * (17325 + square * (378 + square)))
        bottom = 135135 + square * (62370 + square * (3150 + square * 28))
        for _ in range(4):
            top, bottom = 2 * top * bottom, top * top + bottom * bottom
        values[i] = top / bottom


@kernel
def features_of(layer: Matrix, point: Vector, features: Vector) -> None:
    """φ: the hidden units' outputs, then as much of the point itself as there is room for (the skip connection)."""
    width, hidden = layer.shape
    for h in range(hidden):
        features[h] = layer[0, h]  # the bias
    for i in range(1, width):
        entry = point[i]
        for h in range(hidden):
            features[h] += layer[i, h] * entry
    squash(features, hidden)
    for i in range(len(features) - hidden):
        features[hidden + i] = point[i]
