"""Formulas, kernels and inputs against their definitions, and mistakes in a model."""

import math
import tomllib

import numpy as np
import pytest
from scipy.special import iv
from support.dense_filter import jacobian
from support.estimators import NO_INPUTS, forecast
from support.gp import filter_of

from streamsde.errors import UsageError
from streamsde.estimators.contract import Setup
from streamsde.estimators.gp import GPDrift, Sensor, State, Term
from streamsde.estimators.gp.basis import basis_functions
from streamsde.estimators.gp.expressions import evaluate, parse
from streamsde.estimators.gp.inputs import Inputs
from streamsde.estimators.registry import model_from_table, model_to_table


def built_with(names="xy", **first):
    states = {name: State(diffusion=0.0, range=(-1, 1)) for name in names}
    states["x"] = State(diffusion=0.0, range=(-1, 1), **first)
    return filter_of(GPDrift(states=states, sensors={"s": Sensor(noise=1.0)}))


def drift_at(built, point):
    """f, ∂f/∂x and ∂f/∂z."""
    return built.integrator.drift.linearise(np.array(point, float), built.belief.mean)


PHYSICS = {
    "-0.3 * sqrt(x) + y^3 / x": lambda x, y: -0.3 * np.sqrt(x) + y**3 / x,
    "abs(y) * x - sign(y) + 2^x": lambda x, y: abs(y) * x - np.sign(y) + 2**x,
    "exp(-x) * sin(pi * y) - cos(x) * tanh(y)": lambda x, y: np.exp(-x) * np.sin(np.pi * y) - np.cos(x) * np.tanh(y),
    "min(x, y) + max(log(x), -0.5)": lambda x, y: np.minimum(x, y) + np.clip(np.log(x), -0.5, 9),
    "where(x <= y, x, -2 * y) + (y > 0)": lambda x, y, gain=-2: np.where(x <= y, x, gain * y) + (y > 0),
    "where(y > 0, y^1.5, x) + where(y < 0, x, log(y))": lambda x, y: (
        np.where(y > 0, abs(y) ** 1.5, x) + np.where(y < 0, x, np.log(abs(y)))
    ),
    "where(x, y, 1e20)": lambda x, y: np.where(x, y, 1e20),
}


@pytest.mark.parametrize("text", PHYSICS)
@pytest.mark.parametrize("point", [(0.3, 0.8), (0.9, -0.4)])
def test_formulas_and_functions_give_their_values_and_slopes(text, point):
    physics = PHYSICS[text]
    assert evaluate(parse(text, ("x", "y")), dict(zip("xy", point, strict=True))) == pytest.approx(physics(*point))
    for known in (text, physics):
        rates, slopes, _ = drift_at(built_with(known=known), point)
        assert rates[0] == pytest.approx(physics(*point))
        assert slopes[0, :2] == pytest.approx(jacobian(lambda p: physics(*p), np.array(point))[0], abs=1e-6)


KERNELS = {
    "squared-exponential": lambda r: np.exp(-(r**2) / 2),
    "matern12": lambda r: np.exp(-r),
    "matern32": lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    "matern52": lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
}


