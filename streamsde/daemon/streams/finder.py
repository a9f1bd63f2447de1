"""Makes streams for the topics that are heard, by a template's wildcards or by discovery.

A message for a stream that does not exist yet is stored as unclaimed. All that is kept here in memory follows from
those messages, so a restart or a reload changes nothing.
"""

import re
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from streamsde.daemon.logs import log
from streamsde.daemon.mqtt.inbox import Message
from streamsde.daemon.names import is_own
from streamsde.daemon.streams.origins import Discovered, Origin
from streamsde.daemon.streams.registry import LIMIT_KEYS, StreamRegistry
from streamsde.daemon.streams.routing import LONGEST_TOPIC, MOST_TOPICS
from streamsde.daemon.streams.running import RunningStream
from streamsde.engine.health import WARM
from streamsde.ingest.discovery import SignalFinder, stream_name
from streamsde.ingest.source import Source
from streamsde.settings import to_table
from streamsde.store.unclaimed import StoredMessage, Unclaimed

_LARGEST_INPUT = 1 << 20  # bytes, of a message that is kept as an input's last value or plan; the longest plan fits
_NUMBER = re.compile(rb"(?<!\w)[-.\d]+")  # but not the digits of a name, as in temp2
_SHAPES = 8  # of a topic's messages, which are known to hold no new signal
_UNIQUE_ID = re.compile(r"(?:[0-9a-f]{4}-?){6}", re.IGNORECASE)  # as in a UUID; a device's address is shorter
_MOST_UNPROVEN = 20  # discovered streams that have hardly been heard, after which a topic must recur
_PROVEN = 5  # journal entries, which is more than one message and the silence after it make


class Candidate(NamedTuple):
    """A stream that is yet to be made."""

    name: str
    origin: Origin
    may_be_one_off: bool  # a topic such as job/4f2a/result is heard once, and is no sensor's


@dataclass(slots=True)
class _Topic:
    may_be_input: bool = False
    finder: SignalFinder | None = None  # if it is under discovery
    candidates: list[Candidate] = field(default_factory=list)
    unclaimed: int = 0  # messages since its candidates appeared, even those that were let go
    sensors: list[Source] = field(default_factory=list)  # known on it, with a stream or not
    shapes: deque[int] = field(default_factory=lambda: deque(maxlen=_SHAPES))  # messages without their numbers

    @property
    def is_waiting(self) -> bool:
        return bool(self.candidates or (self.finder and self.finder.undecided))


