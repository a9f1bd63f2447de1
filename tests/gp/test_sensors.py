"""Nonlinear and heavy-tailed sensors against numerical integration, and in use."""

import numpy as np
import pytest
from scipy import stats
from support.estimators import rms
from support.gp import filter_of, run

from streamsde.estimators.gp import GPDrift, Sensor, State


def reading(sensor, known=0.0, diffusion=0.0, range=(0, 10)):
    return filter_of(GPDrift(states={"x": State(known=known, diffusion=diffusion, range=range)}, sensors={"y": sensor}))


@pytest.mark.parametrize(
    ("sensor", "likelihood", "value", "tolerance"),
    [
        (Sensor(noise=0.02, response="log"), lambda s: stats.norm.pdf(1.55, np.log(s), 0.02), 1.55, 0.03),
        (Sensor(noise=0.01, response="log10"), lambda s: stats.norm.pdf(0.72, np.log10(s), 0.01), 0.72, 0.03),
        (Sensor(noise=5.0, response="exp"), lambda s: stats.norm.pdf(190, np.exp(s), 5), 190, 0.05),
        (
            Sensor(noise=0.05, response="tanh", limits=(-6, 6)),
            lambda s: stats.norm.pdf(4.2, 6 * np.tanh(s / 6), 0.05),
            4.2,
            0.05,
        ),
        (Sensor(noise=0.1, limits=(0, 5.2)), lambda s: stats.norm.sf(5.2, s, 0.1), 5.2, 1e-6),
        (Sensor(noise=0.1, limits=(4.9, 9)), lambda s: stats.norm.cdf(4.9, s, 0.1), 4.9, 1e-6),
        (Sensor(noise=0.1, degrees_of_freedom=4), lambda s: stats.t.pdf(50, 4, s, 0.1), 50, 0.03),
    ],
)
def test_an_update_gives_the_posterior(sensor, likelihood, value, tolerance):
    grid = np.linspace(2, 8, 20001)
    density = stats.norm.pdf(grid, 5, 0.3) * likelihood(grid)
    mean = np.average(grid, weights=density)
    sd = np.average((grid - mean) ** 2, weights=density) ** 0.5
    log_density, score, precision = reading(sensor).sensors[0].likelihood(5.0, 0.09, value)
    assert 5 + 0.09 * score == pytest.approx(mean, abs=2 * tolerance * sd)
    assert (0.09 - 0.09**2 * precision) ** 0.5 == pytest.approx(sd, rel=tolerance)
    if not sensor.degrees_of_freedom:
        assert log_density == pytest.approx(np.log(np.trapezoid(density, grid)), abs=tolerance)


def test_a_clipped_band_stays_inside_the_limits():
    observer = reading(Sensor(noise=0.1, limits=(0, 5.2))).sensors[0]
    clipped = np.minimum(stats.norm.ppf(np.linspace(0, 1, 10001)[1:-1], 5, 0.1**0.5), 5.2)
    mean, _, lo, hi = observer.band(5.0, 0.09)
    assert (mean, lo, hi) == pytest.approx((clipped.mean(), *np.quantile(clipped, [0.025, 0.975])), abs=2e-3)
    mean, sd, lo, hi = observer.band(1e3, 0.09)
    assert lo < mean == hi == 5.2
    assert sd > 0


def test_a_log_gauge_follows_a_pump_down_over_six_decades():
    times = np.arange(300.0)
    pressure = 1e-3 + 1e3 * np.exp(-0.05 * times)
    values = np.log10(pressure) + 0.02 * np.random.default_rng(0).normal(size=300)
    built = reading(Sensor(noise=0.02, response="log10"), known="-0.05 * (x - 1e-3)", range=(0, 1e3))
    assert rms((run(built, times, values)[:, 0, 0] - np.log10(pressure))[20:]) < 0.005


def test_a_state_is_followed_while_its_sensor_saturates():
    times = 0.1 * np.arange(300)
    values = np.minimum(np.sin(times) + 0.01 * np.random.default_rng(0).normal(size=300), 0.5)
    errors = []
    for limits in [(-2, 0.5), None]:
        built = reading(Sensor(noise=0.01, limits=limits), known="cos(t)", diffusion=1e-4, range=(-1, 1))
        errors.append(rms((run(built, times, values)[:, 0, 0] - np.minimum(np.sin(times), 0.5))[5:]))
    assert errors[0] < 0.006 < 0.05 < errors[1]


def test_heavy_tails_shrug_off_spikes():
    rng = np.random.default_rng(0)
    level = 5 + 0.01 * rng.normal(size=2000).cumsum()
    values = level + 0.05 * rng.normal(size=2000) + 3 * (rng.random(2000) < 0.03)
    errors = []
    for freedom in (4, None):
        built = reading(Sensor(noise=0.05, degrees_of_freedom=freedom), diffusion=1e-4)
        errors.append(rms((run(built, np.arange(2000), values)[:, 0, 0] - level)[50:]))
    assert errors[0] < 0.03 < 0.1 < errors[1]
