"""The members of one time scale, and the forecast that they make together."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import State, Struct, kernel
from streamsde.estimators.auto import tuning
from streamsde.estimators.auto.errors import ErrorModel
from streamsde.estimators.auto.history import History
from streamsde.estimators.auto.members.catalogue import input_model
from streamsde.estimators.auto.members.protocol import Recipe
from streamsde.estimators.auto.resting import RestSchedule
from streamsde.estimators.auto.weights import Weights
from streamsde.estimators.core.delay import FIRST_INPUT, VALUE
from streamsde.estimators.core.grid import along

_SCORED_LEADS = np.array(tuning.SCORED_LEADS, np.int64)


class Ensemble(Struct):
    """For each step, call `record` and then `advance`. The forecast is then in `weights.means` and `errors.sd`."""

    history: History
    weights: Weights
    errors: ErrorModel
    schedule: RestSchedule
    paths: Matrix  # member, lead; NaN for a member that rests
    expected: Vector  # of the reading at hand, by each member that can do better than its path; else NaN
    stepped: bool  # since the members' paths were last combined
    unreviewed: int  # steps
    _importance: Vector

    def __init__(self, history: History, recipes: dict[str, Recipe], input_lags: int, stacks: bool) -> None:
        inputs = len(history.reading.inputs)
        self.history, self.members = history, {name: recipe.build(inputs) for name, recipe in recipes.items()}
        modelled = range(min(inputs, tuning.MODELLED_INPUTS))
        self.input_models = [input_model(FIRST_INPUT + i, input_lags).build(inputs) for i in modelled]
        self.weights = Weights(_SCORED_LEADS, tuning.LEADS, len(recipes), stacks)
        self.errors = ErrorModel(_SCORED_LEADS, tuning.LEADS)
        self.schedule = RestSchedule([recipe.cost for recipe in recipes.values()])
        self.paths, self.expected = np.zeros((len(recipes), tuning.LEADS)), np.full(len(recipes), math.nan)
        self.judges = [self.weights]  # all that weigh the members, and so have a say in who rests
        self._importance = np.zeros(len(_SCORED_LEADS))
        self._list_awake()

    @kernel
    def record(self, position: int, value: float, error: float, continues: bool) -> None:
        """Take the value of the step at a position, and score the forecasts of it. `error` is that of its prediction.

        A short gap is filled in. A longer one breaks the run, and no forecast from before it is scored.
        """
        history, steps = self.history, position - self.history.position
        continues &= steps <= tuning.LEADS
        if continues:
            history.line.fill_gap(steps, value, self.weights.means)
        history.position, self.stepped = position, True
        history.add(value, error if history.learning and continues and steps == 1 else math.nan, continues)
        for index in range(len(self._importance)):
            self._importance[index] = history.learning * history.activity.importance(tuning.SCORED_LEADS[index])
        for skipped in range(steps - 1 if continues else tuning.LEADS, -1, -1):
            seen = value if continues and not skipped else math.nan
            self.weights.settle(seen, self._importance)
            self.errors.settle(seen, history.learning)

    def advance(self) -> None:
        """Let the members that are awake learn and forecast, and combine their paths."""
        history = self.history
        for index, model in enumerate(self.input_models):  # first, since the members read the inputs' future
            if not history.activity.is_switch(index):
                model.advance(history, self.paths[0])
        for _, member, path in self._awake:
            member.advance(history, path)
        if self._combine():
            for judge in self.judges:
                judge.note_merits(self.schedule.merits)
            if self.schedule.review(history.line):
                self._list_awake()

    def expect(self, steps: float) -> None:
        """Ask the members for the reading at hand, which lies `steps` after the newest step."""
        history, expected = self.history, self.expected
        for index, member, _ in self._awake:
            expected[index] = member.expect(history, steps)

    @kernel
    def along_path(self, member: int, start: float, steps: float) -> float:
        return along(self.paths[member], start, steps)

    @kernel
    def _combine(self) -> bool:
        """Says whether it is time to review who rests."""
        line, means = self.history.line, self.weights.means
        for member in range(len(self.expected)):
            self.expected[member] = math.nan
        if not self.stepped:
            return False
        self.weights.combine(self.paths)
        newest, trust = line.latest[VALUE], min((line.ages[line.now] + 1) / tuning.FINDING_STEPS, 1.0) ** 4
        for i in range(len(means) if trust < 1 else 0):
            means[i] = newest + trust * (means[i] - newest)
        self.errors.issue(newest, means, self.weights.dissent, self.history.learning)
        self.stepped, self.unreviewed = False, self.unreviewed + (line.weights[line.now] > 0)
        if self.unreviewed < tuning.REVIEW_STEPS or line.targets < tuning.FIRST_REVIEW:
            return False
        self.unreviewed = 0
        return True

    def _list_awake(self) -> None:
        rests, members = self.schedule.rest_left, self.members.values()
        self._awake = [(m, member, self.paths[m]) for m, member in enumerate(members) if not rests[m]]
        self.paths[rests > 0] = math.nan

    def dump(self) -> State:
        members = {name: member.dump() for name, member in self.members.items()}
        return super().dump() | {"members": members, "input_models": [model.dump() for model in self.input_models]}

    def load(self, state: State) -> None:
        if list(state["members"]) != list(self.members):
            raise ValueError("the ensemble was saved with other members")
        super().load(state)
        for name, member in self.members.items():
            member.load(state["members"][name])
        for model, saved in zip(self.input_models, state["input_models"], strict=True):
            model.load(saved)
        self._list_awake()

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)
        self._list_awake()  # a copy's paths must be views of its own table
