"""Copies of a large struct, each in one block of memory.

A struct with hundreds of parts takes milliseconds to build or to dump, and its Python objects weigh as much as its
numbers. A copy of a prototype takes microseconds, and a part gets its Python object only when Python asks for it.
"""

import hashlib
from typing import Any, Generic, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from streamsde.arrays import IntVector
from streamsde.compiled.structs import State, Struct

Whole = TypeVar("Whole", bound=Struct)
Part = TypeVar("Part")

_WORD = 8  # bytes
_shared: WeakValueDictionary[int, Any] = WeakValueDictionary()


def shared(part: Part) -> Part:
    """Mark an array or a struct that all copies use together: a constant, or space that keeps nothing between calls."""
    _shared[id(part)] = part
    return part


class _Shared(NamedTuple):
    part: Any

    def view(self, block: IntVector) -> Any:
        return self.part


class _Array(NamedTuple):
    offset: int  # words into the block
    shape: tuple[int, ...]
    dtype: Any

    def view(self, block: IntVector) -> Any:
        return np.ndarray(self.shape, self.dtype, block, _WORD * self.offset)


class _List(NamedTuple):
    offset: int  # of the items' addresses
    items: list[Any]

    def view(self, block: IntVector) -> Any:
        return [item.view(block) for item in self.items]


class _Struct(NamedTuple):
    offset: int
    kind: type[Struct]
    fields: dict[str, Any]  # the places of its arrays, structs and lists
    attributes: dict[str, Any]

    def view(self, block: IntVector) -> Any:
        struct, address = object.__new__(self.kind), block.ctypes.data + _WORD * self.offset
        words = self.kind._Words.from_address(address)
        vars(struct).update(self.attributes, _words=words, _address=address, _block=block, _place=self)
        return struct


class Prototype(Generic[Whole]):
    """A copy keeps all that changes in its fields, and Python cannot replace its arrays or its parts."""

    def __init__(self, whole: Whole) -> None:
        self._whole = whole  # which keeps the shared parts alive
        self._words: list[int] = []
        self._addresses: list[int] = []  # the words that hold an address within the block
        self._dumped: list[int] = []
        self._description: list[object] = []
        self._places: dict[int, Any] = {}
        self._root = self._place(whole, dumped=True)
        self._blank, self._relocated = np.array(self._words, np.int64), np.array(self._addresses)
        self._kept = np.array(sorted(self._dumped))
        self.layout = hashlib.sha256(repr(self._description).encode()).hexdigest()[:16]
        del self._words, self._addresses, self._dumped, self._description, self._places

    def copy(self) -> Whole:
        block = np.empty_like(self._blank)
        self._reset(block)
        copy: Whole = self._root.view(block)
        return copy

    def dump(self, copy: Whole) -> State:
        """Like `Struct.dump`, it leaves out the fields whose names begin with an underscore."""
        return {"layout": self.layout, "words": vars(copy)["_block"].take(self._kept)}

    def load(self, copy: Whole, state: State) -> None:
        if state.get("layout") != self.layout:
            raise ValueError(f"{type(copy).__name__} was saved with other fields")
        self._reset(block := vars(copy)["_block"])
        block[self._kept] = state["words"]

    def _reset(self, block: IntVector) -> None:
        block[:] = self._blank
        block[self._relocated] += block.ctypes.data

    def _place(self, part: Any, dumped: bool) -> Any:
        if id(part) in _shared:
            return _Shared(part)
        if id(part) not in self._places:
            place_of = self._place_struct if isinstance(part, Struct) else self._place_array
            self._places[id(part)] = place_of(part, dumped)
        return self._places[id(part)]

    def _append(self, content: bytes) -> range:
        start = len(self._words)
        self._words += np.frombuffer(content + bytes(-len(content) % _WORD), np.int64).tolist()
        return range(start, len(self._words))

    def _place_array(self, array: Any, dumped: bool) -> _Array:
        words = self._append(array.tobytes())
        self._dumped += words if dumped else ()
        self._description.append((array.shape, array.dtype.name))
        return _Array(words.start, array.shape, array.dtype)

    def _place_struct(self, struct: Struct, dumped: bool) -> _Struct:
        start, fields = self._append(bytes(struct._words)).start, {}
        self._description.append(type(struct).__qualname__)
        for name, slot in struct._slots.items():
            field, kept = getattr(struct, name), dumped and slot in struct._dumped_slots
            self._description.append((name, field) if slot.is_number else name)
            if slot.is_number:
                self._dumped += [start + slot.offset] * kept
                continue
            if isinstance(field, list):
                fields[name] = self._place_list(field, vars(struct)[f"{name}[]"], kept)
            else:
                fields[name] = self._place(field, kept)
            self._point(start + slot.offset, fields[name])
        attributes = {name: value for name, value in struct.__getstate__().items() if name not in struct._slots}
        return _Struct(start, type(struct), fields, attributes)

    def _place_list(self, structs: list[Struct], addresses: IntVector, dumped: bool) -> _List:
        words, items = self._append(addresses.tobytes()), [self._place(struct, dumped) for struct in structs]
        for word, item in zip(words, items, strict=True):
            self._point(word, item)
        return _List(words.start, items)

    def _point(self, word: int, place: Any) -> None:
        """Make a word hold a place in the block. An address's lowest bits may say which kind of struct it is."""
        if not isinstance(place, _Shared):
            self._words[word] = _WORD * place.offset + (self._words[word] % _WORD if isinstance(place, _Struct) else 0)
            self._addresses.append(word)


def another_view(copy: Whole) -> Whole:
    """The same numbers, through objects that are dropped with it. A copy keeps those that it is asked for."""
    view: Whole = vars(copy)["_place"].view(vars(copy)["_block"])
    return view
