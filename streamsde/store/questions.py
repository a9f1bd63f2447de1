"""Hands a question to the running daemon that has the stream."""

from pathlib import Path

import msgspec

from streamsde.engine.questions import Answer, Question
from streamsde.store.requests import ask
from streamsde.store.shards import folder_of

_PATIENCE = 150.0  # seconds, which is longer than the daemon's own


def send_question(state: Path, question: Question) -> Answer:
    question.check()
    return msgspec.convert(ask(folder_of(question.stream, state), "forecast", _PATIENCE, question=question), Answer)
