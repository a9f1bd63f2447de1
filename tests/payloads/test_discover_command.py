import signal
import subprocess
import time
import tomllib

import pytest
from support.broker import free_port
from support.daemons import COMMAND, daemon
from support.systems import posix_only

from streamsde.cli import main
from streamsde.config.draft import without_secrets
from streamsde.config.file import load_config
from streamsde.config.service import BrokerConfig


def test_the_printed_config_runs_as_it_is(broker, tmp_path, capsys):
    client = broker.client()
    messages = {
        'lab/"odd" [bold]\\ ${HOME}': {"it's `hot`": 1.5, "rssi": -70},
        "lab/a b": "2.5 mbar",
        "lab/a/b": f"vacuum,gauge=ion\\ 1 p=3.5 {time.time():.0f}",
        "lab/温度": "4,5",
        "lab/door": "OPEN",
    }
    for topic, content in messages.items():
        client.publish(topic, content, retain=True)
    assert main(["discover", "lab/#", "lab/door", "--broker", broker.url, "--duration", "1"]) == 0
    config, shown = capsys.readouterr()
    assert "lab_a_b_vacuum_ion_1_p" in shown
    assert 'No signal on "lab/door"' in shown
    (tmp_path / "lab.toml").write_text(config)
    names = load_config(tmp_path / "lab.toml").streams
    for topic in messages:
        client.publish(topic, "", retain=True)

    assert tomllib.loads(config)["broker"] == {"url": broker.url}
    with daemon(broker, "-c", tmp_path / "lab.toml") as client:
        for topic, content in messages.items():
            client.publish(topic, content)
        values = [client.latest(f"streamsde/{name}/prediction", timeout=300)["value"] for name in names]
    assert sorted(values) == [1.5, 2.5, 3.5, 4.5]


@posix_only
def test_ctrl_c_ends_the_listening_and_still_prints(broker):
    broker.client().publish("lab/x", "1", retain=True)
    command = [*COMMAND, "discover", "--broker", broker.url, "--duration", "1h"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline().startswith("Listening")
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        config, _ = process.communicate(timeout=60)
    assert (process.returncode, list(tomllib.loads(config)["streams"])) == (0, ["lab_x"])


def test_silence_and_an_absent_broker_are_explained(broker, capsys):
    assert main(["discover", "lab/#", "--broker", broker.url, "--duration", "0.1"]) == 1
    assert main(["discover", "--broker", f"127.0.0.1:{free_port()}"]) == 1
    assert main(["discover", "lab/#/x", "--broker", broker.url]) == 2
    out, err = capsys.readouterr()
    assert out == ""
    assert all(cause in err for cause in ("no message came on lab/#", "nothing is listening", "wildcard"))


@pytest.mark.parametrize(
    ("written", "url", "password"),
    [
        ({"username": "me", "password": "${MQTT_PASSWORD}", "client_id": "a"}, "mqtt://lab", "${MQTT_PASSWORD}"),
        ({"username": "me", "password": "secret"}, "mqtt://lab", "${STREAMSDE_PASSWORD}"),
        ({}, "mqtt://me:se@cret@lab", "${STREAMSDE_PASSWORD}"),
        ({}, "mqtt://me@lab", None),
    ],
)
def test_no_password_is_printed(written, url, password):
    assert without_secrets(BrokerConfig(**written), url) == BrokerConfig(
        url="mqtt://lab", username="me", password=password
    )
