"""What becomes of each reading: its fate, its inputs, and its row in an export."""

import json
import math

import msgpack
import numpy as np
import pytest
from support.bench import T0, export_text
from support.daemons import replay

TIMED = '[streams.tank]\ntopic = "tank"\nvalue = "v"\ntime = "t"\n'
BARE = '[streams.tank]\ntopic = "tank"\n'
PUMP = '[streams.tank.inputs.pump]\ntopic = "pump"\n'


def at(t, v):
    return {"t": T0 + t, "v": v}


async def test_each_reading_has_one_fate_and_the_export_holds_those_that_are_stored(bench):
    bench.start(TIMED + "range = [0, 10]")
    for content in (at(1, 1), at(2, 2), at(2, 2), at(1.5, 3), at(3, None), at(4, 99), at(9e8, 4), b"{", at(5, 5)):
        bench.send("tank", content)
    bench.send("tank", {"battery": 3})
    fates = ("duplicate", "late", "missing", "out_of_range", "bad_time", "malformed")
    assert await bench.counts("tank") == {"learned": 3} | dict.fromkeys(fates, 1)
    received = bench.export("tank", as_received=True)
    assert bench.export("tank") == sorted(received, key=lambda row: float(row["time"]))
    assert [(float(row["time"]) - T0, row["value"], row["ignored"]) for row in received] == [
        (1, "1.0", ""), (2, "2.0", ""), (1.5, "3.0", ""), (3, "nan", ""), (4, "99.0", ""),
        (7, "4.0", "bad_time"), (5, "5.0", ""),
    ]  # fmt: skip
    assert bench.link.acknowledged == list(range(1, 11))


async def test_replaying_an_export_gives_the_live_numbers(bench, tmp_path):
    toml = TIMED + 'model.kind = "gp-drift"\n' + PUMP + 'value = "v"\ntime = "t"\n'
    bench.start(toml)
    random = np.random.default_rng(1)
    for t in range(1, 300):
        if t % 7 == 0:
            bench.send("pump", at(t - 2.5, None if t % 49 == 0 else random.normal()), after=0)
        value = math.sin(t / 9) + 0.05 * random.normal()
        odd = {50: at(t, None), 60: at(t - 9, value), 70: at(9e8, value), 80: at(t, 50.0)}
        bench.send("tank", odd.get(t, at(t, value)))
    live = await bench.predictions("tank")
    (tmp_path / "tank.csv").write_text(export_text(bench.state, "tank", as_received=True))
    (tmp_path / "tank.toml").write_text(toml)
    assert len(live) == 296
    assert replay(tmp_path / "tank.csv", "-c", tmp_path / "tank.toml") == live


async def test_several_sensors_in_a_batch_are_taken_in_order_of_time_and_share_rows(bench, tmp_path):
    toml = '[streams.rig]\ntopic = "rig"\neach = "@"\ntime = "t"\noutputs.a.value = "a"\noutputs.b.value = "b"\n'
    bench.start(toml)
    bench.send("rig", [{"t": T0 + t, "a": t % 5} | ({"b": -t} if t % 3 else {}) for t in range(40)])
    rows = bench.export("rig")
    assert [list(row.values())[1:] for row in rows[:2]] == [["0.0", ""], ["1.0", "-1.0"]]
    assert list(bench.export("rig/b")[0]) == ["time", "value"]
    (tmp_path / "rig.csv").write_text(export_text(bench.state, "rig"))
    (tmp_path / "rig.toml").write_text(toml)
    replayed = replay(tmp_path / "rig.csv", "-c", tmp_path / "rig.toml")
    for name in ("rig/a", "rig/b"):
        assert await bench.predictions(name) == [message for message in replayed if message["stream"] == name]


async def test_an_input_has_its_latest_value_stamped_at_or_before_the_reading(bench):
    bench.start(TIMED + PUMP + 'value = "v"\ntime = "t"')
    for topic, content in [
        ("tank", at(1, 0)), ("pump", at(2, 20)), ("pump", at(5, 50)), ("tank", at(2, 1)), ("tank", at(4, 2)),
        ("pump", at(3, 30)), ("tank", at(4.5, 3)), ("tank", at(6, 4)),
    ]:  # fmt: skip
        bench.send(topic, content)
    assert [row["pump"] for row in bench.export("tank")] == ["nan", "20.0", "20.0", "30.0", "50.0"]


async def test_an_input_in_the_same_payload_is_exact_even_in_a_huge_batch(bench):
    bench.start(TIMED + 'each = "@"\ninputs.pump = {}')
    bench.send("tank", [at(t / 2 - 10_000, t % 7) | {"pump": t} for t in range(20_000)])
    assert [float(row["pump"]) for row in bench.export("tank")] == list(range(20_000))


