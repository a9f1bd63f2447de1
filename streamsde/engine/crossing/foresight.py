"""A sensor's view past its estimator's: the run that it is on, and the time to each of its limits."""

import math
from collections.abc import Collection
from functools import cache

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import State, Struct, kernel
from streamsde.engine.crossing.far_bands import LEADS, FarBands
from streamsde.engine.crossing.limit import Limit, as_crossing
from streamsde.engine.crossing.run_forecast import RunForecast
from streamsde.engine.messages import Crossing
from streamsde.engine.options import Options
from streamsde.engine.past import RECENT, Past
from streamsde.engine.postprocessor import Postprocessor
from streamsde.engine.tracker import Tracker
from streamsde.estimators.core.bands import z_score
from streamsde.revision import source_revision

_UNSEEN = 0.1  # the chance that is given to a crossing in a time of which the past says nothing


def _forecasters(level: float, inputs: int) -> tuple[RunForecast, FarBands]:
    return RunForecast(level, inputs), FarBands(z_score(level))


_unused_forecasters = cache(_forecasters)  # sensors with no threshold never run theirs, and so share them


class Foresight(Struct):
    """Call `step` after each reading. It moves the postprocessor's forecasts toward the run's.

    A sensor with no threshold has nothing to foresee, and none of this is run or compiled for it.
    """

    run: RunForecast
    far: FarBands
    limits: list[Limit]
    time: float = math.nan  # of the last reading
    edits: int = -1  # the past's, when it was last read whole
    plans: int  # the version of the inputs' plans, likewise
    alarmed: bool  # the signal is past a limit, and this is no routine excursion

    def __init__(self, options: Options, inputs: int) -> None:
        self._level = options.level
        self.run, self.far = (_forecasters if options.thresholds else _unused_forecasters)(options.level, inputs)
        self.limits = [Limit(threshold, options.level, LEADS + 1) for threshold in options.thresholds.values()]
        self._answers = [(name, limit.answer) for name, limit in zip(options.thresholds, self.limits, strict=True)]

    def step(
        self, tracker: Tracker, past: Past, estimate: float, rate: float, learned: bool, alarms: Collection[str]
    ) -> float:
        """Gives the rate to publish.

        `learned` says that the reading has joined the past, and `alarms` are the states of the thresholds' alarms.
        """
        if not self.limits:
            return rate
        postprocessor, warned, self.alarmed = tracker.postprocessor, "warning" in alarms, "alarm" in alarms
        search, forecast = self._due(postprocessor, past, estimate, learned, warned, tracker.plans.version)
        if search:
            was_sure = self.run.credence == 1
            self._search(tracker, past, warned)
            forecast = self.run.credence < 1 and (forecast or was_sure)
        if forecast and postprocessor.interval > 0:
            self.far.ask(tracker, past, estimate)
        return self._publish(postprocessor, past, estimate, rate)

    def crossings(self) -> dict[str, Crossing]:
        return {name: as_crossing(*answer.tolist()) for name, answer in self._answers}

    def follow_run(self, postprocessor: Postprocessor, leads: Vector, bands: Matrix) -> None:
        """Move rows of mean, sd, low and high toward the run's, just as the published forecasts are."""
        if self.run.credence and postprocessor.interval > 0:
            elapsed, bounds = postprocessor.time - self.run.schedule.time, postprocessor.bounds
            lowest, highest = np.array([bounds.lowest, bounds.highest]) - postprocessor.unwrapper.offset
            least, most = np.array([[lowest, 0, lowest, lowest], [highest, np.inf, highest, highest]])
            for band, lead in zip(bands, leads.tolist(), strict=True):
                own = np.clip(self.run.band(elapsed + lead), least, most)
                band += self._weight(elapsed, lead, postprocessor.interval) * (own - band)

    @kernel
    def _due(
        self, postprocessor: Postprocessor, past: Past, estimate: float, learned: bool, warned: bool, plans: int
    ) -> tuple[bool, bool]:
        """Whether the past is to be searched for a run, and whether the estimator's far forecasts are needed."""
        if not past.size:
            return False, False
        replanned, self.plans = plans != self.plans, plans
        search = learned and (self.run.is_due(past, warned) or past.edits != self.edits)
        forecast = self.run.credence < 1 and self.far.is_due(postprocessor.time, estimate, postprocessor.noise)
        return search or replanned, forecast or replanned

    def _search(self, tracker: Tracker, past: Past, warned: bool) -> None:
        is_direction = tracker.postprocessor.unwrapper.turn  # which goes round, and has no runs
        self.run.search(past, [] if is_direction else self.limits, tracker.plans, warned)
        if past.edits != self.edits:
            self.edits, recent = past.edits, slice(max(past.size - RECENT, len(past.counts)), past.size)
            for limit in self.limits:
                if not limit.gaps.count:
                    limit.gaps.recall(past.times[recent], limit.margin_of(past.values[recent]))

    @kernel
    def _publish(self, postprocessor: Postprocessor, past: Past, estimate: float, rate: float) -> float:
        run, time, interval = self.run, postprocessor.time, postprocessor.interval
        elapsed, span = time - run.schedule.time, time - past.times[0] if past.size else 0.0
        gap, self.time = time - self.time if time > self.time else 0.0, time
        for limit in self.limits:
            answer = limit.answer
            passed = limit.sign * (limit.limit - estimate) <= 0
            limit.gaps.add(time, passed, passed and limit.was_foreseen(run.credence, elapsed, interval))
            if passed:
                answer[0], answer[1], answer[2], answer[3] = 1.0, 0.0, 0.0, 0.0
            else:
                chance = self._probability(limit, postprocessor, estimate, span)
                limit.ease_to(limit.times(run.credence, elapsed, interval / 100), gap, run.age if run.credence else 0.0)
                limit.set_probability(chance, postprocessor.horizons[-1])
        if not (run.credence and interval > 0):
            return rate

        rate_weight = max(run.trust, self._at_stake(elapsed))
        for row in range(len(postprocessor.forecasts)):
            horizon = postprocessor.forecasts[row, 0]
            weight = self._weight(elapsed, horizon, interval)
            if weight > 0:
                postprocessor.overrule(row, run.band(elapsed + horizon), weight)
        return rate + rate_weight * (run.agreed_rate(elapsed, rate, interval) - rate)

    @kernel
    def _probability(self, limit: Limit, postprocessor: Postprocessor, estimate: float, span: float) -> float:
        run, far, time, horizon = self.run, self.far, postprocessor.time, postprocessor.horizons[-1]
        chance = 0.0
        if run.credence < 1:
            chance, memory = far.follow(limit, time, estimate, horizon)
            for forecast in postprocessor.forecasts:
                beyond = far.share_beyond(limit, forecast[2], forecast[4], forecast[5], postprocessor.noise)
                chance = max(chance, beyond)
            chance = 1 - (1 - chance) * limit.gaps.survival(time, horizon, memory)
        if run.credence:
            chance += run.credence * (limit.run_share(time - run.schedule.time, horizon) - chance)
        return max(chance, _UNSEEN * (1 - max(span, 0.0) / horizon)) if horizon > 0 else math.nan

    @kernel
    def _weight(self, elapsed: float, horizon: float, interval: float) -> float:
        """Of the run's forecast against the estimator's."""
        if elapsed + horizon > self.run.planned_step:
            return 0.0
        at_stake = self._at_stake(elapsed) * self.run.takeover(elapsed, horizon, interval)
        return max(self.run.weight(elapsed, horizon, interval), at_stake)

    @kernel
    def _at_stake(self, elapsed: float) -> float:
        """1 if the run is foreseen to pass a limit or has raised an alarm. No repair may then be counted on."""
        weight = self.run.credence if self.alarmed else 0.0
        for limit in self.limits:
            if not math.isnan(limit.gaps.since):
                weight = max(weight, 4 * self.run.credence * limit.run_share(elapsed, math.inf) - 1)
        return min(weight, 1.0)

    def restart(self) -> None:
        """The next reading may be anywhere, at any time."""
        self.run.credence, self.run.schedule.time, self.far.rows = 0.0, math.nan, 0
        for limit in self.limits:
            limit.gaps.since = math.nan

    def dump(self) -> State:
        return {"working": super().dump() | {"revision": _revision(), "level": self._level}} if self.limits else {}

    def load(self, state: State) -> None:
        """All of it follows from the past again, if the code or the thresholds have changed."""
        working, blank = state.get("working") or {}, Struct.dump(self)
        self.restart()
        self.edits = -1
        if (working.get("revision"), working.get("level")) == (_revision(), self._level):
            known = {(each["limit"], each["sign"]): each for each in working["limits"]}
            limits = [known.get((each["limit"], each["sign"]), each) for each in blank["limits"]]
            if limits and len(working["run"]["input_steps"]) == len(self.run.input_steps):
                super().load(working | {"limits": limits})
                if any((each["limit"], each["sign"]) not in known for each in limits):
                    self.edits, self.far.rows, self.run.credence = -1, 0, 0.0


def _revision() -> str:
    return source_revision("engine") + source_revision("estimators")
