"""Stays connected to one broker: paho on the asyncio loop, with acknowledgements left to the caller."""

import asyncio
import random
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import paho.mqtt.client as mqtt
from paho.mqtt.enums import MQTTProtocolVersion

from streamsde.config.service import BrokerConfig
from streamsde.daemon.clock import Clock
from streamsde.daemon.logs import log
from streamsde.daemon.mqtt.client import explain, new_client
from streamsde.daemon.mqtt.connection import Connection, Will
from streamsde.daemon.mqtt.copies import CopyFilter
from streamsde.daemon.mqtt.inbox import Inbox, Message
from streamsde.daemon.mqtt.outbox import Outbox
from streamsde.daemon.mqtt.subscriber import Subscription
from streamsde.daemon.mqtt.topics import captures, is_filter
from streamsde.daemon.threads import in_thread

_VERSIONS = {"auto": (mqtt.MQTTv5, mqtt.MQTTv311), "5": (mqtt.MQTTv5,), "3.1.1": (mqtt.MQTTv311,)}
_WILLS = (1, True), (0, True), (1, False), (0, False)  # QoS and retain, of which a broker may allow less
_PAUSES = 0.1, 5.0  # the first and the longest between attempts, in seconds
_STEADY = 10.0  # seconds after which a connection has proved itself
_BEAT = 0.2  # seconds


