"""Finds the publishes and subscriptions that a broker answers by closing the connection, so that the rest can go on.

After two such ends, whatever has not yet been seen to pass is put on trial: sent alone, and waited for. What ends the
connection at three trials in a row is refused for a while.
"""

import math
import time
from collections import Counter
from typing import NamedTuple

from streamsde.daemon.logs import log

_CAUTION = 600.0  # seconds for which an end of the connection is remembered
_FIRST_RETRY, _LAST_RETRY = 60.0, 3600.0  # seconds after which the broker is asked again, doubling each time
_TRIALS = 3
_ALIKE = 3  # refused topics that stand for all with their first and last level, as homeassistant/.../config


class Trial(NamedTuple):
    topic: str
    size: int | None = None  # of a payload; a subscription has none
    was_refused: bool = False  # in so many words; RabbitMQ does that, and then closes the connection


class Refusals:
    def __init__(self) -> None:
        self.cautious = False
        self.count = 0  # messages set aside
        self._retry = _FIRST_RETRY
        self.forget()

    def forget(self) -> None:
        """The broker may have changed its mind."""
        self.filters: set[str] = set()
        self._least: dict[str | tuple[str, str], int] = {}  # the least size refused, by topic or kind of topic
        self._passed: dict[str | tuple[str, str], int] = {}  # the greatest size seen to pass
        self._failed: Counter[str] = Counter()  # trials in a row
        self._last_end = self._last_refusal = self._problem_until = -math.inf
        self._problem = ""

    @property
    def problem(self) -> str | None:
        return self._problem if time.monotonic() < self._problem_until else None

    def review(self) -> set[str]:
        """Call it often. Gives the filters that are to be tried again."""
        now, filters = time.monotonic(), set()
        if (self._least or self.filters) and now - self._last_refusal > self._retry:
            filters = self.filters
            self.forget()
            self._last_end, self._retry = now, min(2 * self._retry, _LAST_RETRY)
        self.cautious &= bool(self._least or self.filters) or now - self._last_end < _CAUTION
        return filters

    def is_refused(self, topic: str, size: int) -> bool:
        return size >= min(self._least.get(topic, math.inf), self._least.get(_kind(topic), math.inf))

    def has_passed(self, topic: str, size: int) -> bool:
        return size <= self._passed.get(topic, -1)

    def note_pass(self, trial: Trial) -> None:
        self._failed.pop(trial.topic, None)
        for key in () if trial.size is None else (trial.topic, _kind(trial.topic)):
            self._passed[key] = max(self._passed.get(key, 0), trial.size or 0)

    def note_end(self, trial: Trial | None) -> None:
        """The broker has closed the connection, with something of ours unanswered."""
        now = time.monotonic()
        self.cautious |= now - self._last_end < _CAUTION
        self._last_end = now
        if not trial:
            self._passed.clear()
            return
        self._failed[trial.topic] += 1
        if trial.was_refused or self._failed[trial.topic] >= _TRIALS:
            del self._failed[trial.topic]
            self._last_refusal = now
            if trial.size is None:
                self.filters.add(trial.topic)
            else:
                self._refuse(trial.topic, trial.size)

    def _refuse(self, topic: str, size: int) -> None:
        may_be_too_large = size > max(self._passed.values(), default=0)
        self._least[topic], kind = size if may_be_too_large else 0, _kind(topic)
        alike = [least for other, least in self._least.items() if isinstance(other, str) and _kind(other) == kind]
        if len(alike) >= _ALIKE and min(alike) > self._passed.get(kind, -1):
            self._least[kind] = min(alike)
        self.report(
            f"the broker closes the connection at a publish to {topic} ({size} bytes), so such messages are set "
            f"aside; check its access list{' and its limit on the size of a packet' * may_be_too_large}",
            _LAST_RETRY,
        )

    def report(self, problem: str, seconds: float = 60.0) -> None:
        log.error("%s", problem)
        self._problem, self._problem_until = problem, max(self._problem_until, time.monotonic() + seconds)


def _kind(topic: str) -> tuple[str, str]:
    return topic.partition("/")[0], topic.rpartition("/")[2]
