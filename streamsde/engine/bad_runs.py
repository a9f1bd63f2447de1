"""Runs of bad values: a sensor leaps away, to an error code or to nonsense, and later leaps back."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from streamsde.engine.admission import ERROR_CODES
from streamsde.engine.past import RECENT, Past

_CONTEXT = 512  # readings that tell how the sensor usually moves
_SLOPE = 40  # readings that tell where it was heading
_FAR = 12.0  # usual changes; a lesser leap may be the signal's own
_WILD = 40.0  # usual changes, for a run whose values vary
_CHANCE = 1e-3  # so unlikely a run of equal readings is no chance
_NEAR = 0.15  # of the leap; so close to its course, the signal is back
_LONGEST = 600  # readings; a run of varying values that lasts longer is the signal's new level
_HABIT = 2  # earlier runs to one level, after which it is one of the signal's own
_HABIT_SHARE = 0.02  # of the time that runs of a constant must also take, since glitches recur too
_LEVELS = 8  # remembered


@dataclass(slots=True)
class Run:
    start: float  # the time of its first reading
    value: float  # of its first reading
    level: float  # of the signal just before
    rate: float
    repeat_chance: float  # that one of this sensor's readings equals the last
    wild: bool  # far outside all recent readings
    last: float
    readings: int = 1
    constant: bool = True

    @property
    def is_fault(self) -> bool:
        """Whether the sensor has sat on one exact value for longer than a living one would."""
        if not self.constant or self.readings < 2:
            return False
        if self.value in ERROR_CODES:
            return self.repeat_chance < 0.98 or not 0 < self.value < 1000  # else it may be a set point
        return self.repeat_chance < 0.9 and (self.value == 0 or self.repeat_chance ** (self.readings - 1) < _CHANCE)

    @property
    def is_error_code(self) -> bool:
        """Whether the last reading is known, or likely, to say nothing of the signal."""
        return (self.last == 0 or self.last in ERROR_CODES) and (self.readings == 1 or self.is_fault)


@dataclass(slots=True)
class Level:
    """A value that earlier runs went to."""

    value: float
    since: float
    runs: int = 0
    seconds: float = 0.0


@dataclass(slots=True)
class BadRuns:
    """Call `begin` with a distrusted reading, and `follow` with each later one while `run` is set."""

    run: Run | None = None
    levels: list[Level] = field(default_factory=list)

    def begin(self, time: float, value: float, past: Past) -> None:
        times, values = (column[max(past.size - RECENT, 0) : past.size] for column in (past.times, past.values))
        if len(values) < 4:
            return
        changes, leap = np.diff(values[-_CONTEXT:]), abs(value - values.item(-1))
        usual = float(np.mean(np.abs(changes)))
        familiar = value not in ERROR_CODES and (np.sum(values == value) >= 3 or self._is_habit(time, value, leap))
        if familiar or leap < _FAR * usual:
            return
        first = max(len(values) - _SLOPE, 0)
        rate = (values.item(-1) - values.item(first)) / (times.item(-1) - times.item(first) or math.inf)
        beyond = max(values.min() - value, value - values.max())
        digit = np.abs(changes[changes != 0]).min(initial=math.inf)
        wild = bool(leap > _WILD * max(usual, digit) and beyond > leap / 2)
        repeat_chance = (int(np.sum(changes == 0)) + 1) / (len(changes) + 2)
        self.run = Run(time, value, values.item(-1), rate, repeat_chance, wild, value)

    def follow(self, time: float, value: float) -> Literal["", "returned"]:
        """Whether the signal has leapt back to its course, so that the run was never the signal's."""
        run = self.run
        assert run
        leap, ends = abs(run.value - run.level), (run.level, run.level + run.rate * (time - run.start))
        off_course = max(min(ends) - value, value - max(ends), 0.0)
        leapt = abs(value - run.last) > leap / 2
        if leapt and off_course < (0.5 if run.is_fault else _NEAR) * leap:
            self.run = None
            self._remember(run, time, leap)
            return "returned" if run.wild or run.is_fault else ""
        run.constant &= value == run.last or (value in ERROR_CODES and run.last in ERROR_CODES)
        run.readings, run.last = run.readings + 1, value
        if not run.is_fault and (off_course < leap / 2 or run.readings > _LONGEST or not (run.constant or run.wild)):
            self.run = None
        return ""

    def _level_at(self, value: float, leap: float) -> Level | None:
        return next((level for level in self.levels if abs(level.value - value) < _NEAR * leap), None)

    def _remember(self, run: Run, end: float, leap: float) -> None:
        if run.readings > 2:
            if not (level := self._level_at(run.value, leap)):
                self.levels = [*self.levels[1 - _LEVELS :], level := Level(run.value, run.start)]
            level.runs += 1
            level.seconds += end - run.start if run.constant else math.inf

    def _is_habit(self, time: float, value: float, leap: float) -> bool:
        """Whether the signal goes there as a machine does that is switched off at night."""
        level = self._level_at(value, leap)
        return level is not None and level.runs >= _HABIT and level.seconds > _HABIT_SHARE * (time - level.since)
