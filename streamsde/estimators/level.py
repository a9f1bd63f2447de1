"""A plain level: a random walk seen through noise."""

import math
from typing import Any

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.contract import Band, Estimate, Estimator, Model, Setup
from streamsde.estimators.core.bands import gaussian_band, set_band
from streamsde.estimators.core.cadence import Cadence
from streamsde.estimators.plans import at_level

_MEMORY = 200  # readings

# The stored name of each part of the posterior, and the field that holds it.
_POSTERIOR = {
    "time": "time",
    "mean": "mean",
    "variance": "variance",
    "noise_variance": "noise",
    "diffusion": "diffusion",
    "changes": "changes",
    "mean_square_change": "square",
    "mean_product_of_changes": "product",
    "last_time": "last_time",
    "last_value": "last_value",
    "last_change": "last_change",
}


class Level(Model, frozen=True, kw_only=True):
    """Follows the signal's level, and forecasts that it stays."""

    kind = "level"

    def build(self, setup: Setup) -> Estimator:
        return LevelFilter(cadence=Cadence())


class LevelFilter(Struct):
    """With changes d, a walk of variance q a step and noise r: E d² = q + 2r, and E d·d' = −r for neighbours."""

    learning: bool = True
    cadence: Cadence
    time: float = math.nan
    mean: float = math.nan
    variance: float
    last_time: float = math.nan
    last_value: float = math.nan
    last_change: float
    changes: int
    square: float
    product: float
    noise: float
    diffusion: float  # per second

    @kernel
    def predict(self, time: float, inputs: Vector) -> Band:
        if time > self.time:
            self.variance += self.diffusion * (time - self.time)
        self.time = time
        return gaussian_band(self.mean, self.variance + self.noise)

    @kernel
    def update(self, value: float) -> Estimate:
        if self.learning and self.time > self.last_time:
            self._learn(self.time - self.last_time, value - self.last_value)
        total = self.variance + self.noise
        if math.isnan(self.mean) or self.variance == 0:
            self.mean, self.variance = value, self.noise
        else:
            self.mean += self.variance / total * (value - self.mean)
            self.variance *= self.noise / total
        self.last_time, self.last_value = self.time, value
        return self.mean, math.sqrt(self.variance), 0.0

    @kernel
    def _learn(self, gap: float, change: float) -> None:
        self.cadence.add(gap)
        change /= math.sqrt(max(gap / self.cadence.interval, 1.0))
        self.changes += 1
        weight = 1 / min(self.changes, _MEMORY)
        self.square += weight * (change**2 - self.square)
        self.product += weight * (change * self.last_change - self.product)
        self.last_change = change
        self.noise = min(max(-self.product, 0.0), 0.495 * self.square)
        self.diffusion = (self.square - 2 * self.noise) / self.cadence.interval

    @kernel
    def forecast(self, horizons: Vector, bands: Matrix) -> None:
        for i in range(len(horizons)):
            set_band(bands, i, gaussian_band(self.mean, self.variance + self.diffusion * horizons[i] + self.noise))

    def forecast_plan(self, times: Vector, inputs: Matrix, level: float) -> Matrix:
        bands = np.zeros((len(times), 4))
        self.forecast(times - self.time, bands)
        return at_level(bands, level)

    def restart(self) -> None:
        self.time = self.mean = self.last_time = math.nan
        self.last_change = 0.0

    def posterior(self) -> dict[str, Any]:
        named = {name: getattr(self, field) for name, field in _POSTERIOR.items()}
        return named | {"interval": self.cadence.interval}

    def adopt(self, posterior: dict[str, Any]) -> None:
        for name, field in _POSTERIOR.items():
            setattr(self, field, posterior[name])
        self.cadence.add(posterior["interval"])

    def describe(self) -> dict[str, Any]:
        return {"noise_sd": math.sqrt(self.noise)}
