"""A WebSocket's frames as a stream of bytes. paho makes the handshake, but would hold each frame whole."""

import socket
from contextlib import suppress

from wsproto.connection import CLIENT, Connection
from wsproto.events import BytesMessage, CloseConnection, Ping

_LARGEST_FRAME = 1 << 16  # bytes, of those sent


class WebSocket:
    """Stands in for a socket that does not block."""

    def __init__(self, stream: socket.socket) -> None:
        self._stream, self._frames = stream, Connection(CLIENT)
        self.fileno, self.close, self.setblocking = stream.fileno, stream.close, stream.setblocking
        self._unsent = bytearray()
        self._framed = 0  # bytes of the caller's that `_unsent` holds
        self._closed = False

    def recv(self, size: int) -> bytes:
        if self._closed or not (received := self._stream.recv(size)):
            return b""
        self._frames.receive_data(received)
        data = bytearray()
        for event in self._frames.events():
            if isinstance(event, BytesMessage):
                data += event.data
            elif isinstance(event, Ping):
                self._unsent += self._frames.send(event.response())
                with suppress(OSError):  # then it goes with the next frame
                    self._flush()
            self._closed |= isinstance(event, CloseConnection)
        if not (data or self._closed):
            raise BlockingIOError
        return bytes(data)

    def send(self, data: bytes | bytearray) -> int:
        """It would block until a frame has gone whole, and the caller then offers the same bytes again."""
        if self._closed:
            raise ConnectionResetError(0, "the broker closed the connection")
        if not self._framed:
            self._unsent += self._frames.send(BytesMessage(part := bytes(data[:_LARGEST_FRAME])))
            self._framed = len(part)
        self._flush()
        sent, self._framed = self._framed, 0
        return sent

    def _flush(self) -> None:
        while self._unsent:
            del self._unsent[: self._stream.send(self._unsent)]
