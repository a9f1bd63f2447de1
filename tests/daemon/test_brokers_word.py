"""Brokers differ in what they allow and in how they say so. The daemon assumes only what MQTT promises."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.bench import T0, exported
from support.broker import MOSQUITTO, Broker, free_port, is_listening, wait_for
from support.daemons import InThread, relay, write_config
from support.other_brokers import OTHERS, WITH_SESSIONS
from support.systems import linux_only

from streamsde.config.file import load_config
from streamsde.daemon.mqtt.embedded import embedded_broker
from streamsde.daemon.subscriptions import subscriptions
from streamsde.durations import format_duration
from streamsde.errors import UsageError

BARE = '[streams.tank]\ntopic = "tank"\n'
STATUS, PREDICTION = "streamsde/tank/status", "streamsde/tank/prediction"
both_protocols = pytest.mark.parametrize("protocol", ['protocol = "5"', 'protocol = "3.1.1"'])


def counts(client, received, topic=STATUS):
    return client.latest(topic, lambda status: status["counts"]["received"] >= received)["counts"]


def notice(daemon, words):
    return wait_for(lambda: next((each for each in daemon.board.notices if words in each), None))


@pytest.mark.parametrize("queued", [300, 900])
@pytest.mark.parametrize("kind", WITH_SESSIONS)
def test_no_queued_reading_without_a_timestamp_is_learned_as_live(kind, tmp_path, queued):
    with kind(tmp_path) as broker:
        config, client = write_config(tmp_path, broker.url, BARE), broker.client("streamsde/#")
        with InThread(config, client):
            pass
        for value in range(queued):
            client.publish("tank", value)
        with InThread(config, client):
            for value in range(5):
                client.publish("tank", value)
            assert counts(client, queued + 5)["late"] == queued
            assert len(client.messages(PREDICTION, 5)) == 5


@pytest.mark.parametrize(("qos", "setting"), [(0, "queue_qos0_messages"), (1, "max_queued_messages")])
def test_what_the_broker_dropped_is_counted_with_the_setting_that_would_have_kept_it(mosquitto, tmp_path, qos, setting):
    broker = mosquitto("allow_anonymous true\nmax_queued_messages 100")
    config = write_config(tmp_path, broker.url, BARE + 'value = "v"\ntime = "t"')
    client = broker.client("streamsde/#")

    def publish(start, stop):
        for t in range(start, stop):
            client.publish("tank", {"t": T0 + 60 * t, "v": t % 5}, qos)
        client.publish("other", "which shows that the broker has them all")

    with InThread(config, client):
        publish(0, 50)
        counts(client, 50)
    publish(50, 350)
    with InThread(config, client) as daemon:
        publish(350, 351)
        missing = 300 - 100 * qos
        assert setting in notice(daemon, f"tank: about {missing} readings never came")
        client.latest(STATUS, lambda status: f"about {missing} readings" in status["reason"])
        wait_for(lambda: daemon.board.counters["readings_missed"] == missing)


@both_protocols
@pytest.mark.parametrize("qos", [0, 1])
def test_a_message_that_is_too_large_for_the_broker_is_set_aside(mosquitto, tmp_path, caplog, protocol, qos):
    broker = mosquitto("allow_anonymous true\nmax_packet_size 700")
    wide = f'[streams.wide]\ntopic = "tank"\nhorizons = {list(range(1, 11))}\n[publish]\nqos = {qos}'
    client = broker.client("streamsde/#")
    with InThread(write_config(tmp_path, broker.url, BARE + "horizons = [1]\n" + wide, protocol), client) as daemon:
        values = iter(range(10_000))

        def is_reported():
            client.publish("tank", next(values) % 3)
            time.sleep(0.1)
            return "streamsde/wide/" in (daemon.board.problem or "") and "set aside" in daemon.board.problem

        wait_for(is_reported)
        wait_for(lambda: is_reported() and client.heard["streamsde/wide/status"])  # without its details
        wait_for(
            lambda: is_reported() and client.messages(PREDICTION)[-1:] and daemon.board.counters["messages_refused"]
        )
        before = len(client.heard[PREDICTION])
        wait_for(lambda: is_reported() and len(client.heard[PREDICTION]) > before + 10)
    assert "another client" not in caplog.text
    assert "3.1.1" in protocol or daemon.board.counters["connections"] == 1


@pytest.mark.parametrize("kind", OTHERS)
def test_a_publish_or_subscription_at_which_the_broker_hangs_up_stops_nothing_else(kind, tmp_path, caplog):
    streams = "[home_assistant]\nenabled = true\n" + "".join(f'[streams.s{n}]\ntopic = "tank"\n' for n in range(8))
    with kind(tmp_path, denied="homeassistant") as broker:
        client = broker.client("streamsde/#")
        with InThread(write_config(tmp_path, broker.url, streams + BARE), client) as daemon:
            assert "access list" in daemon.problem("publish to homeassistant/")

            def all_is_quiet():
                connections, predictions = daemon.board.counters["connections"], len(client.heard[PREDICTION])
                for value in range(10):
                    client.publish("tank", value)
                    time.sleep(0.2)
                steady = daemon.board.counters["connections"] == connections
                return steady and len(client.heard[PREDICTION]) >= predictions + 10

            wait_for(all_is_quiet)
    assert "another client" not in caplog.text
    assert "subscription to homeassistant/status" in caplog.text


@both_protocols
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("retain_available false", "retains no"),
        ("max_qos 0", "only QoS 0"),
        ("max_qos 0\nretain_available false", "QoS 0"),
    ],
)
def test_a_broker_that_allows_less_is_obeyed(mosquitto, tmp_path, protocol, settings, words):
    broker = mosquitto(f"allow_anonymous true\n{settings}")
    client = broker.client("streamsde/#")
    with InThread(write_config(tmp_path, broker.url, BARE, protocol), client) as daemon:
        for value in range(5):
            client.publish("tank", value, qos=0)
        assert len(client.messages(PREDICTION, 5)) == counts(client, 5)["received"] == 5
        assert notice(daemon, words)
    assert (daemon.board.counters["connections"], daemon.board.problem) == (1, None)


def test_a_shorter_session_than_was_asked_for_is_shown(mosquitto, tmp_path):
    def grant_an_hour(data):
        if data[0] != 0x20:
            return data
        return bytes([0x20, data[1] + 5, *data[2:4], data[4] + 5, 0x11, *(3600).to_bytes(4)]) + data[5:]

    broker = mosquitto()
    with relay(broker.port, down=grant_an_hour) as port:
        config = write_config(tmp_path, f"mqtt://127.0.0.1:{port}", BARE)
        with InThread(config, broker.client("streamsde/#")) as daemon:
            assert f"only {format_duration(3600)}, not {format_duration(7 * 86_400)}" in notice(daemon, "session")


@pytest.mark.parametrize("kind", WITH_SESSIONS)
def test_overlapping_filters_are_not_widened_and_a_message_that_matches_both_counts_once(kind, tmp_path):
    with kind(tmp_path) as broker:
        config = write_config(tmp_path, broker.url, '[discovery]\ntopics = ["+/sensor/+/state", "lab/#", "lab/+"]')
        wanted = {each.pattern for each in subscriptions(load_config(config)) if not each.optional}
        assert wanted == {"+/sensor/+/state", "lab/#"}
        client, values = broker.client("streamsde/#"), [value + 0.5 for value in range(20)]
        with InThread(config, client):
            for value in values:
                client.publish("lab/sensor/level/state", value)
            client.latest("streamsde/lab_sensor_level/prediction", lambda message: message["value"] == values[-1])
    assert [float(row["value"]) for row in exported(tmp_path / "state", "lab_sensor_level")] == values


def test_no_more_than_eight_filters_go_in_one_packet(mosquitto, tmp_path):
    broker, sent = mosquitto(), bytearray()
    streams = "".join(f'[streams.s{number}]\ntopic = "rig/{number:02}"\n' for number in range(20))
    with relay(broker.port, lambda data: sent.extend(data) or data) as port:
        config = write_config(tmp_path, f"mqtt://127.0.0.1:{port}", streams)
        with InThread(config, broker.client("streamsde/#")):
            assert [packet.count(b"\x06rig/") for packet in bytes(sent).split(b"\x82")[1:4]] == [8, 8, 4]


@pytest.mark.parametrize("table", ['[streams.a]\ntopic = "$share/g/lab"', '[discovery]\ntopics = ["$share/g/lab/#"]'])
def test_a_shared_subscription_is_refused_with_the_reason(tmp_path, table):
    with pytest.raises(UsageError, match="only some of a sensor's readings"):
        load_config(write_config(tmp_path, "mqtt://127.0.0.1", table))


def test_topics_that_came_and_matched_nothing_are_named(mosquitto, tmp_path):
    broker = mosquitto()
    client = broker.client("streamsde/#")
    with relay(broker.port, down=lambda data: data.replace(b"v1.0", b"v1/0")) as port:  # as RabbitMQ does
        config = write_config(tmp_path, f"mqtt://127.0.0.1:{port}", '[streams.tank]\ntopic = "lab/v1.0/x"')
        with InThread(config, client) as daemon:
            client.publish("lab/v1.0/x", 1)
            assert notice(daemon, "lab/v1/0/x")
            client.latest(
                STATUS, lambda status: "no message on lab/v1.0/x; messages came on lab/v1/0/x" in status["reason"]
            )


def test_a_huge_message_is_counted_and_acknowledged(mosquitto, tmp_path):
    broker = mosquitto()
    client = broker.client("streamsde/#")
    with InThread(write_config(tmp_path, broker.url, BARE), client) as daemon:
        client.publish("tank", b"1" * 20_000_000)
        client.latest(STATUS, lambda status: "over the limit of 16 MiB" in status["reason"])
        client.publish("tank", 1)
        assert counts(client, 2)["malformed"] == len(client.messages(PREDICTION, 1)) == 1
    assert daemon.board.counters["connections"] == 1


def children():
    return {int(pid) for task in Path("/proc/self/task").iterdir() for pid in (task / "children").read_text().split()}


@linux_only
@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="reads /proc")
def test_the_embedded_broker_is_restarted_and_keeps_little_of_what_it_has_delivered(tmp_path):
    before, broker = children(), Broker(tmp_path)
    with embedded_broker(broker.port):
        (first,) = children() - before
        os.kill(first, signal.SIGKILL)
        (second,) = wait_for(lambda: children() - before - {first})
        wait_for(lambda: is_listening(broker.port))

        def megabytes():
            return int(Path(f"/proc/{second}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6

        client, idle = broker.client("large"), megabytes()
        for _ in range(300):
            client.publish("large", b"x" * 1_000_000)
            wait_for(lambda: client.heard.pop("large", None))
        assert megabytes() < idle + 80
        client.close()


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    """A CA and a broker's certificate, made as Mosquitto's manual says: with no word on the keys' usage."""
    folder = tmp_path_factory.mktemp("authority")
    (folder / "names").write_text("subjectAltName = IP:127.0.0.1")
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    for command in (
        "req -new -x509 -days 2 -extensions v3_ca -keyout ca.key -out ca.crt -nodes -subj /CN=ca",
        "req -new -x509 -days 2 -extensions v3_ca -keyout other.key -out other.crt -nodes -subj /CN=ca",
        "req -new -keyout server.key -out server.csr -nodes -subj /CN=broker",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt -days 2 -extfile names",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.parametrize("scheme", ["ssl", "wss"])
def test_tls_works_with_a_plain_authority_and_still_verifies(mosquitto, tmp_path, authority, scheme, monkeypatch):
    if scheme == "wss":  # not every build has WebSockets
        builds = filter(None, (MOSQUITTO, shutil.which("mosquitto", path="/usr/sbin")))
        able = [build for build in builds if b"Websockets support not available" not in Path(build).read_bytes()]
        monkeypatch.setattr("support.broker.MOSQUITTO", able[0] if able else pytest.skip("needs WebSockets"))
    port, protocol = free_port(), "websockets" if scheme == "wss" else "mqtt"
    broker = mosquitto(
        f"allow_anonymous true\nlistener {port} 127.0.0.1\nprotocol {protocol}\nsocket_domain ipv4\n"
        f"certfile {authority}/server.crt\nkeyfile {authority}/server.key"
    )
    url, client = f"{scheme}://127.0.0.1:{port}", broker.client("streamsde/#")
    for address, trusted in ((url, "other"), (url.replace("127.0.0.1", "localhost"), "ca")):
        with InThread(write_config(tmp_path, address, BARE, f'ca_file = "{authority}/{trusted}.crt"')) as daemon:
            daemon.problem("certificate is not trusted")
    with InThread(write_config(tmp_path, url, BARE, f'ca_file = "{authority}/ca.crt"'), client):
        for payload in ("1" + " " * 70_000, "2", "4"):
            client.publish("tank", payload)
        assert [message["value"] for message in client.messages(PREDICTION, 3)] == [1, 2, 4]
