"""Simulated lab rigs, much faster than real ones. Each yields the messages of one instant, by topic, for ever."""

import itertools
import math
from collections.abc import Iterator
from random import Random
from typing import Literal

INTERVAL = 0.25  # seconds between readings
PAST = 360.0  # seconds for which the rigs have run when the demo starts

Messages = dict[str, dict[str, float]]


def lab(seed: int = 0) -> Iterator[Messages]:
    rigs = [rig(Random(f"{rig.__name__} {seed}")) for rig in (tanks, heater, oscillator, freezer)]
    for instant in zip(*rigs, strict=True):
        yield {topic: fields for messages in instant for topic, fields in messages.items()}


def tanks(random: Random) -> Iterator[Messages]:
    """A pump fills the upper tank, which drains into the lower one. Float switches in that one set the pump."""
    upper, lower, volts = 30.0, 30.0, 6.0
    while True:
        volts = 2.0 if lower > 68.0 else 6.0 if lower < 15.0 else volts
        yield {"lab/tank/pump": {"volts": volts}, "lab/tank/level": {"level": round(random.gauss(lower, 0.25), 2)}}
        flow = 2.2 * math.sqrt(upper)
        upper += (3.0 * volts - flow) * INTERVAL + random.gauss(0.0, 0.04) * math.sqrt(upper)
        lower += (flow - 2.0 * math.sqrt(lower)) * INTERVAL


def heater(random: Random) -> Iterator[Messages]:
    """A block that gains heat from its element and loses it to the room. Its sensor glitches now and then."""
    temperature = 45.0
    for watts in _settings(random, 20.0, 80.0):
        glitch = 9.0 * (random.random() < 0.006)
        yield {"lab/heater": {"temperature": round(random.gauss(temperature + glitch, 0.2), 2), "power": watts}}
        temperature += (0.5 * watts - (temperature - 21.0)) / 12.0 * INTERVAL


def oscillator(random: Random) -> Iterator[Messages]:
    """Rössler's chaotic circuit, of which one voltage in three is measured."""
    x, y, z, dt = 1.0, -6.0, 0.0, 0.002
    while True:
        yield {"lab/oscillator": {"x": round(random.gauss(x, 0.1), 2)}}
        for _ in range(round(0.8 * INTERVAL / dt)):
            x, y, z = x - (y + z) * dt, y + (x + 0.2 * y) * dt, z + (0.2 + z * (x - 5.7)) * dt


def freezer(random: Random) -> Iterator[Messages]:
    """A freezer whose door is opened as the demo starts, and whose compressor then cuts out. Both happen again."""
    contents, air, cooling = -80.0, 0.0, 0.5
    for step in itertools.count():
        yield {"lab/freezer": {"temperature": round(random.gauss(contents + air, 0.08), 2)}}
        plight = freezer_plight(step * INTERVAL - PAST)
        demand = 0.0 if plight == "failure" else min(max(0.5 + 0.2 * (contents + 80.0), 0.0), 1.2)
        cooling += (demand - cooling) / 1.5 * INTERVAL
        contents += ((20.0 - contents) / 200.0 - cooling) * INTERVAL + random.gauss(0.0, 0.02)
        air += (12.5 * (plight == "door") - air) / 0.6 * INTERVAL


def freezer_plight(seconds: float) -> Literal["", "door", "failure"]:
    """What is happening to the freezer, so long after the demo's start."""
    if 11.0 <= seconds % 340.0 < 49.0:
        return "failure"
    return "door" if 4.0 <= seconds % 85.0 < 7.0 else ""


def _settings(random: Random, lowest: float, highest: float) -> Iterator[float]:
    """A knob that someone turns every little while."""
    while True:
        setting = round(random.uniform(lowest, highest), 1)
        yield from itertools.repeat(setting, round(random.uniform(15.0, 35.0) / INTERVAL))
