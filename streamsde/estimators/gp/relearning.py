"""A described model with unset values, on a live stream: they are guessed from the latest readings."""

import math
from typing import Any

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.estimators.gp.assembly import assemble
from streamsde.estimators.gp.filter import Filter
from streamsde.estimators.gp.guess import complete
from streamsde.estimators.gp.noise_tuning import NoiseTuner
from streamsde.estimators.gp.posterior import Posterior, adopt_posterior, posterior_of
from streamsde.estimators.gp.settings import Description
from streamsde.settings import from_table, to_table

_KEPT = 1024  # readings
_MARGIN = 0.15  # of the range seen; a reading farther out calls for new scales
_SD_FACTORS = (1.0, 0.3, 3.0, 0.1, 1.0, 0.3)  # on the guessed sd of the terms, each tried with its own seed
_FEWEST_TO_COMPARE = 16  # readings; with fewer, only the first guess is tried
_ERROR_MEMORY = 0.98  # the share of the recent squared errors that each reading keeps


class Relearner:
    """Holds the filter behind a stream's sensors. It is `active` if the model leaves anything unset.

    It then completes the model from the latest readings, and learns those again: often at first, and later whenever a
    sensor or an input leaves the range that it has had, or the model does worse than repeating readings. Each time a
    few guesses are tried, and the likeliest goes on. Noise levels that are unset keep adapting.
    """

    def __init__(self, model: Description, seed: int) -> None:
        self.requested, self.seed, self.active = model, seed, not model.is_complete
        columns = len(model.sensors) + len(model.inputs)
        self.kept = np.full((_KEPT * self.active, 1 + columns), math.nan)  # a ring of time, readings and inputs
        self.extremes = np.full((2, columns), math.nan)  # when the model was last completed
        self.errors = np.zeros((len(model.sensors), 3))  # recent squares, ours and of repeating; the last reading
        self.count = self.learned = self.run_start = 0  # readings: so far, at the last relearning, before this run
        self.left_range = False
        guessed = complete(model, np.zeros(1), *self._split(self.extremes[:1])) if self.active else model
        self.model, self.attempt, self.filter = guessed, 0, self._assemble(guessed, 0)

    def _split(self, columns: Matrix) -> tuple[Matrix, Matrix]:
        sensors = len(self.requested.sensors)
        return np.ascontiguousarray(columns[:, :sensors]), np.ascontiguousarray(columns[:, sensors:])

    def _assemble(self, model: Description, attempt: int) -> Filter:
        built = assemble(model, self.seed + attempt)
        asked = [state.diffusion for state in self.requested.states.values()]
        asked += [sensor.noise for sensor in self.requested.sensors.values()]
        built.tuner = NoiseTuner(len(model.states), [source for source, level in enumerate(asked) if level is None])
        return built

    def add(self, sensor: int, time: float, inputs: Vector, expected: float, value: float) -> bool:
        """Note a reading. True if the filter was set up anew, and has learned it."""
        row = self.kept[self.count % _KEPT]
        row[:] = math.nan
        row[0], row[1 + sensor], row[len(row) - len(inputs) :] = time, value, inputs
        self.count += 1
        for seen, low, high in zip(row[1:].tolist(), *self.extremes.tolist(), strict=True):
            inside = abs(seen - (low + high) / 2) <= (0.5 + _MARGIN) * (high - low)
            self.left_range |= not (inside or math.isnan(seen))
        ours, naive, last = self.errors[sensor].tolist()
        if math.isfinite(expected):
            ours, naive = _ERROR_MEMORY * ours + (value - expected) ** 2, _ERROR_MEMORY * naive + (value - last) ** 2
        self.errors[sensor] = ours, naive, value

        # Each cause waits for a share of new readings, which bounds the cost of relearning for each reading.
        new = self.count - self.learned
        young = self.learned < _KEPT and 2 * new >= self.learned
        out_of_range = self.left_range and 16 * new >= min(self.learned, _KEPT)
        losing = ours > 2 * naive and 8 * new >= _KEPT
        if due := young or out_of_range or losing:
            self._relearn()
        return due

    def _latest(self) -> Matrix:
        return np.roll(self.kept[: self.count], -self.count, axis=0)

    def _relearn(self) -> None:
        rows = self._latest()
        runs = [run for run in np.split(rows, [max(self.run_start - self.count, -len(rows))]) if len(run)]
        times = rows[0, 0] + np.r_[0, np.maximum(np.diff(rows[:, 0]), 0).cumsum()]
        self.extremes[0] = np.fmin.reduce(np.vstack([self.extremes, rows[:, 1:]]))
        self.extremes[1] = np.fmax.reduce(np.vstack([self.extremes, rows[:, 1:]]))
        best = -math.inf
        for attempt, sd_factor in enumerate(_SD_FACTORS if len(rows) > _FEWEST_TO_COMPARE else _SD_FACTORS[:1]):
            model = complete(self.requested, times, *self._split(rows[:, 1:]), self.extremes, sd_factor)
            candidate, results = self._assemble(model, attempt), []
            for run in runs:
                candidate.restart()
                results.append(np.empty((len(run), len(model.sensors), 3)))
                candidate.run(run[:, 0].copy(), *self._split(run[:, 1:]), results[-1])
            likelihood = np.nan_to_num(np.concatenate(results)[len(rows) // 3 :, :, 2].sum(), nan=-1e300)
            if likelihood > best:
                best, self.model, self.filter, self.attempt = likelihood, model, candidate, attempt
        self.learned, self.left_range, self.errors[:, 0] = self.count, False, self.errors[:, 1]

    def restart(self) -> None:
        self.run_start = self.count
        self.filter.restart()

    def posterior(self) -> Posterior:
        """With unset values, `guess` has the model as it was completed, and the readings for the next guess."""
        return posterior_of(self.filter) | ({"guess": self._guess()} if self.active else {})

    def adopt(self, posterior: Posterior) -> None:
        if self.active:
            self._adopt_guess(posterior["guess"])
        adopt_posterior(self.filter, posterior)

    def dump(self) -> dict[str, Any]:
        return {"filter": self.filter.dump()} | ({"guess": self._guess()} if self.active else {})

    def load(self, state: dict[str, Any]) -> None:
        if self.active:
            self._adopt_guess(state["guess"])
        self.filter.load(state["filter"])

    def _guess(self) -> dict[str, Any]:
        return {
            "model": to_table(self.model),
            "attempt": self.attempt,
            "latest_rows": self._latest(),  # oldest first: the time, each sensor's reading or NaN, and the inputs
            "readings": self.count,
            "readings_at_guess": self.learned,
            "readings_before_run": self.run_start,
            "extremes": self.extremes.copy(),
            "left_range": self.left_range,
            "recent_errors": self.errors.copy(),
        }

    def _adopt_guess(self, guess: dict[str, Any]) -> None:
        self.model, self.attempt = from_table(guess["model"], type(self.requested)), guess["attempt"]
        self.filter = self._assemble(self.model, self.attempt)
        self.count, self.learned = guess["readings"], guess["readings_at_guess"]
        self.run_start, self.left_range = guess["readings_before_run"], guess["left_range"]
        rows = guess["latest_rows"][-_KEPT:]
        self.kept[np.arange(self.count - len(rows), self.count) % _KEPT] = rows
        self.extremes[:], self.errors[:] = guess["extremes"], guess["recent_errors"]
