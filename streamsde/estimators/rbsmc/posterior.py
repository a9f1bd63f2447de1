"""What an `rbsmc` estimator has learned, in the method's own terms. These names are stored, and must not change."""

import numpy as np

from streamsde.compiled import State
from streamsde.estimators.core.delay import FIRST_INPUT, DelayLine
from streamsde.estimators.core.grid import RATE_PATIENCE, Grid
from streamsde.estimators.rbsmc.bank import BETA, GAMMA
from streamsde.estimators.rbsmc.design import Architecture, Shape
from streamsde.estimators.rbsmc.network import Network

# For each part of a network: the stored names, and the fields that hold them today.
_NETWORK = {
    "embedding": ("embedding", {"taps": "taps", "centres": "centres", "gains": "gains"}),
    "output": ("output", {"is_change": "is_change", "centre": "centre", "unit": "unit"}),
    "extent": (
        "extent",
        {
            "ranges": "ranges",
            "largest_change": "largest_change",
            "steps": "steps",
            "linear_weights": "linear",
            "linear_variance": "linear_variance",
        },
    ),
    "particles": (
        "bank",
        {
            "input_weights": "layers",
            "output_weights": "weights",
            "output_covariances": "covariances",
            "importance_weights": "shares",
            "log_importance_weights": "log_shares",
            "islands": "islands",
            "ess": "ess",
            "log_evidence": "log_evidence",
        },
    ),
    "prior": (
        "bank",
        {
            "output_variances": "variances",
            "input_walk": "layer_walk",
            "output_walk": "walk",
            "precision_walks": "precision_walks",
            "tail": "tail",
        },
    ),
}
_GRID = ("interval", "learned_interval", "time", "reading_time", "irregularity")


def of_network(network: Network) -> State:
    dump = network.dump()
    saved = {
        group: {name: dump[part][field] for name, field in names.items()} for group, (part, names) in _NETWORK.items()
    }
    precisions = network.bank.log_precisions
    saved["particles"] |= {"log_beta": precisions[:, BETA].copy(), "log_gamma": precisions[:, GAMMA].copy()}
    return saved | {"shape": network.shape._asdict(), "random_state": network.bank.draws.state}


def network_from(saved: State, architecture: Architecture) -> Network:
    embedding, particles = saved["embedding"], saved["particles"]
    network = Network.blank(architecture, len(embedding["centres"]), taps=embedding["taps"])
    dump = network.dump()
    for group, (part, names) in _NETWORK.items():
        dump[part] |= {field: saved[group][name] for name, field in names.items()}
    dump["bank"]["log_precisions"] = np.column_stack([particles["log_beta"], particles["log_gamma"]])
    network.load(dump)  # which checks every shape
    network.shape, network.bank.draws.state = Shape(**saved["shape"]), saved["random_state"]
    return network


def of_line(line: DelayLine) -> State:
    """The steps, oldest first: a row of the value and the inputs for each, and which are targets or begin a run."""
    held = slice(line.now + 1)
    return {
        "steps": line.series[:, held].T.copy(),
        "targets": (line.weights[held] > 0).astype(np.int64),
        "continues": (line.ages[held] > 0).astype(np.int64),
        "last_known_inputs": line.latest[FIRST_INPUT:].copy(),
    }


def fill_line(line: DelayLine, saved: State) -> None:
    if saved["steps"].shape[1] != len(line.series):
        raise ValueError("the history was saved with other inputs")
    for step, target, continues in zip(saved["steps"], saved["targets"], saved["continues"], strict=True):
        line.add(step[0], np.array(step[FIRST_INPUT:]), float(target), bool(continues))
    line.latest[FIRST_INPUT:] = saved["last_known_inputs"]


def of_grid(grid: Grid) -> State:
    return {name: getattr(grid, name) for name in _GRID} | {"gaps": grid.cadence.count}


def fill_grid(grid: Grid, saved: State) -> None:
    for name in _GRID:
        setattr(grid, name, saved[name])
    for _ in range(min(saved["gaps"], RATE_PATIENCE)):
        grid.cadence.add(saved["interval"])
