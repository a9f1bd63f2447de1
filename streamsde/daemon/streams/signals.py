"""A running stream's sensors and inputs."""

from typing import Literal

from streamsde.config.streams import StreamConfig
from streamsde.ingest.payload import Payload
from streamsde.ingest.plans import plan_source
from streamsde.ingest.reader import Reader
from streamsde.ingest.source import Source


class Signal:
    """A sensor, an input or an input's plan, and what has been heard of it."""

    def __init__(self, name: str, source: Source, role: Literal["output", "input", "plan"]) -> None:
        self.name, self.reader, self.key = name, Reader(source), f"{role} {name}"
        self.is_input, self.is_plan = role != "output", role == "plan"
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
    inputs = config.input_sources().items()
    return [
        *(Signal(name, source, "input") for name, source in inputs),
        *(Signal(name, plan_source(source.plan, source), "plan") for name, source in inputs if source.plan),
        *(Signal(name, source, "output") for name, source in config.sensors().items()),
    ]
