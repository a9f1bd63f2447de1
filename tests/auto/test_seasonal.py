"""Daily and weekly shapes, on simulated streams whose noise-free signal is known."""

import time as system
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from support.systems import posix_only

from streamsde import Forecaster
from streamsde.errors import UsageError
from streamsde.estimators.auto import Auto
from streamsde.estimators.auto.seasonal.clock_grid import CELL, SIZE, WEEK, ClockGrid
from streamsde.estimators.auto.seasonal.features import CANDIDATES, FACTS, FEATURES, TRENDS
from streamsde.estimators.auto.seasonal.member import Seasonal
from streamsde.estimators.auto.seasonal.network import trained_network
from streamsde.estimators.auto.seasonal.shares import blend_quantiles
from streamsde.estimators.contract import Setup

HOUR, DAY = 3600.0, 86_400.0
MONDAY = datetime(2025, 3, 17, tzinfo=UTC).timestamp()  # Berlin's clocks go forward 13 days later
NO_INPUTS = np.zeros(0)


def times(days, interval=900.0):
    return MONDAY + np.arange(0, days * DAY, interval)


def noise(t, sd, seed=0):
    return np.random.default_rng(seed).normal(0, sd, len(t))


def office(t, weekends=True):
    """Warm from 8 to 18 o'clock."""
    hour, weekday = (t - MONDAY) % DAY / HOUR, (t - MONDAY) // DAY % 7
    return 18 + 4.0 * np.clip(np.minimum(hour - 7, 19 - hour), 0, 1) * (weekends | (weekday < 5))


def ahead(t, y, horizon, **settings):
    return Forecaster(horizons=[horizon], **settings).update_many(t, y).forecast[0]


def during(t, first_day, last_day):
    return (t >= MONDAY + first_day * DAY) & (t < MONDAY + last_day * DAY)


def taught(t, y, timezone=None):
    member = Seasonal(timezone)
    member.recall(t, y, t[-1])
    return member


def alone(member, horizons):
    """The median, lo and hi of the seasonal model, with no ensemble."""
    return np.array([member._band(member.time + horizon) for horizon in horizons]).T


@pytest.mark.parametrize("interval", [60.0, 600.0, 3600.0])
def test_a_daily_shape_is_known_on_the_second_day_and_sharp_on_the_fourth(interval):
    t = times(4, interval)
    forecast = ahead(t, office(t) + noise(t, 0.15), 6 * HOUR)
    error, naive = abs(forecast.mean - office(forecast.time)), abs(office(t) - office(forecast.time))
    assert error[during(t, 1.1, 2)].mean() < 0.5 * naive.mean()
    assert error[during(t, 3, 4)].mean() < 0.1 * naive.mean()


def test_the_weekend_is_foreseen_in_the_second_week():
    t = times(15)
    forecast = ahead(t, office(t, weekends=False) + noise(t, 0.1), DAY)
    error = abs(forecast.mean - office(forecast.time, weekends=False))
    for day in (12, 14):  # Saturday and Monday, which repeating yesterday misses by 1.8 on average
        assert error[during(forecast.time, day, day + 1)].mean() < 0.45


def test_bands_are_narrow_at_quiet_hours_and_hold_at_busy_ones():
    t = times(20)
    busy = office(t) > 18
    y = office(t) + noise(t, 1) * np.where(busy, 1.0, 0.05)
    forecast = ahead(t, y, DAY)
    late, width = during(t, 8, 19), forecast.hi - forecast.lo
    hits = (forecast.lo <= np.roll(y, -96)) & (np.roll(y, -96) <= forecast.hi)
    assert np.median(width[late & ~busy]) < 0.15 * np.median(width[late & busy])
    assert hits[late & busy].mean() > 0.88
    assert hits[late & ~busy].mean() > 0.88


