"""Which streams there are, named in the config or found on the broker, and which of them each topic concerns."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, TypeAlias, TypeVar, cast

from msgspec import Struct, json, structs

from streamsde.config.file import Config
from streamsde.config.streams import StreamConfig
from streamsde.daemon.logs import log
from streamsde.daemon.mqtt.inbox import Message
from streamsde.daemon.mqtt.topics import captures, fill, is_filter
from streamsde.daemon.names import is_own
from streamsde.daemon.streams.intake import Signal, signals_of
from streamsde.daemon.streams.running import RunningStream
from streamsde.errors import UsageError
from streamsde.ingest.discovery import Scout, distinct_name, stream_name
from streamsde.ingest.formats import find_format
from streamsde.ingest.source import Source
from streamsde.settings import from_table, to_table
from streamsde.store.journal import Journal
from streamsde.store.shards import WHOLE, Shard

AnySource = TypeVar("AnySource", bound=Source)
Taps: TypeAlias = list[tuple[RunningStream, list[Signal]]]

_MOST_TOPICS = 50_000  # whose routes are remembered


class Matched(Struct, frozen=True, tag="matched"):
    """The origin of a stream made for a topic that matches a configured stream's wildcards."""

    template: str
    captured: tuple[str, ...]


class Found(Struct, frozen=True, tag="found"):
    """The origin of a stream that discovery made."""

    source: dict[str, Any]
    unit: str | None


class Route(Struct):
    taps: Taps
    explore: bool  # the topic is under discovery
    shared: bool = False  # a stream that is yet to be made may have it as an input
    plain: bool = False  # streams read it, here or on other shards, and none takes only some of its messages
    shapes: list[int] = []  # of the last messages explored


