"""Each kind of model through Python and the command line, beside filterpy and River. Needs Linux.

python benchmarks/interfaces.py [python] [memory] [commands] [jobs] [cold]
"""

import gc
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from filterpy.kalman import KalmanFilter
from river.time_series import SNARIMAX
from scipy.signal import lfilter

from streamsde import Forecaster
from streamsde.store.codec import pack

KINDS = ("level", "gp-drift", "rbsmc", "auto")
WARM, ROUND, ROUNDS = 3000, 1000, 15

# A child's peak memory starts at its parent's, so commands are started from a small process.
METER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def record(rows):
    """A noisy resonance on a slow cycle, at 1 Hz."""
    random, times = np.random.default_rng(7), np.arange(float(rows))
    ringing = lfilter([0.1], [1, -1.8, 0.85], random.normal(size=rows))
    return times, 20 + np.sin(times / 150) + ringing + random.normal(0, 0.05, rows)


def filterpy_step():
    linear = KalmanFilter(32, 1)
    linear.H[0, 0] = 1

    def step(_, value):
        linear.predict()
        linear.update(value)

    return step


def river_step():
    model, seen = SNARIMAX(p=8, d=0, q=0), iter(range(2**62))

    def step(_, value):
        model.learn_one(value)
        if next(seen) > 8:
            model.forecast(10)

    return step


def contenders():
    """By their name and the steps that they forecast."""
    plain = {(f"`{kind}`", ahead): Forecaster(kind, horizons=[ahead]) for kind in KINDS for ahead in (1, 10)}
    return plain | {("`auto`, with a threshold", 10): Forecaster(horizons=[10], thresholds={"high": {"above": 25}})}


def python():
    """The contenders take turns, so that all meet the same load. CPU time is the median round's."""
    times, values = record(WARM + 2 * ROUND * ROUNDS)
    ours, batched = contenders(), contenders()
    peers = {1: ("filterpy, a bare linear 32-state step", 1), 10: ("River, SNARIMAX(8)", 10)}
    steps = {peers[1]: filterpy_step(), peers[10]: river_step()} | {key: each.update for key, each in ours.items()}
    cpu, many, latencies = ({key: [] for key in steps} for _ in range(3))
    for number, start in enumerate(range(0, len(times), ROUND)):
        rows = slice(start, start + ROUND)
        readings = list(zip(times[rows].tolist(), values[rows].tolist(), strict=True))
        for key, step in steps.items():
            began = time.process_time()
            if number % 2:
                for reading in readings:
                    step(*reading)
                cpu[key].append(time.process_time() - began)
            else:
                for reading in readings:
                    began = time.perf_counter()
                    step(*reading)
                    latencies[key].append(time.perf_counter() - began)
            if key in batched:
                began = time.process_time()
                batched[key].update_many(times[rows], values[rows])
                many[key].append(time.process_time() - began)
    cost = {key: 1e6 * np.median(rounds) / ROUND for key, rounds in cpu.items()}
    print("| Model | Steps ahead | `update`, µs | Peer / ours | p50 µs | p99 µs | `update_many`, rows/s | State, kB |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for key in sorted(steps, key=lambda key: key[1]):
        p50, p99 = 1e6 * np.percentile(latencies[key][WARM:], [50, 99])
        name, ratio, rate, size = key[0], "", "", ""
        if key in ours:
            ratio = f"{cost[peers[key[1]]] / cost[key]:.2f}"
            rate, size = f"{ROUND / np.median(many[key]):,.0f}", f"{len(pack(ours[key].stream.dump())) / 1e3:.0f}"
        print(f"| {name} | {key[1]} | {cost[key]:.1f} | {ratio} | {p50:.1f} | {p99:.0f} | {rate} | {size} |")


def memory(count=50):
    """All that is allocated for a stream whose past is full, by Python and by NumPy."""
    print("| An `auto` stream | Memory, kB | Snapshot, kB | To open and load, ms | To dump, ms |")
    print("|---|--:|--:|--:|--:|")
    times, values = record(10_300)
    for name, thresholds in {"Alone": {}, "With a threshold": {"high": {"above": 30}}}.items():
        first = Forecaster(thresholds=thresholds)
        first.update_many(times[:10_000], values[:10_000])
        state, began = first.stream.dump(), time.process_time()
        for _ in range(count):
            Forecaster(thresholds=thresholds).stream.load(state)
        loaded = time.process_time()
        for _ in range(count):
            first.stream.dump()
        loading, dumping = 1e3 * (loaded - began) / count, 1e3 * (time.process_time() - loaded) / count
        for _ in range(2):  # the first round also loads kernels
            tracemalloc.start()
            (stream := Forecaster(thresholds=thresholds).stream).load(state)
            for reading in zip(times[10_000:].tolist(), values[10_000:].tolist(), strict=True):
                stream.channels[0].update(*reading, np.zeros(0))
            assert stream.channels[0].status(times[-1]).counts["received"] == len(times)
            gc.collect()
            size = tracemalloc.get_traced_memory()[0]
            tracemalloc.stop()
        print(f"| {name} | {size / 1e3:.0f} | {len(pack(state)) / 1e3:.0f} | {loading:.1f} | {dumping:.1f} |")


def command(*words, **environment):
    """Seconds by the clock, and the peak memory in MB."""
    line = [sys.executable, "-c", METER, sys.executable, *map(str, words)]
    seconds, kilobytes = map(float, subprocess.check_output(line, env=os.environ | environment).split())
    return seconds, kilobytes / 1024


def write_record(folder, rows):
    np.savetxt(
        path := Path(folder, f"{rows}.csv"), np.column_stack(record(rows)), "%.9g", ",", header="t,y", comments=""
    )
    return path


def commands():
    sizes = (1_000, 10_000, 100_000)
    print("| Command |", *(f"{rows:,} rows, s |" for rows in sizes), "Peak MB |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        files, out = [write_record(folder, rows) for rows in sizes], Path(folder, "out")
        lines = {"A script round River": [Path(__file__).parent / "peers/river_replay.py", "FILE", out]} | {
            f"`{verb} --model {kind}`": [
                "-m",
                "streamsde",
                verb,
                "FILE",
                "--model",
                kind,
                "--horizon",
                10,
                "--out",
                out,
            ]
            for verb in ("replay", "fit")
            for kind in KINDS[1:]
        }
        for name, line in lines.items():
            _, *runs = (command(*(file if word == "FILE" else word for word in line)) for file in (files[0], *files))
            print(f"| {name} |", *(f"{seconds:.1f} |" for seconds, _ in runs), f"{runs[-1][1]:.0f} |", flush=True)
    print(f"\n`streamsde --help` takes {min(command('-m', 'streamsde', '--help')[0] for _ in range(5)):.2f} s.")


def jobs():
    print("| `replay` of eight files of 20,000 rows | s |\n|---|--:|")
    with tempfile.TemporaryDirectory() as folder:
        files = [write_record(folder, 20_000 + k) for k in range(8)]
        for count in sorted({1, 2, os.cpu_count()}):
            print(f"| `--jobs {count}` | {command('-m', 'streamsde', 'replay', *files, '--jobs', count)[0]:.1f} |")


def cold():
    print("| Model | A first replay, which compiles, s |\n|---|--:|")
    for kind in KINDS[1:]:
        with tempfile.TemporaryDirectory() as folder:
            line = ("-m", "streamsde", "replay", write_record(folder, 1000), "--model", kind)
            print(f"| `{kind}` | {command(*line, NUMBA_CACHE_DIR=folder)[0]:.0f} |", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (python, memory, commands, jobs, cold)}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()
