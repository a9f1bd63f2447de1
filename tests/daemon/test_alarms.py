import json
import math

import pytest
from support.bench import T0
from support.daemons import replay

from streamsde.cli import main
from streamsde.errors import UsageError
from streamsde.store.history import History
from streamsde.store.history.events import Action

FREEZER = """
[broker]
commands = true
[streams.freezer]
topic = "lab/freezer"
unit = "°C"
value = "value"
time = "time"
thresholds.warm = { above = -70, for = "10m" }
"""
BROKEN = FREEZER + 'model = { kind = "troubled", fails_in = "build" }'


def cold(count):
    return [-80 + 0.2 * math.sin(i * i) for i in range(count)]


def warm(count):
    return [value + 20 for value in cold(count)]


async def feed(bench, values, topic="lab/freezer"):
    for value in values:
        bench.send(topic, {"time": bench.now + 60, "value": value}, after=60)
    await bench.settle()


async def wait(bench, seconds):
    await bench.settle()
    bench.now += seconds
    await bench.settle()


def events(bench, kind=None, name="freezer"):
    heard = map(json.loads, bench.heard[f"streamsde/{name}/event"])
    return [event for event in heard if kind in (None, event["kind"])]


def states(bench, kind):
    return [event["state"] for event in events(bench, kind)]


def standing(bench, kind="threshold", name="freezer"):
    return [alarm for alarm in json.loads(bench.heard[f"streamsde/{name}/alarms"][-1]) if alarm["kind"] == kind]


@pytest.mark.parametrize("kill", ["never", "without a snapshot", "after a snapshot"])
async def test_events_are_those_of_replay_and_come_once(bench, tmp_path, kill):
    bench.start(FREEZER)
    for values, gap in ((cold(80), 3000), (cold(40), 0), (warm(20), 0), (warm(3), 3000), (cold(60), 0)):
        await feed(bench, values)
        await wait(bench, gap)
        if kill == "after a snapshot":
            await bench.snapshot()
        if kill != "never":
            bench.crash()
            await bench.start().settle()
    assert states(bench, "sensor") == ["alarm", "clear"] * 2
    assert states(bench, "threshold")[-2:] == ["alarm", "clear"]
    file = tmp_path / "record.csv"
    file.write_text("time,value\n" + "".join(f"{row['time']},{row['value']}\n" for row in bench.export("freezer")))
    (config := tmp_path / "lab.toml").write_text(FREEZER)
    replay(file, "-c", config, "--stream", "freezer", "--events", tmp_path / "events")
    assert events(bench) == [json.loads(line) for line in (tmp_path / "events").read_text().splitlines()]
    assert [each.reason for each in History(bench.state).events()] == [each["reason"] for each in events(bench)]


@pytest.mark.parametrize(
    ("ending", "age", "at_once", "after_a_reading"),
    [(warm(30), 60, ["alarm"], ["alarm"]), (warm(30), 86_400, [], ["alarm"]), (warm(5), 60, [], []), ([], 60, [], [])],
)
async def test_an_import_pages_only_for_what_still_stands(bench, tmp_path, ending, age, at_once, after_a_reading):
    values = cold(200) + warm(100) + cold(200) + ending
    rows = (f"{T0 - age - 60 * before},{value}\n" for before, value in enumerate(reversed(values)))
    (file := tmp_path / "freezer.csv").write_text("time,value\n" + "".join(reversed(list(rows))))
    (config := tmp_path / "lab.toml").write_text(FREEZER)
    assert main(["import", str(file), "-c", str(config)]) == 0
    await bench.start(FREEZER).settle()
    assert states(bench, "threshold") == at_once
    await feed(bench, warm(1))
    assert states(bench, "threshold") == after_a_reading


async def test_an_event_that_the_broker_missed_is_published_after_a_kill(bench):
    await feed(bench.start(FREEZER), cold(40))
    bench.link.listening = False
    await feed(bench, warm(15))
    bench.crash()
    await bench.start().settle()
    assert states(bench, "threshold")[-1:] == ["alarm"]
    assert len(standing(bench)) == 1


async def test_a_paused_sensor_is_not_dead_and_a_reset_keeps_the_alarm(bench):
    await feed(bench.start(FREEZER), cold(40) + warm(15))
    bench.send("streamsde/freezer/command", b"pause")
    await wait(bench, 86_400)
    bench.send("streamsde/freezer/command", b"resume")
    await wait(bench, 60)
    assert not events(bench, "sensor")
    await wait(bench, 3600)
    assert states(bench, "sensor") == ["alarm"]
    bench.send("streamsde/freezer/command", b"reset")
    await feed(bench, warm(2))
    assert [alarm["state"] for alarm in standing(bench)] == ["alarm"]
    assert "clear" not in states(bench, "threshold")


