"""Devices' clocks that do not give the time outright: local ones, uptimes, and those that are not yet set."""

import math
from datetime import datetime, tzinfo

YEAR_2000 = 946_684_800


class LocalClock:
    """Turns local times into epochs. When clocks go back an hour repeats, and the usual step tells which is meant."""

    def __init__(self, zone: tzinfo | None) -> None:
        self.zone = zone
        self.recent: list[float] = []  # the last three different times
        self.was_ambiguous = False

    def place(self, local: datetime, arrival: float = math.nan) -> float:
        time = datetime.combine(local, local.time(), self.zone).timestamp()
        second = datetime.combine(local, local.time().replace(fold=1), self.zone).timestamp()
        self.was_ambiguous = second > time
        if self.was_ambiguous:
            time = self._choose((time, second), arrival)
        if time not in self.recent[-1:]:
            self.recent = [*self.recent[-2:], time]
        return time

    def _choose(self, both: tuple[float, float], arrival: float) -> float:
        live = [time for time in both if abs(time - arrival) < 900]
        if not self.recent or both[1] > arrival + 900:
            return live[0] if live else both[0]
        last = self.recent[-1]
        step = min((b - a for a, b in zip(self.recent, self.recent[1:], strict=False)), key=abs, default=0.0)
        nearest = min(both, key=lambda time: abs(time - last - step))
        in_rhythm = nearest != last and abs(nearest - last - step) <= abs(step) / 2
        return live[0] if live and not in_rhythm else nearest


class UptimeClock:
    """Dates the stamps of a device that counts from its start, by the least delayed messages."""

    DRIFT = 1e-3  # how much slower than ours the device's clock may run
    SLACK = 2.0  # seconds by which delays may differ

    def __init__(self) -> None:
        self.boot = -math.inf  # when the count was zero
        self.uptime = 0.0  # the highest count since

    def boot_time(self, uptime: float, arrival: float) -> float:
        """Take in the newest stamp of a message, in seconds."""
        implied = arrival - uptime
        if implied > self.boot + self.uptime - self.SLACK:  # it started after its last message: a reboot, or a wrap
            self.boot, self.uptime = implied, uptime
        elif uptime > self.uptime:
            self.boot, self.uptime = min(implied, self.boot + self.DRIFT * (uptime - self.uptime)), uptime
        return self.boot


class UnsetClock:
    """Tells the stamps of a device whose clock is not set, and which counts from 1970 or from its start."""

    def __init__(self) -> None:
        self.count = 0.0  # a recent stamp of that kind, kept once it nears the year 2000

    def is_unset(self, time: float, arrival: float) -> bool:
        """After 11 days, milliseconds of uptime look like an epoch. Unlike a clock that is set, they do not jump."""
        unset = time < YEAR_2000 or (time < 2 * self.count and abs(time - arrival) > 60)
        if not unset or time < YEAR_2000 / 4:
            self.count = 0.0
        elif not self.count <= time < 1.1 * self.count:
            self.count = time
        return unset
