"""Losses that the operator is to be told of, even after a restart."""

import sqlite3
from typing import NamedTuple

from streamsde.store.database import get_meta, set_meta

_KEY = "notices"
_SHOWN_FOR = 86_400.0  # seconds of running
_LISTED = 10  # of those about single streams


class Notice(NamedTuple):
    sensor: str  # a stream or one of its sensors; empty for the daemon as a whole
    kind: str
    text: str
    uptime: float  # when it was made


class Notices:
    """A sensor has at most one of each kind, the latest."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._notices: dict[str, dict[str, Notice]] = {}
        self.listed: list[str] = []  # as the status shows them
        self.unsaved = False
        for stored in get_meta(db, _KEY, ()):
            self.add(Notice(*stored))
        self._list()

    def add(self, notice: Notice) -> None:
        self._notices.setdefault(notice.sensor, {})[notice.kind] = notice
        self.unsaved = True

    def get(self, sensor: str, kind: str) -> Notice | None:
        return self._notices.get(sensor, {}).get(kind)

    def about(self, *sensors: str) -> list[str]:
        return [each.text for sensor in dict.fromkeys(sensors) for each in self._notices.get(sensor, {}).values()]

    def expire(self, uptime: float, stream: str | None = None) -> None:
        """Drop those that are old, and any about `stream`."""
        for notice in self._all():
            if uptime - notice.uptime > _SHOWN_FOR or notice.sensor.partition("/")[0] == stream:
                del self._notices[notice.sensor][notice.kind]
                self.unsaved = True

    def save(self) -> None:
        set_meta(self._db, _KEY, self._all())
        self._list()

    def _all(self) -> list[Notice]:
        return [notice for kinds in self._notices.values() for notice in kinds.values()]

    def _list(self) -> None:
        single = [f"{notice.sensor}: {notice.text}" for notice in self._all() if notice.sensor]
        more = [f"{len(single) - _LISTED:,} more streams tell of losses in their statuses"] * (len(single) > _LISTED)
        self.listed, self.unsaved = [*self.about(""), *single[:_LISTED], *more], False
