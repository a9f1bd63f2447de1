"""A few numbers on what a filter has learned, for a stream's status."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.estimators.gp.filter import Filter

CURVE_POINTS = 17


def linearise(filter: Filter, states: Vector, inputs: Vector | None = None) -> tuple[Vector, Matrix, Matrix]:
    """f, ∂f/∂x and the covariance of f, at the present time and by default with the latest inputs."""
    belief, integrator = filter.belief, filter.integrator
    time = next((time for time in (filter.time, filter.paused) if math.isfinite(time)), 0.0)
    variables = np.concatenate([states, integrator.inputs.differences[:, 0] if inputs is None else inputs, [time]])
    rates, jacobian, basis = integrator.drift.linearise(variables, belief.mean)
    return rates, jacobian, basis @ belief.covariance @ basis.T


def drift_curve(filter: Filter, states: Vector, row: int, axis: int, places: Vector) -> Matrix:
    """The mean and sd of one row of the drift, as one of the `states` takes each of `places`."""
    states, curve = states.copy(), np.zeros((2, len(places)))
    for i, states[axis] in enumerate(places):
        rates, _, covariance = linearise(filter, states)
        curve[:, i] = rates[row], math.sqrt(max(covariance[row, row], 0.0))
    return curve


def time_constants(jacobian: Matrix) -> dict[str, list[float]]:
    """Of the modes that decay, and the periods of those that swing; in seconds."""
    poles = np.linalg.eigvals(jacobian).tolist() if np.isfinite(jacobian).all() else []
    return {
        "time_constants": sorted((-1 / pole.real for pole in poles if pole.real < 0 <= pole.imag), reverse=True),
        "periods": sorted((2 * math.pi / pole.imag for pole in poles if pole.imag > abs(pole.real)), reverse=True),
    }
