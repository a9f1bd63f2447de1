"""A fitted drift against the true one."""

import numpy as np
import pytest
from scipy.special import softmax
from support.estimators import rms
from support.gp import filter_of, run
from support.sdes import double_well, double_well_record, euler_maruyama, noisy

from streamsde import Forecaster
from streamsde.estimators.gp import GPDrift, Sensor, State, Term
from streamsde.fit.marginal import TEMPERING, marginalise


def learned(times, values, **kernel):
    forecaster = Forecaster(GPDrift(states={"x": State(terms=(Term(over=("x",), **kernel),))}))
    forecaster.fit(times, values)
    return forecaster


def test_the_band_holds_a_double_well_over_the_whole_range_visited():
    inside = []
    for seed in range(30):
        times, values = double_well_record(seed)
        dynamics = learned(times, values).dynamics()
        visited = np.linspace(values.min(), values.max(), 101)
        mean, sd = dynamics.drift({"x": visited})["x"]
        inside.append(np.mean(np.abs(mean - double_well(visited)) < 1.96 * sd))
        assert np.median(sd) < 0.05 * np.ptp(double_well(visited))
        if seed < 5:
            equilibria = dynamics.equilibria()
            assert [each.stable for each in equilibria] == [True, False, True]
            for each, truth in zip(equilibria, (-1, 0, 1), strict=True):
                assert abs(each.state["x"] - truth) < 3.5 * each.sd["x"]
    assert np.mean(inside) >= 0.9


def test_the_hyperparameters_are_integrated_out_as_by_filtering_with_each():
    """The weight of a constant drift under a prior whose sd is uncertain, against quadrature over that sd."""
    times, states = euler_maruyama(lambda x, _: [0.3], [0.0], 1.0, 0.2, 200, seed=0)

    def model(sd):
        state = State(terms=(Term(sd=sd, size=1),), diffusion=1.0, range=(-20, 20))
        return GPDrift(states={"x": state}, sensors={"y": Sensor(noise=0.1)})

    points, moments = np.linspace(-4, 4, 81), []
    for point in points:
        built = filter_of(model(np.exp(2 * point)))
        log_likelihood = run(built, times, states)[..., 2].sum()
        moments.append([built.belief.mean[1], built.belief.covariance[1, 1], log_likelihood])
    means, variances, log_likelihoods = np.transpose(moments)
    shares = softmax(TEMPERING * log_likelihoods - points**2 / 2)
    built = filter_of(model(1.0))
    run(built, times, states)
    marginalise(built, model(1.0), model(None))
    expected = shares @ means, shares @ (variances + (means - shares @ means) ** 2)
    assert (built.belief.mean[1], built.belief.covariance[1, 1]) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("kernel", ["ou", "matern32"])
def test_a_kernel_over_time_follows_a_change_and_a_constant_one_does_not(kernel):
    def drift(x, t):
        return double_well(x) if t < 75 else -4 * x

    times, states = euler_maruyama(drift, [0.0], 1.0, 0.05, 3000, seed=0)
    values, seen = noisy(states[:, 0], 0.02), np.linspace(-0.7, 0.7, 15)
    drift_errors, forecast_errors = {}, {}
    for time in (kernel, "constant"):
        forecaster = learned(times[:2500], values[:2500], time=time)
        mean, sd = forecaster.dynamics().drift({"x": seen})["x"]
        drift_errors[time] = np.abs(mean - drift(seen, 125))
        inside = np.mean(drift_errors[time] < 1.96 * sd)
        forecast_errors[time] = rms(forecaster.update_many(times[2500:], values[2500:]).expected - values[2500:])
        assert inside > 0.8 if time == kernel else inside < 0.5
    assert rms(drift_errors[kernel]) < 0.6 * rms(drift_errors["constant"])
    assert forecast_errors[kernel] < forecast_errors["constant"]
