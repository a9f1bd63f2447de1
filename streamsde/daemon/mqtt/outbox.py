"""Messages on their way to the broker. Each stays here until the broker has acknowledged it."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any, TypeAlias

from streamsde.daemon.mqtt.refusals import Refusals

Outgoing: TypeAlias = tuple[str, bytes, int, bool]  # topic, payload, QoS, retain

ROOM = 1000  # messages; those who can wait do so while more than this are queued
_OVERHEAD = 10  # bytes of a PUBLISH beside its topic and payload, at most


class Outbox:
    def __init__(self) -> None:
        self.waiting: deque[Outgoing] = deque()
        self.flying: dict[int, Outgoing] = {}  # by packet id
        self.delivered = 0  # or set aside
        self.largest_packet = math.inf  # bytes, as the broker has said
        self.refusals = Refusals()
        self._accepted = 0
        self._promises: deque[tuple[int, Callable[[Any], object], Any]] = deque()

    def put(self, topic: str, payload: bytes, qos: int = 1, retain: bool = False) -> None:
        self.waiting.append((topic, payload, qos, retain))
        self._accepted += 1

    @property
    def is_restricted(self) -> bool:
        return self.refusals.cautious or self.largest_packet < math.inf

    def may_send(self, topic: str, payload: bytes) -> bool:
        """Whether the broker takes such a message, as far as is known."""
        return self._fits(topic, payload) and not self.refusals.is_refused(topic, len(payload))

    def _fits(self, topic: str, payload: bytes) -> bool:
        return len(topic.encode()) + len(payload) + _OVERHEAD <= self.largest_packet

    def set_aside(self, message: Outgoing) -> None:
        """Give up on a message that has been taken from `waiting`."""
        topic, payload, _, _ = message
        self.delivered += 1
        self.refusals.count += 1
        if not self._fits(topic, payload):
            self.refusals.report(
                f"messages on {topic} are set aside, since the broker takes no packet over {self.largest_packet} "
                "bytes; raise its limit (Mosquitto's is max_packet_size)"
            )

    def then(self, call: Callable[[Any], object], argument: Any) -> None:
        """Make a call once all that has been put so far is delivered."""
        promises = self._promises
        if self.delivered == self._accepted and not promises:
            call(argument)
            return
        if promises and promises[-1][0] == self._accepted and promises[-1][1] == call:
            promises.pop()
        promises.append((self._accepted, call, argument))

    def keep_promises(self) -> None:
        while self._promises and self._promises[0][0] <= self.delivered:
            _, call, argument = self._promises.popleft()
            call(argument)

    def take_back(self) -> None:
        """The connection has ended: what was not acknowledged goes first on the next one."""
        self.waiting.extendleft(reversed(self.flying.values()))
        self.flying.clear()

    @property
    def full(self) -> bool:
        return len(self.waiting) >= ROOM or len(self._promises) >= 20 * ROOM

    @property
    def empty(self) -> bool:
        return not self.waiting and not self.flying
