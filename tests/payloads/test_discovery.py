import random
import re
import tomllib
from datetime import datetime
from pathlib import Path

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.payloads import T, payload

from streamsde.config.draft import draft_config
from streamsde.config.file import config_from_table
from streamsde.config.service import BrokerConfig
from streamsde.ingest.discovery import SignalFinder, signals_in, stream_name, why_no_signal
from streamsde.ingest.discovery.finder import IDS_TO_DECIDE
from streamsde.ingest.discovery.inventory import Inventory
from streamsde.ingest.reader import Reader


def found(content, topic="lab"):
    """What each signal's own options read from the payload."""
    message = payload(content, topic)
    return {signal.name: Reader(signal.source).read(message) for signal in signals_in(message)}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("21.5", {"lab": [(None, 21.5)]}),
        ({"value": "1.5", "ts": T * 1000}, {"lab": [(T, 1.5)]}),
        ({"t": 21.5, "h": 40}, {"lab_t": [(None, 21.5)], "lab_h": [(None, 40)]}),
        ({"t": 12.5, "value": 3}, {"lab": [(None, 3)]}),
        ({"a": {"xy": [1, 2]}, "wave": list(range(99))}, {"lab_a_xy_0": [(None, 1)], "lab_a_xy_1": [(None, 2)]}),
        ({"sensor": 512}, {"lab_sensor": [(None, 512)]}),
        ({"sensor": "pt100", "value": 3}, {"lab_pt100": [(None, 3)]}),
        ({"t": [T - 1, T], "ph": [7, 8], "gain": [1]}, {"lab_ph": [(T - 1, 7), (T, 8)]}),
        ({"device": "d", "probes": [{"id": "a", "log": [[T, 5]]}]}, {"lab_d_probes_a_log_1": [(T, 5)]}),
        ({"racks": [{"id": "a", "slots": [{"id": "b", "x": 5}]}]}, {"lab_racks_a_slots_b_x": [(None, 5)]}),
        ([[T - 1, 5], [T, 6]], {"lab_1": [(T - 1, 5), (T, 6)]}),
        (
            {"ts": T, "sensors": [{"id": "a", "v": 1}, {"id": "b", "v": 2}]},
            {"lab_a": [(T, 1)], "lab_b": [(T, 2)]},
        ),
        ({"device": "d", "readings": [{"ts": T - 1, "ph": 7}, {"ts": T, "ph": 8}]}, {"lab_d_ph": [(T - 1, 7), (T, 8)]}),
        (f'{{"ts": {T - 1}, "ph": 7}}\n{{"ts": {T}, "ph": 8}}', {"lab_ph": [(T - 1, 7), (T, 8)]}),
        (msgpack.packb({"ts": T, "ph": 7}), {"lab_ph": [(T, 7)]}),
        (f"m,p=a x=1 {T}\nm,p=b x=2 {T}", {"lab_m_a_x": [(T, 1)], "lab_m_b_x": [(T, 2)]}),
        ([{"bn": "r:", "n": "x", "v": 1}, {"n": "rssi", "v": -70}], {"lab_r_x": [(None, 1)]}),
        (f"probe1,{T},21.5", {"lab_probe1_2": [(T, 21.5)]}),
        (f"time;ph\n{T};7,1", {"lab_ph": [(T, 7.1)]}),
    ],
)
def test_signals_in_every_shape(content, expected):
    assert found(content) == expected


def test_a_batch_under_a_label_belongs_to_that_device():
    (signal,) = signals_in(payload({"device": "a", "log": [{"ts": T, "ph": 7}]}))
    assert Reader(signal.source).read(payload({"device": "b", "log": [{"ts": T, "ph": 7}]})) == []


def test_ids_counters_and_link_quality_are_skipped():
    noise = (
        "seq msg_id messageId count counter boot_count fCnt rssi wifi_rssi RSSI snr linkquality link_quality "
        "signal_strength uptime uptime_s millis free_heap version fw_build port status_code ts battery_ok "
        "password pin api_key access_token"
    )
    signals = "temp T co2 pm2_5 cell_count counts signal total_power "
    signals += "residence_time port_pressure tracking_error battery channel1"
    document = dict.fromkeys(f"{noise} {signals}".split(), 5) | {"last_boot": T - 99, "Wifi": {"x": 1}, "on": True}
    assert sorted(signal.source.value for signal in signals_in(payload(document))) == sorted(signals.split())


@pytest.mark.parametrize(
    ("topic", "content"),
    [
        *(
            ("lab/a", text)
            for text in ("ON", "online", "nan", "1,250", "1.2.3", "started, all 3 probes, fine", b"\xff\0")
        ),
        *((topic, "5") for topic in ("lab/rssi", "a/sensor/uptime/state", "lab/a/set", "homie/a/$stats/x", "$SYS/x")),
        ("homeassistant/sensor/a/config", {"expire_after": 60}),
        ("elsewhere/a/prediction", {"value": 1, "expected_sd": 2}),
    ],
)
def test_what_holds_no_signal(topic, content):
    assert found(content, topic) == {}


@pytest.mark.parametrize(
    ("content", "unit"),
    [
        ("4 mbar", "mbar"),
        ({"value": 4, "unit": "C"}, "°C"),
        ({"flow": 4, "units": "L/min", "seq": 1}, "L/min"),
        ({"a": {"Temperature": 4}, "TempUnit": "F"}, "°F"),
        ({"pressure_hPa": 4}, "hPa"),
        ({"probe_c": 4}, None),
        ({"a": 4, "b": 5, "unit": "V"}, None),
    ],
)
def test_units(content, unit):
    assert signals_in(payload(content))[0].unit == unit