class StreamFinder:
    def __init__(self, registry: StreamRegistry, readings: Unclaimed, inputs: Unclaimed) -> None:
        self._registry, self._readings, self._inputs = registry, readings, inputs
        self._topics: dict[str, _Topic] = {}
        self.problem: str | None = None  # a limit has been reached

    def start_over(self) -> None:
        """The config has changed, or a stream has been forgotten."""
        self._topics.clear()
        self.problem = None

    def hear(self, message: Message) -> None:
        """Make the streams that a message earns, and give them their earlier messages, but not this one."""
        topic = self._topics.get(message.topic) or self._study(message.topic)
        if topic.may_be_input and len(message.data) <= _LARGEST_INPUT:
            self._inputs.keep(StoredMessage(message.topic, message.data, message.arrival, True, False))
        if not message.data:
            return
        if topic.finder:
            self._search(topic, topic.finder, message)
        if topic.is_waiting:
            self._claim(topic, message)
        if topic.unclaimed and not topic.is_waiting:
            self._readings.release(message.topic)
            topic.unclaimed = 0

    def _study(self, name: str) -> _Topic:
        registry, topic = self._registry, _Topic()
        if not is_own(name, registry.config.publish.prefix):
            topic.may_be_input = registry.templates.may_be_input(name)
            for origin in registry.templates.matches(name):
                self._propose(topic, Candidate(stream_name(origin.template, *origin.captured), origin, False))
            topic.unclaimed = len(earlier := self._readings.on(name))
            if registry.is_under_discovery(name):
                topic.sensors = registry.sensors_on(name)
                topic.finder = SignalFinder(topic.sensors)
                for stored in earlier:
                    self._search(topic, topic.finder, _as_message(stored))
        if len(self._topics) >= MOST_TOPICS:
            self._topics.clear()
        if len(name) < LONGEST_TOPIC:
            self._topics[name] = topic
        return topic

    def _propose(self, topic: _Topic, candidate: Candidate) -> None:
        if self._registry.is_wanted(candidate.name, candidate.origin):
            topic.candidates.append(candidate)

    def _search(self, topic: _Topic, finder: SignalFinder, message: Message) -> None:
        """Unless a number may name a sensor, a message that differs only in its numbers holds no new signal."""
        if topic.sensors and not finder.undecided and not any(sensor.where for sensor in topic.sensors):
            if (shape := hash(_NUMBER.sub(b"", message.data))) in topic.shapes:
                return
            topic.shapes.append(shape)
        try:
            signals, _ = finder.hear(message)
        except Exception as error:  # a plugin's fault must not stop the other streams
            log.warning("cannot look for signals on %.200s: %r", message.topic, error)
            return
        for signal in signals:
            source = {key: value for key, value in to_table(signal.source).items() if value is not None}
            announced = signal.source.topic != message.topic  # as by Sparkplug's birth, which comes once
            self._propose(topic, Candidate(signal.name, Discovered(source, signal.unit), not announced))
            topic.sensors.append(signal.source)

    def _claim(self, topic: _Topic, message: Message) -> None:
        registry, earlier = self._registry, self._readings.on(message.topic)
        repeated = message.retained and bool(earlier) and message.data == earlier[-1].data  # as at each subscription
        recurs = len(earlier) > repeated or bool(registry.sensors_on(message.topic))
        trusted, waiting = recurs or self._has_benefit_of_doubt(message.topic), []
        for candidate in topic.candidates:
            if (candidate.may_be_one_off and not trusted) or not self._make_room(candidate.origin, topic, message):
                waiting.append(candidate)
            elif registry.is_wanted(candidate.name, candidate.origin):
                self._catch_up(registry.add(candidate.name, candidate.origin), earlier)
        topic.candidates = waiting
        if topic.is_waiting and not repeated:
            stored = StoredMessage(message.topic, message.data, message.arrival, message.retained, message.queued)
            self._readings.keep(stored)
            topic.unclaimed += 1
            if not trusted:
                log.info("heard %.200s, whose signals become streams at its next message", message.topic)

    def _has_benefit_of_doubt(self, topic: str) -> bool:
        """A first message makes streams at once, for as long as one-off topics cannot crowd sensors out."""
        if _UNIQUE_ID.search(topic):
            return False
        registry = self._registry
        found = [registry.streams[name] for name, origin in registry.origins.items() if type(origin) is Discovered]
        unproven = sum(stream.log.appended < _PROVEN for stream in found)
        has_room = len(found) < registry.config.discovery.max_streams
        return has_room and unproven < _MOST_UNPROVEN

    def _catch_up(self, stream: RunningStream, earlier: list[StoredMessage]) -> None:
        """Give a new stream what came before it, in order of arrival."""
        signals, known_until = stream.intake.signals, stream.log.context.arrival
        topics = {signal.reader.source.topic for signal in signals if signal.is_input}
        inputs = [stored for topic in sorted(topics) for stored in self._inputs.on(topic)]
        for stored in sorted([*inputs, *earlier], key=lambda stored: stored.arrival):
            if stored.arrival > known_until:
                readers = [signal for signal in signals if stored.topic in signal.reader.topics]
                for_inputs = [signal for signal in readers if signal.is_input]
                stream.intake.take(for_inputs if stored in inputs else readers, _as_message(stored))

    def _make_room(self, origin: Origin, topic: _Topic, message: Message) -> bool:
        """At the limit, a topic takes the place of a stream that it has far outlived and that never got going."""
        registry = self._registry
        if registry.has_room(origin):
            return True
        if topic.unclaimed.bit_count() == 1 or topic.unclaimed % 256 == 255:  # the search is through all streams
            rivals = [registry.streams[name] for name, other in registry.origins.items() if type(other) is type(origin)]
            idle = [rival for rival in rivals if _has_been_outlived(rival, topic.unclaimed, message.arrival)]
            if idle:
                self._displace(min(idle, key=lambda rival: (rival.log.appended, rival.log.context.arrival)))
                return True
        if not self.problem:
            self.problem = (
                f"the limit of {registry.limit(origin)} streams is reached, so further signals are ignored; "
                f"narrow the topics, or raise {LIMIT_KEYS[type(origin)]} under [discovery]"
            )
            log.warning("%s", self.problem)
        return False

    def _displace(self, stream: RunningStream) -> None:
        log.info("%s: retired to make room for a topic that is heard far more often; its data stays", stream.name)
        self._registry.retire(stream.name)
        for signal in stream.intake.signals:
            for name in signal.reader.topics:
                self._topics.pop(name, None)


def _has_been_outlived(stream: RunningStream, messages: int, now: float) -> bool:
    entries = stream.log.appended
    return 2 * entries <= messages and (entries < WARM or stream.is_stale(now))


def _as_message(stored: StoredMessage) -> Message:
    return Message(stored.topic, stored.data, stored.arrival, retained=stored.retained, queued=stored.queued)
