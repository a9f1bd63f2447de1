"""Scores the time to a limit on runs, beside the curve fits that monitoring systems offer.

python benchmarks/crossings.py [DATA] [--seeds N] [--each]

Each run is asked at 30, 50, 70 and 90% of the way to its crossing. Its score is the geometric mean of the factor by
which the time is off, and no answer, or more than 4, counts as 4. The curve fits are told where the run starts.
DATA holds the recordings that docs/crossings.md lists. Without it, only simulated runs are scored.
"""

import argparse
from functools import cache, partial
from pathlib import Path

import numpy as np
from runs import HOUR, PROCESSES, Run, simulate

from streamsde import Forecaster

ASKED_AT, WORST = np.array([0.3, 0.5, 0.7, 0.9]), 4.0
FIRST_SEED = 100  # the method's constants were chosen on lower ones

# A first run is a file, a column, a limit and, if it does not begin the record, its start.
TUNED_FIRST = [
    ("cryostat", "pt2_plate_K", 100), ("cryostat", "pt2_plate_K", 40), ("cryostat", "pt1_plate_K", 60),
    ("cryostat", "pt2_plate_K", 250, 29.5 * HOUR), ("cryostat", "pt1_plate_K", 285, 29.5 * HOUR),
    ("runs/bluefors_warm_up", "T4K_K", 273, 24 * HOUR), ("runs/bluefors_warm_up", "T50K_K", 285, 24 * HOUR),
    ("runs/fermentation", "gravity", 1.0105), ("runs/kiln", "tc1_F", 950), ("runs/roast", "meat_F", 125),
    ("runs/growth_wells", "A1", 0.4), ("runs/growth_wells", "C5", 0.55),
    ("vacuum_pumpdown", "pressure_Torr", 0.03), ("runs/pump_downs", "run4", 0.06),
]  # fmt: skip
HELD_OUT_FIRST = [
    *(("runs/growth_wells", well, 0.4) for well in ("E2", "F3", "G4", "H5")),
    *(("runs/growth_antibiotic", f"R_R{k}_0.002", 0.3) for k in (3, 5)),
    ("runs/bluefors_warm_up", "still_K", 200, 24 * HOUR), ("runs/bluefors_warm_up", "still_K", 270, 24 * HOUR),
    ("tclab_steps", "temp1_C", 45), ("tclab_steps", "temp2_C", 35),
]  # fmt: skip

# A later run is a file, the columns that are laid end to end, and a limit.
TUNED_LATER = [
    ("runs/growth_wells", "A1 A2 A3", 0.4), ("runs/growth_wells", "D1 D2 D3 D4 D5", 0.55),
    ("runs/growth_antibiotic", "R_R3_0 R_R4_0 R_R5_0 R_R6_0", 0.42), ("runs/pump_downs", "run1 run2 run5 run3", 0.0225),
]  # fmt: skip
HELD_OUT_LATER = [
    ("runs/growth_wells", "E1 E2", 0.4), ("runs/growth_wells", "F1 F2 F3", 0.45),
    ("runs/growth_wells", "G2 G3 G4 G5", 0.5), ("runs/growth_antibiotic", "R_R3_0.002 R_R4_0.002", 0.3),
    ("runs/growth_antibiotic", "R_R4_0.002 R_R5_0.002 R_R6_0.002", 0.4),
]  # fmt: skip


@cache
def read(folder, file, column):
    table = np.genfromtxt(folder / f"{file}.csv", delimiter=",", names=True, deletechars="")
    table = table[np.isfinite(table[column])]
    return table["t"] - table["t"][0], table[column]


def first_run(folder, file, column, limit, start=0.0):
    return Run(f"{file} {column} to {limit}", *read(folder, file, column), limit, start)


def later_run(folder, file, columns, limit):
    """The logger is off between the runs for as long as one takes."""
    records = [read(folder, file, column) for column in columns.split()]
    period = 2 * max(t[-1] for t, _ in records)
    t, y = np.hstack([(t + place * period, y) for place, (t, y) in enumerate(records)])
    return Run(f"{file} {columns} to {limit}", t, y, limit, period * (len(records) - 1))


