"""The daemon and a real broker: sessions, outages, logins, TLS and load."""

import asyncio
import csv
import json
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack

import numpy as np
import pytest
from support.bench import T0, exported, without_repeats
from support.broker import Broker, free_port, wait_for
from support.daemons import PRESENCE, InThread, presence, relay, replay, write_config
from support.other_brokers import ALL
from support.systems import WINDOWS

from streamsde.errors import StreamsdeError, UsageError

BARE = '[streams.tank]\ntopic = "tank"\n'
TIMED = BARE + 'value = "v"\ntime = "t"\n'
STATUS, PREDICTION = "streamsde/tank/status", "streamsde/tank/prediction"
both_protocols = pytest.mark.parametrize("protocol", ['protocol = "5"', 'protocol = "3.1.1"'])


@pytest.fixture(params=ALL)
def broker(request, tmp_path):
    with request.param(tmp_path) as running:
        yield running


def counts(client, received, topic=STATUS):
    return client.latest(topic, lambda status: status["counts"]["received"] >= received)["counts"]


def learned(counts):
    return counts["learned"] + counts["outlier"]


def test_a_recording_through_the_broker_equals_its_replay(broker, tmp_path, data):
    with (data / "tanks_test.csv").open() as file:
        rows = [(T0 + float(row["t"]), float(row["y"])) for row in csv.DictReader(file)]
    (tmp_path / "tank.csv").write_text("t,v\n" + "".join(f"{t},{v}\n" for t, v in rows))
    config = write_config(tmp_path, broker.url, TIMED + 'model.kind = "gp-drift"')
    client = broker.client("streamsde/#")
    with InThread(config, client):
        for count, (t, v) in enumerate(rows):
            client.publish("tank", {"t": t, "v": v})
            wait_for(lambda count=count: len(client.heard[PREDICTION]) > count - 500)
        live = client.messages(PREDICTION, 1024)
    assert live == replay(tmp_path / "tank.csv", "--model", "gp-drift", "-c", config)
    errors = [message["expected"] - message["value"] for message in live[100:]]
    assert np.linalg.norm(errors) <= 0.7 * np.linalg.norm(np.diff([v for _, v in rows[99:]]))


def test_it_says_online_publishes_and_says_offline(broker, tmp_path):
    client = broker.client("streamsde/#")
    with InThread(write_config(tmp_path, broker.url, BARE + '[streams.all]\ntopic = "+"'), client):
        for value in range(30):
            client.publish("tank", value)
        assert [message["value"] for message in client.messages(PREDICTION, 30)] == list(range(30))
    (own,) = (topic for topic in client.heard if topic.startswith(PRESENCE))
    late = broker.client(STATUS, own)  # RabbitMQ sends no retained message to a wildcard
    assert counts(late, 30)["received"] == 30
    assert wait_for(lambda: presence(late)) == ["offline"]
    assert presence(client) == ["online", "offline"]


def test_it_starts_while_the_broker_is_down_and_carries_on_through_its_restarts(broker, tmp_path, caplog):
    broker.stop()
    with InThread(write_config(tmp_path, broker.url, BARE, 'client_id = "lab"')) as daemon:
        daemon.problem("is the broker running")
        for round in range(1, 4):
            client = broker.start().client(STATUS, PRESENCE + "lab")
            wait_for(lambda client=client: presence(client) == ["online"])
            assert counts(client, 0)["received"] == 5 * (round - 1)
            for value in range(5):
                client.publish("tank", value)
            assert learned(counts(client, 5 * round)) == 5 * round
            client.close()
            broker.stop()
            daemon.problem(broker.url)
    assert caplog.text.count("lost the connection") == 3


@pytest.mark.parametrize(
    ("protocol", "window"), [('protocol = "5"', 20), ('protocol = "3.1.1"', 20), ('protocol = "3.1.1"', 1)]
)
def test_a_backlog_is_learned_if_it_has_timestamps_and_only_stored_if_not(mosquitto, tmp_path, protocol, window):
    broker = mosquitto(f"allow_anonymous true\nmax_inflight_messages {window}")
    streams = TIMED + '[streams.bare]\ntopic = "tank"\nvalue = "v"'
    config, client = write_config(tmp_path, broker.url, streams, protocol), broker.client("streamsde/#")
    with InThread(config, client):
        pass
    for t in range(150):
        client.publish("tank", {"t": T0 + t, "v": t % 5})
    with InThread(config, client):
        for t in range(150, 160):
            client.publish("tank", {"t": T0 + t, "v": t % 5})
        assert learned(counts(client, 160)) == 160
        bare = counts(client, 160, "streamsde/bare/status")
    assert (bare["late"], learned(bare), len(exported(tmp_path / "state", "bare"))) == (150, 10, 160)


