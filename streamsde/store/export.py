"""A stream's stored readings as CSV, in the order in which the engine took them."""

import csv
import math
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, TextIO

from streamsde.engine.admission import Admission
from streamsde.errors import UsageError
from streamsde.settings import suggest
from streamsde.store.entries import Entry, Readings
from streamsde.store.journal import read_chunk, read_tail


def export(db: sqlite3.Connection, channel: str, out: TextIO, warn: Callable[[str], object]) -> None:
    """`channel` is a stream, or STREAM/OUTPUT for one of its sensors."""
    stream, _, only = channel.partition("/")
    settled, recent = _ends(db, stream)

    def stored(warn: Callable[[str], object]) -> Iterator[Readings]:
        for entry in _entries(db, stream, settled, recent, warn):
            if type(entry) is Readings and only in ("", entry.output):
                yield entry

    outputs: dict[str, None] = {}
    inputs: dict[str, None] = {}
    marked, order = False, _Order()
    for entry in stored(lambda _: None):
        outputs[entry.output] = None
        inputs.update(dict.fromkeys(entry.inputs or ()))
        marked |= bool(entry.ignored)
        for time, value in () if marked else entry.readings:
            marked |= order.take(entry, time, value) == "set_back" or order.looks_reversed
    if only and not outputs:
        raise UsageError(f"the stream {stream!r} has no stored reading of an output {only!r}")
    values = [name if name and not only else "value" for name in outputs] or ["value"]
    header = ["time", *values, *inputs, *["ignored"] * marked]
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(row[: len(header)] for row in _rows(stored(warn), list(outputs), list(inputs)))


def _ends(db: sqlite3.Connection, stream: str) -> tuple[int, list[Entry]]:
    """Where the stream's chunks end and the entries after that, at one moment."""
    db.execute("BEGIN")
    settled = dict(db.execute("SELECT stream, settled FROM streams"))
    recent = {}
    for _, commit in read_tail(db):
        for name, position, entry in commit.entries:
            if position > settled.setdefault(name, 0) and name == stream:
                recent[position] = entry
    db.execute("COMMIT")  # a long transaction would make the daemon's write-ahead log grow
    if stream not in settled:
        raise UsageError(f"nothing is stored of a stream {stream!r}; {suggest(stream, sorted(settled))}")
    return settled[stream], list(recent.values())


def _entries(
    db: sqlite3.Connection, stream: str, settled: int, recent: list[Entry], warn: Callable[[str], object]
) -> Iterator[Entry]:
    position = 0
    while position < settled and (chunk := read_chunk(db, stream, position)):
        position, entries = chunk
        if entries is None:
            warn("a part of the journal is damaged, and is left out")
        elif (beyond := position - settled) > 0:
            entries = entries[:-beyond]
        yield from entries or ()
    yield from recent


class _Order:
    """Follows each sensor's times as the engine did, for what a replay could not tell without their arrival."""

    def __init__(self) -> None:
        self._admissions: dict[str, Admission] = {}
        self._rising = self._late = 0

    def take(self, entry: Readings, time: float, value: float) -> Literal["", "duplicate", "set_back"]:
        if entry.ignored or not math.isfinite(value):
            return ""
        verdict = self._admissions.setdefault(entry.output, Admission()).admit(time, value, entry.arrival)
        self._late += verdict == "late"
        self._rising += verdict not in ("late", "duplicate")
        return verdict if verdict == "duplicate" or verdict == "set_back" else ""

    @property
    def looks_reversed(self) -> bool:
        """A file with no `ignored` column would be taken for one with its newest row first."""
        return self._late > 2 * (self._rising - len(self._admissions))


def _rows(entries: Iterable[Readings], outputs: list[str], inputs: list[str]) -> Iterator[list[float | str]]:
    """Sensors read at one time, one after the other, share a row."""
    row: list[float | str] = []
    column, order = 0, _Order()
    for entry in entries:
        place = 1 + outputs.index(entry.output)
        used = [(entry.inputs or {}).get(name) for name in inputs]
        for index, (time, value) in enumerate(entry.readings):
            if (event := order.take(entry, time, value)) == "duplicate":
                continue
            rest = [*(values[index] if values else math.nan for values in used), event or entry.ignored]
            if not (row and place > column and row[0] == time and repr(row[1 + len(outputs) :]) == repr(rest)):
                if row:
                    yield row
                row = [time, *[""] * len(outputs), *rest]
            row[place], column = value, place
    if row:
        yield row