def discharges(folder, file):
    """Each one after the first, from the last reading at full charge down to 3 V."""
    t, volts = read(folder, f"runs/{file}", "voltage_V")
    flat = np.flatnonzero((volts[:-1] > 3) & (volts[1:] <= 3))[1:]
    return [Run(f"{file} to 3 V", t, volts, 3.0, t[np.flatnonzero(volts[:end] > 4.15)[-1]]) for end in flat]


def groups(folder, seeds):
    seeds = range(FIRST_SEED, FIRST_SEED + seeds)
    if folder:
        first, later = partial(first_run, folder), partial(later_run, folder)
        yield "first runs, tuned on", [first(*row) for row in TUNED_FIRST]
        yield "first runs, held out", [first(*row) for row in HELD_OUT_FIRST]
        yield "later runs, tuned on", [later(*row) for row in TUNED_LATER] + discharges(folder, "battery_35")[:3]
        yield "later runs, held out", [later(*row) for row in HELD_OUT_LATER] + discharges(folder, "battery_37")[:4]
    yield "first runs, simulated", [simulate(process, seed) for process in PROCESSES for seed in seeds]
    yield "later runs, simulated", [simulate(process, seed, 1 + seed % 3) for process in PROCESSES for seed in seeds]


def questions(run):
    """The rows at which the time is asked, the right answers, and the side of the limit."""
    first = run.t.searchsorted(run.start)
    sign = np.sign(run.limit - run.y[first])
    after = first + np.flatnonzero(sign * (run.y[first:] - run.limit) > 0)[0]
    crossing = np.interp(sign * run.limit, sign * run.y[after - 1 : after + 1], run.t[after - 1 : after + 1])
    rows = run.t.searchsorted(run.start + ASKED_AT * (crossing - run.start), "right") - 1
    return rows, crossing - run.t[rows], "above" if sign > 0 else "below"


def ours(run, rows, side):
    forecaster = Forecaster(thresholds={"limit": {side: run.limit}})
    found = forecaster.update_many(run.t[: rows[-1] + 1], run.y[: rows[-1] + 1]).thresholds["limit"]
    return found.eta[rows], found.eta_lo[rows], found.eta_hi[rows]


def curve_fit(run, row, degree, share):
    """By a polynomial through the last share of the run so far."""
    count = max(int(share * (row - run.t.searchsorted(run.start))), degree + 1)
    fit = np.polynomial.Polynomial.fit(run.t[row - count : row + 1], run.y[row - count : row + 1] - run.limit, degree)
    roots = fit.roots() - run.t[row]
    return min(roots.real[(roots.imag == 0) & (roots.real > 0)], default=np.nan)


def typical_factor(said, right):
    return np.exp(np.fmin(np.abs(np.log(np.array(said) / right)), np.log(WORST)).mean())


def report(name, runs, each):
    asked = [questions(run) for run in runs]
    right = np.array([answers for _, answers, _ in asked])
    eta, lo, hi = np.stack([ours(run, rows, side) for run, (rows, _, side) in zip(runs, asked, strict=True)], axis=1)
    fits = [
        [[curve_fit(run, row, degree, share) for row in rows] for run, (rows, _, _) in zip(runs, asked, strict=True)]
        for degree in (1, 2)
        for share in (0.1, 0.3, 1.0)
    ]
    for run, factors in zip(runs, eta / right, strict=True) if each else ():
        print(f"  {run.name:66}", *(f"{factor:5.2f}" for factor in factors))
    best_fit, held = min(typical_factor(fit, right) for fit in fits), np.mean((lo <= right) & ~(right > hi))
    width = np.median(np.fmin(hi / lo, np.inf))
    print(f"{name:24}{len(runs):5}{typical_factor(eta, right):11.2f}{best_fit:16.2f}{held:16.0%}{width:18.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--seeds", type=int, default=5, help="simulated runs of each process")
    parser.add_argument("--each", action="store_true", help="give each run's times, as shares of the right ones")
    arguments = parser.parse_args()
    print(f"{'':24} runs  streamsde  best curve fit  within bounds  eta_hi / eta_lo")
    for name, runs in groups(arguments.data, arguments.seeds):
        if runs:
            report(name, runs, arguments.each)


if __name__ == "__main__":
    main()
