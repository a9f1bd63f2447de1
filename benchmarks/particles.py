"""The particle bank's step beside its peers', and error against particles and time.

python -m venv peers && peers/bin/pip install -r benchmarks/peers/requirements-particles.txt
PYTHONPATH=tests python benchmarks/particles.py --peers peers/bin/python
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from support.estimators import rms
from support.rossler import INTERVAL, ORDER, frozen_errors, rossler

from streamsde import Forecaster
from streamsde.estimators.rbsmc import Rbsmc
from streamsde.estimators.rbsmc.bank import ParticleBank
from streamsde.estimators.rbsmc.draws import Draws
from streamsde.estimators.rbsmc.priors import published_prior

PARTICLES, HIDDEN = 1000, 10
SIZES = [
    ("generic", 300, 10),
    ("generic", 1000, 10),
    ("published", 300, 10),
    ("published", 1000, 10),
    ("adaptive", 7, 24),
    ("adaptive", 8, 24),
    ("adaptive", 7, 64),
    ("adaptive", 8, 64),
    ("adaptive", 16, 64),
    ("adaptive", 32, 64),
    ("adaptive", 64, 64),
]


def bank_step(prior, points, values):
    """CPU seconds a step, and the predictions."""
    bank, predictions = ParticleBank(prior, PARTICLES, Draws(0)), []
    start = time.process_time()
    for point, value in zip(points, values, strict=True):
        bank.predict(point)
        predictions.append(bank.shares @ bank.means)
        bank.learn(value)
    return (time.process_time() - start) / len(values), predictions


def compare_steps(peers):
    x = rossler(0)[1]
    windows = sliding_window_view((x - x.mean()) / x.std(), ORDER + 1)
    points, values = np.column_stack([np.ones(len(windows)), windows[:, :-1]]), windows[:, -1]
    prior = published_prior(ORDER + 1, HIDDEN)
    results = {"streamsde": min(bank_step(prior, points, values) for _ in range(3))}
    if peers:
        walks = [[walk.start, walk.start_sd, walk.step] for walk in (prior.log_beta, prior.log_gamma)]
        problem = {"points": points.tolist(), "values": values.tolist(), "walks": walks}
        results |= json.loads(
            subprocess.check_output(
                [peers, Path(__file__).parent / "peers/particles_step.py"],
                input=json.dumps(problem | {"particles": PARTICLES, "hidden": HIDDEN}).encode(),
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
        )
    print(f"| {PARTICLES:,} particles, τ = {ORDER}, {HIDDEN} units | µs a step | Times ours | RMSE while learning |")
    print("|---|---|---|---|")
    for name, (seconds, predictions) in results.items():
        error = x.std() * rms((predictions - values)[500:])
        print(f"| {name} | {seconds * 1e6:.0f} | {seconds / results['streamsde'][0]:.1f} | {error:.2f} |")


def reading_time(model, horizon):
    """CPU seconds a reading through the engine, designs included, over eight records in a row."""
    forecaster, start = Forecaster(model, horizons=[horizon]), time.process_time()
    for seed in range(8):
        forecaster.update_many(*rossler(seed))
        forecaster.restart()
    return (time.process_time() - start) / 8000


def laser_error(model, file):
    """The one-step RMSE of readings 201 to 6,000, learned online from a cold start; the mean over four seeds."""
    times, values = np.loadtxt(file, delimiter=",", skiprows=1, max_rows=6000).T
    runs = (Forecaster(model, horizons=[1], seed=seed).update_many(times, values) for seed in range(4))
    return np.mean([rms((run.expected - values)[200:]) for run in runs])


def compare_sizes(sizes, seeds, laser):
    columns = ["Variant", "Particles", "Units", "Frozen RMSE", "Worst", "µs a reading", "With a ten-step forecast"]
    columns += ["Laser RMSE"] if laser else []
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for variant, particles, hidden in sizes:
        size = {"variant": variant, "particles": particles, "hidden": hidden}
        model = Rbsmc(**size, order=ORDER, lag=1)
        errors = [rms(frozen_errors(model, seed)) for seed in range(seeds)]
        cells = [*size.values(), f"{np.mean(errors):#.3g}", f"{max(errors):#.3g}"]
        cells += [f"{reading_time(model, steps * INTERVAL) * 1e6:.0f}" for steps in (1, 10)]
        cells += [f"{laser_error(Rbsmc(**size), laser):.2f}"] if laser else []
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has the particles package")
    parser.add_argument("--seeds", type=int, default=10, help="for error against time; 0 leaves it out")
    parser.add_argument("--variant", help="measure this variant's sizes only")
    parser.add_argument("--laser", metavar="CSV", help="the Santa Fe laser's times and values, to score that too")
    arguments = parser.parse_args()
    compare_steps(arguments.peers)
    if arguments.seeds:
        print()
        compare_sizes(
            [size for size in SIZES if arguments.variant in (None, size[0])], arguments.seeds, arguments.laser
        )
