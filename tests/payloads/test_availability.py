"""What a device says of itself."""

import pytest
from support.payloads import T, payload

from streamsde.errors import UsageError
from streamsde.ingest.payload import Payload
from streamsde.ingest.reader import Reader
from streamsde.ingest.source import Source

DEVICES = [
    ("zigbee2mqtt/Prep room", "zigbee2mqtt/Prep room/availability", '{"state":"offline"}', '{"state":"online"}'),
    ("zigbee2mqtt/lab/fridge", "zigbee2mqtt/lab/fridge/availability", "offline", "online"),
    ("zigbee2mqtt/Prep room", "zigbee2mqtt/bridge/state", '{"state":"offline"}', '{"state":"online"}'),
    ("tele/cold_room/SENSOR", "tele/cold_room/LWT", "Offline", "Online"),
    ("cold_room/tele/SENSOR", "cold_room/tele/LWT", "Offline", "Online"),
    ("incubator/sensor/chamber/state", "incubator/status", "offline", "online"),
    ("shellyplus1-0a1b2c/events/rpc", "shellyplus1-0a1b2c/online", "false", "true"),
    ("shellyplus1-0a1b2c/status/temperature:0", "shellyplus1-0a1b2c/online", "false", "true"),
    ("shellies/plug/relay/0/power", "shellies/plug/online", "false", "true"),
]


class Retained(Payload):
    retained = True


def offline_after(reader, topic, content, seconds=0):
    """The reader is then loaded from its dump, as after a restart."""
    reader.read(payload(content, topic, T + seconds))
    reader.load(reader.dump())
    return bool(reader.availability.offline)


def rig(**options):
    return Reader(Source(topic="rig", availability="rig/up", **options))


@pytest.mark.parametrize(("topic", "will", "offline", "online"), DEVICES)
def test_known_layouts_need_no_setting(topic, will, offline, online):
    reader = Reader(Source(topic=topic))
    said = [offline_after(reader, will, word) for word in (online, offline, "", online, offline)]
    assert said == [False, True, True, False, True]
    assert reader.availability.offline == f"reported offline on {will}"
    assert reader.changed
    assert Reader(Source(topic=topic, availability=False)).availability.topics == []


def test_a_word_is_never_a_reading():
    assert rig().read(payload("0", "rig/up")) == []
    with pytest.raises(UsageError, match="a topic of its own"):
        Source(topic="rig", availability="rig")


def test_a_device_stays_offline_when_its_bridge_returns():
    reader = Reader(Source(topic="zigbee2mqtt/a"))
    offline_after(reader, "zigbee2mqtt/a/availability", "offline")
    offline_after(reader, "zigbee2mqtt/bridge/state", "offline")
    assert offline_after(reader, "zigbee2mqtt/bridge/state", "online")


def test_only_a_new_reading_outweighs_a_will():
    reader = rig(value="v", time="t")
    assert offline_after(reader, "rig/up", "offline")
    assert offline_after(reader, "rig", {"v": 1, "t": T - 100}, 5)
    reader.read(Retained("rig", b'{"v": 1, "t": 12}', T + 6))
    assert reader.availability.offline
    assert not offline_after(reader, "rig", {"v": 1, "t": T + 7}, 7)


def test_a_device_that_sleeps_between_reports_is_not_offline():
    reader, said = rig(), []
    for wakes, sleeps in [(0, 20), (600, 620), (1200, 1220), (1800, 5000)]:
        offline_after(reader, "rig/up", "online", wakes)
        said.append(offline_after(reader, "rig/up", "offline", sleeps))
    assert said == [True, False, False, True]


def test_devices_that_say_that_they_sleep():
    shelly = Reader(Source(topic="ht/events/rpc", value="params.tC"))
    offline_after(shelly, "ht/events/rpc", {"params": {"tC": 4, "sys": {"wakeup_period": 7200}}})
    assert not offline_after(shelly, "ht/online", "false", 90)
    assert not offline_after(Reader(Source(topic="tele/a/SENSOR")), "tele/a/LWT", "DeepSleep")


def test_a_device_that_repeats_that_it_is_online_is_not_taken_to_sleep():
    reader = rig()
    for start in (0, 2000, 4000):
        for seconds in range(start, start + 1000, 60):
            offline_after(reader, "rig/up", "online", seconds)
        assert offline_after(reader, "rig/up", "offline", start + 1000)
