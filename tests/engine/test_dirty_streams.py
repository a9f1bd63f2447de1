"""Faults that real sensors have, each met by the default model."""

import math

import msgspec
import numpy as np
import pytest

from streamsde import Forecaster
from streamsde.engine.health import progress
from streamsde.engine.messages import Accuracy

START = 1.7e9


def noise(sd, count, seed=0):
    return np.random.default_rng(seed).normal(0, sd, count)


def run(values, interval, **settings):
    forecaster = Forecaster(level=0.9, **settings)
    return forecaster, forecaster.update_many(START + interval * np.arange(len(values)), values)


def feed(channel, time, value, arrival=None):
    return channel.update(time, value, np.zeros(0), time if arrival is None else arrival)


def new_channel(**settings):
    return Forecaster(level=0.9, **settings).stream.channels[0]


@pytest.mark.parametrize("seed", range(5))
def test_a_spike_does_not_push_a_positive_quantity_below_zero(seed):
    values = 0.02 + noise(0.001, 1200, seed)
    values[600] = 3.0
    _, found = run(values, 5, horizons=["1m"], range=(0, math.inf))
    assert np.flatnonzero(found.outlier).tolist() == [600]
    assert np.all(np.abs(found.estimate[100:] - 0.02) < 0.005)
    assert np.all(np.abs(found.forecast[0].mean[100:] - 0.02) < 0.005)
    assert min(found.expected_lo[1:].min(), found.forecast[0].lo[1:].min()) >= 0


@pytest.mark.parametrize("seed", range(5))
def test_a_spike_is_flagged_and_a_lasting_step_is_accepted(seed):
    values = 800 + noise(5, 1000, seed)
    values[300] = values[600:700] = values[900] = 0
    _, found = run(values, 10)
    assert found.outlier[[300, 900]].all()
    assert np.all(np.abs(found.estimate[20:600] - 800) < 25)
    assert np.all(np.abs(found.estimate[604:700]) < 25)
    assert np.all(np.abs(found.estimate[710:] - 800) < 25)


@pytest.mark.parametrize("places", [[0], [1], [3], [0, 1]])
def test_garbage_among_the_first_readings_is_forgotten(places):
    values = 21 + noise(0.05, 301)
    values[places] = 3276.7
    forecaster, found = run(values, 30)
    assert np.all(np.abs(found.estimate[20:] - 21) < 0.2)
    assert np.all((found.expected_hi - found.expected_lo)[100:] < 0.5)
    assert forecaster.status().counts["outlier"] == len(places)


def test_a_long_run_of_missing_readings_is_counted_and_survived():
    values = np.r_[0.9 + noise(0.01, 500), np.full(5000, math.nan), 0.9 + noise(0.01, 500, 1)]
    forecaster, found = run(values, 10)
    assert forecaster.status().counts == dict.fromkeys(forecaster.status().counts, 0) | {
        "received": 6000,
        "learned": 1000,
        "missing": 5000,
    }
    assert np.all(np.abs(found.estimate[5510:] - 0.9) < 0.03)


def test_a_meter_that_reports_on_change_is_taken_to_have_stopped():
    silent, declared = new_channel(horizons=["1h"]), new_channel(horizons=["1h"], on_change=True)
    for n in range(241):
        for channel in (silent, declared):
            feed(channel, START + 30 * n, 0.01 * n)
    stop = START + 7200
    assert silent.status(stop + 600).status == "stale"
    assert silent.repeat(stop + 600) is None
    repeats = [declared.repeat(stop + now) for now in range(5, 6 * 3600, 5)]
    late = [each for each in repeats if each and each.time >= stop + 900]
    assert len(late) > 600
    assert max(abs(each.forecast[0].mean - 2.4) for each in late) < 0.12
    assert declared.status(stop + 6 * 3600).status == "ok"
    assert declared.counts["received"] == 241


def test_silence_is_filled_alike_live_and_in_a_file():
    live, filed = new_channel(on_change=True), new_channel(on_change=True)
    for channel in (live, filed):
        for n, value in enumerate(noise(1, 50)):
            feed(channel, START + 10 * n, value)
    for now in range(490, 2000, 3):
        live.repeat(START + now)
    assert feed(live, START + 2000, 0.5).forecast == feed(filed, START + 2000, 0.5).forecast


