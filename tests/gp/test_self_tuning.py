"""gp-drift with no settings."""

import copy

import numpy as np
import pytest
from scipy.signal import lfilter
from support.estimators import NO_INPUTS, follow, forecast, rms

from streamsde.estimators.contract import Setup
from streamsde.estimators.gp import GPDrift


def self_tuning(inputs=0, **settings):
    return GPDrift(**settings).build(Setup(tuple("uvw"[:inputs])))


def heater(count, seed=0, noise=0.02):
    """Two lags of 40 and 8 readings behind a switched input: times, readings, the input and the clean signal."""
    rng = np.random.default_rng(seed)
    power = np.repeat(rng.uniform(0, 1, count // 60 + 1), 60)[:count]
    clean = power * 10
    for lag in (40, 8):
        clean = lfilter([0, 1 - np.exp(-1 / lag)], [1, -np.exp(-1 / lag)], clean)
    return 10.0 * np.arange(count), 20 + clean + noise * rng.normal(size=count), power, 20 + clean


@pytest.mark.parametrize("order", [2, 3])
def test_it_learns_a_plant_its_noise_and_its_time_constant(order):
    times, values, power, clean = heater(3000)
    estimator = self_tuning(1, order=order)
    bands = follow(estimator, times, values, power)[1000:]
    assert rms(bands[:, 0] - clean[1000:]) < 0.008
    assert 0.92 < np.mean((bands[:, 2] < values[1000:]) & (values[1000:] < bands[:, 3])) < 0.98
    described = estimator.describe()
    assert described["noise_sd"] == pytest.approx(0.02, rel=0.4)
    assert described["time_constants"][0] == pytest.approx(400, rel=0.15)
    assert np.all(np.diff(described["drift"]["mean"]) < 0)
    assert forecast(estimator, 3e6)[0, 0] == pytest.approx(20 + 10 * power[-1], abs=0.2)


def test_results_do_not_depend_on_units():
    times, values, power, _ = heater(600)
    values = values.round(1)
    plain = self_tuning(1)
    expected = np.vstack([follow(plain, times, values, power), forecast(plain, 100, 1e5)])
    for clock, gain, offset, input_gain in [(1e-3, 1e-9, 0, 1e6), (3600, 1.8e5, -4e7, 1e-4)]:
        other = self_tuning(1)
        bands = follow(other, clock * (times + 5e3), gain * values + offset, input_gain * (power + 3))
        bands = np.vstack([bands, forecast(other, 100 * clock, 1e5 * clock)])
        assert (bands[1:] - np.array([offset, 0, offset, offset])) / gain == pytest.approx(expected[1:], rel=1e-6)


def test_the_curve_learns_a_stiffening_spring():
    rng = np.random.default_rng(0)
    force, x, v, values = 0.3 * rng.normal(size=3000), 0.0, 0.0, []
    for push in force:
        values.append(x + 0.002 * rng.normal())
        for _ in range(20):
            v += (push - 0.05 * x - 0.15 * x**3 - 0.1 * v) / 20
            x += v / 20
    errors = [follow(self_tuning(1, size=size), np.arange(3000.0), values, force)[:, 0] - values for size in (0, 6)]
    assert rms(errors[1][1500:]) < 0.5 * rms(errors[0][1500:])


def test_a_cycle_is_forecast():
    times = 1.7e9 + 1800.0 * np.arange(1000)
    day = np.sin(2 * np.pi * times / 86400) + 0.5 * np.cos(4 * np.pi * times / 86400)
    estimator = self_tuning(cycle=86400)
    follow(estimator, times[:900], day[:900] + 0.05 * np.random.default_rng(0).normal(size=900))
    assert forecast(estimator, *(times[900:960:6] - times[899]))[:, 0] == pytest.approx(day[900:960:6], abs=0.2)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_noise_levels_follow_a_change(order):
    rng = np.random.default_rng(1)
    values = 5 + np.repeat([0.01, 1.0, 0.01], 600) * rng.normal(size=1800)
    bands = follow(self_tuning(order=order), np.arange(1800.0), values)
    for start, sd in [(300, 0.01), (750, 1.0), (1500, 0.01)]:
        assert np.median(bands[start : start + 300, 1]) == pytest.approx(sd, rel=0.25)


AWKWARD = {
    "growth": lambda k, noise: np.exp(k / 60) * (1 + 1e-3 * noise),
    "decay": lambda k, noise: 1e3 * np.exp(-k / 40) + 1e-9 * noise,
    "ramp": lambda k, noise: 1e7 + 1e-2 * k + 1e-3 * noise,
    "exact ramp": lambda k, noise: 0.01 * k,
    "switch": lambda k, noise: k // 37 % 2 * 1.0,
    "alternating": lambda k, noise: k % 2 * 1.0,
    "stuck": lambda k, noise: np.where((k > 200) & (k < 1200), 0.0, noise),
    "late start": lambda k, noise: np.where(k < 700, 3.0, np.sin(k / 9)),
    "heavy tails": lambda k, noise: noise / np.roll(noise, 7),
    "steps": lambda k, noise: 10.0 ** (k // 300 * 3) + noise,
}


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_signals_are_followed_and_never_run_away(name, order):
    k = np.arange(1500)
    values = AWKWARD[name](k, np.random.default_rng(2).normal(size=1500))
    estimator, errors = self_tuning(order=order), []
    for time, value in zip(k + 0.0, values, strict=True):
        errors.append(estimator.predict(time, NO_INPUTS)[0] - value)
        estimator.update(value)
        if time % 10 == 9:
            horizons = np.array([1, 30, 1e3, 1e7])
            bands = forecast(estimator, *horizons)
            assert np.isfinite(bands).all()
            assert np.all(np.abs(bands[:, 0] - value) <= 10 * np.ptp(values[k <= time]) * (1 + horizons))
            assert np.all(np.abs(bands[:2, 0] - value) <= 25 * np.ptp(values[k <= time]))
    assert rms(errors[1:]) < 1.5 * rms(np.diff(values))


def test_a_random_walk_is_not_extrapolated_far():
    values = np.random.default_rng(4).normal(size=3000).cumsum()
    estimator, moves = self_tuning(), []
    for start in range(0, 3000, 100):
        follow(estimator, np.arange(start, start + 100.0), values[start : start + 100])
        moves.append(forecast(estimator, 1e4)[0, 0] - values[start + 99])
    assert rms(moves) < 0.3 * 1e4**0.5


def test_uneven_readings_and_a_month_of_silence():
    rng = np.random.default_rng(3)
    gaps = np.tile([0.001, 1, 1, 60], 2000)
    gaps[4000] = 30 * 86400
    times = 1.7e9 + gaps.cumsum()
    values = 1e7 + 1e-4 * (times - times[0]) + 1e-3 * rng.normal(size=8000)
    bands = follow(self_tuning(), times, values)
    assert np.isfinite(bands[1:]).all()
    assert bands[4000, 2] < values[4000] < bands[4000, 3]
    assert rms((bands[:, 0] - values)[4200:]) < 1.5e-3
    assert 0.92 < np.mean(((bands[:, 2] < values) & (values < bands[:, 3]))[4200:]) < 0.98


def test_a_missing_input_teaches_nothing():
    times, values, power, _ = heater(3000)
    estimator = self_tuning(1)
    follow(estimator, times[:2000], values[:2000], power[:2000])
    before = estimator.describe()["time_constants"][0]
    bands = follow(estimator, times[2000:2600], values[2000:2600], np.full(600, np.nan))
    assert rms(bands[:, 0] - values[2000:2600]) < rms(np.diff(values))
    bands = follow(estimator, times[2600:], values[2600:], power[2600:])
    assert rms((bands[:, 0] - values[2600:])[100:]) < 0.025
    assert estimator.describe()["time_constants"][0] == pytest.approx(before, rel=0.1)


@pytest.mark.parametrize("other", ["never known", "constant", "one wild value"])
def test_a_useless_input_does_no_harm(other):
    times, values, power, clean = heater(3000)
    useless = np.full(3000, np.nan if other == "never known" else 7.0)
    if other == "one wild value":
        power = np.where(np.arange(3000) == 1000, 65535.0, power)
    bands = follow(self_tuning(2), times, values, np.column_stack([useless, power]))
    assert rms((bands[:, 0] - clean)[2000:]) < 0.009


def test_a_restart_keeps_the_dynamics_and_a_frozen_model_keeps_its_weights():
    estimator = self_tuning(1)
    follow(estimator, *heater(2000)[:3])
    estimator.restart()
    estimator.learning = False
    weights = estimator.filter.belief.mean[2:].copy()
    times, values, power, clean = (column[100:] for column in heater(500, seed=1))
    bands = follow(estimator, times, values, power)
    assert np.isnan(bands[0]).all()
    assert rms((bands[:, 0] - clean)[20:]) < 0.012
    assert np.array_equal(estimator.filter.belief.mean[2:], weights)


def test_a_dump_continues_bit_for_bit_and_looking_changes_nothing():
    times, values, power, _ = heater(400)
    first, second = self_tuning(1), self_tuning(1)
    follow(first, times[:200], values[:200], power[:200])
    second.load(copy.deepcopy(first.dump()))
    first.describe(), forecast(first, 50, 1e6)
    rest = times[200:], values[200:], power[200:]
    assert np.array_equal(follow(first, *rest), follow(second, *rest))


def test_the_cheap_path_is_near_the_forecast():
    estimator, means = self_tuning(1), np.zeros(12)
    follow(estimator, *heater(1030)[:3])
    estimator.tuned.path(10.0, means)
    assert means == pytest.approx(forecast(estimator, *(10.0 * np.arange(1, 13)))[:, 0], abs=0.01)
    assert np.ptp(means) > 0.1


def test_the_tanks_without_their_input(data):
    times, _, values = np.loadtxt(data / "tanks_test.csv", delimiter=",", skiprows=1).T
    assert rms((follow(self_tuning(), times, values)[:, 0] - values)[100:]) < 0.7 * rms(np.diff(values)[99:])
