"""One connection to a broker, from its login to its end. Its callbacks only take notes, so any thread may drive it."""

import math
import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any, Literal, NamedTuple

import paho.mqtt.client as mqtt
from paho.mqtt.enums import MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from streamsde.config.service import BrokerConfig
from streamsde.daemon.clock import Clock
from streamsde.daemon.mqtt.backlog import Backlog
from streamsde.daemon.mqtt.client import PATIENCE, explain, new_client, no_answer, refusal
from streamsde.daemon.mqtt.inbox import Inbox, Message, OversizedMessage
from streamsde.daemon.mqtt.outbox import Outbox, Outgoing
from streamsde.daemon.mqtt.refusals import Trial
from streamsde.daemon.mqtt.subscriber import Subscriber
from streamsde.daemon.mqtt.wire import NOT_MQTT, Wire
from streamsde.durations import format_duration

_RECEIVE_MAXIMUM = 16_000  # messages that an MQTT 5 broker may send ahead of our acknowledgements
_SEND_MAXIMUM = 1000
_MOST_UNSENT = 1 << 20  # bytes
_REACTION = 2.0  # seconds within which a broker closes the connection over a message that it refuses
_numbers = count(1)
_QUICKACK = getattr(socket, "TCP_QUICKACK", 0)


class Will(NamedTuple):
    topic: str
    qos: int
    retain: bool


