import json
import math
import random
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.payloads import T, payload, read
from support.systems import posix_only

from streamsde.ingest.payload import Payload
from streamsde.ingest.reader import Reader
from streamsde.ingest.source import Source

BERLIN = ZoneInfo("Europe/Berlin")
CLOCKS_GO_BACK = 1761440400  # 2025-10-26 01:00 UTC


@pytest.mark.parametrize(
    "stamp",
    [
        *(T, T * 1e3, T * 10**6, T * 10**9, str(T), f"{T}.0", f"{T}000", "1.7392662E9", f"/Date({T}000+0100)/"),
        *("2025-02-11T09:30:00Z", "2025-02-11t09:30:00z", "20250211T093000Z", "2025-02-11T09:30:00.000000000Z"),
        *(
            "2025-02-11T11:30:00+0200",
            "2025-02-11 11:30:00 +02:00",
            "2025-02-11 11:30:00+02",
            "2025-02-11 09:30:00 UTC",
        ),
        *("2025-02-11 11:30:00 +0200 EET", "2025-02-11T11:30+02:00[Europe/Athens]", "Tue, 11 Feb 2025 09:30:00 GMT"),
        *("2025-02-11T10:30:00", "2025-02-11 10:30", "2025/2/11 10:30:00", "2025-02-11 10:30:00,000"),
        *("Tue Feb 11 10:30:00 2025", "11 Feb 2025 10:30", "Feb 11, 2025 10:30 AM", "20250211103000", 20250211103000),
    ],
)
def test_spellings(stamp):
    assert read({"t": stamp, "v": 1}, value="v", time="t", timezone="Europe/Berlin") == [(T, 1)]


@pytest.mark.parametrize(
    "stamp", ["10:30:00", "02/11/2025 10:30", "2025-02-30T10:00:00", "2025-02-11 10:30 CET", "", True, [T]]
)
def test_an_unreadable_time_is_nan(stamp):
    assert math.isnan(read({"t": stamp, "v": 1}, value="v", time="t")[0][0])


def test_a_pattern_and_a_fixed_offset():
    options = {"value": "v", "time": "t", "time_format": "%d.%m.%Y %H:%M", "timezone": "-03:30"}
    assert read({"t": "11.02.2025 06:00", "v": 1}, **options) == [(T, 1)]


@posix_only
def test_the_default_zone_is_the_machines(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        readings = read({"t": "2025-02-11T04:30:00", "v": 1}, value="v", time="t")
    time.tzset()
    assert readings == [(T, 1)]


@given(st.integers(946684800, 4 * 10**9), st.sampled_from([1, 10**3, 10**6, 10**9]))
def test_epochs_in_any_unit(seconds, ticks):
    assert read({"t": seconds * ticks, "v": 1}, value="v", time="t") == [(seconds, 1)]


def local(seconds):
    return {"t": datetime.fromtimestamp(seconds, BERLIN).replace(tzinfo=None).isoformat(), "v": 1}


def local_reader(**options):
    return Reader(Source(value="v", time="t", timezone="Europe/Berlin", **options))


def night(step, phase=7):
    return list(range(CLOCKS_GO_BACK - 4 * 3600 + phase, CLOCKS_GO_BACK + 3 * 3600, step))


@pytest.mark.parametrize("step", [60, 900, 1800, 2700, 3600, 5400])
@pytest.mark.parametrize("delay", [0.3, 3600, 86400])
def test_the_repeated_hour_live_or_delayed_with_restarts(step, delay):
    reader, stored = local_reader(), {}
    for true in night(step):
        assert reader.read(payload(local(true), arrival=true + delay))[0][0] == true
        if reader.changed:
            stored, reader = reader.dump(), local_reader()
            reader.load(stored)


@pytest.mark.parametrize("order", [1, -1])
def test_the_repeated_hour_in_a_batch(order):
    times = night(600)[::order]
    readings = local_reader(each="@").read(payload([local(t) for t in times], arrival=max(times) + 5))
    assert [t for t, _ in readings] == times


@pytest.mark.parametrize("seed", range(20))
def test_the_repeated_hour_with_irregular_reports_and_repeats(seed):
    rng, reader = random.Random(seed), local_reader()
    for true in sorted(rng.sample(night(1), 25)):
        for _ in range(rng.choice([1, 1, 2])):
            assert reader.read(payload(local(true), arrival=true + 1))[0][0] == true


def uptime_reader(**options):
    return Reader(Source(value="v", time="t", uptime="ms", **options))


def dated(reader, uptime, arrival):
    return reader.read(payload({"t": round(uptime * 1000), "v": 1}, arrival=arrival))[0][0]


@pytest.mark.parametrize("rate", [1 - 2e-4, 1 + 2e-4])
def test_uptime_follows_a_drifting_clock_and_sheds_jitter(rate):
    rng, reader = random.Random(0), uptime_reader()
    errors = [dated(reader, 500 + t * rate, T + t + rng.expovariate(2)) - (T + t) for t in range(0, 86400, 10)]
    assert max(map(abs, errors[100:])) < 0.5


def test_uptime_across_reboots_redeliveries_and_backlogs():
    reader = uptime_reader()
    assert dated(reader, 9000, T) == T
    assert dated(reader, 9010, T + 10) == T + 10
    assert dated(reader, 9000, T + 12) == T  # delivered again
    restarted = uptime_reader()
    restarted.load(reader.dump())
    assert dated(restarted, 9020, T + 600) == pytest.approx(T + 20, abs=0.02)  # queued while the daemon was down
    assert dated(restarted, 3, T + 700) == T + 700  # a reboot, or a counter that wrapped
    assert dated(restarted, 50, T + 9000) == T + 9000  # a reboot that the count does not show


def test_uptime_spaces_a_batch():
    batch = [{"t": 1000 * t, "v": t} for t in (100, 110, 125)]
    assert [t for t, _ in uptime_reader(each="@").read(payload(batch, arrival=T))] == [T - 25, T - 15, T]


@pytest.mark.parametrize("stamp", [0, 12, 1.33, "12", "1970-01-01T00:00:19", "1970-01-01T00:00:19Z", 8421377])
def test_an_unset_clock_gives_no_time_until_it_is_set(stamp):
    reader = Reader(Source(value="v", time="t"))
    times = [reader.read(payload({"t": t, "v": 1}))[0][0] for t in (stamp, T - 5000, *[stamp] * 11)]
    assert (times[:2], times[-1]) == ([None, T - 5000], None)
    assert all(map(math.isnan, times[2:-1]))  # a device that has told the date is given time to do so again


def test_milliseconds_of_uptime_never_pass_for_a_date():
    stored = {}
    for hour in range(49 * 24):
        reader = Reader(Source(value="v", time="t"))
        reader.load(stored)
        assert reader.read(payload({"t": hour * 3_600_000, "v": 1}, arrival=T + 3600 * hour)) == [(None, 1)]
        stored = reader.dump() if reader.changed else stored


@pytest.mark.parametrize("how", ["retained", "queued"])
def test_a_relative_time_that_waited_at_the_broker_is_no_time(how):
    waited = type("Waited", (Payload,), {how: True})
    pack = json.dumps([{"t": -1, "v": 1}, {"t": T, "v": 2}]).encode()
    assert Reader(Source(format="senml")).read(waited("lab", pack, T + 900)) == [(None, 1), (T, 2)]
