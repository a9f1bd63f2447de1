"""A run's future from an earlier run, slid and stretched in time to match it."""

import math
from typing import NamedTuple

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.estimators.runs import draws
from streamsde.estimators.runs.means import Means

MEANS = 11  # that the present run is summed up in

_POINTS = 96  # of an earlier run's curve
_BEYOND = np.geomspace(1, 100, 25)  # the times of its extension, as multiples of its end
_STRETCHES = np.exp(np.linspace(-0.6, 0.6, 21))[:, None]
_SLIDES = 0.02 * np.sinh(np.linspace(-4.6, 4.6, 25))  # about the place with the same level, in ages
_DELAYS = np.exp(np.linspace(-0.2, 0.2, 9))  # about the place with the same age
_LOG_CELLS = np.log(np.append(np.gradient(_SLIDES), np.gradient(_DELAYS)))

# How two runs of one process differ, as the scales of heavy-tailed errors.
_STRETCH_SD = 0.2  # in the logarithm of their speeds
_START_SD = 0.15  # in when they seem to begin, in ages
_LEVEL_SD = 0.1  # in their levels, as a share of the travel in the later half of the run
_CHANGE_SD = 0.04  # in each change between means, as a share of it
_PACE_SD = 0.07  # in the logarithm of their speeds from now on, where they have matched perfectly so far
_PERSISTENCE = 0.7  # the share of a difference in speed that lasts
_LASTING_OFFSET = 0.1  # runs end alike, unless their levels now differ by this share of the travel that is left

_TEMPER = 0.3  # on the evidence between earlier runs, since the best match so far need not stay the best
_OLDER_RUN = 0.8  # each run's prior weight, against the next newer one's
_SLOWING = 1.55  # a run that slowed by this factor at its very end did so faster than any usual power law


class Curve(NamedTuple):
    """An earlier run's readings. The levels rise."""

    times: Vector
    levels: Vector
    was_reset: bool


class Match(NamedTuple):
    """An earlier run's curve, with time in units of the present run's age, and the ways in which it may line up."""

    times: Vector
    levels: Vector
    end: float  # past which the curve is extended
    places: Vector  # for each way: the curve's time that corresponds to now
    stretches: Vector
    offsets: Vector  # of the present level from the curve's
    log_weights: Vector
    mismatch: float  # of the best way: the error in the changes, as a share of them
    place: float  # of the best way
    remaining: float  # of the best way: the travel from now to the end

    @property
    def came_to_rest(self) -> bool:
        return self.times.item(-1) <= self.end

    def paths(self, ahead: Vector, rows: slice) -> Matrix:
        """Equally likely paths of the level, with these rows of the fixed draws."""
        pace = draws.PACE[rows]
        chosen = draws.resampled(self.log_weights, len(pace))
        places, offsets = self.places[chosen, None], self.offsets[chosen, None]
        stretches = self.stretches[chosen, None] ** _PERSISTENCE * np.exp((_PACE_SD + self.mismatch / 2) * pace)
        curves = np.interp(places + stretches * ahead, self.times, self.levels)
        left = np.maximum(np.interp(self.end, self.times, self.levels) - curves[:, :1], 1e-150)
        faded = np.minimum(curves - curves[:, :1], left) * left / (left**2 + (offsets / _LASTING_OFFSET) ** 2)
        paths: Matrix = curves + offsets * (1 - faded)
        return paths


