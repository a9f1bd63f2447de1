"""The history's store, against plain arithmetic on the readings that were put in."""

import math
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamsde.engine.alarms.events import Event
from streamsde.store.database import transaction
from streamsde.store.history import Action, History, Mark
from streamsde.store.history.catalog import Description
from streamsde.store.history.compression import compress, decompress
from streamsde.store.history.events import add_events
from streamsde.store.history.unarchived import marks_of
from streamsde.store.history.writing import editing, shrink, stored_bytes
from streamsde.store.migration.folder import open_for_writing

T0 = 1_767_000_000.0
DAY = 86_400


@pytest.fixture
def db(tmp_path):
    with closing(open_for_writing(tmp_path)) as db:
        db.execute("PRAGMA synchronous = OFF")
        yield db


@pytest.fixture
def history(db, tmp_path):
    return History(tmp_path)


def add(db, times, values, stream="tank", tolerance=None, **inputs):
    times, values = np.array(times, float), np.array(values, float)
    rows = {"time": times, "value": values, "mark": marks_of(values, Description())}
    rows |= {f"input:{name}": np.array(column, float) for name, column in inputs.items()}
    with transaction(db), editing(db, stream) as editor:
        editor.sensor("").add(new := editor.sensor("").new_among(rows, tolerance))
    return len(new["time"])


def plainly(times, values, width, since=-math.inf, until=math.inf):
    kept = (since <= times) & (times < until) & np.isfinite(values)
    starts, firsts = np.unique(times[kept] // width * width, return_index=True)
    groups = np.split(values[kept], firsts[1:])
    return np.array([(start, g.min(), g.mean(), g.max(), len(g)) for start, g in zip(starts, groups, strict=False)])


def table(summaries):
    return np.column_stack([summaries[name] for name in ("time", "min", "mean", "max", "count")])[
        summaries["count"] > 0
    ]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.floats() | st.integers(-9999, 9999).map(lambda n: n / 100), min_size=1), st.integers(0, 200))
def test_compression_keeps_every_bit(odd, plain):
    column = np.array(odd + [n / 10 for n in range(plain)])
    back = decompress(compress({"time": column, "same": column.copy(), "other": column[::-1]}))
    assert [each.tobytes() for each in back.values()] == [column.tobytes()] * 2 + [column[::-1].tobytes()]


def test_a_sensor_with_two_decimals_takes_about_a_byte_a_reading():
    values = np.round(-80 + np.sin(np.arange(4096) / 9) + 0.05 * np.random.default_rng(0).normal(size=4096), 2)
    values[::500] = math.nan
    assert len(compress({"time": T0 + 60.0 * np.arange(4096), "value": values})) < 4096


@pytest.mark.parametrize("seed", range(3))
def test_any_span_is_summarized_exactly_whatever_the_order_and_rate_of_its_readings(db, history, seed):
    random = np.random.default_rng(seed)
    steps = np.concatenate([random.exponential(step, 6000) for step in random.permutation([0.05, 3, 100])])
    times, values = T0 + np.cumsum(steps), random.normal(size=len(steps))
    values[random.integers(len(values), size=99)] = math.nan
    pieces = np.split(np.arange(len(times)), np.sort(random.integers(len(times), size=12)))
    for place in [*random.permutation(len(pieces)), 3, 5]:
        add(db, times[pieces[place]], values[pieces[place]])
    with history.open("tank") as series:
        assert series.readings()["time"].tolist() == times.tolist()
        assert series.summaries(DAY)["unusable"].sum() == np.isnan(values).sum()
        for width in (0.5, 1, 45, 60, 900, 3600, 2 * DAY):
            since, until = np.sort(random.choice(times, 2))
            expected = plainly(times, values, width, since, until)
            assert table(series.summaries(width, since, until)) == pytest.approx(expected, rel=1e-12, abs=1e-12)


def test_a_reading_sent_again_is_stored_once_and_one_that_shares_a_coarse_stamp_is_kept(db, history):
    add(db, T0 + np.array([0, 0, 0, 0, 1, 0, 1, 2]), [5, 5, 6, 5, 7, 6, 7, math.nan])
    assert add(db, T0 + np.array([1, 2]), [7, math.nan]) == 0
    with history.open("tank") as series:
        assert series.readings()["value"][:-1].tolist() == [5, 6, 5, 7]
        assert series.readings()["mark"][-1] == Mark.MISSING
        assert series.latest()["value"].tolist() == [7]


