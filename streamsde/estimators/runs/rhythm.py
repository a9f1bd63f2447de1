"""A cycle that rides on a run, such as a tank's use in working hours or a gauge's daily warming.

It is found by classical decomposition: the trend is the mean over one period, and the cycle is the mean of what is
left at each phase. Without this, every quiet night would look like the end of the run.
"""

from typing import NamedTuple

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.estimators.runs.draws import PATHS

_DAY = 86_400.0
_FEWEST = 48  # readings in a run
_POINTS = 512  # to which a run is resampled
_PADDING = 8  # for a finer grid of frequencies
_PHASES = 48
_DAYS, _CYCLES = 2.4, 3.3  # that a run must have lasted; a day is the likeliest period, and needs less evidence
_EXPLAINED = 0.6  # of the variance about the trend, beyond what noise and chance explain
_RESOLVED = (2.5, 4.0)  # periods ahead, over which the times of a forecast grow too far apart to show the cycle
_ANY_PHASE = np.arange(PATHS) * 0.618  # the golden ratio spreads them evenly


class Rhythm(NamedTuple):
    end: float  # the time of phase zero
    period: float
    profile: Vector  # at even phases
    scatter: float  # the standard deviation of what it leaves unexplained

    def at(self, times: Vector) -> Vector:
        phases = np.arange(len(self.profile)) / len(self.profile)
        return np.interp((times - self.end) / self.period, phases, self.profile, period=1)

    def paths(self, leads: Vector) -> Matrix:
        """What it adds to each path. Far ahead, where the leads are too sparse to show it, each has one phase."""
        resolved = np.interp(leads / self.period, _RESOLVED, (1, 0))
        anywhere = self.at(self.period * _ANY_PHASE)[:, None]
        paths: Matrix = resolved * self.at(self.end + leads) + (1 - resolved) * anywhere
        return paths


def find_rhythm(times: Vector, values: Vector, noise_sd: float) -> Rhythm | None:
    if len(times) < _FEWEST:
        return None
    grid = np.linspace(times[0], times[-1], min(len(times), _POINTS))
    levels, span = np.interp(grid, times, values), times.item(-1) - times.item(0)
    if span > _DAYS * _DAY and (daily := _folded(grid, levels, _DAY, noise_sd)):
        return daily
    cycles = _strongest_frequency(levels, noise_sd)
    return _folded(grid, levels, span / cycles, noise_sd) if cycles > _CYCLES else None


def _strongest_frequency(levels: Vector, noise_sd: float) -> float:
    """In cycles over the whole run, of what is left once a parabola is taken out; zero if that is only noise."""
    u = np.linspace(-1, 1, len(levels))
    left = levels - levels.mean()
    for term in (u, u**2 - np.mean(u**2)):
        left -= term * (left @ term) / (term @ term)
    if left.var() < 2 * noise_sd**2:
        return 0.0
    power = np.abs(np.fft.rfft(left * np.sqrt(1 - u**2), _PADDING * _POINTS))
    lowest = 2 * _PADDING * _POINTS // len(levels)
    return float((lowest + power[lowest:].argmax()) * len(levels) / (_PADDING * _POINTS))


def _folded(grid: Vector, levels: Vector, period: float, noise_sd: float) -> Rhythm | None:
    """The cycle of this period, if it repeats."""
    step = grid[1] - grid[0]
    integral = step * (levels.cumsum() - levels / 2)
    inside = (grid >= grid[0] + period / 2) & (grid <= grid[-1] - period / 2)
    times, phases = grid[inside], min(int(period / step), _PHASES)
    if phases < 4:
        return None
    trend = (np.interp(times + period / 2, grid, integral) - np.interp(times - period / 2, grid, integral)) / period
    left = levels[inside] - trend
    left -= left.mean()
    phase = np.rint((times - grid[-1]) / period * phases).astype(int) % phases
    profile = np.bincount(phase, left, phases) / np.maximum(np.bincount(phase, minlength=phases), 1)
    beyond_noise = left.var() - noise_sd**2
    unexplained = np.square(left - profile[phase]).sum() / (len(left) - phases)
    repeats = beyond_noise > noise_sd**2 and unexplained - noise_sd**2 < (1 - _EXPLAINED) * beyond_noise
    return Rhythm(grid.item(-1), period, profile, unexplained**0.5) if repeats else None
