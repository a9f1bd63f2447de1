"""Whether a sensor is dead, stuck or faulty, and a channel's status in plain words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Literal, NamedTuple

from streamsde.durations import format_duration
from streamsde.engine.messages import Accuracy, Fate, Health
from streamsde.engine.options import Options
from streamsde.engine.stuck import StuckDetector

WARM = 30  # readings learned
_FAULT = 3  # readings out of range or unreadable, in a row
_INTERVALS = 8  # of silence, before a sensor is stale
_UNREADABLE_INTERVALS = 2  # without a usable reading; before that, other messages may only share its topic
_SHORTEST_WAIT = 10.0  # seconds; networks stall for less
_FIRST_WAIT = 3600.0  # seconds, while the interval is unknown
_HABIT = 3  # pauses of one length

# A sensor that reports on change may be quiet for as long as its signal is.
_DAY = 86_400.0
_DAYS = 15  # remembered, which hold two weekends
_FIRST_DAYS = 3  # until which a whole night's quiet may not have been seen
_NIGHT = _DAY / 2
_UNTRIED_INTERVALS = 1000  # of silence in those first days, up to a night
_QUIETER = 4  # times a pause that it has made on two days; a weekend is less than four nights
_LONGEST_SINGLE = 25 * 3600.0  # seconds that a pause made only once can justify; battery devices report daily

_STILL = 300  # intervals with one value, which a sensor with any noise never gives
_ZONES = 1800.0  # seconds; time zones differ by multiples of it
_SHORTFALL = 0.1  # of coverage, beyond which a band is not said to hold

_TROUBLES: dict[str, str] = {
    "missing": "the sensor reports no value",
    "duplicate": "the same reading keeps coming; the device's clock may have stopped",
    "late": "readings come with old timestamps",
    "out_of_range": "readings are out of range",
    "bad_time": "readings come with impossible timestamps; check the device's clock and the `time` option",
    "malformed": "payloads cannot be read",
}


class Problem(NamedTuple):
    status: Literal["stale", "fault"]
    reason: str


@dataclass(slots=True)
class SensorHealth:
    """What has been heard from a sensor. Times are by the receiver's clock, and `interval` is its typical one."""

    heard: float = math.nan  # when the last usable reading arrived
    pauses: list[list[float]] = field(default_factory=list)  # the longest recent ones, as [end, length]
    daily_pauses: list[list[float]] = field(default_factory=list)  # each recent day's longest, as [day, length]
    trouble: str = ""  # the fate of the last reading, if it was unusable
    out_of_range: int = 0  # readings in a row
    malformed: int = 0
    refused: float = math.nan  # the last reading that was out of range
    awaited: float = math.nan  # since when a first reading has been
    offline: str = ""  # the device's own word, as a reason
    offline_since: float = math.nan
    stuck: StuckDetector = field(default_factory=StuckDetector)

    def note_usable(self, now: float) -> None:
        if now - self.heard > _SHORTEST_WAIT / 2:
            self._note_pause(now, now - self.heard)
        self.heard, self.trouble, self.out_of_range, self.malformed = now, "", 0, 0

    def _note_pause(self, now: float, length: float) -> None:
        """It counts among `pauses` for ten times its length."""
        recent = [pause for pause in (*self.pauses, [now, length]) if now - pause[0] < 10 * pause[1]]
        self.pauses = sorted(recent, key=itemgetter(1))[-_HABIT:]
        if self.offline_since > self.heard:
            return  # that silence was no habit
        if not self.daily_pauses or self.daily_pauses[-1][0] != now // _DAY:
            self.daily_pauses = [*self.daily_pauses[1 - _DAYS :], [now // _DAY, length]]
        self.daily_pauses[-1][1] = max(self.daily_pauses[-1][1], length)

    def note_unusable(self, fate: Fate) -> None:
        self.trouble = fate
        self.out_of_range += fate == "out_of_range"
        self.malformed += fate == "malformed"

    def note_availability(self, now: float, offline: str) -> None:
        """Take the device's own word: why it counts as offline, or nothing. From now on, a reading is awaited."""
        if offline and not self.offline:
            self.offline_since = now
        self.offline, self.awaited = offline, now

    @property
    def value_stands(self) -> bool:
        """Whether nothing heard since the last usable reading speaks against it."""
        return self.trouble in ("", "duplicate", "late") and not self.offline

    @property
    def stuck_reason(self) -> str:
        """Empty unless the sensor is stuck."""
        if not (stuck := self.stuck).is_stuck:
            return ""
        duration = format_duration(stuck.duration)
        return f"the sensor seems stuck at {stuck.value:.10g}: it is noisy, yet has not changed for {duration}"

    def problem(self, now: float, interval: float, options: Options) -> Problem | None:
        """Why the sensor is dead, stuck or faulty at that time. It changes nothing."""
        if self.offline:
            return Problem("stale", f"the device is {self.offline}")
        if self.out_of_range >= _FAULT:
            limits = " to ".join(f"{limit:g}" for limit in options.range) if options.range else "any sensor"
            latest = "" if math.isnan(self.refused) else f"; the latest was {self.refused:.10g}"
            return Problem("fault", f"the last {self.out_of_range} readings were outside the range of {limits}{latest}")
        if self.malformed >= _FAULT and not now <= self.heard + _UNREADABLE_INTERVALS * interval:
            return Problem("fault", f"the last {self.malformed} payloads could not be read")
        if now > self.stale_at(interval, options):
            usual = "" if math.isnan(interval) else f"one usually comes every {format_duration(interval)}"
            detail = _TROUBLES.get(self.trouble, usual)
            silence = format_duration(now - self.silent_since)
            return Problem("stale", f"no usable reading for {silence}" + (detail and f"; {detail}"))
        return Problem("fault", self.stuck_reason) if self.stuck.is_stuck else None

    @property
    def silent_since(self) -> float:
        return self.awaited if math.isnan(self.heard) else self.heard

    def stale_at(self, interval: float, options: Options) -> float:
        """When the present silence is too long; NaN while no reading is awaited."""
        return self.offline_since if self.offline else self.silent_since + self.patience(interval, options)

    def patience(self, interval: float, options: Options) -> float:
        """Several intervals, or twice the pause that a device makes again and again, as one with batches does."""
        if options.stale_after:
            return options.stale_after
        habit = self.pauses[0][1] if len(self.pauses) == _HABIT else 0.0
        regular = _FIRST_WAIT if math.isnan(interval) else max(_INTERVALS * interval, 2 * habit, _SHORTEST_WAIT)
        return max(regular, self._longest_quiet(interval)) if options.on_change and self.value_stands else regular

    def _longest_quiet(self, interval: float) -> float:
        """Of a sensor that reports on change. One long pause may have been an outage, so it counts for less."""
        *_, second, longest = 0.0, 0.0, *sorted(length for _, length in self.daily_pauses)
        untried = min(_NIGHT, _UNTRIED_INTERVALS * interval) if len(self.daily_pauses) < _FIRST_DAYS else 0.0
        return max(untried, _QUIETER * second, min(_QUIETER * longest, _LONGEST_SINGLE))

    def waiting(self) -> tuple[Health, str] | None:
        """The status before the first usable reading."""
        if not math.isnan(self.heard):
            return None
        return "warming", f"no usable reading yet; {_TROUBLES[self.trouble]}" if self.trouble else "no reading yet"


def progress(known: int, concern: str, forecasts: list[Accuracy], level: float) -> tuple[Health, str]:
    """The status while readings are coming."""
    if known < WARM:
        return "warming", f"learning; {known} of the first {WARM} readings are in" + (concern and f"; {concern}")
    if concern:
        return "degraded", concern
    for accuracy in forecasts:
        if accuracy.scored >= WARM and accuracy.coverage < level - _SHORTFALL:
            return "ok", f"forecasting; the {format_duration(accuracy.horizon)} bands have been too narrow of late"
    if unchecked := [accuracy.horizon for accuracy in forecasts if not accuracy.scored]:
        return "ok", f"forecasting; no {format_duration(unchecked[0])} forecast has been checked yet"
    return "ok", "forecasting, and the bands hold"


def oddities(time: float, changed: float, heard: float, interval: float) -> Iterator[str]:
    """What may be as it should, and may be a fault that no count shows."""
    if (still := time - changed) > _STILL * interval:
        yield f"the value has not changed for {format_duration(still)}"
    lead = time - heard
    if _ZONES / 2 < abs(lead) < 29 * _ZONES and abs(math.remainder(lead, _ZONES)) < 10:
        side = "ahead of" if lead > 0 else "behind"
        yield f"timestamps are {round(abs(lead) / _ZONES) / 2:g} h {side} their arrival, so check `timezone`"
