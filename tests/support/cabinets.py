"""Simulated freezers, fridges and incubators, with doors, defrosts and failures, and vessels that drain or fill."""

from dataclasses import dataclass, replace

import numpy as np
from numba import njit

MONDAY = 1_772_409_600.0
MINUTE, HOUR, DAY = 60.0, 3600.0, 86_400.0
_STEP = 10.0  # seconds


@dataclass(frozen=True)
class Cabinet:
    """Contents that a thermostat holds at `target`, and air that doors and defrosts disturb. Times are in seconds."""

    target: float = -80.0
    limit: float = -70.0
    room: float = 20.0
    insulation: float = 13 * HOUR  # the time constant of the drift toward the room
    swing: float = 1.5  # of the thermostat, either way
    duty: float = 0.58
    doors: float = 5.0  # on a working day
    door_size: float = 8.0  # the median jump of the air
    door_open: float = 30.0
    mixing: float = 7 * MINUTE  # the time constant with which the air recovers
    defrost_every: float = DAY
    defrost: float = 15 * MINUTE
    defrost_heat: float = 0.5  # a minute
    lag: float = _STEP  # of the probe
    noise: float = 0.05
    resolution: float = 0.1
    interval: float = MINUTE

    @property
    def threshold(self):
        return {"above" if self.room > self.target else "below": self.limit}

    def varied(self, seed):
        """Another one of its kind."""
        rng = np.random.default_rng([seed, 1])
        names = ("insulation", "swing", "doors", "door_size", "door_open", "mixing", "defrost", "defrost_heat")
        changes = {name: getattr(self, name) * rng.uniform(0.75, 1.3) for name in names}
        return replace(self, duty=self.duty * rng.uniform(0.87, 1.12), **changes)

    def record(self, seed, days, *, dies=np.inf, repaired=np.inf, weakens=np.inf):
        """Times and readings. It stops from the day `dies` until `repaired`, or loses 2.5% a day from `weakens`."""
        rng, t = np.random.default_rng(seed), np.arange(0, days * DAY, _STEP)
        toward_room, doors = np.sign(self.room - self.target), np.zeros(len(t))
        for day in range(int(days) + 1):
            for start in day * DAY + rng.uniform(8, 18, rng.poisson(self.doors / (1 if day % 7 < 5 else 10))) * HOUR:
                steps = max(1, round(self.door_open * rng.lognormal(0, 0.4) / _STEP))
                size = self.door_size * min(rng.lognormal(0, 0.5), 3.5)
                doors[int(start / _STEP) :][:steps] += size / steps
        defrosting = (t + rng.uniform(0, self.defrost_every)) % self.defrost_every < self.defrost
        stopped = np.any([(t >= a * DAY) & (t < b * DAY) for a, b in np.broadcast(dies, repaired)], axis=0)
        gap = abs(self.room - self.target)
        power = gap / self.insulation / self.duty * ~stopped * (1 - 0.025 * np.maximum(t / DAY - weakens, 0))
        room = gap + np.sin(2 * np.pi * (t / DAY - 0.4))
        heat = self.defrost_heat * defrosting * _STEP / MINUTE
        constants = (self.insulation, self.swing, self.mixing, self.lag)
        probe = self.target + toward_room * _simulate(room, power, doors, heat, *map(float, constants))
        read_at = np.arange(0, t[-1] + 1, self.interval)
        readings = np.interp(read_at, t, probe) + rng.normal(0, self.noise, len(read_at))
        return MONDAY + read_at, np.round(readings / self.resolution) * self.resolution


@njit
def _simulate(room, power, doors, heat, insulation, swing, mixing, lag):
    """The probe's distance from the target."""
    contents, air, cooling, probe, running, readings = 0.0, 0.0, 0.0, 0.0, True, np.empty(len(room))
    for n in range(len(room)):
        running = contents > swing or (running and contents >= -swing)
        cooling += (power[n] * (running and heat[n] == 0) - cooling) * _STEP / (3 * MINUTE)
        contents += ((room[n] - contents) / insulation - cooling) * _STEP + 0.12 * doors[n]
        air += doors[n] + heat[n] - air * _STEP / mixing
        probe += (contents + air - probe) * _STEP / lag
        readings[n] = probe
    return readings


_FRIDGE = Cabinet(4.5, 8, 22, 5 * HOUR, 0.8, 0.35, 10, 2, 20, 4 * MINUTE, 12 * HOUR, 20 * MINUTE, 0.1)
CABINETS = {
    "ultra-low freezer": Cabinet(),
    "read every second": Cabinet(interval=1),
    "read every 5 min": Cabinet(interval=5 * MINUTE),
    "read every 10 min": Cabinet(interval=10 * MINUTE),
    "noisy probe, 0.5 K steps": Cabinet(noise=0.2, resolution=0.5),
    "probe in glycol": Cabinet(lag=8 * MINUTE),
    "20 doors a day": Cabinet(doors=20, door_size=6),
    "one door a day, no defrost": Cabinet(doors=1, defrost=0),
    "−20 °C freezer": Cabinet(-20, -12, 22, 6 * HOUR, 1.2, 0.45, 4, 5, 45, 4 * MINUTE, 8 * HOUR, 25 * MINUTE, 1.5),
    "fridge": _FRIDGE,
    "fridge, every 2 min": replace(_FRIDGE, interval=2 * MINUTE, resolution=0.0625, lag=2 * MINUTE),
    "incubator": Cabinet(37, 35.5, 22, 4 * HOUR, 0.03, 0.3, 12, 1.5, 20, 3 * MINUTE, DAY, 0, 0, 30, 0.02, 0.01, 30),
}


def dewar(seed, days, *, forgotten=np.inf, interval=10 * MINUTE):
    """Per cent of nitrogen, which boils off and is drawn. It is refilled about weekly until the day `forgotten`."""
    rng, t = np.random.default_rng(seed), np.arange(0, days * DAY, interval)
    draws = rng.poisson(interval / DAY, len(t)) * rng.uniform(0.3, 1.5, len(t))
    used = np.cumsum(7.5 * interval / DAY + draws)
    refills = np.arange(7, min(days, forgotten), 7)
    for day in refills + rng.uniform(-0.4, 0.4, len(refills)):
        later = t >= day * DAY
        used[later] -= used[later][:1]
    return MONDAY + t, np.round(np.maximum(100 - used, 0) + rng.normal(0, 0.1, len(t)), 1)


def disk(seed, days, *, stuck=np.inf, interval=MINUTE):
    """Per cent of a disk in use. Its logs are rotated four times a day, until the day `stuck`."""
    rng, t = np.random.default_rng(seed), np.arange(0, days * DAY, interval)
    written = np.cumsum(rng.gamma(4, 1 / 4, len(t)) * (1 + 0.2 * np.sin(2 * np.pi * t / DAY))) * 5 * interval / HOUR
    rotated = np.searchsorted(t, np.minimum(t, stuck * DAY) // (6 * HOUR) * 6 * HOUR)
    return MONDAY + t, np.round(np.minimum(40 + written - written[rotated], 100), 1)
