"""paho, with a short cut for the two packets that every reading needs.

paho logs in, subscribes, and does TLS and WebSockets. Its system calls and objects for each PUBLISH and PUBACK would
cost more than all the rest of a reading's way, so those are read and written here, in bulk.
"""

import io
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import paho.mqtt.client as mqtt

from streamsde.ingest.payload import MAX_BYTES

NOT_MQTT = "what it sends is not MQTT"

_GULP = 1 << 17  # bytes read at once
_LONGEST_HEAD = 1 << 17  # bytes of a PUBLISH that hold its topic and packet id, and of any other packet
_PUBLISH, _PUBACK, _PUBREC, _PINGREQ, _PINGRESP = 0x30, 0x40, 0x50, 0xC0, 0xD0
_RESENT, _QOS_2, _QOS_1, _RETAIN = 0x08, 0x04, 0x02, 0x01


class Wire(mqtt.Client):
    # Topic, payload (None if it is too large to hold), packet id or 0, resent, retained.
    on_incoming: Callable[[str, bytes | None, int, bool, bool], None]
    on_delivered: Callable[[int, int], None]  # packet id, reason code
    on_pong: Callable[[], None]

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.unsent = bytearray()
        self._unread = bytearray()
        self._for_paho = io.BytesIO()
        self._v5 = self.protocol == mqtt.MQTTv5
        self._to_skip = 0  # bytes that are yet to come of a payload that is too large
        self._at_qos_2: set[int] = set()  # packet ids; a broker should not send these, but some do

    def put(self, topic: str, payload: bytes, qos: int, retain: bool) -> int:
        """Queue a PUBLISH, and give its packet id, or 0 at QoS 0."""
        name, packet = topic.encode(), self._mid_generate() if qos else 0
        head = len(name).to_bytes(2) + name + (packet.to_bytes(2) if qos else b"") + (b"\0" if self._v5 else b"")
        unsent, length = self.unsent, len(head) + len(payload)
        unsent.append(_PUBLISH | _QOS_1 * qos | _RETAIN * retain)
        while length > 127:
            unsent.append(length & 127 | 128)
            length >>= 7
        unsent.append(length)
        unsent += head
        unsent += payload
        return packet

    def acknowledge(self, packet: int) -> None:
        kind = _PUBREC if packet in self._at_qos_2 else _PUBACK  # paho answers the PUBREL that follows
        self._at_qos_2.discard(packet)
        self.unsent += (kind << 24 | 2 << 16 | packet).to_bytes(4)

    def ping(self) -> None:
        self.unsent += bytes((_PINGREQ, 0))

    def flush(self) -> None:
        """Send as much as the socket takes."""
        if self.want_write():
            self.loop_write()
        with suppress(BlockingIOError):
            while self.unsent and (sent := super()._sock_send(self.unsent)):
                del self.unsent[:sent]

    def receive(self) -> bool:
        """Handle what has come, and say whether anything had. Raises `OSError` once the connection has ended."""
        size, wrapped = 0, type(self._sock) is not socket.socket
        with suppress(BlockingIOError):
            while part := super()._sock_recv(_GULP):
                self._unread += part
                size += len(part)
                if not wrapped or size >= _GULP:  # TLS and WebSockets give one record at a time
                    break
            if not size:
                raise ConnectionResetError(0, "the broker closed the connection")
        del self._unread[: self._handle_packets(self._unread)]
        return bool(size)

    def _handle_packets(self, data: bytearray) -> int:
        """Gives the bytes that are done with."""
        start = self._to_skip
        while self._sock:
            try:
                first = data[start]
                length, body = _variable_integer(data, start + 1)
            except IndexError:
                break
            end, is_publish = body + length, first & 0xF0 == _PUBLISH
            if length > _LONGEST_HEAD and not is_publish:
                raise ConnectionAbortedError(0, NOT_MQTT)
            whole = length <= MAX_BYTES + _LONGEST_HEAD
            if (end if whole else body + _LONGEST_HEAD) > len(data):
                break
            if is_publish:
                self._handle_incoming(first, data, body, end, whole)
            elif first == _PUBACK and length >= 2:
                self.on_delivered(data[body] << 8 | data[body + 1], data[body + 2] if length > 2 else 0)
            elif first == _PINGRESP:
                self.on_pong()
            else:
                self._for_paho = io.BytesIO(data[start:end])
                self.loop_read()
            start = end
        self._to_skip = max(start - len(data), 0)
        return start

    def _handle_incoming(self, first: int, data: bytearray, body: int, end: int, whole: bool) -> None:
        """A PUBLISH whose parts do not fit its length ends the connection, since all after it would be misread."""
        qos, packet, payload = first & (_QOS_1 | _QOS_2), 0, None
        try:
            place = body + 2 + (data[body] << 8 | data[body + 1])
            topic = data[body + 2 : place].decode(errors="replace")
            if qos:
                packet, place = data[place] << 8 | data[place + 1], place + 2
            if self._v5:
                place = sum(_variable_integer(data, place))  # past the properties
        except IndexError:
            raise ConnectionAbortedError(0, NOT_MQTT) from None
        if place > end or (qos and not packet) or qos == _QOS_1 | _QOS_2:
            raise ConnectionAbortedError(0, NOT_MQTT)
        if qos == _QOS_2:
            self._at_qos_2.add(packet)
        if whole:
            payload = bytes(memoryview(data)[place:end])
        self.on_incoming(topic, payload, packet, bool(first & _RESENT), bool(first & _RETAIN))

    def _create_socket(self) -> Any:
        made: Any = super()._create_socket()
        if self.transport != "websockets":
            return made
        from streamsde.daemon.mqtt.websocket import WebSocket

        return WebSocket(made._socket)

    def _sock_recv(self, bufsize: int) -> bytes:
        if data := self._for_paho.read(bufsize):
            return data
        raise BlockingIOError

    def _sock_send(self, buf: bytes | bytearray) -> int:
        self.unsent += buf
        return len(buf)

    def _sock_close(self) -> None:
        with suppress(OSError):
            if self.unsent:
                super()._sock_send(self.unsent)  # paho closes at once after a DISCONNECT
        super()._sock_close()


def _variable_integer(data: bytearray, place: int) -> tuple[int, int]:
    """Its value, and the place after it."""
    value = 0
    for shift in (0, 7, 14, 21):
        byte = data[place]
        value, place = value | (byte & 127) << shift, place + 1
        if byte < 128:
            return value, place
    raise ConnectionAbortedError(0, NOT_MQTT)
