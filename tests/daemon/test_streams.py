"""Which streams there are, and that none can trouble another."""

import asyncio
import json
import re
import time
from itertools import product
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from streamsde.daemon.mqtt.outbox import ROOM
from streamsde.daemon.mqtt.topics import broadest, captures, fill, overlapping
from streamsde.errors import UsageError

LAB = '[discovery]\ntopics = ["#"]\n'


def names(bench):
    return sorted(bench.daemon.registry.streams)


async def test_every_numeric_signal_becomes_a_stream_that_is_remembered(bench):
    bench.start(LAB)
    bench.send("lab/room", {"temp": 21.5, "linkquality": 80})
    bench.send("lab/room", {"temp": 21.6, "linkquality": 81})
    bench.send("lab/room", {"temp": 21.7, "humidity": 40})
    bench.send("lab/freezer", -80.1)
    bench.send("lab/freezer", -80.2)
    bench.crash()
    assert names(bench.start()) == ["lab_freezer", "lab_room_humidity", "lab_room_temp"]
    bench.send("lab/room", {"temp": 21.8})
    assert await bench.counts("lab_room_temp") == {"learned": 4}


async def test_its_own_output_is_never_consumed(bench):
    bench.start(LAB + '[streams.all]\ntopic = "+/+/+"\nvalue = "value"').send("lab/freezer", -80.1)
    bench.send("lab/freezer", -80.2)
    await bench.settle()
    for topic, payloads in list(bench.heard.items()):
        bench.send(topic, payloads[0])
        bench.send(topic, payloads[-1])
    assert names(bench) == ["lab_freezer"]
    with pytest.raises(UsageError, match="own output"):
        bench.reload('[streams.loop]\ntopic = "streamsde/loop/prediction"')


async def test_discovery_stops_at_its_limit_and_says_so(bench, caplog):
    bench.start(LAB + "max_streams = 3")
    for number in [*range(10), *range(10)]:
        bench.send(f"lab/t{number}", 1.5)
    assert await bench.counts("lab_t0") == {"learned": 2}
    assert len(names(bench)) == 3
    assert "limit of 3" in bench.board.problem
    assert caplog.text.count("max_streams") == 1


async def test_a_configured_stream_takes_over_from_a_found_one(bench):
    bench.start(LAB).send("lab/room", {"temp": 21.5, "humidity": 40})
    bench.send("lab/room", {"temp": 21.4, "humidity": 40})
    bench.reload(LAB + '[streams.lab_room_temp]\ntopic = "lab/room"\nvalue = "temp"\nrange = [0, 50]')
    bench.send("lab/room", {"temp": 21.6, "humidity": 41})
    assert names(bench) == ["lab_room_humidity", "lab_room_temp"]
    assert await bench.counts("lab_room_temp") == {"learned": 3}


async def test_names_from_topics_are_distinct_stable_and_harmless(bench):
    topics = ["w/a b", "w/a/b", "w/A_b", "w/../../etc", "w/=cmd()", "w/", "w/\n\x1b[0m", "w/" + "é" * 300]
    bench.start('[streams.w]\ntopic = "w/#"')
    for value, topic in enumerate(topics):
        bench.send(topic, value)
    before = names(bench)
    assert len(before) == len(topics)
    assert all(re.fullmatch(r"\w[\w-]*", name) and len(name.encode()) < 130 for name in before)
    bench.crash()
    bench.start()
    for value, topic in reversed(list(enumerate(topics))):
        bench.send(topic, value)
    assert names(bench) == before
    assert all(len({row["value"] for row in bench.export(name)}) == 1 for name in before)


async def test_a_wildcard_stream_has_its_own_inputs_even_those_that_came_first(bench):
    bench.start('[streams.tank]\ntopic = "+/level"\ninputs.pump.topic = "+/pump"\ninputs.air.topic = "air"')
    for topic, value in (("a/pump", 1), ("b/pump", 2), ("air", 20)):
        bench.send(topic, value, retained=True)
    bench.send("a/level", 5)
    bench.send("air", 21)
    bench.send("b/level", 6)
    rows = bench.export("tank_a") + bench.export("tank_b")
    assert [(row["pump"], row["air"]) for row in rows] == [("1.0", "20.0"), ("2.0", "21.0")]


@pytest.mark.parametrize("place", ["build", "update", "describe", "dump"])
async def test_a_plugin_that_raises_affects_only_its_own_stream(bench, caplog, place):
    model = f'model.kind = "troubled"\nmodel.fails_in = "{place}"'
    bench.start('[streams.good]\ntopic = "t"\n[streams.bad]\ntopic = "t"\n' + model)
    for value in (12, 13):
        bench.send("t", value)
    status = await bench.status("bad")
    assert place == "dump" or (status["status"], f"broken {place}" in status["reason"]) == ("fault", True)
    bench.send("t", 14)
    assert await bench.counts("good") == {"learned": 3}
    assert len(await bench.predictions("bad")) == {"build": 0, "update": 2}.get(place, 3)
    await bench.stop()
    assert f"broken {place}" in caplog.text
    assert len(bench.export("bad")) == 3


