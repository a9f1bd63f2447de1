"""How numerics are compiled: `kernel` for functions and methods, `Struct` for the state that they share."""

from streamsde.compiled.kernels import kernel, summing_kernel
from streamsde.compiled.structs import State, Struct

__all__ = ["State", "Struct", "kernel", "summing_kernel"]
