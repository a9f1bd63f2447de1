"""Runs each model of a config on made-up readings, so that its kernels are compiled before a real one needs them."""

import math
from contextlib import suppress
from importlib.metadata import distribution
from time import perf_counter
from typing import Any

import numpy as np

from streamsde.config.file import Config
from streamsde.config.streams import StreamConfig, open_stream
from streamsde.errors import StreamsdeError, UsageError
from streamsde.settings import from_table

_READINGS = 300
_AUTO_INTERVAL = 600.0  # seconds, so that the readings span the day after which `auto` forecasts from earlier days
_SLOW = 0.02  # seconds; after three such steps in a row, going on would only keep other streams waiting


def model_key(config: StreamConfig) -> str:
    return repr((config.model, list(config.inputs), list(config.outputs)))


def built_in_streams() -> dict[str, StreamConfig]:
    """Streams that reach every kernel: each built-in model as it comes, and in each form with kernels of its own."""
    kinds = sorted(distribution("streamsde").entry_points.select(group="streamsde.models").names)
    models: dict[str, dict[str, Any]] = {kind: {"kind": kind} for kind in kinds}
    models["gp-drift with states"] = {"kind": "gp-drift", "states": {"x": {"known": "u", "terms": [{"over": ["x"]}]}}}
    stream = {"inputs": {"u": {}}, "thresholds": {"high": {"above": 1.0}}}
    return {name: from_table(stream | {"model": model}, StreamConfig) for name, model in models.items()}


def precompile(config: Config) -> dict[str, float]:
    """The seconds that a reading takes, by `model_key`. Raises `UsageError` for a stream that cannot be built."""
    streams = config.streams | ({"": StreamConfig()} if config.discovery.topics else {})
    costs = {}
    for name, stream in streams.items():
        if (key := model_key(stream)) not in costs:
            costs[key] = 0.0
            try:
                costs[key] = _seconds_per_reading(name, stream)
            except StreamsdeError as error:
                raise UsageError(f"streams.{name}: {error}".replace(f"streams.{name}: streams.", "streams.")) from error
            except Exception:  # a plugin's fault is reported by its own streams
                continue
    return costs


def _seconds_per_reading(name: str, config: StreamConfig) -> float:
    from numba.core.event import install_timer

    stream, random, steps = open_stream(name, config), np.random.default_rng(0), [0.0, 0.0]
    interval = _AUTO_INTERVAL if stream.model.kind == "auto" else 1.0
    with suppress(Exception):
        for step in range(_READINGS):
            began, compiling = perf_counter(), [0.0]
            for channel in stream.channels:
                lowest, highest = channel.options.range or (-math.inf, math.inf)
                middle = min(max(0.0, lowest + 2), highest - 2) if highest - lowest > 4 else (lowest + highest) / 2
                swing = min(1.0, (highest - lowest) / 4) * (math.sin(step / 5) + 0.05 * random.normal())
                with install_timer("numba:compiler_lock", compiling.append):
                    channel.update(step * interval, middle + swing, random.normal(size=len(stream.inputs)))
            steps.append(perf_counter() - began - sum(compiling))
            if min(steps[-3:]) > _SLOW:
                break
        for channel in stream.channels:
            channel.status(_READINGS * interval)
            if channel.learner.tracker.learns_from_past:
                channel.learner.prepare(at_any_cost=True)
        stream.load(stream.dump())
        stream.restart()
    return min(steps[-3:])
