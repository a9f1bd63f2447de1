"""The signals that a broker carried for a while, for `streamsde discover`."""

import math
from dataclasses import dataclass

from msgspec import structs

from streamsde.ingest.availability import availability_topics, says_online
from streamsde.ingest.discovery.finder import SignalFinder
from streamsde.ingest.discovery.names import distinct_name
from streamsde.ingest.discovery.signals import Signal, why_no_signal
from streamsde.ingest.payload import Malformed, Payload
from streamsde.ingest.reader import Reader

MOST_SIGNALS = 2000
_MOST_OTHER_TOPICS = 50


@dataclass
class Entry:
    signal: Signal
    reader: Reader
    count: int = 0
    latest: float = math.nan
    is_stamped: bool = False

    def read(self, payload: Payload) -> None:
        try:
            readings = self.reader.read(payload)
        except Malformed as error:
            readings = list(error.rest)
        self.count += len(readings)
        self.is_stamped |= any(time is not None for time, _ in readings)
        self.latest = next((value for _, value in reversed(readings) if not math.isnan(value)), self.latest)


class Inventory:
    def __init__(self) -> None:
        self.messages = 0
        self.entries: dict[str, Entry] = {}  # by stream name
        self.others: dict[str, str] = {}  # some topics with no signal, and why
        self.overflowed = False
        self._finder = SignalFinder()
        self._wills: dict[str, str] = {}  # topics that said `online` or `offline`, by the level above
        self._by_topic: dict[str, list[Entry]] = {}

    def hear(self, payload: Payload) -> None:
        self.messages += 1
        parent, _, level = payload.topic.rpartition("/")
        if len(self._wills) < MOST_SIGNALS and _is_will(level, payload):
            self._wills[parent] = payload.topic
        if not self.overflowed:
            self._add(*self._finder.hear(payload))
        for entry in self._by_topic.get(payload.topic, ()):
            entry.read(payload)
        is_unlisted = payload.topic not in self._by_topic and payload.topic not in self.others
        has_room = len(self.others) < _MOST_OTHER_TOPICS and not self.overflowed
        if is_unlisted and has_room and (reason := why_no_signal(payload)):
            self.others[payload.topic] = reason

    def conclude(self) -> None:
        """Settle what is undecided, and give each signal the nearest will above its topic."""
        for signals, held in self._finder.conclude():
            self._add(signals, held)
        for entry in self.entries.values():
            source = entry.signal.source
            levels = source.topic.split("/")
            wills = (self._wills.get("/".join(levels[:depth])) for depth in range(len(levels), 0, -1))
            if (will := next(filter(None, wills), None)) and will != source.topic and not availability_topics(source):
                entry.signal = entry.signal._replace(source=structs.replace(source, availability=will))

    def _add(self, signals: list[Signal], held: list[Payload]) -> None:
        for signal in signals:
            if len(self.entries) >= MOST_SIGNALS:
                self.overflowed = True
                return
            entry = Entry(signal, Reader(signal.source))
            self.entries[distinct_name(signal.name, signal.source, self.entries)] = entry
            for topic in entry.reader.topics:
                self._by_topic.setdefault(topic, []).append(entry)
                self.others.pop(topic, None)
            for payload in held:
                entry.read(payload)


def _is_will(level: str, payload: Payload) -> bool:
    if level.lower() in ("lwt", "availability", "online", "connected"):
        return says_online(payload) is not None
    return level.lower() in ("status", "state") and payload.data.lower() in (b"online", b"offline")
