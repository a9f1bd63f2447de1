"""Which recorded series goes to which stream. None may go to another sensor's."""

import tomllib

import pytest

from streamsde.config.file import config_from_table
from streamsde.daemon.importing.request import plan_import
from streamsde.ingest.files.selection import Selection

T0 = 1_700_000_000
FREEZERS = "".join(f'streams.freezer_{n}.topic = "lab/freezer_{n}/temp"\n' for n in (1, 2, 12))
WILD = 'streams.freezer.topic = "lab/+/temp"\n'


def wide(*columns, start=0):
    return f"time,{','.join(columns)}\n" + "".join(f"{T0 + start + t}{',1.5' * len(columns)}\n" for t in range(9))


def long(*entities):
    return "entity_id,state,last_changed\n" + "".join(f"{e},1.5,{T0 + t}\n" for e in entities for t in range(9))


def influx(*series):
    rows = (f",_result,{n},{T0 + t},1.5,{field},env,{tag}\n" for n, (field, tag) in enumerate(series) for t in range(9))
    return ",result,table,_time,_value,_field,_measurement,topic\n" + "".join(rows)


CASES = {
    "entities, however they are spelled": (
        FREEZERS,
        {"ha.csv": long("sensor.freezer_1_temperature", "sensor.freezer12", "sensor.lab_freezer_02_temp")},
        {
            "freezer_1": "sensor.freezer_1_temperature",
            "freezer_12": "sensor.freezer12",
            "freezer_2": "sensor.lab_freezer_02_temp",
        },
    ),
    "a device's other entities": (
        FREEZERS + 'streams.room.topic = "room"',
        {
            "ha.csv": long(
                "sensor.freezer_1_humidity", "sensor.freezer_21_temp", "sensor.freezer_2_b", "sensor.room_battery"
            )
        },
        {},
    ),
    "though its key is the export's column": (
        'streams.room = { topic = "room", value = "state" }',
        {"ha.csv": long("sensor.room_battery")},
        {},
    ),
    "a word of the topic that all probes share": (
        'streams.freezer_1.topic = "lab/freezer_1/probe"',
        {"ha.csv": long("sensor.freezer_7_probe")},
        {},
    ),
    "rooms that are numbered like years": (
        'streams.room.topic = "rooms/+/temp"',
        {"room 2014.csv": wide("temp"), "room 2015 2023.csv": wide("temp")},
        {"room_2014": "room 2014.csv", "room_2015": "room 2015 2023.csv"},
    ),
    "streams that are named after quantities": (
        'streams.temperature.topic = "a"\nstreams.humidity.topic = "b"',
        {"temperature.csv": wide("value"), "ha.csv": long("sensor.hall_humidity")},
        {"temperature": "temperature.csv"},
    ),
    "two that fit alike": ('streams.room.topic = "room"', {"ha.csv": long("sensor.room_temp", "sensor.room_rh")}, {}),
    "a unit says which": (
        'streams.room = { topic = "room", unit = "°C" }',
        {"ha.csv": long("sensor.room_temp", "sensor.room_rh")},
        {"room": "sensor.room_temp"},
    ),
    "a longer name is another stream's": (
        'streams.tank.topic = "a"\nstreams.tank_north.topic = "b"',
        {"ha.csv": long("sensor.tank_north", "sensor.kitchen")},
        {"tank_north": "sensor.tank_north"},
    ),
    "the topic names the device": (
        'streams.f = { topic = "zigbee2mqtt/Cold Room", value = "humidity" }',
        {"ha.csv": long("sensor.cold_room_temperature", "sensor.cold_room_humidity")},
        {"f": "sensor.cold_room_humidity"},
    ),
    "recorded_as": (
        'streams.a = { topic = "a", recorded_as = "sensor.x7" }',
        {"ha.csv": long("sensor.a", "sensor.x7")},
        {"a": "sensor.x7"},
    ),
    "InfluxDB's tags": (
        FREEZERS,
        {
            "i.csv": influx(
                ("temp", "lab/freezer_1/temp"), ("rssi", "lab/freezer_1/temp"), ("value", "lab/freezer_2/temp")
            )
        },
        {"freezer_1": "temp env lab/freezer_1/temp", "freezer_2": "value env lab/freezer_2/temp"},
    ),
    "a folder, with a record in parts": (
        FREEZERS,
        {
            "Freezer 1 2023-11.csv": wide("Temp (°C)", "RH (%)"),
            "Freezer 1 2023-12.csv": wide("Temp (°C)", start=99),
            "freezer_2/log.csv": wide("value"),
            "freezer_3.csv": wide("temp"),
        },
        {"freezer_1": "Freezer 1 2023-11.csv:Temp (°C) + Freezer 1 2023-12.csv", "freezer_2": "freezer_2/log.csv"},
    ),
    "columns, with an input and outputs": (
        FREEZERS + 'streams.rig = { topic = "rig", outputs.a.value = "a", outputs.b.value = "b", inputs.pump = {} }',
        {"all.csv": wide("freezer_1", "Freezer 2"), "rig.csv": wide("a", "b", "pump")},
        {
            "freezer_1": "all.csv:freezer_1",
            "freezer_2": "all.csv:Freezer 2",
            "rig/a": "rig.csv:a",
            "rig/b": "rig.csv:b",
            "rig/pump": "rig.csv:pump",
        },
    ),
    "the only stream": ('streams.tank.topic = "t"', {"old.csv": wide("y")}, {"tank": "old.csv"}),
    "but not its neighbour's file": ('streams.tank_1 = { topic = "t", value = "y" }', {"tank_2.csv": wide("y")}, {}),
    "a wildcard, from entities": (
        WILD,
        {"ha.csv": long("sensor.freezer_7_temperature", "sensor.freezer_7_battery", "sensor.hall_temperature")},
        {"freezer_7": "sensor.freezer_7_temperature"},
    ),
    "a wildcard, from files": (
        WILD,
        {"f01.csv": wide("temp"), "f02.csv": wide("temp", "rh")},
        {"freezer_f01": "f01.csv", "freezer_f02": "f02.csv:temp"},
    ),
    "a wildcard, from topics": (
        WILD,
        {"i.csv": influx(("value", "lab/A 1/temp"))},
        {"freezer_a_1": "value env lab/A 1/temp"},
    ),
    "a wildcard, with recorded_as": (
        WILD + 'streams.freezer.recorded_as = "sensor.probe_+_t"',
        {"ha.csv": long("sensor.probe_n_t", "sensor.freezer_7")},
        {"freezer_n": "sensor.probe_n_t"},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_series_goes_to_its_own_stream_or_to_none(tmp_path, case):
    toml, files, expected = CASES[case]
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    config = config_from_table(tomllib.loads(toml), tmp_path)
    plan, recorded = plan_import(config, config.state.dir, [tmp_path], Selection(), None, {}, lambda *_: None)
    signals = {
        f"{name}/{signal}".rstrip("/"): parts
        for name, stream in plan.streams.items()
        for signal, parts in (stream.sensors | stream.inputs).items()
    }
    assert {name: " + ".join(sorted(each.title for each in parts)) for name, parts in signals.items()} == expected
    assert len(plan.left) + sum(map(len, signals.values())) == len(recorded.series)
