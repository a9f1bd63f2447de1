"""Forecasts under planned inputs, against the plants that made the readings."""

import random

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import ndtri
from support.heater import INTERVAL, block, heated_record
from support.models import Relaxing

from streamsde import Forecaster
from streamsde.engine.input_plans import Plan, future_readings
from streamsde.errors import UsageError
from streamsde.estimators.gp import GPDrift, Sensor, State, Term

BLOCK = GPDrift(states={"x": State(terms=(Term(over=("x", "heater"), kernel="linear"),))})


def heated(model, seed=0, **options):
    """A forecaster that has seen four hours, which end with the heater on, and the power so far."""
    readings, power = heated_record(seed)
    forecaster = Forecaster(model, **options)
    forecaster.fit(INTERVAL * np.arange(-1439, 1), readings, {"heater": power})
    return forecaster, power


@pytest.fixture(scope="module", params=["auto", "gp-drift", BLOCK], ids=["auto", "self-tuning", "described"])
def trained(request):
    return heated(request.param)


def test_one_answer_however_the_times_are_given(trained):
    forecaster, _ = trained
    answers = []
    for count in (1, 10, 600):
        times = np.linspace(0, 600, count + 1)[1:]
        for plan in (0.0, np.zeros(count)):
            outlook = forecaster.forecast(times, {"heater": plan})
            answers.append([outlook.mean[-1], outlook.lo[-1], outlook.hi[-1]])
    longer = forecaster.forecast([600, 1e5], {"heater": [0, 1]})
    answers.append([longer.mean[0], longer.lo[0], longer.hi[0]])
    assert answers == pytest.approx(np.tile(answers[0], (7, 1)), abs=1e-3)


def test_the_band_of_a_schedule_holds_and_is_of_use(trained):
    forecaster, power = trained
    before = repr(forecaster.stream.dump())
    schedule, times = np.repeat([0.0, 0.6, 0.2], 30), INTERVAL * np.arange(1, 91)
    readings = block(np.r_[power, schedule])[-90:] + 0.05 * np.random.default_rng(1).normal(size=90)
    outlook = forecaster.forecast(times, {"heater": schedule})
    assert np.mean((outlook.lo < readings) & (readings < outlook.hi)) > 0.85
    assert np.max(outlook.hi - outlook.lo) < 2  # of a swing of 18
    sparse = forecaster.forecast(times[[0, 30, 60, 89]], {"heater": [0.0, 0.6, 0.2, 0.2]})
    assert sparse.mean == pytest.approx(outlook.mean[[0, 30, 60, 89]], abs=1e-6)
    assert repr(forecaster.stream.dump()) == before


@pytest.mark.parametrize("claimed", [0.1, 1.0, 10.0])
@pytest.mark.parametrize("level", [0.5, 0.99])
def test_a_plugins_band_is_calibrated_at_any_level(claimed, level):
    """The plugin knows nothing of plans, and may be wrong about its noise."""
    values = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=2000))
    forecaster = Forecaster(Relaxing(keep=0.8, sd=claimed))
    forecaster.update_many(np.arange(-1999, 1), values, {"u": 0.0})
    outlook = forecaster.forecast([3, 30], {"u": 1.0}, level=level)
    assert outlook.mean == pytest.approx(values[-1] * 0.8 ** np.array([3, 30]))
    half_width = ndtri(0.5 + level / 2) * np.sqrt((1 - 0.64 ** np.array([3, 30])) / 0.36)
    assert outlook.hi - outlook.mean == pytest.approx(half_width, rel=0.25)


@pytest.mark.parametrize("model", ["auto", BLOCK], ids=["auto", "described"])
def test_thresholds_get_their_times_under_the_plan(model):
    forecaster, power = heated(model, thresholds={"cool": {"below": 30}, "hot": {"above": 60}})
    future = block(np.r_[power, np.zeros(100)])[-101:]
    truth = np.interp(-30, -future, INTERVAL * np.arange(101))
    for times in ([1000], np.arange(1, 1001)):
        cool, hot = forecaster.forecast(times, {"heater": 0}).thresholds.values()
        assert cool.probability > 0.99
        assert cool.eta == pytest.approx(truth, rel=0.03)
        assert 0.85 * truth < cool.eta_lo < truth < cool.eta_hi < 1.15 * truth
        assert (hot.probability, hot.eta) == (pytest.approx(0, abs=0.01), None)
    assert forecaster.forecast([1000], {"heater": 1}).thresholds["cool"].eta is None
    assert forecaster.forecast([truth / 2], {"heater": 0}).thresholds["cool"].probability < 0.01


