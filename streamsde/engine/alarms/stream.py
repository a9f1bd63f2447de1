"""The alarms of a stream's sensors, as the daemon, `replay` and Python use them."""

from collections import deque
from collections.abc import Sequence
from functools import partial

from streamsde.compiled import State
from streamsde.engine.alarms.channel import ChannelAlarms
from streamsde.engine.alarms.events import SEVERITY, Event
from streamsde.engine.alarms.joint import MOST_SENSORS, Joint
from streamsde.engine.alarms.sensor import MOST_EVENTS
from streamsde.engine.alarms.wording import quantity
from streamsde.revision import source_revision


class StreamAlarms:
    """`now` is always by the receiver's clock."""

    def __init__(self, sensors: Sequence[ChannelAlarms]) -> None:
        self._sensors = sensors
        self.events: deque[Event] = deque(maxlen=MOST_EVENTS)  # not yet taken
        self._joint = Joint(len(sensors)) if 1 < len(sensors) <= MOST_SENSORS else None
        for place, sensor in enumerate(sensors):
            sensor.events = self.events
            sensor.share = partial(self._read_jointly, place) if self._joint else None

    def take_events(self) -> list[Event]:
        events = list(self.events)
        self.events.clear()
        return events

    def standing(self) -> list[Event]:
        """The last event of each alarm that is not clear, the gravest first."""
        events = [event for sensor in self._sensors for event in sensor.facts.standing]
        return sorted(events, key=lambda event: (-SEVERITY[event.state], event.time))

    def deadline(self) -> float:
        """After this time, `silence` has something to tell; infinite if never."""
        return min(sensor.deadline() for sensor in self._sensors)

    def silence(self, now: float) -> None:
        for sensor in self._sensors:
            sensor.silence(now)

    def pause(self, now: float) -> None:
        for sensor in self._sensors:
            sensor.pause(sensor.device_time(now))

    def resume(self, now: float) -> None:
        for sensor in self._sensors:
            sensor.resume(now)

    def inherit(self, earlier: "StreamAlarms") -> None:
        """Take over from the stream that this one replaces, since resetting a model must not silence an alarm."""
        for sensor, old in zip(self._sensors, earlier._sensors, strict=True):
            sensor.inherit(old)
        self.events.extend(earlier.events)

    def _read_jointly(self, place: int, time: float, value: float) -> None:
        joint = self._joint
        assert joint
        if not joint.read(place, time, value):
            return
        for sensor in self._sensors:
            sensor.unusual.facts.joint = ""
        if (odd := joint.odd) < 0:
            joint.refit()
            return
        sensor, error = self._sensors[odd], joint.error[odd]
        others = abs(joint.weights[odd]) * joint.covariance.diagonal() ** 0.5
        names = [each.name for each, weight in zip(self._sensors, others, strict=True) if weight >= others.max() / 2]
        size, side = quantity(abs(error), sensor.options.unit), "above" if error > 0 else "below"
        sensor.unusual.facts.joint = f"{size} {side} what it has been with such readings of {', '.join(names)}"

    def dump(self) -> State:
        """The sensors' own alarms are in their channels' dumps."""
        return {"working": {"revision": self._revision(), "joint": self._joint and self._joint.dump()}}

    def load(self, state: State) -> None:
        working = state.get("working") or {}
        if self._joint and working.get("revision") == self._revision():
            self._joint.load(working["joint"])

    def _revision(self) -> str:
        outputs = [sensor.name.rpartition("/")[2] for sensor in self._sensors]
        return f"{source_revision('engine/alarms')} {outputs}"
