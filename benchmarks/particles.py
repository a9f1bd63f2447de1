"""The particle bank's step beside its peers', and error against time.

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
    ("adaptive", 4, 24),
    ("adaptive", 8, 40),
    ("adaptive", 16, 64),
    ("adaptive", 16, 96),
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


def compare_sizes(seeds):
    print("| Variant | Particles | Units | Frozen RMSE | Worst | µs a reading | With a ten-step forecast |")
    print("|---|---|---|---|---|---|---|")
    for variant, particles, hidden in SIZES:
        model = Rbsmc(variant=variant, particles=particles, hidden=hidden, order=ORDER, lag=1)
        errors = [rms(frozen_errors(model, seed)) for seed in range(seeds)]
        short, long = (reading_time(model, steps * INTERVAL) * 1e6 for steps in (1, 10))
        scores = f"{np.mean(errors):#.3g} | {max(errors):#.3g}"
        print(f"| {variant} | {particles} | {hidden} | {scores} | {short:.0f} | {long:.0f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has the particles package")
    parser.add_argument("--seeds", type=int, default=10, help="for error against time; 0 leaves it out")
    arguments = parser.parse_args()
    compare_steps(arguments.peers)
    if arguments.seeds:
        print()
        compare_sizes(arguments.seeds)
