"""The order of the overview, its filters and its search."""

import numpy as np
import pytest
from support.messages import START, prediction
from support.stage import Stage, alarm, show_freezer

from streamsde.engine.alarms.events import Event
from streamsde.engine.messages import Crossing
from streamsde.store.alarms import Remark
from streamsde.store.history import History
from streamsde.web import views
from streamsde.web.board import RECENT_FORECASTS, Board
from streamsde.web.plot_data import plot_data, stretches


def names(board, find="", only="", first=0, limit=20):
    return [card["name"] for card in views.overview(board, find, only, first, limit)["streams"]]


@pytest.fixture
def board():
    board = Board()
    for name, health in {"t10": "ok", "t2": "ok", "learning": "warming", "Degraded": "degraded"}.items():
        show_freezer(board, name, health=health)
    for name, eta in {"a-in-30-min": 1800.0, "b-in-5-min": 300.0}.items():
        show_freezer(board, name, -72, alarm(name, "warning"), latest={"thresholds": {"warm": Crossing(0.9, eta)}})
    show_freezer(board, "c-now", -65, alarm("c-now"))
    show_freezer(board, "a-seen", -65, alarm("a-seen", acknowledged=Remark(0.0)))
    show_freezer(board, "silent", -52, alarm("silent"), alarm("silent", kind="sensor"), health="stale")
    show_freezer(board, "odd", -80, alarm("odd", "notice", "unusual"))
    return board


def test_what_needs_a_person_comes_first_and_then_the_most_urgent(board):
    calling = ["c-now", "silent", "b-in-5-min", "a-in-30-min"]
    assert names(board) == [*calling, "a-seen", "odd", "Degraded", "learning", "t2", "t10"]
    assert names(board, first=1, limit=2) == calling[1:3]
    assert [card["name"] for card in views.overview(board, "t2", "", 0, 0)["calls"]] == calling


def test_a_silent_sensor_stays_in_alarm(board):
    show_freezer(board, "dead", -80, alarm("dead", kind="sensor"), health="stale")
    assert names(board, only="alarm") == ["c-now", "silent", "dead", "a-seen"]
    assert names(board, only="stale") == ["silent", "dead"]


def test_only_the_engine_raises_an_alarm(board):
    show_freezer(board, "door", -60, latest={"thresholds": {"warm": Crossing(1.0, 0.0)}})
    assert names(board, only="ok") == ["door", "t2", "t10"]


@pytest.mark.parametrize("find", ["freezer 17", "Freezer-17 ", " 17 freez", "lab/b/17/temp", "freezer_017"])
def test_a_stream_is_found_by_its_words_or_its_topic(find):
    board = Board()
    for number in (7, 17, 21):
        show_freezer(board, f"freezer-{number}", topic=f"lab/b/{number}/temp")
    assert names(board, find) == ["freezer-17"]


def test_words_in_a_row_are_preferred():
    board = Board()
    for name in ("room-17-freezer-2", "room-2-freezer-17"):
        show_freezer(board, name)
    assert names(board, "freezer 17") == ["room-2-freezer-17"]


def test_like_sensors_share_a_unit_and_the_most_words():
    board = Board()
    for name in ("oven-1", "freezer-10", "freezer-2", "freezer-1"):
        show_freezer(board, name)
    board.describe("freezer-1-door", None, {})
    assert views.alike(board, board.panels["freezer-1"]) == ["freezer-2", "freezer-10", "oven-1"]


def test_events_become_the_stretches_for_which_each_state_stood():
    changes = [("warm", "warning", 1), ("cold", "alarm", 2), ("warm", "alarm", 3), ("warm", "clear", 5)]
    found = stretches(Event("f", "threshold", *change, "") for change in changes)
    assert [(each.name, each.state, each.start, each.end) for each in found] == [
        ("warm", "warning", 1, 3),
        ("cold", "alarm", 2, None),
        ("warm", "alarm", 3, 5),
    ]


def test_past_forecasts_go_on_from_the_stored_ones_to_the_latest_in_bounded_space(tmp_path):
    stage, made = Stage(tmp_path), 17 * np.arange(1, 201)
    for seq in range(1, 3401):
        stage.board.prediction(prediction(seq=seq))
    stage.store("tank", START + made, np.full(200, 5.0), [(START + seq + 10, 10, 6, 5, 7) for seq in made[:100]])
    recent = np.array(stage.board.panels["tank"].forecasts)
    assert len(recent) == 5 * RECENT_FORECASTS
    drawn = plot_data(History(tmp_path), "tank", START + 100, START + 4000, 1000, recent)["forecasts"]
    assert (drawn["time"] - START - 10).tolist() == made[5:].tolist()
