"""The posterior of the hyperparameters, from the filter's prediction errors: the paper's equation 22."""

import math
from collections.abc import Callable, Sequence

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
    """Minus the log posterior, with its gradient and curvature.

    One more pass of the filter for each hyperparameter shows how every prediction moves with it. That gives the
    gradient and also Fisher's information, so the optimiser takes Newton steps at the price of gradient steps.
    """

    def __init__(
        self, space: Space, runs: Sequence[Record], seed: int, prepare: Callable[[Filter], None] = lambda _: None
    ) -> None:
        """`prepare` is given each new filter before the readings."""
        self.space, self.runs, self.seed, self._prepare = space, runs, seed, prepare
        # The filter scores no reading while it has lost the state. Such a reading counts as anywhere in its range.
        values = np.concatenate([run.values for run in runs])
        self._values = values
        spans = np.fmax.reduce(values) - np.fmin.reduce(values)
        self._unforeseen = np.where(np.isfinite(values), np.log(np.where(spans > 0, spans, 1.0)) + 1, 0.0)
        self._filtered: tuple[bytes, Cube, float] | None = None
        self._differentiated: tuple[bytes, Matrix, Matrix, Matrix] | None = None

    def _filter(self, point: Vector) -> tuple[Cube, float]:
        if self._filtered is None or self._filtered[0] != point.tobytes():
            built = assemble(self.space.model(point), self.seed)
            self._prepare(built)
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
        """For Newton's steps."""
        return self._differentiate(point)[2]

    def evidence(self, mode: Vector, runs: Sequence[Record]) -> tuple[float, float]:
        """The log-likelihood of whole runs, of which this posterior may have a part, and Laplace's log evidence."""
        share = len(self._values) / sum(len(run.time) for run in runs)
        cost = (self if share == 1 else Posterior(self.space, runs, self.seed)).cost(mode)
        information = np.linalg.eigvalsh(self._differentiate(mode)[1] - np.eye(len(mode))).clip(0) / share
        return float(mode @ mode / 2 - cost), float(-cost - np.log1p(information).sum() / 2)

    def uncertainty(self, point: Vector) -> Vector:
        """Each coordinate's sd: Laplace's, or the sandwich estimate where errors unlike the model's make it larger."""
        scores, information, _ = self._differentiate(point)
        with one_blas_thread():
            laplace = np.linalg.inv(information)
            sandwich = laplace @ (scores @ scores.T + np.eye(len(point))) @ laplace
        sds: Vector = np.sqrt(np.clip(np.diag(sandwich), np.diag(laplace), 1.0))
        return sds

    def _differentiate(self, point: Vector) -> tuple[Matrix, Matrix, Matrix]:
        """The slope of each reading's log density, the information of the readings and the prior, and the curvature."""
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
                of_means, of_sds = by_mean @ by_mean.T + np.eye(len(point)), 2 * by_sd @ by_sd.T
            errors = (self._values[scored] - base[scored][:, 0]) / base[scored][:, 1]
            curvature = of_means + _secant_factor(errors) * of_sds
            self._differentiated, self._filtered = (point.tobytes(), scores, of_means + of_sds, curvature), centre
        return self._differentiated[1:]


def _secant_factor(errors: Vector) -> float:
    """With Fisher's information alone, sds that are far too wide would shrink by a factor of only e^½ a step.

    For normalised errors with the mean square r, this factor on it gives the step that makes r one.
    """
    square = np.mean(errors[np.isfinite(errors)] ** 2) if np.isfinite(errors).any() else 1.0
    return float((square - 1) / math.log(square)) if 0 < square < 1 else 1.0
