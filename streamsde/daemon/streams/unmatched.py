"""The topics that came and were for no stream. A broker may change a topic, as RabbitMQ turns a dot into a slash."""

import time

from streamsde.daemon.logs import log

_NAMED = 3  # topics
_REMEMBERED = 3600.0  # seconds


class UnmatchedTopics:
    def __init__(self) -> None:
        self._heard: dict[str, float] = {}  # when, the latest last

    def note(self, topic: str) -> None:
        if not self._heard.pop(topic := topic[:200], None):
            log.warning("a message came on %s, which matches no stream", topic)
        self._heard[topic] = time.monotonic()
        if len(self._heard) > _NAMED:
            del self._heard[next(iter(self._heard))]

    def clear(self) -> None:
        self._heard.clear()

    @property
    def notice(self) -> str | None:
        topics = sorted(topic for topic, when in self._heard.items() if time.monotonic() - when < _REMEMBERED)
        return f"messages came on {', '.join(topics)}, and matched no stream" if topics else None
