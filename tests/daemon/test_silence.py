"""Silence is never health, and a wrong clock or a full disk hides nothing."""

import asyncio
import json
import math

import numpy as np
import pytest
from support.bench import T0

from streamsde.cli import main
from streamsde.store.database import locked

BARE = '[streams.tank]\ntopic = "tank"\n'
TIMED = BARE + 'value = "v"\ntime = "t"\n'
ZIGBEE = '[streams.tank]\ntopic = "zigbee2mqtt/probe"\nvalue = "temperature"\non_change = true\n'
HOUR, DAY = 3600, 86_400


async def after(bench, seconds, name="tank"):
    bench.now += seconds
    await bench.settle()
    return await bench.status(name)


def alarms(bench):
    return [(event["kind"], event["state"]) for event in map(json.loads, bench.heard["streamsde/tank/event"])]


async def test_a_flat_battery_makes_a_sensor_that_reports_on_change_stale_and_ends_its_predictions(bench):
    bench.start(ZIGBEE)
    for step, gap in enumerate([300, 600, 3300, 900] * 80):
        bench.put("zigbee2mqtt/probe", {"temperature": 4 + step % 3 / 10}, after=gap)
    assert (await after(bench, 3 * HOUR))["status"] == "ok"
    assert (await after(bench, HOUR))["status"] == "stale"
    published = len(await bench.predictions("tank"))
    bench.crash()
    assert (await after(bench.start(), DAY))["status"] == "stale"
    assert len(await bench.predictions("tank")) == published
    assert alarms(bench) == [("sensor", "alarm")]


@pytest.mark.parametrize(
    ("toml", "topic", "reading", "will", "words"),
    [
        (ZIGBEE, "zigbee2mqtt/probe", "temperature", "zigbee2mqtt/probe/availability", (b"offline", b"online")),
        (
            'streams.tank = {topic = "tele/plug/SENSOR", value = "t"}',
            "tele/plug/SENSOR",
            "t",
            "tele/plug/LWT",
            (b"Offline", b"Online"),
        ),
        (BARE + 'value = "v"\navailability = "tank/up"', "tank", "v", "tank/up", (b"false", b"true")),
    ],
)
async def test_a_device_s_own_word_counts_at_once_and_outlasts_a_restart(bench, toml, topic, reading, will, words):
    bench.start(toml)
    assert will in {each.pattern for each in bench.link._wanted}
    for step in range(40):
        bench.put(topic, {reading: step % 3}, after=600)
    bench.send(will, words[0])
    for _ in range(2):
        status = await bench.status("tank")
        assert (status["status"], status["reason"]) == ("stale", f"the device is reported offline on {will}")
        await bench.stop()
        bench.start()
    bench.send(will, words[1])
    bench.send(topic, {reading: 1})
    assert (await bench.status("tank"))["status"] == "ok"
    assert alarms(bench) == [("sensor", "alarm"), ("sensor", "clear")]


async def test_discovery_and_wildcards_follow_a_device_s_will_by_themselves(bench):
    bench.start('[discovery]\ntopics = ["+/+/SENSOR"]\n[streams.z]\ntopic = "zigbee2mqtt/+"\nvalue = "t"')
    for value in (1.5, 2.5):
        bench.send("tele/plug/SENSOR", {"Temperature": value})
        bench.send("zigbee2mqtt/probe", {"t": value})
    await bench.settle()
    assert {"tele/plug/LWT", "zigbee2mqtt/+/availability"} <= {each.pattern for each in bench.link._wanted}
    bench.send("tele/plug/LWT", b"Offline")
    bench.send("zigbee2mqtt/probe/availability", {"state": "offline"})
    assert [(await bench.status(name))["status"] for name in bench.daemon.registry.streams] == ["stale"] * 2


async def test_a_sensor_that_is_never_heard_goes_stale(bench):
    await bench.start(BARE).settle()
    assert (await after(bench, 120))["status"] == "warming"
    status = await after(bench, HOUR + 1)
    assert (status["status"], "no message on tank" in status["reason"]) == ("stale", True)
    assert alarms(bench) == [("sensor", "alarm")]


@pytest.mark.parametrize(("noise", "step", "stuck"), [(0.03, 0.01, True), (0.03, 0.5, False), (0.0, 0.01, False)])
async def test_a_repeated_value_is_a_fault_only_where_noise_rules_it_out(bench, noise, step, stuck):
    bench.start(BARE)
    for value in np.round(np.random.default_rng(0).normal(-79.24 if step > 0.1 else -79.02, noise, 600) / step) * step:
        bench.put("tank", round(value, 2))
    for _ in range(360):
        bench.put("tank", -79.0 if step > 0.1 else -79.02)
    status = await bench.status("tank")
    assert (status["status"] == "fault", "stuck at -79.02" in status["reason"]) == (stuck, stuck)
    assert ((await bench.predictions("tank"))[-1]["status"] == "fault") == stuck
    bench.send("tank", -79.04)
    assert (await bench.status("tank"))["status"] != "fault"
    assert [state for kind, state in alarms(bench) if kind == "sensor"] == ["alarm", "clear"] * stuck


