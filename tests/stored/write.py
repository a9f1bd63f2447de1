"""Writes the fixtures of the present storage format: `PYTHONPATH=tests python -m stored.write`.

Run it once, when a format is released. The archives of earlier formats stay as they are, and must always open.
"""

import asyncio
import json
import math
import shutil
import tempfile
from importlib.metadata import entry_points
from pathlib import Path

from support.bench import T0, Bench

from streamsde.store.database import VERSION
from streamsde.store.model_file import save_model

BUILT_IN = sorted(e.name for e in entry_points(group="streamsde.models") if e.value.startswith("streamsde."))
STREAM = """
[streams.{kind}]
topic = "rig"
value = "y"
time = "t"
inputs.u = {{topic = "pump", value = "u", time = "t", wait = "1s"}}
model.kind = "{kind}"
"""
OTHERS = """
[broker]
commands = true

[discovery]
topics = ["lab/#"]

[streams.door]
topic = "door/+"
on_change = true
model.kind = "level"

[streams.logger]
topic = "logger"
value = "y"
time = "up"
uptime = "s"
model.kind = "level"
"""
SMALL = {"rbsmc": "model.particles = 3\nmodel.hidden = 6\n"}
STORED = 80  # steps


def step(bench, count):
    """One second of every sensor."""
    bench.put("rig", {"t": T0 + count, "y": value(count)})
    bench.put("pump", {"t": T0 + count, "u": count // 10 % 2}, after=0)
    bench.put("logger", {"up": count, "y": value(count)}, after=0)
    if count < 40:
        bench.put("door/1", count % 2, after=0)
    if count == 5:
        bench.put("lab/room", 21.5, after=0)
        bench.put("logger", b"{", after=0)
        bench.put("streamsde/lab_room/command", b"pause", after=0)


def value(count):
    return round(math.sin(count / 7) + 0.05 * math.sin(count**2), 3)


async def write(target, scratch):
    """The state is that after a crash: snapshots, settled chunks and a tail, with every kind of entry."""
    toml = OTHERS + "".join(STREAM.format(kind=kind) + SMALL.get(kind, "") for kind in BUILT_IN)
    bench = Bench(scratch).start(toml)
    for count in range(STORED):
        step(bench, count)
        await bench.settle()
        if count == 60:
            await bench.stop()
            bench.start()
    (target / "state").mkdir(parents=True)
    (target / "streamsde.toml").write_text(toml.lstrip())
    bench.db.execute("VACUUM INTO ?", (str(target / "state" / "streamsde.db"),))
    for kind in BUILT_IN:
        save_model(target / f"{kind}.model", bench.daemon.registry.streams[kind].runner.stream)
    step(bench, STORED)
    after = {name: (await bench.predictions(name))[-1] for name in (*BUILT_IN, "logger")}
    (target / "next.json").write_text(json.dumps(after, indent=1) + "\n")
    bench.crash()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(write(Path(folder, "fixture"), Path(folder)))
        shutil.make_archive(str(Path(__file__).parent / f"format{VERSION}"), "xztar", Path(folder, "fixture"))
