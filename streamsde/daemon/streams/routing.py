"""Which running streams each message is for."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias

from streamsde.daemon.mqtt.topics import captures, is_filter
from streamsde.daemon.names import is_own
from streamsde.daemon.streams.running import RunningStream
from streamsde.daemon.streams.signals import Signal

Listeners: TypeAlias = list[tuple[RunningStream, list[Signal]]]

MOST_TOPICS = 50_000  # of which something is remembered in memory
LONGEST_TOPIC = 1000  # characters, of one that is


class Router:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.replace(())

    def replace(self, streams: Iterable[RunningStream]) -> None:
        self._exact: dict[str, list[tuple[RunningStream, Signal]]] = defaultdict(list)
        self._filters: dict[str, list[tuple[RunningStream, Signal]]] = defaultdict(list)
        self._routes: dict[str, Listeners] = {}
        self._availability: set[str] = set()
        for stream in streams:
            self.add(stream)

    def add(self, stream: RunningStream) -> None:
        for signal in stream.intake.signals:
            for topic in (*signal.reader.topics, *signal.reader.availability.topics):
                (self._filters if is_filter(topic) else self._exact)[topic].append((stream, signal))
            if not signal.reader.format.availability_topics(signal.reader.source.topic):  # a birth holds signals too
                self._availability.update(signal.reader.availability.topics)
        self._routes.clear()

    def is_availability(self, topic: str) -> bool:
        """Whether a running stream's device says there only that it is online or offline."""
        return topic in self._availability

    def listeners(self, topic: str) -> Listeners:
        """The streams that read a topic, each with its signals on that topic, inputs first."""
        if (listeners := self._routes.get(topic)) is None:
            listeners = [] if is_own(topic, self._prefix) else self._look_up(topic)
            if len(self._routes) >= MOST_TOPICS:
                self._routes.clear()
            if len(topic) < LONGEST_TOPIC:
                self._routes[topic] = listeners
        return listeners

    def _look_up(self, topic: str) -> Listeners:
        pairs = list(self._exact.get(topic, ()))
        for pattern, more in self._filters.items():
            if captures(pattern, topic) is not None:
                pairs += more
        signals: dict[RunningStream, list[Signal]] = {}
        for stream, signal in sorted(dict.fromkeys(pairs), key=lambda pair: not pair[1].is_input):
            signals.setdefault(stream, []).append(signal)
        return list(signals.items())
