"""What is known of one sensor's signal: its past, which is the truth, and the working state that follows from it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict

import msgspec
import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import State
from streamsde.engine.input_plans import InputPlans
from streamsde.engine.options import Options
from streamsde.engine.past import RECENT, Past
from streamsde.engine.postprocessor import OUTLIER, Outcome
from streamsde.engine.rebuild import FittedPosterior, prime, rebuild
from streamsde.engine.tracker import Tracker
from streamsde.engine.unwrapping import CircleFinder
from streamsde.estimators.contract import Estimator, HasPosterior
from streamsde.revision import source_revision

# A rebuild spends a credit for each reading that it learns, and each new reading earns one. So a device that
# misbehaves all day at most doubles its own cost.
_MOST_CREDIT = 4 * RECENT


class Learner:
    """Every correction is an edit of the past. Call `prepare` before each `step` while `outdated` is set.

    `build` gives a new estimator; it is None where the estimator's state is shared with other sensors.
    """

    def __init__(
        self,
        estimator: Estimator,
        options: Options,
        inputs: tuple[str, ...],
        build: Callable[[], Estimator] | None,
        revision: str,
    ) -> None:
        self.tracker, self.past = Tracker(estimator, options, build), Past(len(inputs))
        self.plans = self.tracker.plans = InputPlans(inputs)
        self.known = 0  # readings learned, in this run or an earlier one
        self.outdated = False  # the working state does not follow from the past
        self.rebuilding: Iterator[None] | None = None  # each step does a little; `step` finishes what is left
        self._options, self._build, self._revision = options, build, revision
        self._fitted: FittedPosterior | None = None
        self._directions = CircleFinder()
        self._suspects: list[list[float]] = []  # the latest distrusted readings: time, value, inputs
        self._backlog: dict[float, list[float]] = {}  # late readings by their time, not yet in the past
        self._wrong_after = math.inf  # the time after which the working state went wrong
        self._credit = _MOST_CREDIT
        self._screened = True  # the gate has seen every reading in the past
        self._new_run = False

    def step(self, time: float, value: float, inputs: Vector) -> Outcome:
        """Predict a reading and, if it can be trusted, learn it and add it to the past."""
        if self.rebuilding:
            self.finish_rebuild()
        if self._new_run:
            self._begin_run(time)
        tracker = self.tracker
        outcome = tracker.step(time, value, inputs)
        if self._credit < _MOST_CREDIT:
            self._credit += 1
        if outcome[OUTLIER]:
            self._suspects.append([time, value, *inputs.tolist()])
        else:
            if self._suspects:
                self._settle_suspects(value)
            self.past.add(time, value, inputs)
            self.known += 1
            if tracker.learns_from_past and tracker.estimator.wants_rebuild:  # type: ignore[attr-defined]
                self.outdated = True
        if self._directions.add(value, self.past, self._options.unit):
            self.outdated = True
        return outcome

    def hold(self, time: float) -> Outcome:
        """In place of `step`, for a reading that is known to be no value of the signal."""
        self.finish_rebuild()
        self._credit = min(self._credit + 1, _MOST_CREDIT)
        return self.tracker.postprocessor.hold(time)

    def _settle_suspects(self, value: float) -> None:
        """Distrusted readings belong in the past if the signal has stayed with them."""
        before = self.past.values.item(self.past.size - 1) if self.past.size else math.inf
        for time, suspect, *inputs in self._suspects:
            if self._stayed(before, suspect, value):
                self.past.add(time, suspect, np.array(inputs))
        self._suspects.clear()

    def _stayed(self, before: float, suspect: float, after: float) -> bool:
        return self._apart(after, suspect) < self._apart(after, before) > self._apart(suspect, before) / 2

    def _drop_spikes(self, distrusted: list[int]) -> None:
        """Screen readings that came into the past without passing the gate."""
        trusted = np.setdiff1d(np.arange(self.past.size), distrusted)
        kept, values = np.ones(self.past.size, bool), self.past.values
        for place, following in zip(distrusted, np.searchsorted(trusted, distrusted).tolist(), strict=True):
            if 0 < following < len(trusted):
                kept[place] = self._stayed(values[trusted[following - 1]], values[place], values[trusted[following]])
        self.past.keep(kept)
        self._screened = True

    def _apart(self, one: float, other: float) -> float:
        circle = self._directions.circle
        return abs(math.remainder(one - other, circle[1]) if circle else one - other)

    def _begin_run(self, time: float) -> None:
        end, self._new_run = self.past.end, False
        self.past.begin_run(time)
        if self._fitted and self.past.size:
            self._fitted.time += self.past.end - end

    def take_late(self, time: float, value: float, inputs: Vector) -> bool:
        """Keep a reading that came out of order, if one is missing at its time. It is learned in its place."""
        interval = self.tracker.postprocessor.interval
        if self._new_run or time in self._backlog or not self.past.has_room(time, interval if interval > 0 else 1.0):
            return False
        self._backlog[time], self.outdated = [value, *inputs.tolist()], True
        if len(self._backlog) >= RECENT:
            self._merge_backlog()
        return True

    def _merge_backlog(self) -> None:
        self.finish_rebuild()
        if self._backlog:
            rows = np.array(list(self._backlog.values()))
            self.past.merge(np.array(list(self._backlog)), rows[:, 0], rows[:, 1:], np.ones(len(rows)))
            self.known, self._screened = self.known + len(rows), False
            self._backlog.clear()

    def remember(self, times: Vector, values: Vector, inputs: Matrix, counts: Vector) -> None:
        """Replace what the past holds from the first of these times to the last."""
        self._merge_backlog()
        known, _, _, known_counts = self.past.entries()
        outside = (known < times[0]) | (known > times[-1])
        self.known += int(counts.sum() - known_counts[~outside].sum())
        self._suspects.clear()
        self.past.keep(outside)
        self.past.merge(times, values, inputs, counts)
        self.outdated, self._screened = True, False

    def unlearn_from(self, time: float) -> int:
        """Take the readings from a time on out of the past, and say how many had been there."""
        self.finish_rebuild()
        self._suspects = [suspect for suspect in self._suspects if suspect[0] < time]
        if count := self.past.remove_from(time):
            self.known = max(self.known - count, self.past.size)
            self.outdated, self._wrong_after = True, min(self._wrong_after, self.past.end)
        return count

    def unlearn(self, places: set[int]) -> None:
        self.past.keep(~np.isin(np.arange(self.past.size), list(places)))
        self.known -= len(places)
        self.outdated = True

    def shift(self, seconds: float, after: float) -> None:
        """Correct the times of the readings after a time."""
        self._merge_backlog()
        self._suspects.clear()
        self.past.shift(seconds, after)
        if self._fitted and self._fitted.time > after:
            self._fitted.time += seconds
        self.outdated, self._wrong_after = True, -math.inf

    @property
    def can_rebuild(self) -> bool:
        return self._build is not None and self.tracker.estimator.learning

    def prepare(self, at_any_cost: bool = False) -> None:
        """Begin a rebuild, if there is credit for one. A frozen or shared estimator is left as it is."""
        self._merge_backlog()
        cost = min(self.past.size, RECENT)
        if not (self._build and self.can_rebuild):
            self.outdated = False
        elif at_any_cost or self._credit >= cost:
            self._credit -= 0 if at_any_cost else cost
            self.rebuilding = self._rebuilt(Tracker(self._build(), self._options, self._build), self._wrong_after)
            self.outdated, self._wrong_after = False, math.inf

    def _rebuilt(self, tracker: Tracker, wrong_after: float) -> Iterator[None]:
        try:
            self._set_circle(tracker)
            distrusted = yield from rebuild(tracker, self.past, self._fitted)
            if not self._screened:
                self._drop_spikes(distrusted)
            if self._new_run:
                tracker.restart()
            if self.tracker.postprocessor.next_reading.count:
                tracker.postprocessor.inherit(self.tracker.postprocessor, wrong_after)
            tracker.estimator.learning = self.tracker.estimator.learning
            self.tracker, tracker.plans = tracker, self.plans
        finally:
            self.rebuilding = None

    def _set_circle(self, tracker: Tracker) -> None:
        unwrapper = tracker.postprocessor.unwrapper
        unwrapper.start, unwrapper.turn = self._directions.circle or (0.0, 0.0)

    def finish_rebuild(self) -> None:
        for _ in self.rebuilding or ():
            pass

    def keep_posterior(self) -> None:
        """Have later rebuilds start from what has been learned by now, which may be more than the past holds."""
        self.finish_rebuild()
        if isinstance(estimator := self.tracker.estimator, HasPosterior):
            self._fitted = FittedPosterior(self.past.end, estimator.posterior())

    def restart(self) -> None:
        """Begin a new run, at any time, with the dynamics of the last."""
        self.keep_posterior()
        self._suspects.clear()
        self.plans.rows.clear()
        self._new_run = True
        self.tracker.restart()

    def dump(self) -> State:
        """All but `working` is named data, which every later release reads."""
        self.finish_rebuild()
        estimator, postprocessor = self.tracker.estimator, self.tracker.postprocessor
        return {
            "known": self.known,
            "learning": estimator.learning,
            "new_run": self._new_run,
            "past": self.past.dump(),
            "plans": self.plans.dump(),
            "screened": self._screened,
            "backlog": [[time, *row] for time, row in self._backlog.items()],
            "directions": asdict(self._directions),
            "offset": postprocessor.unwrapper.offset,
            "posterior": estimator.posterior() if isinstance(estimator, HasPosterior) else None,
            "fitted": self._fitted and asdict(self._fitted),
            "working": {
                "estimator_revision": self._revision,
                "estimator": estimator.dump(),
                "engine_revision": source_revision("engine"),
                "postprocessor": postprocessor.dump(),
                "recovering": self.tracker.recovering,
                "suspects": [list(suspect) for suspect in self._suspects],
                "corrections": [self.outdated, self._wrong_after, self._credit],
            },
        }

    def load(self, state: State, same_model: bool, input_columns: list[int | None]) -> None:
        """Resume bit for bit if the code is the same. Otherwise carry the posterior over, or rebuild."""
        self._load_past(state, same_model, input_columns)
        self.plans.load(state.get("plans", {}))
        estimator, postprocessor = self.tracker.estimator, self.tracker.postprocessor
        working = (state.get("working") or {}) if same_model else {}
        self._fitted = FittedPosterior(**state["fitted"]) if same_model and state["fitted"] else None
        resumes = working.get("estimator_revision") == self._revision
        if resumes:
            estimator.load(working["estimator"])
        elif same_model and state["posterior"] is not None and isinstance(estimator, HasPosterior):
            estimator.adopt(state["posterior"])
        else:
            self._rebuild_after_load(state["learning"] or not same_model)
            return
        estimator.learning = state["learning"]
        if resumes and working.get("engine_revision") == source_revision("engine"):
            postprocessor.load(working["postprocessor"])
            self.tracker.recovering, self._suspects = working["recovering"], list(working["suspects"])
            self.outdated, self._wrong_after, self._credit = working["corrections"]
        else:
            self._set_circle(self.tracker)
            postprocessor.unwrapper.offset = state["offset"]
            prime(self.tracker, self.past, self.past.size)
            if self._new_run:
                postprocessor.restart()

    def _load_past(self, state: State, same_model: bool, input_columns: list[int | None]) -> None:
        self.rebuilding, self.known, self._new_run = None, state["known"], state["new_run"]
        self._directions, self._screened = msgspec.convert(state["directions"], CircleFinder), state["screened"]
        self.past.load(state["past"])
        self._backlog = {time: row for time, *row in state["backlog"]}
        self.outdated = bool(self._backlog)
        if not same_model:
            self._merge_backlog()
            self.past.select_inputs(input_columns)

    def _rebuild_after_load(self, learning: bool) -> None:
        lowest, highest = self._options.range or (-math.inf, math.inf)
        values = self.past.entries()[1]
        self.past.keep((lowest <= values) & (values <= highest))
        self.known = min(self.known, int(self.past.entries()[3].sum()))
        self.tracker.estimator.learning = True
        self.prepare(at_any_cost=True)
        self.tracker.estimator.learning = learning
