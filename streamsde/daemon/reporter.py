"""Keeps the status file, for when the daemon has ended. While it runs, `streamsde status` asks the daemon itself."""

import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from streamsde.store.status_file import Report, write_report

_LOOK = 5.0  # seconds between looks for a change of a status or of the problem
_FIGURES = 600.0  # seconds after which other changes are written too
_IDLE = 3600.0  # the same if no message has come, so that an idle daemon spares its disk
_BYTES_PER_SECOND = 20_000  # at most, on average


class Reporter:
    def __init__(self, folder: Path, report: Callable[[], Report]) -> None:
        self._folder, self._report = folder, report
        self._headlines: object = None
        self._due, self._written = 0.0, -math.inf
        self._messages = 0  # at the last writing

    def tick(self, now: float) -> None:
        if now < self._due:
            return
        self._due, report = now + _LOOK, self._report()
        statuses = [(status.stream, status.status) for status in report.streams]
        headlines = report.connected, report.problem, statuses, report.alarms, report.silences
        messages = report.counters["messages"]
        if headlines != self._headlines or now - self._written > (_IDLE if messages == self._messages else _FIGURES):
            self._headlines, self._written, self._messages = headlines, now, messages
            self._due += self.write() / _BYTES_PER_SECOND

    def write(self) -> int:
        with suppress(OSError):
            return write_report(self._folder, self._report())
        return 0
