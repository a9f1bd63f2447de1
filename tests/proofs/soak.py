"""Runs many readings through many streams, with garbage and broker restarts, and watches memory, disk and counts."""

import argparse
import json
import random
import re
import tempfile
from collections import Counter
from pathlib import Path

from support.broker import Broker, wait_for
from support.daemons import Process, presence, write_config

CONFIG = """
[state]
journal_mb = {journal_mb}
[publish]
batch = "last"
[streams.s]
topic = "soak/+"
each = "@"
time = "t"
value = "v"
range = [-100, 100]
thresholds.high = {{above = 20.9, for = "3s"}}
model.kind = "{kind}"
"""
GARBAGE = {
    "missing": {"v": None},
    "malformed": {"v": "oops"},
    "out_of_range": {"v": 3276.7},
    "bad_time": {"t": 9e9},
    "late": {"t": 1.6e9},
}
BATCH = 25


def persistent(folder):
    return f"allow_anonymous true\npersistence true\npersistence_location {folder}/"


def soak(broker, folder, readings, streams, restarts, journal_mb, kind):
    """Gives the daemon's megabytes in memory and on disk after each round of one message a stream."""
    config = write_config(folder, broker.url, CONFIG.format(journal_mb=journal_mb, kind=kind))
    last = f"streamsde/s_{streams - 1}"
    client, chance = broker.client("streamsde/_daemon/+", f"{last}/+"), random.Random(0)
    rounds, sent, samples = readings // (streams * BATCH), Counter(), []

    def reached(round):
        messages = [payload for topic in ("prediction", "status") for payload in client.heard[f"{last}/{topic}"][-1:]]
        return round < 1 or any((json.loads(m)["time"] or 0) >= 1.7e9 + round * BATCH - 1 for m in messages)

    def batch(round):
        rows = [{"t": 1.7e9 + round * BATCH + i, "v": chance.randrange(2000, 2100) / 100} for i in range(BATCH)]
        for row in rows[1:-1] if round else ():  # an old date among the first readings would pass for a clock's step
            if chance.random() < 0.01 * BATCH / (BATCH - 2):
                sent[fate := chance.choice(list(GARBAGE))] += 1
                row.update(GARBAGE[fate])
        sent["received"] += BATCH
        return json.dumps(rows)

    with Process(folder, "-c", config) as daemon:
        wait_for(lambda: "online" in presence(client), 300)
        for round in range(rounds):
            wait_for(lambda round=round: reached(round - 2))
            for delivery in [client.paho.publish(f"soak/{n}", batch(round), 1) for n in range(streams)]:
                delivery.wait_for_publish(60)
            if round % (rounds // (restarts + 1) + 1) == rounds // (restarts + 1):
                broker.stop()
                wait_for(lambda: not client.ready.is_set())
                broker.start()
                assert client.ready.wait(30)
            memory = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{daemon.pid}/status").read_text())[1]
            disk = sum(path.stat().st_size for path in folder.glob("state/streamsde.db*"))
            samples.append((int(memory) * 1024 / 1e6, disk / 1e6))
        wait_for(lambda: reached(rounds))
        daemon.terminate()
        assert daemon.wait() == 0
        assert daemon.log().count("lost the connection") >= restarts
        assert len(daemon.log().splitlines()) < 200, daemon.log()

    counted, final = Counter(), broker.client("streamsde/+/status")
    for n in range(streams):
        counted.update(final.latest(f"streamsde/s_{n}/status")["counts"])
    counted["received"] -= counted.pop("duplicate")  # what the broker sent again after its restarts
    counted["learned"] += counted.pop("outlier")
    sent["learned"] = 2 * sent["received"] - sent.total()
    assert counted == sent, (counted, sent)
    return samples


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readings", type=int, default=10_000_000)
    parser.add_argument("--streams", type=int, default=200)
    parser.add_argument("--journal-mb", type=float, default=30)
    parser.add_argument("--model", default="auto")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch), persistent(scratch)) as running:
        sizes = soak(
            running, Path(scratch), arguments.readings, arguments.streams, 9, arguments.journal_mb, arguments.model
        )
    print("The counts add up.\n\n| Readings | Most memory, MB | Most disk, MB |\n|--:|--:|--:|")
    for tenth in range(10):
        memory, disk = map(max, zip(*sizes[tenth * len(sizes) // 10 : (tenth + 1) * len(sizes) // 10], strict=True))
        print(f"| {(tenth + 1) * arguments.readings // 10:,} | {memory:.0f} | {disk:.1f} |")
