"""A block on a heater, whose course is known exactly."""

import numpy as np
from scipy.signal import lfilter

INTERVAL = 10.0


def block(power):
    """Settles at 20 + 30·power, with a time constant of 30 readings."""
    keep = np.exp(-1 / 30)
    return 20 + 30 * lfilter([0, 1 - keep], [1, -keep], power)


def heated_record(seed=0):
    """Four hours of readings, which end with the heater on, and its power."""
    rng = np.random.default_rng(seed)
    power = np.r_[np.repeat(rng.uniform(0, 1, 23), 60), np.ones(60)]
    return block(power) + 0.05 * rng.normal(size=1440), power
