"""About how many of a sensor's readings never came while the daemon was away. A broker does not say what it drops."""

import math
from dataclasses import dataclass

import numpy as np

from streamsde.arrays import Vector
from streamsde.daemon.mqtt.inbox import Message
from streamsde.durations import format_duration
from streamsde.ingest.reader import Reading

_GAPS = 256  # before the outage, which give the sensor's pace
_LEAST_GAPS = 8
_PAUSE = 10.0  # median gaps; a longer one is an earlier outage
_OVERDUE = 3.0  # intervals after which a first live reading is not waited for
_DRIFT = 0.02  # of the pace, which is not taken for a loss
_LONGER_QUEUE = "a larger max_queued_messages"


@dataclass(slots=True)
class Outage:
    """It lasts from the last reading before the daemon was away to the first live one."""

    last_time: float  # of that last reading
    last_arrival: float
    began: float  # when the daemon lost the broker
    reconnected: float
    session_kept: bool
    received: int = 0  # readings that the broker had queued
    qos: int | None = None  # of the sensor's messages
    next_time: float = math.nan  # of the first live reading
    next_arrival: float = math.nan
    told: int = 0  # missing readings

    @property
    def is_over(self) -> bool:
        return not math.isnan(self.next_arrival)

    def note(self, message: Message, readings: list[Reading]) -> None:
        if message.retained or self.is_over:
            return
        self.qos = int(message.packet > 0)
        if message.queued:
            self.received += len(readings)
        else:
            time = readings[0][0]
            self.next_time, self.next_arrival = message.arrival if time is None else time, message.arrival

    def missing(self, times: Vector, now: float) -> int:
        """`times` are those of the sensor's past. Gives 0 unless more are missing than its unevenness explains."""
        gaps = np.diff(times[: np.searchsorted(times, self.last_time, "right")][-_GAPS:])
        if len(gaps) < _LEAST_GAPS:
            return 0
        gaps = gaps[gaps < _PAUSE * np.median(gaps)]
        interval = float(np.mean(gaps))
        if self.is_over:
            span = self.next_time - self.last_time - max(self.next_arrival - self.reconnected - interval, 0.0)
        else:
            span = self.reconnected - self.last_arrival if now > self.reconnected + _OVERDUE * interval else 0.0
        span -= max(self.began - self.last_arrival - interval, 0.0)  # its own silence is no loss, before or after
        expected = span / interval - 1
        if not 0 < expected < math.inf:
            return 0
        doubt = 2 + 3 * math.sqrt(expected) * float(np.std(gaps)) / interval + _DRIFT * expected
        return round(expected - self.received) if expected - self.received > doubt else 0

    def explain(self, missing: int) -> str:
        if not self.session_kept:
            cause = (
                "kept no session; a broker needs persistence (Mosquitto: persistence true) and a long session expiry"
            )
        elif self.qos == 0:
            cause = f"does not queue them all at QoS 0 (Mosquitto: queue_qos0_messages true, and {_LONGER_QUEUE})"
        elif self.qos == 1:
            cause = f"has too short a queue (Mosquitto: {_LONGER_QUEUE})"
        else:
            cause = f"queued none (Mosquitto: queue_qos0_messages true, and {_LONGER_QUEUE})"
        away = format_duration(max(self.reconnected - self.began, 1.0))
        loss = f"about {missing:,} readings never came while the daemon was away for {away}"
        return f"{loss}; if they were sent, the broker {cause}"
