"""A stream's journal as a table, in the order in which the engine took it. Replaying that gives the live numbers."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from streamsde.engine.admission import Admission
from streamsde.store.entries import Readings
from streamsde.store.history.reading import History
from streamsde.store.history.tables import PAGE_ROWS, Table, value_names


def received_table(history: History, name: str) -> Table:
    """It always has the column `ignored`, by which a replay knows not to look for another order."""
    sensors, inputs = history.sensors(name), dict[str, None]()
    for sensor in sensors:
        with history.open(sensor) as series:
            inputs |= dict.fromkeys(series.inputs)
    outputs, warnings = [sensor.partition("/")[2] for sensor in sensors], set[str]()
    entries = (each for each in history.journal(name.partition("/")[0], warnings.add) if each.output in outputs)
    rows = _rows(entries, outputs, list(inputs))
    pages = iter(lambda: [list(column) for column in zip(*islice(rows, PAGE_ROWS), strict=True)], [])
    return Table(["time", *value_names(name, sensors), *inputs, "ignored"], pages, warnings)


def _rows(entries: Iterable[Readings], outputs: list[str], inputs: list[str]) -> Iterator[list[Any]]:
    """Sensors read at one time, one after the other, share a row. A file has no arrivals, so `set_back` is marked."""
    row: list[Any] = []
    column, admissions = 0, defaultdict[str, Admission](Admission)
    for entry in entries:
        place = 1 + outputs.index(entry.output)
        used = [(entry.inputs or {}).get(name) for name in inputs]
        for index, (time, value) in enumerate(entry.readings):
            verdict = entry.ignored or admissions[entry.output].admit(time, value, entry.arrival)
            if verdict == "duplicate":
                continue
            word = verdict if verdict == "set_back" else entry.ignored
            rest = [*(values[index] if values else math.nan for values in used), word]
            if not (row and place > column and row[0] == time and repr(row[1 + len(outputs) :]) == repr(rest)):
                if row:
                    yield row
                row = [time, *[None] * len(outputs), *rest]
            row[place], column = value, place
    if row:
        yield row
