"""Stacked regression (Breiman, 1996): shifts weight between members by how their errors go together."""

import math

import numpy as np

from streamsde.arrays import Cube, Matrix, Vector
from streamsde.compiled import Struct, summing_kernel
from streamsde.estimators.auto import tuning


class Stacking(Struct):
    """A ridge regression, for each scored lead, of the consensus's error on the members' dissents from it.

    No shift takes a member's weight below zero. If not `active`, all shifts stay at zero.
    """

    shifts: Matrix  # lead, member
    products: Cube  # running means: of the dissents with each other and, in the last row, with the error
    error_squares: Vector

    def __init__(self, leads: int, members: int, active: bool) -> None:
        self.shifts, self.error_squares = np.zeros((leads, members)), np.zeros(leads)
        self.products = np.zeros((leads if active else 0, members + 1, members))

    @summing_kernel
    def learn(
        self,
        index: int,
        lead: int,
        dissents: Vector,
        weights: Vector,
        error: float,
        usual_error: float,
        rate: float,
        importance: float,
    ) -> None:
        """Add a forecast to the means, and take one sweep of coordinate descent."""
        if len(self.products) == 0:
            return
        products, shifts, members, square = self.products[index], self.shifts[index], len(dissents), 0.0
        for m in range(members):
            square += dissents[m] ** 2
        forgotten = importance * rate
        weight = forgotten / math.sqrt(usual_error**2 + square / members)
        self.error_squares[index] += weight * error**2 - forgotten * self.error_squares[index]
        for m in range(members):
            along = weight * dissents[m]
            products[members, m] += along * error - forgotten * products[members, m]
            slope = products[members, m]
            for k in range(members):
                products[m, k] += along * dissents[k] - forgotten * products[m, k]
                slope -= products[m, k] * shifts[k]
            ridge = tuning.STACKING_RIDGE * rate * lead * (self.error_squares[index] + 2 * products[m, m])
            step = (slope - ridge * shifts[m]) / (products[m, m] + ridge + 1e-300)
            shifts[m] = max(shifts[m] + step, -weights[m])
