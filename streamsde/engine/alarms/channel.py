"""Passes a sensor's readings and its health on to its alarms, and translates between the two clocks."""

import math
from typing import Protocol

from streamsde.engine.alarms.sensor import SensorAlarms
from streamsde.engine.options import Options
from streamsde.engine.past import Past

_TICK = 1e-3  # seconds; silences are rounded to it, so that both clocks give the same length
_REGULAR = 5  # readings, after which a topic is taken for a sensor's, and not for a setting or a job's result


class Health(Protocol):
    """What alarms read of a sensor's health. Times are by the receiver's clock."""

    seq: int  # usable readings so far

    @property
    def heard(self) -> float:
        """When the last usable reading arrived; NaN if none has."""

    def stale_at(self) -> float:
        """When the silence since then is too long."""

    def failure(self, now: float) -> str:
        """Why the sensor is dead, stuck or faulty; empty if it is not."""


class ChannelAlarms(SensorAlarms):
    """Silence is measured by the receiver's clock while it lasts, and by the timestamps once it has ended."""

    def __init__(self, name: str, options: Options, health: Health) -> None:
        super().__init__(name, options)
        self._health = health

    def relearn(self, past: Past) -> None:
        super().relearn(past)
        if math.isnan(self.facts.heard) and math.isfinite(self._health.heard + past.end):
            self.facts.heard = past.end  # the stream was stored before it had alarms

    def before_reading(self, time: float) -> None:
        """Take the gap before a reading as silence, unless it began in a pause."""
        if self.facts.resumed == -math.inf:
            self.silence(self._health.heard + time - self.facts.heard)

    def after_reading(self, time: float, value: float, suspect: bool) -> None:
        """The health is asked only if the reading is `suspect`, or the sensor was failing."""
        self.facts.heard, self.facts.resumed = time, -math.inf
        if suspect or self.failing:
            if reason := self._health.failure(self._health.heard):
                self.fail(time, reason)
            elif self.failing:
                self.recover(time, value)

    def repeat(self, time: float, value: float) -> None:
        """Take a moment of an on-change sensor's silence as a reading."""
        if not self.facts.paused:
            self.wait_until(time)
            self.read(time, value)

    def refused_reading(self, time: float) -> None:
        """A reading had a sound time, but no usable value."""
        self.before_reading(time)
        if reason := self._health.failure(self._health.heard):
            self.fail(time, reason)

    def deadline(self) -> float:
        stale = self._stale_at()
        limit = self._health.heard + self.limit_due() - self.facts.heard
        limit = limit if self.options.on_change else max(limit, stale)
        earliest = min(math.inf if self.failing else stale, limit if limit < math.inf else math.inf)
        return math.inf if self.facts.paused else earliest

    def silence(self, now: float) -> None:
        """A periodic sensor's last reading counts as standing only once the next is overdue."""
        stale, on_change = self._stale_at(), self.options.on_change
        if not (now > stale or on_change) or self.facts.paused:
            return
        if now > stale:
            self.fail(self.device_time(stale), self._health.failure(stale + _TICK))
        self.wait_until(self.device_time(now), -math.inf if on_change else self.device_time(stale))

    def _stale_at(self) -> float:
        """After a pause, the sensor has its usual time again."""
        if not self.options.expected and self._health.seq < _REGULAR:
            return math.inf
        stale, resumed = self._health.stale_at(), self.facts.resumed
        return stale + max(0.0, resumed - self._health.heard) if stale < math.inf else math.inf

    def device_time(self, now: float) -> float:
        silence = now - self._health.heard
        return self.facts.heard + round(silence, 3) if math.isfinite(silence + self.facts.heard) else now
