"""The time to a limit, as it is published, against runs whose crossing is known."""

import numpy as np
import pytest
from support.cabinets import CABINETS, disk

from streamsde import Forecaster

MINUTE, HOUR, DAY = 60.0, 3600.0, 86_400.0


def noise(sd, count, seed=0):
    return np.random.default_rng(seed).normal(0, sd, count)


def foresee(times, values, horizons, **limit):
    """All predictions, and those of the one threshold."""
    found = Forecaster(horizons=horizons, thresholds={"limit": limit}).update_many(times, values)
    return found, found.thresholds["limit"]


def assert_foreseen(crossing, row, right, within):
    assert crossing.eta[row] == pytest.approx(right, rel=within)
    assert crossing.eta_lo[row] <= right
    assert not crossing.eta_hi[row] < right


@pytest.mark.parametrize("sd", [0.0, 0.2])
def test_a_day_of_a_steady_drain_gives_seven_days(sd):
    times = np.arange(0, DAY + 1, 2 * MINUTE)
    found, empty = foresee(times, 100 - 10 * times / DAY + noise(sd, len(times)), ["14d"], below=20)
    assert_foreseen(empty, -1, 7 * DAY, 0.07)
    assert empty.probability[-1] > 0.85
    assert found.forecast[0].lo[-1] < -50 < found.forecast[0].hi[-1]
    assert found.rate[-1] == pytest.approx(-10 / DAY, rel=0.07)


@pytest.mark.parametrize(("sd", "noticed_by"), [(0.01, 15), (0.05, 24), (0.2, 54)])
def test_a_ramp_out_of_a_flat_signal_is_noticed_at_once(sd, noticed_by):
    times = np.arange(755.0)
    _, thaw = foresee(times, -80 + np.maximum(times - 700, 0) / 30 + noise(sd, 755), ["10m"], above=-70)
    assert np.isnan(thaw.eta[30:700]).all()
    assert (thaw.probability[700 + noticed_by :] > 0.5).all()
    assert_foreseen(thaw, -1, 246, max(0.1, 1.5 * sd))


