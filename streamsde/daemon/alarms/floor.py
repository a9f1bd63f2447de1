"""The floor under a stream's alarms, read straight from its journal while its engine is not there to decide."""

import math

from streamsde.daemon.streams.running import RunningStream
from streamsde.engine.alarms.events import Event
from streamsde.engine.alarms.excursions import LONGEST_DELAY, Excursion, allowance, remember
from streamsde.engine.alarms.wording import past_limit
from streamsde.engine.options import Options
from streamsde.store.entries import Readings

_LOOK_BACK = 10_000  # entries from which it learns since when a limit is passed, and for how long that is routine
_FEW = 3  # readings past a limit that make an alarm where nothing is routine, and inside it that end one


def is_past_a_limit(stream: RunningStream) -> bool:
    """By the last readings that are stored."""
    latest = stream.log.context.latest
    return any(
        threshold.sign * (latest[output].readings[-1][1] - threshold.limit) > 0
        for output, sensor in stream.config.sensors().items()
        if output in latest
        for threshold in sensor.thresholds.values()
    )


class Floor:
    def __init__(self, stream: RunningStream) -> None:
        self._log, self._position = stream.log, max(stream.log.committed - _LOOK_BACK, 0)
        self._on_change = stream.config.on_change
        self._limits = {
            output: [_Limit(stream.channels[output], name, options) for name in options.thresholds]
            for output, options in stream.config.options().items()
        }

    def alarms(self, now: float | None) -> list[Event]:
        """Those that stand after the last stored reading. `now` is given if no other can have been sent by then."""
        while self._position < self._log.committed:
            self._position, entries = self._log.after(self._position)
            for entry in entries:
                if type(entry) is Readings and not entry.ignored:
                    for limit in self._limits.get(entry.output, ()):
                        for time, value in entry.readings:
                            limit.read(time, value)
        if self._on_change and now is not None:
            for output, entry in self._log.context.latest.items():
                for limit in self._limits.get(output, ()):
                    limit.wait(now - entry.arrival)
        return [limit.alarm for limits in self._limits.values() for limit in limits if limit.alarm]


class _Limit:
    def __init__(self, sensor: str, name: str, options: Options) -> None:
        self._sensor, self._name, self._options, self._threshold = sensor, name, options, options.thresholds[name]
        self._range = options.range or (-math.inf, math.inf)
        self.alarm: Event | None = None
        self._time = self._began = -math.inf  # of the last reading, and of the first in this run past the limit
        self._value = math.nan
        self._past = self._inside = 0  # readings in a row
        self._excursions: list[Excursion] = []

    def read(self, time: float, value: float) -> None:
        if time <= self._time or not self._range[0] < value < self._range[1]:
            return
        self._time, self._value = time, value
        if self._threshold.sign * (value - self._threshold.limit) > 0:
            self._began = self._began if self._past else time
            self._past, self._inside = self._past + 1, 0
            self.wait(0.0)
            return
        if self._past and time - self._began <= LONGEST_DELAY:
            self._excursions = remember(self._excursions, Excursion(time, time - self._began, 1.0, bool(self.alarm)))
        self._past, self._inside = 0, self._inside + 1
        if self._inside >= _FEW or self._options.on_change:
            self.alarm = None

    def wait(self, seconds: float) -> None:
        """The last reading has stood for so long."""
        time, value = self._time + seconds, self._value
        if self._past and not self.alarm and self._is_overdue(time):
            reason = past_limit(value, time - self._began, self._threshold, self._options.unit)
            self.alarm = Event(self._sensor, "threshold", self._name, "alarm", time, reason, value, since=time)

    def _is_overdue(self, time: float) -> bool:
        seconds, delay = time - self._began, self._threshold.delay
        if delay is not None:
            return seconds >= delay
        return seconds >= LONGEST_DELAY or (self._past >= _FEW and seconds >= allowance(self._excursions, 1.0, time))
