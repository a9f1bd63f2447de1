"""The drift f(x, u, t) of equation 1, as a weighted sum of basis functions, with its derivatives."""

import numpy as np

from streamsde.arrays import IntMatrix, IntVector, Matrix, Vector
from streamsde.compiled import kernel
from streamsde.estimators.gp.scratch import Scratch
from streamsde.estimators.gp.tape import Tape


class Linearisation(Scratch):
    """The drift at one point."""

    rates: Vector  # f
    jacobian: Matrix  # ∂f/∂x
    basis: Vector  # Ψ C: for each component of ξ, the derivative of the one row of f that it is a weight in

    def __init__(self, states: int, size: int) -> None:
        self.rates, self.jacobian, self.basis = np.zeros(states), np.zeros((states, states)), np.zeros(size)


class Drift(Scratch):
    """Each row is a sum of features, each a product of two of the tape's nodes, times a known number plus a weight."""

    tape: Tape
    starts: IntVector  # the first feature of each row, and the end of the last
    features: IntMatrix  # the two nodes, and the weight's place in ξ; that is negative if the feature has no weight
    known: Vector  # for each feature
    rows: IntVector  # for each component of ξ, the row of f that it belongs to
    detail: Vector  # for each state, one over the distance in which the drift may bend
    timed: bool  # a formula takes the time, at a rate that is not known

    @kernel
    def evaluate(self, augmented: Vector, out: Linearisation) -> None:
        """Equations 17 and 19a, f = Ψ(x, u) C z, at the variables on the tape and with the weights of `augmented`."""
        self.tape.run()
        values, gradients, features, n = self.tape.values, self.tape.gradients, self.features, len(out.rates)
        for row in range(n):
            rate = 0.0
            for j in range(n):
                out.jacobian[row, j] = 0.0
            for k in range(self.starts[row], self.starts[row + 1]):
                left, right, column = features[k, 0], features[k, 1], features[k, 2]
                a, b, weight = values[left], values[right], self.known[k]
                if column >= 0:
                    weight += augmented[column]
                    out.basis[column] = a * b
                rate += weight * a * b
                for j in range(n):
                    out.jacobian[row, j] += weight * (b * gradients[left, j] + a * gradients[right, j])
            out.rates[row] = rate

    def linearise(self, variables: Vector, augmented: Vector) -> tuple[Vector, Matrix, Matrix]:
        """f, ∂f/∂x and ∂f/∂z at the given states, inputs and time. The last has a column for each component of ξ."""
        n = len(self.detail)
        point = Linearisation(n, len(self.rows))
        self.tape.values[: len(variables)] = variables
        self.evaluate(augmented, point)
        return point.rates, point.jacobian, np.where(self.rows == np.arange(n)[:, None], point.basis, 0.0)