@pytest.mark.parametrize(
    ("stamp", "is_used"),
    [
        (T - 86400 * 20, True),
        (T + 3600, False),
        (1_200_000_000, False),
        (datetime.fromtimestamp(T).isoformat(), True),
        (datetime.fromtimestamp(T - 7200).isoformat(), False),
    ],
)
def test_a_clock_is_used_only_if_it_can_be_trusted(stamp, is_used):
    assert [signal.source.time for signal in signals_in(payload({"time": stamp, "x": 1}))] == [
        "time" if is_used else None
    ]


@pytest.mark.parametrize(
    ("content", "reason"),
    [("1,250", "set decimal"), ("nan", "missing"), ("ON", "state"), ("-70", "link quality"), ('{"a": ', "cut short")],
)
def test_why_a_topic_has_no_signal(content, reason):
    assert reason in why_no_signal(payload(content, "lab/rssi"))


def test_a_signal_does_not_depend_on_its_neighbours_or_their_order():
    alone = signals_in(payload({"model": "m", "channel": 2, "x": 1}))
    assert alone[0] in signals_in(payload({"y": 5, "x": 2.5, "channel": 2, "model": "m"}))


def test_a_clock_that_is_not_yet_set_is_used_once_it_is():
    (signal,) = signals_in(payload({"ts": 12, "x": 1}))
    reader = Reader(signal.source)
    assert [reader.read(payload({"ts": ts, "x": 1})) for ts in (12, T - 500)] == [[(None, 1)], [(T - 500, 1)]]


def test_tasmotas_probes_are_followed_by_their_ids():
    cold, warm = {"Id": "0316A279D7FF", "Temperature": 4.5}, {"Id": "01212F86C1AA", "Temperature": 37}
    topic, expected = "tele/a/SENSOR", {"0316a279d7ff": [(None, 4.5)], "01212f86c1aa": [(None, 37)]}
    signals = signals_in(payload({"DS18B20-1": cold, "DS18B20-2": warm, "TempUnit": "C"}, topic))
    swapped = payload({"DS18B20-1": warm, "DS18B20-2": cold, "TempUnit": "C"}, topic)
    assert {s.name.split("_")[-2]: Reader(s.source).read(swapped) for s in signals} == expected
    assert signals_in(payload({"DS18B20": cold, "TempUnit": "C"}, topic)) == signals[:1]
    assert signals[0].unit == "°C"


def test_short_binary_payloads_hold_no_signal():
    rng = random.Random(0)
    noise = [rng.randbytes(rng.randint(2, 8)) for _ in range(5000)]
    assert [data for data in noise if signals_in(payload(data)) and not data.isascii()] == []


def test_discovery_sets_up_availability():
    (signal,) = signals_in(payload({"temperature": 4.5, "linkquality": 80}, "z2m/fridge"))
    assert signal.source.availability == "z2m/fridge/availability"
    inventory = Inventory()
    for topic, text in {"lab/a/status": "online", "lab/a/x": "1", "lab/b/status": "on", "lab/b/x": "1"}.items():
        inventory.hear(payload(text, topic))
    inventory.conclude()
    streams = config_from_table(tomllib.loads(draft_config(BrokerConfig(), inventory)), Path()).streams
    assert [stream.availability for stream in streams.values()] == ["lab/a/status", None]


def hear(finder, ids):
    news = [finder.hear(payload({"id": id, "x": 1.5}, "lab")) for id in ids]
    return [signal for signals, _ in news for signal in signals], sum(len(held) for _, held in news)


def test_an_id_that_repeats_names_a_sensor():
    signals, held = hear(SignalFinder(), [1, 2, 3, 1, 2, 4])
    assert ([signal.name for signal in signals], held) == (["lab_1_x", "lab_2_x", "lab_3_x", "lab_4_x"], 3)
    assert [signal.name for signal in hear(SignalFinder(s.source for s in signals), [2, 5])[0]] == ["lab_5_x"]


def test_an_id_that_never_repeats_numbers_the_messages():
    signals, held = hear(SignalFinder(), range(100))
    assert ([(signal.name, signal.source.where) for signal in signals], held) == ([("lab_x", None)], IDS_TO_DECIDE - 1)
    assert hear(SignalFinder([signals[0].source]), [7, 7, 8]) == ([], 0)


@given(st.lists(st.text(max_size=80)))
def test_a_name_is_one_safe_level(parts):
    name = stream_name(*parts)
    assert re.fullmatch(r"[^\W_][\w-]*", name)
    assert len(name.encode()) <= 100


AWKWARD = st.text(st.sampled_from(" \"'`\\/.[]${}=\n\r\t\x1b\x7f\u202e\u2028é温😀ab1"), min_size=1, max_size=6)


@settings(max_examples=150)
@given(st.lists(st.tuples(AWKWARD, AWKWARD, AWKWARD), min_size=1, max_size=4, unique_by=lambda triple: triple[0]))
def test_a_drafted_config_reads_what_was_heard_whatever_the_characters(triples):
    inventory, messages = Inventory(), []
    for index, (topic, label, key) in enumerate(triples):
        messages.append(payload({"name": label, "x" + key: index, "unit": label}, f"lab/x{topic}x"))
        inventory.hear(messages[-1])
        inventory.hear(payload("off", topic))
    text = draft_config(BrokerConfig(), inventory)
    assert text.replace("\n", "").isprintable()
    streams = config_from_table(tomllib.loads(text), Path()).streams.values()
    for index, message in enumerate(messages):
        readings = [Reader(stream).read(message) for stream in streams if stream.topic == message.topic]
        assert readings == ([] if "/$" in message.topic else [[(None, index)]])
