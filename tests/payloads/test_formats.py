import subprocess
import sys
import tracemalloc
from importlib.metadata import EntryPoint, EntryPoints

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.payloads import T, payload, read

from streamsde.errors import UsageError
from streamsde.ingest import formats
from streamsde.ingest.formats import Format, find_format
from streamsde.ingest.limits import MAX_DEPTH
from streamsde.ingest.payload import MAX_BYTES, MAX_RECORDS, Malformed
from streamsde.ingest.reader import Reader
from streamsde.ingest.source import Source


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{"v": 1.5}\r\n\0',
        '{"a": NaN, "b": -Infinity, "c": -nan, "d": ovf, "e": 1e999, "v": 1.5}',
        "{'ok': True, 'note': None, 'v': 1.5}",
        '{"a": [1, 2,], "v": 1.5,}',
        '{"note": "nan, \'True\' \\" ,}", "a": nan, "v": 1.5}',
        b'{"unit": "\xb0C", "v": 1.5}',
    ],
)
def test_json_dialects(text):
    assert read(text, value="v") == [(None, 1.5)]


def test_a_dialect_leaves_text_alone():
    assert read('{"id": "nan, True,]", "v": nan}', value="v", where="id == 'nan, True,]'") == [(None, None)]


@pytest.mark.parametrize("text", ['{"v": 1 + 1}', '{"v": 012}', '{"v": 1 2}', '{"v": abs(1)}', '{"v": nan', "{1, 2}"])
def test_a_dialect_is_never_evaluated_or_repaired(text):
    with pytest.raises(Malformed, match="not valid JSON"):
        read(text, value="v")


def test_json_lines_are_a_batch():
    assert read(f'{{"t": {T}, "v": 1}}\n{{"t": {T + 1}, "v": 2}}\n', value="v", time="t") == [(T, 1), (T + 1, 2)]


@pytest.mark.parametrize("text", ['{"v": 1} x', '{"v": }', '{"v": 1,5}', '{"v": "1', "<html>", "ERR 12"])
def test_broken_json(text):
    with pytest.raises(Malformed):
        read(text, value="v")


@pytest.mark.parametrize("text", ["unavailable", "null", "", "21.5"])
def test_a_bare_value_has_no_fields(text):
    assert read(text, value="v") == []


def test_msgpack_with_number_keys_and_its_own_timestamps():
    packed = msgpack.packb({1: msgpack.Timestamp(T, 5 * 10**8), b"v": 2.5, 3: msgpack.ExtType(5, b"x")})
    assert read(packed, format="msgpack", time='"1"', value="v") == [(T + 0.5, 2.5)]


@pytest.mark.parametrize(
    "line", ["a,21.5", 'a, "21.5"', "a;21,5", "\t21.5\t", "a|21.5", '"a;b",21.5\r\n\r\n', "a,21.5\0"]
)
def test_csv_separators(line):
    assert read(line, format="csv", value="[1]") == [(None, 21.5)]


@pytest.mark.parametrize("options", [{"value": "temp"}, {"value": "[1]"}, {"value": "[-1]", "each": "[1:]"}])
def test_csv_with_a_header(options):
    assert read("probe,temp\na,1\nb,2", format="csv", **options) == [(None, 1), (None, 2)]


def test_csv_with_trailing_separators_or_a_missing_first_reading():
    assert read("probe,temp,\na,1,", format="csv", value="temp") == [(None, 1)]
    assert read("a,\na,1", format="csv", value="[1]") == [(None, None), (None, 1)]


def test_csv_of_one_column_or_with_a_short_row():
    assert read("1.5\n2.5", format="csv") == [(None, 1.5), (None, 2.5)]
    assert read("1,2\n3", format="csv", value="[1]") == [(None, 2)]


def test_line_protocol():
    text = f'# note\n\ncold\\ room,a\\=b=c\\,d s="x, \\"y\\"=1\n z",v\\ 1=-2i,u=3u,b=F {T}000\r\nother v=1'
    where = "measurement == 'cold room' && tags.\"a=b\" == 'c,d' && fields.s == 'x, \"y\"=1\n z'"
    for key, value in {'"v 1"': -2, "u": 3, "b": 0}.items():
        assert read(text, format="influx", where=where, value=f"fields.{key}") == [(T, value)]


@pytest.mark.parametrize("line", ["m", "m,t=1", "m v=1,", "m v=1x", 'm v="a', "m v=1 soon", "m,t v=1", "m v=1.5i"])
def test_a_bad_line_spares_the_others(line):
    with pytest.raises(Malformed, match="not line protocol") as error:
        read(f"m v=1\n{line}\nm v=2", format="influx", value="fields.v")
    assert error.value.rest == [(None, 1), (None, 2)]


def test_senml_bases_relative_times_sums_and_booleans():
    pack = [{"bn": "a", "bs": 10, "t": -5, "v": 1, "s": 2}, {"bn": "b", "bt": T - 9}, {"t": 1, "vb": False}]
    assert read(pack, format="senml", where="n == 'a'") == [(T - 4, 1)]
    assert read(pack, format="senml", where="n == 'a'", value="s") == [(T - 4, 12)]
    assert read(pack, format="senml", where="n == 'b'") == [(T - 8, 0)]


@pytest.mark.parametrize("pack", [{"n": "a", "v": 1}, [1], [{"v": "1"}], [{"n": 1, "v": 1}], [{"v": 1, "x_": 0}]])
def test_what_is_not_senml(pack):
    with pytest.raises(Malformed, match="SenML"):
        read(pack, format="senml")


