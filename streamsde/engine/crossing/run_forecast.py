"""The present run's forecast, kept between reviews, and the schedule of those reviews."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.engine.past import RECENT, Past
from streamsde.estimators.contract import Band
from streamsde.estimators.core.bands import mixed_band
from streamsde.estimators.runs import Outlook, look_ahead
from streamsde.estimators.runs.draws import LEVEL, PATHS
from streamsde.estimators.runs.shapes import AHEAD

_AGEING = 0.1  # a run is reviewed when it has grown older by this share
_QUIET = 64  # readings between looks for a run, while the signal stays within the range of as many
_SURPRISE = 1.5  # the noise's standard deviations, by which a reading must lie outside the run's band
_LOOK = 0.1  # the work of a look that finds no run, as a share of a review's
_LOAD = 60.0  # reviews in recent memory, past which they are spaced out
_LOAD_SECONDS = 2 * 86_400.0  # that memory ends after so long, or after `RECENT` readings
_NEAR_LEADS = (8.0, 32.0)  # intervals ahead, over which the run takes over from the estimator
_RATE_LEEWAY = 0.1  # of the run's rate
_INPUT_STEP = 0.3  # of an input's range


class RunForecast(Struct):
    """A review reads the past and takes about a millisecond. Until the next one, its forecast counts down."""

    credence: float  # zero while there is no run
    trust: float  # the weight of its forecast against the estimator's
    time: float = math.nan  # of the review
    usual_end: float  # this and the leads are in seconds from then
    rows: int
    leads: Vector
    bands: Matrix  # of a reading at each lead
    due: float  # the time of the next review
    readings: int  # since the last
    patience: int  # the most readings until the next
    lowest: float  # with no run, a reading outside these two is a surprise
    highest: float
    noise_sd: float
    workload: float  # recent reviews
    input_steps: Vector  # the change of each input that calls for a review
    _tail: int  # the paths that lie below the band

    def __init__(self, level: float, inputs: int) -> None:
        self.leads, self.bands, self.input_steps = np.zeros(len(AHEAD)), np.zeros((len(AHEAD), 4)), np.zeros(inputs)
        self._tail = int(PATHS * (1 - level) / 2)

    @kernel
    def is_due(self, past: Past) -> bool:
        """Call it for each reading that joins the past."""
        last = past.size - 1
        time, value = past.times[last], past.values[last]
        self.readings += 1
        if not time >= self.time:
            return True
        lowest, highest = self.lowest, self.highest
        if self.credence:
            for column in range(len(self.input_steps)):
                if abs(past.inputs[last, column] - past.inputs[last - 1, column]) > self.input_steps[column]:
                    return True
            _, _, lo, hi = self.band(time - self.time)
            lowest, highest = lo - _SURPRISE * self.noise_sd, hi + _SURPRISE * self.noise_sd
        excess = max(lowest - value, value - highest)
        if excess > 0 or time >= self.due or self.readings >= self.patience:
            haste = 4 if excess > highest - lowest else 1
            return haste * self.readings >= (self.workload * math.exp((self.time - time) / _LOAD_SECONDS) / _LOAD) ** 2
        return False

    def review(self, past: Past, is_direction: bool) -> Outlook | None:
        times, values, inputs = past.times[: past.size], past.values[: past.size], past.inputs[: past.size]
        outlook = None if is_direction else look_ahead(times, values)
        time, work = times.item(-1), 1.0 if outlook else _LOOK
        faded = self.readings / RECENT + (time - self.time) / _LOAD_SECONDS if time >= self.time else 0.0
        self.workload, self.time, self.readings = self.workload * math.exp(-faded) + work, time, 0
        if outlook and not self._follows_inputs(times, inputs, outlook.age):
            self._keep(outlook)
            return outlook
        recent = values[-_QUIET:]
        self.credence, self.due, self.patience = 0.0, math.inf, min(len(values) // 8, _QUIET)
        self.lowest, self.highest = recent.min(), recent.max()
        return None

    def _follows_inputs(self, times: Vector, inputs: Matrix, age: float) -> bool:
        """Whether a step in an input lies behind the run. The estimator knows those, unless this is the only one."""
        if not inputs.shape[1]:
            return False
        times, inputs = times[-RECENT:], inputs[-RECENT:]
        self.input_steps[:] = _INPUT_STEP * (np.fmax.reduce(inputs) - np.fmin.reduce(inputs))
        steps = times[-1] - times[1:][(np.abs(np.diff(inputs, axis=0)) > self.input_steps).any(axis=1)]
        return len(steps) > 0 and bool(steps[-1] < (1.5 if len(steps) > 1 else 0.75) * age)

    def _keep(self, outlook: Outlook) -> None:
        rows, readings = len(outlook.ahead), np.sort((outlook.paths + outlook.noise_sd * LEVEL[::-1]).T)
        lo, hi = readings[:, self._tail], readings[:, -1 - self._tail]
        middle = np.sort(outlook.paths.T)[:, 3 * PATHS // 8 : 5 * PATHS // 8].mean(axis=1)
        sd = (readings[:, -1 - PATHS // 10] - readings[:, PATHS // 10]) / 2.56  # as of a Gaussian with these deciles
        self.rows, self.leads[:rows] = rows, outlook.ahead
        self.bands[:rows] = np.column_stack([middle, sd, np.minimum(lo, middle), np.maximum(hi, middle)])
        self.credence, self.noise_sd, self.usual_end = outlook.credence, outlook.noise_sd, outlook.usual_end
        self.trust = outlook.credence * outlook.clarity
        self.due, self.patience = self.time + _AGEING * outlook.age, RECENT

    @kernel
    def _row_after(self, lead: float) -> int:
        """The leads are geometric."""
        steps = math.log(max(lead / self.leads[1], 0.5)) / math.log(self.leads[2] / self.leads[1])
        return min(2 + int(steps) if steps >= 0 else 1, self.rows - 1)

    @kernel
    def band(self, lead: float) -> Band:
        """At a lead from the review."""
        row = self._row_after(lead)
        a, b = self.bands[row - 1], self.bands[row]
        part = min((lead - self.leads[row - 1]) / (self.leads[row] - self.leads[row - 1]), 1.0)
        return mixed_band((a[0], a[1], a[2], a[3]), (b[0], b[1], b[2], b[3]), part)

    @kernel
    def agreed_rate(self, elapsed: float, estimated: float, interval: float) -> float:
        """The run's rate. Where single readings show the rate well, the estimator's fresher one may adjust it."""
        row = self._row_after(elapsed)
        rate = (self.bands[row, 0] - self.bands[row - 1, 0]) / (self.leads[row] - self.leads[row - 1])
        leeway = _RATE_LEEWAY * abs(rate) * min(abs(rate) * interval / self.noise_sd, 1.0)
        return min(max(estimated, rate - leeway), rate + leeway)

    @kernel
    def weight(self, elapsed: float, horizon: float, interval: float) -> float:
        """Of its forecast. The estimator is better a few readings ahead, and knows what usually follows a run."""
        if elapsed + horizon > min(self.usual_end, self.leads[self.rows - 1]):
            return 0.0
        return self.trust * min(max(horizon / interval - _NEAR_LEADS[0], 0.0) / (_NEAR_LEADS[1] - _NEAR_LEADS[0]), 1.0)
