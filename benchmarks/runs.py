"""Simulated runs toward a limit. Each process is integrated from its own physics, with parameters drawn by seed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

HOUR, DAY = 3600.0, 86400.0
FINE = np.linspace(0, 1, 1501)  # a run's own time


class Run(NamedTuple):
    """A record whose last run begins at the time `start` and passes `limit`."""

    name: str
    t: np.ndarray
    y: np.ndarray
    limit: float
    start: float = 0.0


def integrate(drift, state, speed):
    path = []
    for u, step in zip(FINE, speed * (FINE[1] - FINE[0]), strict=True):
        path.append(state)
        state = state + step * np.asarray(drift(state, u))
    return np.array(path)


# Each process draws its parameters, and gives a function from a speed at each time to a curve.


def draining(random):
    exponent = random.choice([0, 0, 0.5])  # a steady loss, or Torricelli's law
    return lambda speed: integrate(lambda x, _: -(max(x, 0) ** exponent), 1.05, speed)


def drawn_from(random):
    share, draws = random.uniform(0.2, 0.6), random.uniform(20, 80)
    return lambda speed: -np.cumsum((1 - share) * speed + share * random.poisson(draws / 1500, 1501) * 1500 / draws)


def warming(random):
    rate, lag = random.uniform(2, 5), random.uniform(8, 80)
    return lambda speed: integrate(lambda x, _: (rate * (1 - x[0]), lag * (x[0] - x[1])), np.zeros(2), speed)[:, 1]


def radiating(random):
    rate, wall = random.uniform(2, 8), random.uniform(0.2, 0.6)
    return lambda speed: integrate(lambda x, _: rate * (wall**4 - x**4), 1.0, speed)


def cooling_down(random):
    """A cooler's power and a metal's heat capacity both fall with temperature."""
    debye, base, power = random.uniform(0.1, 0.4), random.uniform(0.02, 0.15), random.uniform(0.4, 1)

    def drift(x, _):
        return -1.2 * max(x - base, 0) ** power * min(1 + (debye / x) ** 2, 6)

    return lambda speed: integrate(drift, 1.0, speed)


def pumping(random):
    volume, walls, exponent = random.uniform(40, 300), 10 ** random.uniform(-4, -2), random.uniform(0.5, 1.2)
    floor = walls * random.uniform(0, 1)

    def curve(speed):
        clock = np.cumsum(speed) / 1500
        return np.exp(-volume * clock) + walls * (clock + 0.02) ** -exponent + floor

    return curve


def growing(random):
    """Monod's growth on one substrate, after a lag."""
    rate, half, seed, lag = random.uniform(6, 12), random.uniform(0.2, 2), random.uniform(0.01, 0.05), random.random()

    def drift(x, u):
        return rate * (1 + half) * x * (1 - x) / (half + 1 - x) * (1 - lag * np.exp(-8 * u))

    return lambda speed: integrate(drift, seed, speed)


def discharging(random):
    sag, slope, knee = random.uniform(0.05, 0.3), random.uniform(0.1, 0.6), random.uniform(10, 30)

    def curve(speed):
        used = np.minimum(np.cumsum(speed) / 1400, 1)
        return sag * np.exp(-15 * used) - slope * used - 0.6 * np.exp(knee * (used - 1))

    return curve


def clogging(random):
    rate = random.uniform(0.5, 3)
    return lambda speed: integrate(lambda x, _: rate * x, 1.0, speed)


def freezing(random):
    """Cooling, with a plateau while the latent heat is given up."""
    point, latent = random.uniform(0.45, 0.7), random.uniform(0.2, 0.6)

    def temperature(heat):
        return np.where(heat > point, heat, np.minimum(heat + latent, point))

    return lambda speed: temperature(integrate(lambda heat, _: -3 * temperature(heat), 1.0, speed))


PROCESSES = [draining, drawn_from, warming, radiating, cooling_down, pumping, growing, discharging, clogging, freezing]


def wandering(random, size, memory):
    """A smooth random curve of unit variance."""
    kernel = np.exp(-0.5 * np.linspace(-3, 3, 6 * memory) ** 2)
    return np.convolve(random.normal(size=size + len(kernel) - 1), kernel, "valid") / np.linalg.norm(kernel)


def simulate(process: Callable, seed: int, earlier: int = 0) -> Run:
    """A run, after `earlier` others. The logger is off between them, or follows the return to the start."""
    random = np.random.default_rng([seed, earlier, PROCESSES.index(process)])
    curve, readings = process(random), int(10 ** random.uniform(1.8, 3.2))
    interval, unsteady = random.choice([1, 10, 60, 600]), random.choice([0.0, 0.03, 0.1])
    own_time = np.linspace(0, 1, readings)

    def one_run():
        speed = np.exp(random.normal(0, 0.1) + unsteady * wandering(random, len(FINE), 150))
        return np.interp(own_time, FINE, curve(speed))

    last = one_run()
    crossing = int(readings * random.uniform(0.45, 0.85))
    while abs(last[crossing] - last[-1]) < 0.05 * abs(last[crossing // 4] - last[-1]) or (
        abs(last[crossing + 1] - last[crossing - 1]) < 0.2 * abs(last[crossing] - last[crossing // 2]) / crossing
    ):  # a limit is not set where the signal rests
        crossing = int(0.9 * crossing)
    noise = abs(last[crossing] - last[crossing // 2]) * 10 ** random.uniform(-3.3, -1.7)
    pieces, pauses, logged = [], [], random.random() < 0.5
    for _ in range(earlier):
        pieces.append(one_run())
        pauses.append(0 if logged else random.uniform(0.2, 3) * readings)
        if logged:
            back = np.linspace(pieces[-1][-1], last[0], random.choice([2, readings // 8]))
            pieces.append(np.r_[back, np.full(int(random.uniform(0, 1) * readings), last[0])])
            pauses.append(0)
    if not earlier and logged:
        pieces, pauses = [np.full(int(random.uniform(0.2, 3) * readings), last[0])], [0]
    steps = np.concatenate(
        [*(np.r_[np.ones(len(p) - 1), 1 + pause] for p, pause in zip(pieces, pauses, strict=True)), np.ones(readings)]
    )
    t, y = interval * (np.cumsum(steps) - steps), np.concatenate([*pieces, last])
    y = y + random.normal(0, noise, len(y))
    if random.random() < 0.3:
        y = np.round(y / (2 * noise)) * 2 * noise
    scale, offset = 10 ** random.uniform(-3, 3), random.uniform(-2, 2)
    limit = (last[crossing] + last[crossing - 1]) / 2
    return Run(process.__name__, t, scale * (y + offset), scale * (limit + offset), t[-readings])
