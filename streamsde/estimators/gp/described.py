"""The estimator of a model that describes its states."""

import copy
import math
from typing import Any

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.estimators.contract import Band, Estimate
from streamsde.estimators.gp import forecasting
from streamsde.estimators.gp.filter import Filter
from streamsde.estimators.gp.posterior import Posterior
from streamsde.estimators.gp.relearning import Relearner
from streamsde.estimators.gp.summary import CURVE_POINTS, drift_curve, linearise, time_constants
from streamsde.estimators.gp.units import Units


class DescribedEstimator:
    """One sensor's view of the filter that a stream's sensors share. The first one's dump and posterior hold it."""

    def __init__(self, shared: Relearner, sensor: int) -> None:
        self.shared, self.sensor = shared, sensor
        self._predicted = math.nan, np.zeros(0), math.nan  # the time, the inputs and the mean of the last prediction

    @property
    def filter(self) -> Filter:
        filter = self.shared.filter
        filter.sensor = self.sensor
        return filter

    @property
    def learning(self) -> bool:
        return self.filter.learning

    @learning.setter
    def learning(self, learning: bool) -> None:
        self.filter.learning = learning

    def predict(self, time: float, inputs: Vector) -> Band:
        band = self.filter.predict(time, inputs)
        if self.shared.active:
            self._predicted = time, inputs.copy(), band[0]
        return band

    def update(self, value: float) -> Estimate:
        if self.shared.active and self.learning and self.shared.add(self.sensor, *self._predicted, value):
            return self.filter.estimate()
        return self.filter.update(value)

    def forecast(self, horizons: Vector, bands: Matrix) -> None:
        forecasting.forecast(self.filter, horizons, bands)

    def forecast_plan(self, times: Vector, inputs: Matrix, level: float) -> Matrix:
        return forecasting.forecast_plan(copy.deepcopy(self.filter), times, inputs, level)

    def sample_plan(self, times: Vector, inputs: Matrix, paths: int, rng: np.random.Generator) -> Matrix:
        return forecasting.sample_plan(copy.deepcopy(self.filter), times, inputs, paths, rng)

    def restart(self) -> None:
        self.shared.restart()

    def units(self) -> Units:
        model = self.shared.model
        count = len(model.states) + len(model.inputs)
        low, high = np.array([state.range for state in model.states.values()], float).T
        return Units(tuple(model.states), np.zeros(count), np.ones(count), low, high)

    def describe(self) -> dict[str, Any]:
        filter, units = self.filter, self.units()
        sensor, states = filter.sensors[self.sensor], filter.belief.mean[: filter.belief.states]
        described: dict[str, Any] = {"noise_sd": math.sqrt(sensor.noise_variance)}
        if not filter.readings:
            return described
        described |= time_constants(linearise(filter, states)[1])
        if learned := filter.integrator.drift.rows[len(states) :].tolist():
            axis = int(np.argmax(np.abs(sensor.row)))
            row = axis if axis in learned else learned[0]
            places = np.linspace(units.low[axis], units.high[axis], CURVE_POINTS)
            mean, sd = drift_curve(filter, states, row, axis, places)
            label = f"rate of {units.states[row]}, per s, against {units.states[axis]}"
            described["drift"] = {"x": places.tolist(), "mean": mean.tolist(), "sd": sd.tolist(), "label": label}
        return described

    def posterior(self) -> Posterior:
        return {} if self.sensor else self.shared.posterior()

    def adopt(self, posterior: Posterior) -> None:
        if not self.sensor:
            self.shared.adopt(posterior)

    def dump(self) -> dict[str, Any]:
        return {} if self.sensor else self.shared.dump()

    def load(self, state: dict[str, Any]) -> None:
        if not self.sensor:
            self.shared.load(state)
