"""The estimator on whole streams. Bands are its own, before the engine's correction, unless a Forecaster is used."""

from pathlib import Path

import numpy as np
import pytest
from support.estimators import coverage, follow, forecast, rms
from support.rossler import frozen_errors, rossler
from threadpoolctl import threadpool_info, threadpool_limits

from streamsde import Forecaster
from streamsde.checks import continues_from_a_dump
from streamsde.config.file import load_config
from streamsde.errors import UsageError
from streamsde.estimators.contract import Setup
from streamsde.estimators.rbsmc import Rbsmc


def autoregression(shocks, keep=0.9):
    values = np.zeros(len(shocks))
    for n in range(1, len(shocks)):
        values[n] = keep * values[n - 1] + shocks[n]
    return values


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


@pytest.mark.parametrize("seed", range(5))
def test_the_example_is_near_the_noise_floor_when_frozen(seed):
    config = load_config(Path(__file__).parents[2] / "examples/rossler.toml")
    assert rms(frozen_errors(config.streams["rossler"].model, seed)) < 0.02


def test_rao_blackwellisation_beats_generic_smc():
    published, generic = (
        np.array([rms(frozen_errors(Rbsmc(variant=variant, particles=100), seed)) for seed in range(10)])
        for variant in ("published", "generic")
    )
    assert np.sum(published < generic) >= 8
    assert published.mean() < 0.75 * generic.mean()


@pytest.mark.parametrize("variant", ["published", "generic"])
def test_the_papers_variants_continue_from_a_dump(variant):
    continues_from_a_dump(Rbsmc(variant=variant, particles=20))


def test_the_hosts_blas_threads_change_no_bit_and_are_left_as_they_were():
    values, bands = np.sin(np.arange(700) / 5) + 0.1 * noise(700), []
    for threads in (1, 2):
        with threadpool_limits(threads):
            before = threadpool_info()
            bands.append(follow(Rbsmc().build(Setup()), range(700), values))
            assert threadpool_info() == before
    assert np.array_equal(*bands, equal_nan=True)


def test_the_seed_matters():
    first, second = (follow(Rbsmc().build(Setup(seed=seed)), range(50), noise(50)) for seed in (0, 1))
    assert not np.array_equal(first[-1], second[-1])


@pytest.mark.parametrize("factor", [10, 0.1])
def test_beta_follows_a_tenfold_change_of_noise(factor):
    covered = []
    for seed in range(5):
        values = autoregression(noise(1000, seed) * np.where(np.arange(1000) < 700, 1, factor))
        estimator = Rbsmc().build(Setup(seed=seed))
        follow(estimator, range(700), values[:700])
        assert 0.5 < estimator.describe()["beta"] ** -0.5 < 2
        follow(estimator, range(700, 800), values[700:800])
        assert 0.5 < estimator.describe()["beta"] ** -0.5 / factor < 2
        covered.append(coverage(follow(estimator, range(800, 1000), values[800:]), values[800:]))
    assert 0.92 < np.mean(covered) < 0.98


def test_the_order_and_lag_are_found_or_can_be_set():
    values = noise(1500)
    for n in range(17, 1500):
        values[n] += 0.9 * values[n - 17]
    found, told = Rbsmc().build(Setup()), Rbsmc(order=2, lag=16).build(Setup())
    for estimator in (found, told):
        assert rms((follow(estimator, range(1500), values)[:, 0] - values)[1000:]) < 1.15
    assert (found.describe()["order"] - 1) * found.describe()["lag"] >= 16
    assert (told.describe()["order"], told.describe()["lag"]) == (2, 16)


@pytest.mark.parametrize("seed", range(3))
def test_a_delayed_nonlinear_input_is_learned_and_planned_with(seed):
    drive = np.random.default_rng(seed + 1).uniform(-1, 1, 820)
    values = autoregression(np.roll(drive, 2) ** 2 + 0.01 * noise(820), keep=0.6)
    forecaster = Forecaster("rbsmc")
    expected = forecaster.update_many(range(800), values[:800], {"u": drive[:800]}).expected
    assert rms((expected - values[:800])[600:]) < 0.03
    assert rms(forecaster.forecast(range(800, 820), {"u": drive[800:]}).mean - values[800:]) < 0.04


