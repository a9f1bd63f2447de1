"""Kills the daemon at random moments while sensors publish, and checks that nothing is lost or learned twice."""

import argparse
import json
import math
import random
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

from support.bench import export_text, exported, without_repeats
from support.broker import Broker, wait_for
from support.daemons import presence, replay, write_config

from proofs.forking import launcher
from proofs.power_cut import come_back
from streamsde.estimators import registry

STREAMS = """
[discovery]
topics = ["found/#"]

[streams.timed]
topic = "rig"
value = "y"
time = "t"
inputs.u = {topic = "pump", value = "u", time = "t"}
thresholds.high = {above = 1.0, for = "5s"}

[streams.bare]
topic = "counter"

[streams.tank]
topic = "tanks/+/level"
value = "y"
time = "t"
inputs.u = {topic = "tanks/+/pump", value = "u", time = "t"}
thresholds.low = {below = 0.0, for = "5s"}
"""
# The daemon as it is, but with a snapshot every second, so that kills fall among those too.
SETUP = """
import sys, streamsde.daemon.streams.upkeep as upkeep, streamsde.estimators.registry as registry
sys.path.append({tests!r})
upkeep._DEBT, registry.DEFAULT_KIND = 0, {kind!r}
"""
POWER_CUT = "from proofs.power_cut import copy_at_each_sync; copy_at_each_sync('disk')"
DEFAULT_KIND = registry.DEFAULT_KIND
AHEAD = 150  # steps of up to six messages; Mosquitto queues 1,000 by default
LEAD = 15  # steps by which a tank's pump is heard before its level, so that kills and reloads fall between them
TANKS, TANK_STEPS = 6, 60  # each tank and each discovered probe in turn reports for so long, and the last goes on


def prove(broker, folder, protocol, kills, kind=DEFAULT_KIND, power_cut=False):
    """Gives the steps sent, the redeliveries that were recognised, and the alarms' events that were compared."""
    config = write_config(folder, broker.url, STREAMS, f'protocol = "{protocol}"')
    (folder / "disk").mkdir()
    setup = SETUP.format(tests=str(Path(__file__).parents[1]), kind=kind) + POWER_CUT * power_cut
    with launcher(folder, config, setup) as launch, patch.object(registry, "DEFAULT_KIND", kind):
        return _prove(broker, folder, config, launch, protocol, kills, power_cut)


