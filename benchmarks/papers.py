"""One-step and simulation errors of the GP-drift examples, through `streamsde fit` and `streamsde replay`.

Usage: python benchmarks/papers.py DATA_FOLDER

Each record is a CSV file with a time, an input and an output, named as in its example. None is part of this project,
and they come from nonlinearbenchmark.org unless another source is given.

- tanks_train.csv, tanks_test.csv: the Cascaded Tanks benchmark of Schoukens, Mattsson, Wigren and Noël (2016), with
  1,024 samples each, 4 s apart.
- boucwen_multisine.csv, boucwen_sinesweep.csv: the noise-free test signals of the Bouc-Wen benchmark of Noël and
  Schoukens (2016), at 750 Hz.
- boucwen_train.csv: 40,960 samples from that benchmark's simulator with noise of about 0.7e-5 m, by Forgione and Piga.
  It is `examples/BW/data/Test signals/train.h5` in the repository forgi86/dynonet. A model trained on it expects that
  noise in the tests too, and so trusts each reading less and has wide bands.
- boucwen_train_clean.csv: a noise-free Runge-Kutta simulation of the benchmark's equations. It is one settled period
  of 4,096 samples under a random-phase multisine of 5 to 150 Hz and 50 N rms.
- silverbox.csv: samples 40,650 to 60,649 of the Silverbox benchmark of Wigren and Schoukens (2013), from its multisine
  part. Its second half does not extrapolate beyond its first.
- emps.csv: the estimation record of the EMPS benchmark of Janot, Gautier and Brunot (2019), with 24,841 samples at
  1 kHz. It repeats one movement.

The one-step errors leave out the first 50 Bouc-Wen samples, while the state is found, and the first tank sample, which
has no prediction. ARX has the order that does best on each test record, and leaves out at least so many samples.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import numpy as np

from streamsde import Forecaster

EXAMPLES = Path(__file__).parents[1] / "examples"
BOUC_WEN = ("boucwen_multisine", "boucwen_sinesweep")
EXPERIMENTS = [  # examples, training record, test records, samples left out
    (("boucwen", "boucwen-paper"), "boucwen_train_clean", BOUC_WEN, 50),
    (("boucwen", "boucwen-paper"), "boucwen_train", BOUC_WEN, 50),
    (("tanks", "tanks-paper"), "tanks_train", ("tanks_test",), 1),
]
SIMULATIONS = [  # example, training record, test record; without one, the record is cut in half
    ("tanks", "tanks_train", "tanks_test"),
    ("boucwen", "boucwen_train", "boucwen_multisine"),
    ("silverbox", "silverbox", None),
    ("emps", "emps", None),
]
ORDERS = range(1, 21)


def streamsde(*arguments):
    """Run a command, and give the CPU seconds that it took."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-m", "streamsde", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def gp_drift(example, train, tests, skip):
    with tempfile.TemporaryDirectory() as folder:
        config, model, out = ("-c", EXAMPLES / f"{example}.toml"), Path(folder, "fitted.model"), Path(folder, "out")
        seconds = streamsde("fit", train, *config, "--out", model)
        for test in tests:
            streamsde("replay", test, *config, "--from", model, "--out", out)
            messages = [json.loads(line) for line in out.read_text().splitlines()[skip:]]
            error = rms([each["value"] - each["expected"] for each in messages])
            coverage = np.mean([each["expected_lo"] <= each["value"] <= each["expected_hi"] for each in messages])
            yield f"`{example}.toml`", test, error, f"{coverage:.1%}", skip, f"{seconds:.1f}"


def simulation(example, train, test):
    with tempfile.TemporaryDirectory() as folder:
        config, model, out = ("-c", EXAMPLES / f"{example}.toml"), Path(folder, "fitted.model"), Path(folder, "out")
        if test is None:
            header, *rows = train.read_text().splitlines(keepends=True)
            train, test = Path(folder, "first.csv"), Path(folder, "second.csv")
            train.write_text("".join([header, *rows[: len(rows) // 2]]))
            test.write_text("".join([header, *rows[len(rows) // 2 :]]))
        streamsde("fit", train, *config, "--out", model)
        streamsde("replay", test, *config, "--from", model, "--simulate", "--out", out)
        rows = [json.loads(line) for line in out.read_text().splitlines()]
    values, means, lows, highs = (np.array([row[key] for row in rows]) for key in ("value", "mean", "lo", "hi"))
    return f"{rms(values - means):.3g} | {values.std():.3g} | {np.mean((lows <= values) & (values <= highs)):.1%}"


def warm_fit(example, train):
    """The CPU seconds of a fit in a process that has loaded its code."""
    (stream,) = tomllib.loads((EXAMPLES / f"{example}.toml").read_text())["streams"].values()
    times, inputs, values = np.loadtxt(train, delimiter=",", skiprows=1).T
    Forecaster(stream["model"]).fit(times[:100], values[:100], {"u": inputs[:100]})
    start = time.process_time()
    Forecaster(stream["model"]).fit(times, values, {"u": inputs})
    return time.process_time() - start


def regressors(path, order):
    """Each reading, and what ARX predicts it from: past readings, the inputs up to its time, and a constant."""
    _, u, y = np.loadtxt(path, delimiter=",", skiprows=1).T
    past_y, past_u = (np.lib.stride_tricks.sliding_window_view(column, order + 1) for column in (y, u))
    return np.column_stack([past_y[:, :-1], past_u, np.ones(len(past_y))]), y[order:]


def arx(train, tests, skip):
    """Least squares, at the order that does best on each test record, which favours it."""
    weights = {order: np.linalg.lstsq(*regressors(train, order))[0] for order in ORDERS}
    for test in tests:
        errors = {}
        for order in ORDERS:
            rows, targets = regressors(test, order)
            errors[order] = rms((rows @ weights[order] - targets)[max(skip - order, 0) :])
        best = min(errors, key=errors.get)
        yield f"ARX({best})", test, errors[best], "", max(skip, best), ""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of the records")
    data = parser.parse_args().data
    print("| Trained on | Model | Test record | RMSE | In the 95% band | Samples left out | Fit, CPU s |")
    print("|---|---|---|---|---|---|---|")
    for examples, trained_on, names, skip in EXPERIMENTS:
        train, tests = data / f"{trained_on}.csv", [data / f"{name}.csv" for name in names]
        for rows in (*(gp_drift(example, train, tests, skip) for example in examples), arx(train, tests, skip)):
            for model, test, error, *rest in rows:
                print(
                    f"| {trained_on} | {model} | {test.stem} | {error:.3g} | {' | '.join(map(str, rest))} |", flush=True
                )
    print("\n| Model | Simulation RMSE | Sd of the readings | In the 95% band |\n|---|---|---|---|")
    for example, train, test in SIMULATIONS:
        scores = simulation(example, data / f"{train}.csv", test and data / f"{test}.csv")
        print(f"| `{example}.toml` | {scores} |", flush=True)
    print(f"\nA warm fit of `boucwen.toml`: {warm_fit('boucwen', data / 'boucwen_train_clean.csv'):.1f} CPU s")


if __name__ == "__main__":
    main()
