"""JSON Lines, and a JSON list of objects. Both are parsed as payloads are."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from streamsde.errors import StreamsdeError
from streamsde.ingest.files.notes import Notes
from streamsde.ingest.files.table import BROKEN, Lines, Row, Table
from streamsde.ingest.formats.json import Json
from streamsde.ingest.payload import MAX_BYTES, Payload

_JSON = Json()
_ADVICE = "write one object a line, as `jq -c '.[]'` does"


class JsonLines(Table):
    """One object a line. A nested field is named like `sensor.temperature`."""

    def __init__(self, file: Lines, head: list[str]) -> None:
        self._file = file
        self.names = list({name: None for line in head for name in _fields(line) or ()})
        if not self.names:
            raise StreamsdeError("its lines are not JSON objects")

    def rows(self, columns: Sequence[int], notes: Notes) -> Iterator[Row]:
        names = [self.names[column] for column in columns]
        for number, line in enumerate(self._file.lines(), 1):
            if (fields := _fields(line)) is not None:
                yield *["nan" if (value := fields.get(name, "")) is None else str(value) for name in names], number
            elif line.strip("[] \t"):
                notes.add("lines that are not JSON objects", number, line)
                yield *(BROKEN for _ in names), number

    def share_read(self) -> float:
        return self._file.share_read


class JsonArray:
    """A file that is one list, as a line for each of its items. It is held in memory."""

    def __init__(self, file: Lines) -> None:
        self.share_read = 0.0
        self.separator: str | None = None
        data = bytearray()
        for line in file.lines():
            data += (b"" if is_remark(line) else line.encode()) + b"\n"
            if len(data) > MAX_BYTES:
                raise StreamsdeError(f"it is one JSON document, over the limit of {MAX_BYTES >> 20} MiB; {_ADVICE}")
        self._items, problem = Payload("", bytes(data), 0).parsed(_JSON)
        if problem or not isinstance(self._items, list):
            raise StreamsdeError(problem or f"it is one JSON object, and no list of readings; {_ADVICE}")

    def lines(self) -> Iterator[str]:
        for number, item in enumerate(self._items, 1):
            self.share_read = number / len(self._items)
            yield json.dumps(item)


def is_remark(line: str) -> bool:
    """A comment, or the fence of a block that was copied from Markdown."""
    return line.lstrip().startswith(("#", "//", "```"))


def _fields(line: str) -> dict[str, Any] | None:
    fields, _ = Payload("", line.rstrip(", \t").encode(), 0).parsed(_JSON)
    if type(fields) is not dict:
        return None
    return dict(_flatten(fields, "")) if dict in map(type, fields.values()) else fields


def _flatten(fields: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
