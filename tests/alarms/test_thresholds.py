"""A threshold pages for a failure, early, and not for what is routine."""

import itertools
import math

import numpy as np
import pytest
from support.alarms import days_raised, events_of, noise, of_kind, read, sensor_alarms
from support.cabinets import CABINETS, DAY, HOUR, MINUTE, MONDAY, Cabinet, dewar, disk


def states(events):
    return [event.state for event in of_kind(events, "threshold")]


@pytest.mark.parametrize(
    "kind", ["ultra-low freezer", "read every 5 min", "probe in glycol", "−20 °C freezer", "incubator"]
)
def test_a_failure_is_paged_before_the_limit_and_doors_are_not(kind):
    cabinet = CABINETS[kind]
    times, values = cabinet.record(7, 10.4, dies=10.1)
    events = events_of(times, values, **cabinet.threshold)
    (paged,) = [day for day in days_raised(events, "threshold") if day > 3]
    past = (values - cabinet.limit) * np.sign(cabinet.limit - cabinet.target) > 0
    assert past[times < MONDAY + 10 * DAY].any()
    assert 10.1 < paged < (times[~past][-1] - MONDAY) / DAY - 5 * MINUTE / DAY
    assert states(events)[-2:] == ["warning", "alarm"]


def test_units_and_direction_change_nothing():
    times, values = Cabinet().record(1, 5.3, dies=5)
    plain = [(event.kind, event.state, event.time) for event in events_of(times, values, above=-70.05)]
    for scale, shift in ((1.8, 32), (-1e-9, 0), (1e6, 1e9)):
        limit = {"above" if scale > 0 else "below": -70.05 * scale + shift}
        scaled = of_kind(events_of(times, values * scale + shift, **limit), "threshold")
        assert [(event.kind, event.state, event.time) for event in scaled] == [e for e in plain if e[0] == "threshold"]


def test_the_reason_is_in_the_sensors_units():
    warning, alarm = of_kind(events_of(*Cabinet(doors=0).record(1, 5.3, dies=5), unit="°C", above=-70), "threshold")
    assert warning.reason.startswith(f"{warning.value:.1f} °C and warming steadily for ")
    foreseen = float(warning.reason.removesuffix(" min").partition("passes -70 °C in about ")[2]) * MINUTE
    assert foreseen == pytest.approx(alarm.time - warning.time, rel=0.2)
    assert (alarm.previous, alarm.since) == ("warning", warning.time)


@pytest.mark.parametrize("hours", [0.75, 1.5, 6])
def test_a_failure_is_never_learned_as_routine(hours):
    deaths = np.arange(5.0, 15.0, 2.0)
    events = events_of(*Cabinet().record(2, 15, dies=deaths, repaired=deaths + hours / 24), above=-70)
    paged = days_raised(events, "threshold")
    delays = (paged[paged > 3] - deaths) * DAY / MINUTE
    assert delays.min() > 0
    assert delays.max() < 40
    assert states(events)[-3:] == (["warning", "alarm", "clear"] if hours > 1 else ["clear", "warning", "clear"])


def test_a_door_during_a_failure_brings_no_all_clear():
    times, values = Cabinet().varied(0).record(0, 14.5, dies=14.3)
    assert (np.diff((values[int(14.3 * 1440) :] > -70).astype(int)) < 0).any()
    assert states(each for each in events_of(times, values, above=-70) if each.time > MONDAY + 14 * DAY) == [
        "warning",
        "alarm",
    ]


def test_a_heated_defrost_that_comes_every_other_day_becomes_routine():
    times, values = Cabinet(doors=0, defrost=0).record(0, 12)
    for start in range(2000, 17_000, 2600):
        values[start : start + 80] += np.minimum(np.arange(80), np.arange(80)[::-1]) * 0.4
    assert days_raised(events_of(times, values, above=-70), "threshold").astype(int).tolist() == [1, 3, 5]


