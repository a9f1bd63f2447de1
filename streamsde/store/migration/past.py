"""A sensor's past, which format 1 did not store, from the journal and from the histories that `auto` kept."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from streamsde.arrays import Matrix
from streamsde.compiled import State
from streamsde.engine.admission import Admission
from streamsde.engine.past import Past
from streamsde.store.entries import Command, Entry, Readings, Repeat

_DAY = 86_400.0
_RATIO = 4  # of one of `auto`'s time scales to the next
_VALUE, _SINE, _COSINE, _INPUTS = range(4)  # the rows of a history's series; two give the time of day


def past_from_format1(
    auto: State | None, journal: Sequence[Entry], output: str, inputs: Sequence[str], timeline: State
) -> Past:
    """The finest source is used for as far back as it reaches."""
    sources = list(_histories(auto)) if auto else []
    if not (sources and any(type(entry) is Repeat for entry in journal)):  # the histories hold those repeats
        sources.insert(0, _journalled(journal, output, inputs))
    table = np.zeros((0, 3 + len(inputs)))  # time, count, value, inputs
    for source in sources:
        if len(source) and len(table):
            half_step = np.median(np.diff(source[:, 0])) / 2 if len(source) > 1 else 0.0
            source = source[source[:, 0] + half_step < table[0, 0]]
        table = np.vstack([source, table])
    if timeline["clock"] > -math.inf:
        last = [timeline["clock"], 1.0, timeline["value"], *[math.nan] * len(inputs)]
        table = table if len(table) else np.array([last])
        table[:, 0] = np.minimum(table[:, 0], timeline["clock"])
    past = Past(len(inputs))
    past.replace(table[:, 0], table[:, 2], table[:, 3:], table[:, 1])
    return past


def _journalled(journal: Sequence[Entry], output: str, inputs: Sequence[str]) -> Matrix:
    rows: list[list[float]] = []
    admission = Admission()
    for entry in journal:
        if type(entry) is Command and entry.word == "reset":
            rows, admission = [], Admission()
        elif type(entry) is Readings and entry.output == output and not entry.ignored:
            columns = [(entry.inputs or {}).get(name) for name in inputs]
            for place, (time, value) in enumerate(entry.readings):
                if admission.admit(time, value, entry.arrival) in ("", "set_back", "set_forward"):
                    while rows and rows[-1][0] > time:
                        rows.pop()
                    rows.append([time, 1.0, value, *(column[place] if column else math.nan for column in columns)])
    return np.array(rows).reshape(-1, 3 + len(inputs))


def _histories(auto: State) -> Iterator[Matrix]:
    """Each time scale's steps, the fastest first.

    A step's date was not stored. It follows from its time of day, and from the next step's lying about one step later.
    """
    grid = auto["ladder"]["grid"]
    for power, scale in enumerate(auto["ladder"]["scales"]):
        history, stride = scale["history"], _RATIO**power
        series, step = history["series"][:, : history["now"] + 1], stride * grid["interval"]
        if not series.shape[1]:
            continue
        of_day = np.arctan2(series[_SINE], series[_COSINE]) * _DAY / math.tau
        newest = grid["time"] - (grid["count"] % stride + (stride - 1) / 2) * grid["interval"]
        newest += math.remainder(of_day[-1] - newest, _DAY)
        gaps = np.diff(of_day) % _DAY
        gaps += _DAY * np.maximum(np.rint((step - gaps) / _DAY), 0)
        times = newest - np.append(np.cumsum(gaps[::-1])[::-1], 0.0)
        values = np.exp(series[_VALUE]) if auto["domain"]["logarithmic"] else series[_VALUE]
        inputs = np.where(history["known"][: len(times)] > 0, series[_INPUTS:], math.nan)
        yield np.column_stack([times, np.full(len(times), stride), values, inputs.T])
