"""One connection's subscriptions, from their request to the broker's answer."""

import math
import time
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

import paho.mqtt.client as mqtt
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from streamsde.daemon.logs import log
from streamsde.daemon.mqtt.refusals import Refusals, Trial

FILTERS_AT_ONCE = 8  # in one packet; AWS IoT Core takes no more
_PACKET_OVERHEAD, _FILTER_OVERHEAD = 8, 3  # bytes


class Subscription(NamedTuple):
    pattern: str
    optional: bool = False  # a guess at where a device speaks of itself, so that a refusal does no harm
    as_published: bool = False  # MQTT 5 is to show a live message's retain flag too


class Subscriber:
    def __init__(self, client: mqtt.Client, refusals: Refusals) -> None:
        self._client, self._refusals = client, refusals
        self._unsent: deque[Subscription] = deque()
        self._unanswered: dict[int | None, list[Subscription]] = {}  # by packet id
        self.refused: dict[str, str] = {}  # filters, with the reason
        self.trial: Trial | None = None
        self.last_refusal: tuple[Trial | None, float] = None, -math.inf  # if it was of one filter; and when
        self.only_qos_0 = False
        client.on_subscribe = self._on_answer

    @property
    def busy(self) -> bool:
        return bool(self._unsent or self._unanswered)

    def change(self, wanted: Iterable[Subscription], unwanted: Iterable[str]) -> None:
        self._unsent.extend(sorted(wanted))
        for pattern in unwanted:
            self._client.unsubscribe(pattern)
            self.refused.pop(pattern, None)

    def send(self, largest_packet: float) -> None:
        cautious = self._refusals.cautious
        while self._unsent and not (cautious and self._unanswered):
            if batch := self._next_batch(1 if cautious else FILTERS_AT_ONCE, largest_packet - _PACKET_OVERHEAD):
                request: Any = [(each.pattern, self._options(each)) for each in batch]
                self._unanswered[self._client.subscribe(request)[1]] = batch
                self.trial = Trial(batch[0].pattern) if cautious else None

    def _next_batch(self, most: int, room: float) -> list[Subscription]:
        """Only those that an access list is likely to treat alike, since some brokers refuse a packet as a whole."""
        batch: list[Subscription] = []
        while self._unsent and len(batch) < most:
            size = len(self._unsent[0].pattern.encode()) + _FILTER_OVERHEAD
            if batch and (size > room or _kind(self._unsent[0]) != _kind(batch[0])):
                break
            if (each := self._unsent.popleft()).pattern in self._refusals.filters:
                self._refuse(each, "it closes the connection")
            else:
                batch.append(each)
                room -= size
        return batch

    def _options(self, subscription: Subscription) -> SubscribeOptions | int:
        if self._client.protocol != mqtt.MQTTv5:
            return 1
        return SubscribeOptions(1, noLocal=True, retainAsPublished=subscription.as_published)

    def _on_answer(self, _: Any, __: Any, packet: int, reasons: list[ReasonCode], ___: Any) -> None:
        if self.trial:
            self._refusals.note_pass(self.trial)
            self.trial = None
        batch, self.last_refusal = self._unanswered.pop(packet, []), (None, -math.inf)
        for subscription, reason in zip(batch, reasons, strict=False):
            if reason.is_failure:
                alone = Trial(subscription.pattern, was_refused=True) if len(batch) == 1 else None
                self.last_refusal = alone, time.monotonic()
                self._refuse(subscription, str(reason).lower())
            else:
                self.refused.pop(subscription.pattern, None)
                self.only_qos_0 |= not reason.value

    def _refuse(self, subscription: Subscription, cause: str) -> None:
        problem = f"the broker refused the subscription to {subscription.pattern} ({cause})"
        if subscription.optional:
            log.info("%s, so only silence will show that such a device is offline", problem)
        else:
            self.refused[subscription.pattern] = f"{problem}; check its access list"
            log.error("%s", self.refused[subscription.pattern])


def _kind(subscription: Subscription) -> tuple[str, bool]:
    return subscription.pattern.partition("/")[0], subscription.optional
