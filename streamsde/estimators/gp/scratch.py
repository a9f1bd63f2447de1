"""The base of structs that dumps leave out."""

from streamsde.compiled import State, Struct


class Scratch(Struct):
    """Holds only working space, and what follows from the settings."""

    def dump(self) -> State:
        return {}

    def load(self, state: State) -> None:
        pass