@pytest.mark.parametrize("basis", ["cosine", "fourier"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_basis_sums_to_its_kernel(kernel, basis):
    term = Term(over=("x", "y"), kernel=kernel, basis=basis, size=600, sd=2.0,
                lengthscales={"x": 1.0, "y": 2.0}, domain={"x": (-4, 4), "y": (-7, 9)})  # fmt: skip
    built, points = built_with(terms=(term,)), np.random.default_rng(0).uniform(-1, 1, (8, 2))
    features = np.array([drift_at(built, point)[2][0] for point in points])
    distances = np.linalg.norm((points[:, None] - points) / [1, 2], axis=2)
    implied = features * built.integrator.weights.prior_variance @ features.T
    tolerance = 0.1 if kernel == "matern12" else 0.01
    assert implied / implied.diagonal().mean() == pytest.approx(KERNELS[kernel](distances), abs=tolerance)
    grid = [(x, y) for x in np.arange(-3.9, 4, 0.2) for y in np.arange(-6.8, 9, 0.4)]
    variances = [drift_at(built, point)[2][0] ** 2 @ built.integrator.weights.prior_variance for point in grid]
    assert np.mean(variances) == pytest.approx(4, rel=0.01)


@pytest.mark.parametrize("basis", ["cosine", "fourier"])
def test_a_basis_in_many_dimensions_is_small_and_has_the_right_slopes(basis):
    over = ("x", "y", "z", "x - y * z")
    term = Term(
        over=over, basis=basis, sd=1.0, lengthscales=dict.fromkeys(over, 1), domain=dict.fromkeys(over, (-2, 3))
    )
    built, point = built_with("xyz", terms=(term,)), np.array([0.2, -0.5, 0.7])
    assert len(built.belief.covariance) == 3 + 35
    built.belief.mean[3:38] = np.random.default_rng(0).normal(size=35)
    expected = jacobian(lambda p: drift_at(built, p)[0][:1], point)[0]
    assert drift_at(built, point)[1][0] == pytest.approx(expected, abs=1e-6)
    assert np.count_nonzero(basis_functions(Term(over=over, interactions=1)), axis=1).max() == 1


def periodic(cycles):
    """exp(−4 sin² πx), cut after its second harmonic."""
    shares = iv([0, 1, 2], 2) * [1, 2, 2]
    return shares @ np.cos(2 * np.pi * cycles * np.arange(3)) / shares.sum()


@pytest.mark.parametrize(
    ("settings", "kernel"),
    [
        ({}, lambda lag: 1.0),
        ({"time": "ou", "timescale": 3}, lambda lag: math.exp(-lag / 3)),
        ({"time": "matern32", "timescale": 3}, lambda lag: KERNELS["matern32"](lag / 3)),
        ({"time": "periodic", "period": 5, "harmonics": 2}, lambda lag: periodic(lag / 5)),
    ],
)
def test_weights_follow_their_temporal_kernel(settings, kernel):
    for lag in (0.4, 2.0, 5.0):
        built = built_with("x", terms=(Term(sd=2.0, **settings),))
        belief = built.belief
        features, prior = drift_at(built, [0])[2][0], belief.covariance.copy()
        belief.mean[:] = prior @ features  # then the mean at a later time is the covariance with now
        built.integrator.weights.propagate(belief, lag, True)
        assert features @ belief.mean == pytest.approx(4 * kernel(lag), abs=1e-9)
        assert belief.covariance == pytest.approx(prior)


def test_a_formula_in_the_time_is_forecast_in_short_steps():
    built = built_with("x", known="cos(t)")
    for time in (-0.25, 0.0):
        built.predict(time, NO_INPUTS)
        built.update(0.0)
    start = built.belief.mean[0]
    assert forecast(built, 14.0)[0, 0] - start == pytest.approx(math.sin(14), abs=1e-4)


@pytest.mark.parametrize("degree", range(6))
def test_inputs_follow_the_polynomial_through_their_latest_values(degree):
    times = np.random.default_rng(0).uniform(0.8, 1.2, 12).cumsum()
    inputs = Inputs([degree, 5], [0.0, 0.0])
    for gap, time in zip(np.diff(times, prepend=np.nan), times, strict=True):
        inputs.add(gap, np.array([np.sin(time), 1.0]))
    used = times[-degree - 1 :] if degree else times[-2:-1]
    assert inputs.at(0, 0.3) == pytest.approx(np.polyval(np.polyfit(used, np.sin(used), degree), times[-1] - 0.3))
    inputs.add(100.0, np.array([3.0, 1.0]))  # after a gap, the older values say nothing
    assert inputs.at(0, 50.0) == pytest.approx((3 + np.sin(times[-1])) / 2 if degree else np.sin(times[-1]))


def test_a_model_with_physics_is_plain_data():
    model = GPDrift(states={"h": State(known=lambda h, pump: pump - np.sqrt(h), terms=(Term(over=("h",)),))})
    assert model.states["h"].known == "(pump - sqrt(h))"
    assert model_from_table(model_to_table(model)) == model


@pytest.mark.parametrize("physics", [lambda x: math.sqrt(x), lambda x: 1 if x > 0 else 0, lambda x: np.arctan(x)])
def test_physics_that_cannot_be_traced_is_explained(physics):
    with pytest.raises(UsageError, match="where for if"):
        State(known=physics)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('states.x.known = "pmp - x"', "model.states.x: .*did you mean 'pump'"),
        ('states.x.known = "x +"', "cannot read the formula"),
        ("states.x.known = \"__import__('os')\"", "no function"),
        ('states.x.known = "x.real"', "not arithmetic"),
        ('states.x.known = "min(x)"', "min takes 2"),
        (f'states.x.known = "{"-" * 1500}x"', "nested"),
        (f'states.x.known = "{"x+" * 1500}x"', "at most 2000"),
        ("states.x.known = nan", "neither a state"),
        ('states.x.terms = [{over = ["x"], lengthscales = {y = 1}}]', r"terms\[0\]: lengthscales has 'y'"),
        ('states.x.terms = [{over = ["x"], kernal = "linear"}]', "did you mean 'kernel'"),
        ('states.x.terms = [{over = ["x"], timescale = "1h"}]', 'time = "ou"'),
        ('states.x.terms = [{over = ["x"], size = 600, time = "matern32"}]', "over 1024 weights"),
        ("states.x.range = [2, 1]", "low, high"),
        ("states.pump = {}", "also an input"),
        ('states.x = {}\ninputs.pmp.interpolation = "linear"', "no input 'pmp'"),
        ('states.x = {}\nsensors.y.reads = "z"', "no state 'z'"),
        ("states.x = {}\nsensors.y = {}\nsensors.z = {}", "no output 'z'"),
        ('states.x = {}\nsensors.y.response = "tanh"', "needs limits"),
        ("states.x = {}\norder = 2", "not for a model with states"),
        ("sensors.y.noise = 1", "need states"),
        ("order = 7", "1, 2 or 3"),
    ],
    ids=lambda value: value[:40],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(UsageError, match=message):
        model_from_table({"kind": "gp-drift", **tomllib.loads(text)}).build(Setup(("pump",)))