@both_protocols
def test_an_old_retained_value_is_never_learned_and_a_retained_input_is_used(mosquitto, tmp_path, protocol):
    broker = mosquitto()
    config = write_config(tmp_path, broker.url, BARE + 'inputs.heater.topic = "heater"', protocol)
    client = broker.client("streamsde/#")
    client.publish("tank", "15.0", retain=True)
    client.publish("heater", "ON", retain=True)
    for start in range(1, 6):
        with InThread(config, client):
            status = client.latest(STATUS, lambda status, start=start: status["counts"]["received"] == start)
            assert (status["status"], status["time"], learned(status["counts"])) == ("warming", None, 0)
    with InThread(config, client):
        for value in np.random.default_rng(0).normal(22, 0.05, 100):
            client.publish("tank", value, retain=True)
        assert learned(counts(client, 106)) == 100
    with InThread(config, client):
        assert learned(counts(client, 107)) == 100
    assert min(message["value"] for message in client.messages(PREDICTION)) > 21
    assert {row["heater"] for row in exported(tmp_path / "state", "tank") if not row["ignored"]} == {"1.0"}


def test_a_huge_batch_and_a_stalled_loop_neither_drop_the_connection_nor_delay_another_stream(broker, tmp_path):
    slow = '[streams.stall]\ntopic = "stall"\nmodel = {kind = "troubled", stall = 2.5}\n'
    streams = TIMED + 'each = "@"\n[streams.b]\ntopic = "b"\n' + slow
    client = broker.client("streamsde/_daemon/+", STATUS, "streamsde/b/prediction")
    with InThread(write_config(tmp_path, broker.url, streams, "keepalive = 1"), client) as daemon:
        client.publish("tank", [{"t": T0 + t, "v": t % 7} for t in range(50_000)])
        for count in range(1, 6):
            client.publish("b", time.time())
            client.messages("streamsde/b/prediction", count, timeout=5)
        assert learned(counts(client, 50_000)) == 50_000
        client.publish("stall", 13)
        for _ in range(10):
            client.publish("b", time.time())
            time.sleep(0.2)
        assert all(abs(b["time"] - b["value"]) < 1 for b in client.messages("streamsde/b/prediction", 15))
    assert (daemon.board.counters["connections"], presence(client)) == (1, ["online", "offline"])


