"""All the alarms of one sensor, and their stored form."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import msgspec

from streamsde.compiled import State
from streamsde.engine.alarms.days import DAY, SlowChange
from streamsde.engine.alarms.events import AlarmState, Event, Kind
from streamsde.engine.alarms.fellows import Profile
from streamsde.engine.alarms.limits import LimitAlarm, LimitFacts
from streamsde.engine.alarms.unusual import Unusual, UnusualFacts
from streamsde.engine.alarms.usual import Usual
from streamsde.engine.options import Options
from streamsde.engine.past import Past
from streamsde.revision import source_revision

MOST_EVENTS = 10_000  # that wait to be taken; then the oldest are dropped
_LONGEST_GAP = 7 * DAY  # that counts in full, so that one timestamp years ahead does not make all that is learned old
_RELAPSE = 3600.0  # seconds; a sensor that fails within so long of recovering is unreliable
_RELAPSES = 2  # after so many in a row, it must work for that long before its alarm clears
_RECENT = 1800.0  # seconds for which an import's last reading is taken to hold
_PROFILE_SAMPLES = 14  # of the usual range's, before a sensor is compared with others


@dataclass(slots=True)
class Facts:
    """What outlasts a release."""

    time: float = -math.inf  # of the last reading or repeat that was judged
    heard: float = math.nan  # the time of the last true reading, which may have been an error code
    value: float | None = None
    offset: float = 0.0  # added to times for the detectors, whose clock never goes back or leaps
    paused: bool = False
    resumed: float = -math.inf  # by the receiver's clock, until the next reading
    recovered: float = -math.inf  # since when the sensor has worked
    relapses: int = 0
    standing: list[Event] = field(default_factory=list)
    limits: dict[str, LimitFacts] = field(default_factory=dict)
    unusual: UnusualFacts = field(default_factory=UnusualFacts)


class SensorAlarms:
    """Times are the device's. It knows nothing of the model."""

    def __init__(self, name: str, options: Options) -> None:
        self.name, self.options = name, options
        self.events: deque[Event] = deque(maxlen=MOST_EVENTS)
        self.facts, self.failing = Facts(), False
        self.share: Callable[[float, float], None] | None = None  # passes each reading on, to be judged jointly
        self._begin()

    def _begin(self) -> None:
        self.usual, self._sample_due = Usual(), -math.inf
        self.unusual = Unusual(self.usual, self.options.unit)
        self.limits = [LimitAlarm(name, self.options) for name in self.options.thresholds]

    def read(self, time: float, value: float) -> None:
        facts = self.facts
        if not 0 <= (gap := time - facts.time) <= _LONGEST_GAP and gap < math.inf:
            facts.offset += min(max(gap, 0.0), _LONGEST_GAP) - gap
        facts.time, facts.value, clock = time, value, time + facts.offset
        for limit in self.limits:
            if change := limit.read(clock, value):
                self._change("threshold", limit.name, time, *change)
        if self.share:
            self.share(clock, value)
        for change in self.unusual.read(clock, value):
            self._change("unusual", "unusual", time, *change)
        if clock >= self._sample_due:
            self._sample(clock, value)

    def expect(self, threshold: str, eta: float) -> None:
        """Take what the inputs' plan foresees, from the next reading on.

        `eta` is the seconds until it surely passes the limit to stay there, which is a warning. It is infinite if a
        planned step turns the signal round in time, which excuses a rise, and NaN if the plan says nothing.
        """
        for limit in self.limits:
            if limit.name == threshold:
                limit.planned_eta = eta

    def _sample(self, clock: float, value: float) -> None:
        """A reading past a limit whose alarm stands is never usual."""
        if any(limit.is_failure(value) for limit in self.limits):
            self.usual.interrupt()
        elif self.usual.add(clock, value):
            self._adapt()
        self._sample_due = self.usual.due

    def _adapt(self) -> None:
        if self.usual.size:
            for limit in self.limits:
                limit.adapt(self.usual)
            reaches = [self.usual.median, *(limit.routine_reach() for limit in self.limits if limit.facts.excursions)]
            self.unusual.adapt(min(reaches), max(reaches))

    def limit_due(self) -> float:
        """When a threshold's alarm is due if no reading comes."""
        return min((limit.deadline() for limit in self.limits), default=math.inf) - self.facts.offset

    def wait_until(self, time: float, earliest: float = -math.inf) -> None:
        """No reading has come before this time, so the last one stands."""
        for limit in self.limits:
            if (due := max(limit.deadline() - self.facts.offset, earliest)) < time:
                self._change("threshold", limit.name, due, *limit.expire(due + self.facts.offset))

    def fail(self, time: float, reason: str) -> None:
        """The sensor is dead, stuck or faulty."""
        facts = self.facts
        if not self.failing and not facts.paused:
            facts.relapses = facts.relapses + 1 if 0 <= time - facts.recovered < _RELAPSE else 0
            self.failing = True
            self._change("sensor", "sensor", time, "alarm", reason)
        facts.recovered = math.inf
        for limit in self.limits:
            limit.distrust_recovery()

    def recover(self, time: float, value: float) -> None:
        """A failing sensor has given a sound reading."""
        facts = self.facts
        facts.recovered, facts.value = min(facts.recovered, time), value
        if facts.relapses < _RELAPSES or time - facts.recovered >= _RELAPSE:
            self.failing = False
            self._change("sensor", "sensor", time, "clear", "the sensor gives usable readings again")

    def pause(self, time: float) -> None:
        self.facts.paused = True
        if self.failing:
            self.failing, self.facts.recovered = False, -math.inf
            self._change("sensor", "sensor", time, "clear", "the stream is paused")

    def resume(self, now: float) -> None:
        """The pause does not count as time past a limit."""
        if self.facts.paused:
            self.facts.paused, self.facts.resumed = False, now
            for limit in self.limits:
                limit.forget_last_reading()

    def profile(self) -> Profile | None:
        """For `judge_fellows`; None while the sensor is new, failing or paused."""
        usual, days = self.usual, self.unusual.facts.slow.days
        if usual.size < _PROFILE_SAMPLES or self.failing or self.facts.paused:
            return None
        level = usual.recent_level()
        recent = days and self.facts.time + self.facts.offset - days[-1].end < 2 * DAY
        habits = (days[-1].step, days[-1].duty, days[-1].period) if recent else (math.nan,) * 3
        return Profile(level, level - usual.median, usual.high - usual.low, *habits, self.options.unit)

    @property
    def unlike_fellows(self) -> bool:
        return bool(self.unusual.facts.fellows)

    def compare(self, reason: str) -> None:
        """Take the verdict of `judge_fellows`, which is empty for a sensor like the rest."""
        self.unusual.facts.fellows = reason
        if self.facts.value is not None:
            for change in self.unusual.decide(self.facts.value):
                self._change("unusual", "unusual", self.facts.time, *change)

    def _change(self, kind: Kind, name: str, time: float, state: AlarmState, reason: str) -> None:
        facts, key = self.facts, (self.name, kind, name)
        earlier = next((event for event in facts.standing if event.key == key), None)
        previous, since = (earlier.state, earlier.since) if earlier else ("clear", time)
        event = Event(*key, state, time, reason, facts.value, previous, since)
        facts.standing = [each for each in facts.standing if each is not earlier] + [event] * (state != "clear")
        self.events.append(event)

    def restart(self) -> None:
        """Begin a new run with what has been learned. The alarms and events of the last are not this one's."""
        self.events.clear()
        self.facts, self.failing = Facts(time=self.facts.time, offset=self.facts.offset), False
        self.unusual.facts = UnusualFacts(slow=SlowChange(self.unusual.facts.slow.days))
        for limit in self.limits:
            limit.adopt(LimitFacts(limit.facts.sign, excursions=limit.facts.excursions))

    def catch_up(self, past: Past) -> None:
        """Learn again after an import, if the past now holds much that has not been seen."""
        if past.entries()[3].sum() > 1.5 * self.unusual.detectors.sudden.novelty.count:
            self.relearn(past)

    def continue_from(self, past: Past, now: float) -> None:
        """After an import that ends past a limit, the alarm comes at once if that end is recent.

        Otherwise it waits for the next reading, since a logger's file often ends after it was taken out of the cold.
        """
        facts, (times, values, *_) = self.facts, past.entries()
        if not len(times) or past.end <= facts.heard or facts.paused:
            return
        facts.value = values.item(-1)
        for limit in self.limits:
            if change := limit.continue_from(times + facts.offset, values, may_raise=now - past.end < _RECENT):
                self._change("threshold", limit.name, past.end, *change)

    def relearn(self, past: Past) -> None:
        """Learn from the past afresh. The alarms that stand go on standing, and no event is made."""
        facts, events, share = self._gathered(), self.events, self.share
        self.facts, self.events, self.share = Facts(offset=facts.offset), deque(), None
        self._begin()
        times, values, _, counts = past.entries()
        for time, value, count in zip(times.tolist(), values.tolist(), counts.tolist(), strict=True):
            interval = time - self.facts.time
            self.read(time, value)
            if count > 1:  # a mean hides the cycles and steps by which days are compared
                self.unusual.detectors.day.close(time + self.facts.offset)
                for limit in self.limits:
                    limit.rises.forget_blurred(interval)
        learned, self.events, self.share = self._gathered(), events, share
        if learned.time > facts.time:
            facts.time, facts.offset = learned.time, learned.offset
        for name, found in learned.limits.items():
            kept = facts.limits.get(name) or LimitFacts(found.sign)
            facts.limits[name] = replace(kept, excursions=max(kept.excursions, found.excursions, key=len))
        facts.unusual.slow.days = max(facts.unusual.slow.days, learned.unusual.slow.days, key=len)
        self._adopt(facts)

    def inherit(self, earlier: "SensorAlarms") -> None:
        self.load(earlier.dump(), Past())

    def _gathered(self) -> Facts:
        limits = {limit.name: limit.facts for limit in self.limits}
        return replace(self.facts, limits=limits, unusual=self.unusual.facts)

    def _adopt(self, facts: Facts) -> None:
        """The config may have changed since."""
        self.facts, self.unusual.facts = facts, facts.unusual
        facts.standing = [msgspec.structs.replace(event, stream=self.name) for event in facts.standing]
        self.failing = any(event.kind == "sensor" for event in facts.standing)
        kept = set()
        for limit in self.limits:
            if (stored := facts.limits.get(limit.name)) and stored.sign == limit.facts.sign:
                limit.adopt(stored)
                kept.add(limit.name)
        for event in facts.standing:
            if event.kind == "threshold" and event.name not in kept:
                self._change("threshold", event.name, max(facts.time, event.time), "clear", "the threshold was removed")

    def dump(self) -> State:
        """Events that have not been taken are left out."""
        working = {
            "revision": self._revision(),
            "usual": self.usual.dump(),
            "unusual": self.unusual.detectors.dump(),
            "limits": {limit.name: limit.dump() for limit in self.limits},
        }
        return {"facts": msgspec.to_builtins(self._gathered(), enc_hook=float), "working": working}

    def load(self, state: State, past: Past) -> None:
        """`state` is empty if the release that stored the stream had no alarms."""
        self._begin()
        self._adopt(msgspec.convert(state.get("facts", {}), Facts))
        working = state.get("working") or {}
        if working.get("revision") != self._revision():
            self.relearn(past)
            return
        self.usual.load(working["usual"])
        self._sample_due = self.usual.due
        self.unusual.detectors.load(working["unusual"])
        for limit in self.limits:
            limit.load(working["limits"][limit.name])

    def _revision(self) -> str:
        """All that the working state depends on."""
        limits = sorted((name, each.above, each.below) for name, each in self.options.thresholds.items())
        return f"{source_revision('engine/alarms')} {limits}"
