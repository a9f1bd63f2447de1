"""The alarms of all streams, on their way to the store, the broker and the board."""

import math
import sqlite3
from collections.abc import Collection, Mapping
from functools import partial

from msgspec import json, structs

from streamsde.daemon.alarms.ledger import Ledger
from streamsde.daemon.alarms.lookout import Lookout, Reception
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


class AlarmRegister:
    """A change is shown at once, even on a full disk. Its events are published once `store` has logged them."""

    def __init__(
        self, db: sqlite3.Connection, prefix: str, outbox: Outbox, board: Board, streams: Mapping[str, RunningStream]
    ) -> None:
        self._db, self._prefix, self._outbox, self._board, self._streams = db, prefix, outbox, board, streams
        self.reception = Reception()
        self._ledgers = {name: Ledger(name, stored) for name, stored in read_alarms(db).items()}
        self._lookouts: dict[str, Lookout] = {}
        self._unconfirmed: set[str] = set()  # streams whose engine has yet to say what stands
        self._catching_up: set[str] = set()
        self._retained: dict[str, dict[str, list[Alarm] | None]] = {}  # by stream and sensor; None if not sent
        self._unlogged: list[Logged] = []
        self.unsaved: set[str] = set()
        for ledger in self._ledgers.values():
            self._publish(ledger, ledger.stored.unpublished)

    @property
    def alarms(self) -> list[Alarm]:
        return gravest_first(alarm for name in self._streams for alarm in self._ledgers[name].alarms)

    @property
    def silences(self) -> dict[str, Remark]:
        return {
            name: silence
            for stream in self._streams.values()
            for output, name in stream.channels.items()
            if (silence := self._ledgers[stream.name].standing(output).silence)
        }

    def add(self, stream: RunningStream, now: float) -> None:
        ledger = self._ledgers.setdefault(stream.name, Ledger(stream.name, StoredAlarms()))
        ledger.stored.position = min(ledger.stored.position, stream.log.committed)
        self._lookouts[stream.name] = Lookout(stream, self.reception, now)
        self._unconfirmed.add(stream.name)
        self._catching_up.add(stream.name)
        self._retained[stream.name] = dict.fromkeys(stream.channels.values())
        self._show(stream)

    def follow_store(self, stored_streams: Collection[str]) -> None:
        """Streams may have been renamed or forgotten there, and nothing is to be stored under their old names."""
        gone = self._ledgers.keys() - set(stored_streams)
        self._ledgers = {name: ledger for name, ledger in self._ledgers.items() if name not in gone}
        self._unlogged = [each for each in self._unlogged if each.stream.partition("/")[0] not in gone]
        self.unsaved -= gone
        for name, stored in read_alarms(self._db).items():
            self._ledgers.setdefault(name, Ledger(name, stored))

    def end_retired(self, now: float) -> None:
        """The alarms of a stream that no longer runs are over."""
        for name in self._lookouts.keys() - self._streams.keys():
            del self._lookouts[name], self._retained[name]
        for name in self._ledgers.keys() - self._streams.keys():
            ledger = self._ledgers[name]
            if ledger.alarms:
                ledger.stored.decided, ledger.stored.provisional = [], []
                self._note(ledger, ledger.restate([], now, "the stream is no longer watched"))
            elif not (ledger.stored.unpublished or name in self.unsaved):
                del self._ledgers[name]

    def take_events(self, stream: RunningStream, runner: Runner, is_news: bool, now: float) -> None:
        """A recovery makes old events again, and those are passed over."""
        events = runner.stream.alarms.take_events()
        if is_news and runner.position >= self._ledgers[stream.name].stored.position:
            self._adopt(stream, runner, events, now)

    def look_at(self, stream: RunningStream, now: float, is_listening: bool) -> None:
        """`is_listening` says that a reading, had one been sent, would be in the journal by now."""
        ledger, lookout = self._ledgers[stream.name], self._lookouts[stream.name]
        if runner := lookout.current_runner():
            if stream.name in self._unconfirmed or runner.stream.alarms.events:
                self._unconfirmed.discard(stream.name)
                self._adopt(stream, runner, runner.stream.alarms.take_events(), now)
            if is_listening:
                lookout.journal_silence(runner, now)
        if (provisional := lookout.provisional(ledger.stored.provisional, now)) != ledger.stored.provisional:
            unheard = all(event.kind == "sensor" for event in ledger.stored.provisional)
            ledger.stored.provisional = provisional
            self._restate(stream, [], now, "it is being watched again" if unheard else "it no longer stands")
        if ledger.end_silences(now):
            self.unsaved.add(stream.name)
            self._show(stream)
        if stream.name in self._catching_up and not lookout.is_catching_up(now):
            self._catching_up.discard(stream.name)
            self._show(stream)
        if None in self._retained[stream.name].values():
            self._show(stream)

    def _adopt(self, stream: RunningStream, runner: Runner, events: list[Event], now: float) -> None:
        stored, standing = self._ledgers[stream.name].stored, runner.stream.alarms.standing()
        stored.position = runner.position
        if standing == stored.decided:
            self._note(self._ledgers[stream.name], events)
        else:
            stored.decided = standing
            self._restate(stream, events, now, "it no longer stands")

    def _restate(self, stream: RunningStream, events: list[Event], now: float, lapse: str) -> None:
        ledger, lookout = self._ledgers[stream.name], self._lookouts[stream.name]
        events = events + ledger.restate(events, now, lapse)
        self._note(ledger, events)
        self.unsaved.add(stream.name)
        if events:
            lookout.note_change(events, now)
            self._catching_up.add(stream.name)
        self._show(stream)

    def _note(self, ledger: Ledger, logged: list[Event] | list[Action]) -> None:
        if logged:
            self._unlogged += logged
            self.unsaved.add(ledger.name)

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
        ledger = self._ledgers[name]
        if action.action == "silence":
            silence = Remark(now, action.by, action.note, action.until) if (action.until or 0.0) > now else None
            for output in [only] if only else stream.channels:
                ledger.silence(output, silence)
        if (alarms := ledger.act(action)) or action.action != "acknowledge":
            self._note(ledger, [action])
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
                stored = self._ledgers[name].stored
                unpublished = (stored.unpublished + events)[-_MOST_UNPUBLISHED:]
                write_alarms(self._db, name, structs.replace(stored, unpublished=unpublished))
        self._unlogged, self.unsaved = [], set()
        for name, events in fresh.items():
            stored = self._ledgers[name].stored
            stored.unpublished = (stored.unpublished + events)[-_MOST_UNPUBLISHED:]
            self._publish(self._ledgers[name], events)
            for event in events:
                tell = log.warning if SEVERITY[event.state] >= SEVERITY["warning"] else log.info
                line = f"%s: {event.state} (%s): %s"  # each state is a kind of line, which no other can crowd out
                tell(line, event.stream, event.name, event.reason)

    def _publish(self, ledger: Ledger, events: list[Event]) -> None:
        for event in events:
            self._outbox.put(f"{self._prefix}/{event.stream}/event", json.encode(event))
        if events:
            self._outbox.then(partial(self._confirm, ledger), set(events))

    def _confirm(self, ledger: Ledger, events: set[Event]) -> None:
        ledger.stored.unpublished = [event for event in ledger.stored.unpublished if event not in events]
        if self._ledgers.get(ledger.name) is ledger:
            self.unsaved.add(ledger.name)

    def _show(self, stream: RunningStream) -> None:
        """While the broker is away, only the last state of a retained message waits for it."""
        ledger, retained = self._ledgers[stream.name], self._retained[stream.name]
        for output, name in stream.channels.items():
            standing = structs.replace(ledger.standing(output), catching_up=stream.name in self._catching_up)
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
