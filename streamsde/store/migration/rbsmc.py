"""What an `rbsmc` estimator learned, from its dump in format 1 to its posterior.

Format 1 kept its history as readings at their own times, and only the newest few steps on a grid.
"""

import math

import numpy as np

from streamsde.arrays import Matrix
from streamsde.compiled import State
from streamsde.estimators.contract import Model, Setup

_LONGEST_FILL = 8  # steps


def posterior_from_format1(dump: State, model: Model | None = None, setup: Setup | None = None) -> State:
    """`dump` is one channel's `learner.estimator`."""
    line, embedding, domain, bank = dump["line"], *(dump["network"][part] for part in ("embedding", "domain", "bank"))
    interval = line["interval"]
    return {
        "shape": dump["shape"],
        "embedding": {name: embedding[name] for name in ("taps", "centres", "gains")},
        "output": {"is_change": embedding["on_change"], "centre": embedding["centres"][0], "unit": embedding["unit"]},
        "extent": {
            **{name: domain[name] for name in ("ranges", "largest_change", "linear_variance")},
            "steps": domain["readings"],
            "linear_weights": domain["linear"],
        },
        "particles": {
            "input_weights": bank["layers"],
            "output_weights": bank["weights"],
            "output_covariances": bank["covariances"],
            "log_beta": bank["log_precisions"][:, 0].copy(),
            "log_gamma": bank["log_precisions"][:, 1].copy(),
            "importance_weights": bank["shares"],
            "log_importance_weights": bank["log_shares"],
            "islands": 1,
            "ess": bank["ess"],
            "log_evidence": bank["log_evidence"],
        },
        "prior": {
            "output_variances": bank["variances"],
            "input_walk": bank["layer_walk"],
            "output_walk": bank["walk"],
            "precision_walks": bank["precision_walks"],
            "tail": bank["tail"],
        },
        "random_state": bank["draws"]["state"],
        "history": _history(dump["history"], line),
        "grid": {
            "interval": interval if interval > 0 else 1.0,
            "learned_interval": interval,
            "time": line["time"],
            "reading_time": line["reading_time"],
            "irregularity": 0.0,
            "gaps": line["cadence"]["count"],
        },
        "schedule": {"readings": dump["age"], "next_design": dump["design_age"], "excesses": dump["strays"]},
        "gap_share": min(line["usual_doubt"], 1.0),
        "present": {"level": dump["level"], "kept": dump["kept"], "offset": 0.0} if line["count"] else None,
    }


def _history(history: State, line: State) -> State:
    """The history's readings on a grid, ending with the steps that the line held."""
    steps = _on_grid(history, line["interval"])
    held = int(np.isfinite(line["doubt"][0]).sum()) if line["count"] else 0
    newest = np.where(np.isfinite(line["doubt"]), line["past"], math.nan)[:, :held].T[::-1]
    last = history["times"][(history["count"] - 1) % len(history["times"])]
    if not (history["count"] and last == line["time"] and len(steps) >= held):  # it was frozen, or has restarted
        steps = np.vstack([steps, np.zeros((held, steps.shape[1]))])
        steps[len(steps) - held :, 1] = np.arange(held) > 0
    steps[len(steps) - held :, 2:] = newest
    return {
        "steps": steps[:, 2:].copy(),
        "targets": steps[:, 0].astype(np.int64),
        "continues": steps[:, 1].astype(np.int64),
        "last_known_inputs": line["past"][1:, 0].copy(),
    }


def _on_grid(history: State, interval: float) -> Matrix:
    """A row for each step: whether it is a target, whether it continues a run, its value and its inputs."""
    capacity = len(history["times"])
    rows: list[list[float]] = []
    last_time, last_real = math.nan, False
    for place in np.arange(max(history["count"] - capacity, 0), history["count"]) % capacity:
        time, value, real = history["times"][place], history["values"][place], history["doubts"][place] == 0
        steps = np.rint((time - last_time) / interval)
        if steps == 0:
            continue
        continues = bool(1 <= steps <= _LONGEST_FILL)
        if continues:
            before, inputs = rows[-1][2], rows[-1][3:]
            rows += [[0, 1, before + (value - before) * k / steps, *inputs] for k in range(1, int(steps))]
        if not math.isnan(time):
            rows.append([steps == 1 and real and last_real, continues, value, *history["inputs"][place]])
        last_time, last_real = time, real
    return np.array(rows, float).reshape(-1, 3 + history["inputs"].shape[1])
