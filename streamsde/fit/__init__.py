"""Hyperparameters from a record."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from streamsde.arrays import Cube, Matrix, Vector
from streamsde.engine.records import predictions_for
from streamsde.engine.stream import Stream
from streamsde.errors import StreamsdeError
from streamsde.estimators.contract import Z_95, Setup
from streamsde.estimators.gp import GPDrift
from streamsde.estimators.gp.assembly import weight_name
from streamsde.estimators.gp.described import DescribedEstimator
from streamsde.estimators.gp.filter import Filter
from streamsde.estimators.gp.guess import complete
from streamsde.fit.horizon import AimedWeights, aim
from streamsde.fit.hyperparameters import Space, name_of
from streamsde.fit.posterior import Posterior
from streamsde.fit.results import Fit, Parameter
from streamsde.fit.runs import clean_runs, excerpt, joined
from streamsde.fit.search import FINAL_ROWS, Progress, descend, find_mode
from streamsde.record import Record

__all__ = ["Fit", "Fitted", "Parameter", "Progress", "fit"]

_FEWEST = 10  # readings of each sensor
_LOSING = 1.02  # times the RMSE of repeating the last reading; on a random walk, chance gives nearly as much
_UNFORESEEN = 1e-3  # the chance that a self-tuning model's likelihood gives to a reading anywhere in the record's range


@dataclass(frozen=True)
class Fitted:
    stream: Stream  # with the fitted model, having learned the record; its `requested` is the model before the fit
    parameters: Fit


def fit(record: Record, stream: Stream, progress: Progress | None = None) -> Fitted:
    """Estimate what the stream's model leaves unset, and learn the record through the engine.

    The record's columns are in the order of the stream's outputs and inputs. Only a GP-drift model with `states` has
    values to estimate; the others tune themselves as they learn.
    """
    progress, found = progress or (lambda *_: None), Fit()
    given = stream.model
    model = given.bound(Setup(stream.inputs, stream.outputs)) if isinstance(given, GPDrift) and given.states else None
    if model and (not model.is_complete or (model.aim and not _filter(stream).belief.fixed.any())):
        model, aimed, found = _estimate(model, _usable_runs(record, stream, progress), stream.seed, progress)
        requested, stream = stream.requested, Stream(stream.name, model, stream.options, stream.inputs, stream.seed)
        stream.requested = requested
        if aimed:
            aimed.impose(_filter(stream))
            stream.keep_posterior()  # which a rebuild during the learning must start from
    predicted = _learn(record, stream, progress)
    stream.keep_posterior()
    if math.isnan(found.log_likelihood):
        found.log_likelihood = found.log_evidence = _log_likelihood(record.values, predicted)
    if model:  # the filter has the last word on a slope
        found[:] = {each.name: each for each in (*found, *_slopes(model, _filter(stream)))}.values()
    for column, channel in enumerate(stream.channels):
        if (ratio := _against_naive(record.values[:, column], predicted[:, column, 0])) > _LOSING:
            found.warnings.append(
                f"{channel.name}: this model loses to repeating the last reading, with {ratio:.3g} times its RMSE on "
                "the later half of the record; check the model and its columns, and compare with the model auto"
            )
    return Fitted(stream, found)


def _filter(stream: Stream) -> Filter:
    return cast(DescribedEstimator, stream.channels[0].estimator).filter


def _usable_runs(record: Record, stream: Stream, progress: Progress) -> list[Record]:
    progress("checking the readings", 0.0)
    runs = clean_runs(record, stream)
    for column, channel in enumerate(stream.channels):
        if (count := sum(np.isfinite(run.values[:, column]).sum() for run in runs)) < _FEWEST:
            raise StreamsdeError(f"a fit needs at least {_FEWEST} usable readings, and {channel.name} has {count}")
    for column, name in enumerate(stream.inputs):
        if all(np.isnan(run.inputs[:, column]).all() for run in runs):
            raise StreamsdeError(f"the input {name!r} has no value anywhere in the record")
    return runs


def _estimate(
    requested: GPDrift, runs: list[Record], seed: int, progress: Progress
) -> tuple[GPDrift, AimedWeights | None, Fit]:
    whole = joined(runs)
    rough = complete(requested, whole.time, whole.values, whole.inputs)
    gaps = np.diff(whole.time)
    space = Space(requested, rough, float(np.median(gaps[gaps > 0])) if gaps.any() else 0.0)
    mode, sds, found = np.zeros(0), np.zeros(0), Fit()
    if space.free:
        mode, posterior = find_mode(space, runs, seed, progress)
        sds = posterior.uncertainty(mode)
        found.log_likelihood, found.log_evidence = posterior.evidence(mode, runs)
    model, part = space.model(mode, sds), excerpt(runs, FINAL_ROWS)
    found += _parameters(space, mode, sds)
    aimed = aim(model, rough, part, seed, progress) if model.aim else None
    if aimed and (noise := space.of_noise(model, mode)):  # which must now account for the new one-step errors
        space, start = noise
        posterior = Posterior(space, part, seed, aimed.impose)
        mode = descend(posterior, start, "fitting the noise again", progress)
        model = space.model(mode)
        found += _parameters(space, mode, posterior.uncertainty(mode))
    return model, aimed, found


def _parameters(space: Space, mode: Vector, sds: Vector) -> list[Parameter]:
    return [
        Parameter(name_of(each.key), each.at(z), each.at(z - Z_95 * sd), each.at(z + Z_95 * sd))
        for each, z, sd in zip(space.free, mode.tolist(), sds.tolist(), strict=True)
    ]


def _learn(record: Record, stream: Stream, progress: Progress) -> Cube:
    """Gives the mean and sd that were predicted for each reading that was learned, by row and sensor."""
    predicted = np.full((*record.values.shape, 2), math.nan)
    for row, column, prediction in predictions_for(record, stream):
        if not prediction.outlier:
            predicted[row, column] = prediction.expected, prediction.expected_sd
        if row % 1000 == 0:
            progress("learning", row / len(record.time))
    return predicted


def _log_likelihood(values: Matrix, predicted: Cube) -> float:
    """From the published predictions. Each saw only earlier readings, so this is the evidence too."""
    total = 0.0
    for readings, (means, sds) in zip(values.T, predicted.transpose(1, 2, 0), strict=True):
        if (scored := sds > 0).any():
            errors, span = (readings - means)[scored] / sds[scored], np.ptp(readings[scored]) or 1.0
            densities = np.exp(-(errors**2) / 2) / (math.sqrt(2 * math.pi) * sds[scored])
            total += np.log((1 - _UNFORESEEN) * densities + _UNFORESEEN / span).sum()
    return float(total)


def _against_naive(readings: Vector, expected: Vector) -> float:
    """The model's RMSE over that of repeating the last reading, once it has had half the record to learn from."""
    rows = np.flatnonzero(np.isfinite(expected))
    rows = rows[len(rows) // 2 :]
    naive = np.linalg.norm(np.diff(readings[rows]))
    return float(np.linalg.norm((readings - expected)[rows[1:]]) / naive) if len(rows) >= _FEWEST and naive else 0.0


def _slopes(model: GPDrift, filter: Filter) -> Iterator[Parameter]:
    """The posterior of each linear term's coefficients, where they are constant."""
    for name, state in model.states.items():
        for place, term in enumerate(state.terms):
            for axis in term.over if term.kernel == "linear" and term.time == "constant" else ():
                i = filter.names.index(weight_name(name, place, f"slope({axis})"))
                mean = term.slopes.get(axis, 0.0) + filter.belief.mean.item(i)
                half = Z_95 * math.sqrt(max(filter.belief.covariance.item(i, i), 0.0))
                key = ("states", name, "terms", place, "slopes", axis)
                yield Parameter(name_of(key), mean, mean - half, mean + half)
