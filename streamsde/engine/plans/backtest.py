"""How an estimator's bands would have held in the recent past, had it been told the inputs that came.

The corrections of live forecasts do not apply to a plan: those cover the inputs' own surprises too.
"""

import copy
import math
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri, stdtrit

from streamsde.arrays import Matrix, Vector
from streamsde.engine.past import Past
from streamsde.estimators.contract import Estimator
from streamsde.estimators.plans import forecast_plan

# Leads, in readings, share a factor up to each of these. Forecasts start at 32 readings of the past; the longer ones
# overlap, so only every second or fourth start is followed that far.
_LAST_LEADS = np.array([1, 4, 16, 64, 256, 1024])
_EVERY = np.array([1, 1, 1, 1, 2, 4])
_STARTS = 32
_READINGS = 2048
_FEWEST_READINGS, _FEWEST_STARTS = 100, 4
LEADS = np.sqrt(_LAST_LEADS * np.r_[1, _LAST_LEADS[:-1] + 1])  # the middle of each group


def band_factors(estimator: Estimator, past: Past, level: float, groups: int) -> Vector:
    """The factor that makes bands hold, at each of the first `groups` of `LEADS`; fewer if the past is short."""
    errors = list(_errors(estimator, past, level, groups))
    factors = []
    for first, end in zip(np.r_[0, _LAST_LEADS], _LAST_LEADS[:groups], strict=False):
        scored = [rows for each in errors if len(rows := each[first:end][np.isfinite(each[first:end, 0])])]
        if len(scored) < _FEWEST_STARTS:
            break
        factors.append(_factor(np.concatenate(scored), len(scored), level))
    return np.array(factors)


def _errors(estimator: Estimator, past: Past, level: float, groups: int) -> Iterator[Matrix]:
    """For each start, a row for each lead: the error in sds, and in half-widths of the band."""
    first = max(past.size - _READINGS, len(past.counts))
    times, values, inputs, _ = (column[first:] for column in past.entries())
    if len(times) < _FEWEST_READINGS:
        return
    run_ends = np.r_[np.searchsorted(times, past.restarts), len(times)]
    starts = np.linspace(len(times) / 8, len(times) - 2, _STARTS).astype(int).tolist()
    follower, restarts = copy.deepcopy(estimator), {0, *run_ends.tolist()}
    follower.learning = False
    for row in range(starts[-1] + 1):
        if row in restarts:
            follower.restart()
        follower.predict(times.item(row), inputs[row])
        follower.update(values.item(row))
        if row in starts:
            leads = _LAST_LEADS[:groups][starts.index(row) % _EVERY[:groups] == 0].max()
            ahead = slice(row + 1, min(row + 1 + leads, run_ends[run_ends > row].min()))
            if ahead.stop > ahead.start:
                mean, sd, lo, hi = forecast_plan(follower, times[ahead], inputs[ahead], level).T
                error = values[ahead] - mean
                half_width = np.where(error > 0, hi - mean, mean - lo)
                usable = (sd > 0) & (half_width > 0)
                yield np.abs(error)[:, None] / np.where(usable, [sd, half_width], math.nan).T


def _factor(errors: Matrix, starts: int, level: float) -> float:
    """A fault within chance is left alone. Any other is mended, with room for having seen only so many forecasts."""
    factor = max(math.sqrt(np.mean(errors[:, 0] ** 2)), float(np.quantile(errors[:, 1], level)))
    chance = math.exp(1 / math.sqrt(2 * starts))  # one standard error of such a factor
    if factor == 0 or chance**-2 < factor < chance:
        return 1.0
    return float(factor * stdtrit(starts, 0.5 + level / 2) / ndtri(0.5 + level / 2))
