"""The model as it was before an input went missing."""

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.core.matrices import copy_into
from streamsde.estimators.gp.belief import Belief
from streamsde.estimators.gp.filter import Filter
from streamsde.estimators.gp.self_tuning.prior import Prior
from streamsde.estimators.gp.self_tuning.scales import Scales


class Checkpoint(Struct):
    """The filter learns to do without the input, and goes back to this when it returns: an outage teaches nothing."""

    in_use: bool
    belief: Belief
    centre: float
    width: float
    age: int
    noise_variance: float
    diffusion: Vector
    input_units: Vector
    precisions: Vector
    relevance: Vector

    def __init__(self, states: int, size: int, inputs: int) -> None:
        size = size if inputs else 0
        self.belief, self.diffusion, self.input_units = Belief(states, size), np.zeros(states), np.zeros(inputs)
        self.precisions, self.relevance = np.zeros((2, size))

    @kernel
    def save(self, filter: Filter, prior: Prior, scales: Scales, input_units: Vector) -> None:
        self.in_use = True
        self.belief.copy_from(filter.belief)
        copy_into(filter.integrator.diffusion, self.diffusion)
        copy_into(input_units, self.input_units)
        copy_into(prior.precisions, self.precisions)
        copy_into(prior.relevance, self.relevance)
        self.centre, self.width, self.age = scales.centre, scales.width, prior.age
        self.noise_variance = filter.sensors[0].noise_variance

    @kernel
    def restore(self, filter: Filter, prior: Prior, scales: Scales, input_units: Vector) -> None:
        self.in_use = False
        filter.belief.copy_from(self.belief)
        copy_into(self.diffusion, filter.integrator.diffusion)
        copy_into(self.input_units, input_units)
        copy_into(self.precisions, prior.precisions)
        copy_into(self.relevance, prior.relevance)
        scales.centre, scales.width, prior.age = self.centre, self.width, self.age
        filter.sensors[0].noise_variance = self.noise_variance
