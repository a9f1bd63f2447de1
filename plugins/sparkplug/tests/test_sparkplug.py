"""Payloads are put together here byte by byte, so that the plugin's schema is checked and not assumed."""

import gzip
import math
import struct
import zlib
from pathlib import Path

import pytest
from support.broker import Broker
from support.daemons import daemon

from streamsde.config.file import load_config
from streamsde.ingest.discovery import signals_in, why_no_signal
from streamsde.ingest.payload import MAX_BYTES, Malformed, Payload
from streamsde.ingest.reader import Reader
from streamsde.ingest.source import Source
from streamsde.store.codec import pack, unpack

T = 1739266200
DATA, BIRTH = (f"spBv1.0/pilot/{kind}/edge1/autoclave" for kind in ("DDATA", "DBIRTH"))
NAME, ALIAS, TIME, DATATYPE, IS_NULL, PROPERTIES, TEMPLATE = 1, 2, 3, 4, 7, 9, 18
INT, LONG, FLOAT, DOUBLE, BOOL, TEXT = range(10, 16)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encode(*fields):
    data = b""
    for number, value in fields:
        if isinstance(value, float):
            wire, body = (5, struct.pack("<f", value)) if number == FLOAT else (1, struct.pack("<d", value))
        elif isinstance(value, int):
            wire, body = 0, varint(value)
        else:
            value = encode(*value.items()) if isinstance(value, dict) else value
            body = value.encode() if isinstance(value, str) else value
            wire, body = 2, varint(len(body)) + body
        data += varint(number << 3 | wire) + body
    return data


def message(*metrics, topic=DATA):
    return Payload(topic, encode((1, T * 1000), *((2, metric) for metric in metrics)), T + 1)


def reader(name="a", topic=DATA):
    return Reader(Source(topic=topic, format="sparkplug", where=f"name == '{name}'"))


@pytest.mark.parametrize(
    ("fields", "value"),
    [
        ({DATATYPE: 1, INT: 0xFB}, -5),
        ({DATATYPE: 2, INT: 0xFFFFFFFB}, -5),
        ({DATATYPE: 3, INT: 2**64 - 5}, -5),
        ({DATATYPE: 4, LONG: 2**64 - 5}, -5),
        ({DATATYPE: 6, INT: 0xFFFB}, 65531),
        ({DATATYPE: 7, INT: 2**32 - 5}, 2**32 - 5),
        ({DATATYPE: 7, LONG: 2**32 - 5}, 2**32 - 5),
        ({DATATYPE: 9, FLOAT: 1.25}, 1.25),
        ({DATATYPE: 10, DOUBLE: 0.1}, 0.1),
        ({DATATYPE: 11, BOOL: 0}, 0),
        ({DATATYPE: 12, TEXT: "4.5"}, 4.5),
    ],
)
def test_datatypes(fields, value):
    assert reader().read(message({NAME: "a", **fields})) == [(T, value)]


@pytest.mark.parametrize(
    "fields", [{IS_NULL: 1}, {INT: 3, PROPERTIES: {1: "Quality", 2: {3: 500}}}, {DOUBLE: math.inf}]
)
def test_missing_readings(fields):
    ((_, value),) = reader().read(message({NAME: "a", **fields}))
    assert math.isnan(value)


def test_aliases_and_datatypes_come_from_the_birth_and_outlive_a_restart():
    first, data = reader(), message({ALIAS: 0, INT: 0xFFFB, TIME: T * 1000 + 500}, {ALIAS: 1, INT: 9})
    assert first.topics == [DATA, BIRTH]
    assert first.read(data) == []
    assert "no birth message" in first.why_nothing(data)
    assert "no birth message" in why_no_signal(data)

    birth = message({NAME: "a", ALIAS: 0, DATATYPE: 2, INT: 1}, {NAME: "b", ALIAS: 1, DATATYPE: 2, INT: 2}, topic=BIRTH)
    assert first.read(birth) == [(T, 1)]
    assert first.changed
    second = reader()
    second.load(unpack(pack(first.dump())))
    memory = second.dump()["memory"]
    assert second.read(data) == [(T + 0.5, -5)]
    second.read(birth)
    assert second.dump()["memory"] is memory


