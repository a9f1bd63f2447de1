"""Where forecasts wait for their step: a table with a ring of rows for each lead, as long as that lead."""

import math

import numpy as np

from streamsde.arrays import IntVector, Matrix, Vector
from streamsde.compiled import kernel


def pending_table(leads: IntVector, width: int) -> Matrix:
    return np.full((leads.sum(), width), math.nan)


@kernel
def due_row(table: Matrix, leads: IntVector, index: int, step: int) -> Vector:
    """The row for `leads[index]` that falls due at a step. Once read, it takes the forecast made at that step."""
    first = 0
    for earlier in range(index):
        first += leads[earlier]
    row: Vector = table[first + step % leads[index]]
    return row
