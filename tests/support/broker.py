"""A real broker on loopback, and a client that plays the sensors and listens to what comes back.

The `broker` fixture is Mosquitto ($MOSQUITTO, or the one on PATH), or else the embedded broker. The `mosquitto`
fixture skips the test without Mosquitto. Where neither can be started, $RUNNING_BROKER gives the port of another.
"""

import json
import os
import shutil
import socket
import subprocess
import threading
import time
from collections import defaultdict
from contextlib import ExitStack

import paho.mqtt.client as mqtt
import pytest

from streamsde.daemon.mqtt.embedded import embedded_broker, free_port

MOSQUITTO = os.environ.get("MOSQUITTO") or shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
RUNNING_BROKER = int(os.environ.get("RUNNING_BROKER", 0))


def wait_for(condition, timeout=60.0):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout} s"
        time.sleep(0.01)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Broker:
    """Keeps its port across `stop` and `start`. `settings` are further lines of Mosquitto's config."""

    def __init__(self, folder, settings="allow_anonymous true"):
        self.folder, self.settings, self.port = folder, settings, RUNNING_BROKER or free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._running, self._clients = ExitStack(), []

    def start(self):
        if RUNNING_BROKER:
            return self
        if not MOSQUITTO:
            self._running.enter_context(embedded_broker(self.port))
            return self
        config = self.folder / f"mosquitto-{self.port}.conf"
        is_root = hasattr(os, "getuid") and os.getuid() == 0
        user = "user root\n" if is_root else ""  # or it could not read the test's own files
        config.write_text(f"{user}listener {self.port} 127.0.0.1\n{self.settings}\n")
        with config.with_suffix(".log").open("a") as log:
            self.process = self._running.enter_context(subprocess.Popen([MOSQUITTO, "-c", config], stderr=log))
        self._running.callback(self.process.terminate)
        wait_for(lambda: is_listening(self.port) or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        return self

    def stop(self):
        self._running.close()

    def log(self):
        return (self.folder / f"mosquitto-{self.port}.log").read_text()

    def client(self, *topics, **options):
        """A connected client that has subscribed to `topics`."""
        self._clients.append(Client(self.port, topics, **options))
        return self._clients[-1]

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        for client in self._clients:
            client.close()
        self.stop()


class Client:
    """`heard[topic]` lists the payloads received. It reconnects by itself."""

    def __init__(self, port, topics, login=None):
        self.heard = defaultdict(list)
        self.ready = threading.Event()
        self.paho = paho = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        paho.on_connect = lambda *_: paho.subscribe([(topic, 1) for topic in topics]) if topics else self.ready.set()
        paho.on_subscribe = lambda *_: self.ready.set()
        paho.on_disconnect = lambda *_: self.ready.clear()
        paho.on_message = lambda _, __, message: self.heard[message.topic].append(message.payload)
        paho.on_socket_open = lambda _, __, sock: sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        paho.reconnect_delay_set(0.1, 0.1)
        if login:
            paho.username_pw_set(*login)
        paho.connect("127.0.0.1", port)
        paho.loop_start()
        assert self.ready.wait(30)

    def publish(self, topic, payload, qos=1, retain=False):
        """Returns once the broker has it. What is not text or bytes is sent as JSON."""
        assert self.ready.wait(30)
        payload = payload if isinstance(payload, str | bytes) else json.dumps(payload)
        self.paho.publish(topic, payload, qos, retain).wait_for_publish(30)

    def messages(self, topic, count=0, timeout=60.0):
        """All JSON messages on a topic, once there are `count` of them."""
        wait_for(lambda: len(self.heard[topic]) >= count, timeout)
        return [json.loads(payload) for payload in self.heard[topic][:] if payload]

    def latest(self, topic, condition=bool, timeout=60.0):
        """The latest JSON message on a topic, once it meets a condition."""

        def met():
            message = json.loads(self.heard[topic][-1] or "null") if self.heard[topic] else None
            return message is not None and condition(message) and message

        try:
            return wait_for(met, timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}; the latest on {topic} is {self.heard[topic][-1:]}") from None

    def close(self):
        self.paho.disconnect()
        self.paho.loop_stop()


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as running:
        yield running


@pytest.fixture
def mosquitto(tmp_path):
    """Call it with lines of Mosquitto's config, or none, for a running broker."""
    if not MOSQUITTO:
        pytest.skip("needs Mosquitto")
    with ExitStack() as brokers:
        yield lambda *settings: brokers.enter_context(Broker(tmp_path, *settings))
