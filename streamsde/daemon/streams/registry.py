"""Which streams run: those that the config names, and those made for topics that were heard."""

from collections import Counter, defaultdict
from collections.abc import Callable

from msgspec import json

from streamsde.config.file import Config
from streamsde.config.streams import StreamConfig
from streamsde.daemon.logs import log
from streamsde.daemon.mqtt.topics import captures
from streamsde.daemon.streams.origins import Discovered, Matched, Origin, SignalKey, decode_origin, signal_key
from streamsde.daemon.streams.routing import Router
from streamsde.daemon.streams.running import RunningStream
from streamsde.daemon.streams.templates import Templates
from streamsde.errors import UsageError
from streamsde.ingest.discovery import distinct_name
from streamsde.ingest.formats import find_format
from streamsde.ingest.source import Source
from streamsde.settings import from_table
from streamsde.store.journal import LOST_ORIGIN, Journal
from streamsde.store.shards import Shard

LIMIT_KEYS = {Matched: "max_matches", Discovered: "max_streams"}  # under [discovery]


class StreamRegistry:
    """`on_start` is told of each stream that starts, and `on_retire` that some have retired."""

    def __init__(
        self,
        journal: Journal,
        router: Router,
        shard: Shard,
        on_start: Callable[[RunningStream], None],
        on_retire: Callable[[], None],
    ) -> None:
        self._journal, self._router, self.shard = journal, router, shard
        self._on_start, self._on_retire = on_start, on_retire
        self.streams: dict[str, RunningStream] = {}
        self.origins: dict[str, Origin] = {}  # of those that the config does not name
        self._begin(Config())

    def _begin(self, config: Config) -> None:
        self.config, self.templates = config, Templates(config)
        self.streams.clear()
        self.origins.clear()
        self._counts: Counter[type] = Counter()  # of each kind of origin
        self._sensors: dict[str, dict[SignalKey, Source]] = defaultdict(dict)  # by topic, on whichever shard
        self._stored = {each.origin: name for name, each in self._journal.logs.items() if each.origin}
        self._router.replace(())

    def configure(self, config: Config) -> None:
        """Start the streams that are new or changed, and retire those that are gone. Their stored data stays."""
        before = dict(self.streams)
        self._begin(config)
        for name, stream in config.streams.items():
            if name not in self.templates.streams:
                self._note_sensors(stream)
                if self.shard.owns(name):
                    self._start(name, stream, None, before.get(name))
        for stored in sorted(self._journal.logs.values(), key=lambda stored: -stored.context.arrival):
            origin = None if stored.name in self.streams else decode_origin(stored.origin)
            if origin and (wanted := self._stream_for(origin)) and self.has_room(origin):
                self._start(stored.name, wanted, origin, before.get(stored.name))
        for name, running in before.items():
            if self.streams.get(name) is not running:
                running.retire()
        self._on_retire()

    def is_wanted(self, name: str, origin: Origin) -> bool:
        """Whether it is for this shard to add such a stream."""
        running = self._stored.get(json.encode(origin)) in self.origins
        return self.shard.owns(name) and not running and self._stream_for(origin) is not None

    def has_room(self, origin: Origin) -> bool:
        return self._counts[type(origin)] < self.limit(origin)

    def limit(self, origin: Origin) -> int:
        return int(getattr(self.config.discovery, LIMIT_KEYS[type(origin)]))

    def add(self, name: str, origin: Origin) -> RunningStream:
        """Start a stream that is wanted. One that has run before carries on under its name."""
        encoded, config = json.encode(origin), self._stream_for(origin)
        assert config
        if (earlier := self._stored.get(encoded)) and earlier not in self.streams:
            name = earlier
        else:
            while self._is_taken(name):
                name = distinct_name(name, encoded, [name])
        self._stored[encoded] = name
        log.info("new stream %s, from %.200s", name, config.topic or "several topics")
        return self._start(name, config, origin)

    def _is_taken(self, name: str) -> bool:
        stored = self._journal.logs.get(name)
        return name in self.config.streams or (stored is not None and stored.origin != LOST_ORIGIN)

    def retire(self, *names: str) -> None:
        """Stop some streams. Their stored data stays, and one that the config names is back at the next `configure`."""
        for stream in filter(None, (self.streams.pop(name, None) for name in names)):
            stream.retire()
            if origin := self.origins.pop(stream.name, None):
                self._counts[type(origin)] -= 1
                for sensor in stream.config.sensors().values():
                    for topic in _topics(sensor):
                        self._sensors[topic].pop(signal_key(sensor), None)
        self._router.replace(self.streams.values())
        self._on_retire()

    def sensors_on(self, topic: str) -> list[Source]:
        """Those that a stream reads from the topic, or would by a template."""
        return [*self._sensors.get(topic, {}).values(), *self.templates.sensors_for(topic)]

    def is_under_discovery(self, topic: str) -> bool:
        return any(captures(pattern, topic) is not None for pattern in self.config.discovery.topics)

    def _start(
        self, name: str, config: StreamConfig, origin: Origin | None, stream: RunningStream | None = None
    ) -> RunningStream:
        """`stream` is the one that runs under that name, which goes on if nothing has changed."""
        if not stream or stream.config != config or stream.failure or stream.retired:
            stream = RunningStream(config, self._journal.log(name, json.encode(origin) if origin else b""))
            self._on_start(stream)
        self.streams[name] = stream
        if origin:
            self.origins[name] = origin
            self._counts[type(origin)] += 1
            self._note_sensors(config)
        self._router.add(stream)
        return stream

    def _note_sensors(self, stream: StreamConfig) -> None:
        for sensor in stream.sensors().values():
            for topic in _topics(sensor):
                self._sensors[topic][signal_key(sensor)] = sensor

    def _stream_for(self, origin: Origin) -> StreamConfig | None:
        """None if the config does not ask for it."""
        if isinstance(origin, Matched):
            return self.templates.stream_for(origin)
        try:
            stream = from_table(origin.source | {"unit": origin.unit, "expected": False}, StreamConfig)
        except UsageError as error:  # its format's plugin has been removed
            log.error("a stream found on %s cannot run: %s", origin.source.get("topic"), error)
            return None
        taken = signal_key(stream) in map(signal_key, self.sensors_on(stream.topic))
        return stream if self.is_under_discovery(stream.topic) and not taken else None


def _topics(sensor: Source) -> list[str]:
    return find_format(sensor.format).topics(sensor.topic)
