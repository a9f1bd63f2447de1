"""Fits of simulated records, whose true values are known."""

import math
import re

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from support.estimators import rms
from support.sdes import euler_maruyama, heated_block, noisy
from threadpoolctl import threadpool_limits

from streamsde import Forecaster
from streamsde.engine.options import Options
from streamsde.errors import StreamsdeError, UsageError
from streamsde.estimators.contract import Setup
from streamsde.estimators.gp import GPDrift, Sensor, State, Term
from streamsde.estimators.gp.guess import complete
from streamsde.estimators.registry import model_to_table
from streamsde.fit.hyperparameters import Space
from streamsde.fit.posterior import Posterior
from streamsde.fit.runs import excerpt
from streamsde.record import Record
from streamsde.store.model_file import start_from

LINEAR = GPDrift(states={"x": State(terms=(Term(over=("x", "u"), kernel="linear", offset=False),))})
TRUTH = {
    "states.x.diffusion": 0.04,
    "states.x.terms[0].slopes.x": -0.5,
    "states.x.terms[0].slopes.u": 2.0,
    "sensors.value.noise": 0.05,
}


def fitted(times, values, power=None, model=LINEAR, **options):
    forecaster = Forecaster(model, **options)
    parameters = forecaster.fit(times, values, None if power is None else {"u": power})
    return forecaster, {each.name: each for each in parameters}


