"""Writes a stream's recorded series into the history, beside a running daemon or without one."""

import math
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from streamsde.arrays import Vector
from streamsde.config.descriptions import describe_sensors
from streamsde.daemon.importing.past import past_between, past_of
from streamsde.daemon.importing.plan import StreamImport
from streamsde.daemon.importing.recorded import RecordedSeries
from streamsde.engine.messages import channel_name
from streamsde.errors import StreamsdeError
from streamsde.ingest.units import conversion_for
from streamsde.store.database import FILE, VERSION, locked, transaction
from streamsde.store.history import History, Mark, Rows
from streamsde.store.history.imports import finish_import, note_import, unlearned_span
from streamsde.store.history.rows import INPUT, between, joined, length, select
from streamsde.store.history.tiers import near
from streamsde.store.history.unarchived import SURE_ERROR_CODES, marks_of
from streamsde.store.history.writing import editing, stored_bytes
from streamsde.store.lock import is_locked
from streamsde.store.migration.folder import open_for_writing
from streamsde.store.shards import folder_of

_BATCH = 16_384  # readings in a transaction, for which a running daemon waits: about 5 ms
_LONGEST_PAUSE = 0.025  # seconds between transactions
_CLOCK_SLACK = 60.0  # seconds by which a recorded time may lie ahead of this machine's clock
_LONGEST_DELAY = 5.0  # seconds between two records of one reading, as by Home Assistant and by the daemon


@dataclass
class Tally:
    new: int = 0
    known: int = 0  # stored already
    future: int = 0
    stored_bytes: float = 0.0  # of the fullest history that was written to

    @property
    def total(self) -> int:
        return self.new + self.known + self.future


def sensor_readings(stream: StreamImport, output: str) -> Iterator[Rows]:
    """Each of a sensor's series, in its unit, with each input's latest value at each reading."""
    config = stream.destination.config
    description, inputs = describe_sensors(config)[output], {}
    for name, parts in stream.inputs.items():
        inputs[INPUT + name] = joined(*(_converted(series, config.inputs[name].unit) for series in parts))
    for series in stream.sensors[output]:
        rows = _converted(series, description.unit or stream.sensors[output][0].unit)
        rows = select(rows, np.isfinite(rows["value"]))
        rows["mark"] = marks_of(rows["value"], description)
        rows["mark"][(rows["mark"] == Mark.NONE) & _error_codes(rows["value"])] = Mark.ERROR_CODE
        for column, known in inputs.items():
            rows[column] = np.append(math.nan, known["value"])[np.searchsorted(known["time"], rows["time"], "right")]
        yield rows


def _converted(series: RecordedSeries, unit: str | None) -> Rows:
    times, values = series.load()
    scale, offset = conversion_for(series.unit, unit) or (1.0, 0.0)
    if (scale, offset) != (1, 0):  # rounded, so that 39.2 °F is exactly 4 °C
        values = np.round(scale * values + offset, 9 - math.floor(math.log10(abs(scale))))
    return {"time": times, "value": values}


def _error_codes(values: Vector) -> NDArray[np.bool_]:
    """No model has judged these readings, so such a value counts as a failure only far beyond all the others."""
    codes = np.isin(values, SURE_ERROR_CODES)
    if codes.all() or not codes.any():
        return np.zeros(len(values), bool)
    lowest, highest = values[~codes].min(), values[~codes].max()
    return np.asarray(codes & (np.abs(values - (lowest + highest) / 2) > highest - lowest))


def store_stream(
    history: History,
    name: str,
    stream: StreamImport,
    tally: Tally,
    on_progress: Callable[[], None] = lambda: None,
    to_learn: bool = True,
    history_file: str = "",
) -> None:
    """Store the readings that are new and, `to_learn` from, a past. Times that are no dates give only the past."""
    config = stream.destination.config
    with _writing(folder := folder_of(name, history.state)) as db:
        for output, parts in stream.sensors.items():
            sensor = channel_name(name, output)
            if not all(series.is_dated for series in parts):
                if to_learn:
                    past = past_of(joined(*sensor_readings(stream, output)), config.on_change)
                    finish_import(db, name, output, (0.0, 0.0), past)
                continue
            with history.open(sensor) as series:
                unarchived = series.unarchived
            for batch, tolerance in _batches(sensor_readings(stream, output), tally):
                unseen, began = select(batch, ~near(batch["time"], unarchived, tolerance)), time.monotonic()
                with transaction(db), editing(db, name) as editor:
                    editor.catalog.describe(describe_sensors(config))
                    editor.sensor(output).add(new := editor.sensor(output).new_among(unseen, tolerance))
                    if to_learn and length(new):
                        note_import(db, name, output, new["time"].item(0), new["time"].item(-1))
                tally.new, tally.known = tally.new + length(new), tally.known + length(batch) - length(new)
                on_progress()
                if is_locked(folder):  # a daemon tries for the database at intervals, and must find it free
                    time.sleep(min(time.monotonic() - began, _LONGEST_PAUSE))
            if span := unlearned_span(db, name, output):
                with history.open(sensor) as series:
                    past = past_between(series, *span)
                finish_import(db, name, output, span, past)
        if history_file:
            with transaction(db), editing(db, name) as editor:
                editor.catalog.history_file = history_file
        tally.stored_bytes = max(tally.stored_bytes, sum(stored_bytes(db)))


def _batches(all_series: Iterable[Rows], tally: Tally) -> Iterator[tuple[Rows, float]]:
    """Each with the seconds within which a stored reading is the same one. No batch is that near to the next."""
    for series in all_series:
        rows = between(series, -math.inf, time.time() + _CLOCK_SLACK)
        tally.future += length(series) - (count := length(rows))
        steps = np.diff(rows["time"])
        tolerance = min(float(np.median(steps[steps > 0])) / 4, _LONGEST_DELAY) if steps.any() else 0.0
        breaks = np.append(np.flatnonzero(steps > tolerance) + 1, count)
        ends = np.unique([0, *breaks[np.searchsorted(breaks, range(_BATCH, count, _BATCH))], count])
        for start, end in pairwise(ends.tolist()):
            yield select(rows, slice(start, end)), tolerance


@contextmanager
def _writing(folder: Path) -> Iterator[sqlite3.Connection]:
    """It holds the folder's lock only to make or migrate the database, so a daemon may start meanwhile."""
    try:
        if not is_locked(folder):
            with locked(folder):
                open_for_writing(folder).close()
        address = f"{(folder / FILE).absolute().as_uri()}?mode=rw"
        with closing(sqlite3.connect(address, timeout=60.0, isolation_level=None, uri=True)) as db:
            if db.execute("PRAGMA user_version").fetchone()[0] != VERSION:
                raise StreamsdeError(f"the daemon in {folder} is of another release, or still starting; try again")
            db.execute("PRAGMA synchronous = NORMAL")  # so that no transaction holds a daemon up for the disk
            yield db
            db.execute("PRAGMA wal_checkpoint(PASSIVE)")  # which syncs the log
    except sqlite3.Error as error:
        raise StreamsdeError(f"cannot write to {folder / FILE}: {error}; importing again stores the rest") from error
