"""The compiled filter against the exact Kalman filter and a dense textbook one."""

import numpy as np
import pytest
from scipy.linalg import block_diag, expm
from support.dense_filter import dense_filter
from support.estimators import NO_INPUTS, forecast
from support.gp import filter_of, run

from streamsde.estimators.gp import GPDrift, Input, Sensor, State, Term

A, B, Q, NOISE = np.array([[0, 1], [-4, -0.6]]), np.array([0, 1.5]), np.diag([0.01, 0.3]), 0.05


def oscillator(substeps=1):
    return GPDrift(
        states={
            "x": State(known="v", diffusion=0.01, range=(-1, 1)),
            "v": State(known="-4*x - 0.6*v + 1.5*u", diffusion=0.3, range=(-2, 2)),
        },
        inputs={"u": Input(range=(-1, 1))},
        sensors={"y": Sensor(noise=NOISE)},
        substeps=substeps,
    )


def exact_step(mean, covariance, u, duration):
    """Van Loan's discretisation, in pieces short enough for it."""
    pieces = int(duration) + 1
    blocks = expm(np.block([[-A, Q], [np.zeros((2, 2)), A.T]]) * duration / pieces)
    transition = blocks[2:, 2:].T
    for _ in range(pieces):
        mean = transition @ mean + np.linalg.solve(A, (transition - np.eye(2)) @ B * u)
        covariance = transition @ covariance @ transition.T + transition @ blocks[:2, 2:]
    return mean, covariance


@pytest.mark.parametrize(("substeps", "tolerance"), [(1, 2e-3), (100, 1e-9)])
def test_a_linear_drift_gives_the_exact_kalman_filter(substeps, tolerance):
    rng = np.random.default_rng(0)
    times, inputs, values = rng.uniform(0.02, 0.4, 200).cumsum(), rng.normal(size=200), rng.normal(size=200)
    values[rng.random(200) < 0.2] = np.nan
    values[0] = 0.3
    mean, covariance, expected = np.zeros(2), np.diag([4.0, 16.0]), []
    for k in range(200):
        if k:
            mean, covariance = exact_step(mean, covariance, inputs[k - 1], times[k] - times[k - 1])
        variance = covariance[0, 0] + NOISE**2
        error = np.nan_to_num(values[k] - mean[0])
        expected.append([mean[0], variance**0.5, -0.5 * (np.log(2 * np.pi * variance) + error**2 / variance)])
        if np.isfinite(values[k]):
            gain = covariance[0] / variance
            mean, covariance = mean + gain * error, covariance - np.outer(gain, gain) * variance

    found, expected = run(filter_of(oscillator(substeps), ("u",)), times, values, inputs)[:, 0], np.array(expected)
    assert found[1:, 0] == pytest.approx(expected[1:, 0], abs=10 * tolerance)
    assert found[1:, 1] == pytest.approx(expected[1:, 1], rel=tolerance)
    scored = found[:, 2] != 0
    assert scored.sum() == np.isfinite(values).sum() - 4
    assert found[:, 2].sum() == pytest.approx(expected[scored, 2].sum(), rel=tolerance)


@pytest.mark.parametrize("horizon", [0.0, 0.3, 5.0, 40.0, 3e6])
def test_forecasts_and_gaps_of_any_length_are_exact_for_a_linear_drift(horizon):
    built = filter_of(oscillator(), ("u",))
    run(built, 0.1 * np.arange(20), np.sin(0.2 * np.arange(20)), np.full(20, 0.8))
    mean, covariance = exact_step(built.belief.mean[:2], built.belief.covariance[:2, :2], 0.8, min(horizon, 200))
    expected = pytest.approx([mean[0], (covariance[0, 0] + NOISE**2) ** 0.5], rel=5e-3)
    assert forecast(built, horizon / 2, horizon)[1, :2] == expected
    assert built.predict(built.time + horizon, np.array([0.8]))[:2] == expected