async def test_payloads_that_cannot_be_read_are_a_fault_that_names_the_cause(bench):
    await bench.start(BARE + 'unit = "°C"').settle()
    for content in [b"4.5", b"4.6"] * 20 + [b"12 V"] * 4:
        bench.put("tank", content)
    status = await bench.status("tank")
    assert (status["status"], "the unit 'V' cannot be converted to '°C'" in status["reason"]) == ("fault", True)
    await after(bench, 10)
    assert alarms(bench) == [("sensor", "alarm")]


async def test_readings_that_waited_without_timestamps_do_not_make_their_sensor_dead(bench):
    bench.start(BARE)
    for value in range(40):
        bench.put("tank", value % 3, after=60)
    await bench.stop()
    bench.now += HOUR
    await bench.start().settle()
    for value in range(60):
        bench.put("tank", value % 3, after=0.001, queued=True)
    await after(bench, 50)
    assert alarms(bench) == []
    await after(bench, 600)
    assert alarms(bench) == [("sensor", "alarm")]


async def test_a_battery_shelly_s_uptime_gives_way_to_the_arrival(bench):
    bench.start('[streams.tank]\ntopic = "ht/events/rpc"\nvalue = "params.tC"\ntime = "params.ts"\non_change = true')
    for step in range(5):
        bench.send("ht/events/rpc", {"params": {"ts": 1.33 + step / 100, "tC": step}}, after=600)
    assert [message["time"] - T0 for message in await bench.predictions("tank")] == [600, 1200, 1800, 2400, 3000]


async def test_a_relative_time_is_learned_only_from_a_live_message(bench):
    pack = [{"n": "level", "t": -1, "v": 4.5}]
    bench.start(BARE + 'format = "senml"').send("tank", pack)
    await bench.stop()
    bench.start().send("tank", pack, after=60, retained=True)
    for value in range(10):
        bench.send("tank", [pack[0] | {"v": value}], after=0.007, queued=True)
    assert await bench.counts("tank") == {"learned": 1, "duplicate": 1, "late": 10}


@pytest.mark.parametrize("way", ["next reading", "silence", "restart"])
async def test_readings_ahead_of_a_wrong_clock_keep_their_times_and_are_learned_once_it_is_right(bench, way):
    bench.now = T0 - 3 * DAY
    bench.start(TIMED)
    for t in range(200):
        bench.put("tank", {"t": T0 + t, "v": math.sin(t / 9)}, after=0.001, queued=True)
    assert await bench.counts("tank") == {"bad_time": 200}
    assert [float(row["time"]) - T0 for row in bench.export("tank")] == list(range(200))
    if way == "restart":
        await bench.stop()
        bench.start()
    bench.now = T0 + 199
    if way == "silence":
        await bench.settle()
        assert await bench.counts("tank") == {"learned": 200}
    bench.send("tank", {"t": T0 + 200, "v": math.sin(200 / 9)})
    assert await bench.counts("tank") == {"learned": 201}
    assert [message["time"] - T0 for message in await bench.predictions("tank")] == list(range(201))
    assert [(float(row["time"]) - T0, row.get("ignored", "")) for row in bench.export("tank")] == [
        (t, "") for t in range(201)
    ]


async def test_readings_from_a_device_whose_own_clock_ran_ahead_are_never_learned(bench):
    bench.start(TIMED)
    for t in range(60):
        bench.send("tank", {"t": T0 + t + 3 * DAY * (20 <= t < 30), "v": t % 3})
    await after(bench, 4 * DAY)
    assert await bench.counts("tank") == {"learned": 50, "bad_time": 10}


async def test_a_reload_leaves_the_true_status_of_a_slow_sensor(bench):
    bench.start(BARE)
    for value in range(40):
        bench.put("tank", value % 3, after=600)
    await bench.snapshot()
    bench.reload(BARE + "range = [-5, 5]")
    bench.daemon.look_at(bench.daemon.registry.streams["tank"])
    await bench.settle()
    assert bench.daemon.report().streams[0].status == bench.board.panels["tank"].status.status == "ok"


async def test_the_status_command_asks_the_daemon_and_admits_it_when_there_is_no_answer(bench, capsys, monkeypatch):
    async def status(answering):
        asking = asyncio.ensure_future(asyncio.to_thread(main, ["status", "--json", "--state", str(bench.state)]))
        while not (await asyncio.wait([asking], timeout=0.01))[0]:
            if answering:
                bench.daemon.tick()
        return json.loads(capsys.readouterr().out)

    await bench.start(BARE).settle()
    for value in range(40):
        bench.put("tank", value % 3)
    await bench.settle()
    with locked(bench.state):
        report = await status(answering=True)
        assert (report["problem"], report["streams"][0]["counts"]["received"]) == (None, 40)
        monkeypatch.setattr("streamsde.store.status_file._PATIENCE", 0.1)
        report = await status(answering=False)
    assert (report["running"], report["connected"], report["streams"][0]["status"]) == (True, False, "stale")
    assert "no telling" in report["problem"]
