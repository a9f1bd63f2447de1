"""A day in the daemon's life through its commands alone, which must go alike on every operating system."""

import json
import subprocess
import time
from urllib.request import ProxyHandler, build_opener

import pytest
from support.broker import free_port, wait_for
from support.daemons import COMMAND, Process, presence, write_config

from streamsde.store.lock import is_locked
from streamsde.store.shards import all_shards

STREAM = """
[streams.{0}]
topic = "{0}"
value = "celsius"
time = "t"
unit = "°C"
thresholds.warm = {{ above = -70, for = "5s" }}
"""


@pytest.mark.parametrize("workers", [(), ("--workers", "2")], ids=["alone", "workers"])
def test_the_daemon_and_its_commands(broker, tmp_path, workers):
    name, port, began = f"freezer{len(workers)}", free_port(), round(time.time()) - 100
    config, client = write_config(tmp_path, broker.url, STREAM.format(name)), broker.client("streamsde/#")

    def streamsde(*words):
        done = subprocess.run([*COMMAND, *words], cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start():
        before = presence(client).count("online")
        daemon = Process(tmp_path, "-c", config, "--web", f"127.0.0.1:{port}", *workers)
        wait_for(lambda: presence(client).count("online") >= before + max(len(workers), 1) or daemon.poll(), 600)
        assert daemon.poll() is None, daemon.log()
        return daemon

    def send(steps):
        for step in steps:
            client.publish(name, {"t": began + step, "celsius": -80 + step / 4 + step % 3 / 10})
        return client.latest(f"streamsde/{name}/prediction", lambda latest: latest["time"] == began + step, 600)

    with start():  # and killed
        send(range(30))
        assert "°C" in streamsde("forecast", name, "-c", config, "--horizon", "1m")
    wait_for(lambda: not any(is_locked(shard.folder(tmp_path / "state")) for shard in all_shards(2)))
    with start() as daemon:
        assert send(range(30, 60))["seq"] == 60
        client.latest(f"streamsde/{name}/event", lambda event: event["state"] == "alarm")
        assert "thawing" in streamsde("ack", name, "-c", config, "--note", "thawing")
        assert "alarm" in streamsde("status", "-c", config)
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/api/v1/history?stream={name}") as page:
            assert len(json.load(page)) == 60
        write_config(tmp_path, broker.url, STREAM.format(name) + STREAM.format(f"{name}_spare"))
        streamsde("reload", "-c", config)
        client.latest(f"streamsde/{name}_spare/status")
        streamsde("backup", "copy", "-c", config)
        streamsde("stop", "-c", config)
        assert daemon.wait(60) == 0
    assert "Traceback" not in daemon.log()

    (tmp_path / "log.csv").write_text(streamsde("export", name, "-c", config), encoding="utf-8")
    streamsde("report", "-c", config, "--since", "1d", "--out", "report.html")
    assert "thawing" in (tmp_path / "report.html").read_text(encoding="utf-8")
    streamsde("replay", "log.csv", "-c", config, "--stream", name, "--out", "replayed.jsonl", "--report", "log.html")
    replayed = json.loads((tmp_path / "replayed.jsonl").read_text(encoding="utf-8").splitlines()[-1])
    assert replayed == client.latest(f"streamsde/{name}/prediction")