def probe_with_error_codes():
    values = np.round((4 + noise(0.05, 1500)) * 16) / 16
    values[300], values[400], values[800:1040] = 85, -127, 85
    return values


def test_lone_error_codes_do_not_move_the_level():
    _, found = run(probe_with_error_codes(), 15)
    assert np.all(np.abs(found.estimate[20:800] - 4) < 0.2)


def test_error_codes_outside_the_range_are_a_fault():
    values, times = probe_with_error_codes(), START + 15 * np.arange(1500)
    forecaster = Forecaster(range=(-20, 40))
    forecaster.update_many(times[:1000], values[:1000])
    status = forecaster.status(times[999])
    assert status.status == "fault"
    assert status.reason == f"the last 200 readings were outside the range of -20 to 40; the latest was {values[999]:g}"
    found = forecaster.update_many(times[1000:], values[1000:])
    assert np.all(np.abs(found.estimate[45:] - 4) < 0.2)
    assert (forecaster.status().status, forecaster.status().counts["out_of_range"]) == ("ok", 242)


@pytest.mark.parametrize("sends_nan", [True, False])
def test_a_dead_sensor_goes_stale(sends_nan):
    channel, times = new_channel(), 10.0 * np.arange(2160)
    for time, value in zip(START + times, 6 + np.sin(2 * np.pi * times / 3600) + noise(0.05, 2160), strict=True):
        feed(channel, time, value)
    last = START + times[-1]
    assert channel.status(last + 30).status == "ok"
    for n in range(1, 13 * sends_nan):
        assert feed(channel, last + 10 * n, math.nan) is None
    status = channel.status(last + 120)
    assert (status.status, status.time) == ("stale", last)
    assert ("reports no value" in status.reason) == sends_nan


