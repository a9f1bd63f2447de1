"""Notices, which need no config."""

import re
from dataclasses import replace

import numpy as np
import pytest
from support.alarms import days_raised, events_of, forecaster, noise, of_kind, read, sensor_alarms
from support.cabinets import DAY, Cabinet

from streamsde.engine.alarms.fellows import judge_fellows
from streamsde.engine.alarms.joint import Joint
from streamsde.engine.alarms.wording import quantity


def after(events, time):
    return [event for event in events if event.time >= time]


@pytest.mark.parametrize("interval", [1.0, 60.0, 600.0])
def test_noise_and_a_steady_trend_raise_next_to_nothing(interval):
    times, values = noise(30_000, interval)
    weeks = len(times) * interval / (7 * DAY)
    for signal in (values, values + np.arange(len(times)) * 0.01):
        assert len(days_raised(events_of(times, signal), "unusual")) <= 1 + weeks / 3


def test_a_spike_is_noticed_at_once_and_briefly():
    times, values = noise(3000, level=20)
    values[2500] = 23
    notice, clear = after(events_of(times, values, unit="°C"), times[2000])
    assert (notice.state, notice.time) == ("notice", times[2500])
    assert notice.reason.startswith("23 °C; of late it had not been much above 20.")
    assert clear.time < times[2520]


def test_an_hourly_sensors_second_spike_is_noticed_the_day_after_its_first():
    times, values = noise(1000, interval=3600)
    values[[800, 830]] = 3, 6
    assert {times[800], times[830]} <= {event.time for event in events_of(times, values) if event.state == "notice"}


def test_a_shift_within_the_range_stands_until_it_ends():
    times, values = noise(3000, interval=1.0, level=20)
    values[2000:2400] += 0.25
    notice, clear = after(events_of(times, values), times[1500])
    assert re.fullmatch(r"has shifted to 20\.\d+ from (20|20\.0\d*|19\.9\d*)", notice.reason)
    assert times[2000] <= notice.time < times[2020]
    assert times[2400] <= clear.time < times[2430]


def test_a_lasting_step_becomes_the_new_level():
    times, values = noise(8000)
    values[3000:] += 5
    notice, clear = after(events_of(times, values), times[2000])
    assert notice.time == times[3000]
    assert times[3200] < clear.time < times[3000] + 1.1 * DAY


def test_a_sensor_that_turns_rough_is_noticed():
    times, values = noise(6000, sd=0.02)
    values += 5 * np.sin(np.arange(6000) / 200)
    values[5000:] += noise(1000, sd=0.4)[1]
    assert "from one reading to the next" in after(events_of(times, values), times[5000])[0].reason


def test_a_usual_value_at_an_unusual_hour_is_noticed():
    times, values = noise(20 * 144, interval=600)
    values += 3 * np.sin(2 * np.pi * np.arange(len(times)) / 144)
    night = 18 * 144 + 108
    values[night : night + 6] += 5
    notice = after(events_of(times, values), times[night - 500])[0]
    assert notice.time == times[night]
    assert "time of day" in notice.reason


