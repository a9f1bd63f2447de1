"""One signal's timestamps, which are read in the light of the ones before."""

import math
from datetime import UTC, datetime
from typing import Any

from streamsde.ingest.clocks import YEAR_2000, LocalClock, UnsetClock, UptimeClock
from streamsde.ingest.source import Source
from streamsde.ingest.times import PER_SECOND, parse_stamp
from streamsde.ingest.values import to_number
from streamsde.zones import find_zone

Reading = tuple[float | None, float]  # time (None if unstamped, NaN if unreadable) and value (NaN if missing)

_BOOTING = 10  # stamps; a device that has told the date will soon do so again, and may be sending what it had stored


class StampReader:
    def __init__(self, source: Source) -> None:
        self.changed = False  # `dump` has something new
        self.problem = ""  # what was wrong with the last stamp that gave no time
        self._source = source
        self._epoch_types = () if source.uptime or source.time_format else (float, int)
        self._unset = UnsetClock()
        self._grace = 0  # unset stamps that are still to be taken for bad times
        self._local = LocalClock(find_zone(source.timezone))
        self._uptime = UptimeClock()

    def seconds(self, stamp: Any, arrival: float) -> float | None:
        """Epoch seconds, or those of an uptime. None for a clock that is not set, and NaN for what is no time."""
        if type(stamp) in self._epoch_types and not self._unset.count:  # the usual cases, quickly
            if YEAR_2000 <= stamp < 1e11:
                self._grace = _BOOTING
                return float(stamp)
            if 1000 * YEAR_2000 <= stamp < 1e13:
                self._grace = _BOOTING
                return float(stamp / 1000)
        try:
            if self._source.uptime:
                if not (count := to_number(stamp)) >= 0:
                    raise ValueError(f"{stamp!r:.40} is not an uptime")
                return count / PER_SECOND[self._source.uptime]
            return self._unless_unset(self._epoch(parse_stamp(stamp, self._source.time_format), arrival), arrival)
        except (ValueError, OverflowError, OSError) as error:
            self.problem = str(error)
            return math.nan

    def date_uptimes(self, readings: list[Reading], arrival: float) -> list[Reading]:
        """One message's readings, with epochs in place of their uptimes."""
        uptimes = [time for time, _ in readings if time is not None and not math.isnan(time)]
        if not uptimes:
            return readings
        boot = self._uptime.boot_time(max(uptimes), arrival)
        self.changed = True
        return [(None if time is None else boot + time, value) for time, value in readings]

    def dump(self) -> dict[str, Any]:
        return {
            "unset": self._unset.count,
            "local": self._local.was_ambiguous and self._local.recent,
            "uptime": self._source.uptime and [self._uptime.boot, self._uptime.uptime],
        }

    def load(self, state: dict[str, Any]) -> None:
        self._unset.count = state.get("unset", 0.0)
        self._local.recent = list(state.get("local", ()))
        if "uptime" in state:
            self._uptime.boot, self._uptime.uptime = state["uptime"]

    def _epoch(self, time: float | datetime, arrival: float) -> float:
        if isinstance(time, float):
            return time
        if time.tzinfo:
            return time.timestamp()
        if time.year < 2000:  # the zone of an unset clock does not matter
            return time.replace(tzinfo=UTC).timestamp()
        seconds = self._local.place(time, arrival)
        self.changed |= self._local.was_ambiguous
        return seconds

    def _unless_unset(self, time: float, arrival: float) -> float | None:
        count = self._unset.count
        is_unset = self._unset.is_unset(time, arrival)
        self.changed |= self._unset.count != count
        if is_unset:
            self.problem = f"the time {time:.0f} is before 2000: the device's clock is unset, or it is an uptime"
            self._grace -= 1
            return math.nan if self._grace >= 0 else None
        self._grace = _BOOTING
        return time
