"""Finds a sensor that is stuck: it was noisy, and now repeats one value for longer than its noise allows.

A coarse sensor can sit within one of its steps for any length of time, and a meter or a set point can truly stop. So a
run is judged only if the readings before it jittered by more than a step.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from streamsde.arrays import Vector
from streamsde.engine.past import RECENT, Past

_SHORTEST = 20  # readings; noise of one step repeats a value so often with a chance of 1e-9
_BRIEFEST = 30.0  # seconds, since a fast sensor may be polled faster than it measures
_BEYOND = 8  # times the sensor's longest run; real runs have a far heavier tail than independent noise gives
_LATEST, _RECENT = 32, 256  # changes of value before the run; the sensor must have been noisy over both
_LEAST_VARIANCE = {_LATEST: 0.28, _RECENT: 0.4}  # of the noise, in steps; flicker between two gives 0.25 at most
_TURNS = 0.1  # of changes, which go back by two steps or more after such a change, where noise is smoothed
_ARRIVAL = 6.0  # usual changes; a greater one into the run is a switch to another state
_ENDS_OF_SCALE = 0.0, 100.0  # where a sound sensor rests: darkness, a machine that is off, saturated air
_RESTS = 8  # remembered


@dataclass(slots=True)
class StuckDetector:
    """Call `add` with each usable reading, before the past takes it."""

    value: float = math.nan
    since: float = math.nan  # the time of the run's first reading
    readings: int = 0  # in the run
    duration: float = 0.0  # of a run of more than one
    limit: float = _SHORTEST  # readings at which the run is a fault, or is first judged
    is_stuck: bool = False
    longest: int = 0  # of the earlier runs that were the signal's own
    last_fault: int = 0  # the length of the last run that was taken for a fault
    rests: list[float] = field(default_factory=list)  # values at which it was taken for stuck, and then went on

    def add(self, time: float, value: float, past: Past) -> None:
        if value != self.value:
            if self.readings >= _SHORTEST:
                self._end_long_run()
            self.value, self.since, self.readings = value, time, 1
            return
        self.readings, self.duration = self.readings + 1, time - self.since
        if self.readings == _SHORTEST:
            self.limit = self._limit_after(past.values[max(past.size - RECENT, 0) : past.size])
        self.is_stuck = self.readings >= self.limit and self.duration >= _BRIEFEST

    def _end_long_run(self) -> None:
        """One fault says nothing of the signal. A second shows that it does rest for so long."""
        self.longest = max(self.longest, min(self.readings, self.last_fault) if self.is_stuck else self.readings)
        if self.is_stuck:
            self.last_fault, self.rests = self.readings, [*self.rests[1 - _RESTS :], self.value]
        self.limit, self.is_stuck = _SHORTEST, False

    def _limit_after(self, values: Vector) -> float:
        changed = np.flatnonzero(np.diff(values))  # the last reading of each run, but for the present one
        if len(changed) < _LATEST or self.value in (*_ENDS_OF_SCALE, *self.rests) or values[-1] != self.value:
            return math.inf
        changes = np.diff(values[: changed[-1] + 2])
        sizes = np.abs(changes[changed])
        if sizes[-1] > _ARRIVAL * np.mean(sizes[-_LATEST:-1]):
            return math.inf
        steps = changes / np.min(sizes[-_RECENT:])
        for span, least in _LEAST_VARIANCE.items():
            if not _is_noisy(steps[changed[-span:][0] :], least):
                return math.inf
        runs = np.diff(changed)
        own = runs[~np.isin(values[changed[1:]], self.rests)]
        return max(_SHORTEST, _BEYOND * max(self.longest, int(own.max(initial=1))))


def _is_noisy(steps: Vector, least_variance: float) -> bool:
    """Takes changes, in units of the resolution. White noise gives successive ones a covariance of −variance."""
    clipped, moves = np.clip(steps, -3, 3), steps[steps != 0]
    turns = (moves[1:] * moves[:-1] < 0) & (np.minimum(np.abs(moves[1:]), np.abs(moves[:-1])) > 1.5)
    return bool(-np.mean(clipped[1:] * clipped[:-1]) > least_variance or np.mean(turns) > _TURNS)
