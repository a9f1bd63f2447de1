"""The base of structs that dumps leave out."""

from streamsde.compiled import Struct


class Scratch(Struct):
    """Holds only working space, and what follows from the settings."""

    _is_dumped = False
