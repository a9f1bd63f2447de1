"""Functions and methods that are compiled on first use, and kept on disk."""

import gc
import inspect
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, update_wrapper
from typing import Any, NamedTuple, TypeVar, cast, get_type_hints

import numpy as np
from numba import config, typeof, types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.datamodel import default_manager
from numba.core.errors import NumbaError
from numba.core.funcdesc import ExternalFunctionDescriptor
from numba.core.itanium_mangler import mangle
from numba.core.registry import cpu_target
from numba.core.typing import signature as typed

from streamsde.compiled import machine
from streamsde.compiled.cache import KernelCache
from streamsde.compiled.lowering import KernelType, numba_type
from streamsde.compiled.second_core import Job
from streamsde.compiled.translation import translate, wrap

Function = TypeVar("Function", bound=Callable[..., Any])
Kinds = tuple[Any, ...]  # numba's types of the arguments

_SHORT = 250  # bytes of bytecode, up to which a kernel is inlined; a longer one is compiled once and called by name
_definitions: Counter[str] = Counter()


class Requirement(NamedTuple):
    """A long kernel, which must be loaded before any code that calls it."""

    kernel: "Kernel"
    kinds: Kinds

    def __call__(self) -> None:
        """numba calls this before it loads a function of its own from its cache."""
        self.kernel.code(self.kinds)
        machine.finish_loading()


class Code(NamedTuple):
    """A kernel, or its wrapper for Python, compiled for one list of argument types."""

    body: bytes  # LLVM's bitcode; on disk, machine code unless it is to be inlined
    inlined: bool
    result: Any  # the return type
    allocates: bool
    requirements: list[Requirement]
    constants: list[Any]  # the Python objects that a wrapper refers to


