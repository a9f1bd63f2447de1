"""Weighs the evidence for a run, and draws its possible futures."""

import math
from typing import NamedTuple

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.estimators.runs import draws, drift, repeats
from streamsde.estimators.runs.earlier import SHORTEST, EarlierRun, are_routine, earlier_runs, novelty, usual_duration
from streamsde.estimators.runs.finding import Run, after_reset, falls_by_decades, has_stalled, is_gradual, last_speed_up, present_runs
from streamsde.estimators.runs.means import Means
from streamsde.estimators.runs.noise import Noise, recent_noise
from streamsde.estimators.runs.shapes import AHEAD

_FEWEST = 5  # readings in a run
_STEADINESS = (4.0, 12.0)  # from no run to a sure one; a random walk reaches 12 for a few per cent of the time
_PROGRESS = (0.3, 1.5)  # from a run that is over to one that surely goes on
_NEGLIGIBLE = 0.05  # a credence
_REACH = 300.0  # ages, beyond which a run's own physics says nothing

# A reset is never counted on. But once resets are a habit, a limit that lies several missed ones away is not foretold:
# a disk that is freed four times a day is not about to fill.
_HABIT = 3  # resets
_MISSED_RESET = 1.75  # usual durations that are looked ahead, after very many resets; more after few

# A run is clear if it is plain to see, and either larger than anything before it or a close repeat.
_PLAIN = (30.0, 100.0)  # steadiness
_NOVELTY = (1.5, 3.0)
_CLOSE_MATCH = (0.05, 0.15)  # mismatch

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
    readings: Matrix  # the same, with the sensor's noise
    noise_sd: float
    clarity: float  # from 0 to 1: how far the run is to be preferred to an estimator's forecast
    novelty: float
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
        outlook = (_carry_on_in_logarithms if falls_by_decades(values[run.start :]) else _carry_on)(times, values, run, noise)
        if outlook and (best is None or outlook.credence > best.credence):
            best = outlook
            if best.credence > 1 - _NEGLIGIBLE:
                break
    return best


def _carry_on_in_logarithms(times: Vector, values: Vector, run: Run, noise: Noise) -> Outlook | None:
    logs = np.log(np.maximum(values, values[run.start :].min() / 100))
    outlook = _carry_on(times, logs, run._replace(travel=logs.item(run.start) - logs.item(-1)), recent_noise(logs))
    if outlook is None:
        return None
    return outlook._replace(paths=np.exp(outlook.paths), readings=np.exp(outlook.readings), noise_sd=noise.sd)


def _carry_on(times: Vector, values: Vector, run: Run, noise: Noise) -> Outlook | None:
    earlier = earlier_runs(times, values, run, noise.sd)
    if are_routine(earlier, values):
        return None
    run_times, levels = times[run.start :], run.sign * values[run.start :]
    age, matches = _matches(run_times, levels, _curves(earlier, times, values, run, noise), run, noise)
    mismatch = min((each.mismatch for each in matches), default=math.inf)
    own, repeated = _own_credence(run_times, levels, run, noise), 1 / (1 + (mismatch / _POOR_MATCH) ** 4)
    credence = repeated + (1 - repeated) * own
    if credence < _NEGLIGIBLE or not age > 0:
        return None

    corner = last_speed_up(run_times, levels, noise.sd) if own else 0
    latest = run_times.item(-1) - run_times.item(corner) if corner else age
    usual = math.inf if corner else usual_duration(earlier, times, run)
    resets = sum(each.was_reset for each in earlier)
    reach = max([_REACH * latest, *(3 * each.end * age for each in matches)])
    if resets >= _HABIT:
        reach = min(reach, max(usual * (_MISSED_RESET + 4 / resets) - age, usual / 2))
    ahead = latest * AHEAD[: max(AHEAD.searchsorted(reach / latest), 3)]

    drifting = (1 - _MATCHED_SHARE * repeated) * own
    count = 2 * round(draws.PATHS / 2 * drifting / (drifting + _MATCHED_SHARE * repeated))
    paths = _repeated_paths(matches, ahead / age, count)
    if count:
        means = Means.of(run_times[corner:], levels[corner:], noise, latest, drift.MEANS)
        paths.insert(0, drift.drift_paths(means, count, len(ahead)))

    nov = novelty(run.sign * values, run.start + corner)
    is_new = _ramp(nov, *_NOVELTY)
    is_repeat = 1 - _ramp(mismatch, *_CLOSE_MATCH) if len(earlier) - resets < 2 else 0.0
    is_overdue = usual == math.inf and resets == len(earlier) >= _HABIT
    clarity = _ramp(run.steadiness, *_PLAIN) * max(is_new, is_repeat, is_overdue)
    signal = run.sign * np.vstack(paths)
    readings = signal + noise.sd * draws.LEVEL[::-1]
    return Outlook(credence, latest, ahead, signal, readings, noise.sd, clarity, nov, max(usual - age, 0.0))


def _own_credence(times: Vector, levels: Vector, run: Run, noise: Noise) -> float:
    """From the run's readings alone."""
    credence = _ramp(run.steadiness, *_STEADINESS) * _ramp(run.progress, *_PROGRESS)
    if not credence or len(times) < _FEWEST or not is_gradual(levels, noise.sd) or has_stalled(times, levels, noise.sd):
        return 0.0
    return credence


def _matches(
    times: Vector, levels: Vector, curves: list[tuple[Vector, Vector]], run: Run, noise: Noise
) -> tuple[float, list[repeats.Match]]:
    """The run's age, and the earlier runs that have something left to tell. A run that waits to start is not one."""
    age = times.item(-1) - times.item(0)
    if not curves:
        return age, []
    age = max(age, 0.01 * float(np.ptp(curves[0][0])))
    means = Means.of(times, levels, noise, age, repeats.MEANS)
    matches = [repeats.match(means, *curve, age, noise.sd) for curve in curves]
    least = 5 * noise.sd + 0.1 * (levels.item(-1) - levels.item(len(levels) // 2))
    if run.reset:  # by half way, a run shows itself
        matches = [each for each in matches if each.place > 0.25 and each.end > 2]
    return age, [each for each in matches if each.remaining > least]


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