def test_a_device_that_sends_batches_is_not_stale_between_them():
    channel = new_channel()
    for n, value in enumerate(noise(1, 3000)):
        feed(channel, START + n, value, arrival=START + 600 * (n // 600 + 1) + n % 600 / 1000)
    assert [channel.status(START + 3000 + wait).status for wait in (650, 1300)] == ["ok", "stale"]


def test_impossible_timestamps_are_counted_and_disturb_nothing():
    channel, published = new_channel(), {}
    for n, value in enumerate(20 + noise(0.05, 600)):
        arrival = START + 10 * n
        time = 5.0 + 10 * (n - 300) if 300 <= n <= 305 else arrival + 3.15e8 * (n == 450)
        published[n] = feed(channel, time, value, arrival)
    assert [n for n, each in published.items() if each is None] == [*range(300, 306), 450]
    assert (channel.counts["bad_time"], channel.counts["learned"]) == (7, 593)
    before, after = (published[n].expected_hi - published[n].expected_lo for n in (299, 460))
    assert after == pytest.approx(before, rel=0.2)


def test_one_timestamp_years_ahead_does_not_make_a_file_late():
    times = START + 10.0 * np.arange(200)
    times[100] += 3.15e8
    found = Forecaster().update_many(times, 20 + noise(0.05, 200))
    assert found.seq.tolist() == list(range(1, 201))
    assert np.all(np.abs(found.expected[110:] - 20) < 0.2)


def test_a_device_whose_fast_clock_is_corrected_is_not_late_for_hours():
    channel = new_channel()
    for n, value in enumerate(noise(1, 200)):
        assert feed(channel, START + 10 * n + 7200 * (n < 100), value, arrival=START + 10 * n)


def test_repeated_and_late_readings_are_counted_and_change_nothing():
    clean, dirty = Forecaster(), Forecaster()
    for n, value in enumerate(noise(1, 100)):
        assert msgspec.json.encode(clean.update(n, value)) == msgspec.json.encode(dirty.update(n, value))
        assert dirty.update(n, value) is dirty.update(n - 0.5, 7.0) is None
    assert [dirty.status().counts[fate] for fate in ("received", "duplicate", "late")] == [300, 100, 100]


@pytest.mark.parametrize("constant", [0.0, -80.0])
def test_hours_of_a_constant_value_then_life(constant):
    values = constant + np.r_[np.zeros(3000), np.round(noise(0.3, 600), 1)]
    _, found = run(values, 10)
    assert np.all(found.expected_lo[1:] < found.expected_hi[1:])
    assert np.all(np.abs(found.forecast[1].mean[1:3000] - constant) < 1e-6)
    assert found.outlier.sum() <= 5
    assert 0.84 < np.mean((found.expected_lo <= values)[3100:] & (values <= found.expected_hi)[3100:]) < 0.97


def test_a_change_of_the_last_digit_is_no_outlier():
    values = np.round(20 + np.sin(np.arange(6000) / 900) + noise(0.002, 6000), 1)
    _, found = run(values, 10)
    assert not found.outlier.any()


def test_a_stream_whose_surprises_are_real_stops_flagging_them():
    phase = np.arange(4000) % 200
    values = 5 * np.exp(-np.maximum(phase - 50, 0) / 15) * (phase >= 50) + noise(0.02, 4000)
    _, found = run(values, 10)
    assert not found.outlier[2000:].any()


def test_a_missing_input_is_named():
    forecaster = Forecaster()
    forecaster.update_many(np.arange(100), noise(1, 100), {"pump": noise(1, 100, 1)})
    prediction = forecaster.update(100, 0.0, {"pump": None})
    assert (prediction.status, prediction.reason) == ("degraded", "no value for the input pump")
    assert forecaster.status().reason == prediction.reason
    assert forecaster.update(101, 0.0, {"pump": 1.0}).status == "ok"


def test_a_delayed_change_is_learned_though_repeats_have_passed_its_time():
    channel = new_channel(on_change=True)
    for n, value in enumerate(20 + noise(0.1, 50)):
        feed(channel, START + 10 * n, value)
    assert channel.repeat(START + 800).time > START + 500
    assert feed(channel, START + 500, 37.0, arrival=START + 801).time == START + 500
    assert feed(channel, START + 495, 20.0, arrival=START + 802) is None
    assert channel.repeat(START + 1000).estimate == pytest.approx(37, abs=0.2)


def test_one_short_gap_does_not_set_the_pace_of_repeats_for_good():
    forecaster = Forecaster("level", on_change=True)
    times = np.append(0, 0.05 + 600 * np.arange(40))
    forecaster.update_many(times, noise(1, len(times)))
    assert forecaster.status().interval == pytest.approx(600)


def test_a_frozen_stream_stays_frozen_after_a_garbage_first_reading():
    forecaster = Forecaster("level")
    forecaster.freeze()
    forecaster.update_many(range(10), [3276.7, *21 + noise(0.05, 9)])
    assert forecaster.status().counts["outlier"] == 1
    assert not forecaster.stream.channels[0].estimator.learning


def test_bands_that_miss_are_not_said_to_hold():
    def reason(coverage):
        return progress(100, "", [Accuracy(600.0, 200, coverage, 0.0, 1.0, 1.0)], 0.95)[1]

    assert "the bands hold" in reason(0.93)
    assert "10 min bands have been too narrow" in reason(0.6)


def test_a_stuck_value_and_a_wrong_time_zone_are_remarked_on():
    assert "not changed" not in run(noise(1, 400), 60)[0].status().reason
    assert "has not changed for 10 h" in run([*noise(1, 50), *[4.0] * 601], 60)[0].status().reason
    for lead, remark in ((3600, "1 h ahead of"), (-5.5 * 3600, "5.5 h behind"), (-4000, ""), (0, "")):
        feed(channel := new_channel(), START + lead, 1.0, arrival=START + 0.5)
        reason = channel.status(START + 1).reason
        assert remark in reason if remark else "timezone" not in reason


def test_a_new_run_repeats_its_first_value_at_the_old_pace():
    channel = new_channel(on_change=True)
    for n in range(5):
        feed(channel, START + 10 * n, n)
    channel.restart()
    feed(channel, START + 1000, 7.0)
    assert channel.repeat(START + 1030).time == START + 1010
