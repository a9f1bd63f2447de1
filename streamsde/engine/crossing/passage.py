"""The distribution of the time at which a signal first passes a limit, from sample paths or from forecasts."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel

LEAD, MARGIN, VARIANCE = range(3)  # the columns of a table of forecasts; the margin is from the mean to the limit

_FAR = 6.0  # standard deviations, beyond which nothing crosses
_FAR_UNKNOWN = 1.5  # the same past the forecasts' memory, where only a likely crossing counts
_OVERSHOOT = 0.5826  # −ζ(½)/√2π: how far a random walk peaks between its samples, in steps
_SAYS_ALL, _SAYS_NOTHING = 0.4, 0.85  # a forecast's variance, as a share of the signal's usual one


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

    def __init__(self, knots: int) -> None:
        self.times, self.shares = np.zeros(knots), np.zeros(knots)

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

    def follow_paths(self, times: Vector, weights: Vector) -> None:
        """From the times at which paths cross, infinite if they never do, and their probabilities."""
        order = times.argsort()[: np.isfinite(times).sum()]
        times, weights = times[order], weights[order]
        self.size = size = len(times) + 2 if len(times) else 1
        if len(times):
            self.times[:size] = np.concatenate([0.98 * times[:1], times, 1.02 * times[-1:]])
            self.shares[:size] = np.concatenate([[0.0], weights.cumsum() - weights / 2, [weights.sum()]])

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
            far = _FAR if weight else _FAR_UNKNOWN
            steps = 1 + min(int(2 * abs(min(z, far / 2) - min(last_z, far / 2))), spare)
            for step in range(1, steps + 1):
                if min(z, last_z) < far:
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
