"""What a stream's earlier entries mean for its next message. It follows from the journal alone."""

import math
from collections import deque

from msgspec import msgpack

from streamsde.engine.inputs import InputLog
from streamsde.store.codec import pack, unpack
from streamsde.store.entries import Command, Entry, Held, Input, ReaderState, Readings


class Context:
    def __init__(self) -> None:
        self.inputs: dict[str, InputLog] = {}
        self.held: deque[Readings] = deque()
        self.latest: dict[str, Readings] = {}  # of each output
        self.ahead: dict[str, Readings] = {}  # the latest of each output whose times are far ahead of our clock
        self.readers: dict[str, bytes] = {}
        self.paused = False
        self.arrival = -math.inf

    def apply(self, entry: Entry) -> None:
        if type(entry) is Readings and entry.released:
            if self.held:  # unless damage has taken the entry that held them
                self.held.popleft()
            return
        self.move_to(entry.arrival)
        if type(entry) is Readings:
            self._note_readings(entry)
        elif type(entry) is Input:
            log = self.inputs.get(entry.name) or self.inputs.setdefault(entry.name, InputLog(1))
            for time, value in entry.values:
                log.add(0, time, value)
        elif type(entry) is Held:
            self.held.append(entry.waiting)
            self._note_readings(entry.waiting)
        elif type(entry) is ReaderState:
            self.readers[entry.signal] = entry.state
        elif type(entry) is Command:
            self.paused = entry.word == "pause"

    def _note_readings(self, entry: Readings) -> None:
        self.latest[entry.output] = entry
        if entry.ahead_from is not None:
            self.ahead[entry.output] = entry
        elif self.ahead and not entry.ignored:
            self.ahead.pop(entry.output, None)

    def move_to(self, arrival: float) -> None:
        """After the clock has stepped back, each input keeps only its latest value: the rest lie in the future."""
        if arrival < self.arrival - 60:
            for name, old in self.inputs.items():
                self.inputs[name] = InputLog(1)
                self.inputs[name].add(0, 0.0, old.at(old.latest_time(0)).item())
        self.arrival = arrival

    def dump(self) -> bytes:
        inputs = {name: log.dump() for name, log in self.inputs.items()}
        readings = msgpack.encode((list(self.held), self.latest))
        return pack([inputs, readings, self.readers, self.paused, self.arrival, msgpack.encode(self.ahead)])

    def load(self, packed: bytes) -> None:
        inputs, readings, self.readers, self.paused, self.arrival, *later = unpack(packed)
        self.ahead = msgpack.decode(later[0], type=dict[str, Readings]) if later else {}
        held, self.latest = msgpack.decode(readings, type=tuple[list[Readings], dict[str, Readings]])
        self.held = deque(held)
        for name, state in inputs.items():
            self.inputs[name] = InputLog(1)
            self.inputs[name].load(state)
