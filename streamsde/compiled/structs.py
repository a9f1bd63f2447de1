"""Objects whose fields and methods work alike from Python and from compiled code.

numba's own `jitclass` cannot be cached on disk, and passing a filter's arrays one by one costs more than its step.
A `Struct` keeps its numbers, and the addresses of its arrays, in one block of words, and is passed as one pointer.
"""

import ctypes
from collections.abc import Callable
from operator import attrgetter
from struct import Struct as Packer
from types import MethodType
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, get_type_hints

import numpy as np
from numba import types

from streamsde.compiled.kernels import Kernel
from streamsde.compiled.lowering import StructType, UnionType, numba_type

State: TypeAlias = dict[str, Any]  # nested dicts and lists of numbers, text and arrays

_NUMBERS = {
    types.float64: (float, ctypes.c_double),
    types.int64: (int, ctypes.c_int64),
    types.boolean: (bool, ctypes.c_bool),
}


class Struct:
    """Annotate fields as in a dataclass, and mark compiled methods with `@kernel`.

    Compiled code sees numbers, the array types of `streamsde.arrays`, other structs and lists of structs.
    If a list holds several kinds, annotated as their union, it may only call the methods that they all have.
    It may set numbers and array elements; only Python may replace an array, a struct or a list. Numbers start at zero
    unless they have a default. Fields of any other type are plain attributes. `dump` leaves out those, and scratch
    space, which is marked by a leading underscore.

    A method called from Python is compiled for its annotations, and trusts that its arrays match them.
    """

    _slots: ClassVar[dict[str, "Slot"]] = {}
    _methods: ClassVar[dict[str, Any]] = {}
    _is_dumped: ClassVar[bool] = True  # false for one that holds only scratch space and what follows from the settings
    _numba_type_: ClassVar[StructType]
    _Words: ClassVar[Any]
    _defaults: ClassVar[bytes]
    _dumped_slots: ClassVar[list["Slot"]]
    _words: Any
    _address: Any

    def __init_subclass__(cls) -> None:
        cls._numba_type_ = StructType(cls)
        cls._slots, cls._methods = dict(cls._slots), dict(cls._methods)
        for name, hint in get_type_hints(cls, include_extras=True).items():
            if name in cls.__annotations__ and (kind := numba_type(hint)):
                offset = sum(slot.words for slot in cls._slots.values())
                cls._slots[name] = slot = Slot(name, kind, offset, vars(cls).get(name, 0))
                setattr(cls, name, property(attrgetter(f"_words.{name}")) if slot.is_number else _Reference(name))
        for name, value in list(vars(cls).items()):
            if isinstance(value, Kernel):
                cls._methods[name] = value
                setattr(cls, name, _Method(name))
        fields = [field for slot in cls._slots.values() for field in slot.c_fields()]
        cls._Words = type("Words", (ctypes.Structure,), {"__slots__": (), "_fields_": fields or [("", ctypes.c_int64)]})
        numbers = (slot for slot in cls._slots.values() if slot.is_number)
        cls._defaults = bytes(cls._Words(**{slot.name: _NUMBERS[slot.kind][0](slot.default) for slot in numbers}))
        cls._dumped_slots = [slot for name, slot in cls._slots.items() if cls._is_dumped and name[0] != "_"]

    def __new__(cls, *_: Any, **__: Any) -> Any:
        self, words = super().__new__(cls), cls._Words.from_buffer_copy(cls._defaults)
        vars(self).update(_words=words, _address=ctypes.addressof(words))
        return self

    if not TYPE_CHECKING:  # or mypy would allow any attribute

        def __setattr__(self, name, value):
            if slot := self._slots.get(name):
                slot.write(self, value)
            else:
                super().__setattr__(name, value)

    def __init__(self, **fields: Any) -> None:
        for name, value in fields.items():
            setattr(self, name, value)

    def __getstate__(self) -> State:
        """What `copy.deepcopy` copies: the fields, never their addresses."""
        private = {"_words", "_address", "_block", "_place", *self._methods, *(f"{name}[]" for name in self._slots)}
        return {name: getattr(self, name) for name in (*self._slots, *vars(self)) if name not in private}

    def __setstate__(self, state: State) -> None:
        Struct.__init__(self, **state)

    def dump(self) -> State:
        """A copy of the fields, from which `load` continues bit for bit."""
        return {
            slot.name: getattr(self._words, slot.name) if slot.is_number else _dumped(getattr(self, slot.name))
            for slot in self._dumped_slots
        }

    def load(self, state: State) -> None:
        """Take over what a struct built with the same settings dumped."""
        for slot in self._dumped_slots:
            saved = state[slot.name]
            if slot.is_number:
                slot.write(self, saved)
            elif isinstance(field := getattr(self, slot.name), np.ndarray):
                if field.shape != np.shape(saved):  # compiled code checks no bounds
                    raise ValueError(f"{type(self).__name__}.{slot.name} was saved with another shape")
                field[...] = saved
            elif isinstance(field, list):
                for item, saved_item in zip(field, saved, strict=True):
                    item.load(saved_item)
            else:
                field.load(saved)