def test_a_reading_that_was_doubted_for_its_time_gives_way_to_its_usable_copy(db, history):
    rows = {"time": T0 + np.array([0.0, 1, 9e8]), "value": np.ones(3), "mark": np.full(3, float(Mark.BAD_TIME))}
    with transaction(db), editing(db, "tank") as editor:
        editor.sensor("").add(rows)
    add(db, [T0], [1])
    with history.open("tank") as series:
        assert (series.readings()["mark"].tolist(), series.last) == ([0, Mark.BAD_TIME, Mark.BAD_TIME], T0)


def test_an_outline_keeps_a_brief_peak_a_gap_and_the_inputs(db, history):
    times = np.delete(T0 + np.arange(3.0 * DAY), np.s_[100_000:103_600])
    values = np.where(times == T0 + 5000, 99.0, 1.0)
    add(db, times, values, heater=times > T0 + DAY)
    with history.open("tank") as series:
        whole, close = series.outline(0, math.inf, 500), series.outline(T0 + 4990, T0 + 5010, 500)
        assert (
            series.gaps().tolist() == series.gaps(T0 + 101_000, T0 + 101_001).tolist() == [[T0 + 99_999, T0 + 103_600]]
        )
    assert (whole.width, whole.rows["max"].max(), whole.rows["count"].sum()) == (600, 99, len(times))
    assert whole.gaps == pytest.approx(np.array([[T0 + 100_000, T0 + 103_600]]), abs=600)
    assert whole.rows["input:heater"][[0, -1]].tolist() == [0, 1]
    assert (close.width, close.rows["value"].tolist()) == (0, [1] * 10 + [99] + [1] * 9)


@pytest.mark.parametrize(
    "steps", [[1] * 300 + [600] * 40 + [1] * 300, [1, 1, 1, 1, 1, 595] * 99, [60, 120, 60, 180] * 99]
)
def test_a_new_rate_bursts_and_a_few_lost_readings_are_no_gaps(db, history, steps):
    add(db, T0 + np.cumsum(steps), np.ones(len(steps)))
    with history.open("tank") as series:
        assert series.gaps().tolist() == series.outline(0, math.inf, 100).gaps.tolist() == []


def test_past_its_size_the_history_loses_detail_but_no_peak_and_takes_nothing_twice(db, history):
    random = np.random.default_rng(0)
    times, values = T0 + 30.0 * np.arange(60_000) + random.random(60_000), random.normal(size=60_000).round(2)
    times[20_000:] += 7200
    add(db, times, values)
    add(db, times[:9000].round(), np.round(values[:9000]), "small")
    for goal, width in ((0.95, 60), (0.3, 3600)):
        limit = goal * sum(stored_bytes(db))
        while sum(stored_bytes(db)) > limit:
            assert shrink(db)
        assert add(db, times, values, tolerance=1.0) == 0
        with history.open("tank") as series:
            assert len(series.readings()["time"]) < len(times)
            assert table(series.summaries(3600)) == pytest.approx(plainly(times, values, 3600))
            assert series.outline(T0, T0 + 7200).width == width
            assert series.summaries(60)["count"].sum() == len(times)
            assert series.gaps() == pytest.approx(times[None, 19_999:20_001], abs=width)
    db.execute("UPDATE history_streams SET data = x'00'")
    with history.open("tank") as series:
        assert series.outline(T0, T0 + 7200).rows["count"].sum() > 200
    with history.open("small") as series:
        assert len(series.readings()["time"]) == 9000
    query = "SELECT total(length(data)) FROM history_blocks WHERE tier <= 60"
    assert sum(stored_bytes(db)) == db.execute(query).fetchone()[0]


def test_a_damaged_block_costs_only_its_own_readings(db, history):
    add(db, T0 + 60.0 * np.arange(9000), np.arange(9000))
    db.execute("UPDATE history_blocks SET data = x'00' WHERE tier = 0 AND first = ?", (T0,))
    db.execute("UPDATE history_streams SET data = x'00'")
    with history.open("tank") as series:
        assert series.readings()["value"].tolist() == list(range(4096, 9000))
        assert series.damaged == [(T0, T0 + 60 * 4095)]
        assert series.outline(0, math.inf, 10).rows["count"].sum() == 9000


def test_events_and_actions_are_logged_once_and_found_by_sensor_and_time(db, history):
    events = [
        Event(name, "threshold", "warm", "alarm", T0 + n, "hot") for n, name in enumerate(["rig/a", "rig/b", "x"])
    ]
    action = Action("rig", "acknowledge", T0 + 9, "kim", "door left open")
    assert add_events(db, events[:2]) == events[:2]
    assert add_events(db, [*events, action]) == [events[2], action]
    assert history.events() == [*events, action]
    assert history.events("rig/b") == [events[1], action]
    assert history.events("rig", until=T0 + 9, limit=1) == [events[1]]
    assert [action.concerns(event) for event in events] == [True, True, False]
