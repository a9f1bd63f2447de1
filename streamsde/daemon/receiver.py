"""The promise: a message is acknowledged only once all that it means for each stream is on the disk."""

import sqlite3
import time
import zlib
from collections import Counter
from collections.abc import Callable

from streamsde.daemon.commit_pace import CommitPace
from streamsde.daemon.logs import log
from streamsde.daemon.mqtt.inbox import Message, OversizedMessage
from streamsde.daemon.mqtt.link import Link
from streamsde.daemon.mqtt.topics import captures
from streamsde.daemon.streams.finder import StreamFinder
from streamsde.daemon.streams.routing import Router
from streamsde.daemon.streams.unmatched import UnmatchedTopics
from streamsde.store.database import Damaged, is_damage
from streamsde.store.journal import Journal

_LINGER = 0.004  # seconds for which a busy daemon gathers messages into one commit
_SMALLEST_WINDOW = 20  # messages after which an MQTT 3.1.1 broker may be waiting for us
_RETRY = 1.0  # seconds between attempts to write to a full disk


class Receiver:
    def __init__(
        self,
        link: Link,
        journal: Journal,
        router: Router,
        finder: StreamFinder,
        counters: Counter[str],
        on_stored: Callable[[str], None],
        commit_wait: float,
    ) -> None:
        self._link, self._journal, self._router, self._finder = link, journal, router, finder
        self._counters, self._on_stored = counters, on_stored
        self.handlers: dict[str, Callable[[Message], None]] = {}  # by filter, for messages that feed no stream
        self.unmatched = UnmatchedTopics()
        self.accepting = True  # a daemon that is stopping leaves messages to the broker
        self.disk_problem: str | None = None
        self.unacknowledged: list[tuple[int, int]] = []
        self.due = 0.0  # when the next commit may be, at the earliest
        self._pace = CommitPace(commit_wait)

    def hurry(self) -> None:
        """Have the next commit wait for nothing."""
        self.due = 0.0
        self._pace.hurry()

    def store(self) -> float | None:
        """Commit and acknowledge what has come, or give the seconds after which to try again."""
        link, journal = self._link, self._journal
        waiting = len(link.inbox.messages) if self.accepting else 0
        if not (waiting or journal.pending.entries or self.disk_problem):
            return None
        if (delay := self._delay(waiting)) > 0:
            return delay
        if waiting and not self.disk_problem:
            messages = link.take()
            self._counters["messages"] += len(messages)
            self.unacknowledged = [(message.connection, message.packet) for message in messages]
            while messages:  # each is let go at once, with its parsed document
                try:
                    self._take(message := messages.popleft())
                except (sqlite3.Error, Damaged):
                    raise
                except Exception as error:  # or it would come first again after every restart
                    log.error("passed over a message on %.200s: %r", message.topic, error, exc_info=error)
        if (journal.must_commit or self.disk_problem) and not self.write(self.commit):
            return _RETRY
        if self.disk_problem:
            self.disk_problem = None
            log.info("the state folder can be written again")
            link.expect_backlog()
        link.acknowledge(self.unacknowledged)
        self._pace.note_commit(now := time.monotonic())
        if len(self.unacknowledged) > 1:
            self.due = now + _LINGER
            link.send()
        self.unacknowledged = []
        return None

    def _delay(self, waiting: int) -> float:
        link, now = self._link, time.monotonic()
        if self.disk_problem:
            return self.due - now
        lingering = self.due - now if waiting < _SMALLEST_WINDOW or link.wide else 0.0
        sharing = self._pace.delay(now, link.inbox.count, waiting, link.inbox.size)
        return max(lingering, sharing) if link.live else lingering  # the end of a backlog is known by its speed

    def _take(self, message: Message) -> None:
        if message.packet:
            checksum = zlib.crc32(message.data, zlib.crc32(message.topic.encode()))
            if self._journal.is_redelivery(message.packet, checksum, message.resent):
                self._counters["redeliveries"] += 1
                for stream, signals in self._router.listeners(message.topic):
                    stream.intake.count_redelivery(signals, message)
                return
        copies = self._link.copies
        if copies.is_needed and not message.retained and copies.is_copy(message.topic, message.data):
            return
        if not self._router.is_availability(message.topic):
            self._finder.hear(message)
        if not (listeners := self._router.listeners(message.topic)):
            self._take_unread(message)
        for stream, signals in listeners:
            stream.intake.take(signals, message)

    def _take_unread(self, message: Message) -> None:
        """A message that no stream reads."""
        if type(message) is OversizedMessage:
            log.warning("passed over a message on %.200s: %s", message.topic, message.problem)
        for pattern, handler in self.handlers.items():
            if captures(pattern, message.topic) is not None:
                handler(message)
        if not self._link.has_subscribed_to(message.topic):
            self.unmatched.note(message.topic)

    def commit(self) -> None:
        for grown in self._journal.commit():
            self._on_stored(grown.name)

    def write(self, writing: Callable[[], object]) -> bool:
        """Whether it worked. If not, nothing more is taken in until a commit does."""
        try:
            writing()
        except sqlite3.Error as error:
            if is_damage(error):
                raise
            if not self.disk_problem:
                self.disk_problem = (
                    f"cannot write to the state folder ({error}); is the disk full? "
                    "Until it can, no reading is acknowledged, and they wait at the broker"
                )
                log.error("%s", self.disk_problem)
            self.due = time.monotonic() + _RETRY
            return False
        return True