class Link:
    """`wake` is called on the loop whenever something has come or gone; the owner ends each turn with `send`."""

    def __init__(
        self, config: BrokerConfig, client_id: str, presence: str, clock: Clock, wake: Callable[[], None]
    ) -> None:
        new_client(mqtt.Client, config, mqtt.MQTTv311)  # a missing secret or certificate is a mistake in the config
        self._config, self._client_id, self._presence = config, client_id, presence
        self._clock, self._wake = clock, wake
        self.inbox, self.outbox = Inbox(), Outbox()
        self.on_connect: list[Callable[[bool], None]] = []  # told whether the broker resumed the session
        self.copies = CopyFilter(())
        self.connections = 0
        self.online = False
        self._wanted: set[Subscription] = set()
        self._unwanted: set[str] = set()
        self._patterns: set[str] = set()  # of both
        self._filters: list[str] = []  # those with wildcards
        self._failure = f"not yet connected to {config.address()}"
        self._connection: Connection | None = None
        self._socket: socket.socket | None = None
        self._greeted = self._writing = False
        self._pause: asyncio.TimerHandle | None = None  # of the reading
        self._loop = asyncio.get_running_loop()
        self._ended = asyncio.Event()
        self._lock = threading.RLock()
        self._beat = time.monotonic()

    @property
    def connected(self) -> bool:
        return self._greeted

    @property
    def live(self) -> bool:
        """Whether it is subscribed, and past what the broker had queued."""
        connection = self._connection
        return (
            self._greeted and connection is not None and not (connection.subscriber.busy or connection.backlog.draining)
        )

    @property
    def problem(self) -> str | None:
        if not (self._greeted and self._connection):
            return self._failure
        return self.outbox.refusals.problem or self.reception_problem

    @property
    def reception_problem(self) -> str | None:
        """Why messages may not be reaching us."""
        if self._greeted and self._connection:
            return next(iter(list(self._connection.subscriber.refused.values())), None)
        return self._failure

    @property
    def notices(self) -> list[str]:
        return self._connection.notices() if self._greeted and self._connection else []

    @property
    def wide(self) -> bool:
        """Whether the broker has agreed to send many messages ahead of their acknowledgements."""
        return self._connection is not None and self._connection.v5

    async def run(self) -> None:
        pause, brief, done = _PAUSES[0], 0, threading.Event()
        threading.Thread(target=self._stand_in, args=(done,), daemon=True).start()
        try:
            while True:
                began, before = time.monotonic(), self.connections
                cause, under_suspicion = await self._connect()
                if under_suspicion or (time.monotonic() - began > _STEADY and self.connections > before):
                    pause, brief = _PAUSES[0], 0
                brief = brief + 1 if self.connections > before else 0
                if brief >= 3 and not under_suspicion:
                    cause += f"; is another client using the id {self._client_id}?"
                verb = "lost the connection" if self.connections > before else "cannot connect"
                if self._failure != (failure := f"{verb} to {self._config.address()}: {cause}"):
                    log.warning("%s (it will keep trying)", failure)
                self._failure = failure
                await asyncio.sleep(pause * random.uniform(0.7, 1.0))
                pause = min(2 * pause, _PAUSES[1])
        finally:
            done.set()

    async def _connect(self) -> tuple[str, bool]:
        """Log in as fully as the broker allows. Gives why that failed or ended, and whether a trial may have."""
        for version in _VERSIONS[self._config.protocol]:
            for qos, retain in _WILLS:
                try:
                    connection = self._new_connection(version, Will(self._presence, qos, retain))
                    watched = await in_thread(connection.open)
                except Exception as error:
                    return explain(error), False
                await self._serve(connection, watched)
                if connection.try_another != "will":
                    break
            if connection.try_another != "version":
                break
        return connection.ended, connection.under_suspicion

    def _new_connection(self, version: MQTTProtocolVersion, will: Will) -> Connection:
        return Connection(self._config, version, self._client_id, will, self.inbox, self.outbox, self._clock)

    async def _serve(self, connection: Connection, watched: socket.socket) -> None:
        """Until the connection has ended."""
        self.inbox.overflowed = False
        self._connection, self._socket = connection, watched
        self._ended.clear()
        self._loop.add_reader(watched, self._receive)
        try:
            self.send()
            await self._ended.wait()
        finally:
            with self._lock:
                self._connection, self._greeted, self._writing, self.online = None, False, False, False
                if self._pause:
                    self._pause.cancel()
                    self._pause = None
                self._loop.remove_reader(watched)
                self._loop.remove_writer(watched)
                with suppress(OSError):
                    watched.shutdown(socket.SHUT_RDWR)
                watched.close()
                if own := connection.wire.socket():
                    own.close()
                self.outbox.take_back()

    def _receive(self) -> None:
        if connection := self._connection:
            with self._lock:
                connection.receive()
                if connection.accepted and not self._greeted:
                    self._greet(connection)
                self.outbox.keep_promises()
        self._wake()

    def pause(self, seconds: float) -> bool:
        """Let messages gather in the socket, and then wake. False if the broker's answers are needed meanwhile."""
        if not (self._connection and self._socket and self.outbox.empty):
            return False
        if not self._pause:
            self._loop.remove_reader(self._socket)
            self._pause = self._loop.call_later(seconds, self._resume, self._socket)
        return True

    def _resume(self, watched: socket.socket) -> None:
        self._pause = None
        self._loop.add_reader(watched.fileno(), self._receive)  # for a socket, asyncio would format its addresses
        self._receive()

    def _greet(self, connection: Connection) -> None:
        self._greeted, self._failure = True, f"lost the connection to {self._config.address()}"
        self.connections += 1
        version = "5" if connection.v5 else "3.1.1"
        log.info("connected to %s as %s, with MQTT %s", self._config.address(), self._client_id, version)
        connection.subscriber.change(self._wanted, self._unwanted if connection.resumed else ())
        for listener in self.on_connect:
            listener(connection.resumed)

    def beat(self) -> None:
        """Call this several times a second."""
        self._beat = time.monotonic()
        self.inbox.live_rate.note(self.inbox.count, self.live)
        if connection := self._connection:
            if again := self.outbox.refusals.review():
                with self._lock:
                    connection.subscriber.change((each for each in self._wanted if each.pattern in again), ())
            self._receive()  # TLS may hold bytes that the socket does not show
            with self._lock:
                connection.keep_alive()

    def _stand_in(self, done: threading.Event) -> None:
        """While the loop is held up, as by a compiler or a slow disk, stamp arrivals and keep the connection."""
        while not done.wait(_BEAT):
            with self._lock:
                if (connection := self._connection) and time.monotonic() - self._beat > 2 * _BEAT:
                    connection.receive()
                    connection.keep_alive()
                    with suppress(OSError):
                        connection.wire.flush()

    def take(self) -> deque[Message]:
        with self._lock:
            return self.inbox.take()

    def acknowledge(self, packets: list[tuple[int, int]]) -> None:
        """Takes each message's connection and packet id. Those from an earlier connection come again."""
        with self._lock:
            if (connection := self._connection) and not connection.ended:
                for number, packet in packets:
                    if packet and number == connection.number:
                        connection.wire.acknowledge(packet)

    def send(self, caught_up: bool = False) -> None:
        """`caught_up` says that every message taken has been acknowledged."""
        if not (connection := self._connection) or not self._socket:
            return
        with self._lock:
            if caught_up and not self.inbox.messages and not connection.ended:
                if self.inbox.overflowed:
                    self.reconnect("to receive again what there was no room for")
                elif connection.backlog.draining:
                    connection.probe_backlog()
            connection.send()
            self.outbox.keep_promises()
            if connection.ended:
                self._ended.set()
            elif self._writing != bool(connection.wire.unsent):
                self._writing = not self._writing
                if self._writing:
                    self._loop.add_writer(self._socket, self._wake)
                else:
                    self._loop.remove_writer(self._socket)

    def subscribe(self, wanted: set[Subscription], earlier: set[str], renew: bool = True) -> None:
        """Make these the subscriptions. The session may still hold `earlier` ones.

        With `renew`, those that stand are asked for again, which brings their retained messages.
        """
        patterns = {each.pattern for each in wanted}
        with self._lock:
            if self._greeted and self._connection:
                dropped = {each.pattern for each in self._wanted} - patterns
                self._connection.subscriber.change(wanted if renew else wanted - self._wanted, dropped)
            self._wanted, self._unwanted, self.copies = wanted, earlier - patterns, CopyFilter(patterns)
            self._patterns = patterns | earlier
            self._filters = list(filter(is_filter, self._patterns))

    def has_subscribed_to(self, topic: str) -> bool:
        """Whether a topic matches a subscription, or one that the session may still hold."""
        return topic in self._patterns or any(captures(pattern, topic) is not None for pattern in self._filters)

    def expect_backlog(self) -> None:
        """Acknowledgements were held up, so the broker may have queued messages."""
        if self._connection and self._connection.accepted:
            self._connection.expect_backlog()

    def announce(self, online: bool) -> None:
        self.online = online
        self.outbox.put(self._presence, b"online" if online else b"offline", retain=True)

    def reconnect(self, why: str) -> None:
        with self._lock:
            if self._connection:
                self._connection.close(f"it was closed {why}")
                self._ended.set()

    def leave(self) -> None:
        """Say goodbye if all is delivered; if not, the broker's will says `offline` in our place."""
        if self.outbox.empty:
            self.reconnect("to stop")
