"""What goes to Home Assistant and when, with no broker and a clock in the test's hands."""

import json
import math
from contextlib import closing
from types import SimpleNamespace

import pytest
from msgspec import structs

from streamsde.config.file import config_from_table
from streamsde.daemon.home_assistant.announcer import PACE, Announcer
from streamsde.daemon.home_assistant.device import Device
from streamsde.daemon.mqtt.outbox import Outbox
from streamsde.engine.messages import Crossing, Forecast, Prediction, Status
from streamsde.engine.options import Options, Threshold
from streamsde.store.alarms import Standing
from streamsde.store.migration.folder import open_for_writing
from streamsde.web.board import Board

STATUS = Status("s0", "ok", "fine", 100.0, 1.0, 1.0, 0.95, 0.95, 0.1, 0.1, [], {}, {})
PREDICTION = Prediction(
    "s0", 1, 100.0, 1.0, "ok", 1.0, 0.1, 0.8, 1.2, False, 1013.25341, 0.02, -0.0012345,
    [Forecast(1.0, 101.0, 1.0, 0.1, 0.8, 1.2), Forecast(10.0, 110.0, 1.23456e-7, 2e-9, 1.19456e-7, math.nan)],
    {"warm": Crossing(0.70703, 90.0)},
)  # fmt: skip


class RunningStream(SimpleNamespace):
    __eq__, __hash__ = object.__eq__, object.__hash__


class Rig:
    def __init__(self, db, folder, streams, **table):
        names = [f"s{number}" for number in range(streams)]
        tables = {"home_assistant": {"enabled": True, **table}, "streams": {name: {"topic": name} for name in names}}
        config = config_from_table(tables, folder)
        streams = {name: RunningStream(config=config.streams[name], channels={"": name}) for name in names}
        self.outbox, self.board, self.now = Outbox(), Board(), 0
        self.announcer = Announcer(config, "presence", self.outbox, self.board, streams, db)
        for name in names:
            self.board.status(structs.replace(STATUS, stream=name))

    def second(self, delivered=True, writable=True):
        """The messages of the next second, in which every stream has made a prediction."""
        for name in self.board.panels:
            self.board.prediction(structs.replace(PREDICTION, stream=name))
        self.now += 1
        self.announcer.tick(self.now, lambda write: writable and not write())
        sent = [(topic, payload) for topic, payload, _, _ in self.outbox.waiting]
        if delivered:
            self.outbox.delivered += len(sent)
            self.outbox.waiting.clear()
            self.outbox.keep_promises()
        return sent


@pytest.fixture
def rig(tmp_path):
    with closing(open_for_writing(tmp_path)) as db:
        yield lambda streams, **table: Rig(db, tmp_path, streams, **table)


def test_values_are_in_their_units_and_rounded_by_their_doubt():
    device = Device("s0", "mbar", Options(thresholds={"warm": Threshold(above=2)}), "streamsde", "homeassistant")
    state = device.state(STATUS, PREDICTION, Standing())
    shown = {entity["name"]: state[key] for key, entity in device.config("presence")["components"].items()}
    assert math.isnan(shown.pop("Forecast high"))
    assert shown == {
        "Status": "ok", "Estimate": 1013.253, "Rate": -0.0741, "Forecast": 1.235e-7, "Forecast low": 1.195e-7,
        "Time to warm": 1.5, "Chance of warm": 70.7, "Alarm": "clear", "Alarm warm": "clear",
    }  # fmt: skip
    assert "estimate" not in device.state(structs.replace(STATUS, time=200.0), PREDICTION, Standing())


def test_a_fast_stream_is_sent_once_an_interval(rig):
    one = rig(1)
    assert [len(one.second()) for _ in range(21)] == [2, *([0] * 9 + [1]) * 2]


def test_by_default_many_streams_together_are_sent_once_in_two_seconds(rig):
    many = rig(100)
    for _ in range(10):
        many.second()
    assert sum(len(many.second()) for _ in range(400)) == 200


def test_many_streams_take_turns_and_a_dead_sensor_goes_first(rig):
    many = rig(500, interval="10s")
    seconds = [many.second() for _ in range(25)]
    assert max(map(len, seconds)) == 2 * PACE
    assert len({topic for sent in seconds for topic, _ in sent}) == 1000
    assert len({topic for _ in range(25) for topic, _ in many.second()}) == 500
    many.board.status(structs.replace(STATUS, stream="s499", status="stale"))
    topic, payload = many.second()[0]
    assert (topic, json.loads(payload)["sensor"]) == ("streamsde/s499/home_assistant", "offline")


def test_nothing_piles_up_while_the_broker_is_away(rig):
    one = rig(1)
    assert [len(one.second(delivered=False)) for _ in range(30)] == [2] * 30


def test_nothing_is_announced_that_could_not_be_withdrawn(rig):
    one = rig(1)
    assert one.second(writable=False) == []
    topics = [topic for topic, _ in one.second()]
    withdrawal = [(topic, b"") for topic in topics]
    assert rig(1, enabled=False).second(delivered=False) == withdrawal  # and then it crashes
    again = rig(1, enabled=False)
    assert [again.second(), again.second(), rig(1, enabled=False).second()] == [withdrawal, [], []]


def test_a_new_prefix_withdraws_before_it_announces(rig):
    (old, _), (state, _) = rig(1).second()
    moved = rig(1, prefix="home")
    sent = [(topic, bool(payload)) for _ in range(2) for topic, payload in moved.second()]
    assert sent[:2] == [(old, False), (state, False)]
    assert sent[-2:] == [(old.replace("homeassistant", "home"), True), (state, True)]
