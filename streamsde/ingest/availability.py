"""Whether a device is online, by its own word: an availability topic, a will, or a death message of its format."""

import re
from typing import Any

from msgspec import Struct, convert, to_builtins

from streamsde.ingest.formats import Format, find_format
from streamsde.ingest.payload import Payload
from streamsde.ingest.source import Source
from streamsde.ingest.stamps import Reading

# A topic of readings, and the topics on which its device (or the device's bridge) says that it is offline.
_LAYOUTS = {
    r"((?:.+/)?zigbee2mqtt[^/]*)/(?!bridge/)(.+)": (r"\1/\2/availability", r"\1/bridge/state"),
    r"((?:.+/)?tele(?:/.+)?)/(?:SENSOR|STATE)": (r"\1/LWT",),  # Tasmota
    r"(.+)/(?:sensor|binary_sensor|switch|number)/[^/]+/state": (r"\1/status",),  # ESPHome
    r"(.+)/(?:events/rpc|status/[a-z0-9]+:\d+)": (r"\1/online",),  # Shelly, from the second generation
    r"(shellies/[^/]+)/(?!sensor/).+": (r"\1/online",),  # the first generation, whose `sensor`s sleep
}
_WORDS = {
    **dict.fromkeys(("online", "true", "1", "on", "up", "connected", "available", "alive", "ready"), True),
    **dict.fromkeys(("offline", "false", "0", "off", "down", "disconnected", "unavailable", "dead", "lost"), False),
}
_FIELDS = ("state", "status", "availability", "online", "connected", "available", "alive")

# A battery device connects, reports and sleeps, and the broker then sends its will.
_LONGEST_WAKE = 300.0  # seconds online, which include the broker's wait for a keep-alive
_SHORTEST_SLEEP = 30.0  # seconds offline; a reboot takes less


def availability_topics(source: Source) -> list[str]:
    """Those that the source names, or else those of its format or of a known layout of topics."""
    if source.availability is not None:
        return [source.availability] if isinstance(source.availability, str) and source.availability else []
    if topics := find_format(source.format).availability_topics(source.topic):
        return topics
    for layout, templates in _LAYOUTS.items() if "#" not in source.topic else ():
        if match := re.fullmatch(layout, source.topic):
            return [topic for topic in map(match.expand, templates) if topic != source.topic]
    return []


class _State(Struct, omit_defaults=True):
    offline: dict[str, float] = {}  # since when, by the topic that said so
    online_since: float = 0.0  # 0 if unknown
    woke_briefly: bool = False  # it was online for a short while before it last went offline
    sleeps: bool = False  # it has come back from such a time offline
    memory: Any = None  # the format's


class Availability:
    """Follows what a device says of itself. `changed` is set when `dump` has something new."""

    def __init__(self, source: Source, format: Format) -> None:
        self.topics = availability_topics(source)
        self.changed = False
        self._topic, self._format = source.topic, format
        self._from_format = source.availability is None and bool(format.availability_topics(source.topic))
        self._state = _State()

    @property
    def offline(self) -> str:
        """Why the device counts as offline; empty if it does not, or is only asleep between its reports."""
        state = self._state
        if not state.offline or (state.sleeps and state.woke_briefly):
            return ""
        return f"reported offline on {next(iter(state.offline))}"

    def hear(self, payload: Payload) -> None:
        """Take in a message on one of `topics`."""
        state = self._state
        if self._from_format:
            online, memory = self._format.is_online(self._topic, payload, state.memory)
            self.changed |= memory != state.memory
            state.memory = memory
        else:
            online = says_online(payload)
        if online:
            self._come_online(list(state.offline) if self._from_format else [payload.topic], payload)
        elif online is not None and payload.topic not in state.offline:
            if not state.offline:
                state.woke_briefly = payload.arrival - state.online_since < _LONGEST_WAKE
                state.sleeps &= state.woke_briefly
            state.offline[payload.topic], self.changed = payload.arrival, True

    def hear_readings(self, payload: Payload, readings: list[Reading]) -> None:
        """A new reading shows that the device is online. An old one, which a bridge may repeat, does not."""
        state = self._state
        if payload.retained:
            return
        if state.offline:
            since = max(state.offline.values())
            if any(time is None or not time < since for time, _ in readings):
                self._come_online(list(state.offline), payload)
        if b'"wakeup_period"' in payload.data:  # a battery Shelly, which says so at each waking
            state.sleeps, state.online_since, self.changed = True, payload.arrival, True

    def dump(self) -> dict[str, Any]:
        state: dict[str, Any] = to_builtins(self._state)
        return state

    def load(self, state: dict[str, Any]) -> None:
        self._state = convert(state, _State)

    def _come_online(self, topics: list[str], payload: Payload) -> None:
        state = self._state
        if not payload.retained and (state.offline or not state.online_since):  # a repeated `online` is no news
            state.online_since, self.changed = payload.arrival, True
        for topic in topics:
            if (since := state.offline.pop(topic, None)) is not None:
                state.sleeps |= state.woke_briefly and payload.arrival - since > _SHORTEST_SLEEP
                self.changed = True


def says_online(payload: Payload) -> bool | None:
    """Read `online`, `Offline`, `false`, `0` or `{"state": "offline"}`. None for any other word, as `DeepSleep`."""
    said, _ = payload.parsed(find_format("json"))
    candidates = [said.get(field) for field in _FIELDS] if isinstance(said, dict) else [said]
    words = (str(each).strip().lower() for each in candidates if isinstance(each, str | int))
    return next((_WORDS[word] for word in words if word in _WORDS), None)