@pytest.mark.parametrize("run", ["kept", "deleted", "cut"])
def test_a_restart_keeps_the_history_or_admits_that_it_is_gone(broker, tmp_path, caplog, run):
    config = write_config(tmp_path, broker.url, TIMED + 'each = "@"\nhorizons = ["10m"]\nmodel.kind = "gp-drift"')
    client, values = broker.client("streamsde/#"), [*np.random.default_rng(0).normal(50, 0.5, 2000), 49.2, 50.8]
    readings = [{"t": T0 + 10 * count, "v": value} for count, value in enumerate(values)]
    with InThread(config, client):
        for start in range(0, 2000, 500):
            client.publish("tank", readings[start : start + 500])
            before = client.messages(PREDICTION, start + 500)[-1]["forecast"][0]
    database = tmp_path / "state" / "streamsde.db"
    half = database.read_bytes()[: database.stat().st_size // 2]
    if run == "deleted":
        shutil.rmtree(database.parent)
    elif run == "cut":
        database.write_bytes(half)
    with InThread(config, client):
        client.publish("tank", readings[2000:])
        last = client.messages(PREDICTION, 2002)[-1]
    if run == "kept":
        assert last["forecast"][0]["mean"] == pytest.approx(50, abs=0.5)
        assert last["forecast"][0]["sd"] == pytest.approx(before["sd"], rel=0.1)
    else:
        assert last["status"] == "warming"
    assert caplog.text.count("damaged (") == (run == "cut")
    assert [path.read_bytes() for path in tmp_path.glob("state/damaged-*/streamsde.db")] == [half] * (run == "cut")


def test_a_state_folder_is_private_and_has_one_daemon_with_an_id_of_its_own(broker, tmp_path):
    client = broker.client("streamsde/#")
    (tmp_path / "other").mkdir()
    config, other = (write_config(folder, broker.url, BARE) for folder in (tmp_path, tmp_path / "other"))
    with InThread(config, client), InThread(other, client):
        with pytest.raises(StreamsdeError, match="another streamsde"), InThread(config, client):
            pass
        assert sum("_daemon" in topic for topic in client.heard) == 2
        if not WINDOWS:  # which has no such modes
            assert not any(path.stat().st_mode & 0o077 for path in [tmp_path / "state", *tmp_path.glob("state/*")])


def test_a_subscription_that_is_no_longer_wanted_ends(mosquitto, tmp_path):
    broker = mosquitto()
    client = broker.client("streamsde/#")
    with InThread(write_config(tmp_path, broker.url, '[streams.any]\ntopic = "+"'), client):
        pass
    with InThread(write_config(tmp_path, broker.url, BARE), client) as daemon:
        client.publish("other", 1)
        client.publish("tank", 1)
        assert counts(client, 1)["received"] == 1
    assert daemon.board.counters["messages"] == 1


def test_predictions_go_to_a_second_broker_and_wait_for_it(broker, tmp_path):
    with Broker(tmp_path) as second:
        config = write_config(tmp_path, broker.url, f'[publish.broker]\nurl = "{second.url}"\n' + BARE)
        client, consumer = broker.client("streamsde/#"), second.client("streamsde/#")
        with InThread(config, client) as daemon:
            client.publish("tank", 1)
            consumer.messages(PREDICTION, 1)
            second.stop()
            daemon.problem(second.url)
            client.publish("tank", 2)
            assert learned(counts(second.start().client(STATUS), 2)) == 2
            wait_for(lambda: not daemon.board.problem)
    assert daemon.board.counters["predictions"] == 2
    assert all("_daemon" in topic for topic in client.heard)


@both_protocols
def test_a_half_open_connection_is_noticed_and_what_it_swallowed_is_sent_again(mosquitto, tmp_path, caplog, protocol):
    broker, swallow = mosquitto(), threading.Event()
    client = broker.client("streamsde/#")

    def up(data):
        if b"MQTT" in data:
            swallow.clear()
        return b"" if swallow.is_set() else data

    with ExitStack() as stack:
        port = stack.enter_context(relay(broker.port, up))
        config = write_config(tmp_path, f"mqtt://127.0.0.1:{port}", BARE, f"keepalive = 1\n{protocol}")
        daemon = stack.enter_context(InThread(config, client))
        swallow.set()
        for value in range(5):
            client.publish("tank", value)
        after = counts(client, 10)
    assert (learned(after), after["duplicate"], daemon.board.counters["connections"]) == (5, 5, 2)
    assert [message["value"] for message in without_repeats(client.heard[PREDICTION])] == list(range(5))
    assert "lost the connection" in caplog.text


def test_a_broker_that_does_not_speak_mqtt_5_is_spoken_to_in_3_1_1(mosquitto, tmp_path, caplog):
    broker = mosquitto()
    with relay(broker.port, lambda data: data.replace(b"MQTT\x05", b"MQTT\x06")) as port:
        with InThread(write_config(tmp_path, f"mqtt://127.0.0.1:{port}", BARE), broker.client("streamsde/#")):
            assert "with MQTT 3.1.1" in caplog.text
        assert "WARNING" not in caplog.text


def test_a_refused_subscription_is_reported(mosquitto, tmp_path):
    broker = mosquitto()
    granted, refused = b"\x90\x03\x00\x01\x01", b"\x90\x03\x00\x01\x80"
    client = broker.client("streamsde/#")
    with relay(broker.port, down=lambda data: data.replace(granted, refused)) as port:
        config = write_config(tmp_path, f"mqtt://127.0.0.1:{port}", BARE, 'protocol = "3.1.1"')
        with InThread(config, client) as daemon:
            daemon.problem("refused the subscription to tank")
            client.latest(STATUS, lambda status: "refused the subscription" in status["reason"])


@pytest.fixture
def guarded(mosquitto, tmp_path):
    """A broker on which `lab` may do anything, and `reader` may not publish predictions."""
    passwords = tmp_path / "passwords"
    passwords.write_text("lab:s3cr3t-pw\nreader:s3cr3t-pw\n")
    passwords.chmod(0o600)
    tool = shutil.which("mosquitto_passwd") or pytest.skip("needs mosquitto_passwd")
    subprocess.run([tool, "-U", passwords], check=True)
    (tmp_path / "acl").write_text("user lab\ntopic #\nuser reader\ntopic read #\ntopic write streamsde/_daemon/+\n")
    return mosquitto(f"password_file {passwords}\nacl_file {tmp_path / 'acl'}")


@pytest.mark.parametrize("way", ["environment", "file", "url"])
def test_a_secret_is_used_and_shown_nowhere(guarded, tmp_path, caplog, monkeypatch, way):
    monkeypatch.setenv("MQTT_PASSWORD", "s3cr3t-pw")
    (tmp_path / "secret").write_bytes(b"s3cr3t-pw\r\n")
    url, login = {
        "environment": (guarded.url, 'username = "lab"\npassword = "${MQTT_PASSWORD}"'),
        "file": (guarded.url, 'username = "lab"\npassword_file = "secret"'),
        "url": (guarded.url.replace("//", "//lab:s3cr3t-pw@"), ""),
    }[way]
    client = guarded.client("streamsde/#", login=("lab", "s3cr3t-pw"))
    with InThread(write_config(tmp_path, url, BARE, login), client) as daemon:
        client.publish("tank", 1)
        client.messages(PREDICTION, 1)
        guarded.stop()
        shown = [daemon.problem("127.0.0.1"), repr(daemon.config), str(dict(client.heard))]
    shown += [caplog.text, *(path.read_text("latin-1") for path in tmp_path.glob("state/**/*") if path.is_file())]
    assert not any("s3cr3t" in text for text in shown)


@both_protocols
def test_a_refused_login_is_reported_once_in_plain_words(guarded, tmp_path, caplog, protocol):
    login = f'username = "lab"\npassword = "wrong"\n{protocol}'
    with InThread(write_config(tmp_path, guarded.url, BARE, login)) as daemon:
        assert "check the username and password" in daemon.problem("refused the login")
        wait_for(lambda: guarded.log().count("not authorised") >= 3)
    assert caplog.text.count("refused the login") == 1


def test_a_refused_publish_is_reported(guarded, tmp_path):
    config = write_config(tmp_path, guarded.url, BARE, 'username = "reader"\npassword = "s3cr3t-pw"')
    with InThread(config) as daemon:
        daemon.problem("refused a publish to streamsde/tank/")


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Two self-signed ones, each its own authority."""
    folder = tmp_path_factory.mktemp("certificates")
    tool = shutil.which("openssl") or pytest.skip("needs openssl")
    for name in ("broker", "client"):
        request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -days 2"
        files = f"-keyout {name}.key -out {name}.pem -addext subjectAltName=IP:127.0.0.1"
        subprocess.run([tool, *request.split(), *files.split()], cwd=folder, check=True, capture_output=True)
    return folder


def test_tls_verifies_the_broker_and_offers_a_client_certificate(mosquitto, tmp_path, certificates):
    port, at = free_port(), certificates
    broker = mosquitto(
        f"allow_anonymous true\nlistener {port} 127.0.0.1\nrequire_certificate true\n"
        f"cafile {at}/client.pem\ncertfile {at}/broker.pem\nkeyfile {at}/broker.key"
    )
    url, trust = f"mqtts://127.0.0.1:{port}", f'ca_file = "{at}/broker.pem"\n'
    for address, settings, words in [
        (url, "", "certificate is not trusted"),
        (url, trust, "cert_file"),
        (url.replace("127.0.0.1", "localhost"), trust, "a name that it lists"),
        (url.replace("mqtts", "mqtt"), "", "mqtts://"),
    ]:
        with InThread(write_config(tmp_path, address, BARE, settings)) as daemon:
            daemon.problem(words)
    client = broker.client("streamsde/#")
    settings = trust + f'cert_file = "{at}/client.pem"\nkey_file = "{at}/client.key"'
    with InThread(write_config(tmp_path, url, TIMED + 'each = "@"', settings), client):
        client.publish("tank", json.dumps([{"t": T0 + t, "v": t} for t in range(500)]) + " " * 300_000)
        assert learned(counts(client, 500)) == 500
    with (
        pytest.raises(UsageError, match="ca_file"),
        InThread(write_config(tmp_path, url, BARE, 'ca_file = "x"'), client),
    ):
        pass


def test_websockets(mosquitto, tmp_path):
    from aiohttp import web

    broker, listener = mosquitto(), socket.create_server(("127.0.0.1", 0))

    async def bridge(request):
        await (near := web.WebSocketResponse(protocols=["mqtt"])).prepare(request)
        reader, writer = await asyncio.open_connection("127.0.0.1", broker.port)

        async def down():
            while data := await reader.read(65536):
                await near.send_bytes(data)

        task = asyncio.create_task(down())
        async for frame in near:
            writer.write(frame.data)
        task.cancel()
        writer.close()
        return near

    def use():
        client = broker.client("streamsde/#")
        url = f"ws://127.0.0.1:{listener.getsockname()[1]}/path"
        with InThread(write_config(tmp_path, url, TIMED + 'each = "@"'), client):
            client.publish("tank", json.dumps([{"t": T0 + t, "v": t} for t in range(500)]) + " " * 300_000)
            assert len(client.messages(PREDICTION, 500)) == 500

    async def serve():
        application = web.Application()
        application.router.add_get("/path", bridge)
        await (runner := web.AppRunner(application)).setup()
        await web.SockSite(runner, listener).start()
        await asyncio.to_thread(use)
        await runner.cleanup()

    asyncio.run(serve())
