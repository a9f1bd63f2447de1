"""Weighs the evidence for a run, and draws its possible futures."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.estimators.runs import draws, drift, repeats
from streamsde.estimators.runs.earlier import (
    SHORTEST,
    EarlierRun,
    are_routine,
    automatic_ceiling,
    earlier_runs,
    novelty,
    usual_duration,
)
from streamsde.estimators.runs.finding import (
    Run,
    after_reset,
    falls_by_decades,
    has_stalled,
    is_gradual,
    last_speed_up,
    present_runs,
    start_beneath_cycle,
)
from streamsde.estimators.runs.means import Means
from streamsde.estimators.runs.noise import Noise, recent_noise
from streamsde.estimators.runs.rhythm import find_rhythm
from streamsde.estimators.runs.shapes import AHEAD

FEWEST = 5  # readings in a run
_STEADINESS = (4.0, 12.0)  # from no run to a sure one; a random walk reaches 12 for a few per cent of the time
_PROGRESS = (0.3, 1.5)  # from a run that is over to one that surely goes on
_NEGLIGIBLE = 0.05  # a credence

# A run is clear if it is plain to see, and either larger than anything before it or a close repeat.
_PLAIN = (30.0, 100.0)  # steadiness
_NOVELTY = (1.5, 3.0)
_CLOSE_MATCH = (0.05, 0.15)  # mismatch

_MATCHES = 4  # the most earlier runs that are lined up
_MATCHED_SHARE = 0.9  # of the paths, for earlier runs that match perfectly; the rest allow for a different run
_POOR_MATCH = 0.5  # the mismatch that halves that share

# People set a limit where they expect a run to take the signal, so a path that gets there is likelier than one that
# does not. That counts for less where the signal has swung as far before, and the later the path arrives.
_ODDS = (2.0, 12.0)
_USUAL_TO_NEW = (0.7, 1.5)  # the novelties at which those odds apply
_SOON, _LATE_ODDS = 0.085, 0.3  # they are halved at this share of the time vouched for, and fall no lower than this
_LASTS = 30.0  # ages; a run is not trusted to last longer, and has half the chance of lasting twice as long


class Outlook(NamedTuple):
    credence: float  # that the signal is on a run, and that the paths tell its future
    age: float  # since the run began, or last sped up sharply
    paths: Matrix  # of the signal if nobody acts, equally likely, at the times `ahead`
    readings: Matrix  # the same, with the sensor's noise
    noise_sd: float
    clarity: float  # from 0 to 1: how far the run is to be preferred to an estimator's forecast
    is_new: bool  # it has gone clearly further than the signal ever did in as long a time
    odds: float  # of a path that soon reaches a limit, against one that never does
    usual_end: float  # seconds until such runs have been reset or have turned; infinite if none has
    vouched: float  # seconds for which the run is trusted to go on

    @property
    def ahead(self) -> Vector:
        """In seconds from now."""
        seconds: Vector = self.age * AHEAD
        return seconds

    def crossings(self, limit: float, sign: float) -> tuple[Vector, Vector]:
        """When each path first passes a limit, infinite if it never does, and each path's probability."""
        margins, ahead, rows = sign * (limit - self.paths), self.ahead, np.arange(len(self.paths))
        after = (margins <= 0).argmax(axis=1)
        before = np.maximum(after - 1, 0)
        short, beyond = np.abs(margins[rows, before]), -margins[rows, after]
        times = ahead[before] + (ahead[after] - ahead[before]) * short / (short + np.abs(beyond) + 1e-300)
        odds = _LATE_ODDS + self.odds / (1 + (times / (_SOON * self.vouched)) ** 2)
        weights = np.where(beyond >= 0, odds, 1.0)
        return np.where(beyond >= 0, times, np.inf), weights / weights.sum()


def look_ahead(
    times: Vector, values: Vector, signs: Collection[float] = (1.0, -1.0), unusual: bool = False
) -> Outlook | None:
    """The future of the run that these readings end with, if they do and it has one of these directions.

    `unusual` says that it is already known to be none of the signal's own swings.
    """
    if len(values) < FEWEST:
        return None
    with np.errstate(all="ignore"):  # readings may be of any size, and the result is checked
        outlook = _with_any_rhythm(times, values, signs, unusual)
        return outlook if outlook and math.isfinite(outlook.readings.sum()) else None


