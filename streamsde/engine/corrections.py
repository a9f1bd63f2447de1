"""Corrections in hindsight: what a new reading shows about earlier ones, as edits of the sensor's past."""

import math
from collections.abc import Callable

import numpy as np

from streamsde.engine.admission import ERROR_CODES, FEW, Admission
from streamsde.engine.bad_runs import BadRuns
from streamsde.engine.learner import Learner
from streamsde.engine.messages import Fate
from streamsde.engine.opening import OPENING, garbage_in
from streamsde.engine.repeats import Repeats


class Corrections:
    """`recount` moves so many readings from `learned` to their true fate."""

    def __init__(self, learner: Learner, repeats: Repeats, recount: Callable[[int, Fate], None]) -> None:
        self.learner, self.repeats, self._recount = learner, repeats, recount
        self.bad_runs = BadRuns()

    def clock_set_back(self, admission: Admission, before: float, time: float) -> None:
        """The clock had run ahead to `before`. A few readings are lost; more are moved to end just before `time`."""
        past, after = self.learner.past, admission.wrong_after
        if np.sum(past.times[: past.size] > after) <= FEW:
            self._unlearn_from(math.nextafter(after, math.inf), "bad_time")
        else:
            self.learner.shift(time - admission.gap - max(before, past.end), after)
        self.bad_runs.run = None
        self.repeats.stop()
        self.learner.tracker.restart()  # in case no rebuild follows

    def clock_set_forward(self, admission: Admission, time: float) -> None:
        """The clock's last step back is undone."""
        self.learner.shift(time - admission.gap - self.learner.past.end, -math.inf)
        self.repeats.stop()

    def follow_bad_run(self, time: float, value: float) -> None:
        """Unlearn the run under way, once it proves to be a fault or the signal is back."""
        if run := self.bad_runs.run:
            was_fault = run.is_fault
            if self.bad_runs.follow(time, value) == "returned" or run.is_fault:
                self._unlearn_from(run.start, "outlier")
            if was_fault or run.is_fault:
                self.repeats.stop()  # an error value fills no silence in hindsight

    def note_outlier(self, time: float, value: float) -> None:
        if not self.bad_runs.run:
            self.bad_runs.begin(time, value, self.learner.past)
        if value == 0 or value in ERROR_CODES:
            self.learner.tracker.postprocessor.gate.lean = 0.0

    def review_opening(self) -> None:
        past = self.learner.past
        if past.size <= OPENING and (garbage := garbage_in(past.values[: past.size].tolist())):
            self.learner.unlearn(garbage)
            self._recount(len(garbage), "outlier")

    def _unlearn_from(self, time: float, fate: Fate) -> None:
        known = self.learner.known
        if self.learner.unlearn_from(time):
            self._recount(known - self.learner.known, fate)
            self.learner.tracker.restart()  # in case no rebuild follows
            self.repeats.stop()