class Slot:
    """Where a field lies among the words. An array takes its address and then its shape."""

    def __init__(self, name: str, kind: Any, offset: int, default: float) -> None:
        self.name, self.kind, self.offset, self.default = name, kind, offset, default
        self.is_number, self.words = kind in _NUMBERS, 1 + getattr(kind, "ndim", 0)
        self.write: Callable[[Struct, Any], None]
        if self.is_number:
            convert = _NUMBERS[kind][0]
            self.write = lambda struct, number: setattr(struct._words, name, convert(number))
        elif isinstance(kind, StructType):
            self.write, self._structs = self._write_struct, kind.structs
        elif isinstance(kind.dtype, StructType | UnionType):
            self.write, self._structs = self._write_list, kind.dtype.structs
        else:
            self.write, self._dtype = self._write_array, np.dtype(kind.dtype.name)
        self._pack_into = Packer(f"{self.words}q").pack_into

    def c_fields(self) -> list[tuple[str, Any]]:
        if self.kind == types.boolean:
            return [(self.name, ctypes.c_bool), ("", ctypes.c_char * 7)]
        return [(self.name, _NUMBERS[self.kind][1] if self.is_number else ctypes.c_int64 * self.words)]

    def _write_struct(self, struct: Struct, part: Struct) -> None:
        self._refer(struct, part, self._address(part))

    def _write_list(self, struct: Struct, parts: list[Struct]) -> None:
        addresses = vars(struct)[f"{self.name}[]"] = np.array([self._address(part) for part in parts], np.int64)
        self._refer(struct, parts, addresses.ctypes.data, len(parts))

    def _write_array(self, struct: Struct, values: Any) -> None:
        array = np.ascontiguousarray(values, self._dtype)
        if array.ndim != self.kind.ndim:
            raise TypeError(f"{self.name} must have {self.kind.ndim} dimensions")
        self._refer(struct, array, array.ctypes.data, *array.shape)

    def _refer(self, struct: Struct, value: object, *words: int) -> None:
        """The object stays in the struct's `__dict__`, where Python reads it."""
        if "_block" in (attributes := vars(struct)):
            raise TypeError(f"in a copy of a prototype, {self.name} may change its contents but cannot be replaced")
        self._pack_into(struct._words, 8 * self.offset, *words)
        attributes[self.name] = value

    def _address(self, part: Struct) -> int:
        if type(part) not in self._structs:
            raise TypeError(f"{self.name} must hold {' or '.join(kind.__name__ for kind in self._structs)}")
        return int(part._address) + self._structs.index(type(part))


def _dumped(field: Any) -> Any:
    if isinstance(field, np.ndarray):
        return field.copy()
    return [item.dump() for item in field] if isinstance(field, list) else field.dump()


class _Reference:
    """Reached only for a field that has no Python object yet, as in a copy of a prototype."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, struct: Struct | None, _: type) -> Any:
        if struct is None:
            return self
        if "_place" not in (attributes := vars(struct)):
            raise AttributeError(f"{type(struct).__name__}.{self.name} has not been set")
        attributes[self.name] = attributes["_place"].fields[self.name].view(attributes["_block"])
        return attributes[self.name]


class _Method:
    """Binds a method's machine code to a struct once, which spares each call numba's search by argument types."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, struct: Struct | None, owner: type[Struct]) -> Any:
        method = owner._methods[self.name]
        if struct is None:
            return method
        function = method.function((owner._numba_type_, *method.annotated[1:]))
        bound = vars(struct)[self.name] = MethodType(function, struct)
        return bound