@pytest.mark.parametrize(("off_for", "warns"), [(300, True), (85, False)])
def test_a_plan_warns_only_if_it_keeps_the_signal_past_the_limit(off_for, warns):
    readings, power = heated_record()
    forecaster = Forecaster(thresholds={"cool": {"below": 22.5}})
    forecaster.update_many(INTERVAL * np.arange(-1439, 1), readings, {"heater": power})
    forecaster.plan("heater", [60, 60 + INTERVAL * off_for], [0, 1])
    assert forecaster.update(INTERVAL, readings[-1]).thresholds["cool"].eta == pytest.approx(
        50 + 300 * np.log(11.4), rel=0.1
    )
    assert [each.state for each in forecaster.alarms() if each.kind == "threshold"] == ["warning"] * warns


def test_a_forecast_carries_a_run_on_as_the_published_time_does():
    times = 600 * np.arange(145.0)
    forecaster = Forecaster(thresholds={"empty": {"below": 20}})
    litres = 100 - 10 * times / 86_400 + 0.05 * np.random.default_rng(0).normal(size=145)
    forecaster.update_many(times, litres)
    outlook = forecaster.forecast(86_400 * np.array([4, 9]), level=0.8)
    assert 90 - outlook.mean == pytest.approx([30, 80], rel=0.05)
    assert (outlook.lo < [60, 10]).all()
    assert (outlook.hi > [60, 10]).all()
    assert outlook.thresholds["empty"].eta == pytest.approx(7 * 86_400, rel=0.05)


@pytest.mark.parametrize("seed", range(3, 7))
def test_a_band_is_of_use_far_past_the_record(seed):
    """With some seeds, one of the members is unstable."""
    draws, celsius, rows = random.Random(seed), 20.0, [(20.0, 0.0)]
    for step in range(900):
        celsius += (20 + rows[-1][1] / 2 - celsius) / 20
        power = rows[-1][1] if step % 40 else draws.choice([0, 30, 60])
        rows.append((celsius + draws.gauss(0, 0.05), power))
    readings, powers = np.transpose(rows[1:])
    forecaster = Forecaster()
    forecaster.update_many(INTERVAL * np.arange(-899, 1), readings, {"heater": powers})
    outlook = forecaster.forecast([4 * 3600, 24 * 3600], {"heater": 60})
    assert outlook.mean == pytest.approx(50, abs=1)
    assert np.all((outlook.lo < 50) & (outlook.hi > 50) & (outlook.hi - outlook.lo < 10))


def test_the_readings_to_come_meet_each_change_and_stay_few():
    plan = Plan(np.array([50.0, 60, 104.5, 3e7]), np.array([[1.0], [1], [np.nan], [2]]))
    times = future_readings(plan, 0.0, 1.0, 1e9)
    assert times[0] == 1
    assert {104.5, 3e7} <= set(times)
    assert np.diff(times[times < 1000]) == pytest.approx(1, abs=0.01)
    assert times[-2] < 1e9 <= times[-1]
    assert len(times) < 30_000
    np.testing.assert_equal(plan.at(np.array([1, 104, 104.5, 3e7]))[:, 0], [1, 1, np.nan, 2])


def test_a_long_plan_with_many_changes_takes_few_steps():
    changes = 900.0 * np.arange(10_000)
    times = future_readings(Plan(changes, changes[:, None] % 7), 0.0, 1.0, changes[-1])
    assert np.isin(changes[1:], times).all()
    assert np.diff(times[times < 4 * 3600]) == pytest.approx(1)
    assert len(times) < 150_000  # of 9 million readings


def test_paths_differ_unless_they_are_seeded():
    state = State(known="-x", diffusion=1.0, range=(-2, 2))
    forecaster = Forecaster(GPDrift(states={"x": state}, sensors={"y": Sensor(noise=0.1)}))
    forecaster.update_many([0, 1], [0.0, 0.0])
    assert not np.array_equal(forecaster.sample([2, 3]), forecaster.sample([2, 3]))
    assert np.array_equal(forecaster.sample([2, 3], seed=1), forecaster.sample([2, 3], seed=1))


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"times": [5, 4]}, "times that rise"),
        ({"times": []}, "one or more times"),
        ({"times": [np.nan]}, "times that rise"),
        ({"times": [1.7e18]}, "too far ahead"),
        ({"times": [5], "level": 95}, "such as 0.95"),
    ],
)
def test_mistakes_are_named(arguments, problem):
    forecaster = Forecaster("level")
    forecaster.update(0, 1.0)
    with pytest.raises(UsageError, match=problem):
        forecaster.forecast(**arguments)