def _prove(broker, folder, config, launch, protocol, kills, power_cut):
    consumer, sensors, chance = broker.client("streamsde/#"), broker.client(), random.Random(protocol)
    heard, rows, done = consumer.heard["streamsde/timed/prediction"], [], threading.Event()

    tanks, probes = defaultdict(list), defaultdict(list)
    most_rows = math.inf  # sensors that send as fast as they can would pass for a backlog that never ends

    def start():
        nonlocal most_rows
        most_rows = len(rows) + AHEAD
        before = presence(consumer).count("online")
        return launch(), before

    def wait_until_online(daemon, before):
        nonlocal most_rows
        wait_for(lambda: presence(consumer).count("online") > before or daemon.poll() is not None, 300)
        assert daemon.poll() is None, daemon.log()
        most_rows = math.inf

    def publish():
        noise, u = random.Random(0), 0.0
        while not done.wait(0.002):
            if len(rows) < min((without_repeats(heard[-1:]) or [{"seq": 0}])[0]["seq"] + AHEAD, most_rows):
                t = 1.7e9 + len(rows)
                if len(rows) % 20 == 0:
                    sensors.publish("pump", {"t": t, "u": (u := noise.random())})
                rows.append((t, math.sin(t / 9) + u + noise.gauss(0, 0.05), u))
                publish_to_new_streams(len(rows) - 1, t, rows[-1][1])
                sensors.publish("rig", {"t": t, "y": rows[-1][1]})
                sensors.publish("counter", len(rows))

    def publish_to_new_streams(step, t, y):
        number = min(step // TANK_STEPS, TANKS - 1)
        if step == number * TANK_STEPS:
            sensors.publish(f"tanks/{number}/pump", {"t": t, "u": number})
        elif step >= number * TANK_STEPS + LEAD:
            tanks[f"tank_{number}"].append((t, y, number))
            sensors.publish(f"tanks/{number}/level", {"t": t, "y": y})
        probes[f"found_{number}_temperature"].append((t, y))  # discovery takes 33 messages to see that `id` counts
        sensors.publish(f"found/{number}", {"id": 1000 + step, "time": t, "temperature": y})

    publisher, start_up = threading.Thread(target=publish), 0.0
    try:
        for kill in range(kills):
            began, (daemon, before) = time.monotonic(), start()
            with daemon:
                if kill % 5 == 4:  # while it starts or recovers
                    time.sleep(chance.uniform(0.3, 1) * start_up)
                else:
                    wait_until_online(daemon, before)
                    start_up = min(time.monotonic() - began, 3.0)
                    publisher.start() if kill == 0 else None
                    time.sleep(chance.uniform(0, 0.4))
                    if kill % 2:
                        daemon.reload()
                    time.sleep(chance.uniform(0, 0.4))
                if kill % 5 == 2:  # while it stops
                    daemon.stop()
                    time.sleep(chance.uniform(0, 0.03))
            if power_cut:
                come_back(folder / "disk", folder / "state")
        daemon, before = start()
        wait_until_online(daemon, before)
        wait_for(lambda: len(rows) >= TANKS * TANK_STEPS, 300)
    except BaseException:
        with daemon:
            raise
    finally:
        done.set()
    with daemon:
        publisher.join()
        for name, sent in (tanks | probes).items():
            consumer.latest(f"streamsde/{name}/status", lambda status, sent=sent: _kept(status["counts"]) >= len(sent))
        counts = [
            consumer.latest(f"streamsde/{name}/status", lambda status: _kept(status["counts"]) >= len(rows))["counts"]
            for name in ("timed", "bare")
        ]
        daemon.stop()
        assert daemon.wait() == 0

    state = folder / "state"
    assert [tuple(map(float, row.values())) for row in exported(state, "timed")] == rows
    assert [float(row["value"]) for row in exported(state, "bare")] == list(range(1, len(rows) + 1))
    assert [_kept(each) for each in counts] == [len(rows)] * 2
    (folder / "timed.csv").write_text("t,y,u\n" + "".join(f"{t},{y},{u}\n" for t, y, u in rows))
    (folder / "bare.csv").write_text(export_text(state, "bare"))
    events = sum(_compare(consumer, folder, name, "-c", config, "--stream", name) for name in ("timed", "bare"))
    for name, sent in (tanks | probes).items():
        assert [tuple(map(float, row.values())) for row in exported(state, name)] == sent
        (file := folder / f"{name}.csv").write_text("t,y,u\n" * (name in tanks) or "t,y\n")
        with file.open("a") as out:
            out.writelines(",".join(map(str, row)) + "\n" for row in sent)
        settings = ("-c", config, "--stream", "tank") if name in tanks else ("--time", "t", "--value", "y")
        events += _compare(consumer, folder, name, *settings)
    assert "damaged" not in (folder / "daemon.log").read_text()
    return len(rows), sum(each["duplicate"] for each in counts), events


def _compare(consumer, folder, name, *settings):
    """A stream has published what an unbroken replay of its readings gives. Gives its thresholds' events."""
    file = folder / f"{name}.events"
    replayed = replay(folder / f"{name}.csv", *settings, "--events", file)
    live = without_repeats(consumer.heard[f"streamsde/{name}/prediction"])
    for ours, theirs in zip(live, replayed, strict=True):
        assert ours == theirs | {"stream": name}, (ours, theirs)
    heard = consumer.messages(f"streamsde/{name}/event")
    events = [each for each in map(json.loads, file.read_text().splitlines()) if each["kind"] == "threshold"]
    for event in events:
        assert event | {"stream": name} in heard, event
    return len(events)


def _kept(counts):
    return counts["received"] - counts["duplicate"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200, help="on each protocol version")
    parser.add_argument("--model", default=DEFAULT_KIND)
    parser.add_argument("--power-cut", action="store_true", help="also discard all that was not synced")
    parser.add_argument("--protocol", action="append", choices=("5", "3.1.1"))
    arguments = parser.parse_args()
    for version in arguments.protocol or ("5", "3.1.1"):
        with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch)) as running:
            sizes = prove(running, Path(scratch), version, arguments.kills, arguments.model, arguments.power_cut)
        print(
            "MQTT {}: {} kills, {} steps, {} redeliveries, {} events; all checks hold".format(
                version, arguments.kills, *sizes
            )
        )
