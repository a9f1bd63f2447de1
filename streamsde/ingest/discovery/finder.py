"""Finds the signals on a broker as messages come, and reports each once."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from streamsde.ingest.discovery.clues import Label
from streamsde.ingest.discovery.signals import Key, Scan, Signal, scan, to_signal
from streamsde.ingest.paths import Steps
from streamsde.ingest.payload import Payload
from streamsde.ingest.source import Source

IDS_TO_DECIDE = 33  # messages, each with an id never seen before, after which the id is taken to count messages
_MOST_HELD_BYTES = 8 * 2**20
_MOST_REMEMBERED = 100_000  # signals, and topics with an `id`

NewSignals = tuple[list[Signal], list[Payload]]


@dataclass
class _Undecided:
    held: list[Payload] = field(default_factory=list)
    ids: list[Label] = field(default_factory=list)


class SignalFinder:
    """An `id` may name a sensor or number a message. Its topic's payloads are held until that is clear."""

    def __init__(self, known: Iterable[Source] = ()) -> None:
        """`known` are the sources of streams found in an earlier run."""
        self._known: set[Key] = {(s.topic, s.format, s.each, s.where, s.value) for s in known}
        self._counters: dict[str, set[Steps]] = {}  # for each settled topic, the ids that number its messages
        self._undecided: dict[str, _Undecided] = {}
        self._held_bytes = 0

    @property
    def undecided(self) -> bool:
        """Whether any payloads are held back."""
        return bool(self._undecided)

    def hear(self, payload: Payload) -> NewSignals:
        """The new signals, and the earlier payloads that were held back, which their streams should read first."""
        topic = payload.topic
        scanned = scan(payload, self._counters.get(topic, ()))
        if not scanned.possible_counters or not scanned.candidates or topic in self._counters:
            return self._new(scanned), []
        if topic not in self._undecided and self._settled_before(payload, scanned):
            return self.hear(payload)
        undecided = self._undecided.setdefault(topic, _Undecided())
        undecided.held.append(payload)
        undecided.ids += scanned.possible_counters
        self._held_bytes += len(payload.data) + len(topic) + 1000
        repeats = len(set(undecided.ids)) < len(undecided.ids)
        if not repeats and len(undecided.held) < IDS_TO_DECIDE and self._held_bytes < _MOST_HELD_BYTES:
            return [], []
        signals, held = self._settle(topic, counts=not repeats and len(undecided.held) >= IDS_TO_DECIDE)
        return signals, held[:-1]

    def conclude(self) -> list[NewSignals]:
        """Settle the topics that are still undecided, when there is no more time to listen."""
        return [
            self._settle(topic, counts=len(undecided.held) > 8) for topic, undecided in list(self._undecided.items())
        ]

    def _settled_before(self, payload: Payload, scanned: Scan) -> bool:
        """Keep to what an earlier run decided, as its streams show."""
        for counters in (set(), {steps for steps, _ in scanned.possible_counters}):
            if not self._known.isdisjoint(scan(payload, counters).candidates):
                self._counters[payload.topic] = counters
                return True
        return False

    def _settle(self, topic: str, counts: bool) -> NewSignals:
        undecided = self._undecided.pop(topic)
        self._held_bytes -= sum(len(payload.data) + len(topic) + 1000 for payload in undecided.held)
        counters = {steps for steps, _ in undecided.ids if counts}
        if len(self._counters) < _MOST_REMEMBERED:
            self._counters[topic] = counters
        return [signal for payload in undecided.held for signal in self._new(scan(payload, counters))], undecided.held

    def _new(self, scanned: Scan) -> list[Signal]:
        if len(self._known) >= _MOST_REMEMBERED:
            return []
        new = {key: candidate for key, candidate in scanned.candidates.items() if key not in self._known}
        self._known.update(new)
        return [signal for key, candidate in new.items() if (signal := to_signal(key, candidate))]
