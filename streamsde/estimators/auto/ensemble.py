"""The members of one time scale, and the forecast that they make together."""

import math

import numpy as np

from streamsde.arrays import IntVector, Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.auto import tuning
from streamsde.estimators.auto.errors import ErrorModel
from streamsde.estimators.auto.history import History
from streamsde.estimators.auto.members import catalogue
from streamsde.estimators.auto.members.autoregression import Autoregression
from streamsde.estimators.auto.resting import RestSchedule
from streamsde.estimators.auto.weights import Weights
from streamsde.estimators.core.delay import FIRST_INPUT, VALUE


class Ensemble(Struct):
    """For each step, call `record` and then `advance`. The forecast is then in `weights.means` and `errors.sd`."""

    history: History
    members: list[catalogue.AnyMember]
    input_models: list[Autoregression]
    weights: Weights
    errors: ErrorModel
    schedule: RestSchedule
    paths: Matrix  # member, lead; NaN for a member that rests
    expected: Vector  # of the reading at hand, by each member that can do better than its path; else NaN
    stepped: bool  # since the members' paths were last combined
    unreviewed: int  # steps
    _leads: IntVector  # those that are scored
    _importance: Vector

    def __init__(
        self,
        history: History,
        recipes: dict[str, catalogue.Recipe],
        input_lags: int,
        scored_leads: tuple[int, ...],
        slow: bool,
    ) -> None:
        inputs, self._leads = len(history.reading.inputs), np.array(scored_leads, np.int64)
        self.history, self.names = history, tuple(recipes)
        self.members = [recipe.build(inputs) for recipe in recipes.values()]
        modelled = range(min(inputs, tuning.MODELLED_INPUTS))
        self.input_models = [catalogue.input_model(FIRST_INPUT + i, input_lags, inputs) for i in modelled]
        self.weights = Weights(self._leads, tuning.LEADS, len(recipes), slow)
        self.errors = ErrorModel(self._leads, tuning.LEADS)
        self.schedule = RestSchedule([recipe.cost for recipe in recipes.values()])
        self.paths, self.expected = np.zeros((len(recipes), tuning.LEADS)), np.full(len(recipes), math.nan)
        self._importance = np.zeros(len(self._leads))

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
            self._importance[index] = history.learning * history.activity.importance(self._leads[index])
        for skipped in range(steps - 1 if continues else tuning.LEADS, -1, -1):
            seen = value if continues and not skipped else math.nan
            self.weights.settle(seen, self._importance)
            self.errors.settle(seen, history.learning)

    @kernel
    def advance(self) -> None:
        """Let the members that are awake learn and forecast, and combine their paths."""
        history = self.history
        for i in range(len(self.input_models)):  # first, since the members read the inputs' future
            if not history.activity.is_switch(i):
                self.input_models[i].advance(history, self.paths[0])
        for m in range(len(self.members)):
            self.expected[m] = math.nan
            if not self.schedule.rest_left[m]:
                self.members[m].advance(history, self.paths[m])
        if self.stepped:
            self._combine()

    @kernel
    def expect(self, steps: float) -> None:
        """Ask the members for the reading at hand, which lies `steps` after the newest step."""
        for m in range(len(self.members)):
            if not self.schedule.rest_left[m]:
                self.expected[m] = self.members[m].expect(self.history, steps)

    @kernel
    def review_is_due(self) -> bool:
        return self.unreviewed >= tuning.REVIEW_STEPS and self.history.line.targets >= tuning.FIRST_REVIEW

    @kernel
    def review(self) -> None:
        """Decide who rests. Any other weights of these members should have noted their merits first."""
        self.unreviewed = 0
        self.weights.note_merits(self.schedule.merits)
        self.schedule.review(self.history.line)
        for m in range(len(self.members)):
            for i in range(tuning.LEADS if self.schedule.rest_left[m] else 0):
                self.paths[m, i] = math.nan

    @kernel
    def _combine(self) -> None:
        line, means = self.history.line, self.weights.means
        self.weights.combine(self.paths)
        newest, trust = line.latest[VALUE], min((line.ages[line.now] + 1) / tuning.FINDING_STEPS, 1.0) ** 4
        for i in range(len(means) if trust < 1 else 0):
            means[i] = newest + trust * (means[i] - newest)
        self.errors.issue(newest, means, self.weights.dissent, self.history.learning)
        self.stepped, self.unreviewed = False, self.unreviewed + (line.weights[line.now] > 0)
