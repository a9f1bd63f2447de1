"""Objects whose fields and methods work alike from Python and from compiled code.

numba's own `jitclass` cannot be cached on disk, and passing a filter's arrays one by one costs more than its step.
A `Struct` keeps its numbers, and the addresses of its arrays, in one block of words, and is passed as one pointer.
"""

from types import MethodType
from typing import Any, ClassVar, NamedTuple, TypeAlias, get_type_hints

import numpy as np
from numba import types

from streamsde.compiled.kernels import Kernel
from streamsde.compiled.lowering import SCALARS, StructType, numba_type

State: TypeAlias = dict[str, Any]  # nested dicts and lists of numbers, text and arrays


class Struct:
    """Annotate fields as in a dataclass, and mark compiled methods with `@kernel`.

    Compiled code sees numbers, the array types of `streamsde.arrays`, other structs and lists of one kind of struct.
    It may set numbers and array elements; only Python may replace an array, a struct or a list. Numbers start at zero
    unless they have a default. Fields of any other type are plain attributes. `dump` leaves out those, and scratch
    space, which is marked by a leading underscore.

    A method called from Python is compiled for its annotations, and trusts that its arrays match them.
    """

    _slots: ClassVar[dict[str, "Slot"]] = {}
    _methods: ClassVar[dict[str, Any]] = {}
    _numba_type_: ClassVar[StructType]

    def __init_subclass__(cls) -> None:
        cls._numba_type_ = StructType(cls)
        cls._slots, cls._methods = dict(cls._slots), dict(cls._methods)
        for name, hint in get_type_hints(cls, include_extras=True).items():
            if name in cls.__annotations__ and (kind := numba_type(hint)):
                offset = sum(slot.words for slot in cls._slots.values())
                cls._slots[name] = slot = Slot(name, kind, offset, vars(cls).get(name, 0))
                setattr(cls, name, _Number(slot) if kind in SCALARS.values() else _Reference(slot))
        for name, value in list(vars(cls).items()):
            if isinstance(value, Kernel):
                cls._methods[name] = value
                setattr(cls, name, _Method(name))

    def __new__(cls, *_: Any, **__: Any) -> Any:
        self = super().__new__(cls)
        words = np.zeros(sum(slot.words for slot in cls._slots.values()), np.int64)
        self.__dict__.update(_words=words, _floats=words.view(np.float64), _address=words.ctypes.data)
        for name, slot in cls._slots.items():
            if slot.default:
                setattr(self, name, slot.default)
        return self

    def __init__(self, **fields: Any) -> None:
        for name, value in fields.items():
            setattr(self, name, value)

    def __getstate__(self) -> State:
        """What `copy.deepcopy` copies: the fields, never their addresses."""
        private = {"_words", "_floats", "_address", *self._methods, *(f"{name}[]" for name in self._slots)}
        return {name: getattr(self, name) for name in (*self._slots, *vars(self)) if name not in private}

    def __setstate__(self, state: State) -> None:
        Struct.__init__(self, **state)

    def dump(self) -> State:
        """A copy of the fields, from which `load` continues bit for bit."""
        return {name: _dumped(getattr(self, name)) for name in self._slots if not name.startswith("_")}

    def load(self, state: State) -> None:
        """Take over what a struct built with the same settings dumped."""
        for name in self._slots:
            if name.startswith("_"):
                continue
            field = getattr(self, name)
            if isinstance(field, Struct):
                field.load(state[name])
            elif isinstance(field, list):
                for item, saved in zip(field, state[name], strict=True):
                    item.load(saved)
            elif isinstance(field, np.ndarray):
                if field.shape != np.shape(state[name]):  # compiled code checks no bounds
                    raise ValueError(f"{type(self).__name__}.{name} was saved with another shape")
                field[...] = state[name]
            else:
                setattr(self, name, state[name])


class Slot(NamedTuple):
    """Where a field lies among the words. An array takes its address and then its shape."""

    name: str
    kind: Any
    offset: int
    default: float

    @property
    def words(self) -> int:
        return 1 + int(getattr(self.kind, "ndim", 0))


def _dumped(field: Any) -> Any:
    if isinstance(field, Struct):
        return field.dump()
    if isinstance(field, list):
        return [item.dump() for item in field]
    return field.copy() if isinstance(field, np.ndarray) else field


class _Number:
    def __init__(self, slot: Slot) -> None:
        self.offset = slot.offset
        self.view = "_floats" if slot.kind == types.float64 else "_words"
        self.is_flag = slot.kind == types.boolean

    def __get__(self, struct: Struct | None, _: type) -> Any:
        if struct is None:
            return self
        number = getattr(struct, self.view).item(self.offset)
        return bool(number) if self.is_flag else number

    def __set__(self, struct: Struct, number: float) -> None:
        getattr(struct, self.view)[self.offset] = number


class _Reference:
    """Writes an address among the words. The object stays in the struct's `__dict__`, where Python reads it."""

    def __init__(self, slot: Slot) -> None:
        self.slot = slot

    def __set__(self, struct: Any, value: Any) -> None:
        name, kind, offset, _ = self.slot
        if isinstance(kind, StructType):
            words = [self._address(value, kind)]
        else:
            if isinstance(kind.dtype, StructType):
                array = vars(struct)[f"{name}[]"] = np.array([self._address(v, kind.dtype) for v in value], np.int64)
            else:
                array = value = np.ascontiguousarray(value, kind.dtype.name)
            if array.ndim != kind.ndim:
                raise TypeError(f"{name} must have {kind.ndim} dimensions")
            words = [array.ctypes.data, *array.shape]
        struct._words[offset : offset + len(words)] = words
        vars(struct)[name] = value

    def _address(self, value: Any, kind: StructType) -> int:
        if type(value) is not kind.struct:
            raise TypeError(f"{self.slot.name} must hold {kind.struct.__name__}")
        return int(value._address)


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
