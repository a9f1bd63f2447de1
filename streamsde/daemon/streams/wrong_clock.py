"""Timestamps far ahead of this machine's clock. Either clock may be the wrong one, and only later events tell which.

The readings are journaled under the device's times, and count as `bad_time`. If the device's times go on until they are
sound, our clock was wrong, and the readings are journaled again to be learned. If they go back, the device's was.
"""

import math
from collections import deque

from streamsde.daemon.logs import log
from streamsde.engine.messages import EARLIEST_TIME, is_bad_time
from streamsde.store.entries import Readings
from streamsde.store.journal import StreamLog

_MOST_RETAKEN = 200_000  # entries
_LONGEST_LAG = 5 * 365 * 86_400.0  # seconds; a machine with no clock of its own starts from its last stop or its making
_SLACK = 60.0  # seconds by which a device's clock may lead ours


def may_be_true(time: float, arrival: float) -> bool:
    """Whether our own clock may be what makes a timestamp look impossible."""
    return arrival < time < (math.inf if arrival < EARLIEST_TIME else arrival + _LONGEST_LAG)


def ahead_from(journal: StreamLog, output: str) -> int:
    """The position at which the present run of such readings began, or begins."""
    earlier = journal.context.ahead.get(output)
    return (earlier.ahead_from or 0) if earlier else journal.appended


def retake_overtaken(journal: StreamLog, now: float) -> None:
    """For when no further reading comes: retake those that our clock has caught up with."""
    for output in list(journal.context.ahead):
        retake_if_followed(journal, output, now + _SLACK, now)


def retake_if_followed(journal: StreamLog, output: str, time: float | None, now: float) -> None:
    latest = journal.context.ahead[output]
    if time is None or is_bad_time(time, now) or time < latest.readings[-1][0] or journal.context.held:
        return
    kept = deque[Readings](maxlen=_MOST_RETAKEN)
    for entry in journal.entries_after(ahead_from(journal, output)):
        if type(entry) is Readings and entry.output == output and entry.ahead_from is not None:
            kept.append(entry)
    log.info("%s: the clock has been put right, so the readings that were ahead of it are learned", journal.name)
    for entry in kept or [latest]:
        journal.append(Readings(now, output, entry.readings, entry.inputs, retaken=True))