def test_a_rebirth_replaces_the_aliases():
    node = reader(topic="spBv1.0/pilot/NDATA/edge1")
    data, birth = node.topics
    node.read(message({NAME: "a", ALIAS: 1, INT: 0}, topic=birth))
    node.read(message({NAME: "b", ALIAS: 1, INT: 0}, {NAME: "a", ALIAS: 2, INT: 0}, topic=birth))
    assert node.read(message({ALIAS: 1, INT: 10}, {ALIAS: 2, INT: 20}, topic=data)) == [(T, 20)]


def test_members_of_a_template():
    motor = reader("Motor/Speed")
    birth = message({NAME: "Motor", ALIAS: 4, TEMPLATE: {2: {NAME: "Speed", DATATYPE: 1, INT: 3}}}, topic=BIRTH)
    assert motor.read(birth) == [(T, 3)]
    assert motor.read(message({ALIAS: 4, TEMPLATE: {2: {NAME: "Speed", INT: 255}}})) == [(T, -1)]


@pytest.mark.parametrize("compress", [zlib.compress, gzip.compress])
def test_compressed_payloads(compress):
    def wrapped(data):
        return Payload(DATA, encode((4, "SPBV1.0_COMPRESSED"), (5, compress(data, 1))), T)

    assert reader().read(wrapped(message({NAME: "a", INT: 7}).data)) == [(T, 7)]
    with pytest.raises(Malformed, match="over the limit"):
        reader().read(wrapped(bytes(MAX_BYTES + 1)))


def test_a_command_is_not_a_reading():
    assert reader().read(message({NAME: "a", INT: 7}, topic=DATA.replace("DATA", "CMD"))) == []


def test_what_is_not_sparkplug():
    nested = b""
    for _ in range(200):
        nested = encode((TEMPLATE, {2: nested}))
    for data in (b'{"a": 1}', message({NAME: "a", DOUBLE: 1.0}).data[:-1], message(nested).data):
        with pytest.raises(Malformed, match="Sparkplug B"):
            reader().read(Payload(DATA, data, T))


def test_discovery_from_a_birth():
    temperature = {NAME: "Chamber/Temp", ALIAS: 1, FLOAT: 121.0, PROPERTIES: {1: "engUnit", 2: {8: "°C"}}}
    (signal,) = signals_in(message({NAME: "bdSeq", LONG: 3}, {NAME: "Door", BOOL: 1}, temperature, topic=BIRTH))
    sample = load_config(Path(__file__).parent.parent / "config.toml").streams["autoclave"]
    assert (signal.source.topic, signal.source.where, signal.unit) == (sample.topic, sample.where, "°C")


def test_aliases_outlive_a_daemon_that_is_killed(tmp_path):
    topic = "streamsde/spbv1_0_pilot_ddata_edge1_autoclave_a/prediction"
    with Broker(tmp_path) as broker:
        with daemon(broker, "spBv1.0/#", "--state", tmp_path / "state") as client:
            client.publish(BIRTH, message({NAME: "a", ALIAS: 5, DATATYPE: 2, INT: 7}).data)
            assert client.latest(topic, timeout=300)["value"] == 7
        with daemon(broker, "spBv1.0/#", "--state", tmp_path / "state") as client:
            client.publish(DATA, message({ALIAS: 5, INT: 0xFFFB, TIME: (T + 5) * 1000}).data)
            assert client.latest(topic, lambda prediction: prediction["time"] > T)["value"] == -5
            client.publish("spBv1.0/pilot/NDEATH/edge1", message({NAME: "bdSeq", LONG: 0}).data)
            status = client.latest(topic.replace("prediction", "status"), lambda status: "NDEATH" in status["reason"])
            assert status["status"] == "stale"


def test_deaths_and_births_say_whether_a_device_is_online():
    device = reader()

    def offline_after(kind, session=None):
        topic = f"spBv1.0/pilot/{kind}/edge1" + "/autoclave" * kind.startswith("D")
        assert topic in device.availability.topics
        device.read(message(*[{NAME: "bdSeq", LONG: session}] * (session is not None), topic=topic))
        device.load(unpack(pack(device.dump())))
        return bool(device.availability.offline)

    assert [offline_after("DDEATH"), offline_after("DBIRTH"), offline_after("NDEATH", 0)] == [True, False, True]
    assert [offline_after("NBIRTH", 1), offline_after("DBIRTH")] == [True, False]
    assert [offline_after("NDEATH", 0), offline_after("NDEATH", 1)] == [False, True]  # the first is a late will
