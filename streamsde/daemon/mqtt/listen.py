"""Listening to a broker for a while, with a session that leaves nothing behind."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from streamsde.config.service import BrokerConfig
from streamsde.daemon.mqtt.client import connected_client
from streamsde.daemon.mqtt.copies import CopyFilter
from streamsde.daemon.mqtt.subscriber import FILTERS_AT_ONCE
from streamsde.daemon.mqtt.topics import broadest
from streamsde.errors import StreamsdeError
from streamsde.ingest.payload import Payload


def listen(
    broker: BrokerConfig, topics: Iterable[str], hear: Callable[[Payload], None], go_on: Callable[[], bool]
) -> None:
    """`go_on` is asked several times a second, once the broker has granted the subscriptions."""
    filters = sorted(broadest(topics))
    answers: list[Any] = []
    copies = CopyFilter(filters)

    def on_message(_client: Any, _data: Any, message: Any) -> None:
        if not copies.is_copy(message.topic, message.payload):
            hear(Payload(message.topic, bytes(message.payload), time.time()))

    client = connected_client(broker)
    client.on_subscribe = lambda _client, _data, _id, reasons, _properties: answers.extend(reasons)
    client.on_message = on_message
    for start in range(0, len(filters), FILTERS_AT_ONCE):
        client.subscribe([(topic, 0) for topic in filters[start : start + FILTERS_AT_ONCE]])
    try:
        while len(answers) < len(filters) or go_on():
            if client.loop(0.1):
                raise StreamsdeError(
                    f"{broker.address()} ended the connection; may this login subscribe to {filters[0]}?"
                )
            if refused := [topic for topic, answer in zip(filters, answers, strict=False) if answer.is_failure]:
                raise StreamsdeError(f"the broker refused the subscription to {refused[0]}; name narrower topics")
    finally:
        client.disconnect()
