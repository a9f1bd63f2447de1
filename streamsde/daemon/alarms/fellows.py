"""Has the engine compare the streams that one wildcard has found, and journals its verdicts."""

from collections import defaultdict
from collections.abc import Hashable

from streamsde.daemon.mqtt.topics import captures
from streamsde.daemon.streams.origins import Matched, Origin
from streamsde.daemon.streams.registry import StreamRegistry
from streamsde.daemon.streams.running import RunningStream
from streamsde.engine.alarms.fellows import FEWEST, judge_fellows
from streamsde.store.entries import Compared

_SHORTEST_PAUSE = 5.0  # seconds between comparisons
_PAUSE_PER_STREAM = 0.1


class Fellows:
    def __init__(self, registry: StreamRegistry) -> None:
        self._registry, self._due = registry, 0.0

    def compare(self, now: float) -> None:
        origins = self._registry.origins
        if 0 < self._due - now <= _SHORTEST_PAUSE + _PAUSE_PER_STREAM * len(origins):
            return
        self._due = now + _SHORTEST_PAUSE + _PAUSE_PER_STREAM * len(origins)
        groups: dict[tuple[Hashable, str], list[RunningStream]] = defaultdict(list)
        for name, origin in origins.items():
            stream = self._registry.streams[name]
            for output in stream.channels:
                groups[self._family(origin), output].append(stream)
        for (_, output), streams in groups.items():
            _compare(streams, output, now)

    def _family(self, origin: Origin) -> Hashable:
        """Of discovered signals, those with one pattern, field and unit; without the latter, one last topic level."""
        if isinstance(origin, Matched):
            return origin.template
        topic, field = origin.source.get("topic", ""), origin.source.get("value")
        patterns = self._registry.config.discovery.topics
        pattern = next((each for each in patterns if captures(each, topic) is not None), "")
        return pattern, field, origin.unit, "" if field or origin.unit else topic.rpartition("/")[2]


def _compare(streams: list[RunningStream], output: str, now: float) -> None:
    """A verdict is journaled only when it begins or ends, and never twice."""
    sensors = {stream: runner.channels[output].alarms for stream in streams if (runner := stream.caught_up_runner())}
    if len(sensors) < min(FEWEST, len(streams)):
        return
    profiles = {stream.name: profile for stream, sensor in sensors.items() if (profile := sensor.profile())}
    reasons = judge_fellows(profiles, {stream.name for stream, sensor in sensors.items() if sensor.unlike_fellows})
    for stream, sensor in sensors.items():
        if stream.name in profiles and (stream.name in reasons) != sensor.unlike_fellows:
            stream.log.append(Compared(now, output, reasons.get(stream.name, "")))