def test_a_plan_is_followed_beyond_the_reach_and_changes_nothing():
    drive = np.repeat(np.random.default_rng(1).uniform(-1, 1, 70), 10)
    values, estimator = autoregression(drive + 0.05 * noise(700), keep=0.6), Rbsmc(reach=5).build(Setup(inputs=("u",)))
    follow(estimator, range(600), values[:600], drive[:600])
    times, plan, before = np.arange(600.0, 700), drive[600:, None], forecast(estimator, 1, 4)
    bands = estimator.forecast_plan(times, plan, 0.95)
    paths = estimator.sample_plan(times, plan, 40, np.random.default_rng(0))
    assert rms(bands[:, 0] - values[600:]) < 0.1
    assert coverage(bands, values[600:]) > 0.88
    assert np.array_equal(estimator.forecast_plan(times[:30], plan[:30], 0.95), bands[:30])
    assert rms(paths.mean(axis=0) - bands[:, 0]) < 0.03
    assert rms(paths.std(axis=0)) == pytest.approx(0.05 / 0.8, rel=0.4)
    assert np.array_equal(forecast(estimator, 1, 4), before)


def test_forecasts_match_those_of_the_true_linear_model():
    values, estimator, steps = autoregression(noise(2500)), Rbsmc().build(Setup()), np.array([1, 2, 5, 10, 16])
    follow(estimator, range(2000), values[:2000])
    errors, spreads = [], []
    for n in range(2000, 2500):
        follow(estimator, [n], [values[n]])
        bands = forecast(estimator, *steps)
        errors.append(bands[:, 0] - 0.9**steps * values[n])
        spreads.append(bands[:, 1])
    exact = np.sqrt((1 - 0.81**steps) / 0.19)
    assert np.mean(spreads, axis=0) == pytest.approx(exact, rel=0.2)
    assert rms(errors / exact) < 0.25


def test_forecasts_of_chaos_are_sharp_then_wide_and_never_run_away():
    (times, values), estimator = rossler(0), Rbsmc().build(Setup())
    follow(estimator, times[:800], values[:800])
    bands = []
    for n in range(800, 990):
        follow(estimator, times[n : n + 1], values[n : n + 1])
        bands.append(forecast(estimator, 5, 100, 1e4, 1e9))
    near, *far = np.transpose(bands, (1, 0, 2))
    assert rms(near[:, 0] - values[810:]) < 0.1 * values.std()
    assert coverage(near, values[810:]) > 0.85
    for band in far:
        assert values.min() < band[:, 0].min() < band[:, 0].max() < values.max()
        assert np.median(band[:, 1]) > 10 * np.median(near[:, 1])


def test_an_explosive_stream_is_forecast_within_bounds():
    estimator, values = Rbsmc().build(Setup()), 1.05 ** np.arange(300)
    follow(estimator, range(300), values)
    assert forecast(estimator, 1, 200, 1e6)[:, 0] / values[-1] == pytest.approx([1.05, 2, 2], rel=0.3)


def test_skipped_readings_are_bridged_by_the_model():
    times, values = rossler(1)
    kept = np.random.default_rng(0).uniform(size=1000) > 0.1
    bands = follow(Rbsmc().build(Setup()), times[kept], values[kept])
    assert rms((bands[:, 0] - values[kept])[600:]) < 0.06
    assert coverage(bands[600:], values[kept][600:]) > 0.85


def test_uneven_sampling_beats_repeating_the_last_reading():
    times = np.random.default_rng(0).exponential(size=2000).cumsum()
    values = np.sin(times / 6) + 0.01 * noise(2000)
    bands = follow(Rbsmc().build(Setup()), times, values)
    assert rms((bands[:, 0] - values)[1000:]) < 0.35 * rms(np.diff(values))


