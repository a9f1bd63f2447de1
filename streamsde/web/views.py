"""The board as plain data, which the pages draw. The engine decides every alarm; this only orders them."""

import math
import re
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from itertools import compress
from typing import Any

from streamsde.store.alarms import Alarm
from streamsde.web.board import Board, Panel

STATES = ("alarm", "warning", "fault", "stale", "notice", "degraded", "warming", "ok")  # the most pressing first
MOST_CALLS = 50  # listed above the overview
MOST_ALIKE = 40  # offered for comparison


def states(panel: Panel) -> list[str]:
    """Those of a stream's alarms and its health, the most pressing first. A sensor's own alarm ranks as its health."""
    if not (alarms := panel.standing.alarms):
        return [panel.health]
    silent = "fault" if panel.health == "fault" else "stale"
    ranked = {silent if alarm.kind == "sensor" else alarm.state for alarm in alarms} | {panel.health}
    return [*sorted(ranked - {"ok"}, key=STATES.index), *{alarm.state for alarm in alarms} - ranked]


def calls(panel: Panel) -> list[Alarm]:
    """The alarms that need a person: those that page, until someone acknowledges or silences them."""
    return [
        each for each in panel.standing.alarms if not (each.state == "notice" or each.acknowledged or each.silenced)
    ]


def urgency(panel: Panel) -> tuple[bool, int, float, str]:
    """A key that sorts first what needs a person, then by state, and then by the time left until a limit."""
    if not panel.standing.alarms:
        return True, STATES.index(panel.health), 0.0, natural_order(panel.name)
    foreseen = panel.latest.thresholds if panel.latest else {}
    warned = [
        foreseen[each.name] for each in panel.standing.alarms if each.state == "warning" and each.name in foreseen
    ]
    due = min(
        (panel.latest.time + each.eta for each in warned if panel.latest and each.eta is not None), default=math.inf
    )
    state = states(panel)[0]
    return not calls(panel), STATES.index(state), due if state == "warning" else 0.0, natural_order(panel.name)


def daemon_view(board: Board) -> dict[str, Any]:
    calling = len(_calling(board))
    return {"connected": board.connected, "problem": board.problem, "notices": board.notices, "calling": calling}


def overview(board: Board, find: str, only: str, first: int, limit: int) -> dict[str, Any]:
    """The streams that need a person, and a stretch of those that match `find` and are in the state `only`, if any."""
    all_states = {name: states(panel) for name, panel in board.panels.items()}
    matching = [panel for panel in search(board.panels.values(), find) if only in ("", *all_states[panel.name])]
    calling = sorted(_calling(board), key=urgency)
    return {
        "total": len(board.panels),
        "states": dict.fromkeys(STATES, 0) | Counter(state for each in all_states.values() for state in each),
        "calling": len(calling),
        "calls": [_card(panel) for panel in calling[:MOST_CALLS]],
        "matching": len(matching),
        "first": first,
        "streams": [_card(panel) for panel in sorted(matching, key=urgency)[first : first + limit]],
    }


def search(panels: Collection[Panel], find: str) -> list[Panel]:
    """Those whose name or topic holds the words of `find` in a row. Failing any, those that hold them anywhere."""
    if not (wanted := _words(find)):
        return list(panels)
    phrase, texts = " ".join(wanted), [" ".join(_words(f"{panel.name} {panel.topic}")) for panel in panels]
    found = [f" {phrase}" in f" {text}" for text in texts]
    return list(compress(panels, found if any(found) else (all(word in text for word in wanted) for text in texts)))


def alike(board: Board, panel: Panel) -> list[str]:
    """The other sensors in the same unit, those with the most words in common first."""
    own = set(_words(f"{panel.name} {panel.topic}"))

    def distance(other: Panel) -> tuple[int, str]:
        shared = own.intersection(_words(f"{other.name} {other.topic}"))
        return -sum(not word.isdigit() for word in shared), natural_order(other.name)

    others = (other for other in board.panels.values() if other.unit == panel.unit and other is not panel)
    return [other.name for other in sorted(others, key=distance)[:MOST_ALIKE]]


def stream_view(panel: Panel) -> dict[str, Any]:
    """All that is known of a stream now."""
    return {
        "name": panel.name,
        "topic": panel.topic,
        "states": states(panel),
        "health": panel.health,
        "unit": panel.unit,
        "thresholds": panel.thresholds,
        "alarms": panel.standing.alarms,
        "silence": panel.standing.silence,
        "latest": panel.latest,
        "status": panel.status,
    }


def _calling(board: Board) -> list[Panel]:
    return [panel for panel in board.panels.values() if panel.standing.alarms and calls(panel)]


def _card(panel: Panel) -> dict[str, Any]:
    brief = {key: getattr(panel.status, key, None) for key in ("reason", "time", "value", "interval", "rmse", "level")}
    return stream_view(panel) | {"status": brief}


@lru_cache(maxsize=16384)
def _words(text: str) -> tuple[str, ...]:
    """Runs of letters in lower case, and numbers without their leading zeros."""
    return tuple(word.lstrip("0") or "0" for word in re.findall(r"\d+|[^\W\d_]+", text.casefold()))


@lru_cache(maxsize=16384)
def natural_order(name: str) -> str:
    """Sorts `tank2` before `tank10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())