@pytest.mark.parametrize("seed", range(3))
def test_a_freezer_that_is_watched_from_its_first_cool_down_is_paged_as_early_as_any(seed):
    times, values = Cabinet().varied(seed).record(seed, 8.2, dies=8)
    events = events_of(times, values + 100 * np.exp((MONDAY - times) / (2 * HOUR)), above=-70)
    assert states(events)[:2] == ["alarm", "clear"]
    settled = days_raised(events_of(times, values, above=-70), "threshold")
    assert 8 < days_raised(events, "threshold")[-1] <= settled[-1]


def test_the_cycles_at_a_warmer_set_point_are_routine_after_two():
    times, values = Cabinet().varied(0).record(0, 10)
    paged = days_raised(events_of(times, values + 4 * (times > MONDAY + 6 * DAY), above=-70), "threshold")
    assert np.floor(4 * paged[paged > 3]).tolist() == [24, 24]


def test_a_failure_is_foreseen_from_whole_degrees():
    times, values = Cabinet().varied(0).record(0, 10.5, dies=10.3)
    paged = days_raised(events_of(times, np.round(values), above=-70), "threshold")
    assert ((paged[paged > 3] - 10.3) * DAY).tolist() == [pytest.approx(25 * MINUTE, abs=15 * MINUTE)]


def test_an_excursion_that_was_paged_twice_and_soon_recovered_is_routine():
    times, values = noise(6000)
    for start in range(1000, 6000, 1000):
        values[start : start + 10] += 8
    assert np.round(days_raised(events_of(times, values, above=5), "threshold") * 1440).tolist() == [1002, 2002]


def test_with_no_routine_excursions_a_few_readings_are_an_alarm_and_one_is_not():
    times, values = noise(700, interval=1.0)
    values[300], values[600:] = 9, 9
    (alarm,) = of_kind(events_of(times, values, above=5), "threshold")
    assert (alarm.state, alarm.time) == ("alarm", times[602])


def test_the_very_first_readings_can_be_an_alarm():
    times, values = noise(5, level=9)
    assert [event.time for event in events_of(times, values, above=5)] == [times[2]]


def test_no_habit_keeps_an_alarm_back_for_over_an_hour():
    times, values = noise(12_000)
    for start in range(500, 10_000, 500):
        values[start : start + 55] += 8
    values[11_000:] += 8
    assert of_kind(events_of(times, values, above=5), "threshold")[-1].time == times[11_000] + HOUR


def test_small_routine_excursions_do_not_excuse_a_huge_one():
    times, values = noise(6000)
    for start in range(500, 5000, 500):
        values[start : start + 30] += 2
    values[5500:] += 40
    assert [event.time for event in of_kind(events_of(times, values, above=5), "threshold")] == [times[5502]]


@pytest.mark.parametrize(("delay", "minutes"), [("45m", 45), ("3h", 180), (0, 0)])
def test_for_is_the_time_past_the_limit(delay, minutes):
    times, values = noise(1500)
    values[300 : 300 + minutes] += 8
    values[1000:] += 8
    (alarm,) = of_kind(events_of(times, values, above=5, **{"for": delay}), "threshold")
    assert (alarm.state, alarm.time) == ("alarm", times[1000 + minutes])


@pytest.mark.parametrize("seed", range(4))
def test_past_the_limit_for_an_hour_is_an_alarm_on_any_signal(seed):
    rng = np.random.default_rng(seed)
    times = MONDAY + np.cumsum(rng.uniform(5, 200, 8000))
    values = 4 * np.sin(np.cumsum(rng.normal(0, 0.1, 8000))) + rng.standard_t(2, 8000) * 0.1 * seed
    events = of_kind(events_of(times, values, above=2), "threshold")
    inside_at = np.maximum.accumulate(np.where(values <= 2, np.arange(8000), -1))
    overdue = times[(values > 2) & (times - times[np.minimum(inside_at + 1, 7999)] >= HOUR)]
    assert len(overdue) > 100
    latest = np.searchsorted([event.time for event in events], overdue, side="right") - 1
    assert {events[n].state for n in latest} == {"alarm"}
    assert all(event.previous == before.state != event.state for before, event in itertools.pairwise(events))


