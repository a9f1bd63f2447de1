"""How large a forecast's error is likely to be, just now."""

import math

import numpy as np

from streamsde.arrays import Cube, IntVector, Matrix, Vector
from streamsde.compiled import Struct, kernel, summing_kernel
from streamsde.estimators.auto import tuning
from streamsde.estimators.auto.pending import due_row, pending_table
from streamsde.estimators.core.linalg import scratch

# The predictors of an error's size: the first lead's mean absolute error over three memories; the members' dissent;
# the size of the change forecast; and the lead's own mean absolute error over three memories.
_DISSENT, _CHANGE, _OWN_QUICK, _OWN_MEDIUM, _OWN_STEADY, _PREDICTORS = 3, 4, 5, 6, 7, 8
_RATES = (*tuning.ERROR_RATES, tuning.PREDICTOR_RATE, tuning.PREDICTOR_RATE, *tuning.OWN_ERROR_RATES)
_FORECAST = _PREDICTORS  # its place in a pending row
_SD = math.sqrt(math.pi / 2)  # of a Gaussian, in mean absolute errors


class ErrorModel(Struct):
    """The mean absolute error at each scored lead, as a mixture of predictors whose shares are fitted online.

    Each predictor is scaled to be that error on average. Where none tells more than the steady one, bands stay still.
    """

    sd: Vector  # at every lead
    counts: Vector
    means: Matrix  # lead, predictor: the running means behind the predictors
    shares: Matrix
    products: Cube  # running means: of the predictors with each other and, in the last row, with the error
    pending: Matrix
    step: int
    _leads: IntVector
    _slopes: Matrix

    def __init__(self, leads: IntVector, reach: int) -> None:
        self._leads, self._slopes = leads, scratch(1, _PREDICTORS)
        self.sd, self.counts = np.zeros(reach), np.zeros(len(leads))
        self.means, self.shares = np.zeros((len(leads), _PREDICTORS)), np.zeros((len(leads), _PREDICTORS))
        self.shares[:, _OWN_STEADY] = 1
        self.products = np.zeros((len(leads), _PREDICTORS + 1, _PREDICTORS))
        self.pending = pending_table(leads, _PREDICTORS + 1)

    @kernel
    def issue(self, value: float, forecasts: Vector, dissent: Vector, learning: bool) -> None:
        """Set `sd` for the forecasts made at this value, and keep them until their step comes."""
        means, sd, last_lead, last_sd = self.means, self.sd, 0, 0.0
        rate = max(tuning.PREDICTOR_RATE, 2 / (self.counts[0] + 2)) if learning else 0.0
        for index in range(len(self._leads)):
            lead, predictors = self._leads[index], due_row(self.pending, self._leads, index, self.step)
            growth = math.sqrt(lead)  # as for a random walk, until the lead has errors of its own
            trust = self.counts[index] / (self.counts[index] + tuning.ERROR_PRIOR * (lead - 1) + 1e-9)
            for k in range(_DISSENT):
                own = _OWN_QUICK + k
                predictors[k] = growth * means[0, k]
                predictors[own] = trust * means[index, own] + (1 - trust) * growth * means[0, own]
            for k in range(_DISSENT, _OWN_QUICK):
                size = dissent[lead - 1] if k == _DISSENT else abs(forecasts[lead - 1] - value)
                means[index, k] += rate * (size - means[index, k])
                predictors[k] = predictors[_OWN_MEDIUM] * (size + 1e-150) / (means[index, k] + 1e-150)
            predictors[_FORECAST] = forecasts[lead - 1]
            own_sd = max(_SD * self._foreseen(index, predictors), tuning.LEAST_FAR_ERROR * sd[0] if index else 0.0)
            slope = (own_sd - last_sd) / (lead - last_lead)
            for other in range(last_lead + 1, len(sd) + 1):  # between the scored leads, and never falling beyond them
                sd[other - 1] = own_sd + (other - lead) * (slope if other < lead else max(slope, 0.0))
            last_lead, last_sd = lead, own_sd

    @kernel
    def settle(self, value: float, learning: bool) -> None:
        """Note the errors of the forecasts that are due, and move on a step. A NaN value is one that went unseen."""
        self.step += 1
        for index in range(len(self._leads)):
            predictors, means = due_row(self.pending, self._leads, index, self.step), self.means[index]
            error, foreseen = abs(value - predictors[_FORECAST]), self._foreseen(index, predictors)
            predictors[_FORECAST] = math.nan
            if not error < math.inf:
                continue
            self.counts[index] += learning
            young = min(2 / (self.counts[index] + 1), 1.0)
            for k in range(_PREDICTORS):
                if k == _OWN_QUICK or (k < _DISSENT and index == 0):
                    means[k] += max(_RATES[k], young) * (error - means[k])
                elif k > _OWN_QUICK and learning:
                    size = min(error, tuning.LASTING_ERROR_CAP * max(means[k], foreseen)) if foreseen > 0 else error
                    overlap = 1 + (self._leads[index] - 1) / tuning.OVERLAP if k == _OWN_STEADY else 1.0
                    means[k] += max(_RATES[k] / overlap, young) * (size - means[k])
            if learning and foreseen > 1e-100:
                for k in range(_PREDICTORS):
                    predictors[k] = min(predictors[k] / foreseen, tuning.LASTING_ERROR_CAP)
                self._fit(index, predictors, min(error / foreseen, tuning.FITTED_ERROR_CAP))

    def restart(self) -> None:
        """Forget the recent errors."""
        self.means[:, [*range(_DISSENT), _OWN_QUICK]] = self.means[:, [_OWN_MEDIUM]]

    @kernel
    def _foreseen(self, index: int, predictors: Vector) -> float:
        total = 0.0
        for k in range(_PREDICTORS):
            total += self.shares[index, k] * predictors[k]
        return total

    @summing_kernel
    def _fit(self, index: int, predictors: Vector, error: float) -> None:
        """Least squares with shares that are positive and add up to 1, by moving share between pairs of predictors."""
        products, shares, slopes = self.products[index], self.shares[index], self._slopes[0]
        rate = max(1 / tuning.ERROR_MEMORY, 3 / (self.counts[index] + 3))
        ridge, lasso = tuning.ERROR_RIDGE * rate * math.sqrt(self._leads[index]), tuning.ERROR_LASSO * math.sqrt(rate)
        for k in range(_PREDICTORS):
            products[_PREDICTORS, k] += rate * (predictors[k] * error - products[_PREDICTORS, k])
            slope = products[_PREDICTORS, k] - ridge * shares[k] + (ridge + lasso if k == _OWN_STEADY else 0.0)
            for j in range(_PREDICTORS):
                products[k, j] += rate * (predictors[k] * predictors[j] - products[k, j])
                slope -= products[k, j] * shares[j]
            slopes[k] = slope
        offset = 1 + self.step % (_PREDICTORS - 1)
        for k in range(_PREDICTORS):
            j = (k + offset) % _PREDICTORS
            moved = (slopes[k] - slopes[j]) / (products[k, k] + products[j, j] - 2 * products[k, j] + 2 * ridge)
            moved = min(max(moved, -shares[k]), shares[j])
            if moved:
                shares[k], shares[j] = shares[k] + moved, shares[j] - moved
                for i in range(_PREDICTORS):
                    slopes[i] -= moved * (products[k, i] - products[j, i])
                slopes[k], slopes[j] = slopes[k] - moved * ridge, slopes[j] + moved * ridge
