"""The members that work at one time scale, and the committee that combines them."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.auto.analog import Analog
from streamsde.estimators.auto.committee import WEIGHT, Committee
from streamsde.estimators.auto.cycle import Cycle
from streamsde.estimators.auto.history import LEADS, VALUE, History
from streamsde.estimators.auto.regressor import Regressor
from streamsde.estimators.auto.spread import Spread
from streamsde.estimators.core.cadence import Cadence
from streamsde.estimators.gp.self_tuning import SelfTuningFilter
from streamsde.estimators.level import LevelFilter

PLAIN_MEMBERS = ("last reading", "level", "cycle", "quick trend", "trend", "slow trend", "steady trend")
_TRENDS = ((1.0, 0.6, 0.95), (0.5, 0.1, 0.95), (0.15, 0.008, 1.0), (0.02, 0.0002, 1.0))  # two gains, and damping
_FINDING = 8  # steps after a break, in which the forecast keeps near the level
_LEVEL, _CYCLE, _FIRST_TREND, _FIRST_REGRESSOR = 1, 2, 3, len(PLAIN_MEMBERS)


class Scale(Struct):
    """The members come in the order: plain ones, regressors, analogs, filters. For each value, call `expect`,
    `observe` and `advance`. The level and the filters work in continuous time, and the rest on the history's steps.
    """

    history: History
    level: LevelFilter
    cycle: Cycle
    trends: Matrix  # level and slope
    run: int  # steps since the last break
    regressors: list[Regressor]
    analogs: list[Analog]
    filters: list[SelfTuningFilter]
    input_models: list[Regressor]  # for the first few inputs, used unless those rest
    committee: Committee
    spread: Spread
    paths: Matrix  # member, lead
    expected: Vector  # by each member that can do better than its path; else NaN
    switch_free: Vector  # the share of forecasts, at each lead, during which no input was switched
    importance: Vector  # of the forecasts last settled

    def __init__(
        self,
        history: History,
        regressors: list[Regressor],
        analogs: list[Analog],
        filters: list[SelfTuningFilter],
        input_models: list[Regressor],
        stacks: bool,
    ) -> None:
        members = len(PLAIN_MEMBERS) + len(regressors) + len(analogs) + len(filters)
        self.history, self.input_models = history, input_models
        self.regressors, self.analogs, self.filters = regressors, analogs, filters
        self.level, self.cycle = LevelFilter(cadence=Cadence()), Cycle(len(history.weight) // 2)
        self.trends = np.zeros((len(_TRENDS), 2))
        self.committee, self.spread = Committee(LEADS, members, stacks), Spread(LEADS)
        self.paths, self.expected = np.zeros((members, LEADS)), np.full(members, math.nan)
        self.switch_free, self.importance = np.ones(LEADS), np.zeros(LEADS)

    def expect(self, time: float, inputs: Vector, learning: bool) -> None:
        expected = self.expected
        self._share_learning(learning)
        expected[_LEVEL] = self.level.predict(time, inputs)[0]
        for row, member in enumerate(self.filters, -len(self.filters)):
            expected[row] = member.predict(time, inputs)[0]

    def observe(self, value: float) -> None:
        self.level.update(value)
        for member in self.filters:
            member.update(value)

    def advance(
        self, steps: int, time: float, step: float, value: float, inputs: Vector, error: float, learning: bool
    ) -> None:
        """Take a value, `steps` after the last one, and forecast from it. More than `LEADS` steps make a break."""
        self._record(steps, time, step, value, inputs, error, learning)
        self._run_regressors(learning)
        self._run_analogs()
        for row, member in enumerate(self.filters, -len(self.filters)):
            member.path(step, self.paths[row])
        self._combine()

    def restart(self) -> None:
        self.spread.restart()
        self.level.restart()
        for member in self.filters:
            member.restart()

    @kernel
    def on_grid(self, member: int) -> bool:
        return member != _LEVEL and member < len(self.paths) - len(self.filters)

    @kernel
    def trend(self, lead: int) -> float:
        """The recent slope, carried on undamped."""
        return float(self.trends[1, 0] + (lead + 1) * self.trends[1, 1])

    @kernel
    def best_filter(self) -> int:
        """The member that leads the filters at the farthest lead."""
        weights, best = self.committee.record[-1, WEIGHT], len(self.paths) - 1
        for member in range(len(weights) - len(self.filters), best):
            best = member if weights[member] > weights[best] else best
        return best

    @kernel
    def use_inputs(self, inputs: Vector) -> None:
        """Let the regressors expect the next step anew, now that its inputs are known."""
        if self.history.now < 0:
            return
        self.history.write_inputs(self.history.now + 1, inputs)
        for i, regressor in enumerate(self.regressors):
            regressor.forecast(self.history, self.expected[_FIRST_REGRESSOR + i : _FIRST_REGRESSOR + i + 1])

    @kernel
    def _share_learning(self, learning: bool) -> None:
        self.level.learning = learning
        for member in self.filters:
            member.learning = learning

    @kernel
    def _record(
        self, steps: int, time: float, step: float, value: float, inputs: Vector, error: float, learning: bool
    ) -> None:
        """Fill a short gap with the forecast, bent to meet the value. After a break no forecast can be scored."""
        history, forecast, continues = self.history, self.committee.combined, steps <= LEADS
        for k in range(1, steps if continues else LEADS):
            if continues:
                filled = forecast[k - 1] + (value - forecast[steps - 1]) * k / steps
                history.add(filled, history.latest if history.known[history.now] else inputs, math.nan, continues)
                history.lay_out_future(time - (steps - k) * step, step)
                self._follow_trends(filled, continues)
            self._settle(math.nan, learning)
        history.add(value, inputs, error if learning and steps == 1 else math.nan, continues)
        history.lay_out_future(time, step)
        self._follow_trends(value, continues)
        self._settle(value if continues else math.nan, learning)

    @kernel
    def _follow_trends(self, value: float, continues: bool) -> None:
        """Holt's smoothers, whose first gains are those of a least-squares line."""
        self.run = n = self.run + 1 if continues else 1
        for i, (level_gain, slope_gain, damping) in enumerate(_TRENDS):
            slope = damping * self.trends[i, 1] if continues else 0.0
            level = self.trends[i, 0] + slope if continues else value
            self.trends[i, 0] = level + max(level_gain, (4 * n - 2) / (n * (n + 1.0))) * (value - level)
            self.trends[i, 1] = slope + max(slope_gain, 6 / (n * (n + 1.0))) * (value - level)

    @kernel
    def _settle(self, value: float, learning: bool) -> None:
        """Forecasts assume that inputs are held. Where they mostly are, one that a switch spoilt counts for little."""
        scored = learning and not math.isnan(value)
        for lead in range(LEADS):
            held = self.history.since_switch > lead
            self.switch_free[lead] += scored * (held - self.switch_free[lead]) / 200
            spoilt = min(max(2.5 - 4 * self.switch_free[lead], 0.02), 1.0)
            self.importance[lead] = 0.0 if not scored else 1.0 if held else spoilt
        self.committee.settle(value, self.importance)
        self.spread.settle(value, learning)

    @kernel
    def _run_regressors(self, learning: bool) -> None:
        history, inputs = self.history, len(self.input_models)
        for i in range(inputs + len(self.regressors)):  # the inputs first, since the others read their future
            if i >= inputs or not history.rests(i):
                regressor = self.input_models[i] if i < inputs else self.regressors[i - inputs]
                if learning:
                    regressor.learn(history)
                regressor.forecast(history, self.paths[max(_FIRST_REGRESSOR + i - inputs, _FIRST_REGRESSOR)])

    @kernel
    def _run_analogs(self) -> None:
        for i, analog in enumerate(self.analogs):
            if self.history.weight[self.history.now] > 0:
                analog.learn(self.history)
            analog.forecast(self.history, self.paths[_FIRST_REGRESSOR + len(self.regressors) + i])

    @kernel
    def _combine(self) -> None:
        history, paths = self.history, self.paths
        if history.weight[history.now] > 0:
            self.cycle.learn(history)
        values, now, lag = history.series[VALUE], history.now, self.cycle.lag_beyond(history, float(LEADS))
        for lead in range(LEADS):
            paths[0, lead], paths[_LEVEL, lead] = values[now], self.level.mean
            paths[_CYCLE, lead] = values[now] + (values[now - lag + lead + 1] - values[now - lag] if lag else 0.0)
        for i, (_, _, damping) in enumerate(_TRENDS):
            level, slope = self.trends[i, 0], self.trends[i, 1]
            for lead in range(LEADS):
                slope *= damping
                paths[_FIRST_TREND + i, lead] = level = level + slope
        self.committee.combine(paths)
        combined, trust = self.committee.combined, min(self.run / _FINDING, 1.0) ** 4
        for lead in range(LEADS if trust < 1 else 0):
            combined[lead] = self.level.mean + trust * (combined[lead] - self.level.mean)
        self.spread.issue(values[now], self.committee.combined, self.committee.dissent)
