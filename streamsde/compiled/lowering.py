"""Teaches numba to call kernels, and to read a struct's fields, set its numbers and call its methods."""

import sys
from functools import cache
from types import UnionType as PythonUnion
from typing import Any, get_args, get_origin

import numpy as np
from llvmlite import binding, ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.imputils import lower_constant, lower_getattr_generic, lower_setattr_generic
from numba.core.typing import signature as typed
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr
from numba.extending import NativeValue, lower_builtin, models, register_model, unbox

_SCALARS = {float: types.float64, int: types.int64, bool: types.boolean}

_MOST_KINDS = 8
_WORD = ir.IntType(64)
_ADDRESS = sys.intern("_address")  # compiled code knows this string by a symbol, which spares it making a new one
binding.add_symbol("streamsde_address", id(_ADDRESS))


class StructType(types.Type):
    def __init__(self, struct: Any) -> None:
        self.struct, self.structs = struct, (struct,)
        super().__init__(f"{struct.__module__}.{struct.__qualname__}")

    @property
    def key(self) -> Any:
        return self.struct


class UnionType(types.Type):
    """One of several kinds of struct. Its place among them is in the lowest bits of its address, which are free."""

    def __init__(self, structs: tuple[Any, ...]) -> None:
        if len(structs) > _MOST_KINDS:
            raise TypeError(f"a union may have at most {_MOST_KINDS} kinds of struct")
        self.structs = structs
        super().__init__(" | ".join(str(struct._numba_type_) for struct in structs))

    @property
    def key(self) -> Any:
        return self.structs


class KernelType(types.Callable, types.Dummy):
    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel
        super().__init__(f"kernel {kernel.__qualname__}")

    @property
    def key(self) -> Any:
        return self.kernel

    def get_call_type(self, context: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        _register_call(self)
        return self.kernel.signature(args, keywords)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return self


register_model(StructType)(models.OpaqueModel)
register_model(UnionType)(models.OpaqueModel)
register_model(KernelType)(models.OpaqueModel)
lower_constant(KernelType)(lambda context, *_: context.get_dummy_value())


def numba_type(hint: Any) -> Any:
    """What an annotation means to compiled code; None if it means nothing."""
    if hint in _SCALARS:
        return _SCALARS[hint]
    if hasattr(hint, "__metadata__"):
        dtype, rank = hint.__metadata__
        return types.Array(from_dtype(np.dtype(dtype)), rank, "C")
    if get_origin(hint) is list and isinstance(item := numba_type(get_args(hint)[0]), StructType | UnionType):
        return types.Array(item, 1, "C")
    if isinstance(hint, PythonUnion) and all(hasattr(each, "_slots") for each in get_args(hint)):
        return UnionType(get_args(hint))
    return getattr(hint, "_numba_type_", None)


@cache
def _register_call(kind: KernelType) -> None:
    lower_builtin(kind, types.VarArg(types.Any))(kind.kernel.write_call)


@unbox(StructType)
def _unbox(kind: StructType, struct: Any, c: Any) -> Any:
    module = c.builder.module
    name = module.globals.get("streamsde_address") or ir.GlobalVariable(module, ir.IntType(8), "streamsde_address")
    address = c.pyapi.object_getattr(struct, name)
    missing = cgutils.is_null(c.builder, address)
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(pointer, is_error=missing)


@infer_getattr
class _Attributes(AttributeTemplate):
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> Any:
        if name in kind.struct._slots:
            return kind.struct._slots[name].kind
        return _bound_method(kind, name) if name in kind.struct._methods else None


@cache
def _bound_method(kind: StructType, name: str) -> Any:
    method = kind.struct._methods[name]._numba_type_

    class Call(AbstractTemplate):
        key = method

        def generic(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            return method.get_call_type(self.context, (kind, *args), keywords).as_method()

    return types.BoundFunction(Call, kind)


@infer_getattr
class _CommonMethods(AttributeTemplate):
    key = UnionType

    def generic_resolve(self, kind: UnionType, name: str) -> Any:
        return _common_method(kind, name) if all(name in struct._methods for struct in kind.structs) else None


@cache
def _common_method(kind: UnionType, name: str) -> Any:
    def signatures(args: tuple[Any, ...]) -> list[Any]:
        return [struct._methods[name].signature((struct._numba_type_, *args), {}) for struct in kind.structs]

    class Call(AbstractTemplate):
        key = (kind, name)

        def generic(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            found = {(types.unliteral(each.return_type), *each.args[1:]) for each in signatures(args)}
            return typed(*found.pop(), recvr=kind) if len(found) == 1 else None

    @lower_builtin(Call.key, UnionType, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        tagged, done = builder.ptrtoint(args[0], _WORD), builder.append_basic_block()
        place = builder.and_(tagged, _WORD(_MOST_KINDS - 1))
        struct = builder.inttoptr(builder.sub(tagged, place), cgutils.voidptr_t)
        result = cgutils.alloca_once(builder, context.get_value_type(signature.return_type))
        switch = builder.switch(place, done)
        for index, own in enumerate(signatures(signature.args[1:])):
            switch.add_case(_WORD(index), case := builder.append_basic_block())
            builder.position_at_end(case)
            method = kind.structs[index]._methods[name]
            builder.store(method.write_call(context, builder, own, (struct, *args[1:])), result)
            builder.branch(done)
        builder.position_at_end(done)
        return builder.load(result)

    return types.BoundFunction(Call, kind)


def _word(builder: Any, struct: Any, offset: int, element: Any) -> Any:
    words = builder.bitcast(struct, _WORD.as_pointer())
    return builder.bitcast(builder.gep(words, [_WORD(offset)]), element.as_pointer())


@lower_getattr_generic(StructType)
def _get(context: Any, builder: Any, kind: StructType, struct: Any, name: str) -> Any:
    slot = kind.struct._slots[name]

    def fixed(index: int, element: Any) -> Any:
        """Compiled code never changes addresses or shapes, so loops need not read them again."""
        value = builder.load(_word(builder, struct, slot.offset + index, element))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(slot.kind, StructType):
        return fixed(0, cgutils.voidptr_t)
    if not isinstance(slot.kind, types.Array):
        word = _word(builder, struct, slot.offset, context.get_data_type(slot.kind))
        return context.unpack_value(builder, slot.kind, word)
    model = context.data_model_manager[slot.kind]
    place, array, size = model.get_field_position, model.get_value_type()(None), _WORD(1)
    item_size = _WORD(getattr(slot.kind.dtype, "bitwidth", 64) // 8)
    array = builder.insert_value(array, item_size, place("itemsize"))
    array = builder.insert_value(array, fixed(0, array.type.elements[place("data")]), place("data"))
    for axis in reversed(range(slot.kind.ndim)):
        length = fixed(1 + axis, _WORD)
        array = builder.insert_value(array, length, [place("shape"), axis])
        array = builder.insert_value(array, builder.mul(size, item_size), [place("strides"), axis])
        size = builder.mul(size, length)
    return builder.insert_value(array, size, place("nitems"))


@lower_setattr_generic(StructType)
def _set(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    slot = signature.args[0].struct._slots[name]
    if isinstance(slot.kind, types.Array | StructType):
        raise TypeError(f"compiled code may change the contents of {name}, but not replace it")
    value = context.cast(builder, args[1], signature.args[1], slot.kind)
    context.pack_value(
        builder, slot.kind, value, _word(builder, args[0], slot.offset, context.get_data_type(slot.kind))
    )
