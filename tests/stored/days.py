"""A room with a daily cycle, stored after twelve days: `PYTHONPATH=tests python -m stored.days`.

Like `write.py`, it is run once, by the release whose format it stores. Beside the state, the archive holds the errors
with which that release went on to forecast the next three days. The journal keeps only its last hours.
"""

import asyncio
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
from support.bench import T0, Bench

from streamsde import Forecaster
from streamsde.store.database import VERSION

CONFIG = """\
[state]
journal_mb = 0.05
snapshot_mb_per_s = 1000

[streams.room]
topic = "room"
value = "y"
time = "t"
horizons = ["20m", "6h"]
"""
INTERVAL, DAY = 120, 720  # seconds, and readings
STORED, LEADS = 12 * DAY, (10, 180)


def room():
    """Sun, a heater on a timer, weather that wanders, and noise."""
    seconds, random = INTERVAL * np.arange(STORED + 3 * DAY), np.random.RandomState(0)
    heating = np.convolve(seconds % 86_400 < 30_000, 0.1 * 0.95 ** np.arange(200))[: len(seconds)]
    weather = np.convolve(random.standard_normal(len(seconds)), 0.02 * 0.995 ** np.arange(1500))[: len(seconds)]
    noise = 0.05 * random.standard_normal(len(seconds))
    return T0 + seconds, np.round(20 + 3 * np.sin(2 * np.pi * seconds / 86_400) + heating + weather + noise, 2)


def errors(expected, *forecasts):
    """The RMSE of the next reading and at each horizon, over the three days."""
    coming = room()[1][STORED:]
    pairs = [(expected, coming), *((means[:-n], coming[n:]) for means, n in zip(forecasts, LEADS, strict=True))]
    return [float(np.sqrt(np.mean((np.array(said) - came) ** 2))) for said, came in pairs]


async def send(bench, start, stop):
    times, values = room()
    for first in range(start, stop, 60):
        bench.now = times.item(first + 59)
        for time, value in zip(times[first : first + 60].tolist(), values[first : first + 60].tolist(), strict=True):
            bench.put("room", {"t": time, "y": value}, after=0)
        await bench.settle()


async def write(target):
    bench = Bench(target).start(CONFIG)
    await send(bench, 0, STORED)
    await bench.stop()
    times, values = room()
    forecaster = Forecaster(horizons=["20m", "6h"], name="room")
    forecaster.update_many(times[:STORED], values[:STORED])
    forecaster.save(target / "room.model")
    found = forecaster.update_many(times[STORED:], values[STORED:])
    (target / "errors.json").write_text(json.dumps(errors(found.expected, *(each.mean for each in found.forecast))))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(write(Path(folder)))
        shutil.make_archive(str(Path(__file__).parent / f"format{VERSION}-days"), "xztar", folder)
