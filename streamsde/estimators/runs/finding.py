"""Finds the present run: a stretch up to now in which the signal keeps to one direction."""

import math
from typing import NamedTuple

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import kernel
from streamsde.estimators.runs.noise import Noise, upper_quartile

AT_REST = 0.01  # of a run's travel: the signal has not left until it is this far from where it began

_BLOCKS_PER_AGE = 8  # looking back, a block of readings is this many times shorter than its age
_MARGIN = 3.0  # standard errors, by which a block's mean is doubted
_SPEED_UP = 8.0  # a run that becomes so many times faster, or slower, has a new cause
_FAINTEST = 2.0  # the steadiness below which a stretch is no run, whatever earlier runs say
_SWINGS = 2.0  # times their travel, which a run beneath them has gone
_DECADE = 10.0
_STAIRS = 4  # so many jumps are a slope, as a slow or coarse sensor shows it
_YOUNG, _EVIDENT = 256, 4.0  # in fewer readings, progress that is less evident than this is measured again
_SPANS = np.unique((4 * 1.3 ** np.arange(28)).astype(int))  # of readings, over which that is looked for


class Run(NamedTuple):
    """The entries from `start` to now."""

    start: int
    sign: float  # +1 if it rises, −1 if it falls
    travel: float
    steadiness: float  # the travel, over twice its largest setback plus a standard error
    progress: float  # the steadiness within its later half, which is small once it has come to rest
    reset: float = 0.0  # the jump back that it began with, where it has yet to show itself


@kernel
def _steadiest_stretch(values: Vector, sign: float, noise_sd: float, digit: float) -> tuple[int, float, float]:
    """The start, travel and steadiness of the steadiest stretch in one direction that ends now."""
    end, highest, lowest, setback = len(values), -math.inf, math.inf, 0.0
    best, first, base, travel = 0.0, end - 1, 0.0, 0.0
    while end > 0:
        begin = max(end - 1 - (len(values) - end) // _BLOCKS_PER_AGE, 0)
        total, least = 0.0, math.inf
        for i in range(begin, end):
            total, least = total + sign * values[i], min(least, sign * values[i])
        level, error = total / (end - begin), max(noise_sd / math.sqrt(end - begin), digit / 4)
        start_level = min(level, least + 2 * _MARGIN * noise_sd)  # a run may begin inside the block
        steadiness = (highest - start_level - _MARGIN * error) / (2 * setback + error)
        if steadiness > best:
            best, first, base, travel = steadiness, begin, start_level, highest - start_level
        setback = max(setback, level - _MARGIN * error - lowest)
        highest, lowest = max(highest, level - _MARGIN * error), min(lowest, level + _MARGIN * error)
        end = begin
    start = len(values) - 1
    while start > first and sign * values[start] > base + AT_REST * travel:
        start -= 1
    return start, travel, best


def _young_progress(levels: Vector, noise_sd: float) -> float:
    """The progress of a run too young for its blocks to show it, from a line through its later half."""
    later = levels[len(levels) // 2 :]
    if len(later) < 4:
        return 0.0
    places = np.arange(len(later)) - (len(later) - 1) / 2
    slope = places @ later / (places @ places)
    scatter = max(noise_sd, (later - slope * places).std())
    keeps_pace = slope * len(levels) > 0.5 * (later.mean() - levels[0])
    return float(keeps_pace * (slope * math.sqrt(places @ places) / scatter / 3) ** 3)


def present_runs(values: Vector, noise: Noise) -> list[Run]:
    """The steadiest rise and the steadiest fall that end now, the younger first."""
    runs = []
    for sign in (1.0, -1.0):
        start, travel, steadiness = _steadiest_stretch(values, sign, *noise)
        progress = _steadiest_stretch(values[(start + len(values)) // 2 :], sign, *noise)[2]
        if steadiness > _EVIDENT > progress and len(values) - start < _YOUNG:
            progress = max(progress, _young_progress(sign * values[start:], noise.sd))
        runs.append(Run(start, sign, travel, steadiness, progress))
    return sorted((run for run in runs if run.steadiness > _FAINTEST), reverse=True)


def start_beneath_cycle(values: Vector, runs: list[Run], sign: float) -> int:
    """Where a run in this direction began, allowing that the steadiest stretches may be mere swings about it."""
    furthest = int(values.argmin() if sign > 0 else values.argmax())
    if runs and sign * (values[-1] - values[furthest]) > _SWINGS * max(run.travel for run in runs):
        return furthest
    return next((run.start for run in runs if run.sign == sign), len(values))


def after_reset(values: Vector, jump: Run) -> Run:
    """The run that may follow a jump, such as a refill, in the other direction."""
    levels = jump.sign * values[jump.start :]
    start = jump.start + int(np.argmax(levels >= levels[0] + 0.95 * jump.travel))
    return Run(start, -jump.sign, 0.0, 0.0, 0.0, jump.travel)


def falls_by_decades(values: Vector) -> bool:
    """Whether a run falls toward zero and slows as it goes, as a pump-down does, and so suits a logarithmic scale."""
    return bool(values[0] > _DECADE * values[len(values) // 2] and values.min() > 0)


def is_gradual(levels: Vector, noise_sd: float) -> bool:
    """Whether a rise has moved other than by jumps, after its first quarter."""
    changes = np.diff(levels[len(levels) // 4 :])
    sizes = np.abs(changes)
    jumps = changes[sizes > 6 * noise_sd + 3 * upper_quartile(sizes)]
    return bool(np.sign(jumps).sum() >= _STAIRS or jumps.sum() <= 0.9 * max(changes.sum(), 0.0))


def last_speed_up(times: Vector, levels: Vector, noise_sd: float) -> int:
    """Where a rise sped up sharply, as it never had before; else 0. A leak may open in a draining tank."""
    spans = _SPANS[len(levels) > 3 * _SPANS]
    middle, first = -1 - spans, -1 - 3 * spans
    travel = levels[-1] - levels[middle]
    rate_before = (np.abs(levels[middle] - levels[first]) + noise_sd) / (times[middle] - times[first])
    faster = spans[(travel > 10 * noise_sd) & (travel > _SPEED_UP * rate_before * (times[-1] - times[middle]))]
    if not len(faster):
        return 0
    around = len(levels) - 1 - 2 * int(faster[-1])
    chord = np.interp(times[around:], times[[around, -1]], levels[[around, -1]])
    corner = around + int(np.argmax(chord - levels[around:]))
    span, rise = len(levels) - 1 - corner, levels[-1] - levels[corner]
    goes_on = 4 <= span < corner and levels[-1] - levels[-1 - span // 2] > 0.2 * rise
    return corner if goes_on and (levels[span:corner] - levels[: corner - span]).max() < 0.4 * rise else 0


def has_stalled(times: Vector, levels: Vector, noise_sd: float) -> bool:
    """Whether a rise has stopped short, and for longer than ever before. No drift does that."""
    spans = _SPANS[(len(levels) > 3 * _SPANS) & (len(levels) < 40 * _SPANS)]
    ends = -1 - np.outer(range(4), spans)
    last, before, earlier = np.diff(levels[ends], axis=0) / np.diff(times[ends], axis=0)
    error = 3 * noise_sd / (times[-1] - times[ends[1]])
    stalled = spans[(_SPEED_UP * (last + error) < before) & (3 * before > earlier)]
    if not len(stalled):
        return False
    span = int(stalled[-1])
    moving = levels[len(levels) // 4 - 1 : -2 * span]
    return bool(np.all(moving[span:] - moving[:-span] > levels[-1] - levels[-1 - span] + 3 * noise_sd))
