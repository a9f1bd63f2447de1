"""Live questions to a daemon with the default model, and what they cost another stream. Needs Mosquitto.

python benchmarks/questions.py
"""

import json
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.broker import Broker, free_port, wait_for
from support.daemons import COMMAND, Process, presence, write_config
from support.heater import INTERVAL, heated_record

STREAMS = """
[state]
commit_wait = 0

[streams.block]
topic = "block"
each = "@"
value = "celsius"
time = "t"
thresholds.cool = { below = 22.5 }
inputs.heater = {}

[streams.other]
topic = "other"
"""
ROUNDS = 30
NO_DELAY = "allow_anonymous true\nset_tcp_nodelay true"


def timed(work):
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


def other_delays(client):
    """The milliseconds from another stream's readings to their predictions."""
    heard, delays = client.heard["streamsde/other/prediction"], []
    for value in np.random.default_rng(0).normal(size=200).tolist():
        count, began = len(heard), time.perf_counter()
        client.paho.publish("other", value, 1)
        while len(heard) == count:
            time.sleep(0.0002)
        delays.append(1000 * (time.perf_counter() - began))
        time.sleep(0.02)
    return np.percentile(delays, [50, 99])


def main(folder, broker):
    port, client = free_port(), broker.client("streamsde/#")
    config = write_config(folder, broker.url, STREAMS)

    def ask(more=""):
        url = f"http://127.0.0.1:{port}/api/v1/forecast?stream=block&horizon=10m{more}"
        return json.load(build_opener(ProxyHandler({})).open(url))

    def command():
        words = [*COMMAND, "forecast", "block", "-c", config, "--horizon", "10m", "--input", "heater=0.6"]
        subprocess.run(words, check=True, stdout=subprocess.DEVNULL)

    with Process(folder, "-c", config, "--web", f"127.0.0.1:{port}"):
        wait_for(lambda: presence(client), 300)
        readings, power = heated_record()
        times = time.time() + INTERVAL * np.arange(-len(readings), 0)
        rows = zip(times, readings, power, strict=True)
        client.publish("block", [{"t": t, "celsius": y, "heater": u} for t, y, u in rows])
        client.latest("streamsde/block/status", lambda status: status["counts"]["received"] == len(readings))
        ask()  # which loads the HTTP server
        print("| A question about the next ten minutes | ms |\n|---|--:|")
        first = timed(lambda: ask("&input.heater=0"))
        print(f"| A stream's first with an input set, which back-tests its bands | {first:.0f} |")
        for name, work in {
            "With an input set, over HTTP": lambda: ask("&input.heater=0.6"),
            "With none set, over HTTP": ask,
            "`streamsde forecast`, with Python's start": command,
        }.items():
            print(f"| {name} | {np.median([timed(work) for _ in range(5 if work is command else ROUNDS)]):.0f} |")

        quiet, done = other_delays(client), threading.Event()

        def keep_asking():
            while not done.is_set():
                ask("&input.heater=0.6")

        (asker := threading.Thread(target=keep_asking)).start()
        busy = other_delays(client)
        done.set()
        asker.join()
        print("\n| Another stream's reading to prediction, ms | Median | 99% |\n|---|--:|--:|")
        for name, (median, worst) in {"No questions": quiet, "Questions without pause": busy}.items():
            print(f"| {name} | {median:.1f} | {worst:.1f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch), NO_DELAY) as running:
        main(Path(scratch), running)
