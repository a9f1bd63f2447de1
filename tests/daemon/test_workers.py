"""Shards and workers as processes, against a real broker."""

import json
import os
import re
import signal
import subprocess
import threading
import time
from contextlib import ExitStack
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest
from support.bench import without_repeats
from support.broker import Client, free_port, wait_for
from support.daemons import COMMAND, PRESENCE, Process, Systemd, presence, write_config
from support.systems import posix_only

from streamsde.store.lock import is_locked
from streamsde.store.shards import all_shards, owner

NAMES = ["tank", "oven", "freezer", "kiln"]
STREAMS = "".join(f'[streams.{name}]\ntopic = "{name}"\nmodel.kind = "level"\n' for name in NAMES)
TIMED = 'time = "time"\nvalue = "value"\n'
DOORS = '[streams.door]\ntopic = "doors/+"\nmodel.kind = "level"\n'


def streamsde(*words):
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, timeout=120)


def get(port, path):
    try:
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/{path}", timeout=30) as response:
            return response.status, response.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()


def workers_of(daemon):
    """Each one's process id, by its number."""
    return {int(number): int(pid) for number, pid in re.findall(r"worker (\d+) is process (\d+)", daemon.log())}


def online(client):
    return [
        topic for topic in list(client.heard) if topic.startswith(PRESENCE) and client.heard[topic][-1] == b"online"
    ]


@posix_only
def test_workers_act_as_one_daemon(tmp_path_factory):
    folder, port, web = tmp_path_factory.mktemp("run"), free_port(), free_port()
    config = write_config(folder, f"embedded:{port}", STREAMS)
    with ExitStack() as stack:
        systemd = stack.enter_context(Systemd(address := str(folder / "notify")))

        def reload(text):
            write_config(folder, f"embedded:{port}", text)
            daemon.send_signal(signal.SIGHUP)

        def streams():
            return {each["name"]: each for each in json.loads(get(web, "api/overview")[1])["streams"]}

        def reported():
            return {
                each["stream"] for each in json.loads(streamsde("status", "-c", config, "--json").stdout)["streams"]
            }

        flags = "-c", config, "--workers", "2", "--web", f"127.0.0.1:{web}"
        daemon = stack.enter_context(Process(folder, *flags, NOTIFY_SOCKET=address))
        systemd.wait_for("READY=1")
        systemd.wait_for("WATCHDOG=1")
        stack.callback((client := Client(port, ["streamsde/#"])).close)
        wait_for(lambda: len(online(client)) == 2, 300)
        for name in NAMES:
            client.publish(name, 1)
        wait_for(lambda: [name for name, each in sorted(streams().items()) if each["latest"]] == sorted(NAMES))
        assert get(web, "health")[0] == 200
        wait_for(lambda: "streamsde_predictions_total 4.0" in get(web, "metrics")[1], 5)  # counters follow by a tick
        wait_for(lambda: reported() == {*NAMES})  # each worker writes its report once a second

        reload(STREAMS + 'model.from = "absent.model"')
        daemon.says("absent.model")
        os.kill(workers_of(daemon)[lost := owner("tank", 2).number], signal.SIGKILL)
        wait_for(lambda: get(web, "health")[0] == 503)
        assert (
            {name for name, each in streams().items() if each["health"] == "fault"}
            == {name for name in NAMES if owner(name, 2).number == lost}
            != {*NAMES}
        )
        wait_for(lambda: presence(client).count("online") == 3 and get(web, "health")[0] == 200)
        client.publish("tank", 2)
        client.latest("streamsde/tank/prediction", lambda prediction: prediction["value"] == 2)
        assert [p["seq"] for p in without_repeats(client.heard["streamsde/tank/prediction"])] == [1, 2]
        wait_for(lambda: streams()["tank"]["health"] != "fault")
        metrics = get(web, "metrics")[1]
        assert "streamsde_worker_restarts_total 1.0" in metrics
        assert float(re.search(r"^streamsde_predictions_total (.*)", metrics, re.M)[1]) >= 4

        before = workers_of(daemon)
        reload(STREAMS.replace("kiln", "lathe"))
        wait_for(lambda: streams().keys() == {*NAMES[:3], "lathe"})
        assert workers_of(daemon) == before

        systemd.setblocking(False)
        with pytest.raises(BlockingIOError):
            systemd.wait_for("room for what comes next")
        systemd.settimeout(60)
        daemon.terminate()
        systemd.wait_for("STOPPING=1")
        assert daemon.wait(60) == 0
        for pid in before.values():
            with pytest.raises(ProcessLookupError):
                os.kill(pid, 0)
        assert "Traceback" not in daemon.log()


