"""Formulas as a list of operations that compiled code runs, with derivatives. A new formula compiles nothing."""

import math
from collections.abc import Sequence

import numpy as np

from streamsde.arrays import IntMatrix, Matrix, Vector
from streamsde.compiled import kernel
from streamsde.estimators.gp.expressions import Tree
from streamsde.estimators.gp.scratch import Scratch

_NAMES = "add subtract multiply divide power greater min max abs sign sqrt exp log sin cos tanh where cosine fourier"
_CODES = {name: code for code, name in enumerate(_NAMES.split())}
ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, GREATER, MIN, MAX, ABS, SIGN, SQRT, EXP, LOG, SIN, COS, TANH = range(16)
WHERE, COSINE, FOURIER = range(16, 19)


class Tape(Scratch):
    """Nodes hold the variables (the states come first), constants, and the results of operations."""

    code: IntMatrix  # operation, result and three operands; the second operand of waves is their number
    values: Vector
    gradients: Matrix  # of each node, by the states

    @kernel
    def run(self) -> None:
        code, values, gradients = self.code, self.values, self.gradients
        for line in range(len(code)):
            operation, result, left, right = code[line, 0], code[line, 1], code[line, 2], code[line, 3]
            if operation == WHERE:  # the branch that is not taken may be undefined, so it must play no part
                left = right = right if values[left] else code[line, 4]
            if operation < COSINE:
                values[result], by_left, by_right = _apply(operation, values[left], values[right])
                for j in range(gradients.shape[1]):
                    gradients[result, j] = by_left * gradients[left, j] + by_right * gradients[right, j]
                continue
            # Waves across a domain from 0 to 1. Cosines keep their last value beyond it; the Fourier basis repeats.
            turn = math.pi if operation == COSINE else 2 * math.pi
            angle = turn * (min(max(values[left], 0.0), 1.0) if operation == COSINE else values[left])
            first_cos, first_sin = math.cos(angle), math.sin(angle)
            cos, sin, frequency = 1.0, 0.0, 0.0
            for wave in range(right):
                if operation == COSINE or wave % 2 == 0:
                    cos, sin = cos * first_cos - sin * first_sin, sin * first_cos + cos * first_sin
                    frequency += turn
                    values[result + wave], slope = cos, -frequency * sin
                else:
                    values[result + wave], slope = sin, frequency * cos
                for j in range(gradients.shape[1]):
                    gradients[result + wave, j] = slope * gradients[left, j]


@kernel
def _apply(operation: int, a: float, b: float) -> tuple[float, float, float]:
    """A result, and its derivatives by the two operands."""
    if operation == ADD:
        return a + b, 1.0, 1.0
    if operation == SUBTRACT:
        return a - b, 1.0, -1.0
    if operation == MULTIPLY:
        return a * b, b, a
    if operation == DIVIDE:
        return a / b, 1 / b, -a / b / b
    if operation == POWER:
        power = math.pow(a, b)
        return power, b * power / a if a != 0 else 1.0 * (b == 1), power * math.log(a) if a > 0 else 0.0
    if operation == GREATER:
        return 1.0 * (a > b), 0.0, 0.0
    if operation == WHERE:
        return a, 1.0, 0.0
    if operation in (MIN, MAX):
        return (a, 1.0, 0.0) if (a < b) == (operation == MIN) else (b, 0.0, 1.0)
    sign = 1.0 * (a > 0) - 1.0 * (a < 0)
    if operation == ABS:
        return abs(a), sign, 0.0
    if operation == SIGN:
        return sign, 0.0, 0.0
    if operation == SQRT:
        return (math.sqrt(a), 0.5 / math.sqrt(a), 0.0) if a > 0 else (0.0, 0.0, 0.0)
    if operation == EXP:
        return math.exp(a), math.exp(a), 0.0
    if operation == LOG:
        return math.log(a), 1 / a, 0.0
    if operation == SIN:
        return math.sin(a), math.cos(a), 0.0
    if operation == COS:
        return math.cos(a), -math.sin(a), 0.0
    return math.tanh(a), 1 - math.tanh(a) ** 2, 0.0


class TapeWriter:
    """Gives each distinct formula a node."""

    def __init__(self, variables: Sequence[str]) -> None:
        self.nodes: dict[Tree, int] = {name: node for node, name in enumerate(variables)}
        self.values = [0.0] * len(variables)
        self.code: list[tuple[int, ...]] = []

    def node(self, tree: Tree) -> int:
        """Besides formulas, `("wave", basis, position, count, k)` is the kth of `count` waves of a basis."""
        if tree in self.nodes:
            return self.nodes[tree]
        if not isinstance(tree, tuple):
            self.values.append(float(tree))
        elif tree[0] == "wave":
            _, basis, position, count, _ = tree
            operand = self.node(position)
            self.code.append((_CODES[basis], len(self.values), operand, count, 0))
            self.nodes |= {(*tree[:-1], k + 1): len(self.values) + k for k in range(count)}
            self.values += [0.0] * count
        else:
            operands = [self.node(operand) for operand in tree[1:]] * 3  # repeated to fill the line
            self.code.append((_CODES[tree[0]], len(self.values), *operands[:3]))
            self.values.append(0.0)
        return self.nodes.setdefault(tree, len(self.values) - 1)

    def tape(self, states: int) -> Tape:
        return Tape(code=np.reshape(self.code, (-1, 5)), values=self.values, gradients=np.eye(len(self.values), states))
