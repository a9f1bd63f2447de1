"""How numerics are compiled: `kernel` for functions and methods, `Struct` for the state that they share."""

from streamsde.compiled.kernels import kernel, summing_kernel
from streamsde.compiled.prototypes import Prototype, another_view, shared
from streamsde.compiled.structs import State, Struct

__all__ = ["Prototype", "State", "Struct", "another_view", "kernel", "shared", "summing_kernel"]
