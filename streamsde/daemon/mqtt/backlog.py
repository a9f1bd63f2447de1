"""Tells the messages that waited at the broker from live ones, which MQTT does not.

A resumed session starts with what the broker queued, sent as fast as the broker and the link allow. Brokers differ in
how many messages they send ahead, and in whether a ping's answer overtakes them, so only that speed is relied on.
Time is cut into periods, each closed by a ping once all is acknowledged. The backlog ends with the first period whose
messages came no faster than live ones may.
"""

import time
from collections import deque
from statistics import median

_PERIOD = 0.25  # seconds at least; a broker may take a moment to fetch more of its queue
_LONGEST_BACKLOG = 300.0  # seconds, in which a million messages come
_FALL = 8.0  # a rate this many times below the peak is no longer the queue's
_SLOW = 2.0  # messages a second that pass for live in any case; it doubles for as long as the flow goes on
_DOUBLING = 0.5  # seconds
_RATE_SECONDS = 31  # over which the live rate is taken


class LiveRate:
    """The usual number of messages at QoS 1 in a second. It is a median, so that a burst does not count."""

    def __init__(self, usual: float = 0.0) -> None:
        self._rates = deque([usual] * _RATE_SECONDS, _RATE_SECONDS)
        self._count, self._since = 0, time.monotonic()

    @property
    def usual(self) -> float:
        return median(self._rates)

    def note(self, count: int, live: bool) -> None:
        """`count` is that of all messages so far."""
        elapsed = time.monotonic() - self._since
        if live and elapsed >= 1.0:
            self._rates.append((count - self._count) / elapsed)
        if not live or elapsed >= 1.0:
            self._count, self._since = count, self._since + elapsed


class Backlog:
    """Counts are those of all messages at QoS 1 so far. The others need no acknowledgement, and come at once."""

    def __init__(self, draining: bool, count: int, live_rate: float) -> None:
        self.draining, self._live_rate = draining, live_rate
        self._began = self._period_began = time.monotonic()
        self._count = count  # when the period began
        self._pinged: float | None = None
        self._peak = 0.0  # messages a second

    @property
    def ping_due(self) -> bool:
        return self.draining and self._pinged is None and time.monotonic() - self._period_began >= _PERIOD

    def note_ping(self) -> None:
        self._pinged = time.monotonic()

    def note_answer(self, count: int) -> None:
        if self._pinged is None:
            return
        now = time.monotonic()
        rate, elapsed = (count - self._count) / (now - self._period_began), min(now - self._began, _LONGEST_BACKLOG)
        least_of_a_queue = 0.5 / max(now - self._pinged, 1e-3)  # which gives a message at each round trip or more
        slow = min(_SLOW * 2 ** (elapsed / _DOUBLING), least_of_a_queue)
        self.draining = rate > max(slow, 2 * self._live_rate, self._peak / _FALL) and elapsed < _LONGEST_BACKLOG
        self._peak, self._count, self._period_began, self._pinged = max(self._peak, rate), count, now, None
