"""The daemon through Mosquitto, beside the scripts in peers/. Needs Linux, and Mosquitto on PATH or as $MOSQUITTO.

python benchmarks/daemon.py [throughput] [latency] [disk] [many] [workers] [start] [--quick]

`disk`, `many`, `workers` and `start` use default settings, with a threshold on each stream.
"""

import argparse
import asyncio
import logging
import math
import os
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict, deque
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import paho.mqtt.client as mqtt

from streamsde.daemon.mqtt.embedded import free_port
from streamsde.daemon.mqtt.wire import Wire
from streamsde.daemon.streams.precompile import precompile

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.bench import T0, Bench
from support.broker import Broker

PEERS = Path(__file__).parent / "peers"
SIGNAL = (np.sin(np.arange(9973) / 9) + np.random.default_rng(0).normal(0, 0.05, 9973)).round(4).tolist()
AHEAD = 500  # messages for each worker, which is within Mosquitto's default queue
DAY = 86_400
RECOMMENDED = "max_queued_messages 1000000\nmax_inflight_messages 1000\nset_tcp_nodelay true"  # for Mosquitto
THRESHOLD = "thresholds.high.above = 1.5"
LIKE_PEERS = 'web.listen = "off"\nstate.commit_wait = 0\npublish = {{qos = {qos}, batch = "last"}}'


def name_of(stream):
    """Of a usual length, since each commit holds it."""
    return f"lab_sensor_{stream}"


def reading(stream, step):
    return f'{{"t":{1.7e9 + step},"v":{SIGNAL[(step + 7 * stream) % len(SIGNAL)]}}}'


def stream_tables(streams, model, settings):
    settings = f'value = "v"\ntime = "t"\nmodel.kind = "{model}"\n{settings}\n'
    return "".join(f'[streams.{name}]\ntopic = "in/{name}"\n{settings}' for name in map(name_of, range(streams)))


def bytes_written(process="self"):
    """To any file, in whole pages, as the kernel counts them."""
    return int(re.search(r"\nwrite_bytes: (\d+)", Path(f"/proc/{process}/io").read_text())[1])


class Load:
    """Plays the sensors, and times each message until its prediction comes back."""

    def __init__(self, port, streams, batch, qos):
        self.streams, self.batch, self.qos = streams, batch, qos
        self.sent, self.online, self.delays, self._times = 0, set(), [], defaultdict(deque)
        self._client = client = Wire(mqtt.CallbackAPIVersion.VERSION2)
        client.on_incoming, client.on_delivered = self._hear, lambda *_: None
        client.connect("127.0.0.1", port, keepalive=0)
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.subscribe([("streamsde/+/prediction", 0), ("streamsde/_daemon/+", 0)])
        self._pump(5.0)

    def _hear(self, topic, payload, *_):
        name = topic.split("/")[1]
        if name == "_daemon":
            (self.online.add if payload == b"online" else self.online.discard)(topic)
        elif self._times[name] and self._times[name][0][0] in payload:
            self.delays.append(time.perf_counter() - self._times[name].popleft()[1])

    def _pump(self, seconds):
        self._client.flush()
        if select.select([sock := self._client.socket()], [sock] * bool(self._client.unsent), [], seconds)[0]:
            self._client.receive()
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def until(self, condition):
        deadline = time.monotonic() + 300
        while not condition():
            assert time.monotonic() < deadline, "no answer"
            self._pump(0.01)

    def _send(self):
        round, stream = divmod(self.sent, self.streams)
        steps = range(round * self.batch, (round + 1) * self.batch)
        name, readings = name_of(stream), ",".join(reading(stream, step) for step in steps)
        self._times[name].append((f"{1.7e9 + steps[-1]}".encode(), time.perf_counter()))
        self._client.put(f"in/{name}", (f"[{readings}]" if self.batch > 1 else readings).encode(), self.qos, False)
        self.sent += 1

    def run(self, messages, rate=math.inf):
        """Gives each message's delay. With no rate, they go as fast as they are answered."""
        first, began = self.sent, time.perf_counter()
        while self.sent < first + messages:
            due = began + (self.sent - first) / rate - time.perf_counter()
            if due > 0 or (rate == math.inf and self.sent - len(self.delays) >= AHEAD * len(self.online)):
                self._pump(due if due > 0 else 1.0)
            else:
                self._send()
        self.until(lambda: len(self.delays) == self.sent)
        return np.array(self.delays[first:])

    def one_of_each(self):
        """Gives the seconds until every stream has predicted a new reading. Repeats after a kill do not count."""
        began = time.perf_counter()
        self.run(self.streams, rate=1e9)
        return time.perf_counter() - began


