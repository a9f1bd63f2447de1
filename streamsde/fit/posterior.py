"""The posterior of the hyperparameters, from the filter's prediction errors."""

import math
from collections.abc import Sequence

import numpy as np

from streamsde.arrays import Cube, Matrix, Vector
from streamsde.estimators.blas import one_blas_thread
from streamsde.estimators.gp.assembly import assemble
from streamsde.estimators.gp.filter import Filter
from streamsde.fit.hyperparameters import Space
from streamsde.record import Record

_STEP = 3e-3  # prior sds, for finite differences; long enough to step over small kinks
_DIVERGENCE = 30.0  # the cost of one, in log density


def filter_runs(built: Filter, runs: Sequence[Record]) -> Cube:
    """Mean, sd and log density for each row and sensor. Each run finds its state afresh; the weights carry over."""
    results, divergences = [], 0
    for run in runs:
        if (gap := run.time[0] - built.time) > 0:  # weights that vary go on doing so between runs
            built.integrator.weights.propagate(built.belief, gap, True)
            built.time = run.time[0]
        built.restart()
        results.append(np.empty((*run.values.shape, 3)))
        built.run(run.time, run.values, run.inputs, results[-1])
        divergences += built.recovery.divergences
    built.recovery.divergences = divergences
    return np.concatenate(results)


class Posterior:
    """Minus the log posterior, with its gradient and curvature, as scipy's optimisers ask for them.

    One more pass of the filter for each hyperparameter shows how every prediction moves with it. That gives the
    gradient and also Fisher's information, so the optimiser takes Newton steps at the price of gradient steps.
    """

    def __init__(self, space: Space, runs: Sequence[Record], seed: int) -> None:
        self.space, self.runs, self.seed = space, runs, seed
        # The filter scores no reading while it has lost the state. Such a reading counts as anywhere in its range.
        values = np.concatenate([run.values for run in runs])
        spans = np.fmax.reduce(values) - np.fmin.reduce(values)
        self._unforeseen = np.where(np.isfinite(values), np.log(np.where(spans > 0, spans, 1.0)) + 1, 0.0)
        self._filtered: tuple[bytes, Cube, float] | None = None
        self._differentiated: tuple[bytes, Matrix, Matrix] | None = None

    def _filter(self, point: Vector) -> tuple[Cube, float]:
        if self._filtered is None or self._filtered[0] != point.tobytes():
            built = assemble(self.space.model(point), self.seed)
            self._filtered = point.tobytes(), filter_runs(built, self.runs), _DIVERGENCE * built.recovery.divergences
        return self._filtered[1:]

    def cost(self, point: Vector) -> float:
        results, penalty = self._filter(point)
        densities = results[..., 2]
        cost = float(point @ point / 2 - densities.sum() + self._unforeseen[densities == 0].sum()) + penalty
        return cost if math.isfinite(cost) else math.inf

    def gradient(self, point: Vector) -> Vector:
        gradient: Vector = point - self._differentiate(point)[0].sum(axis=1)
        return gradient

    def curvature(self, point: Vector) -> Matrix:
        return self._differentiate(point)[1]

    def uncertainty(self, point: Vector) -> Vector:
        """Each coordinate's sd: Laplace's, or the sandwich estimate where errors unlike the model's make it larger."""
        scores, curvature = self._differentiate(point)
        with one_blas_thread():
            laplace = np.linalg.inv(curvature)
            sandwich = laplace @ (scores @ scores.T + np.eye(len(point))) @ laplace
        sds: Vector = np.sqrt(np.clip(np.diag(sandwich), np.diag(laplace), 1.0))
        return sds

    def _differentiate(self, point: Vector) -> tuple[Matrix, Matrix]:
        """The slope of each reading's log density, and the information of the readings and the prior."""
        if self._differentiated is None or self._differentiated[0] != point.tobytes():
            base, centre = self._filter(point)[0], self._filtered
            scored = base[..., 2] != 0
            moved = np.array([self._filter(point + step)[0][scored] for step in _STEP * np.eye(len(point))])
            with np.errstate(all="ignore"):
                slopes = (moved - base[scored]) / _STEP
                slopes[..., :2] /= base[scored][:, 1:2]
                slopes[moved[..., 2] == 0] = 0
            by_mean, by_sd, scores = np.nan_to_num(slopes, posinf=0, neginf=0).clip(-1e5, 1e5).transpose(2, 0, 1)
            with one_blas_thread():
                curvature = by_mean @ by_mean.T + 2 * by_sd @ by_sd.T + np.eye(len(point))
            self._differentiated, self._filtered = (point.tobytes(), scores, curvature), centre
        return self._differentiated[1:]
