"""From a Python function to LLVM's intermediate code.

A kernel that allocates nothing takes a short way through numba: no reference counts, only the passes that loops over
arrays need, and direct code for indexing and arithmetic. That compiles several times faster. Any other kernel, and any
error, goes through all of numba's passes.
"""

import copy
import operator
from collections.abc import Callable
from contextlib import suppress
from functools import cache, reduce
from typing import Any, NamedTuple

from llvmlite import ir as llvm
from numba import types
from numba.core import bytecode, compiler, config, ir, lowering, typed_passes, untyped_passes
from numba.core.cpu_options import FastMathOptions
from numba.core.environment import Environment
from numba.core.errors import NumbaError
from numba.core.funcdesc import ExternalFunctionDescriptor, PythonFunctionDescriptor
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack
from numba.core.typing import signature as typed

from streamsde.compiled.machine import Draft

_PASSES = (
    untyped_passes.ExtractByteCode,
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
)
_EXTREMES = {min: operator.lt, max: operator.gt}
_MULTIPLIED_POWERS = range(2, 9)
_SCALAR = types.Number | types.Boolean
_WORD = llvm.IntType(64)
_DATA, _SHAPE = 4, 5  # places in numba's description of an array


class Translation(NamedTuple):
    module: Any  # LLVM's
    result: Any  # the return type
    allocates: bool
    requirements: list[Any]  # the kernels that it calls by name
    constants: list[Any]  # the Python objects that it refers to


def translate(function: Callable[..., Any], kinds: tuple[Any, ...], symbol: str, fastmath: set[str]) -> Translation:
    """The function's code for arguments of these types, under the name `symbol`."""
    flags, draft = _flags(fastmath), Draft()
    with ConfigStack().enter(flags):
        with suppress(NumbaError):
            return _translate_quickly(function, kinds, symbol, flags)
        contexts = cpu_target.typing_context, cpu_target.target_context
        description = compiler.compile_extra(*contexts, function, kinds, None, flags, {}, draft).fndesc
    return Translation(draft.linked(description.llvm_func_name, symbol), description.restype, True, draft.calls, [])


def wrap(description: ExternalFunctionDescriptor, write_call: Callable[..., Any], allocates: bool) -> Translation:
    """Code that lets Python call a kernel."""
    draft, flags, environment = Draft(), _flags(set()), Environment({})
    kinds, result, name = description.argtypes, description.restype, description.llvm_cpython_wrapper_name
    context = _state(kinds, flags).targetctx.subtarget(
        environment=environment, fndesc=description, enable_nrt=allocates
    )
    module, convention = context.create_module("call"), context.call_conv
    function = context.declare_function(module, description)
    builder = llvm.IRBuilder(function.append_basic_block())
    with ConfigStack().enter(flags), context.push_code_library(draft):
        arguments = convention.decode_arguments(builder, kinds, function)
        value = write_call(context, builder, typed(result, *kinds), arguments)
        if isinstance(result, types.Optional):
            convention.return_optional_value(builder, result, result, value)
        else:
            convention.return_value(builder, context.get_return_value(builder, result, value))
        context.post_lowering(module, draft)
        draft.add_ir_module(module)
        context.create_cpython_wrapper(draft, description, environment, None)
    return Translation(draft.linked(name, name), result, allocates, draft.calls, list(environment.consts))


def _flags(fastmath: set[str]) -> Any:
    flags = compiler.Flags()
    flags.nrt, flags.error_model, flags.fastmath = True, "numpy", FastMathOptions(fastmath)
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    return flags


def _state(kinds: tuple[Any, ...], flags: Any) -> Any:
    return compiler.Compiler(cpu_target.typing_context, cpu_target.target_context, None, kinds, None, flags, {}).state


def _translate_quickly(function: Callable[..., Any], kinds: tuple[Any, ...], symbol: str, flags: Any) -> Translation:
    """Raises `NumbaError` for a function that needs more than this."""
    state, draft = _state(kinds, flags), Draft()
    state.func_id = bytecode.FunctionIdentity.from_function(function)
    context = state.targetctx.subtarget(enable_nrt=False)
    for stage in _PASSES:
        stage().run_pass(state)
    inferred = typed_passes.type_inference_stage(_typing_context(), context, state.func_ir, kinds, None)
    state.typemap, result, calls = inferred.typemap, inferred.return_type, inferred.calltypes
    typed_passes.PreLowerStripPhis().run_pass(state)
    description = PythonFunctionDescriptor.from_specialized_function(
        state.func_ir, state.typemap, result, calls, context.mangler, False, False, ()
    )
    with context.push_code_library(draft):
        lower = lowering.Lower if config.BOUNDSCHECK else _Lower
        lower(context, draft, description, state.func_ir, state.metadata).lower()
    module = draft.linked(description.llvm_func_name, symbol)
    if any(called.name.startswith("NRT_") for called in module.functions):
        raise NumbaError("it uses numba's memory manager")
    return Translation(module, result, False, draft.calls, [])


