"""One stream's standing alarms, and what people have done about them."""

from collections.abc import Iterable

from msgspec import structs

from streamsde.engine.alarms.events import SEVERITY, Event
from streamsde.engine.messages import channel_name
from streamsde.store.alarms import Alarm, Remark, Standing, StoredAlarms, gravest_first
from streamsde.store.history.events import Action

_NOTHING = Standing()


class AlarmTable:
    """An alarm stands if the engine says so, or if the daemon has raised it provisionally."""

    def __init__(self, name: str, stored: StoredAlarms) -> None:
        self.name, self.stored = name, stored

    def standing(self, output: str) -> Standing:
        return self.stored.sensors.get(output, _NOTHING)

    @property
    def alarms(self) -> list[Alarm]:
        return [alarm for each in self.stored.sensors.values() for alarm in each.alarms]

    def restate(self, events: list[Event], now: float, lapse: str) -> list[Event]:
        """Follow a change of the decided or the provisional alarms, which the engine's `events` have led to.

        Gives events for the changes that those do not tell of. `lapse` is the reason of an alarm that ends so.
        """
        provisional = {event.key: event for event in self.stored.provisional}
        standing = provisional | {
            event.key: event for event in self.stored.decided if event.state == "alarm" or event.key not in provisional
        }
        before = {alarm.key: alarm for alarm in self.alarms}
        ended = {event.key: event for event in events if event.state == "clear" and event.key not in provisional}
        told, untold, alarms = {(event.key, event.state) for event in events}, [], []
        for key, event in standing.items():
            earlier = None if key in ended else before.get(key)
            if (key, event.state) not in told and not (earlier and earlier.state == event.state):
                untold.append(event)
            alarms.append(_continued(event, earlier))
        for key in before.keys() - standing.keys() - ended.keys():
            ended[key] = Event(*key, "clear", now, lapse, None, before[key].state, before[key].since)
            untold.append(ended[key])
        cleared = {event.key: event for each in self.stored.sensors.values() for event in each.cleared} | ended
        self._arrange(alarms, [event for key, event in cleared.items() if key not in standing])
        return untold

    def act(self, action: Action) -> list[Alarm]:
        """Gives the alarms that it concerns."""

        def concerned(alarm: Alarm) -> bool:
            return action.concerns(alarm) and action.since in (None, alarm.since)

        if action.action == "acknowledge":
            remark = Remark(action.time, action.by, action.note)
            for output, each in self.stored.sensors.items():
                alarms = [structs.replace(one, acknowledged=remark) if concerned(one) else one for one in each.alarms]
                self.stored.sensors[output] = structs.replace(each, alarms=alarms)
        return list(filter(concerned, self.alarms))

    def silence(self, output: str, silence: Remark | None) -> None:
        alarms = [structs.replace(alarm, silenced=silence) for alarm in self.standing(output).alarms]
        self.stored.sensors[output] = structs.replace(self.standing(output), alarms=alarms, silence=silence)

    def end_silences(self, now: float) -> bool:
        """Whether any had run out."""
        sensors = self.stored.sensors
        over = [output for output, each in sensors.items() if each.silence and (each.silence.until or 0.0) <= now]
        for output in over:
            self.silence(output, None)
        return bool(over)

    def _arrange(self, alarms: list[Alarm], cleared: list[Event]) -> None:
        for output in {*self.stored.sensors, *_outputs(alarms), *_outputs(cleared)}:
            name, silence = channel_name(self.name, output), self.standing(output).silence
            own = gravest_first(structs.replace(alarm, silenced=silence) for alarm in alarms if alarm.stream == name)
            self.stored.sensors[output] = Standing(own, silence, [event for event in cleared if event.stream == name])


def _continued(event: Event, earlier: Alarm | None) -> Alarm:
    """One episode goes on when the engine confirms a provisional alarm. A graver state must be acknowledged anew."""
    alarm = Alarm(**structs.asdict(event))
    if not earlier:
        return alarm
    acknowledged = earlier.acknowledged if SEVERITY[event.state] <= SEVERITY[earlier.state] else None
    return structs.replace(alarm, since=earlier.since, acknowledged=acknowledged)


def _outputs(events: Iterable[Event]) -> list[str]:
    return [event.stream.partition("/")[2] for event in events]
