"""Rough values for what a model leaves unset, from the sizes and speeds in a record. `fit` starts from them."""

import math
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from streamsde.arrays import Matrix, Vector
from streamsde.durations import Seconds
from streamsde.estimators.gp.assembly import sensor_model
from streamsde.estimators.gp.expressions import TIME, evaluate, names_in, parse
from streamsde.estimators.gp.settings import Description, Range, State, Term

Described = TypeVar("Described", bound=Description)

_MARGIN = 0.15  # of a variable's range, added to each side of a basis's domain
_MEMORY = 1000  # readings, as the timescale of a term that varies


def complete(
    model: Described,
    times: Vector,
    values: Matrix,
    inputs: Matrix,
    extremes: Matrix | None = None,
    sd_factor: float = 1.0,
) -> Described:
    """Fill in a bound model. Times rise, NaN is missing, and there is a column for each sensor and input.

    `extremes` are rows of readings and inputs from before the record, which the ranges must hold too.
    `sd_factor` multiplies the guessed sd of each term.
    """
    gaps = np.diff(times)
    interval = float(np.median(gaps[gaps > 0])) if np.any(gaps > 0) else 1.0
    sensors = {
        name: replace(sensor, noise=sensor.noise or _noise(column))
        for (name, sensor), column in zip(model.sensors.items(), values.T, strict=True)
    }
    model = replace(model, sensors=sensors)
    paths = {name: _filled(times, column) for name, column in zip(model.inputs, inputs.T, strict=True)}
    paths[TIME] = times
    _add_state_paths(model, paths, values, interval)
    ranges = {name: _range(path) for name, path in paths.items()}
    if extremes is not None:
        earlier = _read_paths(model, np.arange(2.0), extremes[:, : len(sensors)])
        earlier |= dict(zip(model.inputs, extremes[:, len(sensors) :].T, strict=True))
        ranges |= {name: _range(np.r_[paths[name], path]) for name, path in earlier.items()}
    ranges |= {name: state.range for name, state in model.states.items() if state.range}
    ranges |= {name: given.range for name, given in model.inputs.items() if given.range}
    names = (*model.states, *model.inputs)

    def axis_range(text: str) -> Range:
        return ranges.get(text) or _range(np.broadcast_to(evaluate(parse(text, names), paths), times.shape))

    def completed(name: str, state: State) -> State:
        rate = _rate(times, paths[name], interval)
        speed = _rms(rate) or (ranges[name][1] - ranges[name][0]) / (_MEMORY * interval)
        diffusion = state.diffusion
        if diffusion is None:
            is_definition = state.known in model.states and not state.terms  # such as position' = velocity
            diffusion = 0.0 if is_definition else (0.2 * speed) ** 2 * interval
        terms = []
        for term in state.terms:
            extents = {text: axis_range(text) for text in term.over}
            terms.append(_completed_term(term, extents, sd_factor * speed, interval))
            if term.time == "periodic" and not term.period:
                terms[-1] = replace(terms[-1], period=_period(times, paths[name], interval))
        return replace(state, range=ranges[name], diffusion=diffusion, terms=tuple(terms))

    return replace(
        model,
        states={name: completed(name, state) for name, state in model.states.items()},
        inputs={name: replace(given, range=ranges[name]) for name, given in model.inputs.items()},
    )


def _completed_term(term: Term, extents: dict[str, Range], speed: float, interval: float) -> Term:
    domain, lengthscales = {}, {}
    for text, (low, high) in extents.items():
        margin = (high - low) * _MARGIN
        low, high = domain[text] = term.domain.get(text, (low - margin, high + margin))
        size = (high - low) / 4 if term.offset else max(abs(low), abs(high)) / 2
        lengthscales[text] = term.lengthscales.get(text, size / 2 if term.kernel == "linear" else size)
    timescale = term.timescale or (Seconds(_MEMORY * interval) if term.time in ("ou", "matern32") else None)
    return replace(term, sd=term.sd or speed, domain=domain, lengthscales=lengthscales, timescale=timescale)


def _read_paths(model: Description, times: Vector, values: Matrix) -> dict[str, Vector]:
    """The least-squares paths of the states that sensors have read."""
    seen = []
    for sensor, column in zip(model.sensors.values(), values.T, strict=True):
        if sensor.response != "linear":
            invert = sensor_model(sensor, model).invert
            column = np.array([invert(value) if math.isfinite(value) else value for value in column])
        seen.append(_filled(times, column))
    rows = np.array([[sensor.row.get(name, 0.0) for name in model.states] for sensor in model.sensors.values()])
    rows[~np.isfinite(values).any(axis=0)] = 0
    solved = np.linalg.pinv(rows) @ np.array(seen)
    return {name: path for name, path, row in zip(model.states, solved, rows.T, strict=True) if row.any()}


def _add_state_paths(model: Description, paths: dict[str, Vector], values: Matrix, interval: float) -> None:
    """A rough path for each state: read by a sensor, implied by known physics, or else like the first that is read."""
    times = paths[TIME]
    paths |= (read := _read_paths(model, times, values))
    for _ in model.states:
        for name, state in model.states.items():
            known = parse(str(state.known), (*model.states, *model.inputs))
            if name in paths and len(unknown := names_in(known) - paths.keys()) == 1:
                (hidden,) = unknown
                zero, one, two = (evaluate(known, {**paths, hidden: np.full(len(times), x)}) for x in (0.0, 1.0, 2.0))
                enters_linearly = np.all(one != zero) and np.allclose(two - one, one - zero, atol=0)
                if enters_linearly:
                    paths[hidden] = (_rate(times, paths[name], interval) - zero) / (one - zero)
    first_path = next(iter(read.values()), np.zeros(len(times)))
    for name, state in model.states.items():
        if name not in paths:
            paths[name] = np.interp(first_path, _range(first_path), state.range) if state.range else first_path


def _filled(times: Vector, column: Vector) -> Vector:
    known = np.isfinite(column)
    return np.interp(times, times[known], column[known]) if known.any() else np.zeros(len(times))


def _rate(times: Vector, path: Vector, interval: float) -> Vector:
    return np.append(0.0, np.diff(path) / np.maximum(np.diff(times), interval))


def _rms(values: Vector) -> float:
    return math.sqrt(np.mean(values**2)) if len(values) else 0.0


def _range(path: Vector) -> Range:
    finite = path[np.isfinite(path)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    if high - low > 1e-12 * abs(high):
        return low, high
    half = 0.01 * abs(high) or 1.0  # nothing has moved yet
    return low - half, high + half


def _noise(column: Vector) -> float:
    """Differences of a high order leave little of a smooth signal, and multiply white noise by a known amount."""
    readings = column[np.isfinite(column)]
    low, high = _range(readings)
    levels = [_rms(np.diff(readings, order)) / math.sqrt(math.comb(2 * order, order)) for order in (1, 2, 4)]
    return max(min(filter(None, levels), default=0.01 * (high - low)), 1e-6 * (high - low))


def _period(times: Vector, path: Vector, interval: float) -> Seconds:
    """The strongest cycle that the record holds at least twice."""
    grid = np.linspace(times[0], times[-1], 2 * len(times))
    if len(times) < 8 or grid[-1] == grid[0]:
        return Seconds(_MEMORY * interval)
    even = np.interp(grid, times, path)
    power = np.abs(np.fft.rfft((even - even.mean()) * np.hanning(len(grid)), 16 * len(grid)))
    return Seconds(16 * len(grid) * float(grid[1] - grid[0]) / (32 + int(np.argmax(power[32:]))))
