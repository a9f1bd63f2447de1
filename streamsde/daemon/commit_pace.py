"""When the next commit is due. Each one writes whole pages, so a steady flow of messages shares them.

A broker sends only so many messages ahead of their acknowledgements, and does not say how many. So a flow that comes
soon after a commit and then falls silent may be waiting for the daemon, and is committed early.
"""

import math

_BURST = 8  # commits that may follow each other at once after a quiet spell, so that a lone reading never waits
_SILENCE = 2.0  # times as long as the waiting messages took to come; a flow in regular bursts never pauses for so long
_FULL = 32_768  # bytes, beside which the pages that any commit writes matter little
_BYTES_PER_MESSAGE = 64  # that a commit holds beside a payload's readings


class CommitPace:
    """Times are by the monotonic clock. Counts are of the messages that need an acknowledgement, since the start."""

    def __init__(self, longest_wait: float) -> None:
        self._longest_wait = longest_wait
        self._due = self._committed = self._heard = -math.inf  # the last two: of the latest commit, and message
        self._count = self._committed_count = self._last_batch = 0

    def delay(self, now: float, count: int, messages: int, size: int) -> float:
        """The seconds for which some messages, of that many bytes in all, may yet wait."""
        if count != self._count:
            self._count, self._heard = count, now
        if size + messages * _BYTES_PER_MESSAGE >= _FULL:
            return 0.0
        due, batch = self._due, count - self._committed_count
        if batch and 2 * batch >= self._last_batch:  # the broker's window may be full
            due = min(due, self._heard + _SILENCE * (self._heard - self._committed))
        return due - now

    def note_commit(self, now: float) -> None:
        wait = self._longest_wait
        self._due = min(max(self._due, now - _BURST * wait) + wait, now + wait)
        self._committed = now
        if self._count > self._committed_count:
            self._last_batch, self._committed_count = self._count - self._committed_count, self._count

    def hurry(self) -> None:
        self._due = -math.inf
