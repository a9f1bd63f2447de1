"""Keeps Home Assistant's retained messages true, by the clock and at a pace that it can take."""

import math
import sqlite3
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice

from msgspec import json

from streamsde.config.file import Config
from streamsde.daemon.home_assistant.device import Device
from streamsde.daemon.mqtt.inbox import Message
from streamsde.daemon.mqtt.outbox import Outbox
from streamsde.daemon.streams.running import RunningStream
from streamsde.durations import Seconds
from streamsde.engine.messages import Prediction, Status
from streamsde.store.alarms import Standing
from streamsde.store.database import get_meta, set_meta
from streamsde.web.board import Board

PACE = 20  # devices a second at most, for states and again for discovery messages
_INTERVAL = 10.0  # seconds between one device's routine updates, by default
_SPACING = 2.0  # and between those of all devices, each of which adds several rows to Home Assistant's recorder

Announced = dict[str, tuple[str, set[str]]]  # by discovery topic: the state's topic, and the entities


@dataclass(slots=True)
class _Entry:
    device: Device
    stream: RunningStream
    announced: bool = False
    sent: float = -math.inf  # when its state was, and from what:
    status: Status | None = None
    prediction: Prediction | None = None
    standing: Standing | None = None


class Announcer:
    """The store lists all that may be retained, so that it can be withdrawn after any crash or change."""

    def __init__(
        self,
        config: Config,
        presence: str,
        outbox: Outbox,
        board: Board,
        streams: Mapping[str, RunningStream],
        db: sqlite3.Connection,
    ) -> None:
        self._config, self._prefix, self._presence = config.home_assistant, config.publish.prefix, presence
        self._outbox, self._board, self._streams, self._db = outbox, board, streams, db
        self._takes_commands = config.broker.commands and not config.publish.broker  # on Home Assistant's broker
        self.birth_topic = f"{self._config.prefix}/status"
        self._announced: Announced = {
            topic: (state, set(keys)) for topic, (state, keys) in get_meta(db, "home_assistant", {}).items()
        }
        self._followed: list[RunningStream] = []
        self._entries: dict[str, _Entry] = {}  # by discovery topic
        self._unsaved = self._undelivered = False
        self._due = 0.0

    def hear_birth(self, message: Message) -> None:
        if message.data == b"online":
            self.announce_again()

    def announce_again(self) -> None:
        for entry in self._entries.values():
            entry.announced = False

    def tick(self, now: float, write: Callable[[Callable[[], object]], bool]) -> None:
        """`write` makes a change to the store, and says whether it could."""
        if now < self._due or self._undelivered or not (self._config.enabled or self._announced or self._unsaved):
            return
        self._due = now + 1.0
        self._follow_streams()
        if self._unsaved and not write(self._save):
            return
        if gone := self._announced.keys() - self._entries.keys():  # first, since a new prefix reuses the ids
            for topic in islice(gone, PACE):
                self._withdraw(topic)
        else:
            for entry in islice((entry for entry in self._entries.values() if not entry.announced), PACE):
                self._announce(entry)
        self._update(now)
        self._undelivered = True
        self._outbox.then(partial(setattr, self, "_undelivered"), False)

    def _follow_streams(self) -> None:
        streams = list(self._streams.values()) if self._config.enabled else []
        if streams == self._followed:
            return
        kept = set(streams).intersection(self._followed)
        self._followed = streams
        self._entries = {topic: entry for topic, entry in self._entries.items() if entry.stream in kept}
        for stream in (stream for stream in streams if stream not in kept):
            sensors = stream.config.sensors()
            for output, options in stream.config.options().items():
                name, unit = stream.channels[output], sensors[output].unit
                device = Device(name, unit, options, self._prefix, self._config.prefix, self._takes_commands)
                self._entries[device.config_topic] = _Entry(device, stream)
                _, keys = self._announced.setdefault(device.config_topic, (device.state_topic, set()))
                self._unsaved |= not device.keys <= keys
                keys |= device.keys

    def _save(self) -> None:
        set_meta(self._db, "home_assistant", self._announced)
        self._unsaved = False

    def _withdraw(self, topic: str) -> None:
        state_topic, _ = self._announced.pop(topic)
        self._outbox.put(topic, b"", retain=True)
        self._outbox.put(state_topic, b"", retain=True)
        self._unsaved = True

    def _announce(self, entry: _Entry) -> None:
        device = entry.device
        _, keys = self._announced[device.config_topic]
        if dropped := keys - device.keys:
            self._outbox.put(device.config_topic, json.encode(device.config(self._presence, dropped)), retain=True)
            keys -= dropped
            self._unsaved = True
        self._outbox.put(device.config_topic, json.encode(device.config(self._presence)), retain=True)
        entry.announced, entry.status = True, None

    def _update(self, now: float) -> None:
        """Changes of status or alarms go first, and of those the bad news; then whichever has waited longest."""
        due, interval = [], self._config.interval
        if interval is None:
            interval = Seconds(max(_INTERVAL, _SPACING * len(self._entries)))
        for entry in self._entries.values():
            if (panel := self._board.panels.get(entry.device.name)) and (status := panel.status):
                standing = entry.standing if entry.standing and panel.standing.catching_up else panel.standing
                urgent = not entry.status or entry.status.status != status.status or standing != entry.standing
                news = status is not entry.status or panel.latest is not entry.prediction
                if urgent or (news and now - entry.sent >= interval):
                    is_bad = standing.alarms or status.status in ("stale", "fault")
                    due.append(((not urgent, urgent and not is_bad, entry.sent), entry, status, panel.latest, standing))
        for _, entry, status, prediction, standing in sorted(due, key=lambda item: item[0])[:PACE]:
            entry.sent, entry.status, entry.prediction, entry.standing = now, status, prediction, standing
            state = json.encode(entry.device.state(status, prediction, standing))
            self._outbox.put(entry.device.state_topic, state, retain=True)