def test_cost_and_gradient_are_those_of_the_dense_gaussian():
    times, states = euler_maruyama(lambda x, _: -0.5 * x, [0.0], 0.3, 0.2, 60, seed=0)
    values, no_inputs = noisy(states, 0.1), np.zeros((60, 0))
    model = GPDrift(states={"x": State(known="-0.5 * x", range=(-1, 1))}, substeps=4).bound(Setup())
    space = Space(model, complete(model, times, values, no_inputs), 0.2)
    posterior = Posterior(space, [Record(times, values, no_inputs, ())], seed=0)

    def dense(point):
        diffusion, noise = (each.at(z) for each, z in zip(space.free, point, strict=True))
        start = np.exp(-0.5 * np.add.outer(times, times))
        covariance = diffusion * (np.exp(-0.5 * abs(np.subtract.outer(times, times))) - start) + 4 * start
        covariance += noise**2 * np.eye(60)
        whole, opening = (multivariate_normal(cov=covariance[:n, :n]).logpdf(values[:n, 0]) for n in (60, 2))
        return point @ point / 2 - whole + opening

    point, origin = np.array([0.8, 0.2]), np.zeros(2)
    assert posterior.cost(point) - posterior.cost(origin) == pytest.approx(dense(point) - dense(origin), rel=1e-5)
    slopes = [(dense(point + step) - dense(point - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
    assert posterior.gradient(point) == pytest.approx(slopes, rel=0.03)


def test_the_hosts_blas_threads_change_no_bit_of_the_curvature():
    times, values, power, _ = heated_block(0, 4000)
    record = Record(times, values[:, None], power[:, None], ("u",))
    model = GPDrift(states={"x": State(terms=(Term(over=("x", "u"), size=3),) * 6)}).bound(Setup(("u",)))
    space, found = Space(model, complete(model, times, record.values, record.inputs), 0.2), []
    for threads in (1, 2):
        with threadpool_limits(threads):
            posterior, point = Posterior(space, [record], seed=0), np.zeros(len(space.free))
            found.append(np.vstack([posterior.curvature(point), posterior.uncertainty(point)]))
    assert np.array_equal(*found)


def test_intervals_hold_the_truth_and_are_as_wide_as_the_errors():
    errors = []
    for seed in range(10):
        parameters = fitted(*heated_block(seed)[:3])[1]
        assert parameters.keys() == TRUTH.keys()
        errors += [(each.value - TRUTH[name]) / (each.hi - each.lo) * 2 * 1.96 for name, each in parameters.items()]
    assert np.mean(np.abs(errors) < 1.96) >= 0.85
    assert 0.7 < rms(errors) < 1.4


def test_set_values_stay_and_the_request_is_remembered():
    term = Term(over=("x",), sd=1.5, lengthscales={"x": 2.0})
    model = GPDrift(states={"x": State(known="2 * u", terms=(term,))}, sensors={"y": Sensor(noise=0.06)})
    forecaster, parameters = fitted(*heated_block(0)[:3], model=model)
    found = forecaster.stream.model
    assert list(parameters) == ["states.x.diffusion"]
    assert (found.sensors["y"].noise, found.states["x"].terms[0].sd) == (0.06, 1.5)
    assert found.states["x"].terms[0].lengthscales == {"x": 2.0}
    assert forecaster.stream.requested == model_to_table(model)
    assert forecaster.status().counts["received"] == 1000


def test_a_group_shares_its_sd_and_timescale():
    terms = tuple(Term(over=(axis,), size=4, time="ou", group="f") for axis in "xu")
    forecaster, parameters = fitted(*heated_block(0, 300)[:3], model=GPDrift(states={"x": State(terms=terms)}))
    first, second = forecaster.stream.model.states["x"].terms
    assert (first.sd, first.timescale) == (second.sd, second.timescale)
    assert len(parameters) == 6


@pytest.mark.parametrize(("unit", "second"), [(1e-9, 1.0), (1e6, 3600.0)])
def test_units_do_not_matter(unit, second):
    times, values, power, _ = heated_block(0)
    plain, scaled = fitted(times, values, power)[1], fitted(times * second, values * unit, power)[1]
    factors = [unit**2 / second, 1 / second, unit / second, unit]
    for name, factor in zip(TRUTH, factors, strict=True):
        assert scaled[name].value / factor == pytest.approx(plain[name].value, rel=1e-3)


def test_dirt_leaves_the_fit_as_it_was():
    times, values, power, _ = heated_block(0)
    clean = fitted(times, values, power)[1]
    values[[0, 200, 500, 501, 999]] = 85, -999, 1e4, 1e4, 50
    values[300:330], values[40], times[700], power[800:805] = math.nan, math.inf, math.nan, math.nan
    rows = np.r_[0:400, 350:360, 399:600, 680:1000]  # late rows, a repeat and an outage
    forecaster, parameters = fitted(times[rows], values[rows], power[rows])
    for name, each in clean.items():
        assert abs(parameters[name].value - each.value) < (each.hi - each.lo) / 2
    assert forecaster.status().counts["late"] == 10


def test_a_step_in_the_sensor_is_not_taken_for_diffusion():
    times, states = euler_maruyama(lambda x, _: 0 * x, [0.0], 0.01, 1.0, 600, seed=0)
    parameters = fitted(times, noisy(states[:, 0], 0.05) + 30 * (times > 300), model=GPDrift(states={"x": State()}))[1]
    assert parameters["states.x.diffusion"].lo < 0.01 < parameters["states.x.diffusion"].hi


def test_a_hidden_state_and_its_coefficients_are_found():
    power = np.repeat(np.random.default_rng(0).uniform(0, 1, 40), 25)

    def drift(x, t):
        return [0.3 * (x[1] - x[0]), -x[1] + 3 * power[int(t / 0.2 + 1e-9)]]

    times, states = euler_maruyama(drift, [1.0, 1.0], [0, 1e-3], 0.2, 1000, seed=0, steps=40)
    block = State(terms=(Term(over=("heater - block",), kernel="linear", offset=False),), diffusion=0.0)
    heater = State(terms=(Term(over=("heater", "u"), kernel="linear", offset=False),))
    model = GPDrift(states={"block": block, "heater": heater})
    values = noisy(states[:, 0], 0.01)
    forecaster, _ = fitted(times, values, power, model)
    assert forecaster.dynamics().motion().time_constants == pytest.approx([1 / 0.3, 1.0], rel=0.05)
    assert rms((forecaster.update_many(times + 1e3, values, {"u": power}).expected - values)[20:]) < 0.013


def test_sensors_that_report_at_different_times_each_get_their_noise():
    times, _, power, states = heated_block(0)
    fine, coarse = np.full((2, 1000), math.nan)
    fine[::2], coarse[1::2] = noisy(states, 0.1, 1)[::2], noisy(states, 0.4, 2)[1::2]
    model = GPDrift(states=LINEAR.states, sensors=dict.fromkeys(("fine", "coarse"), Sensor(reads="x")))
    parameters = fitted(times, {"fine": fine, "coarse": coarse}, power, model, outputs=("fine", "coarse"))[1]
    assert parameters["sensors.fine.noise"].value == pytest.approx(0.1, rel=0.2)
    assert parameters["sensors.coarse.noise"].value == pytest.approx(0.4, rel=0.1)


def test_a_period_is_found():
    times, states = euler_maruyama(lambda x, t: -x + np.sin(2 * np.pi * t / 7.3), [0.0], 0.01, 0.2, 1000, seed=0)
    model = GPDrift(states={"x": State(known="-x", terms=(Term(time="periodic"),))})
    period = fitted(times, noisy(states[:, 0], 0.03), model=model)[1]["states.x.terms[0].period"]
    assert period.value == pytest.approx(7.3, rel=0.002)


def test_the_search_survives_a_filter_that_diverges():
    """The guess of the slope makes the state run off to infinity between two readings."""
    times, states = euler_maruyama(lambda x, _: -(x**3), [1.0], 1.0, 0.2, 600, seed=0, steps=20)
    term = Term(over=("x^3",), kernel="linear", offset=False, slopes={"x^3": 30.0})
    parameters = fitted(times, noisy(states[:, 0], 0.05), model=GPDrift(states={"x": State(terms=(term,))}))[1]
    assert parameters["states.x.terms[0].slopes.x^3"].value == pytest.approx(-1, rel=0.3)


def test_a_long_record_is_sampled_throughout():
    times = np.arange(100_000.0)
    runs = [Record(part, part[:, None], part[:, None], ("u",)) for part in np.split(times, [33_500])]
    kept = np.concatenate([run.time for run in excerpt(runs, 4000)])
    assert (len(kept), kept[0], kept[-1]) == (4000, 0, 99_999)
    assert np.histogram(kept, 4)[0].tolist() == [1000] * 4


def test_progress_is_reported():
    calls = []
    times, values, power, _ = heated_block(0, 200)
    Forecaster(LINEAR).fit(times, values, {"u": power}, lambda *call: calls.append(call))
    assert {"start 1 of 4", "refining the best", "learning"} <= {stage for stage, _ in calls}
    assert all(0 <= share <= 1 for _, share in calls)


def test_a_resumed_fit_goes_on_learning_with_the_same_hyperparameters(tmp_path):
    first, before = fitted(*heated_block(0)[:3])
    first.save(tmp_path / "block.model")
    second = Forecaster.load(tmp_path / "block.model")
    times, values, power, _ = heated_block(1)
    after = {each.name: each for each in second.fit(times, values, {"u": power}, resume=True)}
    assert second.stream.model == first.stream.model
    assert second.status().counts["learned"] == 1000
    assert all(each.hi - each.lo < 0.8 * (before[name].hi - before[name].lo) for name, each in after.items())


def test_a_second_fit_is_a_first_fit_of_its_own_record():
    forecaster, _ = fitted(*heated_block(0, 300)[:3])
    times, values, power, _ = heated_block(1, 300)
    assert forecaster.fit(times, values, {"u": power}) == list(fitted(times, values, power)[1].values())


def test_the_evidence_is_the_integral_of_the_likelihood_over_the_prior():
    times, states = euler_maruyama(lambda x, _: -0.5 * x, [0.0], 0.3, 0.2, 300, seed=0)
    values, no_inputs = noisy(states, 0.2), np.zeros((300, 0))
    model = GPDrift(states={"x": State(known="-0.5 * x")}, sensors={"value": Sensor(noise=0.2)}).bound(Setup())
    found = Forecaster(model).fit(times, values[:, 0])
    space = Space(model, complete(model, times, values, no_inputs), 0.2)
    posterior, points = Posterior(space, [Record(times, values, no_inputs, ())], seed=0), np.linspace(-1, 2, 150)
    costs = np.array([posterior.cost(np.array([point])) for point in points])
    assert found.log_evidence == pytest.approx(logsumexp(-costs) + np.log(np.diff(points)[0] / math.tau**0.5), abs=0.3)
    assert found.log_likelihood == pytest.approx(np.max(points**2 / 2 - costs), abs=0.3)


def test_the_evidence_prefers_the_true_model():
    times, values, power, _ = heated_block(0, 500)
    needless = Term(over=("x", "u", "x * u", "x^2", "u^2"), kernel="linear", offset=False)
    rivals = [GPDrift(states={"x": State(terms=terms)}) for terms in ((needless,), (Term(over=("x",)),))]
    true, *others = (Forecaster(each).fit(times, values, {"u": power}) for each in (LINEAR, *rivals, "level"))
    assert all(true.log_evidence > other.log_evidence + 3 for other in others)
    assert true.warnings == []


def test_a_model_that_loses_to_repeating_the_last_reading_is_told_so():
    times, values, power, _ = heated_block(0, 300)
    wrong = GPDrift(states={"x": State(known="-3 * x")})
    (warning,) = Forecaster(wrong).fit(times, values, {"u": power}).warnings
    assert "loses to repeating the last reading" in warning


@pytest.mark.parametrize(
    ("states", "problem"),
    [
        ({"y": State()}, "model.states named [x], and this stream has [y];"),
        ({"x": State()}, "1 of model.states.x.terms, and this stream has 0;"),
        ({"x": State(terms=(Term(over=("x",)),))}, "x.terms[0].over = ['x', 'u'], and this stream has ['x'];"),
    ],
)
def test_a_file_fitted_from_another_model_is_refused_by_its_first_difference(tmp_path, states, problem):
    fitted(*heated_block(0, 50)[:3])[0].save(path := tmp_path / "block.model")
    assert start_from(path, "block", LINEAR, {"": Options()}, ["u"]).channels[0].learner.known == 50
    with pytest.raises(UsageError, match=re.escape(problem)):
        start_from(path, "block", GPDrift(states=states), {"": Options()}, ["u"])


@pytest.mark.parametrize("kind", ["gp-drift", "level"])
def test_a_model_that_tunes_itself_learns_the_record(kind):
    times, values, power, _ = heated_block(0, 200)
    forecaster, parameters = fitted(times, values, power, kind)
    live = Forecaster(kind)
    live.update_many(times, values, {"u": power})
    assert parameters == {}
    assert forecaster.update(40.0, 2.0) == live.update(40.0, 2.0)


def test_a_stuck_sensor_gives_a_usable_model():
    forecaster, _ = fitted(np.arange(200.0), 4.0, np.zeros(200))
    assert forecaster.update(200, 4.0).expected == pytest.approx(4.0)


@pytest.mark.parametrize("count", [0, 1, 5])
def test_too_few_readings_are_refused(count):
    with pytest.raises(StreamsdeError, match=f"at least 10 usable readings, and stream has {count}"):
        fitted(np.arange(count), np.arange(count), np.zeros(count))


def test_a_missing_column_is_named():
    with pytest.raises(UsageError, match=r"a column for each output by name \(a, b\)"):
        Forecaster("level", outputs=["a", "b"]).fit([0, 1], {"a": [1, 2]})
    with pytest.raises(StreamsdeError, match="the input 'u' has no value"):
        fitted(*heated_block(0, 100)[:2], math.nan)