@pytest.mark.parametrize("kind", ["ultra-low freezer", "read every 5 min", "fridge"])
def test_a_dead_compressor_is_told_from_doors_defrosts_and_the_thermostat(kind):
    cabinet = CABINETS[kind]
    times, values = cabinet.record(1, 2.95, dies=2.8)
    death, crossing = times.searchsorted(times[0] + 2.8 * DAY), np.flatnonzero(values <= cabinet.limit)[-1]
    _, thaw = foresee(times, values, ["1h"], **cabinet.threshold)
    assert np.mean(thaw.eta[death // 2 : death] > 0) < 0.02
    row = death + int(0.72 * (crossing - death))
    assert_foreseen(thaw, row, times[crossing] - times[row], 0.25)


def test_a_forgotten_refill_is_not_counted_on():
    times = np.arange(0, 44.2 * DAY, HOUR / 2)
    level = 95 - 9 * (times - np.minimum(times // (7 * DAY), 5) * 7 * DAY) / DAY
    found, empty = foresee(times, level + noise(0.2, len(times)), ["1d"], below=10)
    left = (level - 10) / 9 * DAY
    assert_foreseen(empty, -1, left[-1], 0.1)  # six hours
    assert empty.probability[-1] > 0.95
    assert found.forecast[0].hi[-1] < 10
    assert_foreseen(empty, row := times.searchsorted(34.9 * DAY), left[row], 0.1)  # just before a refill that came


def test_the_forecast_of_a_failed_freezer_climbs_to_the_limit_without_a_dip_or_a_leap():
    cabinet = CABINETS["ultra-low freezer"]
    times, values = cabinet.record(1, 2.95, dies=2.8)
    shown = np.flatnonzero(values < -73.5)[-1]
    forecaster = Forecaster(horizons=["1h"], thresholds={"thaw": cabinet.threshold})
    eta = forecaster.update_many(times[:shown], values[:shown]).thresholds["thaw"].eta[-1]
    (channel,) = forecaster.stream.channels
    mean, _, lo, hi = channel.bands_at(eta * np.linspace(0.05, 1, 20)).T
    assert 0 < np.diff(mean).min() < np.diff(mean).max() < 0.5
    assert np.abs(np.diff(hi - lo)).max() < 1
    assert mean[-1] == pytest.approx(-70, abs=0.3)


@pytest.mark.parametrize("failures", [{"dies": 2.8}, {"dies": [1, 2.8], "repaired": [1.2, 9]}], ids=["first", "second"])
def test_a_freezer_that_has_failed_is_not_forecast_to_recover(failures):
    cabinet = CABINETS["ultra-low freezer"]
    times, values = cabinet.record(1, 3.3, **failures)
    found = Forecaster(horizons=["2h"], thresholds={"thaw": cabinet.threshold}).update_many(times, values)
    rows = times.searchsorted(times[0] + 2.8 * DAY) + np.arange(180, 480, 30)
    assert found.forecast[0].mean[rows] - values[rows] == pytest.approx(values[rows + 120] - values[rows], rel=0.3)


USES = {  # the per cent used after so many days
    "in working hours": lambda days: 10 * (days // 1 + np.clip(3 * (days % 1) - 1.1, 0, 1)),
    "in one draw a day": lambda days: 10 * ((days + 0.6) // 1),
    "read by a gauge that the sun warms": lambda days: 10 * days + 4 * np.sin(2 * np.pi * days),
}


@pytest.mark.parametrize("use", USES)
def test_a_drain_with_a_daily_cycle_does_not_end_each_night(use):
    times = np.arange(0, 9 * DAY, HOUR / 4)
    level, shown = 100 - USES[use](times / DAY), times < 6 * DAY
    _, empty = foresee(times[shown], level[shown] + noise(0.1, shown.sum()), ["1d"], below=23)
    left = times[np.argmax(level < 23)] - times[shown]
    factors = np.abs(np.log(empty.eta / left))[times[shown] > 4.5 * DAY]
    assert np.mean(factors < 0.2) > 0.9


def test_a_weekly_refill_is_not_counted_on_however_much_is_left():
    times = np.arange(0, 46 * DAY, HOUR)
    level = 95 - 3 * (times % (7 * DAY)) / DAY
    _, empty = foresee(times, level + noise(0.1, len(times)), ["1d"], below=10)
    assert_foreseen(empty, -1, (level[-1] - 10) / 3 * DAY, 0.15)


def test_a_disk_that_its_log_rotation_frees_is_not_about_to_fill_until_that_fails():
    times, used = disk(0, 4.33, stuck=4, interval=2 * MINUTE)  # from 40% to 70% four times a day
    _, full = foresee(times, used, ["1d"], above=99)
    rotated = slice(*times.searchsorted(times[0] + np.array([1.5, 4.2]) * DAY))
    assert np.isnan(full.eta[rotated]).all()
    assert full.probability[rotated].max() < 0.5
    assert_foreseen(full, -1, (99 - used[-1]) / 5.9 * HOUR, 0.25)


def test_a_plateau_is_neither_sure_to_end_nor_to_last():
    times = 90.0 * np.arange(700)
    kelvin = np.maximum(296 - times / 150, 30 + 0.3 * np.sin(times / 5000)) + noise(0.02, 700)
    thresholds = {"cold": {"below": 4}, "warm": {"above": 60}}
    found = Forecaster(horizons=["1h", "24h"], thresholds=thresholds).update_many(times, kelvin).thresholds
    for crossing in found.values():
        assert 0.02 < crossing.probability[-1] < 0.5
        assert np.isnan(crossing.eta[-1])


def test_a_few_readings_do_not_rule_out_a_crossing_within_a_day():
    _, far = foresee(MINUTE * np.arange(60), noise(0.1, 60), ["1d"], above=10)
    assert 0.05 < far.probability[-1] < 0.5


def test_a_signal_that_settles_short_of_the_limit_is_not_foretold_to_cross():
    times = np.arange(0, DAY, 2 * MINUTE)
    values = 50 - 30 * np.exp(-times / (4 * HOUR)) + noise(0.05, len(times))
    _, never = foresee(times, values, ["12h"], above=55)
    assert never.probability[times > 4 * HOUR].max() < 0.5
    assert np.isnan(never.eta[times > 6 * HOUR]).all()


def test_a_daily_swing_is_not_carried_on_past_its_peak():
    times = np.arange(0, 6 * DAY, 10 * MINUTE)
    _, never = foresee(times, -np.cos(2 * np.pi * times / DAY) + noise(0.02, len(times)), ["12h"], above=1.6)
    assert np.isfinite(never.eta[times > DAY]).mean() < 0.1


SHAPES = {  # each reaches its limit at the time 1
    "a steady rate": lambda u: u,
    "an approach": lambda u: -np.exp(-2 * u),
    "a power law": lambda u: 1e-3 * (u + 0.01) ** -0.8,
    "a fall through decades": lambda u: 1e3 * np.exp(-14 * u),
    "growth that saturates": lambda u: 1 / (1 + np.exp(4 - 6 * u)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_first_run_is_carried_on_by_its_physics(shape):
    curve, times = SHAPES[shape], np.arange(321) / 400
    values = curve(times + noise(3e-4, 321).clip(-times))
    _, crossing = foresee(DAY * times, values, ["1h"], **{"above" if curve(1) > curve(0) else "below": curve(1)})
    for row in (280, 320):
        assert_foreseen(crossing, row, DAY * (1 - times[row]), 0.2)


def cool_down(u):
    """A fall, a plateau and a knee. It passes 4 at the time 0.99."""
    return np.interp(u, [0, 0.4, 0.5, 0.9, 1, 1.1], [290, 60, 32, 28, 4 - 24 / 9, 1])


@pytest.mark.parametrize("pause", [0.3, 40])
@pytest.mark.parametrize("slowness", [0.85, 1.2])
def test_a_second_run_is_foreseen_from_the_first_with_its_plateau_and_knee(pause, slowness):
    first, second = np.arange(220) / 200, np.arange(int(150 * slowness)) / 200
    times = DAY * np.r_[first, 1.1 + pause + second]
    values = np.r_[cool_down(first), cool_down(second / slowness)]
    _, cold = foresee(times, values + noise(0.05, len(times)), ["1h"], below=4)
    for row in (len(second) // 2, len(second) - 1):
        assert_foreseen(cold, 220 + row, DAY * (0.99 * slowness - second[row]), 0.12)


def test_a_run_is_found_though_it_stays_within_the_range_of_the_last():
    """A battery is charged, rests and is discharged, with the logger on."""
    u = np.arange(120) / 120
    cycle = np.r_[np.linspace(3.4, 4.2, 200), np.full(60, 4.2), 4.1 - 0.5 * u - 0.9 * np.exp(20 * (u - 1))]
    volts = np.tile(cycle, 3)[:-60]
    _, flat = foresee(30.0 * np.arange(len(volts)), volts + noise(0.001, len(volts)), ["1h"], below=3.0)
    assert_foreseen(flat, -1, 30 * (np.argmax(cycle < 3) - 319.5), 0.1)


@pytest.fixture(scope="module")
def warming():
    """It passes −50 after 321 minutes."""
    times = MINUTE * np.arange(-200, 300)
    return times, 20 - 100 * np.exp(-np.maximum(times, 0) / (15 * HOUR)) + noise(0.05, 500)


def test_times_do_not_depend_on_the_horizons(warming):
    short, long = (foresee(*warming, horizons, above=-50)[1] for horizons in (["1m"], ["1h", "30d"]))
    np.testing.assert_array_equal([short.eta, short.eta_lo, short.eta_hi], [long.eta, long.eta_lo, long.eta_hi])


@pytest.mark.parametrize(("seconds", "unit", "offset"), [(1e-3, 1, 0), (1e3, 1, 0), (1, 1e-9, 0), (1, -1e6, 3e9)])
def test_times_are_as_exact_in_any_units_and_at_any_pace(warming, seconds, unit, offset):
    times, values = warming
    limit = {"above" if unit > 0 else "below": -50 * unit + offset}
    _, crossing = foresee(seconds * times, unit * values + offset, [seconds * HOUR], **limit)
    for row in (380, 499):
        assert_foreseen(crossing, row, seconds * (321 * MINUTE - times[row]), 0.12)


def test_times_agree_with_the_same_messages_forecast_and_rate(warming):
    found, thaw = foresee(*warming, ["2h"], above=-50)
    run, ahead = slice(240, None), found.forecast[0]
    eta, probability = thaw.eta[run], thaw.probability[run]
    clear = np.abs(eta / (2 * HOUR) - 1) > 0.05
    np.testing.assert_array_equal((eta < 2 * HOUR)[clear], (ahead.mean[run] > -50)[clear])
    np.testing.assert_array_equal((eta < 2 * HOUR)[clear], (probability > 0.5)[clear])
    assert (thaw.eta_lo[run] <= eta).all()
    assert not (thaw.eta_hi[run] < eta).any()
    np.testing.assert_allclose(found.rate[-60:] * eta[-60:], -50 - found.estimate[-60:], rtol=0.15)


def test_times_move_steadily_from_reading_to_reading(warming):
    eta = foresee(*warming, ["1h"], above=-50)[1].eta[260:]
    assert np.abs(np.log(eta[1:] / (eta[:-1] - MINUTE))).max() < 0.06


def test_a_saved_run_goes_on_exactly_as_it_would_have(warming, tmp_path):
    times, values = warming
    forecaster = Forecaster(thresholds={"thaw": {"above": -50}})
    forecaster.update_many(times[:350], values[:350])
    forecaster.save(tmp_path / "freezer.model")
    copy = Forecaster.load(tmp_path / "freezer.model")
    etas = [each.update_many(times[350:], values[350:]).thresholds["thaw"].eta for each in (forecaster, copy)]
    assert np.isfinite(etas).all()
    np.testing.assert_array_equal(*etas)


def test_a_run_that_is_put_right_is_withdrawn(warming):
    times, values = warming
    repaired = np.r_[values[:400], values[400] - 0.1 * np.arange(100) + noise(0.05, 100)]
    _, thaw = foresee(times, repaired, ["1h"], above=-50)
    assert np.isfinite(thaw.eta[399])
    assert np.isnan(thaw.eta[420:]).all()


def test_variances_that_cancel_leave_a_finite_probability():
    times, values = [0.001, 1.001, 2.001, 3.001, 3.002, 4.002, 5.002], [0, 0, -5.46, -7.67, 1, 5.67, 7.57]
    found = Forecaster(horizons=[2, 1000], thresholds={"top": {"above": 3}}).update_many([*times, 5.003], [*values, 1])
    assert np.isfinite(found.thresholds["top"].probability[1:]).all()
