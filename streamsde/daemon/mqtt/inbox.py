"""Messages that have come and are not yet stored."""

from collections import deque
from typing import Any

from streamsde.daemon.logs import log
from streamsde.daemon.mqtt.backlog import LiveRate
from streamsde.ingest.payload import MAX_BYTES, Parser, Payload, Records

_MOST_MESSAGES = 50_000
_MOST_BYTES = 64 << 20


class Message(Payload):
    """A payload, and how it came."""

    __slots__ = ("connection", "packet", "queued", "resent", "retained")

    def __init__(
        self, topic: str, data: bytes, arrival: float, packet: int = 0,
        resent: bool = False, retained: bool = False, queued: bool = False, connection: int = 0,
    ) -> None:  # fmt: skip
        Payload.__init__(self, topic, data, arrival)
        self.packet, self.connection = packet, connection  # the id to acknowledge (none at QoS 0), and where
        self.resent, self.retained = resent, retained
        self.queued = queued  # it waited at the broker, so its arrival says nothing of its age


class OversizedMessage(Message):
    """Its payload was passed over on the wire."""

    __slots__ = ()
    problem = f"the payload is over the limit of {MAX_BYTES >> 20} MiB"

    def parsed(self, format: Parser) -> tuple[Any, str | None]:
        return Records(), self.problem


class Inbox:
    def __init__(self) -> None:
        self.messages: deque[Message] = deque()
        self.shed = 0  # messages at QoS 0 for which there was no room
        self.overflowed = False  # others were left unacknowledged; the broker sends them again on a new connection
        self.count = 0  # of all messages at QoS 1
        self.live_rate = LiveRate()
        self.size = 0  # bytes of the payloads

    def put(self, message: Message) -> None:
        self.count += message.packet > 0
        if len(self.messages) < _MOST_MESSAGES and self.size < _MOST_BYTES and not self.overflowed:
            self.messages.append(message)
            self.size += len(message.data)
        elif message.packet:
            self.overflowed = True
        else:
            self.shed += 1
            if self.shed % 1000 == 1:
                log.warning("messages at QoS 0 are being dropped for want of room; messages_shed counts them")

    def take(self) -> deque[Message]:
        taken, self.messages, self.size = self.messages, deque(), 0
        return taken
