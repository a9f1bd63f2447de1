"""The board as plain data, which the pages draw."""

import math
import re
from collections import Counter
from functools import lru_cache
from typing import Any

import numpy as np

from streamsde.arrays import Matrix
from streamsde.web.board import COLUMNS, HORIZONS_KEPT, OUTLIER, TIME, VALUE, Board, Panel

STATES = ("alarm", "fault", "stale", "degraded", "warming", "ok")  # the most pressing first
SPARK_POINTS = 80


def state(panel: Panel) -> str:
    """A stream's health, or `alarm` while a working sensor is past a threshold or, once warm, likely to pass one."""
    health = panel.health
    if panel.latest and health not in ("fault", "stale"):
        for crossing in panel.latest.thresholds.values():
            if crossing.eta == 0 or (crossing.probability >= 0.5 and health != "warming"):
                return "alarm"
    return health


def urgency(name: str, state: str) -> tuple[int, str]:
    """A key that sorts the most pressing streams first."""
    return STATES.index(state), natural_order(name)


def overview(board: Board, find: str, only: str, first: int, limit: int) -> dict[str, Any]:
    """A stretch of the streams, by urgency, whose name holds `find`; of one state, if `only` names it."""
    states = {name: state(panel) for name, panel in board.panels.items()}
    find = find.casefold()
    names = [name for name in states if find in name.casefold() and only in ("", states[name])]
    names.sort(key=lambda name: urgency(name, states[name]))
    return {
        "states": dict.fromkeys(STATES, 0) | Counter(states.values()),
        "matching": len(names),
        "first": first,
        "streams": [_card(board.panels[name]) for name in names[first : first + limit]],
    }


def stream_view(panel: Panel, since: float = -math.inf) -> dict[str, Any]:
    """All that is known of a stream, with its history from the time `since` on."""
    rows = panel.history()
    columns = rows[rows[:, TIME] >= since].T.tolist()
    return _summary(panel) | {"status": panel.status, "history": dict(zip(COLUMNS, columns, strict=True))}


def _summary(panel: Panel) -> dict[str, Any]:
    return {
        "name": panel.name,
        "state": state(panel),
        "unit": panel.unit,
        "thresholds": panel.thresholds,
        "latest": panel.latest,
    }


def _card(panel: Panel) -> dict[str, Any]:
    brief = {key: getattr(panel.status, key, None) for key in ("status", "reason", "time", "value")}
    return _summary(panel) | {"status": brief, "spark": spark(panel, SPARK_POINTS).T.tolist()}


def spark(panel: Panel, points: int) -> Matrix:
    """The times and values of about `points` trusted readings, over a few horizons if they reach back so far."""
    rows = panel.history()
    rows = rows[rows[:, OUTLIER] == 0, : VALUE + 1]
    if len(rows) <= points or not (panel.latest and panel.latest.forecast):
        return rows[-points:]
    span = HORIZONS_KEPT * panel.latest.forecast[-1].horizon
    recent = rows[rows[:, TIME] > rows[-1, TIME] - span]
    if len(recent) <= points:
        return rows[-points:]
    slots = recent[:, TIME] // (span / points)  # fixed in time, so that the line does not shimmer as it moves
    return np.compress(np.append(slots[1:] > slots[:-1], True), recent, axis=0)


@lru_cache(maxsize=16384)
def natural_order(name: str) -> str:
    """Sorts `tank2` before `tank10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())
