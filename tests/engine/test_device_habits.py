"""Signals as devices really send them. With default settings, a glitch leaves no scar."""

import math

import msgspec
import numpy as np
import pytest

from streamsde import Forecaster
from streamsde.engine.past import RECENT
from streamsde.engine.tracker import Tracker
from streamsde.store.codec import pack, unpack

START = 1.7e9
NO_INPUTS = np.zeros(0)


def noise(sd, count, seed=0):
    return np.random.default_rng(seed).normal(0, sd, count)


def run(values, interval=60, times=None, **settings):
    forecaster = Forecaster(**{"horizons": [10 * interval]} | settings)
    times = interval * np.arange(len(values)) if times is None else times
    return forecaster, forecaster.update_many(START + times, values)


def width(found):
    return found.forecast[0].hi - found.forecast[0].lo


def wave(count):
    return 20 + 3 * np.sin(np.arange(count) / 40) + noise(0.03, count)


def deliver(order, times, values, arrivals=None, **settings):
    """The channel, and its prediction for each reading in the order of delivery."""
    channel = Forecaster(horizons=[300], **settings).stream.channels[0]
    arrivals = np.full(len(order), math.nan) if arrivals is None else START + arrivals
    readings = zip((START + times[order]).tolist(), values[order].tolist(), arrivals.tolist(), strict=True)
    return channel, [channel.update(time, value, NO_INPUTS, arrival) for time, value, arrival in readings]


BAD_RUNS = {
    "three zeros": [0.0] * 3,
    "minutes of -127": [-127.0] * 300,
    "85 at power-up": [85.0] * 5,
    "two codes in turn": [-127.0, 85.0, 85.0, -127.0] * 10,
    "an unlisted constant": [511.75] * 60,
    "a floating input": 900 + noise(3, 25, 1),
}


@pytest.mark.parametrize("kind", BAD_RUNS)
def test_a_run_of_bad_values_is_unlearned(kind):
    clean, end = wave(1400).round(2), 800 + len(BAD_RUNS[kind])
    dirty, gappy = clean.copy(), clean.copy()
    dirty[800:end], gappy[800:end] = BAD_RUNS[kind], math.nan
    (forecaster, found), (_, ideal) = run(dirty), run(gappy)
    assert np.all(width(found)[end + 1 :] < 2 * width(ideal)[end + 1 :])
    assert np.all(np.abs(found.estimate[end:] - clean[end:]) < 0.3)
    assert forecaster.status().counts["outlier"] == end - 800
    assert np.all(np.abs(forecaster.stream.channels[0].past.entries()[1] - 20) < 4)


@pytest.mark.parametrize("code", [-127.0, 85.0, 511.75])
def test_a_leap_to_an_exact_constant_is_a_fault_and_no_temperature(code):
    values = (-79 + noise(0.05, 700)).round(2)
    values[600:] = code
    forecaster, found = run(values, 1, thresholds={"warm": {"above": -70}, "cold": {"below": -90}})
    assert set(found.status[604:]) == {"fault"}
    assert np.all(np.abs(found.estimate[604:] + 79) < 0.5)
    assert all(np.all(each.probability[604:] < 0.1) for each in found.thresholds.values())
    assert (forecaster.status().status, f"exactly {code:g}" in forecaster.status().reason) == ("fault", True)


def test_a_machine_that_is_off_every_night_is_learned_as_such():
    on = np.arange(2400) % 240 < 140
    _, found = run(np.where(on, 800 + noise(5, 2400), 0).round())
    assert "fault" not in found.status[1000:]
    assert np.all(np.abs(found.forecast[0].mean[2310:2380]) < 25)


def test_a_set_point_that_steps_is_no_fault():
    _, found = run(np.repeat([20.0, 85.0, 0.0, 37.0, 20.0], 300))
    assert "fault" not in found.status
    assert np.all(np.abs(found.estimate - found.value)[np.arange(1500) % 300 > 2] < 0.01)


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("error", [3600, 86_000])
@pytest.mark.parametrize("count", [1, 5, 40])
def test_wrong_timestamps_cost_no_other_reading(live, error, count):
    values, true = wave(1000), 30.0 * np.arange(1000)
    stamps = true + error * ((true >= 18_000) & (true < 18_000 + 30 * count))
    channel, made = deliver(range(1000), stamps, values, true if live else None)
    assert all(made)
    assert channel.counts["bad_time"] == (count if count <= 12 else 0)
    assert np.mean([abs(made[n].forecast[0].mean - values[n + 10]) for n in range(603 + count, 990)]) < 0.06
    assert np.isin(channel.past.entries()[0], START + true).all()


@pytest.mark.parametrize("step", [3600, -3600])
@pytest.mark.parametrize("count", [3, 40])
def test_a_brief_step_of_the_hosts_clock_leaves_the_past_in_its_place(step, count):
    values, true = wave(1000), 30.0 * np.arange(1000)
    clock = true + step * ((true >= 18_000) & (true < 18_000 + 30 * count))
    channel, made = deliver(range(1000), clock, values, clock)
    assert all(made)
    assert np.isin(channel.past.entries()[0], START + true).all()
    assert np.mean([abs(made[n].forecast[0].mean - values[n + 10]) for n in range(603 + count, 990)]) < 0.06


