"""What the model learns with no tuning, against signals whose best forecast is known."""

import math

import numpy as np
import pytest
from scipy.signal import lfilter

from streamsde import Forecaster


def noise(sd, count, seed=0):
    return np.random.default_rng(seed).normal(0, sd, count)


def rms(errors):
    return math.sqrt(np.mean(np.square(errors)))


def learn(values, horizons=(10,), times=None, inputs=None):
    forecaster = Forecaster("auto", horizons=horizons)
    return forecaster, forecaster.update_many(np.arange(len(values)) if times is None else times, values, inputs)


def error_ahead(found, truth, horizon, since, index=0):
    return rms((truth[horizon:] - found.forecast[index].mean[:-horizon])[since:])


def test_a_random_walk_is_forecast_as_well_as_by_its_last_reading():
    ratios = []
    for seed in range(8):
        values = noise(1, 1000, seed).cumsum()
        _, found = learn(values, (10, 100))
        ratios.append([rms((values - found.expected)[10:]) / rms(np.diff(values)[9:])])
        for index, horizon in enumerate((10, 100)):
            ratios[-1].append(
                error_ahead(found, values, horizon, 10, index) / rms((values[horizon:] - values[:-horizon])[10:])
            )
    assert np.all(np.mean(ratios, axis=0) < [1.02, 1.06, 1.15])


def test_noise_is_averaged_away():
    forecaster, found = learn(5 + noise(0.1, 2000), (10, 300))
    assert rms(found.estimate[500:] - 5) < 0.025
    assert rms([forecast.mean[1000:] - 5 for forecast in found.forecast]) < 0.02
    assert forecaster.status().model["noise_sd"] == pytest.approx(0.1, rel=0.2)


def test_a_delayed_input_is_found():
    pump = noise(1, 1500, seed=1)
    values = lfilter([0] * 9 + [1], [1, -0.8], pump) + lfilter([1], [1, -0.8], noise(0.05, 1500))
    _, found = learn(values, (5,), inputs={"pump": pump})
    assert rms((values - found.expected)[500:]) < 1.1 * 0.05
    assert error_ahead(found, values, 5, 500) < 1.15 * 0.05 * math.sqrt((1 - 0.64**5) / 0.36)


def test_an_input_that_acts_at_once_counts_in_the_reading_that_it_comes_with():
    valve = noise(1, 600, seed=1)
    values = 3 * valve + noise(0.05, 600)
    assert rms((values - learn(values, inputs={"valve": valve})[1].expected)[300:]) < 1.2 * 0.05


def test_chaos_is_learned():
    values = np.full(2000, 0.3)
    for n in range(2, len(values)):  # Hénon's map
        values[n] = 1 - 1.4 * values[n - 1] ** 2 + 0.3 * values[n - 2]
    _, found = learn(values, (5,))
    assert error_ahead(found, values, 5, 1000) < 0.01 * values.std()


@pytest.mark.parametrize(("period", "horizon"), [(12.42, 100), (525, 400)])
def test_a_cycle_is_found_and_carried_far_ahead(period, horizon):
    truth = np.sin(2 * np.pi * np.arange(5000) / period) ** 3
    forecaster, found = learn(truth + noise(0.03, 5000), (horizon,))
    assert forecaster.status().model["cycle"] == pytest.approx(period, rel=0.05)
    assert error_ahead(found, truth, horizon, 3000) < 0.1


def test_a_pump_down_over_nine_decades_keeps_its_relative_accuracy():
    truth = 1e3 * 10 ** (-9 * np.arange(1500) / 1500)
    _, found = learn(truth * np.exp(noise(0.01, 1500)), (10, 200))
    assert rms((found.forecast[0].mean[:-10] / truth[10:] - 1)[300:]) < 0.01
    assert rms(np.log(found.forecast[1].mean[800:-200] / truth[1000:])) < 0.3
    assert all(forecast.lo[500:].min() > 0 for forecast in found.forecast)


def test_a_signal_that_crosses_zero_is_not_taken_for_a_positive_one_during_a_swing():
    swing = np.geomspace(0.01, 10, 60) * np.exp(noise(0.1, 60))
    forecaster, _ = learn(np.r_[noise(1, 500), swing])
    assert "logarithmic" not in forecaster.status().model
    assert "logarithmic" in learn(swing)[0].status().model


