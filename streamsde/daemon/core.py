"""The daemon's parts, joined: what it does when something comes, and what it does by the clock."""

import asyncio
import math
import sqlite3
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import msgspec

from streamsde.config.file import Config
from streamsde.daemon.alarms.fellows import Fellows
from streamsde.daemon.alarms.manager import AlarmManager
from streamsde.daemon.clock import Clock
from streamsde.daemon.home_assistant import Announcer
from streamsde.daemon.logs import log
from streamsde.daemon.losses import Losses
from streamsde.daemon.mqtt.backlog import LiveRate
from streamsde.daemon.mqtt.link import Link
from streamsde.daemon.names import presence_topic, publishing_id
from streamsde.daemon.publisher import Publisher
from streamsde.daemon.receiver import Receiver
from streamsde.daemon.reporter import Reporter
from streamsde.daemon.statuses import Statuses
from streamsde.daemon.streams.commands import obey
from streamsde.daemon.streams.finder import StreamFinder
from streamsde.daemon.streams.imports import Imports
from streamsde.daemon.streams.questions import Questions
from streamsde.daemon.streams.registry import StreamRegistry
from streamsde.daemon.streams.renames import carry_over_renamed
from streamsde.daemon.streams.routing import Router
from streamsde.daemon.streams.running import RunningStream
from streamsde.daemon.streams.scheduler import Scheduler
from streamsde.daemon.streams.upkeep import Upkeep
from streamsde.daemon.streams.warm_start import WarmStarts
from streamsde.daemon.subscriptions import Subscriptions, subscriptions
from streamsde.daemon.systemd import notify
from streamsde.engine.questions import Question
from streamsde.errors import StreamsdeError
from streamsde.plurals import counted
from streamsde.store.alarms import Alarm
from streamsde.store.database import client_id, get_meta
from streamsde.store.forgetting import erase
from streamsde.store.high_water import HighWater
from streamsde.store.history.events import Action
from streamsde.store.journal import Journal
from streamsde.store.requests import Requests
from streamsde.store.shards import WHOLE, Shard
from streamsde.store.status_file import Report, read_report
from streamsde.web.board import Board

TICK = 0.1  # seconds
_SLICE = 0.005  # seconds of learning between looks at the network
_MANY = 200  # streams; beyond them, an arrival may be stamped up to a slice late


