"""One message, parsed at most once for each format."""

import re
from collections.abc import Sequence
from typing import Any, Protocol

from streamsde.errors import StreamsdeError

MAX_BYTES = 16 * 2**20
MAX_RECORDS = 500_000
_CONTROL = re.compile("[\0-\x08\x0e-\x1f]")


class Malformed(StreamsdeError):
    """A payload, or part of one, cannot be read. `rest` is what could: a format's records, or a reader's readings."""

    def __init__(self, reason: str, rest: Sequence[Any] = (), count: int = 1) -> None:
        super().__init__(reason.encode(errors="backslashreplace").decode())  # JSON can spell half a surrogate pair
        self.rest = rest
        self.count = count  # of the readings lost, as far as can be told


class Parser(Protocol):
    def parse(self, payload: "Payload") -> Any: ...


class Payload:
    __slots__ = ("_parsed", "arrival", "data", "topic")

    retained: bool = False  # the broker kept it for new subscribers
    queued: bool = False  # it waited at the broker

    def __init__(self, topic: str, data: bytes, arrival: float) -> None:
        self.topic = topic
        self.data = data
        self.arrival = arrival
        self._parsed: dict[Parser, tuple[Any, str | None]] = {}

    def parsed(self, format: Parser) -> tuple[Any, str | None]:
        """The document, which readers share and must not change, and what is wrong with the payload, if anything."""
        if format in self._parsed:
            return self._parsed[format]
        result: tuple[Any, str | None]
        try:
            if len(self.data) > MAX_BYTES:
                raise Malformed(f"the payload is over the limit of {MAX_BYTES >> 20} MiB")
            result = format.parse(self) if self.data else Records(), None
        except Malformed as error:
            result = Records(error.rest), str(error)
        except Exception as error:  # a plugin's fault must stay with its own streams
            result = Records(), f"the format {type(format).__name__} failed: {error!r:.200}"
        self._parsed[format] = result
        return result

    def text(self) -> str:
        """The payload as UTF-8 text, without a byte order mark or a C string's terminator."""
        text = self.data.decode("utf-8-sig", errors="replace").strip("\0")
        if _CONTROL.search(text):
            raise Malformed("the payload is binary, not text; is the format right?")
        return text


class Records(list[Any]):
    """A document that is a batch of records in itself, so that it needs no `each`."""


def check_count(records: int) -> None:
    if records > MAX_RECORDS:
        raise Malformed(f"the payload is over the limit of {MAX_RECORDS:,} records")
