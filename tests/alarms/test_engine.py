"""Alarms in a whole stream: silence, faults, broken models, and the stored form."""

import math

import numpy as np
import pytest
from support.alarms import forecaster, noise, of_kind
from support.cabinets import DAY, HOUR, Cabinet

from streamsde import Forecaster
from streamsde.store.codec import pack, unpack

HIGH = {"thresholds": {"high": {"above": 5}}}
WARM = {"thresholds": {"warm": {"above": -70}}}
NONE = np.empty(0)


def changes(events, *kinds):
    return [
        (event.kind, event.state, event.time) for event in events if event.kind in (kinds or ("threshold", "sensor"))
    ]


def fed(times, values, **settings):
    stream = forecaster(**settings)
    stream.update_many(times, values)
    return stream


def test_the_floor_holds_while_the_model_raises(monkeypatch):
    times, values = noise(200)
    values[150:] += 9
    stream = fed(times[:100], values[:100], **HIGH)
    monkeypatch.setattr(type(stream.stream.channels[0].learner), "step", lambda *_: 1 / 0)
    for time, value in zip(times[100:], values[100:], strict=True):
        with pytest.raises(ZeroDivisionError):
            stream.update(time, value)
    assert changes(stream.events()) == [("threshold", "alarm", times[152])]


def test_the_floor_holds_for_readings_that_the_model_distrusts():
    times, values = noise(400)
    values[300:] += 1e4
    assert changes(fed(times, values, **HIGH).events()) == [("threshold", "alarm", times[302])]


@pytest.mark.parametrize("code", [85, -127])
def test_an_error_code_is_a_sensor_alarm_and_nothing_else(code):
    times, values = noise(600)
    values[300:500] = code
    events = fed(times, values, thresholds={"high": {"above": 5}, "low": {"below": -5}}).events()
    assert [(event.kind, event.state, event.time) for event in events] == [
        ("sensor", "alarm", times[301]),
        ("sensor", "clear", times[500]),
    ]


@pytest.mark.parametrize("code", [0, -127])
def test_a_faulty_sensor_does_not_clear_a_thresholds_alarm(code):
    times, values = noise(600, level=9)
    values[300:] = code
    assert [event.kind for event in fed(times, values, **HIGH).alarms() if event.state == "alarm"] == [
        "threshold",
        "sensor",
    ]


def test_readings_out_of_range_are_a_sensor_alarm():
    times, values = noise(100)
    values[50:60] = 500
    assert changes(fed(times, values, range=(-10, 10)).events()) == [
        ("sensor", "alarm", times[52]),
        ("sensor", "clear", times[60]),
    ]


def test_silence_is_an_alarm_and_clears_none():
    times, values = noise(100, level=9)
    stream = fed(times, values, **HIGH)
    assert changes(stream.events(now=times[-1] + 400)) == [("threshold", "alarm", times[2])]
    assert stream.stream.alarms.deadline() == times[-1] + 480
    assert changes(stream.events(now=times[-1] + DAY)) == [("sensor", "alarm", times[-1] + 480)]
    assert [event.kind for event in stream.alarms()] == ["threshold", "sensor"]
    assert stream.stream.alarms.deadline() == math.inf


@pytest.mark.parametrize("on_change", [False, True])
def test_a_gap_gives_the_events_that_its_silence_gave_by_another_clock(on_change):
    times, values = noise(200)
    times[100:] += 3 * DAY
    values[99] = 9
    settings = {"thresholds": {"high": {"above": 5, "for": "20m"}}, "on_change": on_change, "stale_after": "2h"}
    live = forecaster(**settings).stream
    for time, value in zip(times.tolist(), values.tolist(), strict=True):
        arrival = time + 12.345
        while (deadline := live.alarms.deadline()) < arrival:
            live.alarms.silence(deadline + 0.7)
        live.channels[0].update(time, value, NONE, arrival)
    events = [event for event in live.alarms.take_events() if event.kind != "unusual"]
    assert events == [event for event in fed(times, values, **settings).events() if event.kind != "unusual"]
    assert ("threshold", "alarm", times[99] + (1200 if on_change else 2 * HOUR)) in changes(events)
    assert ("sensor", "alarm", times[99] + 2 * HOUR) in changes(events)


def test_a_paused_sensor_is_not_dead():
    times, values = noise(200)
    times[100:] += DAY
    stream = fed(times[:100], values[:100])
    alarms = stream.stream.alarms
    alarms.pause(times[99] + 5)
    assert (alarms.deadline(), changes(stream.events(now=times[100] - 100))) == (math.inf, [])
    alarms.resume(times[100] - 50)
    assert alarms.deadline() == times[100] + 430
    stream.update_many(times[100:], values[100:])
    assert changes(stream.events()) == []


def test_an_unreliable_sensor_does_not_flap():
    times, values = noise(1500)
    kept = (np.arange(1500) < 100) | (np.arange(1500) % 50 > 20) | (np.arange(1500) > 1200)
    events = of_kind(fed(times[kept], values[kept], stale_after="5m").events(), "sensor")
    assert [event.state for event in events] == ["alarm", "clear"] * 3


