"""Finds the earlier runs that resemble the present one, and tells runs from a signal's routine swings."""

from statistics import median
from typing import NamedTuple

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import kernel
from streamsde.estimators.runs.finding import AT_REST, Run

SHORTEST = 8  # entries, in which a run can show a shape

_RESOLVED = 24  # entries; in fewer, the older means blur a jump into a slope
_KEPT = 12
_TURN = 0.25  # of a swing's travel: going back this far ends it
_BRIEFER, _SLOWER = 4.0, 8.0  # a swing that differs from the run by such a factor is another kind of thing
_JUMP = 0.3  # of its travel, at one reading: such a swing, as at a door, says nothing of a smooth run
_AS_FAR, _AS_LONG = 0.85, 0.7  # of the run: a swing that turned by itself any sooner says nothing of it
_SUDDEN = 0.05  # of a swing's length: a way back as short as this is a reset
_HABIT, _AUTOMATIC = 3, 20 * 3600.0  # so many resets, more often than anybody's daily round, are a machine's
_MISSED_RESET = 1.6  # times their usual travel; a limit any nearer is at risk from one late reset


class EarlierRun(NamedTuple):
    first: int
    last: int
    travel: float
    was_reset: bool  # it ended with a jump back or across a pause in the readings, and did not turn by itself


@kernel
def _middle_duration(times: Vector, values: Vector, low: int, high: int) -> float:
    """How long the middle half of a swing took."""
    first = low
    for i in range(low + 1, high + 1):
        share = (values[i] - values[low]) / (values[high] - values[low])
        if share < 0.25:
            first = i
        elif share >= 0.75:
            return float(times[i] - times[first])
    return 0.0


@kernel
def _largest_jump(values: Vector, sign: float, first: int, last: int) -> float:
    largest = 0.0
    for i in range(first, last):
        largest = max(largest, sign * (values[i + 1] - values[i]))
    return largest


@kernel
def _swings(
    times: Vector, values: Vector, sign: float, start: int, travel: float, least: float, noise_sd: float, found: Matrix
) -> int:
    """Write the fields of each `EarlierRun` before `start` into the ring `found`, and count them.

    A swing travels at least `least`, and ends when the signal has come back by as much.
    """
    own = _middle_duration(times, values, start, len(values) - 1) if travel > 0 else 0.0
    is_smooth = _largest_jump(values, sign, start, len(values) - 1) < _JUMP / 2 * travel
    count, low, high, rising = 0, 0, 0, False
    for i in range(start + 1):
        level, size = sign * values[i], sign * (values[high] - values[low])
        if not rising:
            if level <= sign * values[low]:
                low = i
            elif level - sign * values[low] >= least:
                high, rising = i, True
        elif level >= sign * values[high]:
            high = i
        elif sign * values[high] - level >= max(least, _TURN * size):
            duration = _middle_duration(times, values, low, high)
            if own == 0 or own / _BRIEFER <= duration <= _SLOWER * own * size / travel:
                first, last = high, i
                while sign * (values[first] - values[low]) > AT_REST * (travel or size) + 3 * noise_sd:
                    first -= 1
                while sign * (values[high] - values[last]) > AT_REST * size:
                    last -= 1
                was_reset = last - first >= SHORTEST and i - last <= max(2.0, _SUDDEN * (last - first))
                resolved = last - first >= min(_RESOLVED, (len(values) - start) // 2)
                is_alike = size >= _AS_FAR * travel and duration >= _AS_LONG * own
                jumped = is_smooth and _largest_jump(values, sign, first, last) > _JUMP * size
                if resolved and (was_reset or is_alike) and not jumped:
                    row, count = found[count % len(found)], count + 1
                    row[0], row[1], row[2], row[3] = first, last, size, 1.0 if was_reset else 0.0
            low, rising = i, False
    return count


def earlier_runs(times: Vector, values: Vector, run: Run, noise_sd: float) -> list[EarlierRun]:
    """The latest swings that come near the run in size and pace, the newest first."""
    found, least = np.zeros((_KEPT, 4)), max(0.5 * run.travel, 0.4 * run.reset, 7 * noise_sd)
    count = _swings(times, values, run.sign, run.start, run.travel, least, noise_sd, found)
    rows = found.tolist()
    latest = [rows[place % _KEPT] for place in reversed(range(max(count - _KEPT, 0), count))]
    return [EarlierRun(int(first), int(last), travel, bool(reset)) for first, last, travel, reset in latest]


def are_routine(earlier: list[EarlierRun], values: Vector) -> bool:
    """Whether the signal swings like this by itself. The estimator knows such swings better than a drift does.

    Runs are reset by somebody; or else they are few and long, and end alike.
    """
    turned = [each for each in earlier if not each.was_reset]
    if len(turned) < 3 or 3 * len(turned) <= len(earlier):
        return False
    if len(turned) >= 8 or min(each.last - each.first for each in turned) < _RESOLVED:
        return True
    return bool(values[[each.last for each in turned]].std() > 0.05 * min(each.travel for each in turned))


def usual_duration(earlier: list[EarlierRun], times: Vector, run: Run) -> float:
    """After how long such runs have ended; infinite if there were none, or if this one has outdone them."""
    if not earlier:
        return np.inf
    duration = median(times.item(each.last) - times.item(each.first) for each in earlier)
    outlasted = times.item(-1) - times.item(run.start) > 1.05 * duration
    return np.inf if outlasted and run.travel > 1.02 * max(each.travel for each in earlier) else duration


def automatic_ceiling(earlier: list[EarlierRun], usual: float) -> float:
    """The most that a run will travel, if a machine resets such runs and has not missed its turn; else infinity.

    A person's refill is never counted on. Nor is a machine's next reset, but the one after that is: a disk that is
    freed four times a day, long before it is full, is not about to fill.
    """
    travels = [each.travel for each in earlier if each.was_reset]
    return _MISSED_RESET * median(travels) if len(travels) >= _HABIT and usual < _AUTOMATIC else np.inf


def novelty(levels: Vector, start: int) -> float:
    """The rise from `start` to now, over the largest one in as many entries before that."""
    span, before = len(levels) - 1 - start, levels[: start + 1]
    largest = (before[span:] - before[:-span] if 0 < span < start else before - np.minimum.accumulate(before)).max()
    return float((levels[-1] - levels[start]) / largest) if largest > 0 else np.inf
