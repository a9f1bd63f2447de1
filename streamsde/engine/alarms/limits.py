"""The alarm of one threshold, decided from the raw readings alone."""

import math
from dataclasses import dataclass, field

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import State
from streamsde.durations import format_duration
from streamsde.engine.alarms.events import AlarmState, Change
from streamsde.engine.alarms.excursions import (
    LONGEST_DELAY,
    LONGEST_ROUTINE,
    Excursion,
    allowance,
    remember,
    routine_height,
)
from streamsde.engine.alarms.rises import LEAD, Rises
from streamsde.engine.alarms.usual import Usual
from streamsde.engine.alarms.wording import is_temperature, limit_text, past_limit, quantity
from streamsde.engine.options import Options

_FEW = 3  # readings past the limit that make an alarm, where nothing routine comes near it
_EDGE = 0.25  # of the way from the usual range to the limit, where an excursion begins
_DEADBAND = 3.0  # standard deviations of noise by which a reading is clearly inside a limit
_CLEAR_READINGS = 5
_LONGEST_HOLD = 20 * 60.0  # seconds inside the limit before an alarm clears, unless it keeps coming back
_RELAPSE = 6 * 3600.0  # seconds within which an alarm that comes back takes longer to clear


@dataclass(slots=True)
class LimitFacts:
    """What outlasts a release. Values are signed so that the limit lies above them."""

    sign: float = 1.0
    state: AlarmState = "clear"
    raised: float = -math.inf  # when the state left `clear`
    cleared: float = -math.inf
    away_since: float = math.nan  # when the readings that are paged began; NaN once they are back
    back_below: float = math.inf  # the value at which they were paged, or the limit
    hold: float = 0.0  # seconds inside the limit that it takes to clear, after a relapse
    warned_at: float = math.inf  # the value at which the warning was raised
    warning_ends: float = -math.inf  # unless the rise goes on
    inside_since: float = math.nan
    inside_readings: int = 0
    lowest: float = math.inf  # of those readings
    time: float = -math.inf  # of the last reading, while anything is going on
    value: float = -math.inf
    past_seconds: float = 0.0  # since it was last clearly inside the limit
    past_readings: int = 0
    last_past: float = -math.inf  # the time of the last reading past the limit
    excursion_began: float = math.nan
    excursion_peak: float = -math.inf
    excursion_paged: bool = False
    failed: bool = False  # this excursion or page has stayed past the limit for too long to be routine
    excursions: list[Excursion] = field(default_factory=list)


