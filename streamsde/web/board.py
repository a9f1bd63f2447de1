"""What the dashboard knows: each stream's latest messages, and a bounded history of its predictions."""

import math
import struct
from collections.abc import Awaitable, Callable, Mapping, Sequence

import numpy as np

from streamsde.arrays import Matrix
from streamsde.engine.messages import Forecast, Health, Prediction, Status
from streamsde.engine.options import Threshold
from streamsde.engine.questions import Answer, Question
from streamsde.store.alarms import Alarm, Standing
from streamsde.store.history.events import Action

# A row of history: one reading, what was expected of it, and its forecast at the longest horizon.
COLUMNS = ("time", "value", "seq", "outlier", "next", "next_lo", "next_hi", "far_time", "far", "far_lo", "far_hi")
TIME, VALUE, SEQ, OUTLIER = range(4)
ROW = struct.Struct(f"{len(COLUMNS)}d")

MOST_ROWS = 2000  # for one stream
FEWEST_ROWS = 100
TOTAL_ROWS = 300_000  # for all streams: 26 MB
HORIZONS_KEPT = 4  # a fast stream is thinned until its history spans this many of its longest horizon

Past = tuple[Prediction, bytearray]  # the latest prediction, and the rows

_NO_FORECAST = Forecast(*[math.nan] * 6)
_pack = ROW.pack


class Panel:
    """One stream, or one output of a stream."""

    __slots__ = ("due", "kept", "latest", "name", "paced", "rows", "standing", "status", "thresholds", "unit")

    def __init__(self, name: str, past: Past | None) -> None:
        self.name = name
        self.unit: str | None = None
        self.thresholds: Mapping[str, Threshold] = {}
        self.paced = False
        self.status: Status | None = None
        self.standing = Standing()
        self.latest = past[0] if past else None
        self.rows = past[1] if past else bytearray()
        self.kept = self.due = self.latest.time if self.latest else -math.inf  # the last row's time; the next one's

    @property
    def health(self) -> Health:
        message = self.status or self.latest
        return message.status if message else "warming"

    def keep(self, p: Prediction) -> float:
        """Add a row to the history, and give its horizon."""
        far = p.forecast[-1] if p.forecast else _NO_FORECAST
        self.rows += _pack(
            p.time, p.value, p.seq, p.outlier, p.expected, p.expected_lo, p.expected_hi,
            far.time, far.mean, far.lo, far.hi,
        )  # fmt: skip
        return far.horizon

    def history(self) -> Matrix:
        """A copy of the rows."""
        return np.frombuffer(bytes(self.rows)).reshape(-1, len(COLUMNS))


class Board:
    """Takes messages from the daemon's loop. Every call is cheap: the work is done when a page asks."""

    def __init__(self) -> None:
        self.panels: dict[str, Panel] = {}
        self.earlier: dict[str, Past] = {}  # from the last run, for the streams that come back
        self.connected = False
        self.problem: str | None = None
        self.delivery_problem: str | None = None  # the notifier's, which the daemon makes part of its own
        self.notices: Sequence[str] = ()  # what an operator should know, though the daemon works
        self.counters: Mapping[str, int] = {}
        self.act: Callable[[Action], Awaitable[list[Alarm]]] | None = None  # has the daemon acknowledge or silence
        self.ask: Callable[[Question], Awaitable[Answer]] | None = None
        self._most_bytes = MOST_ROWS * ROW.size
        self._spacing = HORIZONS_KEPT / MOST_ROWS

    @property
    def healthy(self) -> bool:
        return self.connected and not self.problem

    def prediction(self, prediction: Prediction) -> None:
        panel = self.panels.get(prediction.stream) or self._panel(prediction.stream)
        panel.latest = prediction
        time = prediction.time
        if time < panel.kept:  # the stream has started over
            panel.rows.clear()
        elif time < panel.due and not prediction.outlier:
            return
        panel.kept = time
        panel.due = time + self._spacing * panel.keep(prediction)
        if len(panel.rows) > self._most_bytes:
            del panel.rows[: -self._most_bytes]

    def status(self, status: Status) -> None:
        self._panel(status.stream).status = status

    def standing(self, name: str, standing: Standing) -> None:
        self._panel(name).standing = standing

    def describe(self, name: str, unit: str | None, thresholds: Mapping[str, Threshold], paced: bool = False) -> None:
        """A `paced` stream has no horizons set, so they follow its sampling interval."""
        panel = self._panel(name)
        panel.unit, panel.thresholds, panel.paced = unit, thresholds, paced

    def remove(self, name: str) -> None:
        self.panels.pop(name, None)
        self._share_rows()

    def daemon(
        self, connected: bool, problem: str | None, counters: Mapping[str, int], notices: Sequence[str] = ()
    ) -> None:
        """The daemon's own state. Each counter only rises, and is exported as `streamsde_<name>_total`."""
        self.connected, self.problem, self.counters, self.notices = connected, problem, counters, notices

    def _panel(self, name: str) -> Panel:
        if name not in self.panels:
            self.panels[name] = Panel(name, self.earlier.pop(name, None))
            self._share_rows()
        return self.panels[name]

    def _share_rows(self) -> None:
        rows = max(FEWEST_ROWS, min(MOST_ROWS, TOTAL_ROWS // max(1, len(self.panels))))
        self._most_bytes = rows * ROW.size
        self._spacing = HORIZONS_KEPT / rows
