"""Aims a fitted model at a horizon: its constant weights are chosen for the errors of simulations that long.

The record is cut into windows. Each simulation starts from the filter's state at the start of its window, and is then
given only the inputs. One-step errors hardly show a small fault in the drift, which a simulation adds up.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from streamsde.arrays import IntVector, Matrix, Vector
from streamsde.compiled import kernel
from streamsde.estimators.blas import one_blas_thread
from streamsde.estimators.core.linalg import dot
from streamsde.estimators.gp.assembly import assemble
from streamsde.estimators.gp.filter import Filter
from streamsde.estimators.gp.settings import Description
from streamsde.estimators.plans import SIMULATION_START
from streamsde.fit.posterior import filter_runs
from streamsde.fit.search import Progress
from streamsde.record import Record

_SHORTER = (1 / 32, 1 / 6, 1.0)  # shares of the horizon, fitted in turn; a long one alone has many local minima
_EVALUATIONS = 15  # at most, for each of those
_STEP = 1e-3  # of a weight's one-step sd, for finite differences
_CORRELATED = 10  # neighbouring errors of a simulation that count as one, against the prior
_LARGEST_ERROR = 3.0  # ranges of the readings; a simulation that runs away counts as this far off


@dataclass(frozen=True)
class AimedWeights:
    """The constant weights, which one-step errors must no longer move."""

    places: IntVector  # in the augmented state
    mean: Vector
    covariance: Matrix

    def impose(self, filter: Filter) -> None:
        belief = filter.belief
        belief.covariance[self.places] = belief.covariance[:, self.places] = 0
        belief.mean[self.places], belief.covariance[np.ix_(self.places, self.places)] = self.mean, self.covariance
        belief.fixed[self.places] = 1


def aim(
    model: Description, vague: Description, runs: Sequence[Record], seed: int, progress: Progress
) -> AimedWeights | None:
    """`model` has been fitted one step ahead. `vague` has the priors that its slopes had before that."""
    learned = assemble(model, seed)
    filter_runs(learned, runs)
    weights, n = learned.integrator.weights, len(model.states)
    places = np.array([i for first, end in weights.constant_groups() for i in range(first, end)], np.int64)
    if not len(places):
        return None
    is_slope = np.array([".slope(" in learned.names[i] for i in places])
    vague_variances = assemble(vague, seed).integrator.weights.prior_variance
    prior_sd = np.sqrt(np.where(is_slope, vague_variances[places], weights.prior_variance[places]))
    start, covariance = learned.belief.mean[places], learned.belief.covariance[np.ix_(places, places)]
    steps = _STEP * np.sqrt(np.diag(covariance)) / prior_sd
    readings = np.concatenate([run.values for run in runs])
    spans = np.fmax.reduce(readings) - np.fmin.reduce(readings) + 1e-300
    simulator = assemble(model, seed)
    blank = simulator.dump()

    def errors(point: Vector, horizon: float) -> Matrix:
        simulator.load(blank)
        AimedWeights(places, start + prior_sd * point, np.zeros_like(covariance)).impose(simulator)
        simulated = []
        for run in runs:
            simulator.restart()
            simulated.append(np.full(run.values.shape, math.nan))
            opening = max(min(SIMULATION_START, len(run.time) // 4), 2 * n)
            _simulate(simulator, run.time, run.values, run.inputs, opening, horizon, simulated[-1])
        shares: Matrix = np.nan_to_num((np.concatenate(simulated) - readings) / spans)
        return shares.clip(-_LARGEST_ERROR, _LARGEST_ERROR)

    def refined(point: Vector, horizon: float) -> Vector:
        scale = np.sqrt(_CORRELATED * np.mean(errors(point, horizon) ** 2, axis=0)) + 1e-300

        def residuals(point: Vector) -> Vector:
            return np.concatenate([(errors(point, horizon) / scale).ravel(), point])

        def jacobian(point: Vector) -> Matrix:
            base = residuals(point)
            return np.column_stack([residuals(point + step) - base for step in np.diag(steps)]) / steps

        return np.array(least_squares(residuals, point, jacobian, x_scale="jac", ftol=1e-3, max_nfev=_EVALUATIONS).x)

    point, longest = np.zeros(len(places)), max(float(np.ptp(run.time)) for run in runs)
    with one_blas_thread():
        for done, share in enumerate(_SHORTER):
            progress("aiming at the horizon", done / len(_SHORTER))
            point = refined(point, share * min(model.aim or math.inf, longest))
    return AimedWeights(places, start + prior_sd * point, covariance)


@kernel
def _simulate(
    filter: Filter, times: Vector, values: Matrix, inputs: Matrix, opening: int, horizon: float, out: Matrix
) -> None:
    """Write the simulated readings for the rows from `opening` on, starting a new window after each `horizon`."""
    ahead, window_end = filter._ahead, -math.inf
    for row in range(len(times)):
        if row >= opening and times[row] > window_end:
            ahead.copy_from(filter.belief)
            window_end = times[row] + horizon
        gap = times[row] - filter.time
        if window_end < times[-1]:
            for sensor in range(len(filter.sensors)):
                filter.sensor = sensor
                filter.predict(times[row], inputs[row])
                if math.isfinite(values[row, sensor]):
                    filter.update(values[row, sensor])
        else:  # no later window needs the filter's state
            filter.integrator.inputs.add(gap, inputs[row])
            filter.time = times[row]
        if row >= opening:
            valid = filter.advance(ahead, times[row], gap, gap / filter.integrator.substeps, False)
            for sensor in range(len(filter.sensors)):
                model = filter.sensors[sensor]
                out[row, sensor] = model.reading(dot(ahead.mean, model.row), 0.0) if valid else 1e300
