"""Far forecasts and sample paths, against closed forms."""

import numpy as np
import pytest
from scipy.linalg import expm
from support.estimators import forecast
from support.sdes import double_well_record

from streamsde import Forecaster
from streamsde.estimators.gp import GPDrift, Input, Sensor, State, Term

PLACES = np.linspace(-2.2, 2.2, 221)


def double_well_shares(start, duration):
    """The chance of each of `PLACES` under dx = 4(x − x³) dt + dβ, from the Fokker-Planck equation."""
    rise = np.diff(PLACES**4 - 2 * PLACES**2)
    generator = (np.diag(np.exp(-rise), 1) + np.diag(np.exp(rise), -1)) / (2 * (PLACES[1] - PLACES[0]) ** 2)
    return expm((generator - np.diag(generator.sum(axis=1))) * duration)[np.abs(PLACES - start).argmin()]


@pytest.fixture(scope="module")
def double_well():
    times, values = double_well_record(0)
    forecaster = Forecaster(GPDrift(states={"x": State(terms=(Term(over=("x",)),))}))
    forecaster.fit(times, values)
    return forecaster, times[-1], values[-1]


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_the_band_holds_the_true_paths_of_a_double_well_and_its_own(double_well, level):
    forecaster, now, start = double_well
    horizons = np.array([0.1, 2, 20])
    outlook, own = (
        forecaster.forecast(now + horizons, level=level),
        forecaster.sample(now + horizons, paths=500, seed=0),
    )
    for horizon, lo, hi, paths in zip(horizons, outlook.lo, outlook.hi, own.T, strict=True):
        slack = 0.04 if level == 0.95 else 0.15
        held = double_well_shares(start, horizon)[(lo < PLACES) & (hi > PLACES)].sum()
        assert held == pytest.approx(level, abs=slack)
        assert np.mean((lo < paths) & (paths < hi)) == pytest.approx(level, abs=slack)


def test_a_live_forecast_spans_both_wells_however_far(double_well):
    estimator = double_well[0].stream.channels[0].estimator
    before = repr(estimator.dump())
    for mean, _, lo, hi in forecast(estimator, 20, 1e6):
        assert double_well_shares(0, 50)[(lo < PLACES) & (hi > PLACES)].sum() > 0.88
        assert abs(mean) < 0.6
    assert repr(estimator.dump()) == before


@pytest.mark.parametrize("known", ["x^2", "exp(x)", "log(x - 0.5)", "1 / (x - x)", "-1e100 * x^3"])
def test_an_exploding_or_undefined_drift_gives_bounded_paths(known):
    model = GPDrift(states={"x": State(known=known, diffusion=0.01, range=(0, 2))}, sensors={"y": Sensor(noise=0.1)})
    forecaster = Forecaster(model, horizons=100)
    forecaster.update_many([0, 0.01, 0.02, 0.03], 1.0)
    outlook = forecaster.forecast([0.1, 3])
    assert np.all(np.abs([outlook.lo, outlook.hi, *forecaster.sample([0.1, 3], paths=4)]) < 1e3)


@pytest.mark.parametrize(
    "kernel", [{"time": "ou", "timescale": 2}, {"time": "matern32", "timescale": 2}, {"time": "periodic", "period": 9}]
)
def test_the_paths_of_a_linear_model_have_the_kalman_filters_moments(kernel):
    velocity = State(known="-x - 0.5 * v + u", terms=(Term(sd=0.5, **kernel),), diffusion=0.1, range=(-1, 1))
    states = {"x": State(known="v", diffusion=0.0, range=(-1, 1)), "v": velocity}
    model = GPDrift(states=states, inputs={"u": Input(range=(0, 1))}, sensors={"y": Sensor(noise=0.1)})
    forecaster = Forecaster(model)
    forecaster.update_many(np.arange(-20, 1) / 4, np.sin(np.arange(21) / 4), {"u": 0.0})
    plan = [0.25, 2, 5, 12], {"u": [1, 1, 0, 0]}
    outlook, paths = forecaster.forecast(*plan), forecaster.sample(*plan, paths=4000, seed=0)
    assert (paths.mean(axis=0) - outlook.mean) / outlook.sd == pytest.approx(0, abs=0.06)
    factors = paths.std(axis=0) / outlook.sd  # the band has one factor, from the short past's one-step errors
    assert factors == pytest.approx(factors.mean(), rel=0.05)
    assert factors.mean() == pytest.approx(1, abs=0.25)
