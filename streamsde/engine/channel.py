"""One sensor's readings, from their admission to their messages."""

import math
from dataclasses import asdict
from itertools import compress

import msgspec
import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import State
from streamsde.engine.admission import LARGEST, Admission
from streamsde.engine.alarms.channel import ChannelAlarms
from streamsde.engine.bad_runs import BadRuns
from streamsde.engine.corrections import Corrections
from streamsde.engine.crossing import Foresight
from streamsde.engine.health import WARM, Problem, SensorHealth, oddities, progress
from streamsde.engine.learner import Learner
from streamsde.engine.messages import FATES, Fate, Forecast, Health, Prediction, Status
from streamsde.engine.opening import OPENING
from streamsde.engine.options import Options
from streamsde.engine.past import Past
from streamsde.engine.planned_crossings import planned_eta
from streamsde.engine.repeats import Repeats
from streamsde.estimators.contract import Estimator


class Channel:
    """`update` is `admit` and then `learn`. Between the two, a caller may work through a rebuild in slices."""

    def __init__(self, name: str, learner: Learner, options: Options, input_names: tuple[str, ...]) -> None:
        self.name, self.learner, self.options, self.input_names = name, learner, options, input_names
        self.inputs = learner.plans.present  # at the last usable reading
        self._repeats = Repeats()
        self._corrections = Corrections(learner, self._repeats, self._recount)
        self.foresight = Foresight(options, len(input_names))
        self.alarms = ChannelAlarms(name, options, self)
        self._begin()

    def _begin(self) -> None:
        self.seq = 0
        self.counts: dict[str, int] = dict.fromkeys(("received", *FATES), 0)
        self.inputs[:] = math.nan
        self._admission, self.health, self._concern = Admission(), SensorHealth(), ""
        self._admission.limit_to(self.options.range)
        self._repeats.stop()
        self._corrections.bad_runs.run = None

    @property
    def estimator(self) -> Estimator:
        self.learner.finish_rebuild()
        return self.learner.tracker.estimator

    @property
    def past(self) -> Past:
        return self.learner.past

    @property
    def time(self) -> float:
        """Of the last usable reading; −∞ before the first."""
        return self._admission.time

    @property
    def fault(self) -> str:
        """Why the sensor's readings are not the signal's, while it sits on an error value or is stuck."""
        run = self._corrections.bad_runs.run
        if run and run.is_fault:
            return f"the sensor leapt from {run.level:g} to exactly {run.last:g}"
        return self.health.stuck_reason

    @property
    def heard(self) -> float:
        return self.health.heard

    def stale_at(self) -> float:
        return self.health.stale_at(self.learner.tracker.postprocessor.interval, self.options)

    def problem(self, now: float) -> Problem | None:
        """Why the sensor is dead, stuck or faulty at that time by the receiver's clock. It changes nothing."""
        problem = self.health.problem(now, self.learner.tracker.postprocessor.interval, self.options)
        return problem or (Problem("fault", self.fault) if self.fault else None)

    def failure(self, now: float) -> str:
        return problem.reason if (problem := self.problem(now)) else ""

    def note_availability(self, now: float, offline: str) -> None:
        """Take the device's own word: why it counts as offline, or nothing."""
        self.health.note_availability(now, offline)
        if offline:
            self._repeats.stop()
            self.alarms.fail(self.alarms.device_time(now), self.failure(now))

    def update(self, time: float, value: float, inputs: Vector, arrival: float = math.nan) -> Prediction | None:
        """Count a reading and, if it is usable, learn it. `arrival` is given for readings from the network."""
        return self.learn(time, value, inputs, arrival) if self.admit(time, value, inputs, arrival) else None

    def admit(self, time: float, value: float, inputs: Vector, arrival: float = math.nan) -> bool:
        """Whether a reading is the next one to predict. If it shows earlier ones to be wrong, a rebuild begins."""
        admission, learner = self._admission, self.learner
        before = admission.time
        verdict = admission.admit(time, value, arrival)
        if verdict == "set_back":
            self._corrections.clock_set_back(self._admission, before, time)
        elif verdict == "set_forward":
            self._corrections.clock_set_forward(admission, time)
        elif verdict == "late" and learner.take_late(time, value, _usable_inputs(inputs)):
            self.counts["received"] += 1
            self.counts["learned"] += 1
            return False
        elif verdict:
            self.count(verdict)
            if verdict == "out_of_range":
                self.health.refused = value
            if verdict in ("missing", "out_of_range"):
                self.alarms.refused_reading(time)
            return False
        self.health.stuck.add(time, value, learner.past)
        self._corrections.follow_bad_run(time, value)
        if learner.outdated:
            learner.prepare()
        return True

    def learn(self, time: float, value: float, inputs: Vector, arrival: float = math.nan) -> Prediction:
        """Predict and learn the reading just admitted."""
        try:
            if self.options.on_change:
                self._repeat_before_change(time, value)
        finally:
            self.alarms.before_reading(time)
            self.health.note_usable(arrival if arrival > 0 else time)
        try:
            prediction = self._learn(time, value, inputs)
            if self.learner.plans.version:
                self._warn_of_plans(prediction)
            return prediction
        finally:  # even if the model raises
            run = self._corrections.bad_runs.run
            self.alarms.after_reading(time, value, suspect=run is not None or self.health.stuck.is_stuck)
            if not (run and run.is_error_code):
                self.alarms.read(time, value)

    def _warn_of_plans(self, prediction: Prediction) -> None:
        for name, threshold in self.options.thresholds.items():
            eta = planned_eta(
                self.learner.tracker, threshold, prediction.thresholds[name], self.foresight.run.input_steps
            )
            self.alarms.expect(name, eta)

    def _learn(self, time: float, value: float, inputs: Vector) -> Prediction:
        prediction = self._predict(time, value, inputs, self.seq + 1)
        self.seq += 1
        self.counts["received"] += 1
        self.counts["outlier" if prediction.outlier else "learned"] += 1
        if prediction.outlier:
            self._corrections.note_outlier(time, value)
        elif self.learner.known <= OPENING:
            self._corrections.review_opening()
        return prediction

    def count(self, fate: Fate) -> None:
        """Count a reading that is not learned."""
        self.counts["received"] += 1
        self.counts[fate] += 1
        self.health.note_unusable(fate)

    def remember(self, times: Vector, values: Vector, inputs: Matrix, counts: Vector) -> None:
        """Take usable, recorded readings as the truth for their span of time, without counting or predicting them.

        They are in the form of `Past.entries`. A rebuild then begins, as it may after `admit`.
        """
        self.learner.remember(times, values, _usable_inputs(inputs), counts)
        if times[-1] > self._admission.time:
            self._admission.time, self._admission.value = times.item(-1), values.item(-1)
            self._repeats.stop()
        self.learner.prepare(at_any_cost=True)
        self.alarms.catch_up(self.past)

    def set_back(self, time: float) -> None:
        """Go on from an earlier time, since the device's clock has been put right."""
        if time < (before := self._admission.time):
            self._admission.set_back(time)
            self._corrections.clock_set_back(self._admission, before, time)

    def _recount(self, count: int, fate: Fate) -> None:
        count = min(count, self.counts["learned"])
        self.counts["learned"] -= count
        self.counts[fate] += count

    def _predict(self, time: float, value: float, inputs: Vector, seq: int) -> Prediction:
        learner, concern = self.learner, ""
        fault = self.fault if self._corrections.bad_runs.run or self.health.stuck.is_stuck else ""
        if self.input_names:
            self.inputs[:] = inputs
            if not math.hypot(*inputs.tolist()) < LARGEST:
                concern = self._unknown_inputs()
        outcome = learner.hold(time) if fault else learner.step(time, value, self.inputs)
        mean, sd, lo, hi, outlier, estimate, estimate_sd, rate = outcome
        if not fault:
            states = [limit.facts.state for limit in self.alarms.limits]
            rate = self.foresight.step(learner.tracker, learner.past, estimate, rate, not outlier, states)
        elif self.foresight.edits != learner.past.edits:  # its answers followed from readings since unlearned
            self.foresight.step(learner.tracker, learner.past, estimate, rate, True, ())
        postprocessor = learner.tracker.postprocessor
        if learner.tracker.recovering:
            concern = "the model diverged and was reset"
        elif not concern and postprocessor.recent_misses > 1.2 - self.options.level:
            concern = "many recent readings fell outside their bands; the signal's behaviour has changed"
        self._concern = concern
        status: Health = "warming" if learner.known < WARM else "degraded" if concern else "ok"
        if fault:
            status, concern = "fault", fault
            if value == 0 and not postprocessor.unwrapper.is_reset(value):  # a machine may truly have stopped
                estimate = rate = 0.0
        forecasts = [Forecast(*row) for row in postprocessor.forecasts.tolist() if row[0] > 0]
        return Prediction(
            self.name, seq, time, value, status, mean, sd, lo, hi, outlier,
            estimate, estimate_sd, rate, forecasts, self.foresight.crossings(), concern,
        )  # fmt: skip

    def bands_at(self, leads: Vector) -> Matrix:
        """Rows of mean, sd, low and high, as they would be published if these rising leads were among the horizons."""
        tracker, bands = self.learner.tracker, np.zeros((len(leads), 4))
        tracker.forecast(leads, bands)
        tracker.postprocessor.correct(leads, bands)
        self.foresight.follow_run(tracker.postprocessor, leads, bands)
        return bands

    def _unknown_inputs(self) -> str:
        self.inputs[:] = _usable_inputs(self.inputs)
        unknown = np.isnan(self.inputs)
        return f"no value for the input {', '.join(compress(self.input_names, unknown))}" if unknown.any() else ""

    def repeat_due(self, now: float) -> bool:
        """Whether a sensor that reports on change has been silent for long enough to repeat its value."""
        silent = self.options.on_change and self.health.value_stands
        return silent and self._repeats.count_before(self._silent_until(now)) > 0

    def repeat(self, now: float) -> Prediction | None:
        """Take the silence as unchanged readings, and give the last one's prediction."""
        if not self.repeat_due(now):
            return None
        self.seq += 1
        return self._repeat_until(self._silent_until(now))

    def _silent_until(self, now: float) -> float:
        """The device's time, less an interval in which a reading may still be on its way."""
        silence = min(now, self.stale_at()) - self.health.heard
        return self.time + silence - self._repeats.pace

    def _repeat_until(self, time: float) -> Prediction | None:
        prediction, value = None, self._repeats.value
        for moment in self._repeats.until(time):
            if (run := self._corrections.bad_runs.run) and run.last == value:
                self._corrections.bad_runs.follow(moment, value)
            if not (run and run.is_error_code):
                self.alarms.repeat(moment, value)
            prediction = self._predict(moment, value, self.inputs, self.seq)
        return prediction

    def _repeat_before_change(self, time: float, value: float) -> None:
        if time < self._repeats.time:  # the change was on its way while its silence was being filled
            self.learner.finish_rebuild()
            self.past.remove_from(time)
            self.learner.tracker.restart()
        elif self.health.value_stands:
            self._repeat_until(min(time, self._repeats.changed + self.stale_at() - self.health.heard))
        self._repeats.note_reading(time, value)

    def status(self, now: float, model: State | None = None) -> Status:
        """`model` is an earlier description of the estimator, to save the cost of a new one."""
        estimator, postprocessor = self.learner.tracker.estimator, self.learner.tracker.postprocessor
        expected, forecasts = postprocessor.next_reading.scores.accuracy(0.0), postprocessor.accuracies()
        alarm = self.problem(now) or self.health.waiting()
        health, reason = alarm or progress(self.learner.known, self._concern, forecasts, self.options.level)
        if not alarm:
            remarks = oddities(self.time, self.health.stuck.since, self.health.heard, postprocessor.interval)
            reason = "; ".join([reason, *remarks])
        return Status(
            stream=self.name,
            status=health,
            reason=reason,
            time=self.time if math.isfinite(self.time) else math.nan,
            value=self._admission.value,
            interval=postprocessor.interval,
            level=self.options.level,
            scored=expected.scored,
            coverage=expected.coverage,
            skill=expected.skill,
            rmse=expected.rmse,
            forecasts=forecasts,
            counts=dict(self.counts),
            model=estimator.describe() if model is None else model,
        )

    def restart(self) -> None:
        """Begin a new run with the dynamics and corrections of the last."""
        self._begin()
        self.alarms.restart()
        self.learner.restart()
        self.foresight.restart()
        self.learner.tracker.postprocessor.clear_scores()

    def dump(self) -> State:
        """Named facts, which every later release reads, and the learner's own dump."""
        return {
            "seq": self.seq,
            "counts": dict(self.counts),
            "inputs": dict(zip(self.input_names, self.inputs.tolist(), strict=True)),
            "concern": self._concern,
            "admission": asdict(self._admission),
            "repeats": asdict(self._repeats),
            "bad_runs": asdict(self._corrections.bad_runs),
            "health": asdict(self.health),
            "alarms": self.alarms.dump(),
            "foresight": self.foresight.dump(),
            "learner": self.learner.dump(),
        }

    def load(self, state: State, same_model: bool = True) -> None:
        """A fact that an earlier release did not store takes its default."""
        self.seq, self._concern = state["seq"], state["concern"]
        self.counts = dict.fromkeys(self.counts, 0) | state["counts"]
        self.inputs[:] = [state["inputs"].get(name, math.nan) for name in self.input_names]
        self._admission = msgspec.convert(state["admission"], Admission)
        self._admission.limit_to(self.options.range)
        self._repeats = self._corrections.repeats = msgspec.convert(state["repeats"], Repeats)
        self._corrections.bad_runs = msgspec.convert(state["bad_runs"], BadRuns)
        self.health = msgspec.convert(state["health"], SensorHealth)
        self.foresight.load(state.get("foresight") or {})
        columns = {name: column for column, name in enumerate(state["inputs"])}
        self.learner.load(state["learner"], same_model, [columns.get(name) for name in self.input_names])
        self.alarms.load(state.get("alarms", {}), self.past)


def _usable_inputs(inputs: Vector) -> Vector:
    return np.where(np.abs(inputs) < LARGEST, inputs, math.nan)
