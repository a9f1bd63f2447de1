"""Hyperparameters from a record."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamsde.engine.stream import Stream
from streamsde.errors import StreamsdeError
from streamsde.estimators.contract import Z_95, Setup
from streamsde.estimators.gp import GPDrift
from streamsde.estimators.gp.assembly import weight_name
from streamsde.estimators.gp.guess import complete
from streamsde.fit.hyperparameters import Space, name_of
from streamsde.fit.runs import clean_runs, joined
from streamsde.fit.search import Progress, find_mode
from streamsde.record import Record

__all__ = ["Fitted", "Parameter", "Progress", "fit"]

_FEWEST = 10  # readings of each sensor


@dataclass(frozen=True)
class Parameter:
    """A fitted value with its 95% interval."""

    name: str
    value: float
    lo: float
    hi: float


@dataclass(frozen=True)
class Fitted:
    stream: Stream  # with the fitted model, having learned the record; its `requested` is the model before the fit
    parameters: list[Parameter]


def fit(record: Record, stream: Stream, progress: Progress | None = None) -> Fitted:
    """Estimate what the stream's model leaves unset, and learn the record through the engine.

    The record's columns are in the order of the stream's outputs and inputs. Only a GP-drift model with `states` has
    values to estimate; the others tune themselves as they learn.
    """
    progress, parameters = progress or (lambda *_: None), list[Parameter]()
    given = stream.model
    model = given.bound(Setup(stream.inputs, stream.outputs)) if isinstance(given, GPDrift) and given.states else None
    if model and not model.is_complete:
        model, parameters = _estimate(model, record, stream, progress)
        requested, stream = stream.requested, Stream(stream.name, model, stream.options, stream.inputs, stream.seed)
        stream.requested = requested
    for row, time in enumerate(record.time.tolist()):
        for channel, value in zip(stream.channels, record.values[row].tolist(), strict=True):
            channel.update(time, value, record.inputs[row])
        if row % 1000 == 0:
            progress("learning", row / len(record.time))
    if model:  # the filter has the last word on a slope
        parameters += _slopes(model, stream)
    return Fitted(stream, list({each.name: each for each in parameters}.values()))


def _estimate(model: GPDrift, record: Record, stream: Stream, progress: Progress) -> tuple[GPDrift, list[Parameter]]:
    progress("checking the readings", 0.0)
    runs = clean_runs(record, stream)
    for column, channel in enumerate(stream.channels):
        if (count := sum(np.isfinite(run.values[:, column]).sum() for run in runs)) < _FEWEST:
            raise StreamsdeError(f"a fit needs at least {_FEWEST} usable readings, and {channel.name} has {count}")
    whole = joined(runs)
    for name, column in zip(stream.inputs, whole.inputs.T, strict=True):
        if np.isnan(column).all():
            raise StreamsdeError(f"the input {name!r} has no value anywhere in the record")
    rough = complete(model, whole.time, whole.values, whole.inputs)
    gaps = np.diff(whole.time)
    space = Space(model, rough, float(np.median(gaps[gaps > 0])) if gaps.any() else 0.0)
    if not space.free:
        return rough, []
    mode, sds = find_mode(space, runs, stream.seed, progress)
    return space.model(mode, sds), [
        Parameter(name_of(each.key), each.at(z), each.at(z - Z_95 * sd), each.at(z + Z_95 * sd))
        for each, z, sd in zip(space.free, mode.tolist(), sds.tolist(), strict=True)
    ]


def _slopes(model: GPDrift, stream: Stream) -> Iterator[Parameter]:
    """The posterior of each linear term's coefficients, where they are constant."""
    estimator: Any = stream.channels[0].estimator
    posterior = estimator.posterior()
    for name, state in model.states.items():
        for place, term in enumerate(state.terms):
            for axis in term.over if term.kernel == "linear" and term.time == "constant" else ():
                i = posterior["components"].index(weight_name(name, place, f"slope({axis})"))
                mean = term.slopes.get(axis, 0.0) + posterior["mean"].item(i)
                half = Z_95 * math.sqrt(max(posterior["covariance"].item(i, i), 0.0))
                key = ("states", name, "terms", place, "slopes", axis)
                yield Parameter(name_of(key), mean, mean - half, mean + half)
