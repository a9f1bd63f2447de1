"""The alarms of all streams, on their way to the store, the broker and the board."""

import math
import sqlite3
from collections.abc import Collection, Mapping
from functools import partial

from msgspec import json, structs

from streamsde.daemon.alarms.table import AlarmTable
from streamsde.daemon.alarms.watchdog import Reception, Watchdog
from streamsde.daemon.logs import log
from streamsde.daemon.mqtt.outbox import ROOM, Outbox
from streamsde.daemon.streams.runner import Runner
from streamsde.daemon.streams.running import RunningStream
from streamsde.engine.alarms.events import SEVERITY, Event
from streamsde.errors import UsageError
from streamsde.settings import suggest
from streamsde.store.actions import ALL
from streamsde.store.alarms import Alarm, Remark, StoredAlarms, gravest_first, read_alarms, write_alarms
from streamsde.store.database import transaction
from streamsde.store.history.events import Action, Logged, add_events
from streamsde.web.board import Board

_LONGEST_NAME, _LONGEST_NOTE = 100, 1000  # characters
_LONGEST_SILENCE = 366 * 86_400.0  # seconds
_MOST_UNPUBLISHED = 1000  # events of one stream that outlast a restart while the broker is away


class AlarmManager:
    """A change is shown at once, even on a full disk. Its events are published once `store` has logged them."""

    def __init__(
        self, db: sqlite3.Connection, prefix: str, outbox: Outbox, board: Board, streams: Mapping[str, RunningStream]
    ) -> None:
        self._db, self._prefix, self._outbox, self._board, self._streams = db, prefix, outbox, board, streams
        self.reception = Reception()
        self._tables = {name: AlarmTable(name, stored) for name, stored in read_alarms(db).items()}
        self._watchdogs: dict[str, Watchdog] = {}
        self._unconfirmed: set[str] = set()  # streams whose engine has yet to say what stands
        self._catching_up: set[str] = set()
        self._retained: dict[str, dict[str, list[Alarm] | None]] = {}  # by stream and sensor; None if not sent
        self._unlogged: list[Logged] = []
        self.unsaved: set[str] = set()
        for table in self._tables.values():
            self._publish(table, table.stored.unpublished)

    @property
    def alarms(self) -> list[Alarm]:
        return gravest_first(alarm for name in self._streams for alarm in self._tables[name].alarms)

    @property
    def silences(self) -> dict[str, Remark]:
        return {
            name: silence
            for stream in self._streams.values()
            for output, name in stream.channels.items()
            if (silence := self._tables[stream.name].standing(output).silence)
        }

    def add(self, stream: RunningStream, now: float) -> None:
        table = self._tables.setdefault(stream.name, AlarmTable(stream.name, StoredAlarms()))
        table.stored.position = min(table.stored.position, stream.log.committed)
        self._watchdogs[stream.name] = Watchdog(stream, self.reception, now)
        self._unconfirmed.add(stream.name)
        self._catching_up.add(stream.name)
        self._retained[stream.name] = dict.fromkeys(stream.channels.values())
        self._show(stream)

    def follow_store(self, stored_streams: Collection[str]) -> None:
        """Streams may have been renamed or forgotten there, and nothing is to be stored under their old names."""
        gone = self._tables.keys() - set(stored_streams)
        self._tables = {name: table for name, table in self._tables.items() if name not in gone}
        self._unlogged = [each for each in self._unlogged if each.stream.partition("/")[0] not in gone]
        self.unsaved -= gone
        for name, stored in read_alarms(self._db).items():
            self._tables.setdefault(name, AlarmTable(name, stored))

    def end_retired(self, now: float) -> None:
        """The alarms of a stream that no longer runs are over."""
        for name in self._watchdogs.keys() - self._streams.keys():
            del self._watchdogs[name], self._retained[name]
        for name in self._tables.keys() - self._streams.keys():
            table = self._tables[name]
            if table.alarms:
                table.stored.decided, table.stored.provisional = [], []
                self._note(table, table.restate([], now, "the stream is no longer watched"))
            elif not (table.stored.unpublished or name in self.unsaved):
                del self._tables[name]

    def take_events(self, stream: RunningStream, runner: Runner, is_news: bool, now: float) -> None:
        """A recovery makes old events again, and those are passed over."""
        events = runner.stream.alarms.take_events()
        if is_news and runner.position >= self._tables[stream.name].stored.position:
            self._adopt(stream, runner, events, now)

    def look_at(self, stream: RunningStream, now: float, is_listening: bool) -> None:
        """`is_listening` says that a reading, had one been sent, would be in the journal by now."""
        table, watchdog = self._tables[stream.name], self._watchdogs[stream.name]
        if runner := watchdog.current_runner():
            if stream.name in self._unconfirmed or runner.stream.alarms.events:
                self._unconfirmed.discard(stream.name)
                self._adopt(stream, runner, runner.stream.alarms.take_events(), now)
            if is_listening:
                watchdog.journal_silence(runner, now)
        if (provisional := watchdog.provisional(table.stored.provisional, now)) != table.stored.provisional:
            unheard = all(event.kind == "sensor" for event in table.stored.provisional)
            table.stored.provisional = provisional
            self._restate(stream, [], now, "it is being watched again" if unheard else "it no longer stands")
        if table.end_silences(now):
            self.unsaved.add(stream.name)
            self._show(stream)
        if stream.name in self._catching_up and not watchdog.is_catching_up(now):
            self._catching_up.discard(stream.name)
            self._show(stream)
        if None in self._retained[stream.name].values():
            self._show(stream)

    def _adopt(self, stream: RunningStream, runner: Runner, events: list[Event], now: float) -> None:
        stored, standing = self._tables[stream.name].stored, runner.stream.alarms.standing()
        stored.position = runner.position
        if standing == stored.decided:
            self._note(self._tables[stream.name], events)
        else:
            stored.decided = standing
            self._restate(stream, events, now, "it no longer stands")

    def _restate(self, stream: RunningStream, events: list[Event], now: float, lapse: str) -> None:
        table, watchdog = self._tables[stream.name], self._watchdogs[stream.name]
        events = events + table.restate(events, now, lapse)
        self._note(table, events)
        self.unsaved.add(stream.name)
        if events:
            watchdog.note_change(events, now)
            self._catching_up.add(stream.name)
        self._show(stream)

    def _note(self, table: AlarmTable, logged: list[Event] | list[Action]) -> None:
        if logged:
            self._unlogged += logged
            self.unsaved.add(table.name)

    def act(self, action: Action, now: float) -> list[Alarm]:
        """Gives the standing alarms that it concerns. Raises `UsageError` if it cannot be done."""
        action = _checked(action, now)
        if action.stream == ALL:
            actions = [structs.replace(action, stream=name) for name in self._streams]
            return gravest_first(alarm for each in actions for alarm in self.act(each, now))
        name, _, only = action.stream.partition("/")
        if not (stream := self._streams.get(name)) or (only and only not in stream.channels):
            known = list(stream.channels.values()) if stream else list(self._streams)[:50]
            raise UsageError(f"there is no stream {action.stream[:200]!r}; {suggest(action.stream[:200], known)}")
        table = self._tables[name]
        if action.action == "silence":
            silence = Remark(now, action.by, action.note, action.until) if (action.until or 0.0) > now else None
            for output in [only] if only else stream.channels:
                table.silence(output, silence)
        if (alarms := table.act(action)) or action.action != "acknowledge":
            self._note(table, [action])
            self._show(stream)
        return alarms

    def store(self) -> None:
        """If it raises, all is still to be stored."""
        fresh: dict[str, list[Event]] = {name: [] for name in self.unsaved}
        with transaction(self._db):
            for each in add_events(self._db, self._unlogged):
                if isinstance(each, Event):
                    fresh[each.stream.partition("/")[0]].append(each)
            for name, events in fresh.items():
                stored = self._tables[name].stored
                unpublished = (stored.unpublished + events)[-_MOST_UNPUBLISHED:]
                write_alarms(self._db, name, structs.replace(stored, unpublished=unpublished))
        self._unlogged, self.unsaved = [], set()
        for name, events in fresh.items():
            stored = self._tables[name].stored
            stored.unpublished = (stored.unpublished + events)[-_MOST_UNPUBLISHED:]
            self._publish(self._tables[name], events)
            for event in events:
                tell = log.warning if SEVERITY[event.state] >= SEVERITY["warning"] else log.info
                line = f"%s: {event.state} (%s): %s"  # each state is a kind of line, which no other can crowd out
                tell(line, event.stream, event.name, event.reason)

    def _publish(self, table: AlarmTable, events: list[Event]) -> None:
        for event in events:
            self._outbox.put(f"{self._prefix}/{event.stream}/event", json.encode(event))
        if events:
            self._outbox.then(partial(self._confirm, table), set(events))

    def _confirm(self, table: AlarmTable, events: set[Event]) -> None:
        table.stored.unpublished = [event for event in table.stored.unpublished if event not in events]
        if self._tables.get(table.name) is table:
            self.unsaved.add(table.name)

    def _show(self, stream: RunningStream) -> None:
        """While the broker is away, only the last state of a retained message waits for it."""
        table, retained = self._tables[stream.name], self._retained[stream.name]
        for output, name in stream.channels.items():
            standing = structs.replace(table.standing(output), catching_up=stream.name in self._catching_up)
            self._board.standing(name, standing)
            if standing.alarms != retained[name]:
                retained[name] = standing.alarms if len(self._outbox.waiting) < 2 * ROOM else None
                if retained[name] is not None:
                    self._outbox.put(f"{self._prefix}/{name}/alarms", json.encode(standing.alarms), retain=True)

    def publish_again(self) -> None:
        """A broker that has restarted may have lost what it retained."""
        self._retained = {stream: dict.fromkeys(names) for stream, names in self._retained.items()}


def _checked(action: Action, now: float) -> Action:
    """It takes the daemon's time, and a silence keeps its length."""
    if len(action.by) > _LONGEST_NAME or len(action.note) > _LONGEST_NOTE:
        raise UsageError(f"a name may have {_LONGEST_NAME} characters, and a note {_LONGEST_NOTE}")
    if action.action != "silence":
        return structs.replace(action, time=now, until=None)
    seconds = math.nan if action.until is None else action.until - action.time
    if not 0 <= seconds <= _LONGEST_SILENCE:
        raise UsageError("a silence needs a length, of a year at most")
    return structs.replace(action, time=now, until=now + seconds, kind=None, name=None, since=None)