def test_a_gp_drift_gives_the_dense_filter():
    """Every kind of temporal kernel, a nonlinear known term, an interpolated input and two sensors."""
    spatial = Term(over=("x", "v"), size=4, sd=1.0, lengthscales={"x": 2, "v": 3}, domain={"x": (-3, 3), "v": (-4, 4)},
                   time="ou", timescale=5)  # fmt: skip
    gain = Term(over=("u",), kernel="linear", offset=False, sd=1.0, lengthscales={"u": 2}, domain={"u": (-1, 1)},
                slopes={"u": 0.5}, time="matern32", timescale=4)  # fmt: skip
    cycle = Term(sd=0.5, time="periodic", period=3, harmonics=1, timescale=20)
    model = GPDrift(
        states={
            "x": State(known="v", terms=(cycle,), diffusion=0.01, range=(-0.5, 0.5)),
            "v": State(known=lambda x, v: -np.sin(x) - 0.2 * v, terms=(spatial, gain), diffusion=0.1, range=(-1, 1)),
        },
        inputs={"u": Input(interpolation="linear", range=(-1, 1))},
        sensors={"x": Sensor(noise=0.1), "mixed": Sensor(reads={"x": 0.5, "v": 1}, noise=0.2)},
        substeps=50,
    )
    built = filter_of(model, ("u",), ("x", "mixed"))
    built.settling = 0
    rng = np.random.default_rng(1)
    times, inputs = rng.uniform(0.1, 0.3, 25).cumsum(), rng.uniform(-1, 1, 25)
    values = np.column_stack([np.sin(times), np.cos(times)]) + 0.1 * rng.normal(size=(25, 2))
    values[3::3, 0] = values[4::4, 1] = np.nan

    turn, rate = 2 * np.pi / 3, 3**0.5 / 4
    weights = block_diag(-1 / 20, [[-1 / 20, turn], [-turn, -1 / 20]], -np.eye(4) / 5, [[0, rate], [-rate, -2 * rate]])
    prior = np.diag(built.integrator.weights.prior_variance[2:])

    def drift(state, time, _):
        x, v, z = state[0], state[1], state[2:]
        along_x, along_v = np.cos(np.pi * (x + 3) / 6), np.cos(np.pi * (v + 4) / 8)
        force = z[3:7] @ [1, along_v, along_x, along_x * along_v] + (0.5 + z[7]) * np.interp(time, times, inputs)
        return np.r_[v + z[0] + z[1], -np.sin(x) - 0.2 * v + force, weights @ z]

    diffusion = block_diag(0.01, 0.1, -(weights @ prior + prior @ weights.T))
    rows = np.pad([[1, 0], [0.5, 1]], ((0, 0), (0, 9)))
    expected, mean, _ = dense_filter(
        drift, diffusion, np.zeros(11), block_diag(1, 4, prior), rows, [0.01, 0.04], times, values
    )
    found = run(built, times, values, inputs)
    assert found[1:, :, 0] == pytest.approx(expected[1:, :, 0], abs=1e-5)
    assert found[1:, :, 1] ** 2 == pytest.approx(expected[1:, :, 1], rel=1e-4)
    assert built.belief.mean[:11] == pytest.approx(mean, abs=5e-3)  # the weights' clock trails by half a step


def test_a_chain_of_many_states():
    names = [f"x{i}" for i in range(11)]
    known = ["-x0", *(f"x{i} - x{i + 1}" for i in range(10))]
    states = {name: State(known=k, diffusion=0.1, range=(-1, 1)) for name, k in zip(names, known, strict=True)}
    built = filter_of(GPDrift(states=states, sensors={"y": Sensor(reads="x10", noise=0.1)}, substeps=20))
    times, values = 0.5 * np.arange(12), np.sin(np.arange(12.0))[:, None]
    slopes = np.eye(11, k=-1) - np.eye(11)
    expected, _, covariance = dense_filter(
        lambda x, *_: slopes @ x, 0.1 * np.eye(11), np.zeros(11), 4 * np.eye(11), np.eye(11)[10:], [0.01], times, values
    )
    assert run(built, times, values)[1:, 0, 0] == pytest.approx(expected[1:, 0, 0], abs=1e-5)
    assert built.belief.covariance[:, :11] == pytest.approx(covariance, abs=1e-5)


def relaxation(**term):
    linear = Term(over=("x", "u"), kernel="linear", sd=1.0, lengthscales={"x": 1, "u": 1},
                  domain={"x": (-1, 1), "u": (-1, 1)}, **term)  # fmt: skip
    state = State(terms=(linear,), diffusion=0.01, range=(-1, 1))
    return GPDrift(states={"x": state}, inputs={"u": Input(range=(-1, 1))}, sensors={"y": Sensor(noise=0.1)})


@pytest.mark.parametrize("why", ["frozen", "unknown input"])
def test_weights_stay_while_the_state_is_followed(why):
    built = filter_of(relaxation(time="ou", timescale=10) if why == "frozen" else relaxation(), ("u",))
    times = 0.2 * np.arange(100)
    run(built, times[:50], np.sin(times[:50]), np.cos(times[:50]))
    before = built.belief.mean[1:].copy(), built.belief.covariance[1:, 1:].copy()
    built.learning = why != "frozen"
    found = run(built, times[50:], np.full(50, 0.7), np.full(50, 0.0 if why == "frozen" else np.nan))
    assert np.array_equal(built.belief.mean[1:], before[0])
    assert np.array_equal(built.belief.covariance[1:, 1:], before[1])
    assert built.belief.mean[0] == pytest.approx(0.7, abs=0.5)
    assert np.linalg.eigvalsh(built.belief.covariance[:, :4]).min() > 0
    assert np.isfinite(found).all()


@pytest.mark.parametrize("known", ["x", "x^2", "exp(x)", "log(x - 0.5)", "1 / (x - x)"])
def test_an_exploding_or_undefined_drift_gives_bounded_numbers(known):
    model = GPDrift(states={"x": State(known=known, diffusion=0.01, range=(0, 2))}, sensors={"y": Sensor(noise=0.1)})
    built = filter_of(model)
    run(built, [0, 0.01], [1, 1])
    bands = np.vstack([forecast(built, 1, 100, 1e7), built.predict(1e6, NO_INPUTS)])
    assert np.all(np.abs(bands) < 200)
    assert built.update(1.0)[0] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("known", "solution"), [("1 - x^2", np.tanh), ("cos(x)", lambda t: 2 * np.arctan(np.tanh(t / 2)))]
)
@pytest.mark.parametrize("horizon", [2.0, 30.0, 1e6])
def test_a_long_step_from_where_the_drift_is_flat(known, solution, horizon):
    model = GPDrift(states={"x": State(known=known, diffusion=0.0, range=(-2, 2))}, sensors={"y": Sensor(noise=0.01)})
    built = filter_of(model)
    run(built, [0.0], [0.0])
    assert forecast(built, horizon)[0, 0] == pytest.approx(solution(horizon), abs=0.01)
