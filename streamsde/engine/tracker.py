"""A sensor's working state: its estimator and the post-processing round it, which any rebuild replaces together."""

from collections.abc import Callable

from streamsde.arrays import Matrix, Vector
from streamsde.engine.gate import DISTRUST, JUMP
from streamsde.engine.input_plans import InputPlans
from streamsde.engine.options import Options
from streamsde.engine.postprocessor import Outcome, Postprocessor
from streamsde.estimators.contract import Estimator, ForecastsPlans, LearnsFromPast

_RECOVERY = 30  # readings after a failure, within which a second one costs the dynamics too
_SETTLING = 3  # readings that an estimator is given to find its state


class Tracker:
    """Spares the estimator bad readings, and resets it when it fails.

    `build` gives a new estimator; it is None where the estimator's state is shared with other sensors.
    """

    def __init__(self, estimator: Estimator, options: Options, build: Callable[[], Estimator] | None) -> None:
        self.estimator, self.postprocessor, self._build = estimator, Postprocessor(options), build
        self.learns_from_past = isinstance(estimator, LearnsFromPast)
        self._takes_any_horizons = isinstance(estimator, ForecastsPlans)
        self.plans = InputPlans()  # none while the past is learned again
        self.recovering = 0  # readings until a failure is forgotten

    def step(self, time: float, reading: float, inputs: Vector) -> Outcome:
        """Predict a reading, learn it if it can be trusted, and leave the forecasts with the postprocessor."""
        estimator, postprocessor = self.estimator, self.postprocessor
        mean, sd, lo, hi = estimator.predict(time, inputs)
        verdict, value = postprocessor.judge(time, reading, mean, sd, lo, hi)
        rate = 0.0
        if verdict != DISTRUST:
            if verdict == JUMP:
                estimator.restart()
                estimator.predict(time, inputs)
            mean, sd, rate = estimator.update(value)
        if postprocessor.horizons.item(0) > 0:
            (self if self.plans.rows else estimator).forecast(postprocessor.horizons, postprocessor.bands)
        outcome, failed = postprocessor.conclude(verdict, mean, sd, rate)
        if self.recovering:
            self.recovering -= 1
        if failed and self.recovering < _RECOVERY - _SETTLING:
            self._recover(time, value, inputs)
        return outcome

    def forecast(self, horizons: Vector, bands: Matrix) -> None:
        """As `forecast_held`, but under the inputs' plans."""
        self.forecast_held(horizons, bands)
        if self.plans.rows:
            self.plans.revise(self.estimator, self.postprocessor.time, self.postprocessor.interval, horizons, bands)

    def forecast_held(self, horizons: Vector, bands: Matrix) -> None:
        """As `Estimator.forecast`, but for any number of horizons."""
        if self._takes_any_horizons:
            self.estimator.forecast(horizons, bands)
        else:
            count = len(self.postprocessor.horizons)
            for end in range(len(horizons), 0, -count):
                batch = slice(max(end - count, 0), max(end, count))
                self.estimator.forecast(horizons[batch], bands[batch])

    def _recover(self, time: float, value: float, inputs: Vector) -> None:
        if self.recovering and self.estimator.learning and self._build:
            self.estimator = self._build()
        self.recovering = _RECOVERY
        self.estimator.restart()
        self.estimator.predict(time, inputs)
        self.estimator.update(value)

    def restart(self) -> None:
        """Forget the state and the time, and keep the dynamics and the bands' corrections."""
        self.estimator.restart()
        self.postprocessor.restart()
