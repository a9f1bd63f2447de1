"""What was acknowledged before its stream existed is not lost, and a real sensor always finds room."""

from uuid import UUID

import pytest

LAB = '[discovery]\ntopics = ["lab/#"]\n'
TANKS = '[streams.tank]\ntopic = "lab/+/level"\ninputs.pump.topic = "lab/+/pump"\n'


@pytest.fixture(params=["reload", "crash", "stop"])
def interrupt(request, bench):
    async def interrupt(toml):
        if request.param == "reload":
            return bench.reload(toml)
        await bench.stop() if request.param == "stop" else bench.crash()
        return bench.start(toml)

    return interrupt


async def test_an_input_that_came_before_its_stream_survives(bench, interrupt):
    bench.start(TANKS)
    for value in (3, 7):
        bench.send("lab/a/pump", value)
    await interrupt(TANKS)
    for value in range(40):
        bench.send("lab/a/level", value % 3)
    assert {row["pump"] for row in bench.export("tank_a")} == {"7.0"}
    assert "no value for the input" not in (await bench.status("tank_a"))["reason"]


async def test_messages_that_wait_for_discovery_to_judge_an_id_survive(bench, interrupt):
    bench.start(LAB)
    for number in range(100):
        if number == 30:
            await interrupt(LAB)
        bench.send("lab/probe", {"id": 1000 + number, "temp": 20 + number / 100})
    assert [float(row["value"]) for row in bench.export("lab_probe_temp")] == [20 + n / 100 for n in range(100)]
    assert not bench.db.execute("SELECT * FROM unclaimed_readings").fetchall()


async def test_a_sensor_s_first_message_is_predicted_and_neither_a_job_s_nor_a_binary_one(bench):
    bench.start(LAB)
    for number in range(600):
        bench.put(f"lab/job/{UUID(int=number * 7919**9)}/result", {"yield": 0.5})
    for number, data in enumerate([b"\x01", b"\xff", b"\xcc\x80", b"\x00\x17", b"\xca\x01\x02\x03\x04"]):
        bench.put(f"lab/raw/{number}", data)
    bench.send("lab/freezer", -80.1)
    assert list(bench.daemon.registry.streams) == ["lab_freezer"]
    assert [message["value"] for message in await bench.predictions("lab_freezer")] == [-80.1]


async def test_among_one_off_topics_a_stream_is_earned_by_recurring_and_keeps_its_first_reading(bench, interrupt):
    bench.start(LAB)
    for number in range(600):
        bench.put(f"lab/job/{number}/result", {"yield": 0.5})
    bench.send("lab/freezer", -80.1)
    await interrupt(LAB)
    bench.send("lab/freezer", -80.1, retained=True)  # the broker's copy is no recurrence
    assert len(jobs := set(bench.daemon.registry.streams)) == 20
    bench.send("lab/freezer", -80.2)
    assert bench.daemon.registry.streams.keys() - jobs == {"lab_freezer"}
    assert [row["value"] for row in bench.export("lab_freezer")] == ["-80.1", "-80.2"]
    assert bench.daemon.problem is None


@pytest.mark.parametrize("toml", [LAB + "max_streams = 20", 'discovery.max_matches = 20\nstreams.lab.topic = "lab/#"'])
@pytest.mark.parametrize("messages", [3, 40])
async def test_at_the_limit_a_sensor_takes_the_place_of_a_topic_that_came_and_went(bench, toml, messages):
    bench.start(toml)
    for job in range(20):
        for step in range(messages):
            bench.put(f"lab/job{job}/progress", step + 0.5, after=0.1)
    await bench.settle()
    for number in range(150):
        bench.send("lab/freezer", -80 + number / 100)
    assert len(bench.export("lab_freezer")) == 150
    bench.crash()
    assert "lab_freezer" in bench.start().daemon.registry.streams
    assert len(bench.daemon.registry.streams) == 20


async def test_a_slow_sensor_that_is_alive_keeps_its_place_and_one_that_lost_it_carries_on(bench):
    bench.start(LAB + "max_streams = 2")
    for number in range(40):
        bench.send("lab/slow", number % 3 + 0.5, after=3600)
    for value in (1.5, 2.5):
        bench.send("lab/brief", value)
    await bench.settle()
    for number in range(300):
        bench.send("lab/fast", number % 3 + 0.5)
        bench.send("lab/faster", number % 3 + 0.5)
    assert sorted(bench.daemon.registry.streams) == ["lab_fast", "lab_slow"]
    assert bench.heard["streamsde/lab_brief/status"][-1] == b""
    bench.reload(LAB)
    bench.send("lab/brief", 3.5)
    bench.send("lab/faster", 3.5)
    assert await bench.counts("lab_brief") == {"learned": 3}
    assert await bench.counts("lab_faster") == {"learned": 301}


async def test_a_field_that_differs_from_a_known_one_only_in_a_digit_is_found(bench):
    bench.start(LAB)
    for field in ("temp1", "temp1", "temp1", "temp2"):
        bench.send("lab/rack", {field: 20.5})
    assert list(bench.daemon.registry.streams) == ["lab_rack_temp1", "lab_rack_temp2"]


async def test_an_availability_topic_under_a_stream_s_wildcard_makes_no_stream(bench):
    bench.start('[streams.lab]\ntopic = "lab/+"\navailability = "lab/status"')
    bench.send("lab/status", b"online", retained=True)
    bench.send("lab/a", 1)
    assert list(bench.daemon.registry.streams) == ["lab_a"]


async def test_a_message_at_which_the_daemon_itself_fails_stops_no_other(bench, monkeypatch, caplog):
    hear = bench.start(TANKS).daemon.finder.hear
    monkeypatch.setattr(bench.daemon.finder, "hear", lambda message: hear(message) or 1 / int(message.data))
    for value in (1, 0, 2):
        bench.send("lab/a/level", value)
    assert (await bench.counts("tank_a"), bench.link.acknowledged) == ({"learned": 2}, [1, 2, 3])
    assert "passed over a message on lab/a/level: ZeroDivisionError" in caplog.text
