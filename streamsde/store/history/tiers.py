"""All that is archived of one sensor: its readings, their summaries at each width, and some of its forecasts."""

import math
import sqlite3
from functools import partial

import numpy as np
from numpy.typing import NDArray

from streamsde.arrays import Vector
from streamsde.store.history.blocks import FORECAST_TIER, READING_TIER, SUMMARIZED, Blocks
from streamsde.store.history.catalog import Sensor
from streamsde.store.history.rows import (
    Mark,
    Rows,
    changes,
    dated,
    input_names,
    joined,
    length,
    select,
    usable,
    without_corrected,
)
from streamsde.store.history.summaries import HOUR, MINUTE, SECOND, WIDTHS, every, singly

_WORTH_SUMMARIZING = 4  # readings in a second or a minute; fewer take less room, and no more time, as they are


class Tiers:
    """For use within one transaction. It keeps `sensor` up to date."""

    def __init__(self, db: sqlite3.Connection, stream: str, output: str, sensor: Sensor) -> None:
        self.sensor = sensor
        self.readings = Blocks(db, stream, output, READING_TIER)
        self.forecasts = Blocks(db, stream, output, FORECAST_TIER)
        self.summaries = {width: Blocks(db, stream, output, width) for width in WIDTHS}

    def summarized(self, width: int, since: float, until: float) -> Rows:
        """Summaries of one of the stored widths, among which sparse readings stand singly."""
        readings = self.readings.between(since, until, lacking=width)
        return joined(
            self.summaries[width].between(since, until), singly(select(readings, readings[SUMMARIZED] > width))
        )

    def new_among(self, readings: Rows, tolerance: float | None = None) -> Rows:
        """Those of some readings, in the order of their arrival, that are not here yet; in order of time.

        With a `tolerance`, a reading is also here if any usable one lies within so many seconds of it.
        """
        if not length(readings):
            return readings
        time, margin = readings["time"], tolerance or 0.0
        stored = self.readings.around(np.concatenate([time - margin, time + margin]))
        new = readings["mark"] >= Mark.LATE  # those have no time by which to know them again
        new[~new] = ~_repeats(select(readings, ~new), select(stored, stored["mark"] < Mark.LATE))
        if tolerance is not None:
            new &= ~near(time, stored, tolerance)
        for width, start in ((MINUTE, self.sensor.readings_from), (HOUR, self.sensor.minutes_from)):
            if (old := time < start).any():  # only summaries can tell
                known = self.summarized(width, time.min() // width * width, min(start, time.max() + width))["time"]
                new &= ~(old & np.isin(time // width, known // width))
        return without_corrected(joined(select(readings, new)))

    def add(self, readings: Rows) -> None:
        """Add new readings, in order of time."""
        if not (count := length(readings)):
            return
        time, sensor = readings["time"], self.sensor
        dense = (width for width in (SECOND, MINUTE) if count >= _WORTH_SUMMARIZING * changes(time // width).sum())
        finest = next(dense, HOUR)
        self.readings.add(readings | {SUMMARIZED: np.full(count, float(finest))}, without_corrected)
        summaries = singly(readings)
        for width in WIDTHS[WIDTHS.index(finest) :]:
            self._add_summaries(summaries := every(summaries, width), width)
        sensor.first, sensor.last = sensor.span_with(readings)
        sensor.inputs = list(dict.fromkeys([*sensor.inputs, *input_names(readings)]))
        sensor.ignored |= bool(readings["mark"].max() >= Mark.PAUSED)

    def _add_summaries(self, summaries: Rows, width: int) -> None:
        self.summaries[width].add(summaries, partial(every, width=width))

    def add_forecasts(self, forecasts: Rows) -> None:
        """A recovery makes some of them again, and those are stored once."""

        def distinct(rows: Rows) -> Rows:
            rows = select(rows, np.lexsort((rows["horizon"], rows["time"])))
            return select(rows, changes(rows["time"]) | changes(rows["horizon"]))

        self.forecasts.add(joined(forecasts), distinct)

    def drop_oldest_readings(self) -> bool:
        """Leave only the summaries of the oldest block, unless it is also the newest."""
        if (oldest := self.readings.after(-math.inf)) >= self.readings.before(math.inf):
            return False
        readings = self.readings.load(oldest)
        self._add_summaries(every(singly(select(readings, readings[SUMMARIZED] > MINUTE)), MINUTE), MINUTE)
        self.readings.remove(oldest)
        last = float(dated(readings).max(initial=0.0)) if length(readings) else oldest
        self.sensor.readings_from = start = max(self.sensor.readings_from, (last // MINUTE + 1) * MINUTE)
        for blocks in (self.summaries[SECOND], self.forecasts):
            blocks.remove(*(block for block in blocks.lasts(until=start) if block < start))
        return True

    def drop_oldest_minutes(self) -> bool:
        """Leave only the hours of the oldest block of minutes, if its readings are gone already."""
        if (oldest := self.summaries[MINUTE].after(-math.inf)) + HOUR > self.sensor.readings_from:
            return False
        self.summaries[MINUTE].remove(oldest)
        self.sensor.minutes_from = max(self.sensor.minutes_from, (oldest // HOUR + 1) * HOUR)
        return True


def near(times: Vector, readings: Rows, tolerance: float) -> NDArray[np.bool_]:
    """Which times lie within so many seconds of a usable reading."""
    known = usable(readings)["time"]
    return np.asarray(np.searchsorted(known, times - tolerance) < np.searchsorted(known, times + tolerance, "right"))


def _repeats(readings: Rows, stored: Rows) -> NDArray[np.bool_]:
    """Which readings were sent again: they have the time and value of a stored one, or of an earlier one.

    A coarse clock gives one time to several readings in a row. Among those, a value may truly return.
    """
    time, known = readings["time"], length(stored)
    if (time[1:] > time[:-1]).all() and not np.isin(time, stored["time"]).any():
        return np.zeros(len(time), bool)
    times = np.concatenate([stored["time"], time])
    values = np.nan_to_num(np.concatenate([stored["value"], readings["value"]]), nan=math.inf)
    runs = np.concatenate([np.zeros(known), np.cumsum(changes(time))])
    order = np.lexsort((values, times))
    firsts = changes(times[order]) | changes(values[order])
    first_runs = np.empty(len(times))  # the run in which each pair of a time and a value first came
    first_runs[order] = runs[order][firsts][np.cumsum(firsts) - 1]
    return np.asarray((runs > first_runs)[known:] | ~(changes(time) | changes(values[known:])))
