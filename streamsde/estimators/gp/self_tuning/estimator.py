"""The estimator of `gp-drift` without `states`: the self-tuning filter, with its plans and its posterior."""

import copy
import math
from typing import Any

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.errors import UsageError
from streamsde.estimators.contract import Band, Estimate
from streamsde.estimators.gp import forecasting
from streamsde.estimators.gp.filter import Filter
from streamsde.estimators.gp.posterior import Posterior
from streamsde.estimators.gp.self_tuning.filter import SelfTuningFilter
from streamsde.estimators.gp.self_tuning.posterior import adopt_tuning, tuning_posterior
from streamsde.estimators.gp.units import Units

_UNUSED = 1e100  # the unit of an input that has never moved, and so does nothing


class SelfTuningEstimator:
    def __init__(self, inputs: int, **settings: Any) -> None:
        self.tuned = SelfTuningFilter(inputs, **settings)

    @property
    def filter(self) -> Filter:
        return self.tuned.filter

    @property
    def learning(self) -> bool:
        return self.tuned.learning

    @learning.setter
    def learning(self, learning: bool) -> None:
        self.tuned.learning = learning

    def predict(self, time: float, inputs: Vector) -> Band:
        return self.tuned.predict(time, inputs)

    def update(self, value: float) -> Estimate:
        return self.tuned.update(value)

    def forecast(self, horizons: Vector, bands: Matrix) -> None:
        self.tuned.forecast(horizons, bands)

    def forecast_plan(self, times: Vector, inputs: Matrix, level: float) -> Matrix:
        if not self._has_state:
            return np.tile([self.tuned.last_value, 0.0, self.tuned.last_value, self.tuned.last_value], (len(times), 1))
        tuned, units = copy.deepcopy(self.tuned), self.units()
        bands = forecasting.forecast_plan(tuned.filter, times, units.scale_inputs(inputs), level, tuned.limit_reach)
        bands *= units.reading_unit
        bands[:, [0, 2, 3]] += units.reading_origin
        return bands

    def sample_plan(self, times: Vector, inputs: Matrix, paths: int, rng: np.random.Generator) -> Matrix:
        if not self._has_state:
            return np.full((paths, len(times)), self.tuned.last_value)
        tuned, units = copy.deepcopy(self.tuned), self.units()
        scaled = forecasting.sample_plan(tuned.filter, times, units.scale_inputs(inputs), paths, rng, tuned.limit_reach)
        return units.reading_origin + units.reading_unit * scaled

    @property
    def _has_state(self) -> bool:
        return self.tuned.scales.width > 0 and self.filter.readings > 0 and math.isfinite(self.filter.time)

    def restart(self) -> None:
        self.tuned.restart()

    def units(self) -> Units:
        scales, inputs, n = self.tuned.scales, self.tuned.input_scales, self.filter.belief.states
        if not scales.width:
            raise UsageError("the signal has not moved yet, so nothing is known of its drift")
        high = scales.cadence.interval ** -np.arange(float(n))
        low = -high
        low[0], high[0] = (np.array([scales.low, scales.high]) - scales.centre) / scales.width
        return Units(
            states=("value", "rate", "acceleration")[:n],
            origins=np.r_[scales.centre, np.zeros(n - 1), np.nan_to_num(inputs.origins)],
            units=np.r_[np.full(n, scales.width), np.where(inputs.units > 0, inputs.units, _UNUSED)],
            low=low,
            high=high,
            reading_origin=scales.centre,
            reading_unit=scales.width,
            input_copies=2,
        )

    def describe(self) -> dict[str, Any]:
        return self.tuned.describe()

    def posterior(self) -> Posterior:
        return tuning_posterior(self.tuned)

    def adopt(self, posterior: Posterior) -> None:
        adopt_tuning(self.tuned, posterior)

    def dump(self) -> dict[str, Any]:
        return self.tuned.dump()

    def load(self, state: dict[str, Any]) -> None:
        self.tuned.load(state)
