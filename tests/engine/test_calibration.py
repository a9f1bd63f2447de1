import math

import numpy as np
import pytest
from scipy import stats
from support.models import Relaxing

from streamsde import Forecaster


def relaxation(count, keep, seed=0, shocks=None):
    shocks = np.random.default_rng(seed).normal(size=count) if shocks is None else shocks
    values = np.zeros(count)
    for n in range(1, count):
        values[n] = keep * values[n - 1] + shocks[n]
    return values


def coverage(values, lo, hi):
    return np.mean((lo <= values) & (values <= hi))


@pytest.mark.parametrize("claimed_sd", [0.02, 1.0, 30.0])
@pytest.mark.parametrize("level", [0.8, 0.95])
def test_bands_come_to_hold_whatever_the_model_claims(claimed_sd, level):
    values = relaxation(8000, 0.9, shocks=np.random.default_rng(1).standard_t(5, 8000))
    found = Forecaster(Relaxing(keep=0.9, sd=claimed_sd), horizons=[10], level=level).update_many(range(8000), values)
    ahead = found.forecast[0]
    assert coverage(values[1500:], found.expected_lo[1500:], found.expected_hi[1500:]) == pytest.approx(level, abs=0.01)
    assert coverage(values[3010:], ahead.lo[3000:-10], ahead.hi[3000:-10]) == pytest.approx(level, abs=0.02)


def test_the_status_agrees_with_the_published_messages():
    values = relaxation(2345, 0.8)
    values[2000] = 100
    forecaster = Forecaster(horizons=[5])
    found, status = forecaster.update_many(range(2345), values), forecaster.status()
    pairs = [
        (status, 1, found.expected[1:], found.expected_lo[1:], found.expected_hi[1:]),
        (status.forecasts[0], 5, *(getattr(found.forecast[0], key)[:-5] for key in ("mean", "lo", "hi"))),
    ]
    for claimed, lead, *bands in pairs:
        mean, lo, hi = (column[-claimed.scored :] for column in bands)
        truth, before = values[-claimed.scored :], values[-claimed.scored - lead : -lead]
        rmse = math.sqrt(np.mean((truth - mean) ** 2))
        assert claimed.scored > 900
        assert (claimed.coverage, claimed.rmse) == pytest.approx((coverage(truth, lo, hi), rmse))
        assert claimed.skill == pytest.approx(1 - rmse / math.sqrt(np.mean((truth - before) ** 2)))


def test_bands_that_stop_holding_degrade_the_status_until_they_hold_again():
    shocks = np.random.default_rng(0).normal(size=2000) * np.repeat([1, 100], 1000)
    found = Forecaster(Relaxing(keep=0.5)).update_many(range(2000), relaxation(2000, 0.5, shocks=shocks))
    assert set(found.status[40:1000]) == set(found.status[1400:]) == {"ok"}
    assert found.status[1040] == "degraded"


@pytest.mark.parametrize("distance", [5.0, 10.0, 20.0])
def test_a_random_walk_crosses_as_the_reflection_principle_says(distance):
    values = relaxation(40_000, 1.0)
    values -= values[-1]
    forecaster = Forecaster(Relaxing(keep=1.0), horizons=[100], thresholds={"top": {"above": distance}})
    found = forecaster.update_many(range(40_000), values)
    sd = found.forecast[0].sd[-1]
    barrier = distance + 0.5826 * sd / 10
    assert found.thresholds["top"].probability[-1] == pytest.approx(2 * stats.norm.sf(barrier / sd), abs=0.06)
    median = 100 * (barrier / sd / stats.norm.isf(0.25)) ** 2
    eta = found.thresholds["top"].eta[-1]
    assert eta == pytest.approx(median, rel=0.3) or (median > 100 and not eta < median)


def reliability(probability, crossed):
    """The largest gap between a stated probability and what happened, over bins with enough cases."""
    bins = np.digitize(probability, [0.02, 0.15, 0.35, 0.65, 0.85])
    gaps = [abs(probability[bins == b].mean() - crossed[bins == b].mean()) for b in range(6) if (bins == b).sum() > 500]
    assert len(gaps) >= 3
    return max(gaps)


def oscillation(count):
    values, shocks = np.zeros(count), np.random.default_rng(3).normal(size=count)
    for n in range(2, count):
        values[n] = 1.9 * values[n - 1] - 0.91 * values[n - 2] + shocks[n]
    return values


@pytest.mark.parametrize(
    ("signal", "horizon", "noise"),
    [
        (relaxation(40_000, 0.97), 20, 0.3),
        (relaxation(40_000, 0.9), 100, 0.0),
        (oscillation(40_000), 20, 0.5),
    ],
    ids=["relaxing", "many time constants ahead", "oscillating"],
)
def test_crossing_probabilities_are_calibrated(signal, horizon, noise):
    limit = -(1.0 if horizon < 50 else 2.0) * signal.std()
    values = signal + np.random.default_rng(2).normal(0, noise, len(signal))
    found = Forecaster(horizons=[horizon], thresholds={"low": {"below": limit}}).update_many(range(len(values)), values)
    crossed = np.lib.stride_tricks.sliding_window_view(signal, horizon + 1).min(axis=1) <= limit
    assert reliability(found.thresholds["low"].probability[2000:-horizon], crossed[2000:]) < 0.1


def test_far_crossing_probabilities_are_calibrated_over_near_and_distant_limits():
    signal = relaxation(40_000, 0.9, seed=7)
    limits = -signal.std() * np.array([1.5, 2.0, 2.5, 3.0])
    thresholds = {f"limit {place}": {"below": limit} for place, limit in enumerate(limits)}
    found = Forecaster(horizons=[100], thresholds=thresholds).update_many(range(40_000), signal).thresholds
    stated = np.array([each.probability[2000:-100] for each in found.values()])
    crossed = np.lib.stride_tricks.sliding_window_view(signal, 101).min(axis=1)[2000:] <= limits[:, None]
    assert reliability(stated, crossed) < 0.1


def test_a_warming_freezer_says_when_it_will_pass_its_limit():
    times = 30.0 * np.arange(600)
    values = -80 + times / 2040 + np.random.default_rng(0).normal(0, 0.03, 600)  # −70 at 20,400 s
    thresholds = {"thaw": {"above": -70}, "passed": {"above": -75}, "cold": {"below": -85}}
    found = Forecaster(horizons=["1h"], thresholds=thresholds).update_many(times, values).thresholds
    assert found["thaw"].eta[-1] == pytest.approx(20_400 - times[-1], rel=0.1)
    assert found["thaw"].probability[-1] > 0.9
    assert (found["passed"].probability[-1], found["passed"].eta[-1], found["cold"].probability[-1]) == (1, 0, 0)


@pytest.mark.parametrize("first_gap", [0, 36_000])
def test_an_odd_first_gap_does_not_hold_up_the_scoring(first_gap):
    forecaster = Forecaster("level")
    forecaster.update_many(np.r_[0, first_gap + 60 * np.arange(300)], relaxation(301, 0.9))
    assert min(accuracy.scored for accuracy in forecaster.status().forecasts) > 250
