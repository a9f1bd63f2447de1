"""What the daemon subscribes to. The filters are noted in the store first, so that any later run can end them."""

import sqlite3
from collections.abc import Iterable

from streamsde.config.file import Config
from streamsde.daemon.mqtt.link import Link
from streamsde.daemon.mqtt.subscriber import Subscription
from streamsde.daemon.mqtt.topics import broadest, includes, is_filter
from streamsde.daemon.names import is_own
from streamsde.daemon.streams.running import RunningStream
from streamsde.daemon.streams.signals import signals_of
from streamsde.daemon.streams.templates import is_template
from streamsde.errors import UsageError
from streamsde.ingest.availability import availability_topics
from streamsde.ingest.source import Source
from streamsde.store.database import get_meta, set_meta
from streamsde.store.shards import WHOLE, Shard

_KEY = "subscriptions"


def subscriptions(config: Config, shard: Shard = WHOLE, others: Iterable[str] = ()) -> set[Subscription]:
    """Those that a shard needs, with `others`. Raises `UsageError` for a stream that could never hear anything."""
    needed = {*config.discovery.topics, *others}
    guessed = {topic for pattern in config.discovery.topics for topic in availability_topics(Source(topic=pattern))}
    for name, stream in config.streams.items():
        try:
            readers = [signal.reader for signal in signals_of(stream)]
        except UsageError as error:
            raise UsageError(f"streams.{name}: {error}") from error
        for reader in readers:
            if is_own(reader.source.topic, config.publish.prefix):
                raise UsageError(f"streams.{name}: {reader.source.topic} is the daemon's own output")
            if is_template(stream) or shard.owns(name):
                needed.update(reader.topics)
                (needed if reader.source.availability else guessed).update(reader.availability.topics)
    commands = f"{config.publish.prefix}/+/command"
    return {
        Subscription(pattern, optional=pattern not in needed, as_published=pattern == commands)
        for pattern in broadest(needed) | broadest(needed | guessed)
    }


class Subscriptions:
    def __init__(self, link: Link, db: sqlite3.Connection) -> None:
        self._link, self._db = link, db
        self._wanted: set[Subscription] = set()
        self._patterns: set[str] = set()
        self._filters: list[str] = []  # those with wildcards
        self.missing: set[str] = set()  # availability topics of discovered streams

    def replace(self, wanted: set[Subscription], renew: bool = True) -> None:
        patterns, earlier = {each.pattern for each in wanted}, set(get_meta(self._db, _KEY, ()))
        if not patterns <= earlier:
            set_meta(self._db, _KEY, sorted(patterns | earlier))
        self._wanted, self._patterns, self._filters = wanted, patterns, list(filter(is_filter, patterns))
        self._link.subscribe(wanted, earlier, renew)

    def note(self, stream: RunningStream) -> None:
        for topic in (topic for signal in stream.intake.signals for topic in signal.reader.availability.topics):
            if topic not in self._patterns and not any(includes(pattern, topic) for pattern in self._filters):
                self.missing.add(topic)

    def add_missing(self) -> None:
        self.replace(self._wanted | {Subscription(topic, optional=True) for topic in self.missing}, renew=False)
        self.missing.clear()
