"""The present run's forecast, which counts down from one review of the past to the next."""

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.engine.crossing.schedule import Schedule
from streamsde.engine.past import RECENT, Past
from streamsde.estimators.contract import Band
from streamsde.estimators.core.bands import mixed_band
from streamsde.estimators.runs import Outlook, look_ahead
from streamsde.estimators.runs.draws import PATHS
from streamsde.estimators.runs.shapes import AHEAD, row_after

_AGEING, _IDLE_AGEING = 0.12, 0.4  # a run is reviewed when it is older by this share; later, if nothing hangs on it
_SURPRISE = 1.5  # the noise's standard deviations, by which a reading must lie outside the run's band
_NEAR_READINGS, _NEAR_SHARE = 16, 0.1  # the run begins to take over from the estimator so far ahead, and of its age
_SURE = (1.5, 2.5)  # standard deviations of travel, over which it does so; a vaguer forecast is no better
_RATE_LEEWAY = 0.1  # of the run's rate
_INPUT_STEP = 0.3  # of an input's range


class RunForecast(Struct):
    """Its leads are in seconds from the review, at `schedule.time`."""

    schedule: Schedule
    credence: float  # zero while there is no run
    trust: float  # the most weight that its forecast has against the estimator's, with no limit at stake
    age: float
    usual_end: float
    noise_sd: float
    rows: int
    bands: Matrix  # of a reading, at each lead of `AHEAD` times the age
    input_steps: Vector  # the change of each input that calls for a review
    _tail: int  # the paths that lie below the band

    def __init__(self, level: float, inputs: int) -> None:
        self.schedule, self.bands, self.input_steps = Schedule(), np.zeros((len(AHEAD), 4)), np.zeros(inputs)
        self._tail = int(PATHS * (1 - level) / 2)

    @kernel
    def is_due(self, past: Past) -> bool:
        """Call it for each reading that joins the past."""
        last, schedule = past.size - 1, self.schedule
        lowest, highest, stepped = schedule.lowest, schedule.highest, False
        if self.credence:
            _, _, lo, hi = self.band(past.times[last] - schedule.time)
            lowest, highest = lo - _SURPRISE * self.noise_sd, hi + _SURPRISE * self.noise_sd
            for column, step in enumerate(self.input_steps):
                stepped |= abs(past.inputs[last, column] - past.inputs[last - 1, column]) > step
        return schedule.is_due(past.times[last], past.values[last], lowest, highest) or stepped

    def review(self, past: Past, is_direction: bool) -> Outlook | None:
        times, values, inputs = past.times[: past.size], past.values[: past.size], past.inputs[: past.size]
        outlook = None if is_direction else look_ahead(times, values)
        if outlook is None or self._follows_inputs(times, inputs, outlook.age):
            self.credence = 0.0
            self.schedule.note_look(past.end, values)
            return None
        self.credence, self.trust, self.age = outlook.credence, outlook.credence * outlook.clarity, outlook.age
        self.noise_sd, self.usual_end, self.rows = outlook.noise_sd, outlook.usual_end, len(outlook.ahead)
        self.bands[: self.rows] = self._bands_of(outlook)
        idle = not self.trust and self.credence == 1
        self.schedule.note_review(past.end, (_IDLE_AGEING if idle else _AGEING) * self.age)
        return outlook

    def review_within(self, seconds: float) -> None:
        """For a limit that the run may meet."""
        self.schedule.due = min(self.schedule.due, self.schedule.time + min(seconds, _AGEING * self.age))

    def _follows_inputs(self, times: Vector, inputs: Matrix, age: float) -> bool:
        """Whether a step in an input lies behind the run. The estimator knows those, unless this is the only one."""
        if not inputs.shape[1]:
            return False
        times, inputs = times[-RECENT:], inputs[-RECENT:]
        self.input_steps[:] = _INPUT_STEP * (np.fmax.reduce(inputs) - np.fmin.reduce(inputs))
        steps = times[-1] - times[1:][(np.abs(np.diff(inputs, axis=0)) > self.input_steps).any(axis=1)]
        return len(steps) > 0 and bool(steps[-1] < (1.5 if len(steps) > 1 else 0.75) * age)

    def _bands_of(self, outlook: Outlook) -> Matrix:
        """The centre is the mean of the paths' middle quarter, and the sd that of a Gaussian with their deciles."""
        readings = np.sort(outlook.readings.T)
        centre = np.sort(outlook.paths.T)[:, 3 * PATHS // 8 : 5 * PATHS // 8].mean(axis=1)
        sd = np.maximum((readings[:, -1 - PATHS // 10] - readings[:, PATHS // 10]) / 2.56, outlook.noise_sd)
        lo, hi = np.minimum(readings[:, self._tail], centre), np.maximum(readings[:, -1 - self._tail], centre)
        return np.column_stack([centre, sd, lo, hi])

    @kernel
    def band(self, lead: float) -> Band:
        row, part = row_after(lead / self.age, self.rows)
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
    def weight(self, elapsed: float, horizon: float, interval: float) -> float:
        """Of its forecast. The estimator is better a few readings ahead, and knows what usually follows a run."""
        near = max(_NEAR_READINGS * interval, _NEAR_SHARE * self.age)
        if not (self.trust and near < horizon < min(self.usual_end, AHEAD[self.rows - 1] * self.age) - elapsed):
            return 0.0
        mean, sd, _, _ = self.band(elapsed + horizon)
        sureness = (abs(mean - self.bands[0, 0]) / sd - _SURE[0]) / (_SURE[1] - _SURE[0])
        return float(self.trust * min((horizon / near - 1) / 2, 1.0) * min(max(sureness, 0.0), 1.0))
