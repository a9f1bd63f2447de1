"""What an open dashboard costs a daemon that has all the readings it can take, and how soon its pages are answered.

    python benchmarks/dashboard.py [--streams 500] [--model level] [--rounds 5] [--seconds 4]
    python benchmarks/dashboard.py --answers [--streams 50]

With `--answers`, each stream has a year of readings, one a minute, and the times are those of the pages' own requests.

Needs the test extra, Chromium on PATH, and Linux. The cases take turns, and each figure is a median over the rounds.
The browser shares the machine, so the daemon's own cost is best read from its readings per second of CPU time.
"""

import argparse
import random
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import urlencode
from urllib.request import urlopen

import history
import paho.mqtt.client as mqtt
from playwright.sync_api import sync_playwright
from prometheus_client import ProcessCollector

from streamsde.daemon.mqtt.embedded import embedded_broker, free_port

IN_FLIGHT = 2000  # readings sent and not yet predicted


class Load:
    """Answers each prediction with a new reading, so the daemon never runs out and never falls far behind."""

    def __init__(self, port, streams):
        self.streams, self.sent, self.predicted, self.start = streams, 0, 0, time.time() - 30 * 86_400
        self.client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        self.client.on_message = self.hear
        self.client.connect("127.0.0.1", port)
        self.client.subscribe([("streamsde/+/prediction", 0), ("streamsde/_daemon/+", 0)])
        self.client.loop_start()

    def hear(self, client, _, message):
        self.predicted += message.topic.endswith("/prediction")
        while message.payload != b"offline" and self.sent < self.predicted + IN_FLIGHT:
            step, stream = divmod(self.sent, self.streams)
            client.publish(f"lab/{stream}", f'{{"ts": {self.start + step}, "v": {random.gauss(20, 1):.3f}}}')
            self.sent += 1


def measure(load, pid, seconds):
    """Readings per second, and per second of the daemon's CPU time."""

    def sample():
        metrics = {metric.name: metric for metric in ProcessCollector(pid=lambda: pid, registry=None).collect()}
        return load.predicted, time.perf_counter(), metrics["process_cpu_seconds"].samples[0].value

    before = sample()
    time.sleep(seconds)
    readings, wall, cpu = (now - then for now, then in zip(sample(), before, strict=True))
    return readings / wall, readings / cpu


def answers(streams):
    """The overview is timed with the small plots of a screenful of streams."""
    with TemporaryDirectory() as root, history.daemon(history.fill(Path(root), streams, distinct=1), streams) as served:
        server, end = served[0], history.END

        def plot(seconds):
            return lambda n: server.get(
                "/api/plot", name=f"s{n % streams}", since=end - seconds, until=end, points=1700
            )

        def overview(_):
            server.get("/api/overview", limit=52)
            fields = [each for n in range(20) for each in (("name", f"s{n}"), ("since", end - 21_600), ("until", end))]
            with urlopen(f"http://127.0.0.1:{server.port}/api/sparks?{urlencode(fields)}") as answer:
                answer.read()

        spans = {"1 minute": 60} | {name: seconds or history.YEAR for name, seconds in history.SPANS.items()}
        cases = {name: plot(seconds) for name, seconds in spans.items()} | {"Overview": overview}
        history.table(
            ("Page", "Milliseconds"), {name: [f"{history.milliseconds(ask):.0f}"] for name, ask in cases.items()}
        )


def costs(options):
    listen = f"127.0.0.1:{free_port()}"
    cases = {"closed": "about:blank", "overview": f"http://{listen}/", "one stream": f"http://{listen}/#stream=s0"}
    results = {case: [] for case in cases}

    with ExitStack() as stack:
        broker = stack.enter_context(embedded_broker(0))
        config = Path(stack.enter_context(TemporaryDirectory())) / "lab.toml"
        stream = '[streams.s{0}]\ntopic = "lab/{0}"\nvalue = "v"\ntime = "ts"\nmodel.kind = "{1}"\n'
        config.write_text(
            f'[broker]\nurl = "{broker}"\nprotocol = "3.1.1"\n[web]\nlisten = "{listen}"\n'
            + "".join(stream.format(index, options.model) for index in range(options.streams))
        )
        load = Load(int(broker.rpartition(":")[2]), options.streams)
        daemon = stack.enter_context(subprocess.Popen([sys.executable, "-m", "streamsde", "run", "-c", config]))
        stack.callback(daemon.terminate)
        while load.predicted < 200 * options.streams and daemon.poll() is None:  # until all are warm
            time.sleep(0.1)
        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        for _ in range(options.rounds):
            for case, url in cases.items():
                page.goto(url)
                page.wait_for_selector(
                    {"closed": "html", "overview": ".spark path"}.get(case, "canvas"), state="attached"
                )
                page.wait_for_timeout(1000 * options.seconds)  # what opening a page costs is paid once
                results[case].append(measure(load, daemon.pid, options.seconds))

    print("| Dashboard | Readings/s | Change | Readings per CPU second | Change |\n|---|--:|--:|--:|--:|")
    for case, rounds in results.items():
        cells = []
        for column in (0, 1):
            change = median(
                ours[column] / closed[column] for ours, closed in zip(rounds, results["closed"], strict=True)
            )
            cells += [f"{median(figures[column] for figures in rounds):,.0f}", f"{change - 1:+.1%}"]
        print(f"| {case} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser()
    for flag, default in (("--streams", 500), ("--model", "level"), ("--rounds", 5), ("--seconds", 4.0)):
        parser.add_argument(flag, type=type(default), default=default)
    parser.add_argument("--answers", action="store_true")
    options = parser.parse_args()
    if options.answers:
        answers(options.streams)
    else:
        costs(options)


if __name__ == "__main__":
    main()
