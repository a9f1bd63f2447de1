"""Ways to weight the earlier days when they are averaged."""

import numpy as np

from streamsde.arrays import Cube
from streamsde.estimators.auto.seasonal.clock_grid import DAYS

# `SAME_KIND` keeps working days and weekends apart. `SIMILAR` is multiplied by each day's likeness to the present one.
LAST, RECENT, LONG_RUN, SAME_KIND, SAME_WEEKDAY, SIMILAR = range(6)
WEIGHTINGS = 6
SATURDAY = 5

_FALLBACK = 1e-4  # the weight of a day that counts only if there is none better


def _day_weights() -> Cube:
    ago = np.arange(1, DAYS + 1)
    table = np.zeros((7, WEIGHTINGS, DAYS))
    for weekday, weights in enumerate(table):
        same_kind = ((weekday - ago) % 7 >= SATURDAY) == (weekday >= SATURDAY)
        weights[LAST] = _FALLBACK**ago
        weights[RECENT] = 0.7**ago
        weights[LONG_RUN] = 0.92**ago
        weights[SAME_KIND] = 0.88**ago * np.where(same_kind, 1, _FALLBACK)
        weights[SAME_WEEKDAY] = np.where(ago % 7 == 0, 0.94**ago, _FALLBACK * weights[SAME_KIND])
        weights[SIMILAR] = 0.96**ago * np.where(same_kind, 1, 0.5)
    return table


DAY_WEIGHTS = _day_weights()  # by the weekday that is forecast, the weighting, and the days before it less one
