"""The notice that a sensor is unlike its own past, its stream's other sensors or its fellows."""

import math
from dataclasses import dataclass, field

from streamsde.compiled import Struct, kernel
from streamsde.engine.alarms.days import DAY, DayMeter, SlowChange
from streamsde.engine.alarms.events import Change
from streamsde.engine.alarms.novelty import NOTHING, ROUGHNESS, TIME_OF_DAY, VALUE, Novelty
from streamsde.engine.alarms.shift import Shift
from streamsde.engine.alarms.usual import Usual
from streamsde.engine.alarms.wording import quantity

_SHOWN = 8  # readings for which a notice of a new value stands, at the least
_REST = 60  # readings after a new value, in which another belongs to the same occasion
_FAR = 0.5  # of the earlier range; while the readings stay so far outside it, the notice stands
_ACCEPTED = 0.1  # times the readings before them, after which such readings are the new level; a day at the most


class Detectors(Struct):
    """All that runs at each reading, as one compiled call."""

    novelty: Novelty
    shift: Shift
    day: DayMeter
    new: int  # what is new about the last reading, if that begins an occasion
    day_over: bool
    last_new: int = -_REST  # in the count of readings
    shown_until: int
    far_below: float = -math.inf
    far_above: float = math.inf
    far_readings: float  # the count until which readings out there keep the notice standing
    far_time: float

    def __init__(self) -> None:
        self.novelty, self.shift, self.day = Novelty(), Shift(), DayMeter()

    @kernel
    def read(self, time: float, value: float) -> int:
        """1 if a sudden change stands, plus 2 if the day is over."""
        new, count, values = self.novelty.read(time, value), self.novelty.count, self.novelty.values
        self.new = new if count - self.last_new > _REST else NOTHING
        if self.new:
            far = _FAR * (values.highest - values.lowest)
            self.shown_until, self.far_below, self.far_above = count + _SHOWN, values.lowest - far, values.highest + far
            self.far_readings, self.far_time = (1 + _ACCEPTED) * count, time + DAY
        if new:
            self.last_new = count
        if not self.far_below <= value <= self.far_above and count < self.far_readings and time < self.far_time:
            self.shown_until = count + _SHOWN
        elif count >= self.shown_until and count - self.last_new > _REST:
            self.far_readings = 0.0
        sudden = self.shift.read(time, value) or count < self.shown_until
        return int(sudden) + 2 * int(self.day.read(time, value))


@dataclass(slots=True)
class UnusualFacts:
    """What outlasts a release."""

    cause: str = ""  # of the notice that stands: sudden, slow, joint or fellows
    slow: SlowChange = field(default_factory=SlowChange)
    joint: str = ""  # the verdicts of those who see several sensors
    fellows: str = ""


class Unusual:
    """One notice stands at a time. It is cleared when its own cause ends, and another cause may then raise it anew."""

    def __init__(self, usual: Usual, unit: str | None) -> None:
        self.facts, self.detectors, self._usual, self._unit = UnusualFacts(), Detectors(), usual, unit

    def read(self, time: float, value: float) -> Change | None:
        found, facts = self.detectors.read(time, value), self.facts
        if not (found or facts.cause or facts.joint or facts.fellows or facts.slow.reason):
            return None
        if found & 2 and (day := self.detectors.day.close(time)):
            facts.slow.add(day, self._usual, self._unit)
        causes = {"sudden": found & 1, "slow": facts.slow.reason, "joint": facts.joint, "fellows": facts.fellows}
        if facts.cause:
            if causes.get(facts.cause):
                return None
            facts.cause = ""
            return "clear", f"{self._text(value)}, and no longer unusual"
        facts.cause = next((cause for cause, stands in causes.items() if stands), "")
        if not facts.cause:
            return None
        return "notice", self._sudden_reason(value) if facts.cause == "sudden" else str(causes[facts.cause])

    def _text(self, value: float) -> str:
        return quantity(value, self._unit, (self._usual.high - self._usual.low) / 2)

    def _sudden_reason(self, value: float) -> str:
        new, novelty, shift = self.detectors.new, self.detectors.novelty, self.detectors.shift
        values, unit = novelty.values, self._unit

        def pair(one: float, other: float) -> tuple[str, str]:
            return quantity(one, unit, abs(one - other)), quantity(other, unit, abs(one - other))

        if new == VALUE and values.lowest < value < values.highest:
            return "{}; it has seldom or never been between {} and {}".format(
                quantity(value, unit, values.above - values.below), *pair(values.below, values.above)
            )
        if new == VALUE:
            side, extreme = ("above", values.highest) if value > values.highest else ("below", values.lowest)
            return "{}; it has not been much {side} {} before".format(*pair(value, extreme), side=side)
        if new == TIME_OF_DAY:
            return "{}, against {} as usual at this time of day".format(*pair(value, novelty.expected))
        if new == ROUGHNESS:
            steps = pair(novelty.roughness, novelty.usual_roughness)
            return "moves by {} from one reading to the next, against {} as usual".format(*steps)
        if shift.shifted:
            return "has shifted to {} from {}".format(*pair(shift.mean, shift.reference))
        return f"{self._text(value)}, far outside its earlier range"
