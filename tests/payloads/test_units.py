import subprocess
import sys

import pytest
from support.payloads import payload, read

from streamsde.config.streams import InputConfig, StreamConfig
from streamsde.ingest.payload import Malformed
from streamsde.ingest.reader import Reader
from streamsde.ingest.source import Source


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        *(("39.2 °F", "°C", 4), ("32F", "C", 0), ("4 ℃", "deg F", 39.2), ("77.15 K", "Celsius", -196)),
        *(("850 mK", "K", 0.85), ("512 MiB", "GiB", 0.5), ("1 kB", "B", 1000), ("1013 mb", "kPa", 101.3)),
        *(("760 Torr", "atm", 1), ("5 mTorr", "torr", 0.005), ("1 bar", "PSI", 14.5037737730), ("2 kΩ", "ohm", 2000)),
        *(("1 mg/m³", "ug/m3", 1000), ("60 L/h", "lpm", 1), ("0.04 %", "ppm", 400), ("1500 µS/cm", "mS/cm", 1.5)),
        *(("45 %RH", "%", 45), ("7 pH", "ph", 7), ("4 °C", "degrees", 4), ("3 Brix", "sugar", 3), ("4", "°F", 4)),
    ],
)
def test_a_reading_is_converted_to_the_streams_unit(text, unit, value):
    assert read(text, unit=unit) == [(None, pytest.approx(value, rel=1e-10, abs=0))]


def test_the_first_unit_outlives_a_restart():
    first, second = Reader(Source()), Reader(Source())
    first.read(payload("4.0 C"))
    assert first.changed
    second.load(first.dump())
    assert (second.read(payload("39.2 °F")), second.unit) == ([(None, 4.0)], "°C")


@pytest.mark.parametrize(("first", "other"), [("°C", "V"), ("°C", "blips"), ("W", "dBm"), ("%", "°"), ("pH", "mV")])
def test_a_unit_that_cannot_be_converted_is_named(first, other):
    with pytest.raises(Malformed, match=f"'{other}' cannot be converted to '{first}'") as error:
        read([f"1 {first}", f"2 {other}", f"3 {first}"], each="@")
    assert error.value.rest == [(None, 1), (None, 3)]


def test_a_stray_first_unit_is_a_fault_if_the_stream_has_its_own():
    with pytest.raises(Malformed, match="'V' cannot be converted to '°C'") as error:
        read(["12 V", "39.2 °F"], each="@", unit="°C")
    assert error.value.rest == [(None, 4)]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ({"AM2301": {"Temperature": 39.2}, "TempUnit": "F"}, {"value": "AM2301.Temperature"}),
        ({"probe": {"value": 39.2, "unit": "degF"}}, {"value": "probe.value"}),
        ({"flow": 4, "other": 1, "unit": "F"}, {"value": "flow"}),
        ({"temp": 39.2, "humidity": 45, "unit": "F"}, {"value": "temp"}),
        ({"bath": 39.2, "ts": 1739266200, "units": "F"}, {"value": "bath"}),
        ({"bath": 39.2, "other": 1, "bath_unit": "F"}, {"value": "bath"}),
        ([{"n": "a", "u": "K", "v": 277.15}], {"format": "senml"}),
        ({"value": 4, "unit": "9**9**9**9"}, {"value": "value"}),
    ],
)
def test_a_unit_in_a_field_of_its_own(content, options):
    assert read(content, unit="°C", **options) == [(None, 4)]


def test_an_input_does_not_take_the_unit_of_the_readings():
    stream = StreamConfig(topic="a", value="y", unit="°C", inputs={"u": InputConfig()})
    assert Reader(stream.input_sources()["u"]).read(payload({"u": "12 V"})) == [(None, 12)]


def test_pint_is_loaded_only_to_convert():
    code = (
        "import sys; from streamsde.ingest.units import Converter; "
        "Converter('°C').convert(4, 'C'); Converter().convert(4, 'V'); assert 'pint' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
