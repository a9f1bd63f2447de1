"""What the inputs' plans mean for a threshold's alarm."""

import math

import numpy as np

from streamsde.arrays import Vector
from streamsde.engine.messages import Crossing
from streamsde.engine.options import Threshold
from streamsde.engine.tracker import Tracker

_SOON = 3600.0  # seconds within which a planned step may excuse a rise; also the longest stay that is asked for
_LEAST_STAY = 10  # intervals


def planned_eta(tracker: Tracker, threshold: Threshold, crossing: Crossing, steps: Vector) -> float:
    """The seconds until the plans take the signal past a limit, to stay there. `steps` are the inputs' large changes.

    Infinite if a step comes soon, and no crossing is foreseen with it. NaN if the plans decide nothing.
    """
    plans, postprocessor = tracker.plans, tracker.postprocessor
    now, interval = postprocessor.time, postprocessor.interval
    if crossing.eta is None:
        return math.inf if plans.next_step(now, steps) < _SOON else math.nan
    if crossing.eta_hi is None or not plans.next_step(now, interval=interval) < crossing.eta:
        return math.nan
    stay = threshold.delay or min(max(crossing.eta, _LEAST_STAY * interval), _SOON)
    leads, planned, held = crossing.eta + stay * np.array([0.5, 1.0]), np.zeros((2, 4)), np.zeros((2, 4))
    tracker.forecast(leads, planned)
    tracker.forecast_held(leads, held)
    stays_past = (threshold.sign * (planned[:, 0] - threshold.limit) > 0).all()
    would_anyway = (threshold.sign * (held[:, 0] - threshold.limit) > 0).all()  # then the readings decide
    return crossing.eta if stays_past and not would_anyway else math.nan
