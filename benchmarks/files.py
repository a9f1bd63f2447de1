"""Time and memory to read a file, at two sizes. Usage: python benchmarks/files.py [ROWS]"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from streamsde.ingest.files.recording import Recording
from streamsde.ingest.files.selection import Selection

START = 1_700_000_000
BLOCK = 50_000
KINDS = ("CSV, epochs", "CSV, ISO times, newest first", "CSV, day first, decimal commas", "JSON Lines", "Parquet")


def write(path: Path, kind: str, rows: int) -> None:
    random, starts = np.random.default_rng(0), range(START, START + rows, BLOCK)
    blocks = (
        (np.arange(start, min(start + BLOCK, START + rows)), random.normal(20, 5, BLOCK).round(3))
        for start in (reversed(starts) if "newest" in kind else starts)
    )
    if kind == "Parquet":
        import pyarrow as pa
        from pyarrow import parquet

        with parquet.ParquetWriter(path, pa.schema({"time": pa.int64(), "y": pa.float64()})) as writer:
            for times, values in blocks:
                writer.write_table(pa.table({"time": times, "y": values[: len(times)]}))
        return
    with path.open("w") as file:
        file.write("" if kind == "JSON Lines" else "time;y\n")
        for times, values in blocks:
            stamps = (
                times.tolist()
                if kind in (KINDS[0], "JSON Lines")
                else times.astype("datetime64[s]").astype(str).tolist()
            )
            pairs = list(zip(stamps, values.tolist(), strict=False))
            if kind == "JSON Lines":
                file.writelines(f'{{"time": {t}, "y": {y}}}\n' for t, y in pairs)
            elif "day first" in kind:
                file.writelines(f"{t[8:10]}/{t[5:7]}/{t[:4]} {t[11:]};{y}\n".replace(".", ",") for t, y in pairs)
            else:
                file.writelines(f"{t};{y}\n" for t, y in pairs[:: -1 if "newest" in kind else 1])


def read(path: Path, rows: int) -> tuple[float, float]:
    """CPU seconds, and the peak memory in MB, with those of the child process that reads Parquet."""
    began, last = time.process_time(), START - 1.0
    for chunk in Recording(path, Selection()):
        assert (np.diff(chunk.time, prepend=last) == 1).all()
        assert np.isfinite(chunk.values).all()
        last = chunk.time[-1]
    assert last == START + rows - 1
    own, child = resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() - began + child.ru_utime + child.ru_stime, (own.ru_maxrss + child.ru_maxrss) / 1024


def main(rows: int) -> None:
    print(f"| File | µs a row, {rows // 10:,} rows | µs a row, {rows:,} rows | MB, {rows // 10:,} | MB, {rows:,} |")
    print("|---|--:|--:|--:|--:|")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        path = Path(folder, "log")
        for kind in KINDS:
            times, peaks = [], []
            for count in (rows // 10, rows):
                fresh.submit(write, path, kind, count).result()
                seconds, peak = fresh.submit(read, path, count).result()
                times.append(f"{1e6 * seconds / count:.2f}")
                peaks.append(f"{peak:.0f}")
            print(f"| {' | '.join([kind, *times, *peaks])} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000)
