"""A stream's one row in the history: its sensors, and how far its journal has been archived."""

import math
import sqlite3
from collections.abc import Mapping

from msgspec import Struct, field, msgpack

from streamsde.store.database import Damaged, seal, unseal
from streamsde.store.history.blocks import READING_TIER
from streamsde.store.history.rows import Rows, dated
from streamsde.store.history.summaries import HOUR, MINUTE


class Limit(Struct, frozen=True):
    value: float
    sign: float  # 1 if it is passed upward, and −1 if downward


class Description(Struct, frozen=True, omit_defaults=True):
    """What the config last said of a sensor."""

    unit: str | None = None
    range: tuple[float, float] | None = None
    thresholds: dict[str, Limit] = {}
    on_change: bool = False
    stale_after: float | None = None


class Sensor(Struct):
    description: Description = field(default_factory=Description)
    inputs: list[str] = []  # all that it has ever had
    ignored: bool = False  # some reading was stored, and on purpose not learned
    first: float = math.inf  # the times of its archived readings
    last: float = -math.inf
    readings_from: float = -math.inf  # before this, the size limit has left only summaries
    minutes_from: float = -math.inf  # and before this, only those by the hour and the day

    def span_with(self, readings: Rows) -> tuple[float, float]:
        times = dated(readings)
        return float(times.min(initial=self.first)), float(times.max(initial=self.last))


class Catalog(Struct):
    archived: int = 0  # a position in the journal
    sensors: dict[str, Sensor] = {}  # by output
    history_file: str = ""  # stands for the contents of the `history` that was last imported

    def describe(self, descriptions: Mapping[str, Description]) -> None:
        for output, description in descriptions.items():
            self.sensors.setdefault(output, Sensor()).description = description


def read_catalog(db: sqlite3.Connection, stream: str) -> Catalog:
    """A damaged one is made again from the blocks. Archiving the journal a second time adds nothing."""
    if row := db.execute("SELECT data FROM history_streams WHERE stream = ?", (stream,)).fetchone():
        try:
            return msgpack.decode(unseal(row[0]), type=Catalog)
        except Damaged:
            pass
    query = "SELECT output, tier, min(first), max(last) FROM history_blocks WHERE stream = ? GROUP BY output, tier"
    spans: dict[str, dict[int, tuple[float, float]]] = {}
    for output, tier, first, last in db.execute(query, (stream,)):
        spans.setdefault(output, {})[tier] = first, last
    return Catalog(sensors={output: _sensor_with(tiers) for output, tiers in spans.items()})


def _sensor_with(spans: dict[int, tuple[float, float]]) -> Sensor:
    """A tier that begins later than the hours do has lost its oldest blocks to the size limit."""
    first, last = spans.get(READING_TIER, (math.inf, -math.inf))
    oldest = spans.get(HOUR, (math.inf,))[0]
    sensor = Sensor(first=first, last=last)
    if oldest + HOUR <= first < math.inf:
        sensor.first, sensor.readings_from = oldest, first // MINUTE * MINUTE
        if oldest + HOUR <= (minutes := min(spans.get(MINUTE, (first,))[0], first)):
            sensor.minutes_from = minutes // HOUR * HOUR
    return sensor


def write_catalog(db: sqlite3.Connection, stream: str, catalog: Catalog, detail: int, minutes: int) -> None:
    """`detail` and `minutes` are the bytes by which those tiers have grown."""
    query = """
        INSERT INTO history_streams VALUES (?1, ?2, ?3, ?4) ON CONFLICT (stream)
        DO UPDATE SET detail_bytes = detail_bytes + ?2, minute_bytes = minute_bytes + ?3, data = ?4"""
    db.execute(query, (stream, detail, minutes, seal(msgpack.encode(catalog))))