def _with_any_rhythm(times: Vector, values: Vector, signs: Collection[float], unusual: bool) -> Outlook | None:
    """A cycle that rides on the older run is taken out of the readings, and put back into the paths."""
    noise = recent_noise(values)
    runs = present_runs(values, noise)
    start = min((start_beneath_cycle(values, runs, sign) for sign in signs), default=len(times))
    rhythm = find_rhythm(times[start:], values[start:], noise.sd)
    if rhythm is None:
        return _likeliest(times, values, runs, noise, signs, unusual)
    values = np.append(values[:start], values[start:] - rhythm.at(times[start:]))
    noise = noise._replace(sd=max(noise.sd, rhythm.scatter))
    outlook = _likeliest(times, values, present_runs(values, noise), noise, signs, unusual)
    if outlook is None:
        return None
    cycle = rhythm.paths(outlook.ahead)
    return outlook._replace(paths=outlook.paths + cycle, readings=outlook.readings + cycle)


def _likeliest(
    times: Vector, values: Vector, runs: list[Run], noise: Noise, signs: Collection[float], unusual: bool
) -> Outlook | None:
    """Of the present rise and fall, the younger first, and of any run that a reset has just begun."""
    best = None
    jumps = [run for run in runs if run.steadiness > _STEADINESS[1] and run.progress < _PROGRESS[0]]
    for run in runs + [after_reset(values, jump) for jump in jumps]:
        if run.sign not in signs:
            if run is not runs[-1] and _has_turned(times, values, run, noise):
                break
            continue
        carry_on = _carry_on_in_logarithms if falls_by_decades(values[run.start :]) else _carry_on
        outlook = carry_on(times, values, run, noise, unusual)
        if outlook and (best is None or outlook.credence > best.credence):
            best = outlook
            if best.credence > 1 - _NEGLIGIBLE:
                break
    return best


def _has_turned(times: Vector, values: Vector, run: Run, noise: Noise) -> bool:
    """Whether a run the other way is sure, and no routine swing, and so has ended any older one."""
    is_sure = _own_credence(times[run.start :], run.sign * values[run.start :], run, noise) > 1 - _NEGLIGIBLE
    return is_sure and not are_routine(earlier_runs(times, values, run, noise.sd), values)


def _carry_on_in_logarithms(times: Vector, values: Vector, run: Run, noise: Noise, unusual: bool) -> Outlook | None:
    logs = np.log(np.maximum(values, values[run.start :].min() / 100))  # earlier readings may have been zero or less
    outlook = _carry_on(
        times, logs, run._replace(travel=logs.item(run.start) - logs.item(-1)), recent_noise(logs), unusual
    )
    if outlook is None:
        return None
    return outlook._replace(paths=np.exp(outlook.paths), readings=np.exp(outlook.readings), noise_sd=noise.sd)