class StreamRegistry:
    def __init__(self, journal: Journal, on_add: Callable[[RunningStream], None], shard: Shard) -> None:
        self._journal, self._on_add, self.shard = journal, on_add, shard
        self.streams: dict[str, RunningStream] = {}
        self.problem: str | None = None  # a limit has been reached
        self.configure(Config())

    def configure(self, config: Config) -> None:
        """Start the streams that are new or changed, and retire those that are gone. Their stored data stays."""
        self._config, self.problem, self._full = config, None, False
        self._templates = {name: stream for name, stream in config.streams.items() if _is_template(stream)}
        self._template_inputs = {u.topic for each in self._templates.values() for u in each.inputs.values() if u.topic}
        self._standing: dict[str, Message] = {}  # the last message on each topic of those
        self._exact: dict[str, list[tuple[RunningStream, Signal]]] = defaultdict(list)
        self._filters: dict[str, list[tuple[RunningStream, Signal]]] = defaultdict(list)
        self._routes: dict[str, Route] = {}
        self._origins: set[bytes] = set()
        self._sources: set[tuple[str | None, ...]] = set()
        self._ceded: dict[str, list[Source]] = {}  # by topic: the sensors of other shards' streams
        self._made: Counter[type] = Counter()
        before = dict(self.streams)
        self.streams.clear()
        for name, stream in config.streams.items():
            if name in self._templates:
                continue
            if self.shard.owns(name):
                self._enrol(name, stream, before)
            else:
                self._cede(stream)
        for name, stored in list(self._journal.logs.items()):
            if stored.origin and name not in self.streams:
                origin = json.decode(stored.origin, type=Matched | Found)
                if (made := self._stream_for(origin)) and self._has_room(origin):
                    self._enrol(name, made, before, origin)
        for name, running in before.items():
            if self.streams.get(name) is not running:
                running.retire()
        sensors = (sensor for running in self.streams.values() for sensor in running.config.sensors().values())
        self._scout = Scout(chain(sensors, *self._ceded.values()))

    def _cede(self, stream: StreamConfig) -> None:
        """Another shard runs it. Discovery must know, to decide as it would in one daemon."""
        for sensor in stream.sensors().values():
            self._sources.add(_essence(sensor))
            self._ceded.setdefault(sensor.topic, []).append(sensor)
            self._routes.pop(sensor.topic, None)

    def _enrol(
        self, name: str, config: StreamConfig, before: dict[str, RunningStream], origin: Matched | Found | None = None
    ) -> None:
        running = before.get(name)
        encoded = json.encode(origin) if origin else b""
        if not running or running.config != config or running.failure:
            running = RunningStream(config, self._journal.log(name, encoded))
            self._on_add(running)
        self.streams[name] = running
        self._origins.add(encoded)
        self._made[type(origin)] += 1
        for signal in running.intake.signals:
            if not signal.is_input:
                self._sources.add(_essence(signal.reader.source))
            for topic in signal.reader.topics:
                (self._filters if is_filter(topic) else self._exact)[topic].append((running, signal))
        self._routes.clear()

    def _stream_for(self, origin: Matched | Found) -> StreamConfig | None:
        """None if the config no longer asks for it."""
        if isinstance(origin, Matched):
            template = self._templates.get(origin.template)
            if template and len(origin.captured) in map(_wildcards, template.sensors().values()):
                return _filled(template, origin.captured)
            return None
        try:
            stream = from_table(origin.source | {"unit": origin.unit}, StreamConfig)
        except UsageError as error:  # its format's plugin has been removed
            log.error("a stream found on %s cannot run: %s", origin.source.get("topic"), error)
            return None
        taken = _essence(stream) in self._sources or _essence(stream) in map(_essence, self._matched(stream.topic))
        return stream if self._explores(stream.topic) and not taken else None

    def _has_room(self, origin: Matched | Found) -> bool:
        key = "max_matches" if isinstance(origin, Matched) else "max_streams"
        if self._made[type(origin)] < (limit := getattr(self._config.discovery, key)):
            return True
        self._full |= isinstance(origin, Found)
        if not self.problem:
            self.problem = (
                f"the limit of {limit} streams is reached, so further signals are ignored; "
                f"narrow the topics, or raise {key} under [discovery]"
            )
            log.warning("%s", self.problem)
        return False

    def _adopt(self, name: str, origin: Matched | Found) -> RunningStream | None:
        if not self.shard.owns(name):
            if isinstance(origin, Found) and (theirs := self._stream_for(origin)):
                self._cede(theirs)
            return None
        encoded = json.encode(origin)
        if encoded in self._origins or not ((stream := self._stream_for(origin)) and self._has_room(origin)):
            return None
        while name in self._journal.logs or name in self._config.streams:
            name = distinct_name(name, encoded, [name])
        self._enrol(name, stream, {}, origin)
        log.info("new stream %s, from %.200s", name, stream.topic or "several topics")
        return self.streams[name]

    def taps(self, message: Message) -> Taps:
        """The streams that read a message, with their signals on its topic. New streams are made on the way."""
        route = self._routes.get(message.topic) or self._route(message.topic, bool(message.data))
        if route.shared and len(message.data) < 4096 and len(self._standing) < _MOST_TOPICS:
            self._standing[message.topic] = Message(message.topic, message.data, message.arrival, retained=True)
        if route.explore and self._explore(message, route):
            route = self._route(message.topic, False)
        return route.taps

    def _route(self, topic: str, may_adopt: bool) -> Route:
        route = Route([], False)
        if not is_own(topic, self._config.publish.prefix):
            for name, captured in self._matches(topic) if may_adopt else ():
                if running := self._adopt(stream_name(name, *captured), Matched(name, tuple(captured))):
                    for signal in running.intake.signals:
                        if signal.is_input and (earlier := self._standing.get(signal.reader.source.topic)):
                            running.intake.take([signal], earlier)
            listeners = list(self._exact.get(topic, ()))
            for pattern, more in self._filters.items():
                listeners += more if captures(pattern, topic) is not None else ()
            signals: dict[RunningStream, list[Signal]] = {}
            for running, signal in sorted(dict.fromkeys(listeners), key=lambda listener: not listener[1].is_input):
                signals.setdefault(running, []).append(signal)
            shared = any(captures(pattern, topic) is not None for pattern in self._template_inputs)
            sources = [signal.reader.source for _, signal in listeners]
            sources += chain(self._ceded.get(topic, ()), self._matched(topic))
            plain = bool(sources) and not any(source.where for source in sources)
            route = Route(list(signals.items()), self._explores(topic), shared, plain)
        if len(self._routes) >= _MOST_TOPICS:
            self._routes.clear()
        if (may_adopt or route.taps) and len(topic) < 1000:
            self._routes[topic] = route
        return route

    def _matches(self, topic: str) -> Iterator[tuple[str, list[str]]]:
        for name, template in self._templates.items():
            for sensor in template.sensors().values():
                if captured := captures(sensor.topic, find_format(sensor.format).home(topic)):
                    yield name, captured

    def _matched(self, topic: str) -> Iterator[Source]:
        """The sensors of the streams that wildcards make for a topic, on whichever shard."""
        for name, captured in self._matches(topic):
            yield from _filled(self._templates[name], tuple(captured)).sensors().values()

    def _explores(self, topic: str) -> bool:
        return any(captures(pattern, topic) is not None for pattern in self._config.discovery.topics)

    def _explore(self, message: Message, route: Route) -> bool:
        """Look for new signals, and say whether there were any."""
        if self._full:
            return False
        if route.plain:  # then a message that differs only in its numbers holds nothing new
            shape = hash(message.data.translate(None, b"0123456789.-"))
            if shape in route.shapes:
                return False
            route.shapes = [*route.shapes[-7:], shape]
        try:
            signals, held = self._scout.hear(message)
        except Exception as error:  # a plugin's fault must not stop the other streams
            log.warning("cannot look for signals on %.200s: %r", message.topic, error)
            return False
        for signal in signals:
            source = {key: value for key, value in to_table(signal.source).items() if value is not None}
            if running := self._adopt(signal.name, Found(source, signal.unit)):
                for earlier in held:
                    running.intake.take(running.intake.signals, cast(Message, earlier))
        return bool(signals)


def subscriptions(config: Config, shard: Shard = WHOLE) -> set[str]:
    """The filters that a shard needs. Raises `UsageError` for a stream that could never hear anything."""
    patterns = set(config.discovery.topics)
    for name, stream in config.streams.items():
        try:
            signals = signals_of(stream)
        except UsageError as error:
            raise UsageError(f"streams.{name}: {error}") from error
        for signal in signals:
            if is_own(signal.reader.source.topic, config.publish.prefix):
                raise UsageError(f"streams.{name}: {signal.reader.source.topic} is the daemon's own output")
            if _is_template(stream) or shard.owns(name):
                patterns.update(signal.reader.topics)
    return patterns


def _essence(source: Source) -> tuple[str | None, ...]:
    """What makes two sources the same signal."""
    return source.topic, source.each, source.where, source.value


def _wildcards(source: Source) -> int:
    return source.topic.count("+") + source.topic.count("#")


def _is_template(stream: StreamConfig) -> bool:
    return any(map(_wildcards, stream.sensors().values()))


def _filled(template: StreamConfig, captured: tuple[str, ...]) -> StreamConfig:
    def filled(source: AnySource) -> AnySource:
        return structs.replace(source, topic=fill(source.topic, captured))

    inputs = {name: filled(source) for name, source in template.inputs.items()}
    outputs = {name: filled(source) for name, source in template.outputs.items()}
    return structs.replace(filled(template), inputs=inputs, outputs=outputs)