def test_readings_at_random_times_are_used_at_their_true_times():
    times = np.random.default_rng(1).exponential(1, 3000).cumsum()
    values = np.sin(times / 10) + noise(0.01, 3000)
    _, found = learn(values, times=times)
    assert rms((values - found.expected)[1000:]) < 0.02
    assert rms((np.sin(times / 10 + 1) - found.forecast[0].mean)[1000:]) < 0.04


def test_a_new_sampling_rate_is_followed():
    times = np.r_[np.full(1000, 6.0), np.ones(1500)].cumsum()
    _, found = learn(np.sin(times / 30) + noise(0.01, 2500), (10, 60), times)
    for forecast, horizon in zip(found.forecast, (10, 60), strict=True):
        assert rms((np.sin((times + horizon) / 30) - forecast.mean)[1700:]) < 0.1


@pytest.mark.parametrize("pause", ["constant", "gap"])
def test_what_was_learned_outlasts_a_long_pause(pause):
    wave = lfilter([1], [1, -1.6, 0.95], noise(1, 1200))
    middle = np.full(10_000 * (pause == "constant"), wave[999])
    values = np.r_[wave[:1000], middle, wave[1000:]]
    times = np.arange(len(values)) + 30 * 86_400.0 * (pause == "gap") * (np.arange(len(values)) >= 1000)
    _, found = learn(values, times=times)
    assert rms((values - found.expected)[-180:]) < 1.2


def test_a_door_that_keeps_opening_does_not_spoil_the_forecast_of_its_recovery():
    opened = np.zeros(6000)
    opened[np.random.default_rng(1).integers(150, 400, 20).cumsum()] = 5
    truth = -80 + lfilter([1], [1, -0.97], opened)
    _, found = learn(truth + noise(0.05, 6000), (30,))
    undisturbed = np.convolve(opened, np.ones(35))[30:6000] == 0
    errors = (truth[30:] - found.forecast[0].mean[:-30])[undisturbed]
    assert rms(errors[3000:]) < 0.3 * rms((truth[30:] - truth[:-30])[undisturbed][3000:])


def test_a_step_moves_every_forecast_at_once():
    values = 100.0 * (np.arange(3000) >= 2000) + noise(1, 3000)
    _, found = learn(values, (10, 100, 1000))
    for forecast in found.forecast:
        assert np.abs(forecast.mean[2010:] - 100).max() < 10


def test_a_coarse_last_digit_is_seen_through():
    truth = 20 + 0.3 * np.sin(np.arange(4000) / 150)
    forecaster, found = learn(np.round(truth + noise(0.04, 4000), 1))
    assert forecaster.status().model["resolution"] == pytest.approx(0.1)
    assert rms((found.estimate - truth)[1000:]) < 0.02


def test_planned_inputs_are_followed_without_readings():
    heater = (np.arange(600) // 90 % 2 == 0) * 1.0
    truth = 20 + lfilter([0.2], [1, -0.97], heater)
    forecaster, _ = learn(truth + noise(0.05, 600), inputs={"heater": heater})
    for power in (0.0, 1.0):
        settled = 20 + power * 0.2 / 0.03
        planned = forecaster.forecast(np.arange(600, 660), {"heater": power}).mean[-1]
        assert planned == pytest.approx(settled + (truth[-1] - settled) * 0.97**60, abs=0.4)


def test_a_sensor_stuck_at_an_error_code_leaves_neither_false_confidence_nor_a_logarithm():
    values = 20 + np.sin(np.arange(700) / 20) + noise(0.05, 700)
    values[500:560] = 65535
    forecaster, found = learn(values)
    ahead = found.forecast[0]
    assert np.mean(((ahead.lo[:-10] < values[10:]) & (values[10:] < ahead.hi[:-10]))[565:]) > 0.85
    assert ahead.sd[565:].min() > 0.03
    assert "logarithmic" not in forecaster.status().model


def test_a_young_stream_does_not_take_an_oscillation_for_a_ramp():
    _, found = learn(np.sin(np.arange(700) / 2), (700, 100_000))
    assert max(np.abs(forecast.mean[20:]).max() for forecast in found.forecast) < 10


def test_rare_huge_steps_cost_hardly_more_than_they_cost_the_last_reading():
    level = 100 - 0.05 * (np.arange(4000) % 1100) + noise(0.05, 4000)  # a dewar that is refilled three times
    _, found = learn(level)
    assert rms((level - found.expected)[200:]) < 1.15 * rms(np.diff(level)[199:])
