"""A few numbers on what a filter has learned, for a stream's status."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.estimators.gp.drift import Linearisation
from streamsde.estimators.gp.filter import Filter

CURVE_POINTS = 17


def linearise(filter: Filter, states: Vector, inputs: Vector | None = None) -> tuple[Vector, Matrix, Matrix]:
    """f, ∂f/∂x and the covariance of f, at the present time and by default with the latest inputs."""
    rates, jacobian, basis = filter.integrator.drift.linearise(_variables(filter, states, inputs), filter.belief.mean)
    return rates, jacobian, basis @ filter.belief.covariance @ basis.T


def drift_curve(filter: Filter, states: Vector, row: int, axis: int, places: Vector) -> Matrix:
    """The mean and sd of one row of the drift, as one of the `states` takes each of `places`."""
    drift, belief = filter.integrator.drift, filter.belief
    point, variables = Linearisation(len(states), len(belief.mean)), _variables(filter, states, None)
    rates, basis = np.zeros(len(places)), np.zeros((len(places), len(belief.mean)))
    for i, variables[axis] in enumerate(places):
        drift.tape.values[: len(variables)] = variables
        drift.evaluate(belief.mean, point)
        rates[i], basis[i] = point.rates[row], point.basis
    basis = np.where(drift.rows == row, basis, 0.0)
    return np.array([rates, np.sqrt(np.sum(basis @ belief.covariance * basis, axis=1).clip(min=0))])


def _variables(filter: Filter, states: Vector, inputs: Vector | None) -> Vector:
    time = next((time for time in (filter.time, filter.paused) if math.isfinite(time)), 0.0)
    return np.concatenate([states, filter.integrator.inputs.differences[:, 0] if inputs is None else inputs, [time]])


def time_constants(jacobian: Matrix) -> dict[str, list[float]]:
    """Of the modes that decay, and the periods of those that swing; in seconds."""
    poles = np.linalg.eigvals(jacobian).tolist() if np.isfinite(jacobian).all() else []
    return {
        "time_constants": sorted((-1 / pole.real for pole in poles if pole.real < 0 <= pole.imag), reverse=True),
        "periods": sorted((2 * math.pi / pole.imag for pole in poles if pole.imag > abs(pole.real)), reverse=True),
    }