def test_one_wrong_timestamp_among_uneven_ones_costs_no_other_reading():
    times = np.cumsum(np.random.default_rng(1).exponential(30, 600))
    for wrong in (0, 200, 201, 202, 203):
        _, made = deliver(range(600), times + 86_400 * (np.arange(600) == wrong), wave(600), model="level")
        assert all(made)


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("backlog", [np.r_[500:600], np.r_[599:499:-1], np.r_[560:600]], ids=["all", "falling", "part"])
def test_a_backlog_after_a_live_reading_is_learned_in_its_order_and_not_published(live, backlog):
    order, times, values = np.r_[:500, 600, backlog, 601:620], 30.0 * np.arange(620), wave(620)
    channel, made = deliver(order, times, values, np.maximum.accumulate(times[order]) + 0.1 if live else None)
    _, ideal = deliver(np.sort(order), times, values)
    assert [each.time - START for each in made if each] == [*times[:500], *times[600:]]
    assert (channel.counts["late"], channel.counts["received"]) == (0, len(order))
    assert made[-1].forecast[0].mean == ideal[-1].forecast[0].mean


def test_a_slow_clock_that_is_once_right_goes_on_being_learned():
    true = 30.0 * np.arange(800)
    channel, made = deliver(range(800), true - 7200 * (true != 15_000), wave(800), true)
    assert all(made)
    assert channel.counts["bad_time"] == 1


def test_a_clock_that_goes_back_for_good_is_followed_within_a_few_readings():
    true = 30.0 * np.arange(800)
    _, made = deliver(range(800), true - 7200 * (true >= 15_000), wave(800), true)
    assert sum(each is None for each in made) <= 4


@pytest.mark.parametrize(("first", "modulus"), [(0, 700.0), (60_000, 65_536.0), (8400, None)])
def test_a_counter_carries_on_after_it_starts_again(first, modulus):
    total = first + np.cumsum(10 + noise(1, 900)).round()
    shown = total % modulus if modulus else np.where(np.arange(900) < 600, total, total - total[600])
    _, found = run(shown)
    resets = np.flatnonzero(np.diff(shown) < 0) + 1
    for reset in resets[resets < 880]:
        assert np.all(np.abs(60 * found.rate[reset + 4 : reset + 20] - 10) < 2.5)
        assert np.all(np.abs(found.forecast[0].mean - shown - 100)[reset + 4 : reset + 20] < 25)


@pytest.mark.parametrize(("turn", "start", "unit"), [(360, 0, None), (360, -180, None), (math.tau, 0, "rad")])
def test_a_direction_is_forecast_on_the_circle(turn, start, unit):
    swing = (np.convolve(noise(4, 900), 0.9 ** np.arange(60))[:900] + noise(5, 900, 1)) * turn / 360
    _, found = run(start + swing % turn, unit=unit)
    mean = found.forecast[0].mean[150:]
    assert np.all((start <= mean) & (mean <= start + turn))
    assert np.all(np.abs((mean - start + turn / 2) % turn - turn / 2) < turn / 8)
    assert np.median(width(found)[150:]) < turn / 5


def test_a_load_that_switches_between_0_and_350_is_no_direction():
    _, found = run(np.where(np.arange(1200) % 100 < 50, 354, 3) + noise(0.7, 1200))
    assert np.all(found.forecast[0].lo[1110:1130] > 250)
    assert np.all(np.abs(found.estimate - found.value)[np.arange(1200) % 50 > 3] < 15)


@pytest.mark.parametrize(("sign", "bound"), [(1, 100.0), (-1, 0.0), (1, 4.2)])
def test_a_floor_or_ceiling_is_respected_until_a_reading_passes_it(sign, bound):
    free = bound + 5 * np.sin(np.arange(1500) / 25) + noise(0.3, 1500)
    values = sign * np.minimum(sign * free, sign * bound)
    values[1200:] = free[1200:]
    _, found = run(values)
    edge = found.forecast[0].hi if sign > 0 else found.forecast[0].lo
    assert np.all(sign * edge[400:1200] <= sign * bound)
    assert np.max(sign * edge[1300:]) > sign * bound + 3


def test_a_coarse_digit_on_a_slow_drift_is_no_floor():
    _, found = run(np.round(100.5 - np.arange(3000) / 2400, 1), 10, horizons=["2h"])
    assert np.mean(found.forecast[0].lo[900:] < found.value[900:]) > 0.95


def test_rare_huge_steps_cost_little_more_than_repeating_the_last_reading():
    values = 90 - 0.05 * (np.arange(5000) % 700) + noise(0.05, 5000)
    _, found = run(values)
    assert np.std((found.expected - values)[100:]) < 1.15 * np.std(np.diff(values)[99:])
    assert np.all(np.abs(found.estimate - values)[np.arange(5000) % 700 >= 2] < 1)


def test_a_device_that_misbehaves_all_day_at_most_doubles_its_cost(monkeypatch):
    steps, step = [], Tracker.step
    monkeypatch.setattr(Tracker, "step", lambda *arguments: steps.append(None) or step(*arguments))
    order = np.arange(20_000).reshape(-1, 4)[:, [0, 2, 1, 3]].ravel()
    channel, _ = deliver(order, 30.0 * np.arange(20_000), wave(20_000), model="level")
    assert channel.counts["learned"] > 19_900
    assert len(steps) <= 2 * 20_000 + 4 * RECENT


def test_a_crash_at_any_moment_changes_no_number():
    times, values = 30.0 * np.arange(420), wave(420).round(2)
    values[100:106], values[150:170] = -127, 900 + noise(3, 20)
    times[220] += 3600
    order = np.r_[:300, 330, 300:330, 331:420]
    _, unbroken = deliver(order, times, values, model="level")
    stream = Forecaster("level", horizons=[300]).stream
    for n, expected in zip(order, unbroken, strict=True):
        state, stream = unpack(pack(stream.dump())), Forecaster("level", horizons=[300]).stream
        stream.load(state)
        found = stream.channels[0].update(START + times.item(n), values.item(n), NO_INPUTS)
        assert msgspec.json.encode(found) == msgspec.json.encode(expected)