@pytest.mark.parametrize("swing", [0, 0.6])
def test_it_does_not_flap_while_the_signal_hovers_at_the_limit(swing):
    times, values = noise(6000)
    values[1000:5000] += 5 + swing * np.sin(np.arange(4000) / 8)
    events = of_kind(events_of(times, values, above=5), "threshold")
    assert len(events) <= 4
    assert events[-1].state == "clear"
    assert times[5000] < events[-1].time < times[5400]


def test_an_alarm_clears_when_a_noisy_signal_comes_to_rest_just_inside_the_limit():
    times, values = noise(3000, sd=1)
    values[2000:2100], values[2100:] = 9, 4.9
    alarm, clear = of_kind(events_of(times, values, above=5), "threshold")
    assert (alarm.state, clear.state) == ("alarm", "clear")
    assert clear.time < times[2100] + 2.5 * HOUR


def test_a_new_set_point_inside_the_limit_warns_at_most_for_a_while():
    times, values = noise(4000, sd=0.02)
    values[3000:] += 3 * (1 - np.exp(-np.arange(1000) / 12))
    assert not states(events_of(times, values, above=10))
    values[3000:] = values[:1000] + np.minimum(np.arange(1000) * 0.1, 4)
    assert states(events_of(times, values, above=10)) == ["warning", "clear"]


def test_a_quick_runaway_is_foreseen_where_there_are_no_doors():
    times, values = noise(4400, interval=1.0, sd=0.02)
    values[4000:] += np.arange(400) / 30
    warning, alarm = of_kind(events_of(times, values, above=10), "threshold")
    assert 100 < alarm.time - warning.time < 200


def test_a_dewar_warns_only_when_its_refill_is_forgotten_and_the_limit_is_hours_away():
    times, values = dewar(0, 40, forgotten=30)
    warning, alarm = of_kind(events_of(times, values, below=20), "threshold")
    assert 4 * HOUR < alarm.time - warning.time < 16 * HOUR


def test_a_first_drain_warns_only_hours_before_the_limit():
    warning, alarm = of_kind(events_of(*dewar(1, 12, forgotten=0), below=20), "threshold")
    assert 4 * HOUR < alarm.time - warning.time < 16 * HOUR


def test_a_disk_that_frees_itself_pages_only_when_it_stops_doing_so():
    warning, alarm = of_kind(events_of(*disk(0, 6, stuck=5), above=90), "threshold")
    assert warning.time > MONDAY + 5.25 * DAY
    assert alarm.time - warning.time > HOUR


def test_a_days_warmth_is_no_failure():
    rng = np.random.default_rng(0)
    times, values = noise(30 * 288, interval=300, sd=0.03)
    warmth = np.repeat(rng.uniform(1, 3, 30), 288) * np.sin(np.pi * np.arange(len(times)) / 288) ** 2
    assert not states(events_of(times, 20 + values + warmth, above=25))


def test_a_door_that_continues_an_idle_rise_for_two_slow_readings_pages_nobody():
    times, values = Cabinet(interval=600, doors=0, defrost=0).record(0, 6)
    trough = 700 + np.argmin(values[700:720])
    values[trough : trough + 7] = [-81.4, -80.2, -79.0, -77.7, -76.3, -78.1, -79.2]
    assert not states(events_of(times, values, above=-70))


def test_a_plan_that_passes_the_limit_is_a_warning_until_it_is_withdrawn():
    alarms, (times, values) = sensor_alarms(above=5), noise(400)
    for part, eta in enumerate([math.nan, 2 * DAY, 720.0, math.nan]):
        alarms.expect("limit", eta)
        events = read(alarms, times[100 * part :][:100], values[100 * part :][:100])
    warning, clear = of_kind(events, "threshold")
    assert (warning.state, warning.time) == ("warning", times[200])
    assert warning.reason.endswith("; under the plan it passes 5 in about 12 min")
    assert times[300] < clear.time <= times[325]


def test_a_plan_excuses_a_rise_but_not_the_time_past_the_limit():
    alarms, (times, values) = sensor_alarms(above=5), noise(3100)
    values[3000:] += np.arange(100) / 10
    assert states(events_of(times, values, above=5)) == ["warning", "alarm"]
    alarms.expect("limit", math.inf)
    assert states(read(alarms, times, values)) == ["alarm"]
