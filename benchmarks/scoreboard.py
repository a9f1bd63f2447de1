"""Scores a model, with no tuning, on real streams, as a share of the best baseline for each stream and figure.

python benchmarks/scoreboard.py DATA [--model KIND] [--others]

DATA holds the recordings that docs/auto.md lists, as CSV files with a time column `t`.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from river.time_series import SNARIMAX

from streamsde import Forecaster

AHEAD, ROWS, LEVEL = 10, 6000, 0.95
HEATERS = "heater1_percent heater2_percent"
STREAMS = [  # file, output, inputs
    "tanks_test y u", "emps position_m force_N", "actuator pressure valve", "drives speed voltage",
    "two_tanks lower_level pump_V", "ballbeam ball_position beam_angle", "dryer air_temperature_V heater_V",
    "flutter response excitation", "gas_furnace co2_percent gas_rate", "laser intensity",
    f"tclab_steps temp1_C {HEATERS}", f"tclab_random temp1_C {HEATERS}", "occupancy temperature_C occupied light_lux",
    "armadillo indoor_C outdoor_C heating_W solar_W_m2", "machine_temperature temperature",
    "ambient_temperature temperature", "ecg mlii_mV", "silverbox y_V u_V", "robot_arm acceleration torque",
    "tide level_m", "cryostat pt2_plate_K", "lab_room temperature_C", "vacuum_pumpdown pressure_Torr",
    "co2_on_change co2_ppm",
]  # fmt: skip
OTHERS = [
    "tanks_train y u", "two_tanks upper_level pump_V", f"tclab_steps temp2_C {HEATERS}",
    f"tclab_random temp2_C {HEATERS}", "occupancy co2_ppm occupied", "occupancy humidity_percent", "ecg v5_mV",
    "exchanger outlet_temperature_C flow_rate", "cryostat pt1_plate_K", "lab_room humidity_percent",
    "lab_room pressure_hPa", "boucwen_train y u", "boucwen_multisine y u", "rossler_train x", "armadillo outdoor_C",
]  # fmt: skip


class Record(NamedTuple):
    t: np.ndarray
    y: np.ndarray
    u: np.ndarray

    @property
    def horizon(self):
        return AHEAD * np.median(np.diff(self.t))

    @property
    def warm_up(self):
        return min(200, len(self.t) // 5)

    def targets(self, far):
        """For each row, the next one or the one a horizon later; −1 where there is none."""
        if not far:
            return np.r_[1 : len(self.t), -1]
        slack = self.horizon / AHEAD / 2
        nearest = np.searchsorted(self.t, self.t + self.horizon - slack).clip(max=len(self.t) - 1)
        return np.where(abs(self.t[nearest] - self.t - self.horizon) <= slack, nearest, -1)

    def arrivals(self, far):
        """For each row, the rows whose target it is."""
        rows = [[] for _ in range(len(self.t) + 1)]
        for row, target in enumerate(self.targets(far)):
            rows[target].append(row)
        return rows[:-1]


def read(folder, stream):
    file, *columns = stream.split()
    table = np.genfromtxt(folder / f"{file}.csv", delimiter=",", names=True)
    table = np.column_stack([table[name] for name in ("t", *columns)])
    table = table[np.isfinite(table).all(axis=1)][:ROWS]
    return Record(table[:, 0], table[:, 1], table[:, 2:])


def figures(record, bands):
    """RMSE, interval score and coverage, each near and far, of bands (mean, lo, hi) indexed by the row of issue."""
    found = []
    for far, band in enumerate(bands):
        targets = record.targets(far)
        rows = np.flatnonzero(targets >= 0)
        rows = rows[rows >= record.warm_up - (not far)]
        truth, (mean, lo, hi) = record.y[targets[rows]], np.array(band)[:, rows]
        miss = np.maximum(lo - truth, truth - hi).clip(0)
        found.append(
            [np.mean((truth - mean) ** 2) ** 0.5, np.mean(hi - lo + 2 * miss / (1 - LEVEL)), np.mean(miss == 0)]
        )
    return np.array(found).T.ravel()


def ours(record, kind):
    inputs = {f"u{i}": column for i, column in enumerate(record.u.T)}
    found = Forecaster(kind, horizons=[record.horizon]).update_many(record.t, record.y, inputs)
    near = np.roll([found.expected, found.expected_lo, found.expected_hi], -1, axis=1)
    return near, (found.forecast[0].mean, found.forecast[0].lo, found.forecast[0].hi)


def arx(record, order, memory):
    """Recursive least squares on the change, for each lead directly."""
    rows = np.arange(len(record.t))
    lags = np.maximum(rows[:, None] - np.arange(order), 0)
    past = np.column_stack([np.ones(len(rows)), record.y[lags], record.u[lags].reshape(len(rows), -1)])
    for far, features in enumerate([np.column_stack([past, np.roll(record.u, -1, axis=0)]), past]):
        size, targets, means, seen = features.shape[1], record.targets(far), record.y.copy(), 0
        changes = record.y[targets] - record.y
        ridge, sums = 1e-4 * changes[targets >= 0].var() * np.eye(size), np.zeros((size, size + 1))
        for now, due in enumerate(record.arrivals(far)):
            for row in due:
                sums, seen = memory * sums + np.outer(features[row], np.append(features[row], changes[row])), seen + 1
            if seen > 2 * size:
                means[now] += features[now] @ np.linalg.solve(sums[:, :-1] + ridge, sums[:, -1])
        yield means


def snarimax(record, p, d, q):
    model, near, far = SNARIMAX(p=p, d=d, q=q), record.y.copy(), record.y.copy()
    for now, (value, levels) in enumerate(zip(record.y.tolist(), record.u.tolist(), strict=True)):
        inputs = {f"u{i}": level for i, level in enumerate(levels)}
        if now > p + d:
            near[now - 1] = model.forecast(1, [inputs])[0]
        model.learn_one(value, inputs)
        if now > p + d:
            far[now] = model.forecast(AHEAD, [inputs] * AHEAD)[-1]
    return near, far


BASELINES = [
    lambda record: (record.y, record.y),
    *(partial(arx, order=order, memory=memory) for order in (2, 8, 24) for memory in (0.995, 1)),
    *(partial(snarimax, p=p, d=d, q=q) for p, d, q in ((2, 1, 1), (8, 0, 0), (8, 1, 2))),
]


def banded(record, means, far):
    """A Gaussian band on the running mean of the squared errors, less those of the start."""
    squares, weight, half = 0.0, 0.0, np.zeros(len(means))
    for now, due in enumerate(record.arrivals(far)):
        for row in due * (now >= record.warm_up - 15):
            squares, weight = 0.98 * squares + (record.y[now] - means[row]) ** 2, 0.98 * weight + 1
        half[now] = 1.96 * (squares / max(weight, 1)) ** 0.5
    return means, means - half, means + half


def best_baseline(record):
    """The baselines are standardised by the whole record, which no live user could do."""
    y, u = ((x - x.mean(axis=0)) / x.std(axis=0).clip(1e-300) for x in (record.y, record.u))
    scaled = Record(record.t, y, u)
    rows = [figures(scaled, [banded(scaled, m, far) for far, m in enumerate(run(scaled))]) for run in BASELINES]
    return np.r_[np.nanmin(rows, axis=0)[:4] * record.y.std(), 1, 1]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--others", action="store_true", help="score the second set of streams")
    arguments = parser.parse_args()

    print("| Stream | RMSE, 1 step | RMSE, 10 | Interval, 1 | Interval, 10 | Coverage, 1 | Coverage, 10 |")
    print("|---" * 7 + "|")
    rows = []
    for stream in OTHERS if arguments.others else STREAMS:
        record = read(arguments.data, stream)
        rows.append(figures(record, ours(record, arguments.model)) / best_baseline(record))
        print("|", " | ".join([":".join(stream.split()[:2]), *(f"{x:.2f}" for x in rows[-1])]), "|", flush=True)
    print("| **Geometric mean** |", " | ".join(f"**{x:.3f}**" for x in np.exp(np.log(rows).mean(axis=0))), "|")


if __name__ == "__main__":
    main()
