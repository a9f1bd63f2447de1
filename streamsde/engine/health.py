"""A channel's status, and its reason in plain words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter

from streamsde.durations import format_duration
from streamsde.engine.messages import Accuracy, Fate, Health
from streamsde.engine.options import Options

WARM = 30  # readings learned
_FAULT = 3  # readings out of range in a row
_INTERVALS = 8  # of silence, before a sensor is stale
_SHORTEST_WAIT = 10.0  # seconds; networks stall for less
_FIRST_WAIT = 3600.0  # seconds, while the interval is unknown
_HABIT = 3  # pauses of one length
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


@dataclass(slots=True)
class Vitals:
    """What has been heard from a sensor, by the receiver's clock."""

    heard: float = math.nan  # when the last usable reading arrived
    pauses: list[list[float]] = field(default_factory=list)  # the longest recent ones, as [end, length]
    trouble: str = ""  # the fate of the last reading, if it was unusable
    out_of_range: int = 0  # readings in a row

    def note_trouble(self, fate: Fate) -> None:
        self.trouble = fate
        self.out_of_range += fate == "out_of_range"

    def hear(self, now: float) -> None:
        """Note a usable reading. A pause before it is remembered for ten times its length."""
        if now - self.heard > _SHORTEST_WAIT / 2:
            recent = [pause for pause in (*self.pauses, [now, now - self.heard]) if now - pause[0] < 10 * pause[1]]
            self.pauses = sorted(recent, key=itemgetter(1))[-_HABIT:]
        self.heard, self.trouble, self.out_of_range = now, "", 0

    @property
    def value_stands(self) -> bool:
        """Whether nothing heard since the last usable reading speaks against it."""
        return self.trouble in ("", "duplicate", "late")

    def alarm(self, now: float, interval: float, options: Options) -> tuple[Health, str] | None:
        """The status, if no usable readings are coming."""
        if self.out_of_range >= _FAULT:
            limits = " to ".join(f"{limit:g}" for limit in options.range) if options.range else "any sensor"
            return "fault", f"the last {self.out_of_range} readings were outside the range of {limits}"
        silence = now - self.heard
        if now > self.stale_at(interval, options):
            usual = "" if math.isnan(interval) else f"one usually comes every {format_duration(interval)}"
            detail = _TROUBLES.get(self.trouble, usual)
            return "stale", f"no usable reading for {format_duration(silence)}" + (detail and f"; {detail}")
        if math.isnan(self.heard):
            return "warming", f"no usable reading yet; {_TROUBLES[self.trouble]}" if self.trouble else "no reading yet"
        return None

    def stale_at(self, interval: float, options: Options) -> float:
        return self.heard + (options.stale_after or self._patience(interval, options.on_change))

    def _patience(self, interval: float, on_change: bool) -> float:
        """Several intervals, or twice the pause that a device makes again and again, as one with batches does."""
        if on_change and self.value_stands:
            return math.inf
        habit = self.pauses[0][1] if len(self.pauses) == _HABIT else 0.0
        return _FIRST_WAIT if math.isnan(interval) else max(_INTERVALS * interval, 2 * habit, _SHORTEST_WAIT)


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