class Daemon:
    def __init__(self, config: Config, db: sqlite3.Connection, board: Board, shard: Shard = WHOLE) -> None:
        self.config, self._board, self._loop = config, board, asyncio.get_running_loop()
        self.crashed: asyncio.Future[None] = self._loop.create_future()
        self.clock, self.journal = Clock(), Journal(db)
        self.counters: Counter[str] = Counter(messages=0, redeliveries=0, entries_skipped=0, model_errors=0)
        name = config.broker.client_id or client_id(db, config.state.dir)
        self.journal.high_water = HighWater(config.state.dir, get_meta(db, "client"))
        presence = presence_topic(config, name)
        self.source = self.sink = Link(config.broker, name, presence, self.clock, self.turn)
        if second := config.publish.broker:
            self.sink = Link(second, publishing_id(config, name), presence, self.clock, self.turn)
        self.links = list(dict.fromkeys((self.source, self.sink)))
        earlier = Report(0.0, False, None, {}, [])
        with suppress(StreamsdeError):
            earlier = read_report(config.state.dir)
        self.source.inbox.live_rate = LiveRate(earlier.message_rate)
        self._subscriptions = Subscriptions(self.source, db)
        self._losses = Losses(self.journal, self.counters, earlier.written)
        self.statuses = Statuses(config.publish.prefix, self.sink.outbox, board, earlier.streams, self._losses.notices)
        self.publisher = Publisher(config.publish, self.sink.outbox, board)
        self.scheduler = Scheduler(db, config.state.dir / "reset", self.publisher, self.counters, self.turn)
        router = Router(config.publish.prefix)
        self.registry = StreamRegistry(self.journal, router, shard, self._on_start, self._on_retire)
        self.finder = StreamFinder(self.registry, self.journal.unclaimed_readings, self.journal.unclaimed_inputs)
        self.upkeep = Upkeep(config.state, self.journal, self.registry.streams)
        self._imports, self._warm_starts = Imports(self.journal, self.registry.streams), WarmStarts(self.registry)
        self.scheduler.warm_start = self._warm_starts.work_for
        self.receiver = Receiver(
            self.source, self.journal, router, self.finder, self.counters, self._on_stored, config.state.commit_wait
        )
        self.alarms = AlarmManager(db, config.publish.prefix, self.sink.outbox, board, self.registry.streams)
        self._fellows = Fellows(self.registry)
        self.scheduler.on_events = lambda one, runner, news: self.alarms.take_events(
            one, runner, news, self.clock.now()
        )
        self.sink.on_connect.append(lambda _: self.alarms.publish_again())
        if config.broker.commands:
            self.receiver.handlers[f"{config.publish.prefix}/+/command"] = partial(
                obey, self.registry.streams, self.act
            )
        self.source.on_connect.append(self._on_connect)
        self.sink.on_connect.append(lambda _: self.statuses.publish_again())
        self._announcer = Announcer(config, presence, self.sink.outbox, board, self.registry.streams, db)
        self.sink.on_connect.append(lambda _: self._announcer.announce_again())
        if config.home_assistant.enabled and self.sink is self.source:
            self.receiver.handlers[self._announcer.birth_topic] = self._announcer.hear_birth
        self.requests = Requests(config.state.dir)
        self.requests.handlers["status"] = self.report
        self.requests.handlers["act"] = lambda action: self.act(msgspec.convert(action, Action))
        self.requests.handlers["forget"] = self.forget
        board.ask = ask = Questions(self.registry.streams, self.scheduler, lambda: self.clock.now()).answer
        self.requests.handlers["forecast"] = lambda question: ask(msgspec.convert(question, Question))
        self._reporter = Reporter(config.state.dir, self.report)
        self.scheduler.on_return = self._look_after
        self._sweep_began = self._watchdog_due = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._unswept: list[RunningStream] = []
        self._looked: dict[str, float] = {}
        self._waiting: set[RunningStream] = set()  # streams that may hold readings back for an input

    def configure(self, config: Config) -> None:
        """Take up a config's streams and discovery."""
        self._subscriptions.replace(subscriptions(config, self.registry.shard, self.receiver.handlers))
        if self.journal.must_commit:
            self.receiver.commit()
        carry_over_renamed(self.journal, config, self.registry.shard)
        self.alarms.follow_store(self.journal.logs)
        self.config = config
        self.registry.configure(config)
        self.finder.start_over()
        self.receiver.unmatched.clear()
        for stream in self.registry.streams.values():
            self._subscriptions.note(stream)
        if self.sink.outbox.refusals.problem:  # the operator may have mended the broker
            self.sink.outbox.refusals.forget()
            self.statuses.publish_again()
            self.alarms.publish_again()
            self._announcer.announce_again()

    def forget(self, streams: list[str]) -> None:
        """Remove these with all that is stored of them. One that the config names starts afresh."""
        self.receiver.commit()
        try:
            self.registry.retire(*streams)
            self._store_alarms()
            erase(self.config.state.dir, self.journal, self._losses.notices, streams)
            self.alarms.follow_store(self.journal.logs)
            log.info("forgot %s", ", ".join(streams))
        finally:
            self.registry.configure(self.config)
            self.finder.start_over()

    def _on_connect(self, resumed: bool) -> None:
        if not resumed:
            self.journal.forget_receipts()
        self._losses.reconnect(self.registry.streams.values(), resumed, self.clock.now())

    def _on_start(self, stream: RunningStream) -> None:
        self.statuses.add(stream, self.clock.now())
        self._imports.welcome(stream, self.clock.now())
        self.alarms.add(stream, self.clock.now())
        self.scheduler.add(stream)
        self._subscriptions.note(stream)
        if stream.log.context.held or any(source.wait for source in stream.config.inputs.values()):
            self._waiting.add(stream)

    def _on_retire(self) -> None:
        self._waiting = {stream for stream in self._waiting if not stream.retired}
        self.statuses.keep_only(self.registry.streams.values())
        self.alarms.end_retired(self.clock.now())

    def _on_stored(self, name: str) -> None:
        if stream := self.registry.streams.get(name):
            self.scheduler.add(stream)

    def turn(self) -> None:
        """Do what can be done now. It is called whenever anything has happened."""
        if self.crashed.done():
            return
        try:
            delay = self.receiver.store()
            self.scheduler.run(_SLICE)
            self._store_alarms()
            for link in self.links:
                if not link.online and link.live and self._ready():
                    link.announce(online=True)
                link.send(caught_up=not self.receiver.unacknowledged)
            if self.scheduler.busy:
                self._turn_in(0.0)
            elif delay and not (self._is_crowded(delay) and self.source.pause(_SLICE)):
                self._turn_in(delay)
        except Exception as error:
            self.crashed.set_exception(error)

    def _is_crowded(self, delay: float) -> bool:
        """Whether waking for each message would cost much, while they all wait for their commit anyway."""
        return delay > _SLICE and len(self.registry.streams) > _MANY and not self.receiver.disk_problem

    def _store_alarms(self) -> None:
        if self.alarms.unsaved and not self.receiver.disk_problem:
            self.receiver.write(self.alarms.store)

    def act(self, action: Action) -> list[Alarm]:
        """Acknowledge, silence or note. Gives the standing alarms that it concerns."""
        alarms = self.alarms.act(action, self.clock.now())
        self._store_alarms()
        return alarms

    def _ready(self) -> bool:
        return self.receiver.accepting and self.source.live and self.scheduler.costs is not None

    def _turn_in(self, delay: float) -> None:
        when = self._loop.time() + delay
        if self._timer and self._timer.when() <= when:
            return
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_at(when, self._timed_turn)

    def _timed_turn(self) -> None:
        self._timer = None
        self.turn()

    def tick(self) -> None:
        """All that is done by the clock."""
        now = time.monotonic()
        for link in self.links:
            link.beat()
        if not self.receiver.disk_problem:
            for stream in self._waiting if self.source.live else ():
                stream.intake.release(self._journaled_until())
            if not self.journal.pending.entries:
                self.receiver.write(self.upkeep.tidy)
                self.receiver.write(partial(self._imports.work, self.clock.now()))
            if self._subscriptions.missing:
                self.receiver.write(self._subscriptions.add_missing)
            if self._losses.notices.unsaved:
                self.receiver.write(self._losses.notices.save)
        self._losses.tick(self.source.connected, self.clock.now())
        self.requests.answer()
        if not self.sink.outbox.full:
            self.publisher.release(now)
        self._sweep(now)
        self._fellows.compare(self.clock.now())
        self._announcer.tick(now, self.receiver.write)
        if now >= self._watchdog_due:
            self._watchdog_due = now + 1.0
            state = self.problem or f"forecasting {counted(len(self.registry.streams), 'stream')}"
            notify("WATCHDOG=1", f"STATUS={state}")
        self._board.daemon(self.source.connected, self.problem, self._totals(), self.notices)
        self._reporter.tick(now)
        self.turn()

    @property
    def problem(self) -> str | None:
        parts = self.source, self.sink, self._losses, self.finder
        own = self.receiver.disk_problem or next((part.problem for part in parts if part.problem), None)
        return "; ".join(filter(None, (own, self._board.delivery_problem))) or None

    @property
    def notices(self) -> list[str]:
        """What an operator should know, though the daemon works."""
        notices = [notice for link in self.links for notice in link.notices] + self._losses.notices.listed
        return [*dict.fromkeys(notices), *filter(None, [self.receiver.unmatched.notice, self._warm_starts.notice])]

    def _sweep(self, now: float) -> None:
        """Look at every stream's status once a second, or less often if there are very many."""
        streams = self.registry.streams
        period = min(max(len(streams) / 600, 1.0), 3.0) if len(streams) > 20 else 0.5
        if not self._unswept and now - self._sweep_began >= period - TICK / 2:
            self._unswept, self._sweep_began = list(streams.values()), now
        self.statuses.disk_problem = self.receiver.disk_problem
        self.statuses.reception_problem = self.source.reception_problem
        self.statuses.unmatched = self.receiver.unmatched.notice
        obstacle = self.receiver.disk_problem or self.source.reception_problem or ""
        self.alarms.reception.follow(obstacle, self.source.live and not obstacle, self.clock.now())
        left = len(streams) * max(0.0, 1 - (now - self._sweep_began + TICK) / period)
        deadline = time.monotonic() + TICK / 4  # an overloaded daemon keeps most of its time for readings
        while len(self._unswept) > left and time.monotonic() < deadline:
            if not (stream := self._unswept.pop()).retired:
                self.look_at(stream, routine=True)

    def _look_after(self, stream: RunningStream) -> None:
        """A slow stream is nearly always in a thread, so it is looked at when it comes back."""
        if time.monotonic() - self._looked.get(stream.name, -math.inf) > 0.5:
            self._looked[stream.name] = time.monotonic()
            self.look_at(stream)

    def look_at(self, stream: RunningStream, routine: bool = False) -> None:
        listening = self._silence_is_real()
        now = self._journaled_until() if listening else self.clock.now()
        if listening and stream.intake.outages:
            self._losses.look_at(stream, now)
        self.statuses.refresh(stream, now, self.sink.connected, routine)
        self.alarms.look_at(stream, now, listening)
        if listening:
            stream.review(now)
            if stream.config.on_change:
                stream.take_silence(now)

    def _silence_is_real(self) -> bool:
        return self._ready() and not (self.source.reception_problem or self.receiver.disk_problem)

    def _journaled_until(self) -> float:
        """Now, or the arrival of the first message that waits for a commit. Silence is known only up to then."""
        waiting = self.source.inbox.messages
        return waiting[0].arrival if waiting else self.clock.now()

    def _totals(self) -> dict[str, int]:
        return {
            **self.counters,
            "messages_shed": self.source.inbox.shed,
            "messages_refused": sum(link.outbox.refusals.count for link in self.links),
            "predictions": self.publisher.published,
            "connections": self.source.connections,
        }

    def report(self) -> Report:
        return Report(
            written=time.time(),
            connected=self.source.connected,
            problem=self.problem,
            counters=self._totals(),
            streams=list(self.statuses.latest.values()),
            notices=self.notices,
            alarms=self.alarms.alarms,
            silences=self.alarms.silences,
            message_rate=self.source.inbox.live_rate.usual,
        )

    async def finish(self) -> None:
        """Store what has come, publish what there is time for, say `offline`, and save."""
        self.receiver.hurry()
        self.turn()
        self.receiver.accepting = False
        await self._until(lambda: self.scheduler.idle or self.scheduler.costs is None, 2.0)
        self.scheduler.costs = None
        self.publisher.release(math.inf)
        for stream in self.registry.streams.values():
            self.statuses.refresh(stream, self.clock.now(), self.sink.connected)
        for link in self.links:
            link.announce(online=False)
        await self._until(lambda: all(link.outbox.empty or not link.connected for link in self.links), 2.0)
        for link in self.links:
            link.leave()
        for stream in self.registry.streams.values():
            if stream.in_thread:
                stream.retire()  # what it brings back is made again at the next start
        self._reporter.write()
        self.receiver.write(lambda: self.upkeep.finish(4.0))

    async def _until(self, condition: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while True:
            self.turn()
            if self.crashed.done():
                self.crashed.result()
            if condition() or time.monotonic() > deadline:
                return
            await asyncio.sleep(0.005)