@pytest.mark.parametrize("interval", [0.2, 3])
def test_a_new_sampling_rate_is_relearned(interval):
    times = np.r_[np.arange(600), 600 + interval * np.arange(300)]
    values = np.sin(times / 3) + 0.003 * noise(900)
    assert rms((follow(Rbsmc().build(Setup()), times, values)[:, 0] - values)[750:]) < 0.008


def test_the_estimate_is_nearer_the_signal_than_the_readings_are():
    signal = 0.2 * noise(1500, 1).cumsum()
    estimates = Forecaster("rbsmc", horizons=[1]).update_many(range(1500), signal + noise(1500))
    error = rms((estimates.estimate - signal)[700:])
    assert error < 0.55
    assert np.mean(estimates.estimate_sd[700:]) == pytest.approx(error, rel=0.3)


def test_the_status_shows_the_posterior():
    forecaster = Forecaster("rbsmc")
    forecaster.update_many(range(300), 1e-9 * noise(300))
    shown = forecaster.status().model
    assert 0.25e18 < shown["beta"] < 4e18
    assert shown["gamma"] > 1
    assert 1 <= shown["ess"] <= 16


@pytest.mark.parametrize("settings", [{"order": 0}, {"particles": 10**6}, {"particles": 5000, "hidden": 200}])
def test_unusable_settings_are_refused(settings):
    with pytest.raises(UsageError, match=next(iter(settings))):
        Forecaster({"kind": "rbsmc", **settings})


def test_the_laser_is_predicted_untuned(data):
    times, values = np.loadtxt(data / "laser.csv", delimiter=",", skiprows=1, max_rows=6000).T
    expected = Forecaster("rbsmc", horizons=[1]).update_many(times, values).expected
    assert rms((expected - values)[200:]) < 0.5 * 20.52  # the best linear baseline's: recursive least squares, order 24


@pytest.mark.parametrize("seed", range(12))
def test_any_settings_give_finite_bands_on_a_wild_stream(seed):
    rng = np.random.default_rng(seed)
    choices = {
        "variant": ["adaptive", "adaptive", "published", "generic"],
        "particles": [1, 2, 7],
        "hidden": [1, 9],
        "order": [None, None, 1, 20],
        "lag": [None, None, 1, 12],
        "reach": [1, 2, 30],
    }
    model = Rbsmc(**{name: options[rng.integers(len(options))] for name, options in choices.items()})
    estimator, time = model.build(Setup(inputs=("a", "b"))), 0.0
    for _ in range(12):
        centre, scale = rng.choice([0, 1, -1e7, 1e99]), rng.choice([0, 1e-200, 1e-9, 1, 1e99])
        gaps = [[1], [1, 2], [0, 1e-3, 1, 60], [0.3, 1e7]][rng.integers(4)]
        levels = [[0.0], [np.nan], [0, 1, np.nan], [1e-9, 1e99]][rng.integers(4)]
        if rng.uniform() < 0.2:
            estimator.restart()
        for _ in range(rng.integers(1, 60)):
            time += rng.choice(gaps)
            estimator.predict(time, rng.choice(levels, 2))
            assert np.isfinite(estimator.update(centre + scale * rng.normal())).all()
            assert np.isfinite(forecast(estimator, 0.5, 1, 7.5, 1e4)).all()
    assert np.isfinite(list(estimator.describe().values())).all()


def test_nothing_is_learned_from_an_unknown_inputs_stand_in():
    drive = noise(700, 1)
    values, estimator = autoregression(drive + 0.01 * noise(700)), Rbsmc().build(Setup(inputs=("u",)))
    drive[450:600] = np.nan
    bands = follow(estimator, range(700), values, drive)
    assert rms((bands[:, 0] - values)[620:]) < 0.02
