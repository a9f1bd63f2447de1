"""What no reading sets off: moments of silence, and alarms at times when a stream's engine cannot decide."""

import math
from dataclasses import dataclass

from streamsde.daemon.alarms.floor import Floor, is_past_a_limit
from streamsde.daemon.streams.runner import Runner
from streamsde.daemon.streams.running import RunningStream
from streamsde.durations import format_duration
from streamsde.engine.alarms.events import Event
from streamsde.store.entries import Silence

_ROUNDING = 0.01  # seconds by which the engine may round a silence
_LAG = 3.0  # seconds behind its journal after which a stream's floor is watched
_SHORTEST_OUTAGE = 15.0  # seconds; a broker restarts in less
_LONGEST_OUTAGE = 300.0  # seconds after which an outage is an alarm, though no sensor is overdue yet
_LONGEST_RETURN = 600.0  # seconds that devices get, at most, to come back after the daemon could not hear them
_UNWATCHED_PATIENCE = 3600.0  # seconds of silence that make a sensor dead, if its model cannot start
_OLD = 60.0  # seconds; a reading from longer ago may be part of a backlog
_RACING = 10.0  # times the clock's pace, at which the timestamps of a backlog advance
_CALM = 2.0  # seconds without that, after which a backlog is over
_LONGEST_CATCH_UP = 60.0  # seconds after which an alarm is taken to stand, whatever is still to come


@dataclass(slots=True)
class Reception:
    """Whether readings can reach the journal. It is shared by all streams."""

    problem: str = ""  # why not
    is_live: bool = False  # connected, and past what the broker had queued
    changed: float = -math.inf  # when the problem came or went
    is_outage: bool = False  # the problem has lasted for long enough to be every sensor's alarm

    def follow(self, problem: str, is_live: bool, now: float) -> None:
        if bool(problem) != bool(self.problem) or self.changed == -math.inf:
            self.changed, self.is_outage = now, False
        self.problem, self.is_live = problem, is_live


class Watchdog:
    """Times are by the daemon's clock."""

    def __init__(self, stream: RunningStream, reception: Reception, now: float) -> None:
        self._stream, self._reception, self._began = stream, reception, now
        self._floor: Floor | None = None
        self._caught_up = now  # when the engine last was
        self._reported = math.nan  # the deadline whose silence was journaled last
        self._changed = self._raced = -math.inf
        self._latest = now, self._latest_time()  # at the last look

    def current_runner(self) -> Runner | None:
        """The stream's runner, if it works and has taken all that is in the journal."""
        return None if self._stream.failure else self._stream.caught_up_runner()

    @property
    def _heard(self) -> float:
        """When the last reading arrived."""
        return max((entry.arrival for entry in self._stream.log.context.latest.values()), default=-math.inf)

    @property
    def _listening(self) -> float:
        """Since when a reading could have."""
        return max(self._reception.changed, self._began)

    def journal_silence(self, runner: Runner, now: float) -> None:
        """After a start or an outage, a sensor has its usual time again to be heard."""
        stream, deadline = self._stream, runner.stream.alarms.deadline()
        if not now > deadline + _ROUNDING or deadline == self._reported or stream.log.context.held:
            return
        usable = (channel.heard for channel in runner.channels.values())  # not those that waited with no timestamp
        heard = max((each for each in usable if math.isfinite(each)), default=-math.inf)
        patience = deadline - heard if heard > -math.inf else 0.0
        if heard >= self._listening or now - self._listening > min(patience, _LONGEST_RETURN):
            self._reported = deadline
            stream.log.append(Silence(now))

    def provisional(self, earlier: list[Event], now: float) -> list[Event]:
        """The alarms that must stand whatever the engine has come to. `earlier` is the last answer."""
        runner, kept = self.current_runner(), {event.key: event for event in earlier}
        alarms = {event.key: event for event in self._past_limits(runner, earlier, now)}
        if reason := self._why_unheard(runner, now):
            for name in self._stream.channels.values():
                alarms[name, "sensor", "sensor"] = Event(name, "sensor", "sensor", "alarm", now, reason, since=now)
        elif self._may_be_unheard(runner, now):
            alarms |= {key: event for key, event in kept.items() if event.kind == "sensor"}
        return [kept.get(key, event) for key, event in alarms.items()]

    def _past_limits(self, runner: Runner | None, earlier: list[Event], now: float) -> list[Event]:
        stream, raised = self._stream, [event for event in earlier if event.kind == "threshold"]
        busy = None if stream.failure else stream.runner
        if runner or (busy and not busy.rebuilding and 0 <= now - busy.arrival < _LAG):
            self._caught_up, self._floor = now, None
            return []
        if now - self._caught_up < _LAG and not stream.failure:
            return raised
        if not self._floor and (raised or is_past_a_limit(stream)):
            self._floor = Floor(stream)
        alarms = self._floor.alarms(now if self._reception.is_live else None) if self._floor else []
        if stream.failure or now - self._caught_up > _LONGEST_CATCH_UP:
            return alarms
        # An alarm within a backlog is left to the engine for a while, so that the events are those of `replay`.
        return [alarm for alarm in alarms if raised or now - alarm.time < _OLD]

    def _why_unheard(self, runner: Runner | None, now: float) -> str:
        """An outage is raised for all sensors at once, as soon as the first is overdue."""
        stream, reception = self._stream, self._reception
        if stream.log.context.paused:
            return ""
        if reception.problem:
            overdue = runner is not None and now > runner.stream.alarms.deadline()
            reception.is_outage |= now - reception.changed > (_SHORTEST_OUTAGE if overdue else _LONGEST_OUTAGE)
            return f"not being watched: {reception.problem}" if reception.is_outage else ""
        silence = now - max(self._heard, self._listening)
        if stream.failure and silence > (stream.config.stale_after or _UNWATCHED_PATIENCE):
            return f"no reading for {format_duration(silence)}"
        return ""

    def _may_be_unheard(self, runner: Runner | None, now: float) -> bool:
        """Whether it is too early to say that a sensor is back."""
        stream, reception = self._stream, self._reception
        if stream.log.context.paused:
            return False
        if runner and not reception.problem:
            return now > runner.stream.alarms.deadline()
        return bool(reception.problem) or self._heard < self._listening

    def note_change(self, events: list[Event], now: float) -> None:
        self._changed = now
        if any(now - event.time > _OLD for event in events):
            self._raced = now

    def is_catching_up(self, now: float) -> bool:
        """Whether the alarms last changed in a backlog, stored or still coming, whose end may overturn them."""
        if now - max(self._changed, self._began) > _LONGEST_CATCH_UP:
            return False
        then, before = self._latest
        self._latest = _, latest = now, self._latest_time()
        if now - latest > _OLD and latest - before > _RACING * (now - then):
            self._raced = now
        stream, reception = self._stream, self._reception
        is_behind = not (self.current_runner() or self._floor or stream.failure)
        return is_behind or not (reception.is_live or reception.is_outage) or now - self._raced < _CALM

    def _latest_time(self) -> float:
        return max((entry.readings[-1][0] for entry in self._stream.log.context.latest.values()), default=-math.inf)
