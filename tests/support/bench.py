"""A whole daemon with no socket: the test plays the broker and the clock, and may pull the plug at any moment."""

import asyncio
import csv
import io
import json
import tomllib
from collections import defaultdict
from unittest.mock import patch

from streamsde.config.file import config_from_table
from streamsde.daemon.core import Daemon
from streamsde.daemon.mqtt.inbox import Message
from streamsde.daemon.mqtt.link import Link
from streamsde.store.history import History
from streamsde.store.history.received import received_table
from streamsde.store.history.spelling import as_csv
from streamsde.store.history.tables import readings_table
from streamsde.store.migration.folder import open_for_writing
from streamsde.web.board import Board

T0 = 1_767_000_000.0


class Unplugged(Link):
    connected = live = True
    problem = reception_problem = None

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.heard, self.acknowledged, self.listening = defaultdict(list), [], True

    def acknowledge(self, packets):
        self.acknowledged += [packet for _, packet in packets]

    def send(self, caught_up=False):
        while self.listening and self.outbox.waiting:
            topic, payload, *_ = self.outbox.waiting.popleft()
            self.heard[topic].append(payload)
            self.outbox.delivered += 1
        self.outbox.keep_promises()


class Bench:
    """`heard` lasts across restarts, as a consumer's record would. It needs a running event loop."""

    def __init__(self, folder):
        self.folder, self.state = folder, folder / "state"
        self.now, self.packet = T0, 0
        self.heard, self.daemon = defaultdict(list), None

    def start(self, toml=None):
        self.config = config_from_table(tomllib.loads(toml), self.folder) if toml else self.config
        self.state.mkdir(parents=True, exist_ok=True)
        self.db, self.board = open_for_writing(self.state), Board()
        with patch("streamsde.daemon.core.Link", Unplugged):
            self.daemon = Daemon(self.config, self.db, self.board)
        self.link = self.daemon.source
        self.link.heard = self.heard
        self.daemon.clock.now = lambda: self.now
        self.daemon.scheduler.costs = {}
        self.daemon.configure(self.config)
        return self

    def reload(self, toml):
        self.config = config_from_table(tomllib.loads(toml), self.folder)
        self.daemon.configure(self.config)

    def crash(self):
        if self.daemon:
            self.daemon.crashed.cancel()
            self.db.close()
        self.daemon = None

    async def stop(self):
        await self.daemon.finish()
        self.crash()

    def put(self, topic, content, after=1.0, **how):
        """Let a message arrive some seconds after the last one."""
        self.now += after
        self.packet = self.packet % 65_535 + 1
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.link.inbox.put(Message(topic, data, self.now, **{"packet": self.packet} | how))

    def send(self, topic, content, after=1.0, **how):
        """And have it stored."""
        self.put(topic, content, after, **how)
        self.turn()

    def turn(self):
        self.daemon.receiver.hurry()
        self.daemon.turn()
        if self.daemon.crashed.done():
            self.daemon.crashed.result()

    async def settle(self):
        """Run until there is nothing to do, and publish every status."""
        for _ in range(2):
            self.daemon.tick()
            self.turn()
            while not self.daemon.scheduler.idle and not self.link.outbox.full:
                await asyncio.sleep(0.001)
                self.turn()
            for stream in self.daemon.registry.streams.values():
                self.daemon.look_at(stream)
            self.turn()

    async def snapshot(self):
        await self.settle()
        assert self.daemon.upkeep.snapshot(self.daemon.registry.streams.values())

    async def predictions(self, name):
        """As a consumer has them that drops repeats, which must be exact."""
        await self.settle()
        return without_repeats(self.heard[f"streamsde/{name}/prediction"])

    async def status(self, name):
        await self.settle()
        return json.loads(self.heard[f"streamsde/{name}/status"][-1])

    async def counts(self, name):
        """Those that are not zero, with outliers among the learned."""
        counts = (await self.status(name))["counts"]
        assert counts.pop("received") == sum(counts.values())
        counts["learned"] += counts.pop("outlier")
        return {fate: count for fate, count in counts.items() if count}

    def export(self, name, as_received=False):
        return exported(self.state, name, as_received)


def without_repeats(payloads):
    by_seq = {}
    for message in map(json.loads, payloads):
        assert by_seq.setdefault(message["seq"], message) == message
    return list(by_seq.values())


def export_text(state, name, as_received=False):
    return "".join(as_csv((received_table if as_received else readings_table)(History(state), name)))


def exported(state, name, as_received=False):
    return list(csv.DictReader(io.StringIO(export_text(state, name, as_received))))