async def test_a_reading_waits_a_bounded_time_for_its_input_even_across_a_crash(bench):
    bench.start(TIMED + PUMP + 'value = "v"\ntime = "t"\nwait = "5s"')
    bench.send("tank", at(1, 1))
    assert await bench.predictions("tank") == []
    bench.crash()
    bench.now += 600
    bench.start()
    bench.send("tank", at(2, 2), after=0)
    bench.send("pump", at(1, 10))
    assert len(await bench.predictions("tank")) == 1
    bench.now += 5
    assert len(await bench.predictions("tank")) == 2
    bench.send("pump", at(2, 20))
    bench.send("pump", at(9, 90))
    bench.send("tank", at(3, 3))
    assert [row["pump"] for row in bench.export("tank")] == ["10.0", "10.0", "20.0"]


async def test_a_batch_with_no_timestamps_is_not_learned_as_one_moment(bench):
    bench.start(BARE + 'each = "@"')
    bench.send("tank", [1, 2, 3])
    assert await bench.counts("tank") == {"late": 2, "learned": 1}
    assert [message["value"] for message in await bench.predictions("tank")] == [3]


async def test_a_retained_reading_with_a_timestamp_is_learned_once_and_does_not_look_fresh(bench):
    bench.start(TIMED + 'stale_after = "1m"')
    for _ in range(3):
        bench.send("tank", at(-3600, 5), retained=True)
        bench.crash()
        bench.start()
    assert await bench.counts("tank") == {"learned": 1, "duplicate": 2}
    assert (await bench.status("tank"))["status"] == "stale"


async def test_a_flood_of_nan_is_counted_in_silence(bench, caplog):
    bench.start(BARE)
    noise = np.random.default_rng(7).normal(0.9, 0.01, 1000).tolist()
    for step, content in enumerate([*noise[:500], *[b"nan"] * 5000, *noise[500:]]):
        bench.put("tank", content, after=10)
        if step % 100 == 0:
            await bench.settle()
    assert await bench.counts("tank") == {"learned": 1000, "missing": 5000}
    assert (await bench.predictions("tank"))[509]["estimate"] == pytest.approx(0.9, abs=0.03)
    assert 1 <= len(caplog.records) <= 20
    assert "Traceback" not in caplog.text
    for payloads in bench.heard.values():
        assert not any(b"NaN" in payload or b"Infinity" in payload for payload in payloads)


async def test_garbage_does_not_flood_the_log(bench, caplog):
    bench.start('[streams.s]\ntopic = "s/+"')
    for step in range(3000):
        bench.put(f"s/{step % 30}", b"{oops", after=0.01)
    assert await bench.counts("s_7") == {"malformed": 100}
    assert sum("malformed" in line for line in caplog.messages) <= 40


@pytest.mark.parametrize("filler", [b"nan", None])
async def test_a_dead_sensor_is_published_as_stale_without_another_reading(bench, filler):
    bench.start(BARE)
    for t in range(0, 3600, 10):
        bench.put("tank", 6 + math.sin(t / 573), after=10)
    alive = await bench.status("tank")
    for _ in range(12):
        bench.send("tank" if filler else "other", filler, after=10)
    dead = await bench.status("tank")
    assert (alive["status"] != "stale", dead["status"], dead["time"]) == (True, "stale", alive["time"])
    assert len(await bench.predictions("tank")) == 360


async def test_a_sensor_that_reports_on_change_levels_off_in_silence_and_recovers_exactly(bench):
    bench.start(BARE + 'on_change = true\nhorizons = ["1h"]\nmodel.kind = "auto"')
    for step in range(240):
        bench.put("tank", step / 100, after=30)
    stop = bench.now
    for _ in range(120):
        await bench.settle()
        bench.now += 30
    before = await bench.predictions("tank")
    assert before[-1]["time"] > bench.now - 100
    means = [message["forecast"][0]["mean"] for message in before if message["time"] >= stop + 15 * 60]
    assert means == pytest.approx([2.39] * len(means), abs=0.12)
    status = await bench.status("tank")
    bench.crash()
    assert await bench.start().predictions("tank") == before
    assert await bench.status("tank") == status


async def test_a_change_that_came_while_the_daemon_was_away_is_not_papered_over(bench):
    bench.start(BARE + "on_change = true")
    for step in range(40):
        bench.send("tank", step % 2, after=30)
    bench.send("tank", 7, after=600, queued=True)
    await bench.settle()
    bench.now += 300
    assert (await bench.predictions("tank"))[-1]["value"] == 7


