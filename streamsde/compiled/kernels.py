"""numba's options for this project."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol, TypeVar, cast

import numba
from numba.extending import is_jitted

from streamsde.compiled.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


class Compiler(Protocol):
    def __call__(self, function: Function, /) -> Function: ...


def compiler(**options: object) -> Compiler:
    """A decorator that compiles on first use and keeps the result on disk. `options` go to `numba.njit`."""
    jit = numba.njit(**{"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True, **options})

    def decorate(function: Function) -> Function:
        compiled: Any = jit(function)
        if is_jitted(compiled):
            with suppress(RuntimeError):  # no folder is writable, so every start compiles
                compiled._cache = KernelCache(function)
        return cast(Function, compiled)

    return decorate


kernel = compiler()
summing_kernel = compiler(fastmath={"contract", "reassoc"})  # may reorder its sums, and so vectorise them
