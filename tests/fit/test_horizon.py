"""A fit that aims at a horizon, on a plant that the model cannot match: two lags, modelled as one."""

import json

import numpy as np
import pytest
from scipy.signal import lfilter
from support.estimators import rms

from streamsde import Forecaster
from streamsde.cli import main
from streamsde.errors import UsageError
from streamsde.estimators.gp import GPDrift, State, Term

STATES = {"x": State(terms=(Term(over=("x", "u"), kernel="linear", offset=False),))}


def two_lags(seed):
    rng = np.random.default_rng(seed)
    power = level = np.repeat(rng.uniform(-1, 1, 40), 20)
    for lag in (30, 10):
        level = lfilter([0, 1 - np.exp(-1 / lag)], [1, -np.exp(-1 / lag)], level)
    return np.arange(800.0), level + 0.002 * rng.normal(size=800), power


def simulation_error(forecaster):
    times, values, power = two_lags(1)
    forecaster.restart()
    forecaster.update_many(times[:50], values[:50], {"u": power[:50]})
    return rms(forecaster.forecast(times[50:], {"u": power[50:]}).mean - values[50:])


def fitted(fit_horizon):
    times, values, power = two_lags(0)
    forecaster = Forecaster(GPDrift(states=STATES, fit_horizon=fit_horizon))
    return forecaster, {each.name: each.value for each in forecaster.fit(times, values, {"u": power})}


def test_a_simulation_gets_the_coefficients_of_least_output_error():
    _, values, power = two_lags(0)
    rates, errors = np.linspace(0.01, 0.04, 100), []
    for keep in np.exp(-rates):
        forced = lfilter([0, 1 - keep], [1, -keep], power[49:])
        gain, square = np.linalg.lstsq(forced[:, None], values[49:] - values[49] * keep ** np.arange(751))[:2]
        errors.append((square.item(), gain.item()))
    best, found = errors.index(min(errors)), fitted("simulation")[1]
    assert found["states.x.terms[0].slopes.x"] == pytest.approx(-rates[best], rel=0.03)
    assert found["states.x.terms[0].slopes.u"] == pytest.approx(errors[best][1] * rates[best], rel=0.03)


@pytest.mark.parametrize("horizon", ["simulation", "2m"])
def test_aiming_far_beats_aiming_one_step_ahead_and_lasts(horizon, tmp_path):
    fitted(horizon)[0].save(tmp_path / "aimed.model")
    aimed = Forecaster.load(tmp_path / "aimed.model")
    before = aimed.dynamics().drift({"x": 1.0, "u": 0.0})
    times, values, power = two_lags(2)
    aimed.update_many(times + 1e3, values, {"u": power})
    assert aimed.dynamics().drift({"x": 1.0, "u": 0.0}) == before
    assert simulation_error(aimed) < 0.9 * simulation_error(fitted(None)[0])


def test_replay_scores_a_simulation(tmp_path, capsys):
    forecaster, model, record = fitted("simulation")[0], tmp_path / "aimed.model", tmp_path / "test.csv"
    forecaster.save(model)
    np.savetxt(record, np.transpose(two_lags(1)), delimiter=",", header="t,stream,u", comments="")
    arguments = ["replay", str(record), "--time", "t", "--simulate"]
    assert main([*arguments, "--from", str(model), "--json", "--out", str(tmp_path / "out.jsonl")]) == 0
    score = json.loads(capsys.readouterr().out)["streams"][0]["simulation"]
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert score["scored"] == len(rows) == 750
    assert score["rmse"] == pytest.approx(rms([row["value"] - row["mean"] for row in rows]))
    assert score["rmse"] == pytest.approx(simulation_error(forecaster), rel=0.02)
    assert main([*arguments, "--value", "stream", "--model", "level"]) != 0
    assert "needs a model that has learned" in capsys.readouterr().err


@pytest.mark.parametrize("horizon", ["forever", 0, -5])
def test_a_wrong_horizon_is_refused(horizon):
    with pytest.raises(UsageError, match="fit_horizon"):
        GPDrift(states=STATES, fit_horizon=horizon)
