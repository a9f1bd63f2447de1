"""A stream's sensors, judged together: each is predicted from the others by linear regression."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel

MOST_SENSORS = 32
_REFIT = 64  # rounds between regressions; a round has a reading of every sensor
_WARM = 640  # rounds
_MEMORY = 20_000.0  # rounds
_SHORT = 8.0  # rounds in the running mean of a sensor's errors
_EXPLAINED = 0.9  # of a sensor's variance, which the others must have predicted for it to be judged by them
_SCORE = 6.0  # standard deviations of that running mean
_RECORD = 1.5  # times the furthest that it has gone without a notice
_BACK = 0.4  # of the distance that raised the notice
_ACCEPTED = 0.5  # times the rounds before it, after which a departure is the new relation
_LONGEST = 3 * 86_400.0  # seconds; the same
_RIDGE = 1e-6  # added to the correlations' diagonal, for sensors that are copies or constant


class Joint(Struct):
    latest: Vector
    heard: Vector  # 1 for each sensor that has reported in this round
    count: int
    mean: Vector
    covariance: Matrix
    weights: Matrix  # a row predicts that sensor's deviation from those of the others
    error: Vector  # running means
    error_variance: Vector
    record: Vector
    odd: int = -1  # the sensor that departs from the others
    bar: float  # the error at which it did
    odd_rounds: int
    began: float

    def __init__(self, sensors: int) -> None:
        for name in ("latest", "heard", "mean", "error", "error_variance", "record"):
            setattr(self, name, np.zeros(sensors))
        self.covariance, self.weights = np.zeros((sensors, sensors)), np.zeros((sensors, sensors))

    @kernel
    def read(self, sensor: int, time: float, value: float) -> bool:
        """True if `odd` has changed, or a `refit` is due."""
        self.latest[sensor], self.heard[sensor] = value, 1.0
        for heard in self.heard:
            if not heard:
                return False
        size, odd = len(self.latest), self.odd
        for i in range(size):
            self.heard[i], error = 0.0, self.latest[i] - self.mean[i]
            for j in range(size):
                error -= self.weights[i, j] * (self.latest[j] - self.mean[j])
            self.error[i] += (error - self.error[i]) / _SHORT if self.count >= _REFIT else 0.0
        self._judge(time)
        if self.odd < 0:
            self._learn()
        return self.odd != odd or (self.odd < 0 and self.count % _REFIT == 0)

    @kernel
    def _judge(self, time: float) -> None:
        if self.odd >= 0:
            self.odd_rounds += 1
            if self.odd_rounds > _ACCEPTED * self.count or time - self.began > _LONGEST:
                self.odd, self.count = -1, 0
            elif abs(self.error[self.odd]) < _BACK * self.bar:
                self.odd = -1
        elif self.count > _WARM:
            worst = 0.0
            for i in range(len(self.latest)):
                sd = math.sqrt(self.error_variance[i])
                bar, score = max(_SCORE * sd, _RECORD * self.record[i]), abs(self.error[i]) / sd
                predictable = sd**2 < (1 - _EXPLAINED) * self.covariance[i, i]
                if predictable and abs(self.error[i]) > bar and score > worst:
                    self.odd, self.bar, self.odd_rounds, self.began, worst = i, bar, 0, time, score

    @kernel
    def _learn(self) -> None:
        self.count += 1
        size, rate = len(self.latest), 1 / min(self.count, _MEMORY)
        for i in range(size):
            for j in range(size):
                product = (self.latest[i] - self.mean[i]) * (self.latest[j] - self.mean[j])
                self.covariance[i, j] = (1 - rate) * (self.covariance[i, j] + rate * product)
        settled = self.count - _WARM // 4  # the first regressions are too rough to tell the errors' size
        for i in range(size):
            self.mean[i] += rate * (self.latest[i] - self.mean[i])
            if settled > 0:
                self.error_variance[i] += (self.error[i] ** 2 - self.error_variance[i]) / min(settled, _MEMORY)
                # It follows slowly, so that a growing error cannot push it along.
                self.record[i] += max(abs(self.error[i]) - self.record[i], 0.0) / _REFIT - rate * self.record[i]
            else:
                self.record[i] = 0.0

    def refit(self) -> None:
        """The regression of each variable on the rest is a row of the precision matrix, over its diagonal entry."""
        sd = np.sqrt(np.diag(self.covariance))
        sd[~(sd > 0)] = 1.0
        precision = np.linalg.inv(self.covariance / np.outer(sd, sd) + _RIDGE * np.eye(len(sd)))
        self.weights[:] = (np.eye(len(sd)) - precision / np.diag(precision)[:, None]) * np.outer(sd, 1 / sd)
