"""What each kind of member adds to `auto`: its errors with that kind left out, as a share of those with all members.

python benchmarks/members.py DATA [--every N] [KIND ...]

DATA holds the recordings that docs/auto.md and docs/crossings.md list, and in `long/` those of docs/seasonal.md.
"""

import argparse
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import crossings
import horizons
import numpy as np
import scoreboard

from streamsde import Forecaster
from streamsde.estimators.auto.estimator import prototype
from streamsde.estimators.auto.members import catalogue
from streamsde.estimators.auto.seasonal.member import Seasonal

KINDS = [*dict.fromkeys(recipe.kind for recipe in catalogue.FAST.values()), "seasonal"]
STEPS = (10, 100)


@contextmanager
def left_out(kind):
    """The first member, which repeats the last reading, always stays."""
    with ExitStack() as changes:
        for scale in ("FAST", "SLOW"):
            first, *others = getattr(catalogue, scale).items()
            kept = dict([first, *((name, recipe) for name, recipe in others if recipe.kind != kind)])
            changes.enter_context(patch.object(catalogue, scale, kept))
        if kind == "seasonal":
            changes.enter_context(patch.object(Seasonal, "advance", lambda *_: None))
        prototype.cache_clear()
        yield


def near_errors(record):
    """The RMSE at one step and at each of `STEPS`."""
    interval, inputs = np.median(np.diff(record.t)), {f"u{i}": column for i, column in enumerate(record.u.T)}
    found = Forecaster(horizons=[steps * interval for steps in STEPS]).update_many(record.t, record.y, inputs)
    truths = [horizons.readings_at(record.t, record.y, record.t + steps * interval) for steps in STEPS]
    errors = [found.expected - record.y, *(ahead.mean - y for ahead, y in zip(found.forecast, truths, strict=True))]
    return np.sqrt(np.nanmean(np.square(errors)[:, record.warm_up :], axis=1))


def far_error(t, y):
    """The mean absolute error from the third day on, as a geometric mean over 1, 6, 24 and 60 hours ahead."""
    ahead = Forecaster(horizons=horizons.HORIZONS.tolist()).update_many(t, y).forecast
    errors = np.transpose([each.mean for each in ahead]) - horizons.readings_at(t, y, t[:, None] + horizons.HORIZONS)
    return geometric_mean(np.nanmean(np.abs(errors[t >= t[0] + 2 * horizons.DAY]), axis=0))


def time_error(run):
    """The typical factor by which the time to the limit is off."""
    rows, right, side = crossings.questions(run)
    return crossings.typical_factor(crossings.ours(run, rows, side)[0], right)


def geometric_mean(figures):
    return np.exp(np.mean(np.log(figures), axis=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--every", type=int, default=1, help="use only every Nth of the long streams and the runs")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.kinds) - set(KINDS):
        parser.error(f"no member is of the kind {', '.join(unknown)}")
    records = [scoreboard.read(arguments.data, stream) for stream in scoreboard.STREAMS]
    long = list(horizons.streams(arguments.data / "long"))[:: arguments.every]
    runs = [run for _, group in crossings.groups(arguments.data, seeds=1) for run in group][:: arguments.every]

    def errors(kind):
        with left_out(kind):
            near = np.array([near_errors(record) for record in records])
            return near, np.array([far_error(t, y) for _, t, y in long]), np.array([time_error(run) for run in runs])

    print(f"{len(records)} streams, {len(long)} long streams and {len(runs)} runs\n")
    print("| Without | 1 step | 10 steps | 100 steps | 1 to 60 hours | Time to a limit | Loses most on |")
    print("|---|--:|--:|--:|--:|--:|---|")
    whole = errors(None)
    for kind in arguments.kinds or KINDS:
        near, far, times = (part / reference for part, reference in zip(errors(kind), whole, strict=True))
        means = (f"{x:.3f} |" for x in (*geometric_mean(near), geometric_mean(far), geometric_mean(times)))
        worst = scoreboard.STREAMS[near.max(axis=1).argmax()].split()[0]
        print(f"| {kind} |", *means, f"{worst}, {near.max():.1f} times |", flush=True)


if __name__ == "__main__":
    main()
