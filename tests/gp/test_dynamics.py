"""What a model has learned, against closed forms and dense Gaussians."""

import math

import numpy as np
import pytest
from scipy.linalg import expm
from support.estimators import rms
from support.gp import filter_of
from support.sdes import euler_maruyama, heated_block, noisy

from streamsde import Forecaster
from streamsde.errors import UsageError
from streamsde.estimators.gp import GPDrift, Sensor, State, Term
from streamsde.estimators.gp.smoother import smooth


def known(**formulas):
    """A forecaster that is told its drift, and has had one reading."""
    states = {name: State(known=formula, diffusion=0.1, range=(-2, 2)) for name, formula in formulas.items()}
    forecaster = Forecaster(GPDrift(states=states, sensors={"y": Sensor(noise=0.1)}), inputs=["u"])
    forecaster.update(0, 0.5, {"u": 0.0})
    return forecaster


@pytest.mark.parametrize(
    ("kernel", "weights"),
    [({"time": "ou"}, [[-0.5]]), ({"time": "matern32"}, [[0, math.sqrt(0.75)], [-math.sqrt(0.75), -math.sqrt(3)]])],
)
def test_the_smoother_is_the_dense_gaussians_conditional(kernel, weights):
    """A position, its velocity and a force that varies, read at uneven times with some readings missing."""
    velocity = State(known="-x - 0.3 * v", terms=(Term(sd=1.0, timescale=2.0, **kernel),), diffusion=0.2, range=(-1, 1))
    states = {"x": State(known="v", diffusion=0.0, range=(-1, 1)), "v": velocity}
    built = filter_of(GPDrift(states=states, sensors={"y": Sensor(noise=0.1)}, substeps=40))
    rng, size = np.random.default_rng(0), 2 + len(weights)
    times, values = np.cumsum(rng.uniform(0.1, 0.6, 20)), rng.normal(0, 0.3, 20)
    values[[0, 7, 8, 19]] = math.nan

    slopes, diffusion = np.zeros((2, size, size))
    slopes[0, 1], slopes[1, :3], slopes[2:, 2:] = 1, (-1, -0.3, 1), weights
    diffusion[1, 1], diffusion[2:, 2:] = 0.2, -np.add(weights, np.transpose(weights))
    joint = np.diag([4.0, 4.0] + [1.0] * len(weights))
    for gap in np.diff(times):
        van_loan = expm(np.block([[-slopes, diffusion], [0 * slopes, slopes.T]]) * gap)
        move = van_loan[size:, size:].T
        link = move @ joint[-size:]
        joint = np.block([[joint, link.T], [link, link[:, -size:] @ move.T + move @ van_loan[:size, size:]]])
    seen = size * np.flatnonzero(np.isfinite(values))
    gain = joint[:, seen] @ np.linalg.inv(joint[np.ix_(seen, seen)] + 0.01 * np.eye(len(seen)))
    dense = gain @ values[np.isfinite(values)], np.sqrt(np.diag(joint - gain @ joint[seen]))

    found = smooth(built, times, values[:, None], np.zeros((20, 0)))
    assert found == pytest.approx(np.reshape(dense, (2, 20, size))[..., :2], abs=1e-3)


def test_equilibria_and_time_constants_of_a_damped_double_well():
    dynamics = known(x="v", v="x - x^3 - 0.5 * v + u").dynamics()
    left, top, right = dynamics.equilibria()
    assert [each.state["x"] for each in (left, top, right)] == pytest.approx([-1, 0, 1], abs=1e-9)
    assert (left.stable, top.stable, right.stable) == (True, False, True)
    assert right.time_constants == pytest.approx([4.0])
    assert right.periods == pytest.approx([2 * math.pi / math.sqrt(2 - 0.25**2)])
    assert [each.state["x"] for each in dynamics.equilibria({"u": 24.0})] == pytest.approx([3.0])
    assert not dynamics.motion({"x": 0.0}).stable


def test_a_drift_without_isolated_zeros_has_no_equilibria():
    assert known(x="0").dynamics().equilibria() == []
    assert known(x="1 + x^2").dynamics().equilibria() == []


def test_the_drift_is_broadcast_and_the_rest_is_as_now():
    drift = known(x="-x * u", w="x").dynamics().drift({"u": [[1.0], [2.0]], "w": [0, 0, 0]})
    assert drift["x"].mean == pytest.approx(np.array([[-0.5] * 3, [-1.0] * 3]), rel=0.01)
    assert not drift["x"].sd.any()


@pytest.mark.parametrize("order", [1, 2])
def test_the_self_tuning_model_answers_in_the_streams_units(order):
    times, values, power, states = heated_block(0, 2000)
    forecaster = Forecaster(GPDrift(order=order))
    forecaster.update_many(60 * times, 300 + 100 * values, {"u": 10 * power})
    before = repr(forecaster.stream.dump())
    dynamics = forecaster.dynamics()
    (rest,) = dynamics.equilibria({"u": 5.0})
    assert rest.state["value"] == pytest.approx(500, abs=10)
    assert rest.time_constants[0] == pytest.approx(120, rel=0.25)
    mean, sd = forecaster.smooth(60 * times, 300 + 100 * values, {"u": 10 * power})["value"]
    assert rms(mean - 300 - 100 * states) < 4.5  # the noise is 5
    assert np.median(sd) == pytest.approx(4, rel=0.3)
    assert repr(forecaster.stream.dump()) == before


def test_a_hidden_velocity_is_smoothed_with_an_honest_sd():
    times, states = euler_maruyama(
        lambda s, _: [s[1], -4 * np.sin(s[0]) - 0.5 * s[1]], [0, 0], [0, 1], 0.1, 1000, 0, 50
    )
    model = GPDrift(states={"x": State(known="v"), "v": State(known="-0.5 * v", terms=(Term(over=("x",)),))})
    forecaster, values = Forecaster(model), noisy(states[:, 0], 0.02)
    forecaster.fit(times, values)
    mean, sd = forecaster.smooth(times, values)["v"]
    assert rms((mean - states[:, 1]) / sd) == pytest.approx(1, abs=0.15)
    assert np.median(sd) < 0.2 * states[:, 1].std()


def test_mistakes_are_named():
    with pytest.raises(UsageError, match="nothing has been learned"):
        Forecaster("gp-drift").dynamics()
    level = Forecaster("level")
    level.update(0, 1.0)
    with pytest.raises(UsageError, match='only the model "gp-drift"'):
        level.dynamics()
    with pytest.raises(UsageError, match="did you mean 'level'"):
        known(level="-level").dynamics().drift({"levl": 1})
    with pytest.raises(UsageError, match="times that rise"):
        known(x="-x").smooth([1, 0], [0, 0])
