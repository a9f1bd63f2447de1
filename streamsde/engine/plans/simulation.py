"""Scores a model as a simulator: it sees a record's first readings, and then only the inputs."""

import math
from typing import NamedTuple

import numpy as np

from streamsde.arrays import Vector
from streamsde.engine.input_plans import Plan
from streamsde.engine.messages import Accuracy
from streamsde.engine.plans.planner import Outlook, Planner
from streamsde.engine.stream import Stream
from streamsde.errors import UsageError
from streamsde.estimators.plans import SIMULATION_START
from streamsde.record import Record


class Simulated(NamedTuple):
    outlook: Outlook
    values: Vector  # the readings at its times
    accuracy: Accuracy


def simulate(stream: Stream, record: Record, after: int | None = None) -> list[Simulated]:
    """Each sensor's forecasts of the rows from `after` on.

    The stream is restarted and frozen. Rows whose time is missing or out of order are left out.
    """
    if not all(channel.learner.known for channel in stream.channels):
        raise UsageError("a simulation needs a model that has learned; fit one first, and start from it")
    rows = np.flatnonzero(np.isfinite(record.time) & (record.time >= np.fmax.accumulate(record.time)))
    after = SIMULATION_START if after is None else after
    if not 0 < after < len(rows):
        raise UsageError(f"a simulation starts after {after} rows, which must be from 1 to {len(rows) - 1} here")
    stream.restart()
    stream.freeze()
    for row in rows[:after].tolist():
        for channel, value in zip(stream.channels, record.values[row].tolist(), strict=True):
            channel.update(record.time.item(row), value, record.inputs[row])
    times, results = record.time[rows[after:]], []
    for channel, values in zip(stream.channels, record.values[rows[after:]].T, strict=True):
        outlook = Planner(channel).forecast(times, Plan(times, record.inputs[rows[after:]]))
        lowest, highest = channel.options.range or (-math.inf, math.inf)
        scored = np.isfinite(values) & (lowest <= values) & (values <= highest)
        errors, naive = (values - outlook.mean)[scored], values[scored] - channel.past.values[channel.past.size - 1]
        hits = np.sum((outlook.lo <= values) & (values <= outlook.hi))
        sums = map(float, (len(errors), hits, np.abs(errors).sum(), errors @ errors, naive @ naive))
        results.append(Simulated(outlook, values, Accuracy.from_sums(times.item(-1) - channel.time, *sums)))
    return results
