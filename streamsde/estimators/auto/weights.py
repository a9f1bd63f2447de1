"""Combines the members' forecasts by how each has predicted.

The rule, at each scored lead:

1. A member's weight is (long loss² · recent loss)⁻ᵖ, with p = 2 at near leads and 1 at far ones. These are the
   inverse mean squared errors of Bates and Granger (1969), raised to a power to favour the best.
2. The consensus is the weighted mean under a pseudo-Huber loss, so a member that diverges has no pull.
3. Stacking (`stacking.py`) shifts weight to members that know something which the others do not.

A slow scale has too few scores for stacking. Its rare, large errors count for less, as in robust regression, so its
forecast is nearer to what usually happens than to a mean that includes every door and refill.

A member without a forecast, which is NaN, is left out. Its losses keep their ratio to those of the consensus.
"""

import math

import numpy as np

from streamsde.arrays import IntVector, Matrix, Vector
from streamsde.compiled import Struct, kernel, summing_kernel
from streamsde.estimators.auto import tuning
from streamsde.estimators.auto.pending import due_row, pending_table
from streamsde.estimators.auto.stacking import Stacking

SHARE, BENEFIT, PROMISE = range(3)

_TINY = 1e-300
_NO_ERROR = 1e-200  # a mean square that leaves nothing to choose by
_LARGEST = 1e120  # of a forecast, so that its square is finite
_CONSENSUS, _LIMIT = -2, -1  # the places in a pending row after the members' forecasts


