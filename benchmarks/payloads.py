"""The time to turn a payload into readings, beside the few lines of Python that one would otherwise write."""

import json
import timeit
from datetime import datetime

import jmespath
import msgpack

from streamsde.ingest.discovery import SignalFinder
from streamsde.ingest.payload import Payload
from streamsde.ingest.reader import Reader
from streamsde.ingest.source import Source

NOW = 1767000000.5
ONE = {"ts": NOW, "temp": 21.53}
BATCH = [{"ts": NOW - i, "temp": 21.53 + i} for i in range(100)]
TASMOTA = {"Time": "2025-12-29T09:20:00", "BME280": {"Temperature": 4.6, "Humidity": 71.3}, "TempUnit": "C"}
TAGS = {"values": [{"id": f"tag{i % 2}", "v": 1.5 * i, "q": True, "t": 1767000000000 + i} for i in range(100)]}
KEYS = ("each", "where", "value", "time")
FIELDS = {"value": "temp", "time": "ts"}

CASES = {
    "Bare number": (21.53, {}),
    "JSON, epoch": (ONE, FIELDS),
    "JSON, epoch in ms": ({**ONE, "ts": 1767000000500}, FIELDS),
    "JSON, ISO time": ({**ONE, "ts": "2025-12-29T09:20:00.5Z"}, FIELDS),
    "JSON, nested, local time": (TASMOTA, {"value": "BME280.Temperature", "time": "Time", "timezone": "Europe/Berlin"}),
    "JSON, batch of 100": (BATCH, {"each": "@", **FIELDS}),
    "JSON, 50 of 100 by `where`": (TAGS, {"each": "values", "where": "id == 'tag1' && q", "value": "v", "time": "t"}),
    "msgpack, batch of 100": (msgpack.packb(BATCH), {"format": "msgpack", "each": "@", **FIELDS}),
    "CSV line": (b"1767000000.5,21.53", {"format": "csv", "time": "[0]", "value": "[1]"}),
    "Line protocol": (b"lab,room=a temp=21.53 1767000000500000000", {"format": "influx", "value": "fields.temp"}),
}


def microseconds(call):
    timer = timeit.Timer(call)
    number = max(1, int(0.002 / (timer.timeit(20) / 20)))
    return 1e6 * min(timer.repeat(40, number)) / number


def by_hand(options):
    """The same options through `json` and `jmespath`."""
    each, where, value, time = (jmespath.compile(options[key]) if key in options else None for key in KEYS)

    def stamp(written):
        return datetime.fromisoformat(written).timestamp() if isinstance(written, str) else written

    def read(data):
        document = json.loads(data)
        return [
            (time and stamp(time.search(record)), float(value.search(record) if value else record))
            for record in (each.search(document) if each else [document])
            if not where or where.search(record)
        ]

    return read


def row(name, content, options):
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    read, peer, hear = Reader(Source(**options)).read, by_hand(options), SignalFinder().hear
    count = len(read(Payload("lab/a", data, NOW)))
    ours = microseconds(lambda: read(Payload("lab/a", data, NOW))) / count
    theirs = "" if "format" in options else f"{microseconds(lambda: peer(data)) / count:.2f}"
    search = microseconds(lambda: hear(Payload("lab/a", data, NOW))) / count
    return f"| {name} | {ours:.2f} | {theirs} | {search:.1f} |"


if __name__ == "__main__":
    print("| Payload | streamsde, µs a reading | json and jmespath | Search for new signals |\n|---|---|---|---|")
    for name, case in CASES.items():
        print(row(name, *case))