def repeated_paths(matches: list[Match], ahead: Vector, first: int) -> list[Matrix]:
    """The paths from the row `first` on, shared among the earlier runs by how well they match."""
    paths: list[Matrix] = []
    if first < draws.PATHS:
        evidence = np.array([each.log_weights.max() for each in matches])
        log_weights = _TEMPER * evidence + math.log(_OLDER_RUN) * np.arange(len(matches))
        pairs = np.bincount(draws.resampled(log_weights, (draws.PATHS - first) // 2), minlength=len(matches))
        for each, count in zip(matches, (2 * pairs).tolist(), strict=True):
            if count:
                paths.append(each.paths(ahead, slice(first, first + count)))
                first += count
    return paths


def match(means: Means, curve: Curve, age: float, noise_sd: float) -> Match:
    """Line the present run's means up with an earlier run's readings."""
    times, levels = _thinned((curve.times - curve.times[0]) / age, curve.levels)
    end = times.item(-1)
    if not _came_to_rest(times, levels, curve.was_reset, noise_sd):
        times, levels = _extended(times, levels, noise_sd)
    same_level = np.interp(means.levels[-1], np.maximum.accumulate(levels), times) + 1 - means.times[-1]
    places = np.hstack([np.tile(same_level + _SLIDES, (len(_STRETCHES), 1)), _STRETCHES * _DELAYS])
    curves = np.interp(places[:, :, None] + _STRETCHES[:, :, None] * (means.times - 1), times, levels)
    offsets = means.levels[-1] - curves[:, :, -1]
    later_travel = abs(means.levels[-1] - np.interp(0.5, means.times, means.levels))
    log_weights = (
        _LOG_CELLS
        + _log_student(np.log(_STRETCHES) / _STRETCH_SD)
        + _log_student((places - _STRETCHES) / _START_SD)
        + _log_student(offsets / (2 * noise_sd + _LEVEL_SD * later_travel))
    )
    mismatch = 0.0
    if len(means.times) > 1:
        errors, sizes = np.diff(means.levels) - np.diff(curves), means.paces() * np.diff(means.times)
        noise = 2 * (means.variances[1:] + means.variances[:-1])  # of both runs
        recency = (means.times[1:] + means.times[:-1]) / 2
        log_weights += _log_student(errors / np.sqrt(noise + (_CHANGE_SD * sizes) ** 2)) @ (2 * recency / (1 + recency))
        shares = errors.reshape(-1, len(sizes))[log_weights.argmax()] ** 2 / (10 * noise + sizes**2)
        mismatch = math.sqrt(np.minimum(shares, 1) @ recency / recency.sum())
    place = places.item(log_weights.argmax())
    now, last = np.interp([place, end], times, levels)
    ways = places.ravel(), np.repeat(_STRETCHES, places.shape[1]), offsets.ravel(), log_weights.ravel()
    return Match(times, levels, end, *ways, mismatch, place, last - now)


def _log_student(z: Matrix) -> Matrix:
    """With three degrees of freedom."""
    return -2.0 * np.log1p(z**2 / 3)


def _thinned(times: Vector, levels: Vector) -> tuple[Vector, Vector]:
    """Means that crowd toward both ends, where a run changes fastest."""
    firsts = np.unique((len(times) * np.sin(np.arange(_POINTS) * (np.pi / 2 / _POINTS)) ** 2).astype(int))
    sizes = np.append(firsts[1:], len(times)) - firsts
    return np.add.reduceat(times, firsts) / sizes, np.add.reduceat(levels, firsts) / sizes


def _came_to_rest(times: Vector, levels: Vector, was_reset: bool, noise_sd: float) -> bool:
    """Whether a run was stopping at its end. That takes less showing if it then turned by itself."""
    middle, before, last = np.diff(np.interp(times[-1] * np.array([0.4, 0.7, 0.85, 1]), times, levels)) / (2, 1, 1)
    if was_reset:
        return bool(before - 3 * noise_sd > _SLOWING * last)
    return bool(max(middle, before) > _SLOWING * last)


def _extended(times: Vector, levels: Vector, noise_sd: float) -> tuple[Vector, Vector]:
    """Carry a curve on past its end as if nobody had acted. Its rate falls as a power of time, as it last did."""
    end = times[-1]
    first, second, third = np.interp(end * np.linspace(0.4, 1, 15), times, levels).reshape(3, 5).mean(axis=1)
    earlier, later = second - first, max(third - second, 1e-150)  # at 0.6 and 0.8 of the way
    power = math.log(max((earlier - noise_sd) / later / 1.15, 1.0)) / math.log(0.8 / 0.6)
    travel = np.cumsum(later / 0.21 * (np.sqrt(_BEYOND[1:] * _BEYOND[:-1]) / 0.8) ** -power * np.diff(_BEYOND))
    return np.append(times, end * _BEYOND[1:]), np.append(levels, levels[-1] + travel)