class Trial:
    """`subject` is a model's kind, or the name of a script in peers/. `like_peers` has it do only what those do."""

    def __init__(self, broker, subject, streams=1, batch=1, qos=1, like_peers=False, workers=1):
        self.folder, self.load, self._workers = broker.folder, Load(broker.port, streams, batch, qos), workers
        self._command = [sys.executable, PEERS / f"{subject}.py", str(broker.port), str(qos)]
        if not self._command[1].exists():
            service = LIKE_PEERS.format(qos=qos) if like_peers else f'web.listen = "127.0.0.1:{free_port()}"'
            stream = 'each = "@"\n' * (batch > 1) + ("horizons = [1]" if like_peers else THRESHOLD)
            (self.folder / "config.toml").write_text(
                f'broker.url = "{broker.url}"\n{service}\n{stream_tables(streams, subject, stream)}'
            )
            self._command = [sys.executable, "-m", "streamsde", "run", "-c", "config.toml", "--log-level", "error"]
            self._command += ["--workers", str(workers)] * (workers > 1)

    def start(self):
        """Gives the seconds until it is online."""
        began, environment = time.perf_counter(), os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        self.process = subprocess.Popen(self._command, cwd=self.folder, env=environment)
        self.load.until(lambda: len(self.load.online) >= self._workers or self.process.poll() is not None)
        assert self.load.online, f"it exited with {self.process.returncode}"
        return time.perf_counter() - began

    def kill(self):
        if self.process.poll() is None:
            for process in self._processes():
                os.kill(process, signal.SIGKILL)
        self.process.wait()
        self.load.online.clear()

    def _processes(self):
        """The process and its workers."""
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [self.process.pid, *(int(child) for task in tasks for child in task.read_text().split())]

    def _proc(self, file):
        return [Path(f"/proc/{process}/{file}").read_text() for process in self._processes()]

    def cpu(self):
        return sum(int(ticks) for each in self._proc("stat") for ticks in each.split()[13:15]) / os.sysconf(
            "SC_CLK_TCK"
        )

    def megabytes(self):
        return sum(int(re.search(r"VmHWM:\s*(\d+)", each)[1]) for each in self._proc("status")) * 1024 / 1e6

    def written(self):
        return bytes_written(self.process.pid)

    def measure(self, messages, rate=math.inf):
        """CPU seconds a reading, readings a second, and the delays."""
        cpu, began, readings = self.cpu(), time.perf_counter(), messages * self.load.batch
        delays = self.load.run(messages, rate)
        return (self.cpu() - cpu) / readings, readings / (time.perf_counter() - began), delays


@contextmanager
def running(subject, settings="", **shape):
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder), f"allow_anonymous true\n{settings}") as broker:
        trial = Trial(broker, subject, **shape)
        try:
            trial.start()
            yield trial
        finally:
            trial.kill()


def table(*headings):
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    return lambda *cells: print(f"| {' | '.join(map(str, cells))} |", flush=True)


