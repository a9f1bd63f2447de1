"""Commands from the broker. Pause, resume and reset go into the journal, so a recovery repeats them in their place."""

from collections.abc import Callable, Mapping
from typing import cast, get_args

import msgspec

from streamsde.daemon.logs import log
from streamsde.daemon.mqtt.inbox import Message
from streamsde.daemon.streams.running import RunningStream
from streamsde.durations import parse_duration
from streamsde.engine.messages import channel_name
from streamsde.errors import UsageError
from streamsde.store.entries import Command, Word
from streamsde.store.history.events import Action

_LONGEST = 4096  # bytes


class _Order(msgspec.Struct, forbid_unknown_fields=True):
    command: str
    length: str | float = msgspec.field(default="", name="for")  # of a silence
    note: str = ""
    by: str = "MQTT"
    output: str = ""  # by default all of the stream's


def obey(streams: Mapping[str, RunningStream], act: Callable[[Action], object], message: Message) -> None:
    """Takes a message on PREFIX/STREAM/command."""
    name = message.topic.split("/")[-2]
    if not message.data.strip() or not (stream := streams.get(name)):
        return
    if message.retained or message.queued:
        log.warning("%s: ignored a command that was retained, or sent while the daemon was away", name)
        return
    try:
        order, now = _parse(message.data[:_LONGEST].decode(errors="replace")), message.arrival
        word, sensor = order.command.lower(), channel_name(name, order.output)
        if word in get_args(Word):
            stream.log.append(Command(now, cast(Word, word)))
        elif word in ("ack", "acknowledge"):
            act(Action(sensor, "acknowledge", now, order.by, order.note))
        elif word == "silence":
            act(Action(sensor, "silence", now, order.by, order.note, now + parse_duration(order.length)))
        else:
            raise UsageError(f"the commands are pause, resume, reset, ack and silence, not {word[:100]!r}")
    except (UsageError, msgspec.DecodeError) as error:
        log.warning("%s: %.300s", name, error)
    else:
        log.info("%s: told to %s", name, word)


def _parse(text: str) -> _Order:
    """A JSON object, `ack NOTE`, `silence LENGTH`, or one word."""
    if text.lstrip().startswith("{"):
        return msgspec.json.decode(text, type=_Order)
    text = text.strip(' "\r\n')
    word, _, rest = text.partition(" ")
    if word.lower() == "silence":
        return _Order(word, length=rest)
    return _Order(word, note=rest) if word.lower() in ("ack", "acknowledge") else _Order(text)
