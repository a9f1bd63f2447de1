"""What a `gp-drift` estimator learned, from its dump in format 1 to its posterior.

Format 1 padded the rows of its arrays with zeros, to a multiple of eight.
"""

from typing import Any

import numpy as np

from streamsde.compiled import State
from streamsde.estimators.contract import HasPosterior, Model, Setup


def posterior_from_format1(dump: State, model: Model, setup: Setup) -> State:
    """`dump` is one channel's `learner.estimator`. Of sensors that share a state, the first has it all."""
    if not dump:
        return {}
    estimator = model.build(setup)
    assert isinstance(estimator, HasPosterior)
    components = estimator.posterior()["components"]  # their order is still that of format 1
    posterior = _filter(dump.get("filter", dump), components)
    if "scales" in dump:
        return posterior | _self_tuning(dump)
    if "kept" in dump and len(dump["kept"]):
        return posterior | {"guess": _guess(dump)}
    return posterior


def _filter(filter: State, components: list[str]) -> State:
    flow, tuner, inputs = filter["flow"], filter["tuner"], filter["flow"]["inputs"]
    return {
        "components": components,
        **_gaussian(filter["belief"]),
        "fixed": [],
        "time": filter["time"],
        "weights_lag": filter["belief"]["lag"],
        "time_of_restart": filter["paused"],
        "last_interval": filter["gap"],
        "readings": filter["readings"],
        "diffusion": flow["diffusion"][: filter["belief"]["states"]],
        "noise_variances": np.array([sensor["noise"] for sensor in filter["sensors"]]),
        "noise_tuning": {"readings": tuner["count"], **_pick(tuner, "shares", "information")},
        "inputs": {
            "divided_differences": inputs["differences"],
            "points": inputs["count"],
            **_pick(inputs, "ages", "previous", "known", "complete"),
        },
    }


def _guess(dump: State) -> State:
    count, learned, run_start, attempt, strayed = dump["progress"]
    return {
        **_pick(dump, "model", "extremes"),
        "attempt": attempt,
        "latest_rows": np.roll(dump["kept"][:count], -count, axis=0),
        "readings": count,
        "readings_at_guess": learned,
        "readings_before_run": run_start,
        "left_range": strayed,
        "recent_errors": dump["errors"],
    }


def _self_tuning(dump: State) -> State:
    scales, gauges, shelf = dump["scales"], dump["gauges"], dump["shelf"]
    before_outage = {
        **_gaussian(shelf["belief"]),
        "diffusion": shelf["diffusion"],
        "noise_variance": shelf["noise"],
        "scaling": {**_pick(shelf, "centre", "width"), "input_units": shelf["units"]},
        "prior": _prior(shelf),
    }
    return {
        "scaling": {
            **_pick(scales, "centre", "width"),
            "input_origins": gauges["origins"],
            "input_units": gauges["units"],
        },
        "prior": _prior(dump["prior"]),
        "signal": {
            **_pick(scales, "low", "high", "resolution", "span"),
            **_pick(dump, "first_interval", "last_time", "last_value"),
            "mean_square_change": scales["square_change"],
            "interval": scales["cadence"]["interval"],
            "readings": scales["count"],
            "unchanged_readings": scales["unchanged"],
            "readings_without_input": gauges["missing"],
        },
        "errors": {"model": dump["error"], "naive": dump["plain_error"], "normalised": dump["volatility"]["surprise"]},
        "before_outage": before_outage if shelf["full"] else None,
    }


def _gaussian(belief: State) -> State:
    size = len(belief["covariance"])
    return {"mean": belief["mean"][:size], "covariance": belief["covariance"][:, :size].copy()}


def _prior(prior: State) -> State:
    return {"readings": prior["age"], **_pick(prior, "precisions", "relevance")}


def _pick(table: State, *keys: str) -> dict[str, Any]:
    return {key: table[key] for key in keys}
