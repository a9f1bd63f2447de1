"""Described models on a live stream, with no fit."""

import numpy as np
import pytest
from support.estimators import NO_INPUTS, follow, forecast, rms

from streamsde.engine.options import Options
from streamsde.engine.stream import Stream
from streamsde.estimators.contract import Setup
from streamsde.estimators.gp import GPDrift, Sensor, State, Term
from streamsde.store.codec import pack, unpack

TANKS = GPDrift(
    states={
        "upper": State(terms=(Term(over=("upper", "pump"), kernel="linear"), Term(over=("upper",), size=5))),
        "lower": State(terms=(Term(over=("upper", "lower"), kernel="linear"), Term(over=("lower",), size=5))),
    }
)


def tanks(count, seed=0):
    """Times, the pump, both levels, and their readings."""
    rng = np.random.default_rng(seed)
    pump, levels = np.repeat(rng.uniform(0.5, 2, count // 50 + 1), 50)[:count], [np.array([1.0, 1.0])]
    for flow in pump[:-1]:
        outflow = np.sqrt(levels[-1])
        levels.append(levels[-1] + 0.1 * np.array([flow - outflow[0], outflow[0] - outflow[1]]))
    return 2.0 * np.arange(count), pump, np.array(levels), levels + 0.01 * rng.normal(size=(count, 2))


def test_sensors_that_report_at_different_times_inform_each_other():
    times, pump, levels, values = tanks(2000)
    upper, lower = TANKS.build_joint(Setup(("pump",), ("upper", "lower")))
    errors = []
    for k, time in enumerate(times):
        upper.predict(time, pump[k : k + 1])
        upper.update(values[k, 0])
        if k % 15 == 14:  # rarely, and a reading late
            errors.append(lower.predict(times[k - 1], pump[k - 1 : k])[0] - levels[k - 1, 1])
            lower.update(values[k - 1, 1])
    assert rms(errors[70:]) < 0.3 * rms(np.diff(levels[::15, 1]))
    assert upper.describe()["noise_sd"] == pytest.approx(0.01, rel=0.3)


@pytest.mark.parametrize("gain", [1.0, 1e-9])
def test_a_hidden_state_and_every_scale_are_found_from_the_stream(gain):
    times, pump, levels, values = tanks(2000)
    model = GPDrift(states=TANKS.states, sensors={"level": Sensor(reads="lower")})
    bands = follow(model.build(Setup(("pump",))), times / gain**0.5, gain * values[:, 1], pump / gain) / gain
    assert np.isfinite(bands[1:]).all()
    assert rms((bands[:, 0] - levels[:, 1])[1000:]) < 0.008
    assert 0.9 < np.mean(((bands[:, 2] < values[:, 1]) & (values[:, 1] < bands[:, 3]))[1000:]) < 0.99


def test_the_scales_follow_a_signal_that_leaves_its_range():
    rng = np.random.default_rng(0)
    times = np.arange(3000.0)
    values = np.sin(times / 8) * np.where(times < 1500, 1, 1 + (times - 1500) / 30) + 0.01 * rng.normal(size=3000)
    model = GPDrift(states={"x": State(known="v"), "v": State(terms=(Term(over=("x",), time="ou"),))})
    bands = follow(model.build(Setup()), times, values)
    assert rms((bands[:, 0] - values)[2000:]) < 0.05 * rms(np.diff(values[2000:]))


def test_a_cycle_is_found_and_keeps_its_phase_through_a_restart():
    times = np.arange(1000.0)
    values = np.sin(2 * np.pi * times / 24) + 0.05 * np.random.default_rng(0).normal(size=1000)
    estimator = GPDrift(states={"x": State(known="-0.2 * x", terms=(Term(time="periodic"),))}).build(Setup())
    follow(estimator, times, values)
    estimator.restart()
    estimator.predict(1084.0, NO_INPUTS)
    estimator.update(np.sin(2 * np.pi * 1084 / 24))
    assert forecast(estimator, 6, 12, 18)[:, 0] == pytest.approx(np.sin(2 * np.pi * np.r_[1090:1103:6] / 24), abs=0.15)


def test_a_stream_with_two_sensors_continues_bit_for_bit():
    times, pump, _, values = tanks(300)
    first, second = (Stream("rig", TANKS, dict.fromkeys(TANKS.states, Options()), ("pump",)) for _ in range(2))

    def feed(stream, rows):
        return [c.update(times[k], values[k, i], pump[k : k + 1]) for k in rows for i, c in enumerate(stream.channels)]

    feed(first, range(150))
    second.load(unpack(pack(first.dump())))
    assert feed(first, range(150, 300)) == feed(second, range(150, 300))


def test_a_gp_learns_what_the_known_physics_leaves_out():
    times, pump, _, values = tanks(2000)
    model = GPDrift(states={"upper": State(known=lambda pump: 0.05 * pump, terms=(Term(over=("upper",)),))})
    estimator = model.build(Setup(("pump",)))
    follow(estimator, times, values[:, 0], pump)
    curve = {key: np.array(estimator.describe()["drift"][key]) for key in ("x", "mean", "sd")}
    assert curve["mean"] == pytest.approx(0.05 * (pump[-1] - np.sqrt(curve["x"])), abs=0.003)
    assert np.median(curve["sd"]) < 0.001