class LimitAlarm:
    def __init__(self, name: str, options: Options) -> None:
        threshold = options.thresholds[name]
        self.name, self._threshold, self._unit = name, threshold, options.unit
        self._sign, self._limit, self._delay = threshold.sign, threshold.sign * threshold.limit, threshold.delay
        self.facts, self.rises = LimitFacts(self._sign), Rises(self._limit)
        self._usual = self._edge = self._limit
        self._deadband, self._busy = 0.0, True
        self.planned_eta = math.nan  # see `SensorAlarms.expect`

    def adapt(self, usual: Usual) -> None:
        """Follow the sensor's usual range."""
        top, rises = usual.high if self._sign > 0 else -usual.low, self.rises
        rises.usual, rises.noise, rises.since = top, usual.noise, usual.since
        rises.wander, rises.has_excursions = rises.means.wander(), bool(self.facts.excursions)
        rises.forget_other_set_points()
        self._usual = min(top, self._limit)
        self._edge = self._usual + _EDGE * (self._limit - self._usual)
        self._deadband = min(_DEADBAND * usual.noise, abs(self._limit - self._sign * usual.median) / 2 + usual.noise)

    def is_failure(self, value: float) -> bool:
        return self.facts.state == "alarm" and self._sign * value > self._limit

    def routine_reach(self) -> float:
        """The reading up to which an excursion toward the limit is nothing new."""
        return self._sign * (self._usual + routine_height(self.facts.excursions))

    def adopt(self, facts: LimitFacts) -> None:
        """Go on from stored facts, which may be of another limit on the same side."""
        self.facts, self._busy = facts, True
        self.rises.limit, self.rises.paged = self._limit, not math.isnan(facts.away_since)

    def dump(self) -> State:
        """The working state."""
        bounds = [self._usual, self._edge, self._deadband]
        return {"rises": self.rises.dump(), "bounds": bounds, "planned_eta": self.planned_eta}

    def load(self, state: State) -> None:
        self.rises.load(state["rises"])
        self._usual, self._edge, self._deadband = state["bounds"]
        self.planned_eta = state["planned_eta"]

    def distrust_recovery(self) -> None:
        """The readings inside the limit came from a faulty sensor, so they do not count toward clearing."""
        self.facts.inside_since, self.facts.inside_readings = math.nan, 0

    def forget_last_reading(self) -> None:
        self.facts.value = -math.inf

    def read(self, time: float, value: float) -> Change | None:
        x = self._sign * value
        threat = self.rises.read(time, x) and self.planned_eta != math.inf
        if not (threat or self._busy or x > self._edge or self.planned_eta <= LEAD):
            return None
        facts = self.facts
        self._time_past_limit(time, x)
        change = self._decide(time, x, threat)
        if self.rises.paged:
            self._follow_return(time, x)
        self._follow_excursion(time, x)
        is_out = facts.excursion_began <= time or facts.away_since <= time
        self._busy = is_out or facts.state != "clear" or facts.past_readings > 0
        return change

    def continue_from(self, times: Vector, values: Vector, may_raise: bool) -> Change | None:
        """Count the time past the limit at the end of recorded readings. The gap after them does not count."""
        facts, change = self.facts, None
        inside = np.flatnonzero(self._sign * values <= self._limit)
        run = times[inside[-1] + 1 :] if len(inside) else times
        facts.past_seconds, facts.past_readings, self._busy = float(np.ptp(run)) if len(run) else 0.0, len(run), True
        facts.time, facts.value = times.item(-1), self._sign * values.item(-1)
        if may_raise and len(run) and facts.state != "alarm" and self._is_overdue(facts.time):
            change = self._enter("alarm", facts.time, self._past_reason(facts.past_seconds))
        self.forget_last_reading()
        return change

    def _time_past_limit(self, time: float, x: float) -> None:
        """A reading stands until the next. Noise that dips just inside the limit does not restart the count."""
        facts = self.facts
        if facts.value > self._limit:
            facts.past_seconds += max(time - facts.time, 0.0)
            facts.failed |= facts.past_seconds > LONGEST_DELAY
        if x > self._limit:
            facts.past_readings, facts.last_past = facts.past_readings + 1, time
        elif x <= self._limit - self._deadband or self._usual > self._limit - self._deadband:
            facts.past_seconds, facts.past_readings = 0.0, 0
        facts.time, facts.value = time, x

    def _decide(self, time: float, x: float, threat: bool) -> Change | None:
        facts, rises = self.facts, self.rises
        if facts.state != "alarm" and x > self._limit and self._is_overdue(time):
            return self._enter("alarm", time, self._past_reason(facts.past_seconds))
        if threat and facts.state != "alarm" and (facts.state == "warning" or not rises.levels_off()):
            eta = max(self._limit - rises.threat.level, 0.0) / rises.threat.rate
            facts.warning_ends = time + eta + min(rises.threat.length, LONGEST_ROUTINE)
            self._note_away(time)
            if facts.warned_at == math.inf:
                facts.warned_at = rises.threat.level
            if facts.state == "clear":
                return self._enter("warning", time, self._rise_reason(eta))
        if self.planned_eta <= LEAD and facts.state != "alarm":
            facts.inside_readings = 0
            return self._enter("warning", time, self._plan_reason()) if facts.state == "clear" else None
        return self._recover(time, x) if facts.state != "clear" else None

    def _is_overdue(self, time: float) -> bool:
        facts = self.facts
        if self._delay is not None:
            return facts.past_seconds >= self._delay
        if facts.past_seconds >= LONGEST_DELAY:
            return True
        if facts.past_readings < _FEW:
            return False
        return facts.state == "warning" or facts.past_seconds >= self._allowed(time)

    def _allowed(self, time: float) -> float:
        facts = self.facts
        return allowance(facts.excursions, max(facts.excursion_peak, facts.value) - self._usual, time)

    def deadline(self) -> float:
        """When the alarm is due if no reading comes, as the last one was past the limit."""
        facts = self.facts
        if facts.state == "alarm" or facts.value <= self._limit:
            return math.inf
        delay = LONGEST_DELAY if self._delay is None else self._delay
        return facts.time + max(delay - facts.past_seconds, 0.0)

    def expire(self, time: float) -> Change:
        """Raise the alarm, at or after its `deadline`."""
        facts = self.facts
        return self._enter("alarm", time, self._past_reason(facts.past_seconds + time - facts.time))

    def _recover(self, time: float, x: float) -> Change | None:
        """Clear once the readings have been back for a while: longer after a long alarm, or one that came back."""
        facts = self.facts
        unfulfilled = facts.state == "alarm" or time > facts.warning_ends
        deadband = 0.0 if unfulfilled and time - facts.last_past > LONGEST_ROUTINE else self._deadband
        # A door during a failure lets the readings fall for a while, but not back to where they were paged.
        is_away = self.rises.paged and facts.warned_at < math.inf
        rises_again = is_away and facts.inside_readings > 0 and x > facts.lowest + 2 * self._deadband
        if rises_again or x > (self._limit if unfulfilled else min(facts.warned_at, self._limit)) - deadband:
            facts.inside_since, facts.inside_readings = math.nan, 0
            return None
        if not facts.inside_readings:
            facts.inside_since, facts.lowest = time, x
        facts.inside_readings, facts.lowest = facts.inside_readings + 1, min(facts.lowest, x)
        inside, lasted = time - facts.inside_since, facts.inside_since - facts.raised
        if inside < max(_LONGEST_HOLD if is_away else min(lasted / 4, _LONGEST_HOLD), facts.hold):
            return None
        if facts.inside_readings < _CLEAR_READINGS and inside < _LONGEST_HOLD:
            return None
        side = "below" if self._sign > 0 else "above"
        reason = (
            f"back {side} {self._limit_text}" if facts.state == "alarm" else f"no longer nearing {self._limit_text}"
        )
        facts.state, facts.cleared, facts.warned_at = "clear", time, math.inf
        return "clear", f"{self._value_text} and {reason}"

    def _enter(self, state: AlarmState, time: float, reason: str) -> Change:
        facts = self.facts
        if facts.state == "clear":
            relapsed = time - facts.cleared < min(_RELAPSE, 10 * (facts.cleared - facts.raised))
            facts.hold = min(2 * (time - facts.cleared + facts.hold), _RELAPSE) if relapsed else 0.0
            facts.raised = time
        facts.state, facts.inside_readings = state, 0
        self._note_away(time)
        return state, reason

    def _note_away(self, time: float) -> None:
        """No rise is learned until the readings are back, which may be long before or after the state clears."""
        facts = self.facts
        if not self.rises.paged:
            facts.away_since, facts.back_below, self.rises.paged = time, min(facts.value, self._limit), True

    def _follow_return(self, time: float, x: float) -> None:
        facts = self.facts
        if x < facts.back_below - self._deadband or (facts.state == "clear" and time - facts.cleared > _RELAPSE):
            self.rises.end_page(brief=time - facts.away_since <= LONGEST_ROUTINE and not facts.failed)
            facts.away_since = math.nan

    def _follow_excursion(self, time: float, x: float) -> None:
        facts = self.facts
        if x > self._edge:
            if math.isnan(facts.excursion_began):
                facts.excursion_began, facts.excursion_peak, facts.excursion_paged = time, x, False
            facts.excursion_peak = max(facts.excursion_peak, x)
            facts.excursion_paged |= facts.state != "clear"
            return
        if (seconds := time - facts.excursion_began) <= LONGEST_ROUTINE and not facts.failed:
            excursion = Excursion(time, seconds, facts.excursion_peak - self._usual, facts.excursion_paged)
            facts.excursions, self.rises.has_excursions = remember(facts.excursions, excursion), True
        facts.excursion_began, facts.excursion_peak = math.nan, -math.inf
        facts.failed &= facts.state != "clear"

    @property
    def _limit_text(self) -> str:
        return limit_text(self._threshold, self._unit)

    @property
    def _value_text(self) -> str:
        return quantity(self._sign * self.facts.value, self._unit, abs(self.facts.value - self._limit))

    def _past_reason(self, seconds: float) -> str:
        return past_limit(self._sign * self.facts.value, seconds, self._threshold, self._unit)

    def _plan_reason(self) -> str:
        if self.facts.value > self._limit:
            return f"{self._value_text}; under the plan it stays past {self._limit_text}"
        eta = format_duration(self.planned_eta)
        return f"{self._value_text}; under the plan it passes {self._limit_text} in about {eta}"

    def _rise_reason(self, eta: float) -> str:
        moving = (("falling", "rising"), ("cooling", "warming"))[is_temperature(self._unit)][self._sign > 0]
        crossing = f"passes {self._limit_text} in about {format_duration(eta)}" if eta else f"past {self._limit_text}"
        return f"{self._value_text} and {moving} steadily for {format_duration(self.rises.threat.length)}; {crossing}"
