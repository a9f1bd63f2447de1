import re

import jmespath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.payloads import T, payload, read

from streamsde.errors import UsageError
from streamsde.ingest import paths
from streamsde.ingest.payload import Malformed
from streamsde.ingest.reader import Reader
from streamsde.ingest.source import Source
from streamsde.settings import from_table

SCALARS = st.sampled_from([None, True, False, 0, 1, 1.0, 2.5, "", "a", "1"])
DOCUMENTS = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner), max_leaves=8
)
PATHS = st.lists(st.sampled_from(["a", "b", 0, 1, -1]), max_size=3).map(paths.spell)
TESTS = PATHS | st.tuples(PATHS, st.sampled_from(["==", "!="]), st.sampled_from(["`0`", "`1`", "'a'", "'1'"])).map(
    " ".join
)


@settings(max_examples=300)
@given(st.lists(DOCUMENTS, min_size=3), PATHS, st.lists(TESTS, min_size=1, max_size=2).map(" && ".join))
def test_direct_look_ups_agree_with_the_library(documents, path, condition):
    for document in documents:
        assert paths.selector(path)(document) == jmespath.search(path, document)
        assert paths.condition(condition)(document) == jmespath.search(f"!!({condition})", document)


@given(st.text(), st.text() | st.integers())
def test_any_key_and_label_can_be_spelled(key, label):
    record = {key: {"id": label}}
    assert jmespath.search(f"{paths.spell([key, 'id'])} == {paths.literal(label)}", record) is True


@pytest.mark.parametrize("value", ["s[0].v", "s[?id == 'a'].v", "s[?id == 'a'].v | [0]", "abs(s[0].v)", "s[0].v || w"])
def test_null_differs_from_absent_in_any_expression(value):
    assert read({"s": [{"id": "a", "v": 2}]}, value=value) == [(None, 2)]
    assert read({"s": [{"id": "a", "v": None}]}, value=value) == [(None, None)]
    assert read({"s": [{"id": "a"}]}, value=value) == read({}, value=value) == []


def test_a_null_elsewhere_does_not_make_a_reading():
    assert read({"s": None, "x": None}, value="s[?id == 'a'].v") == []


def test_each_takes_a_lone_record_too():
    assert read({"t": T, "v": 1}, each="metrics || @", time="t", value="v") == [(T, 1)]


def test_an_instrument_that_changes_its_range_keeps_its_first_unit():
    assert read(["950 mV", "1.25 V", "800 µV"], each="@") == [(None, 950), (None, 1250), (None, 0.8)]
    first, restarted = Reader(Source()), Reader(Source())
    first.read(payload("2 mbar"))
    restarted.load(first.dump())
    assert (first.changed, restarted.read(payload("1 bar"))) == (True, [(None, 1000)])


def test_a_batch_in_columns():
    assert read({"t": [T, T + 1], "v": [1, None]}, time="t", value="v") == [(T, 1), (T + 1, None)]
    with pytest.raises(Malformed, match="1 times for 2 values"):
        read({"t": [T], "v": [1, 2]}, time="t", value="v")
    with pytest.raises(Malformed, match="no single number"):
        read({"v": [1, 2]}, time="t", value="v")


def test_a_value_that_is_no_number_lists_the_fields():
    with pytest.raises(Malformed, match=re.escape('set value to one of these fields: a.b, "c d"[0]')):
        read({"a": {"b": 1}, "c d": [2]})


def test_a_failing_condition_spares_the_other_records():
    with pytest.raises(Malformed, match="cannot be evaluated") as error:
        read([{"v": "x"}, {"v": 2}], each="@", where="v > `1`", value="v")
    assert error.value.rest == [(None, 2)]


@pytest.mark.parametrize(
    ("content", "options", "reason"),
    [
        ({"a": {"b": 1}}, {"value": "b"}, "the field b is absent; these are present: a.b"),
        ([{"v": 1}], {"value": "v"}, 'for a batch, set each = "@"'),
        ("21.5", {"value": "v"}, "leave value unset"),
        ({"rows": [1]}, {"each": "row"}, "each: row selects no record; these are present: rows[0]"),
        ({"id": "7", "v": 1}, {"where": "id == `7`", "value": "v"}, "no record has id == `7`; these have id == '7'"),
        ({"v": 1}, {"where": "id == `7`", "value": "v"}, "these are present: v"),
        ("", {}, "the payload is empty"),
    ],
)
def test_why_nothing(content, options, reason):
    assert read(content, **options) == []
    assert reason in Reader(Source(**options)).why_nothing(payload(content))


@pytest.mark.parametrize(
    ("key", "setting", "fix"),
    [
        ("value", "DS18B20-1.Temperature", '"DS18B20-1".Temperature'),
        ("value", "$.temp", "start at the first key"),
        ("value", "2", "[2]"),
        ("value", "round(v)", "no function round()"),
        ("value", "abs(a, b)", "abs() takes 1 argument"),
        ("value", "", "write a path"),
        ("value", "(" * 5000, "not valid JMESPath"),
        ("where", "id = 'a'", "compare with =="),
        ("where", "id == 57", "backticks"),
        ("where", 'id == "a"', "single quotes"),
        ("where", "ok == true", "`true`"),
        ("where", "a == 'x' and b", "&&"),
        ("timezone", "Berlin", "did you mean 'Europe/Berlin'"),
        ("timezone", "Europe/Berln", "did you mean 'Europe/Berlin'"),
        ("timezone", "../../etc/passwd", "no time zone"),
        ("time_format", "%H:%M", "whole date"),
        ("format", "JSON", "did you mean 'json'"),
        ("topic", "lab/#/x", "wildcard"),
        ("uptime", "ms", "also set time"),
    ],
    ids=lambda parameter: parameter[:20],
)
def test_a_wrong_option_names_its_key_and_the_fix(key, setting, fix):
    with pytest.raises(UsageError) as error:
        Reader(from_table({key: setting}, Source, "streams.a"))
    assert f"{key}: " in str(error.value)
    assert fix in str(error.value)