def reloaded(stream, working=True, **settings):
    state = unpack(pack(stream.stream.dump()))
    if not working:
        del state["channels"][""]["alarms"]["working"]
    copy = forecaster(**settings).stream
    copy.load(state)
    return Forecaster.of(copy)


@pytest.fixture(scope="module")
def failing():
    return Cabinet(interval=120).record(5, 4.5, dies=4.1, repaired=4.2)


def test_a_stream_that_is_stored_again_and_again_gives_the_same_events(failing):
    stream, events = forecaster(**WARM), []
    for part in np.array_split(np.column_stack(failing), [*range(7, 2900, 331), *range(2950, 3240, 13)]):
        stream.update_many(*part.T)
        events += stream.events()
        stream = reloaded(stream, **WARM)
    assert events == fed(*failing, **WARM).events()
    assert [event.state for event in of_kind(events, "threshold")][-3:] == ["warning", "alarm", "clear"]


@pytest.mark.parametrize("day", [4.05, 4.15, 4.19])
def test_a_new_release_neither_repeats_nor_loses_an_alarm(failing, day):
    cut = int(day * 720)
    stream = fed(*(column[:cut] for column in failing), **WARM)
    standing, events = stream.alarms(), stream.events()
    stream = reloaded(stream, working=False, **WARM)
    assert (stream.alarms(), stream.events()) == (standing, [])
    stream.update_many(*(column[cut:] for column in failing))
    expected = changes(fed(*failing, **WARM).events())
    found = changes(events + stream.events())
    assert [change[1] for change in found] == [change[1] for change in expected]
    assert [change[2] for change in found] == pytest.approx([change[2] for change in expected], abs=600)


def test_an_edited_threshold_keeps_its_alarm_while_that_holds_and_a_removed_one_clears():
    times, values = noise(200, level=9)
    stream = fed(times[:100], values[:100], **HIGH)
    for limit, expected in ((6, []), (20, ["clear"])):
        edited = reloaded(stream, thresholds={"high": {"above": limit}})
        edited.update_many(times[100:], values[100:])
        assert [event.state for event in edited.events()] == expected
    (event,) = reloaded(stream).events()
    assert (event.name, event.state, event.reason) == ("high", "clear", "the threshold was removed")


def test_a_clock_that_is_set_back_does_not_hold_up_an_alarm():
    times, values = noise(400)
    values[290:] += 9
    stream = fed(times[:300], values[:300], thresholds={"high": {"above": 5, "for": "30m"}})
    stream.stream.channels[0].set_back(times[300] - DAY)
    stream.update_many(times[300:] - DAY, values[300:])
    assert changes(stream.events()) == [("threshold", "alarm", times[321] - DAY)]


def imported(times, values, counts):
    stream = forecaster(**WARM).stream
    stream.channels[0].remember(times, values, np.empty((len(times), 0)), counts)
    return Forecaster.of(stream)


def test_imported_readings_teach_the_routine_and_page_nobody():
    times, values = Cabinet().record(6, 6)
    known = times < times[0] + 2.8 * DAY
    stream = imported(times[known], values[known], np.ones(known.sum()))
    stream.update_many(times[~known], values[~known])
    assert np.convolve(values[~known] > -70, np.ones(3)).max() == 3
    assert changes(stream.events()) == []


def test_doors_that_an_import_has_averaged_do_not_excuse_a_failure():
    times, values = Cabinet().varied(5).record(5, 18, dies=17.8)
    averaged, known = 13_180, 12 * 1440
    rows = [np.append(each[:averaged].reshape(-1, 5).mean(axis=1), each[averaged:known]) for each in (times, values)]
    stream = imported(*rows, np.append(np.full(averaged // 5, 5), np.ones(known - averaged)))
    stream.update_many(times[known:], values[known:])
    warning, _ = of_kind(stream.events(), "threshold")
    assert 0 < warning.time - times[0] - 17.8 * DAY < 0.6 * HOUR


@pytest.mark.parametrize("seed", range(3))
def test_no_reading_breaks_the_alarms(seed):
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.choice([0, 1e-6, 1, 600, 3 * DAY], 2500, p=[0.05, 0.05, 0.4, 0.495, 0.005]))
    values = np.repeat(rng.choice([0, 1, 1e-30, -1e30, 1e30, 7, math.nan], 100), 25) * rng.choice([1, 1, 1.5], 2500)
    stream = forecaster(outputs=["a", "b"], thresholds={"high": {"above": 5}, "low": {"below": 0}})
    for time, value in zip(times, values, strict=True):
        stream.update(time, value, output="a")
        stream.update(time, 1.0 if seed else -value, output="b")
    states = {}
    for event in stream.events():
        assert event.previous == states.get(event.key, "clear") != event.state
        assert math.isfinite(event.time)
        assert not {"nan", "inf", "-inf"} & set(event.reason.replace(",", " ").replace(";", " ").split())
        states[event.key] = event.state
    assert {event.key for event in stream.alarms()} == {key for key, state in states.items() if state != "clear"}
