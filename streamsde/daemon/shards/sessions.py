"""Passing the broker's queues from old shards to new ones, which MQTT cannot do by itself.

The new sessions subscribe before the old ones are read to their end. So each reading is in one or the other, and one
that is in both is counted as late or a duplicate the second time.
"""

import asyncio
import sqlite3
import time
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from streamsde.config.file import Config
from streamsde.daemon.clock import Clock
from streamsde.daemon.core import Daemon
from streamsde.daemon.mqtt.client import PATIENCE, connected_client
from streamsde.daemon.mqtt.link import Link
from streamsde.daemon.mqtt.listen import listen
from streamsde.daemon.names import presence_topic, publishing_id
from streamsde.daemon.shards.placement import placed
from streamsde.daemon.subscriptions import subscriptions
from streamsde.errors import StreamsdeError
from streamsde.ingest.payload import Payload
from streamsde.store.shards import Shard
from streamsde.web.board import Board

_QUIET = 0.5  # seconds in which a broker sends what it has retained


async def hand_over(
    config: Config, old: Mapping[Shard, sqlite3.Connection], before: Mapping[Shard, str], after: Mapping[Shard, str]
) -> None:
    """Store what is queued for the client ids `before`, and leave the broker queueing for those `after`."""
    try:
        _check_stopped(config, before)
        for name in after.values():
            connected_client(config.broker, name).disconnect()  # ends what a failed attempt left
    except StreamsdeError as error:
        raise StreamsdeError(f"{error}. No stream was moved; --offline moves them without the broker") from error
    daemons = [_storing(config, shard, old[shard], name) for shard, name in before.items()]
    tasks = [asyncio.create_task(daemon.source.run()) for daemon in daemons]
    try:
        await _drain(daemons)
        links = [_subscribing(config, shard, name) for shard, name in after.items()]
        tasks += [asyncio.create_task(link.run()) for link in links]
        await _until_live(links, daemons)
        await _drain(daemons)
        for link in (*links, *(daemon.source for daemon in daemons)):
            link.reconnect("to stop")
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


def _check_stopped(config: Config, names: Mapping[Shard, str]) -> None:
    """These may be copies of folders in which shards still run."""
    heard: list[Payload] = []
    began: list[float] = []

    def go_on() -> bool:
        began.append(time.monotonic())
        return began[-1] - began[0] < _QUIET

    if topics := [presence_topic(config, name) for name in names.values()]:
        listen(config.publish.broker or config.broker, topics, heard.append, go_on)
    if running := [payload.topic for payload in heard if payload.data == b"online"]:
        raise StreamsdeError(f"{running[0]} says `online`, so a daemon runs with this state somewhere; stop it")


def _storing(config: Config, shard: Shard, db: sqlite3.Connection, name: str) -> Daemon:
    """A daemon whose models never start. The new shards learn what it stores."""
    config = placed(config, shard)
    daemon = Daemon(replace(config, broker=replace(config.broker, client_id=name)), db, Board(), shard)
    daemon.configure(config)
    return daemon


def _subscribing(config: Config, shard: Shard, name: str) -> Link:
    """It acknowledges nothing, so the broker keeps all for the shard."""
    link = Link(config.broker, name, presence_topic(config, name), Clock(), lambda: None)
    link.subscribe(subscriptions(config, shard), set())
    return link


async def _drain(daemons: list[Daemon]) -> None:
    """A link gives up waiting for the end of a long queue, so it is asked again until it finds the end at once."""
    while True:
        began = time.monotonic()
        for daemon in daemons:
            daemon.source.expect_backlog()
        await _until_live([daemon.source for daemon in daemons], daemons)
        if time.monotonic() - began < PATIENCE:
            return


async def _until_live(links: list[Link], daemons: Iterable[Daemon]) -> None:
    deadline = time.monotonic() + PATIENCE
    while True:
        for link in links:
            link.beat()
            link.send()
        for daemon in daemons:
            daemon.receiver.hurry()
            daemon.turn()
            if daemon.crashed.done():
                daemon.crashed.result()
            if daemon.receiver.disk_problem:
                raise StreamsdeError(f"{daemon.receiver.disk_problem}. No stream was moved")
        if all(link.live for link in links):
            return
        if all(link.connected for link in links):
            deadline = time.monotonic() + PATIENCE
        elif time.monotonic() > deadline:
            raise StreamsdeError(f"{next(link.problem for link in links if not link.connected)}. No stream was moved")
        await asyncio.sleep(0.005)


def retire(config: Config, name: str) -> None:
    """End an old shard's sessions, and withdraw its retained `offline`."""
    sink = config.publish.broker
    if sink:
        connected_client(config.broker, name).disconnect()
    client = connected_client(sink or config.broker, publishing_id(config, name))
    sent, deadline = client.publish(presence_topic(config, name), b"", qos=1, retain=True), time.monotonic() + PATIENCE
    while not (sent.is_published() or time.monotonic() > deadline or client.loop(0.1)):
        pass
    client.disconnect()
