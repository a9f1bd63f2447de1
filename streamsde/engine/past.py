"""A sensor's past: its recent readings whole, and older ones ever coarser, in a bounded space."""

import math

import numpy as np
from numpy.typing import NDArray

from streamsde.arrays import Matrix, SingleVector, Vector
from streamsde.compiled import State, Struct

RECENT = 4096  # readings kept whole; a model that learns from 15,000 instead is under 2% better ten steps ahead
OLDER = 2048  # entries before those; at 1 Hz they hold a year, with the readings of a week ago as 45-minute means
_BATCH = 256  # entries freed at once, so that coarsening costs a fraction of a microsecond a reading
_CAPACITY = RECENT + OLDER + _BATCH
_FIRST_ROOM = 64
_WEEK = 7 * 86_400.0
_LONGEST_BACKLOG = 5 * _WEEK  # before the first reading; anything earlier is a clock that was not set


class Past(Struct):
    """The first `size` entries, in order of time. An older entry is the mean time, value and inputs of its readings.

    Compiled code may read it. The arrays are replaced as they grow, so keep the `Past`, and not its arrays.
    """

    size: int
    times: Vector
    values: Vector
    inputs: Matrix  # a column for each input; NaN is unknown
    counts: SingleVector  # the readings in each of the first entries; every later entry is one whole reading
    edits: int  # how often it has changed other than by a new reading at its end

    def __init__(self, inputs: int = 0) -> None:
        self.times, self.values, self.inputs = np.zeros(0), np.zeros(0), np.zeros((0, inputs))
        self.counts = np.zeros(0, np.float32)
        self.restarts: list[float] = []  # the times of readings that began a new run, with the state found afresh

    @property
    def end(self) -> float:
        """The time of the last entry; −∞ if there is none."""
        return self.times.item(self.size - 1) if self.size else -math.inf

    def entries(self) -> tuple[Vector, Vector, Matrix, Vector]:
        """Views of the times, values and inputs, and each entry's count of readings."""
        size, counts = self.size, np.ones(self.size)
        counts[: len(self.counts)] = self.counts
        return self.times[:size], self.values[:size], self.inputs[:size], counts

    def add(self, time: float, value: float, inputs: Vector) -> None:
        """Add a reading at the end."""
        if (size := self.size) == len(self.times):
            self.replace(*self.entries())
            size = self.size
        self.times[size], self.values[size], self.size = time, value, size + 1
        if len(inputs):
            self.inputs[size] = inputs

    def begin_run(self, time: float) -> None:
        """Note that a reading at `time` starts afresh.

        If that lies before the end, the past moves back by whole weeks, which keeps its daily and weekly shapes.
        """
        if time <= self.end:
            self.shift(-_WEEK * ((self.end - time) // _WEEK + 1))
        if self.size:
            self.restarts = [*self.restarts[1 - _BATCH :], time]

    def shift(self, seconds: float, after: float = -math.inf) -> None:
        """Move the entries after a time, and drop any that would then lie before it."""
        moved = self.times[: self.size] > after
        self.times[: self.size][moved] += seconds
        self.restarts = [time + seconds if time > after else time for time in self.restarts]
        self.keep(~moved | (self.times[: self.size] > after))

    def has_room(self, time: float, interval: float) -> bool:
        """Whether a reading is missing there, so that one which comes late is news."""
        times, place = self.times[: self.size], int(np.searchsorted(self.times[: self.size], time))
        if place == self.size or times[place] == time:
            return False
        if place == 0:
            return bool(0.75 * interval <= times[0] - time < _LONGEST_BACKLOG)
        readings = self.counts[place - 1 : place + 1].max(initial=1)
        return bool(times[place] - times[place - 1] >= 1.5 * readings * interval)

    def merge(self, times: Vector, values: Vector, inputs: Matrix, counts: Vector) -> None:
        """Put entries in their places."""
        added = (times, values, inputs, counts)
        columns = [np.concatenate(pair) for pair in zip(self.entries(), added, strict=True)]
        order = np.argsort(columns[0], kind="stable")
        self.replace(*(column[order] for column in columns))
        self.edits += 1

    def remove_from(self, time: float) -> int:
        """Drop the entries from a time on, and say how many there were."""
        size = self.size
        if self.end >= time:
            self.keep(self.times[:size] < time)
        return size - self.size

    def keep(self, wanted: NDArray[np.bool_]) -> None:
        self.replace(*(column[wanted] for column in self.entries()))
        self.edits += 1

    def replace(self, times: Vector, values: Vector, inputs: Matrix, counts: Vector) -> None:
        """Hold these entries instead, coarsened until they fit, with room for more."""
        if len(times) >= _CAPACITY:
            while (excess := len(times) - RECENT - OLDER) > 0:
                times, values, inputs, counts = _coarsened(times, values, inputs, counts, excess)
        self.size = size = len(times)
        room = min(max(size, _FIRST_ROOM), _CAPACITY - size)
        self.times, self.values = np.append(times, np.zeros(room)), np.append(values, np.zeros(room))
        self.inputs = np.vstack([inputs, np.zeros((room, inputs.shape[1]))])
        self.counts = counts[: np.flatnonzero(counts > 1).max(initial=-1) + 1].astype(np.float32)

    def dump(self) -> State:
        times, values, inputs, counts = self.entries()
        arrays = {"times": times, "values": values, "inputs": inputs, "counts": counts[: len(self.counts)]}
        return {name: array.copy() for name, array in arrays.items()} | {
            "restarts": list(self.restarts),
            "edits": self.edits,
        }

    def load(self, state: State) -> None:
        self.size, self.restarts, self.edits = len(state["times"]), list(state["restarts"]), state["edits"]
        self.times, self.values, self.inputs, self.counts = (
            state[name].copy() for name in ("times", "values", "inputs", "counts")
        )

    def select_inputs(self, columns: list[int | None]) -> None:
        """Rearrange the inputs. None is a new input, unknown so far."""
        known = np.column_stack([self.inputs, np.full(len(self.inputs), math.nan)])
        self.inputs = known[:, [-1 if column is None else column for column in columns]]


def _coarsened(
    times: Vector, values: Vector, inputs: Matrix, counts: Vector, excess: int
) -> tuple[Vector, Vector, Matrix, Vector]:
    """Average up to `excess` pairs of older entries: those that lie closest together for their age.

    So the resolution falls in proportion to age, and a pause is the last thing to be averaged over.
    """
    older = times[: len(times) - RECENT]
    closeness = np.diff(older) / (times[-1] - older[1:] + 1e-9)
    even, odd = closeness[0:-1:2], closeness[1::2]
    start = int(np.sort(odd)[:excess].sum() < np.sort(even)[:excess].sum())  # pairs of one parity never overlap
    candidates = closeness[start::2]
    seconds = start + 1 + 2 * np.argsort(candidates, kind="stable")[: min(excess, len(candidates) // 2)]
    firsts = np.delete(np.arange(len(times)), seconds)
    totals = np.add.reduceat(counts, firsts)
    table, share = np.column_stack([times, values, inputs]), counts[seconds] / (counts[seconds - 1] + counts[seconds])
    table[seconds - 1] += share[:, None] * (table[seconds] - table[seconds - 1])
    return table[firsts, 0], table[firsts, 1], table[firsts, 2:], totals
