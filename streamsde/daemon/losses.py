"""Tells of readings that are gone for good: those that the broker dropped, and those in a damaged database."""

from collections import Counter
from collections.abc import Iterable

from streamsde.daemon.logs import log
from streamsde.daemon.streams.running import RunningStream
from streamsde.store.journal import Journal
from streamsde.store.notices import Notice, Notices

_DAMAGE_IS_A_PROBLEM = 600.0  # seconds, in which monitoring notices it; then it is only a notice
_EXPIRY_PERIOD = 60.0  # seconds


class Losses:
    def __init__(self, journal: Journal, counters: Counter[str], last_contact: float) -> None:
        self._journal, self._counters = journal, counters
        self._last_contact = last_contact  # with the broker
        self.notices = Notices(journal.db)
        self._expiry_due = 0.0
        counters["readings_missed"] = 0

    @property
    def problem(self) -> str | None:
        damage = self.notices.get("", "damage")
        return damage.text if damage and self._journal.uptime - damage.uptime < _DAMAGE_IS_A_PROBLEM else None

    def tick(self, connected: bool, now: float) -> None:
        if connected:
            self._last_contact = now
        if (uptime := self._journal.uptime) > self._expiry_due:
            self._expiry_due = uptime + _EXPIRY_PERIOD
            self.notices.expire(uptime)

    def reconnect(self, streams: Iterable[RunningStream], session_kept: bool, now: float) -> None:
        for stream in streams:
            if not stream.config.on_change:  # whose silence says nothing
                stream.intake.begin_outage(self._last_contact, now, session_kept)

    def look_at(self, stream: RunningStream, now: float) -> None:
        """For when the broker's queue has been drained."""
        if not (runner := stream.caught_up_runner()):
            return
        for output, outage in stream.intake.take_outages():
            past = runner.channels[output].past
            if (missing := outage.missing(past.times[: past.size], now)) > outage.told:
                self._counters["readings_missed"] += missing - outage.told
                outage.told, name = missing, stream.channels[output]
                self.notices.add(Notice(name, "outage", text := outage.explain(missing), self._journal.uptime))
                log.warning("%s: %s", name, text)
