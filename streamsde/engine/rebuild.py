"""Builds a sensor's working state again from its past.

This one mechanism serves a new release, a changed model, an added input, a damaged snapshot, an import, a backlog, a
wrong clock, garbage that is recognised in hindsight, and an estimator that asks to start again.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamsde.engine.options import REBUILD_SLICE
from streamsde.engine.past import RECENT, Past
from streamsde.engine.postprocessor import OUTLIER
from streamsde.engine.tracker import Tracker
from streamsde.estimators.contract import HasPosterior, LearnsFromPast

_PRIMING = 200  # readings, which show the gate the usual changes


@dataclass
class FittedPosterior:
    """What a fit or an earlier run taught. A rebuild starts from it, and learns the readings after `time`."""

    time: float
    posterior: dict[str, Any]


def rebuild(tracker: Tracker, past: Past, fitted: FittedPosterior | None) -> Generator[None, None, list[int]]:
    """Teach a new tracker the past, a slice at each step, and give the places of the readings that it distrusted.

    The past must not change meanwhile.
    """
    times, values, inputs, counts = past.entries()
    first = max(len(times) - RECENT, len(past.counts))
    estimator = tracker.estimator
    if fitted and isinstance(estimator, HasPosterior):
        first = max(first, int(np.searchsorted(times, fitted.time, "right")))
        estimator.adopt(fitted.posterior)
        prime(tracker, past, first)
        tracker.restart()
    elif isinstance(estimator, LearnsFromPast):
        older = slice(0 if tracker.postprocessor.unwrapper.turn else first)  # a mean of directions is no direction
        estimator.recall(times[older], values[older], inputs[older], counts[older])
        estimator.preview(times[first:], values[first:])
    restarts, distrusted = set(np.searchsorted(times, past.restarts).tolist()), []
    for place in range(first, len(times)):
        if place in restarts:
            tracker.restart()
        if tracker.step(times.item(place), values.item(place), inputs[place])[OUTLIER]:
            distrusted.append(place)
        if place % REBUILD_SLICE == 0:
            yield
    return distrusted


def prime(tracker: Tracker, past: Past, end: int) -> None:
    """Show the postprocessor the readings before `end`, where the estimator's learning is carried over."""
    recent = slice(max(end - _PRIMING, 0), end)
    tracker.postprocessor.prime(past.times[recent], past.values[recent])
