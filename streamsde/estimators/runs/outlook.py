"""Weighs the evidence for a run, and draws its possible futures."""

import math
from typing import NamedTuple

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.estimators.runs import draws, drift, repeats
from streamsde.estimators.runs.earlier import SHORTEST, EarlierRun, are_routine, earlier_runs, usual_duration
from streamsde.estimators.runs.finding import Run, after_reset, has_stalled, is_gradual, last_speed_up, present_runs
from streamsde.estimators.runs.means import Means
from streamsde.estimators.runs.noise import Noise, recent_noise
from streamsde.estimators.runs.shapes import AHEAD

_FEWEST = 5  # readings in a run
_STEADINESS = (4.0, 12.0)  # from no run to a sure one; a random walk reaches 12 for a few per cent of the time
_CLARITY = (30.0, 100.0)  # the steadiness of a run that is plain to see
_PROGRESS = (0.3, 1.5)  # from a run that is over to one that surely goes on
_NEGLIGIBLE = 0.05  # a credence
_REACH = 30.0  # ages, beyond which a run's own physics says nothing

_MATCHES = 4  # the most earlier runs that are lined up
_MATCHED_SHARE = 0.9  # of the paths, for earlier runs that match perfectly; the rest allow for a different run
_POOR_MATCH = 0.5  # the mismatch that halves that share
_MATCH_TEMPER = 0.3  # on the evidence between earlier runs, since the best match so far need not stay the best
_OLDER_RUN = 0.8  # each run's prior weight, against the next newer one's


class Outlook(NamedTuple):
    credence: float  # that the signal is on a run, and that the paths tell its future
    age: float  # since the run began, or last sped up sharply
    ahead: Vector  # seconds from now, as far as the evidence carries
    paths: Matrix  # of the signal if nobody acts, equally likely
    noise_sd: float
    clarity: float  # from 0 to 1: how plain the run is, and how unlike anything that an estimator has seen recur
    usual_end: float  # seconds until such runs have been reset or have turned; infinite if none has


def look_ahead(times: Vector, values: Vector) -> Outlook | None:
    """The future of the run that these readings end with, if they do. The times rise."""
    if len(values) < _FEWEST:
        return None
    noise = recent_noise(values)
    runs = present_runs(values, noise)
    jumps = [run for run in runs if run.steadiness > _STEADINESS[1] and run.progress < _PROGRESS[0]]
    best = None
    for run in [run for run in runs if run.steadiness > 2] + [after_reset(values, jump) for jump in jumps]:
        outlook = _carry_on(times, values, run, noise)
        if outlook and (best is None or outlook.credence > best.credence):
            best = outlook
            if best.credence > 1 - _NEGLIGIBLE:
                break
    return best


def _carry_on(times: Vector, values: Vector, run: Run, noise: Noise) -> Outlook | None:
    earlier = earlier_runs(times, values, run, noise.sd)
    if are_routine(earlier, values):
        return None
    usual, resets = usual_duration(earlier, times, run), sum(each.was_reset for each in earlier)
    curves = _curves(earlier, times, values, run, noise)
    times, levels = times[run.start :], run.sign * values[run.start :]
    own = _ramp(run.steadiness, *_STEADINESS) * _ramp(run.progress, *_PROGRESS)
    if own and (len(times) < _FEWEST or not is_gradual(levels, noise.sd) or has_stalled(times, levels, noise.sd)):
        own = 0.0
    age, matches, repeated = times.item(-1) - times.item(0), [], 0.0
    if curves:
        age = max(age, 0.01 * float(np.ptp(curves[0][0])))
        means = Means.of(times, levels, noise, age, repeats.MEANS)
        matches = [repeats.match(means, *curve, age, noise.sd) for curve in curves]
        matches = [each for each in matches if each.remaining > 5 * noise.sd]
        repeated = max((1 / (1 + (each.mismatch / _POOR_MATCH) ** 4) for each in matches), default=0.0)
    credence = repeated + (1 - repeated) * own
    if credence < _NEGLIGIBLE or not age > 0:
        return None

    corner = last_speed_up(times, levels, noise.sd) if own else 0
    unit = times.item(-1) - times.item(corner) if corner else age
    reach = max([_REACH * unit, *(3 * each.end * age for each in matches)])
    if resets >= 3 and not corner:  # a limit that lies several missed resets away is not foretold
        reach = min(reach, max(usual * (1.75 + 4 / resets) - age, usual / 2))
    ahead = unit * AHEAD[: max(AHEAD.searchsorted(reach / unit), 3)]
    drifting = (1 - _MATCHED_SHARE * repeated) * own
    count = 2 * round(draws.PATHS / 2 * drifting / (drifting + _MATCHED_SHARE * repeated))
    paths = _repeated_paths(matches, ahead / age, count)
    if count:
        means = Means.of(times[corner:], levels[corner:], noise, unit, drift.MEANS)
        paths.insert(0, drift.drift_paths(means, count, len(ahead)))
    clarity = _ramp(run.steadiness, *_CLARITY) if corner or len(earlier) - resets < 2 else 0.0
    usual_end = math.inf if corner else max(usual - age, 0.0)
    return Outlook(credence, unit, ahead, run.sign * np.vstack(paths), noise.sd, clarity, usual_end)


def _ramp(value: float, low: float, high: float) -> float:
    """From 0 at `low` to 1 at `high`, on a logarithmic scale."""
    return min(math.log(max(value, low) / low) / math.log(high / low), 1.0)


def _curves(
    earlier: list[EarlierRun], times: Vector, values: Vector, run: Run, noise: Noise
) -> list[tuple[Vector, Vector]]:
    """The times and levels of the earlier runs that have a shape to lend. One that turned needs a sure run."""
    spans = [
        slice(each.first, each.last + 1)
        for each in earlier
        if each.travel > 14 * noise.sd and each.last - each.first >= SHORTEST
        if each.was_reset or run.steadiness > _STEADINESS[1]
    ]
    curves = [(times[span], run.sign * values[span]) for span in spans[:_MATCHES]]
    return [curve for curve in curves if is_gradual(curve[1], noise.sd)]


def _repeated_paths(matches: list[repeats.Match], ahead: Vector, first: int) -> list[Matrix]:
    """The paths from the row `first` on, shared among the earlier runs by how well they match."""
    paths: list[Matrix] = []
    if first < draws.PATHS:
        evidence = np.array([each.log_weights.max() for each in matches])
        log_weights = _MATCH_TEMPER * evidence + math.log(_OLDER_RUN) * np.arange(len(matches))
        pairs = np.bincount(draws.resampled(log_weights, (draws.PATHS - first) // 2), minlength=len(matches))
        for each, count in zip(matches, (2 * pairs).tolist(), strict=True):
            if count:
                paths.append(each.paths(ahead, slice(first, first + count)))
                first += count
    return paths
