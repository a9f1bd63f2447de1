"""Each stream's status: the engine's word, with what only the daemon knows, published when it changes."""

import math
import random
import time
from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import structs

from streamsde.daemon.logs import log
from streamsde.daemon.mqtt.outbox import ROOM, Outbox
from streamsde.daemon.streams.runner import Runner, describe_failure
from streamsde.daemon.streams.running import RunningStream
from streamsde.durations import format_duration
from streamsde.engine.messages import FATES, Health, Status
from streamsde.store.entries import Entry
from streamsde.store.notices import Notices
from streamsde.web.board import Board

if TYPE_CHECKING:
    from streamsde.engine.channel import Channel

_FIGURES = 200  # statuses in a second, at most, that bring only new figures
_DESCRIPTIONS = 10  # of models, in a second
_BEHIND = 10.0  # seconds of unlearned readings at which a stream is degraded
_GRACE = 5.0  # seconds for which a stream that is starting keeps its retained status
_ALARMS = ("stale", "fault")
_ABRIDGED: tuple[dict[str, Any], ...] = {"model": {}}, {"forecasts": []}, {"reason": ""}
_encode = msgspec.json.Encoder(enc_hook=lambda value: value.tolist()).encode


class Statuses:
    def __init__(self, prefix: str, outbox: Outbox, board: Board, earlier: Iterable[Status], notices: Notices) -> None:
        self._prefix, self._outbox, self._board, self._notices = prefix, outbox, board, notices
        self.latest = {status.stream: status for status in earlier}
        self.disk_problem: str | None = None
        self.reception_problem: str | None = None  # why readings may not be reaching the daemon
        self.unmatched: str | None = None  # tells of the topics that came and were for no stream
        self._shown: dict[str, bytes] = {}
        self._sent: dict[str, bytes] = {}
        self._described: dict[str, tuple[object, int, float]] = {}  # estimator, seq, and when to renew
        self._described_earlier = set(self.latest) if len(self.latest) > _FIGURES else set()  # by the last run
        self._added: dict[str, float] = {}
        self._figures_due: dict[str, float] = {}  # by stream, on the monotonic clock

    def add(self, stream: RunningStream, now: float) -> None:
        self._added[stream.name] = now
        for output, sensor in stream.config.sensors().items():
            self._described.pop(name := stream.channels[output], None)
            self._board.describe(name, sensor.unit, sensor.thresholds, not stream.config.horizons, sensor.topic)

    def keep_only(self, streams: Iterable[RunningStream]) -> None:
        """Withdraw the retained messages of every other channel."""
        for name in self.latest.keys() - {name for stream in streams for name in stream.channels.values()}:
            del self.latest[name]
            self._shown.pop(name, None)
            self._sent.pop(name, None)
            self._described.pop(name, None)
            for topic in ("status", "alarms"):
                self._outbox.put(f"{self._prefix}/{name}/{topic}", b"", retain=True)
            self._board.remove(name)

    def publish_again(self) -> None:
        """A broker that has restarted may have lost what it retained."""
        self._sent.clear()

    def _can_wait(self, stream: RunningStream, now: float) -> bool:
        """Very many streams take turns to renew their figures. A change of health waits for nothing."""
        if len(self.latest) <= _FIGURES or time.monotonic() >= self._figures_due.get(stream.name, 0.0):
            return False
        runner = stream.idle_runner()
        if not runner or stream.failure or runner.error or self.disk_problem or stream.log.context.paused:
            return False
        return now - _next_arrival(runner.queue, now) < _BEHIND and all(
            name in self._sent and self.latest[name].status == self._likely_health(runner.channels[output], now)
            for output, name in stream.channels.items()
        )

    def _likely_health(self, channel: "Channel", now: float) -> Health:
        word = channel.problem(now) or self._board.panels[channel.name].latest
        return word.status if word else "warming"

    def refresh(self, stream: RunningStream, now: float, connected: bool, routine: bool = False) -> None:
        if routine and self._can_wait(stream, now):
            return
        self._figures_due[stream.name] = time.monotonic() + len(self.latest) / _FIGURES * random.uniform(0.5, 1.0)
        runner = stream.runner
        starting = not stream.failure and (runner is None or runner.recovering or _yet_to_begin(runner, stream))
        for output, name in stream.channels.items():
            try:
                status = self._starting(stream, name) if starting else self._status(stream, output, name, now)
                encoded = _encode(status)
            except Exception as error:
                self._described.pop(name, None)
                status = self._with(stream, name, "fault", describe_failure(error))
                encoded = _encode(status)
            if (before := self.latest.get(name)) and before.status != status.status:
                self._sent.pop(name, None)
            if encoded != self._shown.get(name):
                self._shown[name] = encoded
                self._show(status, starting)
            quiet = starting and abs(now - self._added[stream.name]) < _GRACE
            room = ROOM // 10 if routine and name in self._sent else 2 * ROOM  # new figures never hold predictions up
            if encoded != self._sent.get(name) and connected and not quiet and len(self._outbox.waiting) < room:
                self._sent[name] = encoded
                self._publish(status, encoded)

    def _show(self, status: Status, starting: bool) -> None:
        was = before.status if (before := self.latest.get(status.stream)) else None
        self.latest[status.stream] = status
        self._board.status(status)
        if status.status in _ALARMS and status.status != was:
            log.warning("%s: %s: %s", status.stream, status.status, status.reason)
        elif was in _ALARMS and status.status not in _ALARMS and not starting:
            log.info("%s: readings are usable again", status.stream)

    def _publish(self, status: Status, encoded: bytes) -> None:
        """A status that is too large for the broker goes without its details, since a dead sensor must be told of."""
        topic, outbox = f"{self._prefix}/{status.stream}/status", self._outbox
        for omitted in _ABRIDGED if outbox.is_restricted else ():
            if not outbox.may_send(topic, encoded):
                encoded = _encode(status := structs.replace(status, **omitted))
        outbox.put(topic, encoded, retain=True)

    def _starting(self, stream: RunningStream, name: str) -> Status:
        if stream.runner:
            share = stream.runner.position / max(stream.log.committed, 1)
            reason = f"going through its stored readings ({share:.0%})"
        else:
            reason = "learning its history" if stream.in_thread else "loading its model; the first start compiles it"
        return self._with(stream, name, "warming", reason)

    def _status(self, stream: RunningStream, output: str, name: str, now: float) -> Status:
        runner = stream.runner
        if not runner or stream.failure:
            return self._with(stream, name, "fault", stream.failure)
        lag = now - runner.arrival if runner.position < stream.log.committed else 0.0
        if stream.in_thread:
            status = self.latest.get(name) or self._with(stream, name, "warming", "no reading yet")
        else:
            status = self._explained(stream, output, self._ask(runner.channels[output], now - lag if lag > 0 else now))
        if fault := self.disk_problem or runner.error:
            return structs.replace(status, status="fault", reason=fault)
        if stream.log.context.paused:
            return structs.replace(status, status="stale", reason="paused by a command; readings are stored only")
        if (behind := now - _next_arrival(runner.queue, now)) > _BEHIND:
            reason = f"{format_duration(behind)} behind its readings, which are stored and will be learned"
            return structs.replace(status, status="degraded", reason=reason)
        return status

    def _ask(self, channel: "Channel", now: float) -> Status:
        """A model's description is the dear part of a status, so many streams take turns to renew theirs."""
        known, seq, due = self._described.get(channel.name, (None, 0, 0.0))
        if known is channel.estimator and (seq == channel.seq or time.monotonic() < due):
            return channel.status(now, self.latest[channel.name].model)
        earlier = self.latest.get(channel.name) if channel.name in self._described_earlier else None
        self._described_earlier.discard(channel.name)  # describing them all at once would hold a recovery up
        model = (earlier and earlier.model) or None
        status = channel.status(now, model)
        pause = (len(self.latest) - 10) / _DESCRIPTIONS * random.uniform(0.5, 1.5)
        self._described[channel.name] = channel.estimator, -1 if model else channel.seq, time.monotonic() + pause
        return status

    def _explained(self, stream: RunningStream, output: str, status: Status) -> Status:
        """Say why a stream has heard nothing usable, and what it has lost."""
        if status.status in _ALARMS or math.isnan(status.time):
            signal = next(signal for signal in stream.intake.signals if signal.name == output and not signal.is_input)
            if cause := self.reception_problem or ("" if signal.offline else signal.why_silent()):
                status.reason += f"; {cause}"
            if self.unmatched and not signal.heard:
                status.reason += f"; {self.unmatched}"
        refused_plans = [str(signal.trouble) for signal in stream.intake.signals if signal.is_plan and signal.trouble]
        status.reason = "; ".join([status.reason, *refused_plans, *self._notices.about(stream.name, status.stream)])
        return status

    def _with(self, stream: RunningStream, name: str, health: Health, reason: str) -> Status:
        """The last known figures under a new heading."""
        if known := self.latest.get(name):
            return structs.replace(known, status=health, reason=reason)
        unknown = dict.fromkeys(("time", "value", "interval", "coverage", "skill", "rmse"), math.nan)
        counts = dict.fromkeys(("received", *FATES), 0)
        fields = {"level": stream.config.level, "forecasts": [], "counts": counts, "model": {}, **unknown}
        return Status(name, health, reason, **fields)  # type: ignore[arg-type]


def _yet_to_begin(runner: Runner, stream: RunningStream) -> bool:
    return math.isnan(runner.arrival) and runner.position < stream.log.committed and not stream.in_thread


def _next_arrival(queue: deque[Entry], now: float) -> float:
    try:
        return queue[0].arrival
    except IndexError:  # a thread may empty it at any moment
        return now