def _carry_on(times: Vector, values: Vector, run: Run, noise: Noise, unusual: bool) -> Outlook | None:
    """By the run's own drift and by the earlier runs that it matches, each as far as it can be believed."""
    earlier = [each for each in earlier_runs(times, values, run, noise.sd) if each.was_reset or not unusual]
    if are_routine(earlier, values):
        return None
    run_times, levels = times[run.start :], run.sign * values[run.start :]
    age, matches = _matches(run_times, levels, _curves(earlier, times, values, run, noise), run, noise)
    mismatch = min((each.mismatch for each in matches), default=math.inf)
    own, repeated = _own_credence(run_times, levels, run, noise), 1 / (1 + (mismatch / _POOR_MATCH) ** 4)
    turned = sum(not each.was_reset for each in earlier)
    if turned and run.steadiness < _STEADINESS[1]:  # it may be one more such swing, too faint to be matched with them
        own /= 1 + turned
    credence = repeated + (1 - repeated) * own
    if credence < _NEGLIGIBLE or not age > 0:
        return None

    corner = last_speed_up(run_times, levels, noise.sd) if own else 0
    drift_age = run_times.item(-1) - run_times.item(corner) if corner else age
    drifting = (1 - _MATCHED_SHARE * repeated) * own
    count = 2 * round(draws.PATHS / 2 * drifting / (drifting + _MATCHED_SHARE * repeated))
    parts = repeats.repeated_paths(matches, AHEAD * (drift_age / age), count)
    if count:
        means = Means.of(run_times[corner:], levels[corner:], noise, drift_age, drift.MEANS)
        parts.insert(0, drift.drift_paths(means, count))
    usual = math.inf if corner else usual_duration(earlier, times, run)
    paths = run.sign * np.minimum(np.vstack(parts), levels.item(0) + automatic_ceiling(earlier, usual))

    newness = novelty(run.sign * values, run.start + corner)
    is_repeat = 1 - _ramp(mismatch, *_CLOSE_MATCH) if turned < 2 else 0.0
    is_overdue = usual == math.inf and not turned and len(earlier) > 0
    return Outlook(
        credence=credence,
        age=drift_age,
        paths=paths,
        readings=paths + noise.sd * draws.LEVEL[::-1],
        noise_sd=noise.sd,
        clarity=_ramp(run.steadiness, *_PLAIN) * max(_ramp(newness, *_NOVELTY), is_repeat, is_overdue),
        is_new=newness > _NOVELTY[0],
        odds=_ODDS[0] * (_ODDS[1] / _ODDS[0]) ** max(_ramp(newness, *_USUAL_TO_NEW), repeated / (1 + turned) ** 2),
        usual_end=max(usual - age, 0.0),
        vouched=max([_LASTS * drift_age, *(3 * each.end * age for each in matches)]),
    )


def _own_credence(times: Vector, levels: Vector, run: Run, noise: Noise) -> float:
    """From the run's readings alone."""
    credence = _ramp(run.steadiness, *_STEADINESS) * _ramp(run.progress, *_PROGRESS)
    if not credence or len(times) < FEWEST or not is_gradual(levels, noise.sd) or has_stalled(times, levels, noise.sd):
        return 0.0
    return credence


def _curves(earlier: list[EarlierRun], times: Vector, values: Vector, run: Run, noise: Noise) -> list[repeats.Curve]:
    """The earlier runs that have a shape to lend. One that turned by itself needs a sure run."""
    curves = [
        repeats.Curve(times[each.first : each.last + 1], run.sign * values[each.first : each.last + 1], each.was_reset)
        for each in earlier
        if each.travel > 14 * noise.sd and each.last - each.first >= SHORTEST
        if each.was_reset or run.steadiness > _STEADINESS[1]
    ]
    return [curve for curve in curves[:_MATCHES] if is_gradual(curve.levels, noise.sd)]


def _matches(
    times: Vector, levels: Vector, curves: list[repeats.Curve], run: Run, noise: Noise
) -> tuple[float, list[repeats.Match]]:
    """The run's age, and the earlier runs that have something left to tell. A run that waits to start is not one."""
    age = times.item(-1) - times.item(0)
    if not curves:
        return age, []
    age = max(age, 0.01 * float(np.ptp(curves[0].times)))
    means = Means.of(times, levels, noise, age, repeats.MEANS)
    matches = [repeats.match(means, curve, age, noise.sd) for curve in curves]
    least = 5 * noise.sd + 0.1 * (levels.item(-1) - levels.item(len(levels) // 2))
    if run.reset:  # by half way, a run shows itself
        matches = [each for each in matches if each.place > 0.25 and each.end > 2]
    goes_on = run.progress > _PROGRESS[0]
    return age, [each for each in matches if each.remaining > least or (goes_on and each.came_to_rest)]


def _ramp(value: float, low: float, high: float) -> float:
    """From 0 at `low` to 1 at `high`, on a logarithmic scale."""
    return min(math.log(max(value, low) / low) / math.log(high / low), 1.0)
