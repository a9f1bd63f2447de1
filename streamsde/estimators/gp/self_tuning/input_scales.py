"""The inputs, as the self-tuning filter sees them."""

import math

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.gp.filter import Filter
from streamsde.estimators.gp.self_tuning.prior import Prior
from streamsde.estimators.gp.self_tuning.scales import Scales
from streamsde.estimators.gp.self_tuning.structure import INPUT

_WILD = 100.0  # units; a value this far out is more likely an error code
_GROWTH = math.e  # units, beyond which a move becomes the unit; irrational, so that no round value lies on the edge


class InputScales(Struct):
    """An input counts from its first value, in units of about its largest move. Until it moves, it is left out."""

    origins: Vector
    units: Vector
    missing: int  # readings in a row at which an input that the model uses was unknown
    scaled: Vector  # each input twice: to be held, and to be interpolated

    def __init__(self, count: int) -> None:
        self.origins, self.units, self.scaled = np.full(count, math.nan), np.zeros(count), np.zeros(2 * count)

    @kernel
    def read(self, inputs: Vector, filter: Filter, prior: Prior, scales: Scales, trusting: bool) -> None:
        """Fill `scaled`. Unless `trusting`, a value that would throw the signal far beyond its frame is unknown."""
        count, belief, latest, complete = len(self.units), filter.belief, filter.integrator.inputs.differences, True
        for i in range(count):
            if math.isnan(self.origins[i]):
                self.origins[i] = inputs[i]
            move, unit = inputs[i] - self.origins[i], self.units[i]
            if not trusting and abs(move) > _WILD * unit > 0 and prior.matters(belief, i):
                move = math.nan
            if abs(move) > _GROWTH * unit and (filter.learning or unit == 0):
                self.units[i] = abs(move)
                if unit > 0:
                    latest[i, 0] = latest[count + i, 0] = latest[i, 0] * unit / abs(move)
                    for column in range(len(prior._kinds)):
                        if prior._kinds[column] == INPUT and prior._indices[column] == i and scales.width > 0:
                            prior.rescale(belief, column, abs(move) / unit)
                            prior.renew(belief, column, scales)
            self.scaled[i] = self.scaled[count + i] = move / self.units[i] if self.units[i] else 0.0
            complete &= not math.isnan(self.scaled[i])
        self.missing = 0 if complete else self.missing + 1

    @kernel
    def hold(self, filter: Filter) -> None:
        """Let each unknown input pass for known, at its last value."""
        for i in range(len(self.scaled)):
            if math.isnan(self.scaled[i]):
                self.scaled[i] = filter.integrator.inputs.latest(i)
