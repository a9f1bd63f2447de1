"""All that the members of one time scale know of their stream."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.auto import tuning
from streamsde.estimators.auto.inputs import InputActivity
from streamsde.estimators.auto.periodicity import Periodicity
from streamsde.estimators.core.delay import VALUE, DelayLine
from streamsde.estimators.core.grid import LONG_GAP
from streamsde.estimators.core.moments import updated_moments

_TINY = 1e-200  # of a variance


class Reading(Struct):
    """The reading at hand, at its own time rather than on the grid."""

    time: float = math.nan
    value: float = math.nan  # the last reading's, until this one has come
    inputs: Vector
    lateness: float  # of the last reading, in steps after the newest
    count: int  # rises by one with each reading, and by one more at a restart


class History(Struct):
    """A delay line, with the statistics of it that several members need."""

    learning: bool = True
    line: DelayLine
    reading: Reading
    periodicity: Periodicity
    activity: InputActivity
    position: int = -2 * LONG_GAP  # of the newest step on this scale's grid
    interval: float = 1.0  # seconds
    largest_change: Vector  # over each lead
    frame: int  # rises when the rows have moved so far that members should standardise them anew, and learn again
    moments: Matrix  # of each row: its running mean and variance, and those at the last new frame
    frame_credit: float = tuning.FRAME_CREDIT
    wants_refit: bool  # set by a member
    repeats: int  # of the newest value
    longest_repeats: float  # of earlier values
    quick_square: float  # running means of the squared error
    slow_square: float

    def __init__(self, length: int, cycle_lags: int, inputs: int) -> None:
        self.line, self.reading = DelayLine(length, inputs, tuning.LEADS), Reading(inputs=np.zeros(inputs))
        self.periodicity, self.activity = Periodicity(cycle_lags), InputActivity(inputs)
        self.largest_change, self.moments = np.zeros(tuning.LEADS), np.zeros((1 + inputs, 4))

    @kernel
    def add(self, value: float, error: float, continues: bool) -> None:
        """Add a step with the reading's inputs. `error` is that of its prediction, or NaN if it is not a target."""
        line, inputs, is_target = self.line, self.reading.inputs, math.isfinite(error)
        if value != line.latest[VALUE] and is_target:
            self.longest_repeats = max(self.repeats, tuning.FLAT_FADING * self.longest_repeats)
        self.activity.add(line, inputs, is_target)
        self.repeats = self.repeats + 1 if value == line.latest[VALUE] and self.activity.since_switch else 0
        weight = self._weight(error) if is_target and self.repeats < tuning.STUCK else 0.0
        line.add(value, inputs, weight, continues)
        if weight > 0:
            for lead in range(1, tuning.LEADS + 1):
                span = min(lead, line.ages[line.now])
                change = abs(value - line.series[VALUE, line.now - span]) * lead / max(span, 1)
                self.largest_change[lead - 1] = max(self.largest_change[lead - 1], change)
            self.periodicity.learn(line)
            self._follow_frame()

    @kernel
    def _weight(self, error: float) -> float:
        """One over the step's standard deviation: less in a noisy stretch, and for a wild step."""
        variance = (self.quick_square + self.slow_square) / 2 + error**2 / tuning.WILD_ERROR
        if self.repeats == 0:  # a repeated value says little of the noise
            young = 2 / (self.line.targets + 2)
            self.quick_square += max(tuning.QUICK_NOISE_RATE, young) * (error**2 - self.quick_square)
            self.slow_square += max(tuning.SLOW_NOISE_RATE, young) * (error**2 - self.slow_square)
        return 1 / math.sqrt(variance) if variance > _TINY else 0.0

    @kernel
    def _follow_frame(self) -> None:
        line, moments, moved = self.line, self.moments, False
        rate = 1 / min(line.targets, tuning.FRAME_MEMORY)
        for row in range(len(moments)):
            mean, variance = updated_moments(moments[row, 0], moments[row, 1], line.latest[row], rate)
            moments[row, 0], moments[row, 1], frame_variance = mean, variance, moments[row, 3]
            shifted = (mean - moments[row, 2]) ** 2 > tuning.FRAME_SHIFT**2 * frame_variance
            alike = frame_variance / tuning.FRAME_STRETCH < variance < frame_variance * tuning.FRAME_STRETCH
            moved |= variance > _TINY and (shifted or not alike)
        self.frame_credit = min(self.frame_credit + tuning.FRAME_EARNING, tuning.FRAME_CREDIT)
        if moved and self.frame_credit >= line.now:
            self.frame, self.frame_credit = self.frame + 1, self.frame_credit - line.now
            for row in range(len(moments)):
                moments[row, 2], moments[row, 3] = moments[row, 0], moments[row, 1]

    @kernel
    def bounded(self, value: float, lead: int) -> float:
        """A forecast for `lead` steps ahead, kept within reach of the newest value."""
        newest, reach = self.line.latest[VALUE], tuning.BOLDEST_CHANGE * self.largest_change[lead - 1]
        return float(min(max(value, newest - reach), newest + reach))

    @kernel
    def liveliness(self) -> float:
        """Falls from 1 to 0 as the value stays the same for far longer than it used to."""
        return 1 / (1 + (self.repeats / (tuning.FLAT_RUN * self.longest_repeats + tuning.FLAT_MARGIN)) ** 4)