async def test_a_restart_gives_a_sensor_its_usual_time_to_be_heard(bench):
    await feed(bench.start(FREEZER), cold(40))
    bench.crash()
    bench.now += 7200
    await wait(bench.start(), 120)
    assert not events(bench, "sensor")
    await wait(bench, 400)
    assert states(bench, "sensor") == ["alarm"]


async def test_a_lost_broker_is_every_sensors_alarm_until_it_is_heard_again(bench):
    await feed(bench.start(FREEZER + '[streams.slow]\ntopic = "lab/slow"\nstale_after = "1d"'), cold(40))
    bench.link.reception_problem = "lost the connection"
    await wait(bench, 10)
    assert not standing(bench, "sensor")
    await wait(bench, 600)
    for name in ("freezer", "slow"):
        assert [each["reason"] for each in standing(bench, "sensor", name)] == [
            "not being watched: lost the connection"
        ]
    bench.link.reception_problem = None
    await wait(bench, 5)
    assert standing(bench, "sensor")
    assert not standing(bench, "sensor", "slow")
    await feed(bench, cold(1))
    assert not standing(bench, "sensor")


async def test_the_floor_holds_for_a_model_that_cannot_start(bench):
    await feed(bench.start(BROKEN), cold(20) + warm(5) + cold(5) + warm(10))
    assert not events(bench)
    bench.crash()
    await feed(bench.start(), warm(1))
    assert [alarm["reason"][-28:] for alarm in standing(bench)] == [" and above -70 °C for 10 min"]
    await wait(bench, 7200)
    assert standing(bench)
    assert standing(bench, "sensor")
    await feed(bench, cold(5))
    assert states(bench, "threshold") == states(bench, "sensor") == ["alarm", "clear"]


async def test_the_floor_takes_an_on_change_sensors_silence_for_its_value(bench):
    await feed(bench.start(f"{BROKEN}\non_change = true"), [-80, -60])
    await wait(bench, 590)
    assert not standing(bench)
    await wait(bench, 20)
    assert standing(bench)


async def test_without_a_delay_the_floor_learns_how_long_is_routine(bench):
    bench.start(BROKEN.replace(', for = "10m"', ""))
    await feed(bench, (cold(20) + warm(6)) * 3 + cold(20) + warm(8))
    assert not events(bench)
    await feed(bench, warm(6))
    assert standing(bench)


async def test_the_engine_takes_over_an_alarm_raised_while_it_compiled(bench):
    bench.start(FREEZER).daemon.scheduler.costs = None
    for value in cold(40) + warm(15):
        bench.send("lab/freezer", {"time": bench.now + 60, "value": value}, after=60)
    bench.daemon.look_at(bench.daemon.registry.streams["freezer"])
    bench.send("streamsde/freezer/command", b"ack on my way")
    (early,) = standing(bench)
    assert not bench.heard["streamsde/freezer/prediction"]
    bench.daemon.scheduler.costs = {}
    await bench.settle()
    assert standing(bench) == [early | {"previous": standing(bench)[0]["previous"]}]
    assert early["acknowledged"]["note"] == "on my way"
    assert states(bench, "threshold").count("alarm") == 1


async def test_an_alarm_in_a_backlog_is_left_to_the_engine_for_a_minute(bench):
    bench.start(FREEZER).daemon.scheduler.costs = None
    for age, value in enumerate(cold(40) + warm(15), -55):
        bench.send("lab/freezer", {"time": T0 + 60 * age, "value": value}, after=0)
    for seconds, count in ((10, 0), (55, 1)):
        bench.now += seconds
        bench.daemon.look_at(bench.daemon.registry.streams["freezer"])
        assert len(bench.daemon.report().alarms) == count


async def test_an_acknowledgement_outlasts_a_kill_and_not_its_episode(bench):
    await feed(bench.start(FREEZER), cold(40) + warm(15))
    bench.send("streamsde/freezer/command", {"command": "ack", "by": "night shift", "note": "moving the samples"})
    bench.crash()
    await feed(bench.start(), warm(2))
    assert standing(bench)[0]["acknowledged"]["by"] == "night shift"
    await feed(bench, cold(40) + warm(15))
    assert standing(bench)[0]["acknowledged"] is None
    assert [each.note for each in History(bench.state).events() if type(each) is Action] == ["moving the samples"]


