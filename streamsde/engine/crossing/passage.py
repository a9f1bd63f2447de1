"""The distribution of the time at which a signal first passes a limit, from sample paths or from forecasts."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel

LEAD, MARGIN, VARIANCE = range(3)  # the columns of a table of forecasts; the margin is from the mean to the limit

_FAR = 6.0  # standard deviations, beyond which nothing crosses
_OVERSHOOT = 0.5826  # −ζ(½)/√2π: how far a random walk peaks between its samples, in steps
_SAYS_ALL, _SAYS_NOTHING = 0.4, 0.85  # a forecast's variance, as a share of the signal's usual one
_SPARE = 96  # knots, for the stretches between two forecasts in which the distribution rises steeply
_REACHABLE = 6.0  # the prior odds that a limit lies where a run will go, since that is where limits are set


@kernel
def upper_tail(z: float) -> float:
    return 0.5 * math.erfc(z / math.sqrt(2))


@kernel
def _density(z: float) -> float:
    return math.exp(-0.5 * z**2) / math.sqrt(math.tau)


class Passage(Struct):
    """A distribution function, linear between its first `size` knots. It ends below 1 if the limit may never be met."""

    times: Vector
    shares: Vector
    size: int = 1

    def __init__(self, rows: int) -> None:
        self.times, self.shares = np.zeros(rows + _SPARE), np.zeros(rows + _SPARE)

    @kernel
    def share_before(self, knot: int, time: float) -> float:
        """The share by a time that lies between this knot and the one before."""
        if knot >= self.size:
            return float(self.shares[self.size - 1])
        if knot == 0 or self.times[knot] <= time:
            return float(self.shares[knot])
        rise, span = self.shares[knot] - self.shares[knot - 1], self.times[knot] - self.times[knot - 1]
        return float(self.shares[knot] - rise * (self.times[knot] - time) / span)

    @kernel
    def knot_after(self, time: float) -> int:
        low, high = 0, self.size
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self.times[middle] <= time else (low, middle)
        return low

    @kernel
    def share_by(self, time: float) -> float:
        return self.share_before(self.knot_after(time), time)

    def time_of(self, share: float) -> float:
        return float(np.interp(share, self.shares[: self.size], self.times[: self.size], right=math.inf))

    def follow_paths(self, ahead: Vector, margins: Matrix) -> None:
        """From equally likely paths of the margin."""
        passed = margins <= 0
        margins, after = margins[passed.any(axis=1)], passed.argmax(axis=1)[passed.any(axis=1)]
        rows, before = np.arange(len(margins)), np.maximum(after - 1, 0)
        short, past = np.abs(margins[rows, before]), -margins[rows, after]
        times = np.sort(ahead[before] + (ahead[after] - ahead[before]) * short / (short + past + 1e-300))
        self.size = size = len(times) + 2 if len(times) else 1
        if len(times):
            weight = _REACHABLE / (_REACHABLE * len(times) + len(passed) - len(times))
            self.times[:size] = np.concatenate([0.98 * times[:1], times, 1.02 * times[-1:]])
            self.shares[:size] = weight * np.clip(np.arange(size) - 0.5, 0, len(times))

    @kernel
    def follow_forecasts(
        self, table: Matrix, rows: int, diffusion: float, interval: float, usual_variance: float, horizon: float
    ) -> float:
        """From Gaussian forecasts, the first of which is the present, by Durbin's (1985) approximation of the density:

            d/dt Φ(−z) + diffusion · z φ(z) / (2 · variance),    z = margin / sd

        That is exact for a random walk and for a steady trend. It counts for less as the variance nears the signal's
        usual one, since a band that holds everything says nothing. Φ(−z) itself is a lower bound. Past the forecasts'
        memory its square is taken, which keeps a sure crossing, and leaves a boundless band at a quarter.
        Gives that memory: for how much of the horizon they say more than the signal's usual range does.
        """
        overshoot = _OVERSHOOT * math.sqrt(diffusion * interval)
        self.times[0], self.shares[0], self.size = 0.0, 0.0, 1
        share, beyond, flux, memory, weight, last_z = 0.0, 0.0, 0.0, 0.0, 1.0, _FAR
        for row in range(1, rows):
            before, after = table[row - 1], table[row]
            span = after[LEAD] - before[LEAD]
            unexplained = (before[VARIANCE] + after[VARIANCE]) / (2 * usual_variance)
            weight = min(max((_SAYS_NOTHING - unexplained) / (_SAYS_NOTHING - _SAYS_ALL), 0.0), weight)
            memory += weight * min(max(horizon - before[LEAD], 0.0), span)
            z = max(min(after[MARGIN] / math.sqrt(after[VARIANCE]), _FAR), -_FAR)
            spare = len(self.times) - self.size - (rows - row)
            steps = 1 + min(int(2 * abs(min(z, 3.0) - min(last_z, 3.0))), spare)
            for step in range(1, steps + 1):
                if min(z, last_z) < _FAR:
                    part = step / steps
                    margin = before[MARGIN] + part * (after[MARGIN] - before[MARGIN])
                    sd = math.sqrt((1 - part) * before[VARIANCE] + part * after[VARIANCE])
                    distance = min((margin + overshoot) / sd, 2 * _FAR)
                    new_beyond = upper_tail(distance)
                    new_flux = diffusion / (2 * sd**2) * max(distance, 0.0) * _density(distance)
                    rise, returns = new_beyond - beyond, (flux + new_flux) / 2 * span / steps
                    reflected = min(returns, max(rise, 0.0))  # the rest may be paths that have crossed before
                    share += weight * max(rise + reflected + (returns - reflected) * (1 - share), 0.0)
                    bound = upper_tail(margin / sd)
                    bound *= weight + (1 - weight) * bound
                    share, beyond, flux = min(max(share, bound), 1.0), new_beyond, new_flux
                self.times[self.size], self.shares[self.size] = before[LEAD] + span * step / steps, share
                self.size += 1
            last_z = z
            if share == 1:
                break
        return memory
