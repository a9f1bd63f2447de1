"""The most probable hyperparameters: several starts on a part of the record, and then the best one on more of it."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from scipy.optimize import brentq

from streamsde.arrays import Matrix, Vector
from streamsde.errors import StreamsdeError
from streamsde.estimators.gp.filter import Filter
from streamsde.fit.hyperparameters import Space
from streamsde.fit.posterior import Posterior
from streamsde.fit.runs import excerpt
from streamsde.record import Record

Progress: TypeAlias = Callable[[str, float], None]  # what is being done, and the share of it that is done

_TRIAL_ROWS, FINAL_ROWS = 1024, 8192
_DRAWS = 40  # random points, of which the best are starts beside the priors' centre
_ROUNDS = ((4, 6), (2, 6))  # how many starts take how many steps; the better ones go on (successive halving)
_STEPS = 25  # at most, in the last descents
_PROMISE = 0.15  # in log density; a descent ends where a whole Newton step promises less
_PATIENCE, _GAIN = 2, 2.0  # or once so many steps have gained less than this, which is within chance
_TRIES, _GROWTH, _LONGEST = 6, 2.0, 4.0  # steps for one gradient, the factor between them, and the longest in prior sds


def find_mode(space: Space, runs: Sequence[Record], seed: int, progress: Progress) -> tuple[Vector, Posterior]:
    """The mode, and the posterior that it is the mode of."""
    trial, final = (Posterior(space, excerpt(runs, rows), seed) for rows in (_TRIAL_ROWS, FINAL_ROWS))
    coarse = Posterior(space, trial.runs, seed, _without_substeps)
    progress("choosing starts", 0.0)
    draws = 0.7 * np.random.default_rng(seed).standard_normal((_DRAWS, len(space.free)))
    draws[0] = space.without_slopes(draws[0] / 10)
    points = [np.zeros(len(space.free)), *sorted(draws, key=coarse.cost)]
    for count, steps in _ROUNDS:
        stages = (f"start {n + 1} of {count}" for n in range(count))
        points = [descend(coarse, point, stage, progress, steps) for stage, point in zip(stages, points, strict=False)]
        points.sort(key=coarse.cost)
    mode = descend(trial, min(points, key=final.cost), "refining the best", progress)
    mode = descend(final, mode, "refining on more readings", progress)
    if not math.isfinite(final.cost(mode)):
        raise StreamsdeError("the filter failed from every start; check the model's formulas and the values set in it")
    return mode, final


def _without_substeps(filter: Filter) -> None:
    """Far from the mode, the steps that the drift's own time constants call for are exact enough."""
    if not filter.integrator.drift.timed:
        filter.integrator.substeps = 1


def descend(posterior: Posterior, start: Vector, stage: str, progress: Progress, steps: int = _STEPS) -> Vector:
    """Newton's method in a trust region.

    A gradient costs a pass of the filter for each hyperparameter, and a cost only one. So each gradient is used for
    several steps: shorter ones until one gains, which keeps away from where the filter diverges, or else longer ones.
    """
    point, costs, radius = start, [posterior.cost(start)], 1.0
    while len(costs) <= steps and math.isfinite(costs[-1]):
        progress(stage, (len(costs) - 1) / steps)
        gradient, curvature = posterior.gradient(point), posterior.curvature(point)
        if -gradient @ _newton_step(gradient, curvature, math.inf) / 2 < _PROMISE:
            break
        best, lowest, shortened = point, costs[-1], False
        for _ in range(_TRIES):
            step = _newton_step(gradient, curvature, radius)
            length = float(np.linalg.norm(step))
            if (cost := posterior.cost(point + step)) < lowest:
                best, lowest = point + step, cost
                if shortened or length < 0.9 * radius or radius >= _LONGEST:
                    break
                radius = min(_GROWTH * radius, _LONGEST)
            elif best is point:
                radius, shortened = length / _GROWTH**2, True
            else:
                radius /= _GROWTH
                break
        stalled = best is point or (len(costs) >= _PATIENCE and costs[-_PATIENCE] - lowest < _GAIN)
        point, costs = best, [*costs, lowest]
        if stalled:
            break
    return point


def _newton_step(gradient: Vector, curvature: Matrix, radius: float) -> Vector:
    """Levenberg and Marquardt's: damped until it is no longer than `radius`."""
    values, vectors = np.linalg.eigh(curvature)
    along, values = vectors.T @ gradient, values.clip(1.0)  # the prior alone has a curvature of one

    def excess(damping: float) -> float:
        return float(np.linalg.norm(along / (values + damping))) - radius

    damping = brentq(excess, 0.0, np.linalg.norm(along) / radius, rtol=1e-3) if excess(0.0) > 0 else 0.0
    step: Vector = -vectors @ (along / (values + damping))
    return step