async def test_a_slow_stream_does_not_hold_up_another_and_shows_that_it_lags(bench):
    bench.start('[streams]\nquick.topic = "q"\nslow = {topic = "s", model = {kind = "troubled", delay = 0.05}}')
    for value in range(20):
        bench.put("s", value)
    for value in range(20):
        bench.send("q", value)
        await asyncio.sleep(0)
    assert len(bench.heard["streamsde/quick/prediction"]) == 20
    assert len(bench.heard["streamsde/slow/prediction"]) < 20
    bench.daemon.look_at(bench.daemon.registry.streams["slow"])
    assert "behind" in bench.daemon.statuses.latest["slow"].reason
    assert await bench.counts("slow") == {"learned": 20}


async def test_predictions_wait_in_the_journal_while_their_broker_is_away(bench):
    bench.start('[streams.tank]\ntopic = "tank"')
    bench.link.listening = False
    for value in range(6000):
        bench.put("tank", value % 7)
    await bench.settle()
    assert len(bench.link.acknowledged) == 6000
    assert len(bench.link.outbox.waiting) < 2 * ROOM
    bench.link.listening = True
    assert len(await bench.predictions("tank")) == 6000


async def test_a_full_inbox_counts_what_it_sheds_and_acknowledges_nothing_that_it_drops(bench, monkeypatch):
    monkeypatch.setattr("streamsde.daemon.mqtt.inbox._MOST_MESSAGES", 10)
    bench.start('[streams.tank]\ntopic = "tank"')
    for value in range(30):
        bench.put("tank", value, packet=value % 2 * value)
    await bench.settle()
    assert bench.board.counters["messages_shed"] == 10
    assert list(filter(None, bench.link.acknowledged)) == [1, 3, 5, 7, 9]
    assert bench.link.inbox.overflowed


TOPICS = ["/".join(levels) for depth in range(1, 5) for levels in product("ab", repeat=depth)]
filters = st.tuples(st.lists(st.sampled_from("ab+"), max_size=3), st.sampled_from("ab+#")).map(
    lambda parts: "/".join([*parts[0], parts[1]])
)


@given(st.lists(filters, max_size=5))
def test_the_subscriptions_match_what_is_wanted_and_no_more(patterns):
    subscribed = broadest(patterns)
    for topic in TOPICS:
        matching = [pattern for pattern in subscribed if topic_matches_sub(pattern, topic)]
        assert bool(matching) == any(topic_matches_sub(pattern, topic) for pattern in patterns)
        assert len(matching) < 2 or set(matching) <= set(overlapping(subscribed))
        for pattern in patterns:
            captured = captures(pattern, topic)
            assert (captured is not None) == topic_matches_sub(pattern, topic)
            assert captured is None or fill(pattern, captured) == topic


async def test_many_streams_take_turns_to_describe_their_models_while_their_counts_stay_current(bench):
    bench.start('[streams.s]\ntopic = "s/+"')
    for value in range(300):
        bench.put(f"s/{value}", 0)
    first = await bench.status("s_299")
    for value in (5, 1, 7, 2):
        bench.send("s/299", value)
    later = await bench.status("s_299")
    assert (later["counts"]["received"], later["model"]) == (5, first["model"])
    bench.reload('[streams.s]\ntopic = "s/+"\nhorizons = [1]')
    renewed = (await bench.status("s_299"))["model"]
    assert renewed != first["model"]
    bench.send("s/299", 9)
    await bench.stop()
    assert (await bench.start().status("s_299"))["model"] == renewed


async def test_very_many_streams_take_turns_with_their_figures_and_not_with_their_health(bench):
    bench.start('[streams.s]\ntopic = "s/+"')
    for value in [*range(300)] * 2:
        bench.put(f"s/{value}", 0, after=0.001)
    await bench.settle()
    stream, heard = bench.daemon.registry.streams["s_299"], bench.heard["streamsde/s_299/status"]

    def sweep():
        bench.daemon.look_at(stream, routine=True)
        bench.turn()
        status = json.loads(heard[-1])
        return status["status"], status["counts"]["received"]

    with patch("time.monotonic", return_value=time.monotonic()) as clock:
        bench.daemon.look_at(stream)
        bench.send("s/299", 1)
        assert sweep() == ("warming", 2)
        clock.return_value += 1.5
        assert sweep() == ("warming", 3)
        bench.now += 7200
        assert sweep() == ("stale", 3)