@pytest.mark.parametrize("follows_clock", [True, False])
def test_a_schedule_moves_with_daylight_saving_and_the_sun_does_not(follows_clock):
    t, zone = times(17), ZoneInfo("Europe/Berlin")
    offsets = np.array([datetime.fromtimestamp(time, zone).utcoffset().total_seconds() for time in t])
    signal = office(t + offsets) if follows_clock else office(t)
    error = abs(ahead(t, signal + noise(t, 0.1), 3 * HOUR, timezone="Europe/Berlin").mean - np.roll(signal, -12))
    first = 13 if follows_clock else 13.5  # it takes a morning to see that a stream ignores the clock
    assert error[during(t, first, 16)].mean() < 1.6 * error[during(t, 8, 12)].mean()


@posix_only
@pytest.mark.parametrize(("zone", "hours"), [("+05:30", 5.5), ("utc", 0), ("Asia/Tokyo", 9), (None, -5)])
def test_days_are_those_of_the_streams_zone_or_else_the_machines(zone, hours, monkeypatch):
    t = times(2)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5")
        system.tzset()
        member = taught(t, office(t), zone)
    system.tzset()
    assert member.model.grid.utc_offset == hours * HOUR


def test_an_unknown_zone_is_named():
    with pytest.raises(UsageError, match="did you mean 'Europe/Berlin'"):
        Forecaster(timezone="Berlin").update(0.0, 1.0)


def test_a_blend_is_hardly_widened_by_a_small_share_of_a_wide_band_but_spans_a_disagreement():
    assert blend_quantiles((0.0, -100.0, 100.0), (0.0, -1.0, 1.0), 0.95) == pytest.approx((0, -1.26, 1.26), abs=0.01)
    assert blend_quantiles((0.0, -1.0, 1.0), (10.0, 9.0, 11.0), 0.5) == (5, -1, 11)


def test_a_cycle_that_is_not_daily_is_left_to_the_ensemble():
    t = times(25, 1800.0)
    tide = np.sin(2 * np.pi * t / (9.7 * HOUR))
    error = ahead(t, tide + noise(t, 0.05), 6 * HOUR).mean - np.roll(tide, -12)
    assert error[during(t, 12, 24)].std() < 0.06


def test_a_random_walk_is_forecast_about_as_well_as_by_its_last_reading():
    t = times(60, HOUR)
    y = np.cumsum(noise(t, 1))
    forecast, later = ahead(t, y, 6 * HOUR), y[54:]
    assert abs(forecast.mean[48:-6] - later).mean() < 1.06 * abs(y[48:-6] - later).mean()
    assert 0.92 < np.mean((forecast.lo[48:-6] < later) & (later < forecast.hi[48:-6])) < 0.98


def test_the_units_do_not_matter():
    t, horizons = times(9), HOUR * np.array([0.5, 5, 31, 500])
    y = office(t) + noise(t, 0.3)
    expected = alone(taught(t, y), horizons)
    for scale, offset in [(1e-12, 0), (1e30, 0), (1.8, 1e4)]:
        assert (alone(taught(t, scale * y + offset), horizons) - offset) / scale == pytest.approx(expected, rel=1e-6)


def test_the_fan_is_smooth_and_reaches_any_horizon():
    t = times(16)
    wave = np.sin(2 * np.pi * t / DAY)
    member, horizons = taught(t, wave + noise(t, 0.02)), np.arange(900, 30 * DAY, 200.0)
    median, lo, hi = alone(member, horizons)
    truth = np.sin(2 * np.pi * (t[-1] + horizons) / DAY)
    assert abs(median - truth).max() < 0.1
    assert abs(np.diff(median - truth)).max() < 0.03
    assert np.all((lo < median) & (median < hi))


def test_the_days_outlast_gaps_and_a_clock_set_back():
    first = times(6)
    for jump in (2.3 * DAY, 400 * DAY, -3000 * DAY):
        t = np.r_[first, first[-1] + jump + first[:8] - MONDAY]
        member = Seasonal(None)
        member.recall(t, office(t) + noise(t, 0.05), -np.inf)
        horizons = HOUR * np.arange(1, 25)
        assert abs(alone(member, horizons)[0] - office(t[-1] + horizons)).mean() < 0.15