class Weights(Struct):
    """Matrices have a row for each scored lead and a column for each member. The first member always forecasts, and
    has all the weight until another has earned some.
    """

    means: Vector  # the combined forecast at every lead
    dissent: Vector  # the members' weighted mean distance from the consensus, at every lead
    weights: Matrix
    long_loss: Matrix  # squared errors, each over the usual error of its time, lest a rough spell decide all
    long_reference: Matrix  # the same for the consensus, on the forecasts that the member took part in
    recent_loss: Matrix  # squared errors
    benefit: Matrix  # by how much `long_reference` would be higher without the member
    usual_square: Vector  # the consensus's recent mean squared error
    counts: Vector
    stacking: Stacking
    pending: Matrix
    step: int
    _robust: bool
    _leads: IntVector
    _present: Matrix  # the forecasts for one lead, their weights, and their dissents

    def __init__(self, leads: IntVector, reach: int, members: int, slow: bool = False) -> None:
        shape, self._robust = (len(leads), members), slow
        self._leads, self._present = leads, np.zeros((3, members))
        self.means, self.dissent = np.zeros(reach), np.zeros(reach)
        self.weights, self.long_loss, self.long_reference = np.zeros(shape), np.zeros(shape), np.zeros(shape)
        self.recent_loss, self.benefit = np.zeros(shape), np.zeros(shape)
        self.weights[:, 0] = 1
        self.usual_square, self.counts = np.zeros(len(leads)), np.zeros(len(leads))
        self.stacking, self.pending = Stacking(len(leads), members, not slow), pending_table(leads, members + 2)

    def shares(self) -> Matrix:
        """Each member's share in the forecast."""
        shares: Matrix = np.maximum(self.weights + self.stacking.shifts, 0)
        shares /= shares.sum(axis=1, keepdims=True) + _TINY
        return shares

    @kernel
    def note_merits(self, merits: Matrix) -> None:
        """Raise each member's share, benefit and promise, the rows of `merits`, to those that it has here.

        The benefit is the share by which the squared error would be higher without it. The promise is how many times
        lower than the consensus's its recent loss is.
        """
        for m in range(merits.shape[1]):
            for index in range(len(self._leads)):
                merits[SHARE, m] = max(merits[SHARE, m], self.weights[index, m] + self.stacking.shifts[index, m])
                benefit = self.benefit[index, m] / (self.long_reference[index, m] + _TINY)
                merits[BENEFIT, m] = max(merits[BENEFIT, m], benefit)
            merits[PROMISE, m] = max(merits[PROMISE, m], self.usual_square[0] / (self.recent_loss[0, m] + _TINY))

    @kernel
    def combine(self, paths: Matrix) -> None:
        """Combine `paths[member, lead − 1]`, and keep the forecasts at the scored leads until their step comes."""
        leads, index = self._leads, 0
        for lead in range(1, len(self.means) + 1):
            if index + 1 < len(leads) and 2 * lead >= leads[index] + leads[index + 1] + (lead > 2):
                index += 1
            consensus, limit = self._combine_lead(paths, lead - 1, index)
            if lead == leads[index]:
                kept = due_row(self.pending, leads, index, self.step)
                for m in range(len(paths)):
                    kept[m] = paths[m, lead - 1] if abs(paths[m, lead - 1]) < _LARGEST else math.nan
                kept[_CONSENSUS], kept[_LIMIT] = consensus, limit

    @summing_kernel
    def _combine_lead(self, paths: Matrix, column: int, index: int) -> tuple[float, float]:
        """Set one lead's mean and dissent. Gives the consensus, and the limit on a dissent."""
        forecasts, weights, shifts = self._present[0], self._present[1], self._present[2]
        count, mass, leader = 0, 0.0, 0
        for m in range(len(paths)):
            if abs(paths[m, column]) < _LARGEST:
                forecasts[count], weights[count] = paths[m, column], self.weights[index, m]
                shifts[count] = self.stacking.shifts[index, m]
                leader = count if weights[count] > weights[leader] else leader
                count, mass = count + 1, mass + weights[count]
        consensus, total = forecasts[leader], 1.0
        tolerance = tuning.DISSENT_TOLERANCE**2 * self.usual_square[index] + _TINY
        for _ in range(2):  # steps of iteratively reweighted least squares
            pull = total = 0.0
            for m in range(count):
                weight = weights[m] / math.sqrt(tolerance + (forecasts[m] - consensus) ** 2)
                pull += weight * (forecasts[m] - consensus)
                total += weight
            consensus += pull / total
        limit, shift, dissent = tuning.DISSENT_LIMIT * mass / total, 0.0, 0.0
        for m in range(count):
            shift += shifts[m] * min(max(forecasts[m] - consensus, -limit), limit)
            dissent += weights[m] * min(abs(forecasts[m] - consensus), 10 * limit)
        self.means[column], self.dissent[column] = consensus + shift, dissent / mass
        return consensus, limit

    @kernel
    def settle(self, value: float, importance: Vector) -> None:
        """Score the forecasts that are due, each scored lead's by its `importance`, and move on a step."""
        self.step += 1
        for index in range(len(self._leads)):
            kept = due_row(self.pending, self._leads, index, self.step)
            if importance[index] > 0 and math.isfinite(value + kept[_LIMIT]):
                self._score(index, kept, value, importance[index])
            if index > 0 and self.counts[index] == 0:  # nothing has come due yet
                for m in range(self.weights.shape[1]):
                    self.weights[index, m] = self.weights[index - 1, m]
            kept[_LIMIT] = math.nan

    @kernel
    def _score(self, index: int, kept: Vector, value: float, importance: float) -> None:
        consensus, limit, lead, dissents = kept[_CONSENSUS], kept[_LIMIT], self._leads[index], self._present[2]
        error = value - consensus
        self.counts[index] += 1
        young = 3 / (self.counts[index] + 2)
        self.usual_square[index] += (
            max(tuning.CONSENSUS_RATE, young) * importance * (error**2 - self.usual_square[index])
        )
        if not self.usual_square[index] > _NO_ERROR:
            return
        usual, overlap = math.sqrt(self.usual_square[index]), 1 + (lead - 1) / tuning.OVERLAP
        if self._robust and abs(error) > tuning.RARE_ERROR * usual:
            importance *= (tuning.RARE_ERROR * usual / error) ** 2
        long_rate = importance * max(1 / (tuning.LONG_MEMORY * overlap), young)
        recent_rate = importance * max(1 / (tuning.RECENT_MEMORY * overlap), young)
        floor, shift = 1e-12 * usual**2, 0.0
        for m in range(len(dissents)):
            dissents[m] = 0.0 if math.isnan(kept[m]) else min(max(kept[m] - consensus, -limit), limit)
            shift += self.stacking.shifts[index, m] * dissents[m]
        for m in range(len(dissents)):
            self.long_loss[index, m] *= 1 - long_rate
            self.long_reference[index, m] *= 1 - long_rate
            self.benefit[index, m] *= 1 - long_rate
            if math.isnan(kept[m]):
                square = (error**2 + floor) * self._long_ratio(index, m)
            else:
                square = min(abs(value - kept[m]), tuning.LOSS_CAP * usual + abs(error)) ** 2 + floor
                self.long_loss[index, m] += long_rate * square / usual
                self.long_reference[index, m] += long_rate * (error**2 + floor) / usual
                share = min(self.weights[index, m] + self.stacking.shifts[index, m], 0.5)
                error_without = error - shift + share / (1 - share) * (dissents[m] - shift)
                self.benefit[index, m] += long_rate * (error_without**2 - (error - shift) ** 2) / usual
            self.recent_loss[index, m] += recent_rate * (square - self.recent_loss[index, m])
        self._reweigh(index)
        rate = max(1 / tuning.STACKING_MEMORY, young)
        self.stacking.learn(index, lead, dissents, self.weights[index], error, usual, rate, importance)

    @kernel
    def _long_ratio(self, index: int, member: int) -> float:
        """A member's long loss over that of the consensus. One with hardly a record is taken to be worse."""
        prior = tuning.NEWCOMER_RECORD * self.long_reference[index, 0] + _TINY
        loss, reference = self.long_loss[index, member], self.long_reference[index, member]
        return float((loss + tuning.NEWCOMER_LOSS * prior) / (reference + prior))

    @kernel
    def _reweigh(self, index: int) -> None:
        weights, recent, first = self.weights[index], self.recent_loss[index], self.recent_loss[0]
        least_first, total = math.inf, 0.0
        for m in range(len(weights)):
            least_first = min(least_first, first[m])
        for m in range(len(weights)):
            merit = self.usual_square[index] / (self._long_ratio(index, m) ** 2 * recent[m])
            if self._leads[index] <= tuning.NEAR_LEAD:
                weights[m] = merit**2
            else:
                weights[m] = merit * min(tuning.FIRST_LEAD_SLACK * (least_first + _TINY) / (first[m] + _TINY), 1.0)
            total += weights[m]
        for m in range(len(weights)):
            weights[m] = weights[m] / total + 1e-30
