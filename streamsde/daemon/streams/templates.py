"""A configured stream with wildcards is a template: it gives one stream for each topic that matches."""

from collections.abc import Iterator
from typing import TypeVar

from msgspec import structs

from streamsde.config.file import Config
from streamsde.config.streams import SignalConfig, StreamConfig
from streamsde.daemon.mqtt.topics import captures, fill
from streamsde.daemon.streams.origins import Matched
from streamsde.ingest.formats import find_format
from streamsde.ingest.source import Source

AnySource = TypeVar("AnySource", bound=SignalConfig)


class Templates:
    def __init__(self, config: Config) -> None:
        self.streams = {name: stream for name, stream in config.streams.items() if is_template(stream)}
        inputs = [each for stream in self.streams.values() for each in stream.inputs.values()]
        self._inputs = {topic for each in inputs for topic in (each.topic, each.plan) if topic}

    def matches(self, topic: str) -> Iterator[Matched]:
        for name, template in self.streams.items():
            for sensor in template.sensors().values():
                captured = captures(sensor.topic, find_format(sensor.format).home(topic))
                if captured and not _is_availability(sensor, topic):
                    yield Matched(name, tuple(captured))

    def stream_for(self, origin: Matched) -> StreamConfig | None:
        """None if its template is gone, or has other wildcards now."""
        template = self.streams.get(origin.template)
        if template and len(origin.captured) in map(_wildcards, template.sensors().values()):
            return _filled(template, origin.captured)
        return None

    def sensors_for(self, topic: str) -> Iterator[Source]:
        """Those of the streams that a topic gives, on whichever shard."""
        for origin in self.matches(topic):
            yield from _filled(self.streams[origin.template], origin.captured).sensors().values()

    def may_be_input(self, topic: str) -> bool:
        """Whether a stream that is yet to be made may have the topic as an input."""
        return any(captures(pattern, topic) is not None for pattern in self._inputs)


def is_template(stream: StreamConfig) -> bool:
    return any(map(_wildcards, stream.sensors().values()))


def _is_availability(sensor: Source, topic: str) -> bool:
    """As lab/status is, for the readings on lab/+."""
    return isinstance(sensor.availability, str) and captures(sensor.availability, topic) is not None


def _wildcards(source: Source) -> int:
    return source.topic.count("+") + source.topic.count("#")


def _filled(template: StreamConfig, captured: tuple[str, ...]) -> StreamConfig:
    def filled(source: AnySource) -> AnySource:
        for level in captured if source.recorded_as else ():
            source = structs.replace(source, recorded_as=(source.recorded_as or "").replace("+", level, 1))
        availability = source.availability
        if isinstance(availability, str):
            availability = fill(availability, captured)
        return structs.replace(source, topic=fill(source.topic, captured), availability=availability)

    inputs = {
        name: structs.replace(filled(source), plan=source.plan and fill(source.plan, captured))
        for name, source in template.inputs.items()
    }
    outputs = {name: filled(source) for name, source in template.outputs.items()}
    return structs.replace(filled(template), inputs=inputs, outputs=outputs)
