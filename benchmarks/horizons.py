"""Scores untuned forecasts 1, 6, 24 and 60 hours ahead on long streams, as a share of a rival's figures.

python benchmarks/horizons.py DATA [--model KIND] [--moments N]

DATA holds the recordings that docs/seasonal.md lists, as CSV files with a time column `t` in seconds. Every other
column is a stream. The rival is Chronos-2 if DATA has its scores in `chronos2.json`, which are for 48 moments.
Otherwise it is the better of the last reading and the same time of day, with bands from their errors in hindsight.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from streamsde import Forecaster

HOUR, DAY = 3600.0, 86400.0
HORIZONS = HOUR * np.array([1, 6, 24, 60])
MOMENTS = 48


def streams(folder):
    for file in sorted(folder.glob("*.csv")):
        table = np.genfromtxt(file, delimiter=",", names=True, deletechars="")
        for column in table.dtype.names[1:]:
            known = np.isfinite(table[column])
            yield f"{file.stem}:{column}", table["t"][known], table[column][known]


def readings_at(t, y, times):
    """NaN where no reading lies within half an interval."""
    slack = np.median(np.diff(t)) / 2
    nearest = np.searchsorted(t, times - slack).clip(max=len(t) - 1)
    return np.where(abs(t[nearest] - times) <= slack, y[nearest], np.nan)


def moments(t, truth, count):
    """Rows from the third day on, spread by the golden ratio, and more of them early."""
    usable = np.flatnonzero((t >= t[0] + 2 * DAY) & (np.isfinite(truth).sum(axis=1) >= 3))
    places = (np.arange(1, count + 1) * (np.sqrt(5) - 1) / 2 % 1) ** 1.5
    return np.unique(usable[(places * len(usable)).astype(int)])


def figures(truth, mean, lo, hi):
    """The mean absolute error, the interval score and the coverage, at each horizon."""
    miss = np.maximum(lo - truth, 0) + np.maximum(truth - hi, 0)
    return np.mean([abs(mean - truth), hi - lo + 40 * miss, miss == 0], axis=1, where=np.isfinite(truth))


def naive_figures(t, y, truth, rows):
    last = np.tile(y[rows, None], len(HORIZONS))
    earlier = readings_at(t, y, t[rows, None] + HORIZONS - DAY * np.ceil(HORIZONS / DAY))
    found = []
    for guess in (last, np.where(np.isfinite(earlier), earlier, last)):
        below, above = np.nanquantile(truth - guess, [0.025, 0.975], axis=0)
        found.append(figures(truth, guess, guess + below, guess + above))
    return np.min(found, axis=0)[:2]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--moments", type=int, default=MOMENTS)
    arguments = parser.parse_args()
    file = arguments.data / "chronos2.json"
    chronos = json.loads(file.read_text()) if file.exists() and arguments.moments == MOMENTS else None
    print(f"| Stream | Error, as a share of {'Chronos-2' if chronos else 'the naive rival'} | Interval score |")
    print("|---|---|---|")
    table = []
    for name, t, y in streams(arguments.data):
        truth = readings_at(t, y, t[:, None] + HORIZONS)
        rows = moments(t, truth, arguments.moments)
        ahead = Forecaster(arguments.model, horizons=HORIZONS.tolist()).update_many(t, y).forecast
        found = figures(truth[rows], *np.transpose([[f.mean[rows], f.lo[rows], f.hi[rows]] for f in ahead], (1, 2, 0)))
        rival = (
            [chronos[name][key] for key in ("mae", "interval")] if chronos else naive_figures(t, y, truth[rows], rows)
        )
        found[:2] /= rival
        table.append(found)
        print(f"| {name} |", *(" ".join(f"{share:.2f}" for share in row) + " |" for row in found[:2]), flush=True)
    table = np.array(table)
    for label, logs in zip(("Error", "Interval score"), np.log(table[:, :2]).mean(axis=0), strict=True):
        print(f"{label}, geometric mean: {np.exp(logs.mean()):.3f}; at each horizon {np.exp(logs).round(2)}")
    print(f"Coverage: {table[:, 2].mean(axis=0).round(3)}")


if __name__ == "__main__":
    main()
