"""The notice that a sensor is unlike its own past, its stream's other sensors or its fellows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from streamsde.compiled import Struct, kernel
from streamsde.engine.alarms.days import DayMeter, SlowChange
from streamsde.engine.alarms.events import Change
from streamsde.engine.alarms.sudden import Sudden
from streamsde.engine.alarms.usual import Usual
from streamsde.engine.alarms.wording import quantity


class Detectors(Struct):
    """All that runs at each reading, as one compiled call."""

    sudden: Sudden
    day: DayMeter
    occasion: int  # of the sudden change that stands, or 0
    day_over: bool

    def __init__(self) -> None:
        self.sudden, self.day = Sudden(), DayMeter()

    @kernel
    def read(self, time: float, value: float) -> bool:
        """Whether there is anything to look at."""
        self.occasion, self.day_over = self.sudden.read(time, value), self.day.read(time, value)
        return self.occasion > 0 or self.day_over


@dataclass(slots=True)
class UnusualFacts:
    """What outlasts a release."""

    cause: str = ""  # of the notice that stands
    slow: SlowChange = field(default_factory=SlowChange)
    joint: str = ""  # the verdicts of those who see several sensors
    fellows: str = ""


class Unusual:
    """One notice stands at a time. When another cause takes over, it is cleared and raised anew with that reason."""

    def __init__(self, usual: Usual, unit: str | None) -> None:
        self.facts, self.detectors, self._usual, self._unit = UnusualFacts(), Detectors(), usual, unit

    def adapt(self, routine_low: float, routine_high: float) -> None:
        """Follow the usual range, and the range of the excursions that the sensor's thresholds know as routine."""
        sudden = self.detectors.sudden
        sudden.low, sudden.high = self._usual.low, self._usual.high
        sudden.routine_low, sudden.routine_high = routine_low, routine_high
        self.detectors.day.adapt(self._usual)

    def read(self, time: float, value: float) -> Sequence[Change]:
        facts, detectors = self.facts, self.detectors
        if not (detectors.read(time, value) or facts.cause or facts.joint or facts.fellows):
            return ()
        if detectors.day_over and (day := detectors.day.close(time)):
            facts.slow.add(day, self._usual, self._unit)
        return self.decide(value)

    def decide(self, value: float) -> Sequence[Change]:
        """The changes of the notice that the latest verdicts call for."""
        facts, detectors = self.facts, self.detectors
        lasting = {"joint": facts.joint, "slow": facts.slow.reason, "fellows": facts.fellows}
        cause = next((cause for cause, reason in lasting.items() if reason), "")
        if occasion := detectors.occasion:
            cause = f"sudden {occasion}"
        if cause == facts.cause:
            return ()
        changes: list[Change] = []
        if facts.cause:
            changes.append(("clear", "another notice takes its place" if cause else self._clear_reason(value)))
        if cause:
            changes.append(("notice", lasting.get(cause) or detectors.sudden.reason(value, self._unit)))
        facts.cause = cause
        return changes

    def _clear_reason(self, value: float) -> str:
        width = self._usual.high - self._usual.low
        near = self._usual.low - width <= value <= self._usual.high + width
        return f"{quantity(value, self._unit, width / 2)}; {'as usual again' if near else 'nothing new since'}"
