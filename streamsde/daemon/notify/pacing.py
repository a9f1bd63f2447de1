"""When a recipient's next message may go. Times are by the monotonic clock."""

import math
from collections.abc import Hashable

_QUIET = 2.0  # seconds without a further alarm, after which those that are due go as one message
_LONGEST_GATHERING = 10.0
_LONGEST_WAIT_FOR_MORE = 60.0  # while further sensors are about to be found dead
_BURST, _REFILL = 10, 60.0  # after so many messages in a row, one in so many seconds
_FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 60.0  # seconds after a failure; it doubles with each


class Pacing:
    def __init__(self) -> None:
        self._news: set[Hashable] = set()
        self._first = self._last = -math.inf  # when the news began, and when it last grew
        self._paid_until = -math.inf  # each message costs `_REFILL` seconds
        self._pause, self._retry = 0.0, -math.inf

    def is_gathered(self, news: set[Hashable], expects_more: bool, now: float) -> bool:
        """Whether to stop waiting for more. `news` is all that is due but reminders."""
        if not news <= self._news:
            self._first, self._last = self._first if self._news else now, now
        self._news = news
        if not news:
            return True
        if expects_more or now - self._last < _QUIET:
            return now - self._first >= (_LONGEST_WAIT_FOR_MORE if expects_more else _LONGEST_GATHERING)
        return True

    def may_send(self, now: float) -> bool:
        return now >= self._retry and (not self._news or self._paid_until - now <= (_BURST - 1) * _REFILL)

    def succeeded(self, now: float) -> None:
        if self._news:
            self._paid_until = max(self._paid_until, now) + _REFILL
        self._news, self._pause = set(), 0.0

    def failed(self, now: float) -> None:
        self._pause = min(max(2 * self._pause, _FIRST_PAUSE), _LONGEST_PAUSE)
        self._retry = now + self._pause
