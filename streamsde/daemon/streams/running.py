"""A running stream: all that the daemon holds for it. Only its own methods change it."""

import math
import time

from streamsde.config.streams import StreamConfig
from streamsde.daemon.streams.findings import Findings
from streamsde.daemon.streams.intake import Intake
from streamsde.daemon.streams.runner import Runner
from streamsde.daemon.streams.wrong_clock import retake_overtaken
from streamsde.engine.messages import channel_name
from streamsde.store.entries import Availability, Repeat
from streamsde.store.journal import StreamLog

_AWAITED_AFTER = 60.0  # seconds in which most sensors are heard, and so need no entry that says they are awaited


class SnapshotPositions:
    """Where in its journal a stream's two snapshots were taken."""

    def __init__(self) -> None:
        self.latest = self.previous = 0
        self.row: int | None = None  # of the latest, in the database
        self.last_attempt = -math.inf  # by the monotonic clock

    def restored(self, row: int, position: int) -> None:
        self.row, self.latest, self.previous = row, position, position

    def attempted(self) -> None:
        self.last_attempt = time.monotonic()

    def saved(self, row: int, position: int) -> None:
        self.row, self.latest, self.previous = row, position, self.latest


class RunningStream:
    def __init__(self, config: StreamConfig, log: StreamLog) -> None:
        self.name, self.config, self.log = log.name, config, log
        self.channels = {output: channel_name(log.name, output) for output in config.sensors()}
        log.skip_lost_seqs(self.channels)
        self.intake = Intake(config, log)
        self.findings = Findings()
        self.snapshots = SnapshotPositions()
        self.runner: Runner | None = None  # until it is started
        self.failure = ""  # why it could not be
        self.in_thread = False  # its runner is at work in a thread, and must not be touched
        self.retired = False
        self._listening_since = math.nan

    def start(self, runner: Runner) -> None:
        self.runner = runner

    def fail(self, reason: str) -> None:
        self.failure = reason

    def enter_thread(self) -> None:
        self.in_thread = True

    def leave_thread(self) -> None:
        self.in_thread = False

    def retire(self) -> None:
        self.retired = True

    def idle_runner(self) -> Runner | None:
        return None if self.in_thread else self.runner

    def caught_up_runner(self) -> Runner | None:
        """The runner, if it has taken every entry."""
        runner = self.idle_runner()
        return runner if runner and runner.position == self.log.appended and not runner.rebuilding else None

    def is_stale(self, now: float) -> bool:
        """Whether all its sensors are known to have gone silent."""
        runner = self.idle_runner()
        return bool(runner and all(each.status(now, {}).status == "stale" for each in runner.channels.values()))

    def review(self, now: float) -> None:
        """Journal what the engine lacks: readings once ahead of the clock, a sensor unheard, a device's word."""
        retake_overtaken(self.log, now)
        if math.isnan(self._listening_since):
            self._listening_since = now
        if not (runner := self.caught_up_runner()):
            return
        overdue = now - self._listening_since >= min(_AWAITED_AFTER, self.config.stale_after or math.inf)
        for signal in self.intake.signals:
            if not signal.is_input:
                health = runner.channels[signal.name].health
                if signal.offline != health.offline or (overdue and math.isnan(health.silent_since)):
                    self.log.append(Availability(now, signal.name, signal.offline))

    def take_silence(self, now: float) -> None:
        """For sensors that report on change: journal that their values still hold."""
        if self.log.context.paused or self.log.context.held:
            return
        self.intake.resume_values(now)
        if (runner := self.idle_runner()) and runner.position == self.log.committed:
            for output, channel in runner.channels.items():
                if channel.repeat_due(now):
                    self.log.append(Repeat(now, output))

    @property
    def covered(self) -> int:
        """The position that a recovery would start from. It must make again each prediction not yet delivered."""
        latest, previous = self.snapshots.latest, self.snapshots.previous
        return latest if latest <= self.log.published.position else previous