async def test_a_silence_covers_later_alarms_and_runs_out(bench):
    await feed(bench.start(FREEZER), cold(40))
    bench.send("streamsde/freezer/command", b"silence 20m")
    bench.crash()
    await feed(bench.start(), warm(15))
    assert standing(bench)[0]["silenced"]["until"] == T0 + 40 * 60 + 1 + 1200
    await feed(bench, warm(6))
    assert standing(bench)[0]["silenced"] is None


@pytest.mark.parametrize("command", [b"silence", b"silence soon", b"silence 9y", b'{"command": 3}', b"{", b"pause it"])
async def test_a_bad_command_changes_nothing(bench, caplog, command):
    await feed(bench.start(FREEZER), cold(3))
    bench.send("streamsde/freezer/command", command)
    assert not bench.daemon.report().silences
    assert [record.levelname for record in caplog.records][-1:] == ["WARNING"]


async def test_an_action_on_an_unknown_stream_is_refused(bench):
    with pytest.raises(UsageError, match="did you mean 'freezer'"):
        bench.start(FREEZER).daemon.act(Action("frezer", "acknowledge", T0))


async def test_a_renamed_stream_keeps_its_acknowledgement_and_a_forgotten_one_nothing(bench):
    await feed(bench.start(FREEZER), cold(40) + warm(15))
    bench.send("streamsde/freezer/command", b"ack")
    bench.reload(FREEZER.replace("streams.freezer", "streams.ult"))
    await feed(bench, warm(1))
    assert standing(bench, name="ult")[0]["acknowledged"]
    assert {each.stream for each in History(bench.state).events()} == {"ult"}
    bench.daemon.forget(["ult"])
    await bench.settle()
    assert not standing(bench, name="ult")
    assert not History(bench.state).events()
    assert not bench.db.execute("SELECT * FROM alarms").fetchall()


@pytest.mark.parametrize("config", [FREEZER.split("thresholds")[0], '[streams.other]\ntopic = "other"'])
async def test_an_alarm_ends_with_its_threshold_or_its_stream(bench, config):
    await feed(bench.start(FREEZER), cold(40) + warm(15))
    await bench.snapshot()
    bench.reload(config)
    await bench.settle()
    assert states(bench, "threshold")[-1] == "clear"
    assert not [alarm for alarm in bench.daemon.report().alarms if alarm.kind == "threshold"]


@pytest.mark.parametrize(
    "config", ['[streams.rack]\ntopic = "lab/+/t"\nvalue = "value"', '[discovery]\ntopics = ["lab/+/t"]']
)
async def test_the_odd_one_among_a_wildcards_streams_gets_a_notice(bench, config):
    bench.start(config)
    for step, value in enumerate(cold(200)):
        for number in range(5):
            bench.put(f"lab/{number}/t", {"value": value + (8 if number == 2 else 0.01 * number)}, after=120)
        bench.turn()
        if step % 10 == 0:
            await bench.settle()
    odd = [alarm for alarm in bench.daemon.report().alarms if "fellows" in alarm.reason]
    assert [("2" in alarm.stream, alarm.state) for alarm in odd] == [(True, "notice")]
    bench.crash()
    await bench.start().settle()
    assert [alarm for alarm in bench.daemon.report().alarms if "fellows" in alarm.reason] == odd


@pytest.mark.parametrize(
    ("config", "messages", "retained", "is_alarm"),
    [
        ('[discovery]\ntopics = ["lab/#"]', 1, True, False),
        ('[discovery]\ntopics = ["lab/#"]', 1, False, False),
        ('[discovery]\ntopics = ["lab/#"]', 4, False, False),
        ('[discovery]\ntopics = ["lab/#"]', 5, False, True),
        ('[streams.named]\ntopic = "lab/setting"', 1, True, True),
        ('[streams.named]\ntopic = "lab/setting"', 1, False, True),
        ('[streams.named]\ntopic = "lab/setting"\nexpected = false', 1, False, False),
    ],
)
async def test_silence_is_an_alarm_only_for_what_was_named_or_has_kept_coming(
    bench, config, messages, retained, is_alarm
):
    bench.start(config)
    for value in cold(messages):
        bench.send("lab/setting", value, after=60, retained=retained)
    for _ in range(2):
        for seconds in (100, 86_400, 100):
            await wait(bench, seconds)
        report = bench.daemon.report()
        assert [status.status for status in report.streams] == ["stale"]
        assert [alarm.kind for alarm in report.alarms] == ["sensor"] * is_alarm
        bench.crash()
        bench.start()
