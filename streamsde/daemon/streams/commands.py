"""Pause, resume and reset, from the broker. They go into the journal, so a recovery repeats them in their place."""

from collections.abc import Mapping
from typing import cast, get_args

from streamsde.daemon.logs import log
from streamsde.daemon.mqtt.inbox import Message
from streamsde.daemon.streams.running import RunningStream
from streamsde.store.entries import Command, Word


def obey(streams: Mapping[str, RunningStream], message: Message) -> None:
    """Takes a message on PREFIX/STREAM/command."""
    name, word = message.topic.split("/")[-2], message.data[:100].decode(errors="replace").strip(' "\r\n').lower()
    if not word or not (stream := streams.get(name)):
        return
    if message.retained or message.queued:
        log.warning("%s: ignored a command that was retained, or sent while the daemon was away", name)
    elif word not in get_args(Word):
        log.warning("%s: the commands are pause, resume and reset, not %r", name, word)
    else:
        log.info("%s: told to %s", name, word)
        stream.log.append(Command(message.arrival, cast(Word, word)))
