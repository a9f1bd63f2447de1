"""Objects whose fields and methods work alike from Python and from compiled code.

numba's own `jitclass` cannot be cached on disk, and passing a filter's arrays one by one costs more than its step.
A `Struct` keeps its numbers, and the addresses of its arrays, in one block of words, and is passed as one pointer.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from struct import pack_into
from types import MethodType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias, get_type_hints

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
    _setters: ClassVar[dict[str, Callable[["Struct", Any], None]]]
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
        cls._setters = {name: slot.setter() for name, slot in cls._slots.items()}

    def __new__(cls, *_: Any, **__: Any) -> Any:
        self, words = super().__new__(cls), cls._Words.from_buffer_copy(cls._defaults)
        vars(self).update(_words=words, _address=ctypes.addressof(words))
        return self

    if not TYPE_CHECKING:  # or mypy would allow any attribute

        def __setattr__(self, name, value):
            if setter := self._setters.get(name):
                setter(self, value)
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
        return {name: _dumped(getattr(self, name)) for name in self._dumped_names()}

    def load(self, state: State) -> None:
        """Take over what a struct built with the same settings dumped."""
        for name in self._dumped_names():
            if self._slots[name].is_number:
                self._setters[name](self, state[name])
                continue
            field = getattr(self, name)
            if isinstance(field, Struct):
                field.load(state[name])
            elif isinstance(field, list):
                for item, saved in zip(field, state[name], strict=True):
                    item.load(saved)
            else:
                if field.shape != np.shape(state[name]):  # compiled code checks no bounds
                    raise ValueError(f"{type(self).__name__}.{name} was saved with another shape")
                field[...] = state[name]

    @classmethod
    @cache
    def _dumped_names(cls) -> list[str]:
        return [name for name in cls._slots if cls._is_dumped and not name.startswith("_")]


class Slot(NamedTuple):
    """Where a field lies among the words. An array takes its address and then its shape."""

    name: str
    kind: Any
    offset: int
    default: float

    @property
    def words(self) -> int:
        return 1 + int(getattr(self.kind, "ndim", 0))

    @property
    def is_number(self) -> bool:
        return self.kind in _NUMBERS

    def c_fields(self) -> list[tuple[str, Any]]:
        if self.kind == types.boolean:
            return [(self.name, ctypes.c_bool), ("", ctypes.c_char * 7)]
        return [(self.name, _NUMBERS[self.kind][1] if self.is_number else ctypes.c_int64 * self.words)]

    def setter(self) -> Callable[[Struct, Any], None]:
        if not self.is_number:
            return self._set_reference
        name, convert = self.name, _NUMBERS[self.kind][0]
        return lambda struct, number: setattr(struct._words, name, convert(number))

    def _set_reference(self, struct: Struct, value: Any) -> None:
        """Write an address among the words. The object stays in the struct's `__dict__`, where Python reads it."""
        name, kind, offset, _ = self
        if "_block" in vars(struct):
            raise TypeError(f"in a copy of a prototype, the contents of {name} may change but it cannot be replaced")
        if isinstance(kind, StructType):
            words = [self._address(value, kind)]
        else:
            if isinstance(kind.dtype, StructType | UnionType):
                array = vars(struct)[f"{name}[]"] = np.array([self._address(v, kind.dtype) for v in value], np.int64)
            else:
                array = value = np.ascontiguousarray(value, kind.dtype.name)
            if array.ndim != kind.ndim:
                raise TypeError(f"{name} must have {kind.ndim} dimensions")
            words = [array.ctypes.data, *array.shape]
        pack_into(f"{len(words)}q", struct._words, 8 * offset, *words)
        vars(struct)[name] = value

    def _address(self, value: Any, kind: StructType | UnionType) -> int:
        if type(value) not in kind.structs:
            raise TypeError(f"{self.name} must hold {' or '.join(struct.__name__ for struct in kind.structs)}")
        return int(value._address) + kind.structs.index(type(value))


def _dumped(field: Any) -> Any:
    if isinstance(field, Struct):
        return field.dump()
    if isinstance(field, list):
        return [item.dump() for item in field]
    return field.copy() if isinstance(field, np.ndarray) else field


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