def test_several_sensors_are_not_mixed():
    with pytest.raises(Malformed, match=r"several sensors.*tags\.p == 'b'"):
        read("m,p=a v=1\nm,p=b v=2", format="influx", value="fields.v")
    assert read("m,p=a v=1\nm,p=b w=2", format="influx", value="fields.v") == [(None, 1)]


@given(st.lists(st.tuples(st.integers(10**9, 2 * 10**9), st.floats(-1e300, 1e300)), min_size=1))
def test_every_format_gives_the_same_readings(readings):
    assert read([{"t": t, "v": v} for t, v in readings], each="@", time="t", value="v") == readings
    assert read([{"t": t, "v": v} for t, v in readings], format="senml") == readings
    assert read(msgpack.packb(readings), format="msgpack", each="@", time="[0]", value="[1]") == readings
    assert read("".join(f"{t},{v}\n" for t, v in readings), format="csv", time="[0]", value="[1]") == readings
    assert read("".join(f"m v={v} {t}\n" for t, v in readings), format="influx", value="fields.v") == readings


@pytest.mark.parametrize(
    ("format", "nested"),
    [("json", lambda n: "[" * n + "1" + "]" * n), ("msgpack", lambda n: b"\x91" * n + b"\x01")],
)
def test_the_limit_on_nesting(format, nested):
    assert read(nested(MAX_DEPTH), format=format, value="[0]" * MAX_DEPTH) == [(None, 1)]
    for depth in (MAX_DEPTH + 1, 10**6):
        with pytest.raises(Malformed, match="limit of 100 levels"):
            read(nested(depth), format=format)


def test_long_payloads_of_several_documents_or_none():
    assert read('{"v": 1}\n' * 1000, value="v") == [(None, 1)] * 1000
    assert read(" " * 1000) == []


def test_msgpack_that_claims_more_than_it_holds_takes_no_memory():
    tracemalloc.start()
    with pytest.raises(Malformed, match="cut short"):
        read(b"\xdd\x00\x00\xff\xff" * 50 + bytes(2**16), format="msgpack")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**21


@pytest.mark.parametrize(
    ("format", "text"), [("csv", "{}"), ("influx", "{}"), ("json", "[{}1]")], ids=["csv", "influx", "json"]
)
def test_the_limit_on_records(format, text):
    with pytest.raises(Malformed, match="limit of 500,000 records"):
        read(text.format("1,\n" * (MAX_RECORDS + 1)), format=format, each="@")


@pytest.mark.parametrize(
    ("format", "build"),
    [
        ("msgpack", lambda n: b"\xdd" + n.to_bytes(4) + b"\x80" * n),
        ("msgpack", lambda n: b"\xdc\x13\x88" + (b"\xdc\x03\xe8" + b"\xe0" * 1000) * 5000),
        ("json", lambda n: b"[" + b"{}," * n + b"1]"),
        ("json", lambda n: b"[" + b"-9," * n + b"nan]"),
        ("csv", lambda n: b"12," * n),
        ("influx", lambda n: b"m " + b"a=1," * (n // 2) + b"a=1"),
    ],
)
def test_too_many_values_are_refused_before_they_take_memory(format, build):
    data = build(5_000_000)
    tracemalloc.start()
    with pytest.raises(Malformed, match="over the limit"):
        read(data, format=format)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * len(data)


def test_the_limit_on_size():
    assert read("1".ljust(MAX_BYTES)) == [(None, 1)]
    with pytest.raises(Malformed, match="limit of 16 MiB"):
        read("1".ljust(MAX_BYTES + 1))


class Counting(Format):
    parses = 0

    def parse(self, payload):
        self.parses += 1
        return {"a": 1 / int(payload.data)}


@pytest.fixture
def plugins(monkeypatch):
    """Only these are installed."""
    targets = {"json": "streamsde.ingest.formats.json:Json", "counting": f"{__name__}:Counting", "broken": "nowhere:X"}
    installed = EntryPoints(EntryPoint(name, target, formats.GROUP) for name, target in targets.items())
    monkeypatch.setattr(formats, "entry_points", lambda group: installed)
    forget_formats()
    yield
    forget_formats()


def forget_formats():
    find_format.cache_clear()
    formats.format_names.cache_clear()


def test_a_payload_is_parsed_once(plugins):
    message = payload("4")
    assert [Reader(Source(format="counting", value="a")).read(message) for _ in range(3)] == [[(None, 0.25)]] * 3
    assert find_format("counting").parses == 1


def test_a_plugin_that_raises_affects_only_its_readers(plugins):
    message = payload("0")
    with pytest.raises(Malformed, match="Counting failed: ZeroDivisionError"):
        Reader(Source(format="counting")).read(message)
    assert Reader(Source()).read(message) == [(None, 0)]


@pytest.mark.parametrize(("name", "message"), [("sparkplug", "pip install"), ("broken", "failed to load")])
def test_a_missing_or_broken_plugin(plugins, name, message):
    with pytest.raises(UsageError, match=message):
        Source(format=name)


def test_formats_load_lazily():
    code = "import sys, streamsde.ingest.reader as r; r.Reader(r.Source()); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "streamsde.ingest.formats.json" in loaded
    assert not {"streamsde.ingest.formats.csv", "streamsde_sparkplug", "msgpack", "numpy"} & set(loaded)
