"""Which past forecasts are kept: enough to judge them, in about a byte for each reading."""

import numpy as np

from streamsde.arrays import Vector
from streamsde.engine.messages import Prediction
from streamsde.store.history.rows import FORECASTS, Rows

FORECAST_EVERY = 17  # predictions; a prime, so that it keeps in step with no schedule
_DIGITS = 3  # of a horizon, and of a band's width


def chosen_forecasts(prediction: Prediction) -> list[float]:
    """The numbers of its shortest, middle and longest forecasts."""
    count = len(prediction.forecast)
    chosen = (prediction.forecast[place] for place in {0, count // 2, count - 1} if count)
    return [number for each in chosen for number in (each.time, each.horizon, each.mean, each.lo, each.hi)]


def as_forecast_rows(numbers: Vector) -> Rows:
    """Without the digits that say nothing, which would not compress."""
    table = numbers.reshape(-1, len(FORECASTS))
    time, horizon, mean, lo, hi = table[np.isfinite(table).all(axis=1)].T
    times = _rounded(time, np.minimum(horizon, 100.0)), _rounded(horizon, horizon)
    return dict(zip(FORECASTS, (*times, *(_rounded(each, hi - lo) for each in (mean, lo, hi))), strict=True))


def _rounded(column: Vector, sizes: Vector) -> Vector:
    scale = 10.0 ** np.clip(_DIGITS - 1 - np.floor(np.log10(np.maximum(sizes, 1e-100))), 0, None)
    return np.asarray(np.rint(column * scale) / scale)