def throughput(model, quick):
    row = table("Streams", "Readings a message", "QoS", "Subject", "CPU a reading, µs", "Readings a second", "MB")
    cases = [(1, 1, 1), (1, 100, 1), (100, 1, 1), (1, 1, 0), (1, 100, 0), (100, 100, 1), (2000, 1, 1)]
    for streams, batch, qos in cases[:2] if quick else cases:
        for subject in (model, "filter_loop"):
            with running(subject, streams=streams, batch=batch, qos=qos, like_peers=True) as trial:
                trial.load.run(max(2000, 40 * streams if subject == model else streams) // batch + 1)
                cpu, rate = min(trial.measure(10_000 if batch == 1 else 600)[:2] for _ in range(1 if quick else 3))
                row(streams, batch, qos, subject, f"{cpu * 1e6:.1f}", f"{rate:,.0f}", f"{trial.megabytes():.0f}")


def latency(model, quick):
    row = table("Subject", "Readings a second", "set_tcp_nodelay", "p50, ms", "p99, ms", "CPU a reading, µs")
    cases = [
        (model, model, False, 2),
        (model, model, False, 100),
        (f"{model}, commit_wait = 0", model, True, 100),
        ("synced_echo", "synced_echo", True, 100),
    ]
    for no_delay in ("true",) if quick else ("true", "false"):
        for label, subject, like_peers, rate in cases:
            with running(subject, f"set_tcp_nodelay {no_delay}", like_peers=like_peers) as trial:
                trial.load.run(2000)
                time.sleep(0.5)
                cpu, _, delays = trial.measure(rate * (4 if quick else 20), rate=rate)
                row(label, rate, no_delay, *np.percentile(1e3 * delays, [50, 99]).round(2), f"{cpu * 1e6:.0f}")


def disk(model, quick):
    """Snapshots and the history are written about once an hour, so the long runs are on a simulated clock.

    The quick run is too short to hold those, and so gives about a quarter too little.
    """
    row = table("50 streams", "Clock", "For", "Disk writes, MB a day")
    with running(model, streams=50) as trial:
        trial.load.run(2000)
        trial.load.run(150, rate=50)
        written, seconds = trial.written(), 10 if quick else 120
        trial.load.run(50 * seconds, rate=50)
        row("At 1 Hz", "real", f"{seconds} s", f"{(trial.written() - written) / seconds * DAY / 1e6:,.0f}")
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(_simulate(Bench(Path(folder)), model, (0.01, 0.2, 1) if quick else (1, 3, 12), row))


async def _simulate(bench, model, hours, row):
    """`hours` are those before the measuring, those at 1 Hz, and those with no readings."""
    logging.disable()
    own_work = patch("streamsde.daemon.streams.runner.perf_counter", time.thread_time)  # which decides on snapshots
    with patch("time.monotonic", lambda: bench.now), own_work:
        daemon = bench.start(stream_tables(50, model, THRESHOLD)).daemon
        daemon.scheduler.costs = precompile(bench.config)

        def run(hours, with_readings):
            written, end = bytes_written(), bench.now + 3600 * hours
            while bench.now < end:
                second = round(bench.now - T0)
                for stream in range(50 if with_readings else 0):
                    bench.put(f"in/{name_of(stream)}", reading(stream, second).encode(), after=1 / 50)
                    daemon.turn() if stream % 5 else daemon.tick()
                bench.now += 0 if with_readings else 10
                daemon.tick()
                bench.heard.clear()
            assert not daemon.crashed.done(), daemon.crashed.result()
            return f"{(bytes_written() - written) * 24 / hours / 1e6:,.1f}"

        run(hours[0], True)
        row("At 1 Hz", "simulated", f"{hours[1]} h", run(hours[1], True))
        run(0.4, False)  # in which every sensor is found dead, and the last readings are put in their place
        row("No readings", "simulated", f"{hours[2]} h", run(hours[2], False))
    bench.crash()


def many(model, quick, counts=(200, 2000), seconds=None):
    """A backlog that grew would show in the delay of the last tenth."""
    row = table(
        "Streams at 1 Hz", "Share of a core", "p50, ms", "p99, ms", "p50 of the last tenth, ms", "MB",
        "Disk writes, MB/s", "Online after a kill, s", "All forecasting again, s", "CPU until then, s",
    )  # fmt: skip
    seconds = seconds or (20 if quick else 120)
    for streams in counts[-1:] if quick else counts:
        with running(model, RECOMMENDED, streams=streams) as trial:
            trial.load.run(40 * streams)
            written = trial.written()
            cpu, rate, delays = trial.measure(seconds * streams, rate=streams)
            figures = [*np.percentile(1e3 * delays, [50, 99]), np.median(1e3 * delays[-len(delays) // 10 :])]
            figures += [trial.megabytes(), (trial.written() - written) / seconds / 1e6]
            trial.kill()
            figures.append(online := trial.start())
            figures += [online + trial.load.one_of_each(), trial.cpu()]
            row(f"{streams} {model}", f"{cpu * rate:.0%}", *(f"{figure:.1f}" for figure in figures))


def workers(model, quick):
    """The broker and the sensors need some of the same cores."""
    row = table("200 streams, workers", "Readings a second", "Gain", "CPU a reading, µs", "MB")
    alone = None
    for count in (count for count in (1, 2, 4, 8) if count <= max(2, os.cpu_count())):
        with running(model, RECOMMENDED, streams=200, workers=count) as trial:
            trial.load.run(8000)
            cpu, rate, _ = trial.measure(20_000 if quick else 200_000)
            alone = alone or rate
            row(count, f"{rate:,.0f}", f"{rate / alone:.2f}", f"{cpu * 1e6:.0f}", f"{trial.megabytes():.0f}")


def start(model, quick):
    row = table("Warm start of one stream", "Online after, s", "CPU, s")
    with running(model) as trial:
        trial.load.run(2000)
        starts = [(trial.kill() or trial.start(), trial.cpu()) for _ in range(2 if quick else 5)]
        row(model, *(f"{figure:.2f}" for figure in min(starts)))


if __name__ == "__main__":
    parts = dict.fromkeys(("throughput", "latency"), "gp-drift") | dict.fromkeys(
        ("disk", "many", "workers", "start"), "auto"
    )
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--model", help="in place of each part's own")
    parser.add_argument("--quick", action="store_true", help="fewer cases and shorter runs")
    parser.add_argument("--streams", type=int, help="for `many`, in place of 200 and 2,000")
    parser.add_argument("--seconds", type=int, help="for `many`, how long the streams run before the kill")
    arguments = parser.parse_args()
    shape = {"seconds": arguments.seconds} | ({"counts": [arguments.streams]} if arguments.streams else {})
    for part in arguments.parts:
        globals()[part](arguments.model or parts[part], arguments.quick, **(shape if part == "many" else {}))