@cache
def _typing_context() -> Any:
    """numba's, but it remembers its answers. Type inference asks each question thousands of times."""
    original = cpu_target.typing_context
    context, known_call = copy.copy(original), cache(lambda *call: original.resolve_function_type(*call, {}))

    def resolve_function_type(function: Any, kinds: Any, keywords: dict[str, Any]) -> Any:
        if _is_extreme(function, kinds):
            result = original.unify_types(*map(types.unliteral, kinds))
            return typed(result, *[result] * len(kinds))
        return (
            original.resolve_function_type(function, kinds, keywords) if keywords else known_call(function, (*kinds,))
        )

    context.resolve_function_type = resolve_function_type
    context.resolve_getattr, context.resolve_setitem = cache(original.resolve_getattr), cache(original.resolve_setitem)
    context.resolve_setattr = cache(original.resolve_setattr)
    return context


def _is_extreme(function: Any, kinds: Any) -> bool:
    """Whether this is `min` or `max` of several numbers."""
    return getattr(function, "typing_key", None) in _EXTREMES and all(isinstance(kind, _SCALAR) for kind in kinds)


class _Lower(lowering.Lower):
    """Writes the commonest operations directly, in a fifth of the instructions."""

    def lower_block(self, block: Any) -> None:
        for statement in block.body:
            self.loc = statement.loc
            if isinstance(statement, ir.Assign):
                name = statement.target.name
                self.storevar(self.lower_assign(self.typeof(name), statement), name, argidx=None)
            else:
                self.lower_inst(statement)

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if name in self._singly_assigned_vars:
            self._blk_local_varmap[name] = value
        else:
            self.builder.store(value, self.getvar(name))

    def lower_binop(self, result: Any, expression: Any, operation: Any) -> Any:
        call = self.fndesc.calltypes[expression]
        if not all(isinstance(kind, _SCALAR) for kind in call.args):
            return super().lower_binop(result, expression, operation)
        exponent = getattr(self.typeof(expression.rhs.name), "literal_value", 0) if operation is operator.pow else 0
        if exponent in _MULTIPLIED_POWERS and result == call.return_type == types.float64:
            return reduce(self.builder.fmul, [self._cast_var(expression.lhs, result)] * exponent)
        try:
            compute = self.context.get_function(operation, call, _firstcall=False)
        except NotImplementedError:
            return super().lower_binop(result, expression, operation)
        operands = self._cast_var(expression.lhs, call.args[0]), self._cast_var(expression.rhs, call.args[1])
        return self.context.cast(self.builder, compute(self.builder, operands), call.return_type, result)

    def lower_call(self, result: Any, expression: Any) -> Any:
        function, call = self.typeof(expression.func.name), self.fndesc.calltypes[expression]
        if not _is_extreme(function, call.args):
            return super().lower_call(result, expression)
        kind = call.return_type
        beats = self.context.get_function(_EXTREMES[function.typing_key], typed(types.boolean, kind, kind))
        best, *others = self.fold_call_args(function, call, expression.args, expression.vararg, ())
        for number in others:
            best = self.builder.select(beats(self.builder, (number, best)), number, best)
        return self.context.cast(self.builder, best, kind, result)

    def lower_expr(self, result: Any, expression: Any) -> Any:
        index = {"getitem": "index", "static_getitem": "index_var"}.get(expression.op)
        if index and (address := self._address(expression.value, getattr(expression, index))):
            element = self.typeof(expression.value.name).dtype
            return self.context.cast(self.builder, self.builder.load(address), element, result)
        return super().lower_expr(result, expression)

    def lower_setitem(self, array: Any, index: Any, value: Any, call: Any) -> Any:
        if address := self._address(array, index):
            return self.builder.store(self._cast_var(value, self.typeof(array.name).dtype), address)
        return super().lower_setitem(array, index, value, call)

    def _address(self, array: Any, index: Any) -> Any:
        """That of one number in a contiguous array. None for any other kind of indexing."""
        kind, builder = self.typeof(array.name), self.builder
        if not (index and isinstance(kind, types.Array) and kind.layout == "C" and kind.dtype in types.number_domain):
            return None
        whole = self.typeof(index.name)
        parts = list(whole) if isinstance(whole, types.BaseTuple) else [whole]
        if len(parts) != kind.ndim or not all(isinstance(part, types.Integer) for part in parts):
            return None
        view, indices, offset = self.loadvar(array.name), self.loadvar(index.name), None
        for axis, part in enumerate(parts):
            place = indices if part is whole else builder.extract_value(indices, axis)
            place = self.context.cast(builder, place, part, types.int64)
            length = builder.extract_value(view, [_SHAPE, axis])
            if part.signed:
                place = builder.select(builder.icmp_signed("<", place, _WORD(0)), builder.add(place, length), place)
            offset = builder.add(builder.mul(offset, length, flags=["nsw"]), place, flags=["nsw"]) if axis else place
        return builder.gep(builder.extract_value(view, _DATA), [offset], inbounds=True)
