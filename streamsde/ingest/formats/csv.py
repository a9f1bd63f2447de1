"""Lines of cells. A record is a list of text; under a header line, its cells have names too."""

import csv
import io
import re
from typing import Any

from streamsde.ingest.formats import Format
from streamsde.ingest.limits import check_size
from streamsde.ingest.payload import Malformed, Payload, Records, check_count
from streamsde.ingest.values import WORDS

_QUOTED = re.compile(r'"[^"]*"')


class Row(list[str]):
    """Answers to `[2]` and to `temp`."""

    __slots__ = ("columns",)
    columns: dict[str, int]

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(self.columns[key] if isinstance(key, str) else key)

    def get(self, name: str) -> Any:
        return self[name] if self.columns.get(name, len(self)) < len(self) else None


class Csv(Format):
    def parse(self, payload: Payload) -> Records:
        text = payload.text().strip("\r\n")
        check_count(1 + max(text.count("\n"), text.count("\r")))
        first_line = _QUOTED.sub("", text[:4096]).partition("\n")[0]
        delimiter = next((mark for mark in "\t;,|" if mark in first_line), ",")
        check_size(0, text.count(delimiter))
        lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            rows = Records(row for line in lines if any(row := list(map(str.strip, line))))
        except csv.Error as error:
            raise Malformed(f"line {lines.line_num} is not valid CSV: {error}") from None
        if len(rows) < 2 or not _is_header(rows[0]):
            return rows
        columns = {name: index for index, name in enumerate(rows[0])}
        if len(columns) < len(rows[0]):  # a name that repeats says nothing
            return Records([[], *rows[1:]])
        named = [Row(row) for row in rows[1:]]
        for row in named:
            row.columns = columns
        return Records([[], *named])  # the header keeps its place, so that `each = "[1:]"` drops no reading


def _is_header(row: list[str]) -> bool:
    """`probe,` may be a missing reading, but `probe,temp,` only ends with a separator."""
    names = row[:-1] if len(row) > 2 and not row[-1] else row
    return all(name[:1].isalpha() and name.lower() not in WORDS for name in names)
