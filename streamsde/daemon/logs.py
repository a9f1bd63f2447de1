"""The daemon's log, in which a repeated message cannot drown the others."""

import json
import logging
import time
from dataclasses import dataclass
from datetime import UTC, datetime

_REFILL = 600.0  # seconds in which a stream earns one more line of a kind
_BURST = 8  # lines of a kind about one stream
_CROWD = 3  # all streams together get this many streams' share
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}


@dataclass
class _Allowance:
    lines: float
    since: float
    withheld: int = 0


class Throttle(logging.Filter):
    """A message's kind is its template, and its subject is its first argument."""

    def __init__(self) -> None:
        super().__init__()
        self.allowances: dict[object, _Allowance] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if len(self.allowances) > 50_000:
            self.allowances.clear()
        subject = str(record.args[0])[:200] if isinstance(record.args, tuple) and record.args else ""
        own, shared = self._allowance((record.msg, subject), 1), self._allowance(record.msg, _CROWD)
        if own.lines < 1 or shared.lines < 1:
            shared.withheld += 1
            return False
        own.lines -= 1
        shared.lines -= 1
        if shared.withheld:
            record.msg = f"{record.msg} ({shared.withheld} similar lines were left out)"
            shared.withheld = 0
        elif min(own.lines, shared.lines) < 1:
            record.msg = f"{record.msg} (similar lines will be left out for a while)"
        return True

    def _allowance(self, key: object, share: int) -> _Allowance:
        now = time.monotonic()
        allowance = self.allowances.setdefault(key, _Allowance(share * _BURST, now))
        allowance.lines = min(allowance.lines + share * (now - allowance.since) / _REFILL, share * _BURST)
        allowance.since = now
        return allowance


throttle = Throttle()
log = logging.getLogger("streamsde.daemon")
log.addFilter(throttle)


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        """Text from a topic or a payload can neither forge a line nor drive the terminal."""
        return super().formatMessage(record).translate(_CONTROLS)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


def log_to_stderr(style: str, level: str) -> None:
    handler = logging.StreamHandler()
    text = _Text("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(_Json() if style == "json" else text)
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logging.getLogger("streamsde").setLevel(level.upper())