@pytest.mark.parametrize("interval", [60, 300])
def test_a_weakening_compressor_is_noticed_over_a_week_before_it_loses_the_limit(interval):
    times, values = Cabinet(interval=interval).record(3, 38, weakens=14)
    events = events_of(times, values, unit="°C", above=-70)
    (noticed, *_) = [event for event in after(of_kind(events, "unusual"), times[0] + 7 * DAY) if event.state != "clear"]
    lost = times[np.argmax(np.convolve(values > -70, np.ones(7200 // interval), "same") == 7200 // interval)]
    assert times[0] + 14 * DAY < noticed.time < lost - 10 * DAY
    now, before = re.fullmatch(r"cools (\d+)% of the time, against (\d+)% \d+ days ago", noticed.reason).groups()
    assert int(before) == pytest.approx(58, abs=4)
    assert int(now) > int(before) + 3


def test_a_healthy_freezer_raises_no_notice_for_its_doors():
    assert not (days_raised(events_of(*Cabinet().record(4, 30), above=-70), "unusual") > 7).any()


def test_a_freezer_that_stays_warm_inside_its_limit_is_noticed_within_hours():
    times, values = Cabinet().record(4, 12)
    values[times > times[0] + 11 * DAY] += 6
    assert 11 < days_raised(events_of(times, values, above=-70), "unusual")[-1] < 11.15


def test_sensors_that_part_are_noticed_though_each_stays_in_its_range():
    times, load = noise(2600, interval=10)
    load = 5 * np.sin(np.arange(2600) / 37) + load
    columns = {"inlet": load, "outlet": 2 * load + noise(2600, seed=1)[1], "room": noise(2600, seed=2)[1]}
    columns["outlet"][2100:2300] -= 1.5
    stream = forecaster(outputs=list(columns))
    for row, time in enumerate(times):
        for name, column in columns.items():
            stream.update(time, column[row], output=name)
    notice, clear = after(stream.events(), times[1000])
    assert {notice.stream, notice.reason.split()[-1]} == {"s/inlet", "s/outlet"}
    assert times[2100] <= notice.time < times[2110]
    assert times[2300] <= clear.time < times[2330]


def test_the_joint_regression_is_least_squares():
    rng, joint = np.random.default_rng(0), Joint(3)
    rows = rng.normal(size=(500, 3)) @ rng.normal(size=(3, 3)) * [1e-6, 1, 1e6]
    for time, row in enumerate(rows):
        for sensor, value in enumerate(row):
            joint.read(sensor, float(time), value)
    joint.refit()
    centred = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    weights = np.linalg.lstsq(centred[:, 1:], centred[:, 0], rcond=None)[0] * rows.std(axis=0)[0] / rows.std(axis=0)[1:]
    assert joint.weights[0, 1:] == pytest.approx(weights, rel=1e-3)


def profiles(cabinets, days=2.2):
    fleet = {f"f{n}": sensor_alarms(unit="°C") for n in range(len(cabinets))}
    for seed, (alarms, cabinet) in enumerate(zip(fleet.values(), cabinets, strict=True)):
        read(alarms, *cabinet.record(seed, days))
    return {name: alarms.profile() for name, alarms in fleet.items()}


def test_a_freezer_is_judged_against_its_fellows():
    fleet = [replace(Cabinet().varied(seed), duty=0.55 + seed / 200) for seed in range(8)]
    assert judge_fellows(profiles(fleet)) == {}
    fleet[2], fleet[5] = replace(fleet[2], duty=0.8), replace(fleet[5], target=-73)
    reasons = judge_fellows(found := profiles(fleet))
    assert set(reasons) == {"f2", "f5"}
    assert re.fullmatch(r"cools (7\d|8\d)% of the time, against 5\d% for its 7 fellows", reasons["f2"])
    assert re.fullmatch(r"averages -7[234]\S* °C, against -(79|80)\S* °C for its 7 fellows", reasons["f5"])
    assert judge_fellows(dict(reversed(found.items()))) == reasons


def test_fellows_of_two_kinds_or_too_few_find_nobody():
    assert judge_fellows(profiles([Cabinet()] * 5 + [Cabinet(target=-40)] * 3, days=0.5)) == {}
    assert judge_fellows(profiles([Cabinet()] * 2 + [Cabinet(target=-40)], days=0.5)) == {}


def test_a_verdict_on_fellows_stands_until_it_is_withdrawn():
    alarms, (times, values) = sensor_alarms(), noise(30)
    for reason, part in (("", slice(10)), ("is odd", slice(10, 20)), ("", slice(20, 30))):
        alarms.compare(reason)
        notice_and_clear = read(alarms, times[part], values[part])
    assert [(event.state, event.time) for event in notice_and_clear] == [("notice", times[9]), ("clear", times[19])]


@pytest.mark.parametrize(
    ("value", "precision", "text"),
    [
        (-76.14, 6, "-76.1"),
        (1013.256, 0.05, "1013.26"),
        (2.346e-9, 0, "2.35e-09"),
        (-0.0, 1, "0"),
        (123456, 1e4, "123000"),
    ],
)
def test_numbers_have_the_digits_that_matter(value, precision, text):
    assert quantity(value, None, precision) == text
