"""Discovery through a real broker. With $HOME_ASSISTANT_PYTHON, Home Assistant itself is at the other end."""

import json
import math
import os
import re
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.broker import wait_for
from support.daemons import daemon
from support.docs import blocks

ENABLED = "[home_assistant]\nenabled = true\ninterval = 1\n"
FREEZER = """
[streams.freezer]
topic = "lab/freezer"
time = "ts"
value = "t"
unit = "°C"
horizons = ["10m", "1h"]
stale_after = 3
model.kind = "level"
"""
WARM = "thresholds.warm = { above = -70 }\n"
AT_ONCE = "thresholds.warm = { above = -70, for = 0 }\n"
COMMANDS = "[broker]\ncommands = true\n"
ODD = """
[streams."Kühl 2.b"]
topic = "lab/freezer"
time = "ts"
thresholds."it's {{ 1 }}" = { below = -100 }
outputs.flow = { value = "t", unit = "L/min" }
outputs.bare = { value = "t" }
model.kind = "level"
"""


@contextmanager
def warming_freezer(client):
    """It has gained 0.05 °C a minute, and is 30 minutes short of -70 °C. Then it goes on reporting."""
    began, stop = time.time(), threading.Event()

    def send(seconds):
        client.publish("lab/freezer", {"ts": began + seconds, "t": -71.5 + seconds / 1200 + 1e-3 * math.sin(seconds)})

    def carry_on():
        while not stop.wait(0.5):
            send(time.time() - began)

    for minutes in range(-200, 0):
        send(60 * minutes)
    (thread := threading.Thread(target=carry_on)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def config_file(folder, text):
    (folder / "lab.toml").write_text(text)
    return folder / "lab.toml"


def announced(client):
    """The discovery messages in force, by device name."""
    latest = [heard[-1] for topic, heard in list(client.heard.items()) if topic.endswith("/config") and heard]
    return {message["device"]["name"]: message for message in map(json.loads, filter(None, latest))}


def test_a_device_follows_its_stream(broker, tmp_path):
    listener, state = broker.client("homeassistant/#"), "streamsde/freezer/home_assistant"
    with daemon(broker, "-c", config_file(tmp_path, ENABLED + FREEZER + WARM + ODD)) as client:
        with warming_freezer(client):
            live = client.latest(state, lambda message: message.get("estimate", -99) > -71.52)
        assert live["sensor"] == "online"
        dead = client.latest(state, lambda message: message["status"] == "stale" and message["alarm"] == "alarm")
        assert {key for key in dead if not key.startswith("alarm")} == {"status", "reason", "sensor"}
        assert len(client.heard[state]) < len(client.heard["streamsde/freezer/prediction"]) / 10
        devices = announced(listener)
        assert devices.keys() == {"freezer", "Kühl 2.b flow", "Kühl 2.b bare"}
        assert devices["freezer"]["components"].keys() == live.keys() - {"reason", "sensor", "alarm_details"}
        ids = [entity["unique_id"] for device in devices.values() for entity in device["components"].values()]
        assert len(set(ids)) == len(ids)
        assert all(re.fullmatch(r"homeassistant/device/[a-zA-Z0-9_-]+/config", topic) for topic in listener.heard)
        listener.heard.clear()
        client.publish("homeassistant/status", "online")
        wait_for(lambda: announced(listener) == devices)

    listener.heard.clear()
    with daemon(broker, "-c", config_file(tmp_path, ENABLED + FREEZER)):
        (topic,) = wait_for(lambda: [topic for topic, heard in list(listener.heard.items()) if len(heard) > 1])
        farewell, config = (message["components"] for message in listener.messages(topic)[:2])
        dropped = devices["freezer"]["components"].keys() - config.keys()
        assert [farewell[key] for key in dropped] == [{"platform": "sensor"}] * 3
        assert sorted(heard[-1] for heard in listener.heard.values())[:2] == [b"", b""]
    with daemon(broker, "-c", config_file(tmp_path, FREEZER)) as client:
        wait_for(lambda: not announced(listener) and client.heard[state][-1:] == [b""])


def test_the_buttons_acknowledge_and_silence(broker, tmp_path):
    listener, state = broker.client("homeassistant/#"), "streamsde/freezer/home_assistant"
    with daemon(broker, "-c", config_file(tmp_path, COMMANDS + ENABLED + FREEZER + AT_ONCE)) as client:
        client.publish("lab/freezer", {"ts": time.time(), "t": -60})
        client.latest(state, lambda message: "above -70" in message["alarm_details"]["reason"])
        client.latest("streamsde/freezer/alarms", lambda alarms: len(alarms) == 2)  # the sensor has died too
        buttons = wait_for(lambda: announced(listener))["freezer"]["components"]
        for key, detail, expected in (
            ("acknowledge", "acknowledged", True),
            ("silence", "silenced", True),
            ("end_silence", "silenced", False),
        ):
            client.publish(buttons[key]["command_topic"], buttons[key]["payload_press"])
            client.latest(state, lambda message, detail=detail, it=expected: message["alarm_details"][detail] is it)
        assert client.latest("streamsde/freezer/alarms")[0]["acknowledged"]["by"] == "Home Assistant"


def test_its_own_messages_never_become_streams(broker, tmp_path):
    config = config_file(tmp_path, ENABLED + '[streams.all]\ntopic = "#"\nmodel.kind = "level"\n')
    listener = broker.client("homeassistant/#")
    with daemon(broker, "-c", config) as client:
        client.publish("lab/tank", "1.5")
        client.latest("streamsde/all_lab_tank/home_assistant")
        client.publish("lab/last", "2.5")
        client.latest("streamsde/all_lab_last/home_assistant")
    assert announced(listener).keys() == {"all_lab_tank", "all_lab_last"}


@contextmanager
def home_assistant(folder, broker):
    """Gives a function that waits until what Home Assistant shows meets a condition."""
    folder.mkdir(exist_ok=True)
    (seen := folder / "seen.json").unlink(missing_ok=True)
    host = Path(__file__).with_name("home_assistant_host.py")

    def shown(condition):
        try:
            return wait_for(lambda: condition(now := json.loads(seen.read_text())) and now)
        except AssertionError:
            raise AssertionError(seen.read_text()) from None

    with subprocess.Popen([os.environ["HOME_ASSISTANT_PYTHON"], host, folder, str(broker.port)]) as process:
        try:
            wait_for(lambda: seen.exists() or process.poll() is not None, timeout=120)
            yield shown
            assert shown(bool)["warnings"] == []
        finally:
            process.terminate()


def states(seen, device="freezer"):
    start = f"sensor.{device}_"
    return {key.removeprefix(start): each["state"] for key, each in seen["entities"].items() if key.startswith(start)}


def is_live(seen):
    return states(seen).get("estimate", "").startswith("-71.") and float(states(seen)["estimate"]) > -71.52


@pytest.mark.skipif("HOME_ASSISTANT_PYTHON" not in os.environ, reason="needs $HOME_ASSISTANT_PYTHON")
def test_in_home_assistant_itself(mosquitto, tmp_path):
    broker, folder = mosquitto(), tmp_path / "home"
    with daemon(broker, "-c", config_file(tmp_path, ENABLED + FREEZER + WARM + ODD)) as client:
        with warming_freezer(client), home_assistant(folder, broker) as shown:
            seen = shown(lambda seen: is_live(seen) and len(seen["entities"]) == 13 + 2 * 10)
            assert seen["devices"] == ["Kühl 2.b bare", "Kühl 2.b flow", "freezer"]
            assert "unavailable" not in [entity["state"] for entity in seen["entities"].values()]
            now = states(seen)
            assert (
                float(now["forecast_10_min_low"]) < float(now["forecast_10_min"]) < float(now["forecast_10_min_high"])
            )
            assert seen["entities"]["sensor.freezer_rate"]["unit_of_measurement"] == "°C/min"
            assert seen["entities"]["sensor.freezer_status"]["reason"]
            assert states(seen, "kuhl_2_b_flow")["time_to_it_s_1"] == "unknown"
        (automation,) = blocks("docs/home-assistant.md", "yaml")
        (folder / "automation.yaml").write_text(automation.replace("minutes", "milliseconds"))
        with home_assistant(folder, broker) as shown:
            seen = shown(lambda seen: states(seen).get("status") == "stale" and states(seen).get("alarm") == "alarm")
            assert {state for key, state in states(seen).items() if "alarm" not in key} == {"stale", "unavailable"}
    with home_assistant(folder, broker) as shown:
        with daemon(broker, "-c", config_file(tmp_path, COMMANDS + ENABLED + FREEZER + AT_ONCE + ODD)) as client:
            shown(lambda seen: states(seen).get("status") == "stale")
            client.publish("lab/freezer", {"ts": time.time(), "t": -69.0})
            shown(lambda seen: states(seen).get("alarm_warm") == "alarm")
            shown(lambda seen: any(notice.startswith("freezer Alarm: alarm") for notice in seen["notices"]))
            (folder / "press").write_text("button.freezer_silence_for_2_h")
            shown(lambda seen: seen["entities"]["sensor.freezer_alarm"]["silenced"])
        shown(lambda seen: {entity["state"] for entity in seen["entities"].values()} == {"unavailable"})
        shown(lambda seen: any(notice.startswith("freezer Alarm: unavailable") for notice in seen["notices"]))
        with daemon(broker, "-c", config_file(tmp_path, ENABLED + FREEZER)):
            shown(lambda seen: seen["devices"] == ["freezer"] and len(seen["entities"]) == 10)
        with daemon(broker, "-c", config_file(tmp_path, FREEZER)):
            shown(lambda seen: not seen["devices"] and not seen["entities"])
