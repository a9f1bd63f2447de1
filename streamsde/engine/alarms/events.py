"""A change in an alarm's state."""

from typing import Literal, TypeAlias

from msgspec import Struct

Kind: TypeAlias = Literal["threshold", "sensor", "unusual"]
AlarmState: TypeAlias = Literal["clear", "notice", "warning", "alarm"]
Change: TypeAlias = tuple[AlarmState, str]  # a new state and its reason

SEVERITY: dict[AlarmState, int] = {"clear": 0, "notice": 1, "warning": 2, "alarm": 3}


class Event(Struct, frozen=True, gc=False):
    """An alarm is known by its `stream`, `kind` and `name`, and stands while its last event's state is not `clear`."""

    stream: str  # the sensor, as its messages name it
    kind: Kind
    name: str  # of the threshold; for the other kinds, the kind again
    state: AlarmState
    time: float  # of the reading, command or moment of silence that caused it
    reason: str
    value: float | None = None  # the sensor's last usable reading
    previous: AlarmState = "clear"
    since: float | None = None  # when the alarm left `clear`; all events of one episode share it

    @property
    def key(self) -> tuple[str, Kind, str]:
        return self.stream, self.kind, self.name
