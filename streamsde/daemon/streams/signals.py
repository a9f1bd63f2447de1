"""A running stream's sensors and inputs."""

from streamsde.config.streams import StreamConfig
from streamsde.ingest.payload import Payload
from streamsde.ingest.reader import Reader
from streamsde.ingest.source import Source


class Signal:
    """A sensor or an input, and what has been heard of it."""

    def __init__(self, name: str, source: Source, is_input: bool) -> None:
        self.name, self.is_input, self.reader = name, is_input, Reader(source)
        self.key = f"{'input' if is_input else 'output'} {name}"
        self.heard = False
        self.trouble: Payload | str = ""  # the last message, or its fault, if it gave no usable reading

    @property
    def offline(self) -> str:
        """Why its device counts as offline, if it does."""
        availability = self.reader.availability
        return availability.offline if availability.topics else ""

    def why_silent(self) -> str:
        if isinstance(self.trouble, Payload):
            self.trouble = self.reader.why_nothing(self.trouble)
        return self.trouble if self.heard else f"no message on {self.reader.source.topic}"


def signals_of(config: StreamConfig) -> list[Signal]:
    """The inputs come first, so that one from the same payload is known by the time of its reading."""
    inputs = [Signal(name, source, True) for name, source in config.input_sources().items()]
    return inputs + [Signal(name, source, False) for name, source in config.sensors().items()]