def test_workers_do_not_outlive_their_supervisor(broker, tmp_path):
    config, client = write_config(tmp_path, broker.url, STREAMS), broker.client("streamsde/#")
    with Process(tmp_path, "-c", config, "--workers", "2"):
        wait_for(lambda: len(online(client)) == 2, 300)
    wait_for(lambda: not any(is_locked(shard.folder(tmp_path / "state")) for shard in all_shards(2)))
    assert presence(client).count("offline") == 2


def test_a_mistake_that_only_the_workers_find_ends_them_all(broker, tmp_path):
    config = write_config(tmp_path, broker.url, STREAMS + 'model.from = "absent.model"')
    ended = streamsde("run", "-c", config, "--workers", 2)
    assert ended.returncode == 2
    assert "absent.model" in ended.stderr
    assert "Traceback" not in ended.stderr
    assert not any(is_locked(shard.folder(tmp_path / "state")) for shard in all_shards(2))


@pytest.mark.parametrize("settings", ["", 'client_id = "lab"\nprotocol = "3.1.1"'])
def test_no_reading_is_lost_while_the_number_of_shards_changes(mosquitto, tmp_path, settings):
    broker = mosquitto("allow_anonymous true\nmax_queued_messages 0")
    config = write_config(tmp_path, broker.url, (STREAMS + DOORS).replace("model", TIMED + "model"), settings)
    client, sensors = broker.client("streamsde/#"), broker.client()
    topics = {name: name for name in NAMES} | {f"door_{door}": f"doors/{door}" for door in range(3)}
    sent, done = [], threading.Event()

    def send():
        while not done.wait(0.05):
            sent.append(now := time.time())
            for topic in topics.values():
                sensors.publish(topic, {"time": now, "value": len(sent) % 7})

    def run(total, last=False):
        with ExitStack() as stack:
            flags = [("-c", config, "--shard", str(shard)) for shard in all_shards(total)]
            daemons = [stack.enter_context(Process(tmp_path, *each)) for each in flags]
            wait_for(lambda: len(online(client)) == total, 300)
            if not sent:
                sender.start()
            if last:
                done.set()
                sender.join()
            since = wait_for(lambda: sent)[-1]
            for name in topics:
                client.latest(f"streamsde/{name}/prediction", lambda prediction: prediction["time"] >= since)
            for daemon in daemons:
                daemon.stop()
            assert [daemon.wait(60) for daemon in daemons] == [0] * total

    sender = threading.Thread(target=send, daemon=True)
    try:
        run(1)
        for total in (2, 1):
            moved = streamsde("reshard", total, "-c", config)
            assert moved.returncode == 0, moved.stderr
            run(total, last=total == 1)
    finally:
        done.set()
    for name in topics:
        predictions = without_repeats(client.heard[f"streamsde/{name}/prediction"])
        assert [(p["seq"], p["time"]) for p in predictions] == list(enumerate(sent, 1))
    assert len([topic for topic in client.heard if topic.startswith(PRESENCE) and client.heard[topic][-1]]) == 1


def test_a_move_needs_its_broker_and_will_not_take_a_running_daemons_session(broker, tmp_path):
    config, client = write_config(tmp_path, broker.url, STREAMS), broker.client("streamsde/#")
    with Process(tmp_path, "-c", config):
        wait_for(lambda: online(client), 300)
        assert streamsde("backup", tmp_path / "copy", "-c", config).returncode == 0
        assert "says `online`" in streamsde("reshard", 2, "-c", config, "--state", tmp_path / "copy").stderr
        assert presence(client) == ["online"]
    broker.stop()
    assert "--offline" in streamsde("reshard", 2, "-c", config).stderr
    assert not list((tmp_path / "state").glob("*shard*"))
    assert streamsde("reshard", 2, "-c", config, "--offline").returncode == 0
