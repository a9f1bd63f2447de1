"""The shipped examples: on simulated records everywhere, and on the benchmarks where they are at hand."""

from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from support.estimators import rms

from streamsde import Forecaster
from streamsde.config.file import load_config
from streamsde.config.streams import open_stream
from streamsde.engine.plans.simulation import simulate
from streamsde.record import Record

EXAMPLES = Path(__file__).parents[2] / "examples"


def fitted(example, times, inputs, values):
    ((name, config),) = load_config(EXAMPLES / f"{example}.toml").streams.items()
    forecaster = Forecaster.of(open_stream(name, config))
    found = forecaster.fit(times, values, dict.fromkeys(config.inputs, inputs))
    return forecaster, {each.name: each.value for each in found}


def test_the_boucwen_example_finds_the_constants_of_another_oscillator():
    rng, times = np.random.default_rng(0), np.arange(600) / 10
    frequencies, phases = rng.uniform([[0.3], [0]], [[6], [2 * np.pi]], (2, 30))

    def force(t):
        return np.sin(np.multiply.outer(t, frequencies) + phases).sum(axis=-1)

    def drift(t, state):
        y, v, z = state
        return v, 0.7 * force(t) - 0.3 * v - 3 * y - z, 4 * v - 1.5 * abs(v) * z - 0.5 * v * abs(z)

    positions = solve_ivp(drift, (0, 60), [0, 0, 0], t_eval=times, rtol=1e-7, atol=1e-9).y[0]
    found = fitted("boucwen", times, force(times), positions + rng.normal(0, 1e-4, 600))[1]
    assert [value for name, value in found.items() if "slopes" in name] == pytest.approx(
        [-3, -0.3, 0.7, 4, -1.5, -0.5], rel=0.03
    )


@pytest.mark.parametrize(
    ("example", "train", "skip", "limits"),
    [
        ("boucwen", "boucwen_train_clean", 50, {"boucwen_multisine": 0.10e-5, "boucwen_sinesweep": 0.015e-5}),
        ("boucwen-paper", "boucwen_train_clean", 50, {"boucwen_multisine": 0.580e-5}),
        ("tanks", "tanks_train", 1, {"tanks_test": 0.0494}),
        ("tanks-paper", "tanks_train", 1, {"tanks_test": 0.0553}),
    ],
)
def test_benchmark_errors(data, example, train, skip, limits):
    def read(name):
        return np.loadtxt(data / f"{name}.csv", delimiter=",", skiprows=1).T

    trained = fitted(example, *read(train))[0]
    learned = trained.stream.dump()
    for test, limit in limits.items():
        times, inputs, values = read(test)
        trained.stream.load(learned)
        trained.restart()
        assert rms((trained.update_many(times, values, {"u": inputs}).expected - values)[skip:]) < limit


@pytest.mark.parametrize(
    ("example", "train", "test", "limit"),
    [
        ("tanks", "tanks_train", "tanks_test", 0.25),
        ("silverbox", "silverbox", None, 1e-3),
        ("emps", "emps", None, 7e-3),
    ],
)
def test_simulation_errors(data, example, train, test, limit):
    """A record without a test record of its own is cut in half."""
    records = [np.loadtxt(data / f"{name}.csv", delimiter=",", skiprows=1) for name in filter(None, (train, test))]
    first, second = records if test else np.array_split(records[0], 2)
    stream = fitted(example, *first.T)[0].stream
    record = Record(second[:, 0], second[:, 2:], second[:, 1:2].copy(), stream.inputs)
    ((_, _, accuracy),) = simulate(stream, record)
    assert accuracy.rmse < limit
