"""Brokers unlike Mosquitto, on loopback. Each can deny the topics under one first level, by closing the connection.

$AEDES names a folder in which `npm install aedes` has run, and $RABBITMQ one that holds `rabbitmq-server` and `epmd`.
"""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.broker import MOSQUITTO, Broker, free_port, is_listening, wait_for


class _Other(Broker):
    def __init__(self, folder, denied=""):
        super().__init__(folder)
        self.denied, self._log = denied, folder / f"broker-{self.port}.log"

    def log(self):
        return self._log.read_text()

    def _launch(self, command, port, **environment):
        with self._log.open("a") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | environment, process_group=0)
        self._running.enter_context(process)
        self._running.callback(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGKILL))
        wait_for(lambda: is_listening(port) or process.poll() is not None, 300)
        assert process.poll() is None, self.log()

    def stop(self):
        super().stop()
        wait_for(lambda: not is_listening(self.port))


class Aedes(_Other):
    def start(self):
        script = Path(__file__).with_name("aedes.mjs")
        self._launch(["node", script, os.environ["AEDES"], str(self.port), self.denied], self.port)
        return self


class RabbitMQ(_Other):
    """It keeps nothing across a restart, like the others."""

    def start(self):
        programs, names, peers = Path(os.environ["RABBITMQ"]), free_port(), free_port()
        (home := self.folder / f"rabbitmq-{peers}").mkdir()
        allowed, guest = f"^(?!{self.denied})" if self.denied else "", {"user": "guest", "vhost": "/"}
        definitions = {
            "vhosts": [{"name": "/"}],
            "users": [{"name": "guest", "password": "guest", "tags": []}],
            "permissions": [guest | {"configure": ".*", "read": ".*", "write": ".*"}],
            "topic_permissions": [guest | {"exchange": "amq.topic", "read": allowed + ".*", "write": allowed + ".*"}],
        }
        (home / "definitions.json").write_text(json.dumps(definitions))
        (home / "plugins").write_text("[rabbitmq_mqtt].")
        (home / "rabbitmq.conf").write_text(
            f"listeners.tcp = none\nmqtt.listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            f"distribution.listener.interface = 127.0.0.1\nload_definitions = {home / 'definitions.json'}\n"
        )
        self._launch([programs / "epmd", "-address", "127.0.0.1", "-port", str(names)], names)
        self._launch(
            [programs / "rabbitmq-server"],
            self.port,
            PATH=f"{programs}:{os.environ['PATH']}",
            HOME=str(home),
            ERL_EPMD_ADDRESS="127.0.0.1",
            ERL_EPMD_PORT=str(names),
            RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="-kernel inet_dist_use_interface {127,0,0,1} +sbwt none",
            RABBITMQ_NODENAME="test@localhost",
            RABBITMQ_DIST_PORT=str(peers),
            RABBITMQ_CONFIG_FILE=str(home / "rabbitmq.conf"),
            RABBITMQ_ENABLED_PLUGINS_FILE=str(home / "plugins"),
            RABBITMQ_MNESIA_BASE=str(home / "data"),
            RABBITMQ_LOG_BASE=str(home),
            RABBITMQ_LOGS="-",
        )
        return self


def _if_installed(kind, variable):
    skip = pytest.mark.skipif(not os.environ.get(variable), reason=f"set {variable}")
    return pytest.param(kind, marks=skip, id=kind.__name__.lower())


OTHERS = [_if_installed(Aedes, "AEDES"), _if_installed(RabbitMQ, "RABBITMQ")]
WITH_SESSIONS = [
    pytest.param(Broker, marks=pytest.mark.skipif(not MOSQUITTO, reason="needs Mosquitto"), id="mosquitto")
]
WITH_SESSIONS += OTHERS
ALL = [pytest.param(Broker, id="default"), *OTHERS]