class Connection:
    def __init__(
        self,
        config: BrokerConfig,
        version: MQTTProtocolVersion,
        client_id: str,
        will: Will,
        inbox: Inbox,
        outbox: Outbox,
        clock: Clock,
    ) -> None:
        self._config, self._will, self._inbox, self._outbox, self._clock = config, will, inbox, outbox, clock
        self.number = next(_numbers)
        self.v5 = version == mqtt.MQTTv5
        self.accepted = self.resumed = False
        self.ended = ""  # why
        self.try_another: Literal["version", "will"] | None = None  # if that may be why the login failed
        self.under_suspicion = False  # the broker may have closed it over something that we sent
        self.backlog = Backlog(False, 0, 0.0)
        self._session_expiry = float(config.session_expiry)
        self._window, self._highest_qos, self._may_retain = _SEND_MAXIMUM, will.qos, will.retain
        self._owes_tcp_ack, self._keepalive = False, float(config.keepalive)
        self._pings: deque[Callable[[], None]] = deque()  # what to do at each one's answer
        self._trial: Trial | None = None
        self._published = -math.inf  # when we last did
        session = {} if self.v5 else {"clean_session": False}
        self.wire = wire = new_client(Wire, config, version, client_id, **session)
        self.subscriber = Subscriber(wire, outbox.refusals)
        wire.on_connect, wire.on_disconnect = self._on_connect, self._on_disconnect
        wire.on_incoming, wire.on_delivered = self._on_incoming, self._on_delivered
        wire.on_pong = lambda: self._pings.popleft()() if self._pings else None

    def open(self) -> socket.socket:
        """Blocks until the login is on its way. Gives a socket of the caller's own to watch, and to close."""
        address = self._config.address()
        session: dict[str, Any] = {}
        if self.v5:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval = int(self._config.session_expiry)
            properties.ReceiveMaximum = _RECEIVE_MAXIMUM
            session = {"clean_start": False, "properties": properties}
        self.wire.will_set(self._will.topic, b"offline", self._will.qos, self._will.retain)
        self.wire.connect(address.host, address.port, int(self._config.keepalive), **session)
        self._heard = self._pinged = time.monotonic()
        self._socket = socket.socket(fileno=socket.dup(self.wire.socket().fileno()))  # type: ignore[union-attr]
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self._socket

    def notices(self) -> list[str]:
        """Where the broker gives less than was asked."""
        notices = []
        if (granted := self._session_expiry) < int(self._config.session_expiry):
            notices.append(
                f"the broker keeps the daemon's session for only {format_duration(granted)}, not "
                f"{format_duration(self._config.session_expiry)}; after a longer stop, what it had queued is gone"
            )
        if not self._may_retain:
            notices.append("the broker retains no messages, so a new subscriber gets a status only when it changes")
        if not self._highest_qos or self.subscriber.only_qos_0:
            notices.append("the broker allows only QoS 0, so what is lost on the way is not sent again")
        return notices

    def receive(self) -> None:
        try:
            if not self.ended and self.wire.receive():
                self._owes_tcp_ack, self._heard = True, time.monotonic()
        except Exception as error:  # paho raises all sorts at bytes that are not MQTT
            self._lose(explain(error))

    def keep_alive(self) -> None:
        """A half-open connection shows itself only by silence after a ping."""
        now = time.monotonic()
        if self._pinged >= self._heard and now - self._pinged > (self._keepalive if self.accepted else PATIENCE):
            self._lose("it has stopped answering", closed=False)
        elif self.accepted and self._heard > self._pinged and now - self._pinged > self._keepalive / 2:
            self._pinged = now
            self._ping(lambda: None)

    def expect_backlog(self) -> None:
        self.backlog = Backlog(True, self._inbox.count, self._inbox.live_rate.usual)

    def probe_backlog(self) -> None:
        """For when every message has been acknowledged."""
        if (backlog := self.backlog).ping_due and not self.subscriber.busy:
            backlog.note_ping()
            self._ping(lambda: backlog.note_answer(self._inbox.count))

    def _ping(self, on_answer: Callable[[], None]) -> None:
        self._pings.append(on_answer)
        self.wire.ping()

    def send(self) -> None:
        """Pass on as much of the outbox as the broker will take."""
        if self.ended:
            return
        if self.accepted and not self._trial:
            if self.subscriber.busy:
                self.subscriber.send(self._outbox.largest_packet)
            if self._outbox.waiting and not (self.subscriber.busy and self._outbox.refusals.cautious):
                self._publish()
        try:
            if self.wire.unsent or self.wire.want_write():
                self.wire.flush()
            elif self._owes_tcp_ack and _QUICKACK:  # or a broker that uses Nagle's algorithm holds its next packet
                self._socket.setsockopt(socket.IPPROTO_TCP, _QUICKACK, 1)
            self._owes_tcp_ack = False
        except OSError as error:
            self._lose(explain(error))

    def _publish(self) -> None:
        wire, outbox, refusals = self.wire, self._outbox, self._outbox.refusals
        waiting, flying, restricted = outbox.waiting, outbox.flying, outbox.is_restricted
        self._published = time.monotonic()
        while waiting and len(flying) < self._window and len(wire.unsent) < _MOST_UNSENT:
            topic, payload, qos, retain = message = waiting.popleft()
            if restricted and not outbox.may_send(topic, payload):
                outbox.set_aside(message)
            elif refusals.cautious and not refusals.has_passed(topic, len(payload)):
                if flying:
                    waiting.appendleft(message)
                else:
                    self._put_on_trial(message)
                return
            elif packet := wire.put(topic, payload, qos and self._highest_qos, retain and self._may_retain):
                flying[packet] = message
            else:
                outbox.delivered += 1

    def _put_on_trial(self, message: Outgoing) -> None:
        topic, payload, qos, retain = message
        packet = self.wire.put(topic, payload, qos and self._highest_qos, retain and self._may_retain)
        self._trial, self._outbox.flying[packet] = Trial(topic, len(payload)), message
        if not packet:  # at QoS 0, the answer to a ping shows that it has passed
            self._ping(lambda: self._on_delivered(0, 0))

    def close(self, reason: str) -> None:
        """Leave in good order, so that the broker does not publish the will."""
        if not self.ended:
            self.ended = reason
            with suppress(OSError):
                self.wire.flush()
                self.wire.disconnect()

    def _lose(self, cause: str, closed: bool = True) -> None:
        if self.ended:
            return
        self.ended = cause if self.accepted or cause.startswith("TLS") else no_answer(self._config)
        if not self.accepted:  # MQTT 3.1.1 has no way to say what it dislikes in a will
            self.try_another = "version" if self.v5 else "will" if closed else None
        elif closed:
            self._find_blame()

    def _find_blame(self) -> None:
        lately, (refused, when) = time.monotonic() - _REACTION, self.subscriber.last_refusal
        if self._outbox.flying or self.subscriber.busy or max(self._published, when) > lately:
            trial = refused if when > lately else self._trial or self.subscriber.trial
            self._outbox.refusals.note_end(trial)
            self.under_suspicion = bool(trial)

    def _on_connect(self, _: Any, __: Any, flags: mqtt.ConnectFlags, reason: ReasonCode, properties: Any) -> None:
        if reason.is_failure:
            self.ended = refusal(reason, self._config)
            if reason == "Unsupported protocol version":
                self.try_another = "version"
            elif reason in ("QoS not supported", "Retain not supported"):
                self.try_another = "will"
            return
        self.accepted, self.resumed = True, flags.session_present
        if self.resumed:
            self.expect_backlog()
        self._outbox.largest_packet = getattr(properties, "MaximumPacketSize", math.inf)
        if self.v5:
            self._window = min(getattr(properties, "ReceiveMaximum", _SEND_MAXIMUM), _SEND_MAXIMUM)
            self._keepalive = getattr(properties, "ServerKeepAlive", 0) or self._keepalive
            self._highest_qos = min(getattr(properties, "MaximumQoS", 1), 1)
            self._may_retain = bool(getattr(properties, "RetainAvailable", True))
            self._session_expiry = getattr(properties, "SessionExpiryInterval", self._session_expiry)

    def _on_disconnect(self, _: Any, __: Any, flags: mqtt.DisconnectFlags, reason: ReasonCode, ___: Any) -> None:
        said = flags.is_disconnect_packet_from_server
        blameless = reason in ("Session taken over", "Server shutting down", "Keep alive timeout")
        self._lose(f"the broker closed the connection ({str(reason).lower()})" if said else NOT_MQTT, not blameless)

    def _on_delivered(self, packet: int, code: int) -> None:
        self.subscriber.last_refusal = None, -math.inf  # the connection has outlived it
        if message := self._outbox.flying.pop(packet, None):
            self._outbox.delivered += 1
            refusals = self._outbox.refusals
            if self._trial:
                refusals.note_pass(self._trial)
                self._trial = None
            if code >= 0x80:
                reason = str(ReasonCode(PacketTypes.PUBACK, identifier=code)).lower()
                refusals.count += 1
                refusals.report(f"the broker refused a publish to {message[0]} ({reason}); check its access list")

    def _on_incoming(self, topic: str, data: bytes | None, packet: int, resent: bool, retained: bool) -> None:
        kind, queued = OversizedMessage if data is None else Message, self.backlog.draining
        self._inbox.put(kind(topic, data or b"", self._clock.now(), packet, resent, retained, queued, self.number))
