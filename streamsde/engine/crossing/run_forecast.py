"""The present run's forecast, which counts down from one search of the past to the next."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.engine.crossing.limit import Limit
from streamsde.engine.crossing.schedule import Schedule
from streamsde.engine.input_plans import InputPlans
from streamsde.engine.past import RECENT, Past
from streamsde.estimators.contract import Band
from streamsde.estimators.core.bands import mixed_band
from streamsde.estimators.runs import FEWEST, Outlook, look_ahead
from streamsde.estimators.runs.draws import PATHS, resampled
from streamsde.estimators.runs.shapes import AHEAD, row_after

# The wait for the next search is a share of the run's age, or of the time to the nearest limit if that is shorter.
# It is the small share if that is several minutes. Otherwise it is those minutes, but at most the large share.
_SMALL_WAIT, _LARGE_WAIT = 0.05, 0.25
_INTERVALS, _MINUTES = (1.0, 10.0), (12.0, 3.5)  # the minutes are more for a fast sensor, whose readings must be cheap
_AT_THE_LIMIT = 0.1  # of the run's age; any nearer limit counts as this far

_IN_SIGHT = 0.2  # the chance of passing a limit
_SURPRISE = 1.5  # the noise's standard deviations, by which a reading must lie outside the run's band
_NEAR_READINGS, _NEAR_SHARE = 16, 0.1  # the run begins to take over from the estimator so far ahead, and of its age
_BEFORE_LIMIT = 0.25  # of the time to a limit, by which it has taken over in any case
_FAR_AGES = 10.0  # and hands back from so many ages ahead, unless earlier runs show the way
_SURE = (1.5, 2.5)  # standard deviations of travel, over which it takes over; a vaguer forecast is no better
_RATE_LEEWAY = 0.1  # of the run's rate
_INPUT_STEP = 0.3  # of an input's range


class RunForecast(Struct):
    """Its leads are in seconds from the search, at `schedule.time`."""

    schedule: Schedule
    credence: float  # zero while there is no run
    trust: float  # the most weight that its forecast has against the estimator's, with no limit at stake
    trusted_for: float
    planned_step: float  # the lead at which an input's plan ends the run
    soon: float  # an early estimate of the lead at which it passes a limit
    age: float
    noise_sd: float
    bands: Matrix  # of a reading, at each lead of `AHEAD` times the age
    input_steps: Vector  # the change of each input that calls for a search
    _tail: int  # the paths that lie below the band

    def __init__(self, level: float, inputs: int) -> None:
        self.schedule, self.bands, self.input_steps = Schedule(), np.zeros((len(AHEAD), 4)), np.zeros(inputs)
        self._tail = int(PATHS * (1 - level) / 2)

    @kernel
    def is_due(self, past: Past, warned: bool) -> bool:
        """Call it for each reading that joins the past."""
        last, schedule = past.size - 1, self.schedule
        lowest, highest, stepped = schedule.lowest, schedule.highest, False
        if self.credence:
            _, _, lo, hi = self.band(past.times[last] - schedule.time)
            lowest, highest = lo - _SURPRISE * self.noise_sd, hi + _SURPRISE * self.noise_sd
            for column in range(len(self.input_steps)):
                stepped |= abs(past.inputs[last, column] - past.inputs[last - 1, column]) > self.input_steps[column]
        return schedule.is_due(past, lowest, highest, warned and not schedule.matters) or stepped

    def search(self, past: Past, limits: list[Limit], plans: InputPlans, warned: bool) -> None:
        """Find a run toward any of the limits, and when it will pass each."""
        times, values, inputs = past.times[: past.size], past.values[: past.size], past.inputs[: past.size]
        outlook = look_ahead(times, values, {limit.sign for limit in limits}, warned) if limits else None
        if outlook and not self._follows_inputs(times, inputs, outlook.age):
            weights = [limit.follow_run(outlook) for limit in limits]
            passages = [limit.on_run for limit in limits if limit.margin_of(values[-1:]) > 0]
            self.planned_step = plans.next_step(past.end, self.input_steps)
            if self.planned_step >= min((each.time_of(0.5) for each in passages), default=math.inf):
                self._follow(outlook, weights)
                self.soon = min((each.time_of(_IN_SIGHT) for each in passages), default=math.inf)
                wait = _wait(self.soon, outlook, (past.end - times.item(-FEWEST)) / (FEWEST - 1))
                self.schedule.note_run(past.end, wait, matters=self.soon < math.inf or outlook.is_new)
                return
        self.credence = 0.0
        self.schedule.note_no_run(times, values)

    def _follows_inputs(self, times: Vector, inputs: Matrix, age: float) -> bool:
        """Whether a step in an input lies behind the run. The estimator knows those, unless this is the only one."""
        if not inputs.shape[1]:
            return False
        times, inputs = times[-RECENT:], inputs[-RECENT:]
        self.input_steps[:] = _INPUT_STEP * (np.fmax.reduce(inputs) - np.fmin.reduce(inputs))
        steps = times[-1] - times[1:][(np.abs(np.diff(inputs, axis=0)) > self.input_steps).any(axis=1)]
        return len(steps) > 0 and bool(steps[-1] < (1.5 if len(steps) > 1 else 0.75) * age)

    def _follow(self, outlook: Outlook, weights: list[Vector]) -> None:
        """Make bands of the paths, weighted as for the limits that they may pass.

        The centre is the mean of their middle quarter, and the sd that of a Gaussian with their deciles.
        """
        self.credence, self.trust = outlook.credence, outlook.credence * outlook.clarity
        self.age, self.noise_sd = outlook.age, outlook.noise_sd
        self.trusted_for = outlook.usual_end if outlook.usual_end < math.inf else _FAR_AGES * outlook.age
        uneven = [each for each in weights if np.ptp(each)] or weights
        chosen = resampled(np.log(uneven).mean(axis=0), PATHS)
        paths, readings = np.sort(outlook.paths[chosen].T), np.sort(outlook.readings[chosen].T)
        centre = paths[:, 3 * PATHS // 8 : 5 * PATHS // 8].mean(axis=1)
        sd = np.maximum((readings[:, -1 - PATHS // 10] - readings[:, PATHS // 10]) / 2.56, outlook.noise_sd)
        lo, hi = np.minimum(readings[:, self._tail], centre), np.maximum(readings[:, -1 - self._tail], centre)
        self.bands[:] = np.column_stack([centre, sd, lo, hi])

    @kernel
    def band(self, lead: float) -> Band:
        row, part = row_after(lead / self.age)
        a, b = self.bands[row - 1], self.bands[row]
        return mixed_band((a[0], a[1], a[2], a[3]), (b[0], b[1], b[2], b[3]), part)

    @kernel
    def agreed_rate(self, elapsed: float, estimated: float, interval: float) -> float:
        """The run's rate. Where single readings show the rate well, the estimator's fresher one may adjust it."""
        span = max(interval, AHEAD[1] * self.age)
        rate = (self.band(elapsed + span)[0] - self.band(elapsed)[0]) / span
        leeway = _RATE_LEEWAY * abs(rate) * min(abs(rate) * interval / self.noise_sd, 1.0)
        return min(max(estimated, rate - leeway), rate + leeway)

    @kernel
    def _near(self, interval: float) -> float:
        """The lead up to which the estimator is the better judge."""
        return max(_NEAR_READINGS * interval, _NEAR_SHARE * self.age)

    @kernel
    def takeover(self, elapsed: float, horizon: float, interval: float) -> float:
        """The weight of its forecast if it is foreseen to pass a limit. It rises evenly to 1, well before that."""
        full = min(self._near(interval), _BEFORE_LIMIT * (self.soon - elapsed))
        return max((8 * horizon / full - 1) / 7, 0.0) if horizon < full else 1.0

    @kernel
    def weight(self, elapsed: float, horizon: float, interval: float) -> float:
        """Of its forecast otherwise. The estimator is better a few readings ahead, and knows what follows a run."""
        near = self._near(interval)
        if not (self.trust and near < horizon < self.trusted_for - elapsed):
            return 0.0
        mean, sd, _, _ = self.band(elapsed + horizon)
        sureness = (abs(mean - self.bands[0, 0]) / sd - _SURE[0]) / (_SURE[1] - _SURE[0])
        return float(self.trust * min((horizon / near - 1) / 2, 1.0) * min(max(sureness, 0.0), 1.0))


def _wait(soon: float, outlook: Outlook, interval: float) -> float:
    """Until the next search. `soon` is an early estimate of the time to the nearest limit."""
    length = max(outlook.age, outlook.usual_end / 2) if outlook.usual_end < math.inf else outlook.age
    scale = min(max(2 * soon, _AT_THE_LIMIT * length), length)
    small = _SMALL_WAIT if soon < _FAR_AGES * length else _LARGE_WAIT / 2
    return min(max(small * scale, 60 * float(np.interp(interval, _INTERVALS, _MINUTES))), _LARGE_WAIT * scale)