class Kernel:
    """Numbers are converted to their annotated types. It is compiled anew for each type of any other argument."""

    def __init__(self, function: Callable[..., Any], fastmath: set[str]) -> None:
        update_wrapper(self, function)
        self.py_func, self.compilations, self._fastmath = function, 0, fastmath
        self._name = name = f"{function.__module__}.{function.__qualname__}"
        _definitions[name] += 1
        if _definitions[name] > 1:  # as in a notebook
            self._name += f".{_definitions[name]}"
        self._cache = KernelCache(function) if _definitions[name] == 1 and "<locals>" not in name else None
        self._codes: dict[Kinds, Code] = {}
        self._functions: dict[Kinds, Any] = {}
        self._known_calls: dict[tuple[object, ...], Any] = {}
        self._numba_type_ = KernelType(self)

    def __reduce__(self) -> str:
        return self.py_func.__qualname__

    @cached_property
    def annotated(self) -> Kinds:
        """The type of each parameter, or None where its annotation does not say."""
        hints = get_type_hints(self.py_func, include_extras=True)
        return tuple(numba_type(hints.get(name)) for name in self._parameters.parameters)

    @cached_property
    def _parameters(self) -> inspect.Signature:
        return inspect.signature(self.py_func)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if keywords or len(arguments) != len(self.annotated):
            bound = self._parameters.bind(*arguments, **keywords)
            bound.apply_defaults()
            arguments = bound.args
        if (key := tuple(map(_fingerprint, arguments))) not in self._known_calls:
            pairs = zip(self.annotated, arguments, strict=True)
            self._known_calls[key] = self.function(tuple(own if _is_number(own) else typeof(it) for own, it in pairs))
        return self._known_calls[key](*arguments)

    def function(self, kinds: Kinds) -> Any:
        """The machine code as a Python function, which trusts that its arguments have these types."""
        if kinds not in self._functions:
            with global_compiler_lock:
                if kinds not in self._functions:
                    code = self._loaded("wrapper", kinds, self._compile_wrapper)
                    self._functions[kinds] = machine.python_function(self._description(kinds, code), code.constants)
        return self._functions[kinds]

    def code(self, kinds: Kinds) -> Code:
        with global_compiler_lock:
            if kinds not in self._codes:
                self._codes[kinds] = self._loaded("kernel", kinds, self._compile)
            return self._codes[kinds]

    def signature(self, given: Kinds, keywords: dict[str, Any]) -> Any:
        """Of a call from compiled code with arguments of these types."""
        bound = self._parameters.bind(*given, **keywords).arguments
        parameters = self._parameters.parameters
        found = (bound[name] if name in bound else typeof(parameters[name].default) for name in parameters)
        pairs = zip(self.annotated, found, strict=True)
        kinds = tuple(own if _is_number(own) and _is_number(kind) else types.unliteral(kind) for own, kind in pairs)
        return typed(self.code(kinds).result, *kinds).replace(pysig=self._parameters)

    def write_call(self, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        """Write the instructions by which compiled code calls this kernel."""
        kinds, result, convention = tuple(signature.args), signature.return_type, context.call_conv
        code, library = self.code(kinds), context.active_code_library
        if code.allocates and _holds_arrays(result) and not context.enable_nrt:
            raise NumbaError("the caller must count the references to a new array")
        if not isinstance(library, machine.Draft):  # numba will link this caller at once
            machine.finish_loading()
        if code.inlined:
            library.add_linking_library(machine.Inlined(code.body))
        library._reload_init.update(code.requirements if code.inlined else [Requirement(self, kinds)])
        function_type = convention.get_function_type(result, kinds)
        function = cgutils.get_or_insert_function(builder.module, function_type, self._symbol(kinds))
        status, value = convention.call_function(builder, function, result, kinds, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        if context.enable_nrt and not code.allocates:
            context.nrt.incref(builder, result, value)
        return value

    def _symbol(self, kinds: Kinds) -> str:
        return str(mangle(self._name, kinds))

    def _description(self, kinds: Kinds, code: Code) -> ExternalFunctionDescriptor:
        """Of the wrapper."""
        return ExternalFunctionDescriptor(mangle(f"{self._name}.called", kinds), code.result, kinds)

    def _loaded(self, part: str, kinds: Kinds, compile_for: Callable[[Kinds], Code]) -> Code:
        """From the disk, or else compiled. It and all that it calls are ready after `machine.finish_loading`."""
        stored: Code | None = self._cache.load(part, kinds) if self._cache else None
        with _no_garbage_collection():
            code = stored or compile_for(kinds)
        self.compilations += stored is None
        if code.allocates:
            cpu_target.target_context.refresh()  # which starts numba's memory manager
        for called, its_kinds in code.requirements:
            called.code(its_kinds)
        if not code.inlined:
            job = None if stored else Job(code.body, machine.target())
            machine.load_later(lambda: self._kept(part, kinds, code._replace(body=job.result())) if job else code.body)
        elif not stored:
            self._kept(part, kinds, code)
        return code

    def _kept(self, part: str, kinds: Kinds, code: Code) -> bytes:
        if self._cache:
            self._cache.save(part, kinds, code)
        return code.body

    def _compile(self, kinds: Kinds) -> Code:
        symbol = self._symbol(kinds)
        module, result, allocates, requirements, _ = translate(self.py_func, kinds, symbol, self._fastmath)
        if inlined := len(self.py_func.__code__.co_code) <= _SHORT and not allocates:
            module.get_function(symbol).linkage = "linkonce_odr"
        return Code(module.as_bitcode(), inlined, result, allocates, requirements, [])

    def _compile_wrapper(self, kinds: Kinds) -> Code:
        code = self.code(kinds)
        found = wrap(self._description(kinds, code), self.write_call, code.allocates or _holds_arrays(code.result))
        return Code(found.module.as_bitcode(), False, *found[1:])


def kernel(function: Function) -> Function:
    """Compile a function, or a `Struct`'s method, when it is first called."""
    return function if config.DISABLE_JIT else cast(Function, Kernel(function, {"contract"}))


def summing_kernel(function: Function) -> Function:
    """A kernel that may reorder its sums, and so vectorise them."""
    return function if config.DISABLE_JIT else cast(Function, Kernel(function, {"contract", "reassoc"}))


def _fingerprint(argument: Any) -> object:
    """All that decides an argument's type, found far more quickly than that type."""
    if isinstance(argument, np.ndarray):
        return argument.dtype, argument.ndim, argument.flags.num
    return type(argument) if isinstance(argument, float | int) or hasattr(argument, "_slots") else typeof(argument)


def _is_number(kind: Any) -> bool:
    return isinstance(kind, types.Number | types.Boolean)


def _holds_arrays(kind: Any) -> bool:
    return bool(default_manager[kind].contains_nrt_meminfo())


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """numba makes so many small objects that looking through them takes a tenth of its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