def test_coarse_entries_teach_a_new_estimator_its_days():
    older, recent = times(10, 2700.0), times(0.1, 10.0) + 10 * DAY
    estimator, bands, values = Auto().build(Setup()), np.zeros((1, 4)), office(recent) + noise(recent, 0.1)
    estimator.recall(older, office(older) + noise(older, 0.01), np.zeros((len(older), 0)), np.full(len(older), 270.0))
    estimator.preview(recent, values)
    for time, value in zip(recent, values, strict=True):
        estimator.predict(time, NO_INPUTS)
        estimator.update(value)
    estimator.forecast(np.array([10 * HOUR]), bands)
    assert bands[0, 0] == pytest.approx(22, abs=0.7)


def test_a_dump_continues_bit_for_bit_whatever_was_asked_before_it():
    t = times(2.2, 100.0)
    y, horizons = office(t) + noise(t, 0.1), HOUR * np.array([0.4, 7])
    first, second = (Auto().build(Setup(timezone="Europe/Berlin")) for _ in range(2))
    bands = np.zeros((2, 2, 4))
    for row, (time, value) in enumerate(zip(t, y, strict=True)):
        if row == 1500:
            first.forecast(horizons * 1.7, bands[0])
            second.load(first.dump())
        for estimator, out in zip([first, second] if row >= 1500 else [first], bands, strict=False):
            estimator.predict(time, NO_INPUTS)
            estimator.update(value)
            estimator.forecast(horizons, out)
        assert row < 1500 or np.array_equal(*bands)
    assert "seasonal_share" in second.describe()


@pytest.mark.parametrize("routine", [True, False])
def test_only_the_ensemble_is_heard_after_an_input_is_switched_out_of_the_routine(routine):
    t = times(3) + 9 * HOUR
    member = taught(t, office(t) + noise(t, 0.1))
    if routine:
        member.switches.add(t[-1] - DAY)
    ensemble = (30.0, 5.0, 20.0, 40.0)
    member.add(t[-1] + 900, member.value, True)
    member.advance(True, lambda _, bands: np.copyto(bands, ensemble))
    assert (member.blended(t[-1] + 6 * HOUR, *ensemble) == ensemble) is not routine


def test_a_step_whose_first_readings_were_distrusted_is_learned_at_its_own_time():
    estimator = Auto().build(Setup())
    for hour, value in enumerate([0.0, 0.0, 0.0, None, None, 5.0]):
        estimator.predict(hour * HOUR, NO_INPUTS)
        if value is not None:
            estimator.update(value)
    assert estimator.seasonal.model.grid.cells[8:21:4].tolist() == [0, 5, 5, 5]


def test_the_grid_interpolates_short_gaps_and_marks_long_ones():
    grid = ClockGrid()
    for cell in [0, 4, 4.2, 40, 40 + 5 * WEEK + 1]:
        grid.add(1000 + cell * CELL, float(cell), 0.0, 0.0)
    assert grid.at(2.5) == pytest.approx(2.5)
    assert grid.at(4.0) == pytest.approx(4.1)
    assert np.isnan([grid.at(-1.0), grid.at(20.0), grid.at(41.0), grid.at(grid.now - SIZE)]).all()
    assert grid.now == 41 + WEEK


def test_every_feature_is_filled_and_the_weights_fit_them():
    t = times(3)
    alone(taught(t, office(t) + noise(t, 0.1)), [HOUR])
    network = trained_network()
    assert network.features.cursors.tolist() == [CANDIDATES, CANDIDATES + TRENDS, FEATURES - FACTS, FEATURES]
    assert network.layers[0].weights.shape[0] == FEATURES + 1
    assert network.layers[-1].weights.shape[1] == CANDIDATES + TRENDS + 2
