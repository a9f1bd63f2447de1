"""Hands an acknowledgement, a silence or a note to the running daemon that has the stream."""

from pathlib import Path

import msgspec

from streamsde.store.alarms import Alarm
from streamsde.store.history.events import Action
from streamsde.store.requests import ask
from streamsde.store.shards import folder_of, folders_to_read

ALL = "*"  # in place of a stream's name
_PATIENCE = 20.0  # seconds


def send_action(state: Path, action: Action) -> list[Alarm]:
    """Gives the standing alarms that it concerns, as they are afterwards."""
    folders = folders_to_read(state).values() if action.stream == ALL else [folder_of(action.stream, state)]
    answers = [ask(folder, "act", _PATIENCE, action=action) for folder in folders]
    return [alarm for answer in answers for alarm in msgspec.convert(answer, list[Alarm])]
