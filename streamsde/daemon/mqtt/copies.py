"""Where subscriptions overlap, MQTT lets a broker send a message once, or once for each. The copies are found here."""

import time
import zlib
from collections import OrderedDict
from collections.abc import Iterable
from functools import lru_cache

from streamsde.daemon.mqtt.topics import captures, overlapping

_WINDOW = 2.0  # seconds within which a copy follows
_MOST_EXPECTED = 100_000
_MISSED_COPY = 10  # counts for so many that came, since a sensor may repeat itself
_CERTAIN = 20


class CopyFilter:
    def __init__(self, subscriptions: Iterable[str]) -> None:
        filters = overlapping(subscriptions)
        self.is_needed = bool(filters)
        self._matches = lru_cache(10_000)(lambda topic: sum(captures(each, topic) is not None for each in filters))
        self._expected: OrderedDict[tuple[str, int], tuple[int, float]] = OrderedDict()  # how many, and until when
        self._evidence = 0  # that this broker sends copies

    def is_copy(self, topic: str, data: bytes) -> bool:
        if (copies := self._matches(topic) - 1) < 1:
            return False
        self._expire(now := time.monotonic())
        expected, until = self._expected.pop(key := (topic, zlib.crc32(data)), (0, 0.0))
        if not expected:
            self._expected[key] = copies, now + _WINDOW
            return False
        if expected > 1:
            self._expected[key] = expected - 1, until
        self._evidence = min(self._evidence + 1, _CERTAIN)
        return self._evidence > 0

    def _expire(self, now: float) -> None:
        expected = self._expected
        while expected and (next(iter(expected.values()))[1] < now or len(expected) > _MOST_EXPECTED):
            expected.popitem(last=False)
            self._evidence = max(self._evidence - _MISSED_COPY, -_MISSED_COPY * _CERTAIN)
