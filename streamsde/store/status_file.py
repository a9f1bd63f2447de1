"""The daemon's latest word on itself and its streams, for `streamsde status`."""

import os
import time
import zlib
from contextlib import suppress
from pathlib import Path

import msgspec

from streamsde.durations import format_duration
from streamsde.engine.messages import Status
from streamsde.errors import StreamsdeError
from streamsde.store.alarms import Alarm, Remark, gravest_first, stored_standing
from streamsde.store.deflating import deflate, inflate
from streamsde.store.lock import is_locked
from streamsde.store.requests import ask

_FILE = "status"
_PATIENCE = 5.0  # seconds for a running daemon to answer


class Report(msgspec.Struct):
    written: float
    connected: bool
    problem: str | None
    counters: dict[str, int]
    streams: list[Status]
    running: bool = False
    notices: list[str] = []  # what an operator should know, though the daemon works
    alarms: list[Alarm] = []  # those that stand, the gravest first
    silences: dict[str, Remark] = {}  # by sensor
    message_rate: float = 0.0  # the usual number in a second, by which the next run knows the end of a backlog


def write_report(folder: Path, report: Report) -> int:
    """Gives its bytes before compression. It is not synced: nothing is lost with it."""
    draft, record = folder / f"{_FILE}.part", msgspec.msgpack.encode(report, enc_hook=lambda value: value.tolist())
    with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(deflate(record))
    draft.replace(folder / _FILE)
    return len(record)


def read_report(folder: Path) -> Report:
    try:
        report = msgspec.msgpack.decode(inflate((folder / _FILE).read_bytes()), type=Report)
    except (FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError, zlib.error):
        raise StreamsdeError(f"there is no status in {folder}; has the daemon run with this state folder?") from None
    return report


def current_report(folder: Path) -> Report:
    """From the daemon itself if it runs. If it gives no answer, no stream passes for healthy on its old word."""
    try:
        report = msgspec.convert(ask(folder, "status", patience=_PATIENCE), Report)
    except (StreamsdeError, OSError) as error:
        report = read_report(folder)
        with suppress(StreamsdeError):  # the file may be some seconds older than the database
            standing = stored_standing(folder)
            report.alarms = gravest_first(alarm for each in standing.values() for alarm in each.alarms)
        if not is_locked(folder):
            return report
        cause = f"cannot be asked ({error.strerror})" if isinstance(error, OSError) else "does not answer"
        age = format_duration(max(0, round(time.time() - report.written)))
        report.connected, report.problem = False, f"it {cause}, so there is no telling how it is; is its disk full?"
        for status in report.streams:
            status.status, status.reason = "stale", f"not known; {age} ago it was {status.status}"
    report.running = True
    return report