async def test_a_device_whose_clock_is_unset_is_counted_and_logged(bench, caplog):
    bench.start(TIMED)
    for step, value in enumerate(np.random.default_rng(3).normal(20, 0.05, 600)):
        stamp = f"1970-01-01T00:00:{step - 300}5Z" if 300 <= step < 306 else bench.now + (step == 450) * 3.2e8
        bench.put("tank", {"t": stamp, "v": value}, after=10)
    assert await bench.counts("tank") == {"learned": 593, "bad_time": 7}
    assert sum("bad time" in line for line in caplog.messages) == 7
    assert all(T0 <= message["time"] <= bench.now for message in await bench.predictions("tank"))


@pytest.mark.parametrize("step", [-86_400 * 400, -3600, 3600, 86_400 * 3650])
async def test_a_step_of_the_system_clock_loses_nothing(bench, step):
    bench.start(BARE + PUMP)
    for count in range(120):
        if count % 40 == 0:
            bench.send("pump", count, after=0)
        bench.send("tank", count % 3, after=1 + step * (count == 50) - step * (count == 100))
        if count % 10 == 0:
            await bench.settle()
    assert await bench.counts("tank") == {"learned": 120}
    received = bench.export("tank", as_received=True)
    assert [float(row["pump"]) for row in received] == [count // 40 * 40 for count in range(120)]
    assert (await bench.status("tank"))["status"] in ("ok", "degraded")


async def test_a_stream_says_why_it_has_heard_nothing(bench):
    bench.start(TIMED)
    assert "no message on tank" in (await bench.status("tank"))["reason"]
    bench.send("tank", {"level": 3, "t": T0})
    reason = (await bench.status("tank"))["reason"]
    assert "absent" in reason
    assert "level" in reason


async def test_only_the_last_prediction_of_a_batch_can_be_published(bench):
    bench.start('[publish]\nbatch = "last"\n' + TIMED + 'each = "@"')
    bench.send("tank", [at(t, t % 3) for t in range(100)])
    bench.send("tank", [at(t, t % 3) for t in range(100, 400)])
    bench.send("tank", [at(t, t % 3 if t < 528 else None) for t in range(400, 530)])
    assert [message["seq"] for message in await bench.predictions("tank")] == [100, 400, 528]


async def test_a_rate_limit_publishes_the_latest_prediction_when_its_time_comes(bench):
    bench.start('[publish]\nmin_interval = "1h"\n' + BARE)
    for value in range(20):
        bench.send("tank", value)
    assert [message["seq"] for message in await bench.predictions("tank")] == [1]
    bench.daemon.publisher.release(math.inf)
    assert [message["seq"] for message in await bench.predictions("tank")] == [1, 20]


async def test_msgpack_goes_in_and_out(bench):
    bench.start('[publish]\nformat = "msgpack"\nprefix = "lab/out"\n' + TIMED + 'format = "msgpack"')
    bench.send("tank", msgpack.packb(at(1, 2.5)))
    await bench.settle()
    message = msgpack.unpackb(bench.heard["lab/out/tank/prediction"][0])
    assert (message["value"], message["expected"]) == (2.5, None)
    assert json.loads(bench.heard["lab/out/tank/status"][-1])["counts"]["learned"] == 1


@pytest.mark.parametrize(
    ("offsets", "learned"),
    [([0] * 20 + [7200] + [0] * 20, 41), ([3600] * 20 + [0] * 20, 40), (range(0, -200, -10), 1)],
    ids=["one stamp ahead", "a fast clock put right", "a backlog newest first"],
)
async def test_an_export_gives_the_live_numbers_whatever_the_devices_clock_did(bench, tmp_path, offsets, learned):
    (tmp_path / "tank.toml").write_text(config := TIMED + 'model.kind = "level"')
    bench.start(config)
    for n, offset in enumerate(offsets):
        bench.send("tank", at(n + offset, math.sin(n)))
    live = await bench.predictions("tank")
    (tmp_path / "tank.csv").write_text(export_text(bench.state, "tank", as_received=True))
    assert len(live) == learned
    assert replay(tmp_path / "tank.csv", "-c", tmp_path / "tank.toml") == live


async def test_a_batch_written_newest_first_is_learned_whole(bench):
    bench.start(TIMED + 'each = "@"')
    bench.send("tank", [at(-n, n) for n in range(5)])
    assert await bench.counts("tank") == {"learned": 5}
    assert [float(row["value"]) for row in bench.export("tank")] == [4, 3, 2, 1, 0]
