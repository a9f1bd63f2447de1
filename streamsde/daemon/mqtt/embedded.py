"""A broker of our own, on loopback, for the demo and for a machine that has none."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from streamsde.daemon.logs import log
from streamsde.errors import StreamsdeError

if TYPE_CHECKING:
    from iotcore import Broker

_WATCH = 0.5  # seconds between looks at the broker's process

# For rumqttd. It keeps each filter's last segments of messages, delivered or not; by default a gigabyte.
_CONFIG = """
id = 0
[router]
max_connections = 10_000
max_outgoing_packet_count = 200
max_segment_size = 8_000_000
max_segment_count = 3
[v4.1]
name = "embedded"
listen = "127.0.0.1:{port}"
next_connection_delay_ms = 1
[v4.1.connections]
connection_timeout_ms = 60_000
max_payload_size = 67_108_864
max_inflight_count = 100
dynamic_filters = true
"""


@contextmanager
def embedded_broker(port: int | None = None) -> Iterator[str]:
    """Runs an MQTT 3.1.1 broker and gives its URL. Port 0 is any free one; with none, 1883 is preferred."""
    try:
        free = free_port(1883) if port is None else _probed(port)
    except OSError as error:
        raise StreamsdeError(f"the embedded broker cannot listen on port {port}: {error.strerror}") from error
    broker, done = _start(free), threading.Event()

    def keep_running() -> None:
        nonlocal broker
        while not done.wait(_WATCH):
            if not broker.is_running:
                log.error("the embedded broker has ended, and is started again")
                broker.stop()
                try:
                    broker = _start(free)
                except StreamsdeError as error:
                    log.error("%s", error)

    watcher = threading.Thread(target=keep_running, daemon=True)
    watcher.start()
    try:
        yield f"mqtt://127.0.0.1:{free}"
    finally:
        done.set()
        watcher.join()
        broker.stop()


def _start(port: int) -> "Broker":
    from iotcore import Broker

    try:
        with TemporaryDirectory() as folder:
            (config := Path(folder, "broker.toml")).write_text(_CONFIG.format(port=port))
            return Broker(config_path=str(config)).start(timeout=60.0)
    except (OSError, RuntimeError) as error:
        raise StreamsdeError(f"the embedded broker cannot start on port {port}: {error}") from error


def free_port(preferred: int = 0) -> int:
    """That port on loopback or, if it is taken, another."""
    try:
        return _probed(preferred)
    except OSError:
        return _probed(0)


def _probed(port: int) -> int:
    with socket.create_server(("127.0.0.1", port)) as probe:
        return int(probe.getsockname()[1])
