"""`streamsde run` as a process: signals, systemd, logs, kills and a disk that fills."""

import json
import signal

import pytest
from proofs.crashes import prove
from proofs.power_cut import find_vfs
from proofs.soak import persistent, soak
from support.bench import exported
from support.broker import Client, free_port, wait_for
from support.daemons import Process, Systemd, presence, write_config
from support.systems import linux_only, posix_only

from streamsde.cli import main

LEVEL = 'model.kind = "level"\n'
TANK = '[streams.tank]\ntopic = "tank"\n' + LEVEL


@posix_only
def test_it_reloads_keeps_systemd_informed_logs_json_and_stops_cleanly(broker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    config, client = write_config(folder, broker.url, TANK), broker.client("streamsde/#", "elsewhere/#")
    with Systemd(address := str(folder / "notify")) as systemd:

        def reload(text):
            write_config(folder, broker.url, text)
            daemon.send_signal(signal.SIGHUP)
            systemd.wait_for("RELOADING=1")
            systemd.wait_for("READY=1")

        with Process(folder, "-c", config, "--log-format", "json", NOTIFY_SOCKET=address) as daemon:
            systemd.wait_for("READY=1")
            while not presence(client):
                systemd.wait_for("WATCHDOG=1")
            client.publish("tank", 1)
            client.messages("streamsde/tank/prediction", 1)

            reload(TANK + "horizon = 5")
            daemon.says("did you mean 'horizons'")
            reload(TANK + 'model.from = "absent.model"')
            daemon.says("absent.model")
            reload(TANK + 'horizons = [5]\n[streams.new]\ntopic = "new"\n' + LEVEL)
            client.latest("streamsde/new/status")
            for topic in ("tank", "new"):
                client.publish(topic, 2)
            assert [f["horizon"] for f in client.messages("streamsde/tank/prediction", 2)[-1]["forecast"]] == [5]
            client.messages("streamsde/new/prediction", 1)
            assert presence(client) == ["online"]

            reload(f'[state]\ndir = "{config}"\n' + TANK)
            daemon.says("the new config cannot start")
            reload('[publish]\nprefix = "elsewhere"\n' + TANK)
            assert client.latest("elsewhere/tank/status")["counts"]["received"] == 2
            daemon.terminate()
            systemd.wait_for("STOPPING=1")
            assert daemon.wait() == 0
    assert all({"time", "level", "message"} <= json.loads(line).keys() for line in daemon.log().splitlines())


@posix_only
def test_topics_alone_are_enough_even_with_no_broker_of_one_s_own(tmp_path):
    port = free_port()
    with Process(tmp_path, "lab/#", "--broker", f"embedded:{port}", "--web", "off") as daemon:
        daemon.says("connected to")
        client = Client(port, ["streamsde/#"])
        for value in (21.5, 21.6):  # perhaps while the model is still being compiled
            client.publish("lab/room", {"temp": value})
        assert client.messages("streamsde/lab_room_temp/prediction", 2, timeout=600)[-1]["value"] == 21.6
        client.close()
        daemon.send_signal(signal.SIGINT)
        assert daemon.wait() == 0
    assert "lost the connection" not in daemon.log()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "name topics"),
        (["a/#/b"], "wildcard"),
        (["#", "--broker", "http://me:s3cr3t@host"], "mqtt://host:1883"),
        (["#", "--broker", "mqtt://me:s3cr3t/x@host"], "mqtt://host:1883"),
    ],
)
def test_wrong_usage_is_named_before_anything_starts(tmp_path, monkeypatch, capsys, arguments, words):
    monkeypatch.chdir(tmp_path)
    assert main(["run", *arguments]) == 2
    error = capsys.readouterr().err
    assert (words in error, "s3cr3t" in error, list(tmp_path.iterdir())) == (True, False, [])


@linux_only
def test_readings_wait_at_the_broker_while_files_cannot_grow(mosquitto, tmp_path):
    import resource

    broker = mosquitto()
    client = broker.client("streamsde/#")
    with Process(tmp_path, "-c", write_config(tmp_path, broker.url, TANK, 'protocol = "3.1.1"')) as daemon:
        wait_for(lambda: presence(client), 300)
        before = resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (4000, resource.RLIM_INFINITY))
        for value in range(200):
            client.publish("tank", value)
        client.latest("streamsde/tank/status", lambda status: "disk full" in status["reason"])
        assert not client.heard["streamsde/tank/prediction"]
        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, before)
        counts = client.latest("streamsde/tank/status", lambda status: status["counts"]["received"] == 200)["counts"]
    assert counts["late"] == 180  # all but the window that had come in time
    assert [float(row["value"]) for row in exported(tmp_path / "state", "tank")] == list(range(200))


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_kills_lose_nothing_and_repeat_nothing(mosquitto, tmp_path, protocol):
    sent, _, events = prove(mosquitto(), tmp_path, protocol, kills=5)
    assert sent > 100
    assert events > 5


@pytest.mark.skipif(not find_vfs(), reason="this Python hides SQLite's functions")
def test_power_cuts_lose_nothing(mosquitto, tmp_path):
    sent, _, events = prove(mosquitto(), tmp_path, "5", kills=4, power_cut=True)
    assert sent > 100
    assert events > 5


@linux_only
def test_a_short_soak_adds_up_and_keeps_to_its_room(mosquitto, tmp_path):
    sizes = soak(
        mosquitto(persistent(tmp_path)), tmp_path, 60_000, streams=10, restarts=2, journal_mb=0.2, kind="level"
    )
    (memory_then, _), (memory_now, disk) = sizes[len(sizes) // 2], sizes[-1]
    assert memory_now < memory_then + 10
    assert disk < 0.2 + 9  # the write-ahead log takes up to 8 MB
