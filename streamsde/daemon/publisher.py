"""Predictions, from the runners to the outbox and the dashboard."""

import time

import msgspec

from streamsde.config.service import PublishConfig
from streamsde.daemon.mqtt.outbox import Outbox
from streamsde.daemon.streams.runner import Runner
from streamsde.daemon.streams.running import RunningStream
from streamsde.engine.messages import Prediction
from streamsde.web.board import Board

_to_json = msgspec.json.Encoder().encode


def _to_msgpack(prediction: Prediction) -> bytes:
    """By way of JSON, so that an unknown number is nil, as it is null there."""
    return msgspec.msgpack.encode(msgspec.json.decode(_to_json(prediction)))


class Publisher:
    def __init__(self, config: PublishConfig, outbox: Outbox, board: Board) -> None:
        self._config, self.outbox, self._board = config, outbox, board
        self.last_only = config.batch == "last"
        self.published = 0
        self._encode = _to_json if config.format == "json" else _to_msgpack
        self._due: dict[str, float] = {}  # when each channel may publish next
        self._withheld: dict[str, Prediction] = {}  # its latest, until then

    def deliver(self, stream: RunningStream, runner: Runner, predictions: list[Prediction], news: bool) -> None:
        for prediction in predictions:
            self._board.prediction(prediction)
        if not news:
            return
        if self._config.min_interval:
            self._withheld.update((prediction.stream, prediction) for prediction in predictions)
            for name in stream.channels.values():
                self._release(name, time.monotonic())
        else:
            for prediction in predictions:
                self._publish(prediction)
        self.outbox.then(stream.log.confirm, runner.progress())

    def release(self, now: float) -> None:
        """Publish the predictions that `min_interval` has held back until now."""
        for name in list(self._withheld):
            self._release(name, now)

    def _release(self, name: str, now: float) -> None:
        if name in self._withheld and now >= self._due.get(name, now):
            self._due[name] = now + self._config.min_interval
            self._publish(self._withheld.pop(name))

    def _publish(self, prediction: Prediction) -> None:
        config = self._config
        self.outbox.put(f"{config.prefix}/{prediction.stream}/prediction", self._encode(prediction), config.qos)
        self.published += 1
