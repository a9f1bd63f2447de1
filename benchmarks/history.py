"""The history's size, questions and imports, beside VictoriaMetrics. Needs Mosquitto, and 2 GB of disk.

    python benchmarks/history.py [year] [live] [tenfold] [import]

`live` is the quick part: how much questions delay predictions.

VictoriaMetrics is `victoria-metrics` on PATH, or $VICTORIA_METRICS. Both servers listen on loopback, and are asked over
HTTP for the minimum, mean and maximum of one stream in about 1,000 intervals. The sensors are simulated freezers: a
cycling compressor and noise, with two decimals, stamped to the millisecond on arrival.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import numpy as np

from streamsde.daemon.mqtt.embedded import free_port
from streamsde.store.database import FILE, transaction
from streamsde.store.entries import Readings
from streamsde.store.history.forecasts import FORECAST_EVERY, as_forecast_rows
from streamsde.store.history.writing import editing
from streamsde.store.journal import Journal, Published
from streamsde.store.migration.folder import open_for_writing

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.broker import Broker, is_listening, wait_for
from support.daemons import COMMAND, presence

DAY, YEAR = 86_400, 365 * 86_400
END = time.time() // DAY * DAY
SPANS = {"1 hour": 3600, "1 day": DAY, "1 week": 7 * DAY, "20 days": 20 * DAY, "3 months": 91 * DAY, "All": None}
ROUNDS = 15


def freezer(seed, seconds=YEAR, interval=60):
    random = np.random.default_rng(seed)
    count = seconds // interval
    times = np.round(END - interval * np.arange(count, 0, -1) + random.uniform(0, 0.05, count), 3)
    phase = np.cumsum(random.normal(interval / 1500, 0.002, count)) % 1
    return times, np.round(-80 + 3 * np.minimum(phase / 0.4, (1 - phase) / 0.6) + random.normal(0, 0.05, count), 2)


def archive(db, name, times, values):
    """As the daemon leaves it, with its share of forecasts at two horizons."""
    with transaction(db), editing(db, name) as editor:
        for part in np.array_split(np.arange(len(times)), len(times) // 500_000 + 1):
            editor.sensor("").add({"time": times[part], "value": values[part], "mark": np.zeros(len(part))})
        made, mean = times[::FORECAST_EVERY], values[::FORECAST_EVERY]
        mean = mean + np.random.default_rng(0).normal(0, 0.05, len(mean))
        forecasts = [
            (made + h, np.full(len(made), h), mean, mean - w, mean + w) for h, w in ((60.0, 0.15), (600.0, 0.6))
        ]
        editor.sensor("").add_forecasts(as_forecast_rows(np.hstack(forecasts).T.ravel()))


def journal(db, name, times, values):
    """The last 30 days as single messages in chunks of ten minutes, as the daemon keeps them."""
    store, recent = Journal(db), times > END - 30 * DAY
    log, store.chunk_weight = store.log(name), 10
    for reading in zip(times[recent].tolist(), values[recent].tolist(), strict=True):
        log.append(Readings(reading[0], "", [reading]))
    log.confirm(Published(log.appended, {"": log.appended}))
    store.commit()
    store.settle([log])
    store.trim()
    with transaction(db), editing(db, name) as editor:
        editor.catalog.archived = log.settled - 180  # the most that waits to be archived


def fill(folder, streams, seconds=YEAR, interval=60, distinct=None):
    """Streams beyond the `distinct` ones are copies of the first."""
    (folder / "state").mkdir(parents=True)
    with closing(open_for_writing(folder / "state")) as db:
        db.execute("PRAGMA synchronous = OFF")
        for number in range(distinct or streams):
            archive(db, f"s{number}", *freezer(number, seconds, interval))
        for number in range(distinct or streams, streams):
            for table in ("history_streams", "history_blocks"):
                columns = ", ".join(name for _, name, *_ in db.execute(f"PRAGMA table_info({table})").fetchall()[1:])
                db.execute(f"INSERT INTO {table} SELECT ?, {columns} FROM {table} WHERE stream = 's0'", (f"s{number}",))
    return folder


@contextmanager
def running(*command, port):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: is_listening(port), 300)
            yield Server(port)
        finally:
            process.terminate()


class Server:
    def __init__(self, port):
        self.port = port

    def get(self, path, data=None, **query):
        with urlopen(f"http://127.0.0.1:{self.port}{path}?{urlencode(query)}", data) as answer:
            return answer.read()


@contextmanager
def daemon(folder, streams):
    """The daemon on a filled folder, and a client of its broker."""
    broker, port = Broker(folder, "allow_anonymous true\nset_tcp_nodelay true"), free_port()
    (folder / "lab.toml").write_text(
        f'broker.url = "{broker.url}"\nweb.listen = "{port}"\nstate.history_mb = 9000\ndefaults.model.kind = "level"\n'
        "state.commit_wait = 0\n" + "".join(f'streams.s{number}.topic = "lab/{number}"\n' for number in range(streams))
    )
    with broker:
        client = broker.client("streamsde/_daemon/+", "streamsde/+/prediction")
        with running(*COMMAND, "run", "-c", folder / "lab.toml", port=port) as server:
            wait_for(lambda: presence(client)[-1:] == ["online"], 300)
            for number in range(streams):
                client.publish(f"lab/{number}", -80.0)
            wait_for(lambda: all(client.heard[f"streamsde/s{number}/prediction"] for number in range(streams)), 600)
            yield server, client


def milliseconds(ask, rounds=ROUNDS):
    """The median. Each round asks for another stream, and the first only warms the server."""
    times = []
    for number in range(rounds + 1):
        began = time.perf_counter()
        ask(number)
        times.append(time.perf_counter() - began)
    return 1000 * np.median(times[1:])


def ours(server, seconds):
    span = {"since": END - seconds, "until": END} if seconds else {}
    return lambda number: server.get("/api/v1/history", stream=f"s{number % 50}", points=1000, **span)


def timings(server):
    figures = {name: milliseconds(ours(server, seconds)) for name, seconds in SPANS.items()}
    return figures | {"Overview": milliseconds(lambda _: server.get("/api/overview"))}


def size(folder):
    return sum(file.stat().st_blocks * 512 for file in folder.rglob("*") if file.is_file())


def victoria_metrics(folder, expected):
    """Its milliseconds for each span, and its bytes. It is checked against our answer for the whole year."""
    program, port = os.environ.get("VICTORIA_METRICS") or shutil.which("victoria-metrics"), free_port()
    flags = f"-storageDataPath={folder}", f"-httpListenAddr=127.0.0.1:{port}", "-retentionPeriod=24"
    with running(program, *flags, port=port) as server:
        for number in range(50):
            times, values = freezer(number)
            for part in np.array_split(np.arange(len(times)), 8):
                stamps = np.rint(times[part] * 1000).astype(int).tolist()
                line = {"metric": {"__name__": f"s{number}"}, "values": values[part].tolist(), "timestamps": stamps}
                server.get("/api/v1/import", json.dumps(line).encode())
        server.get("/internal/force_flush")
        server.get("/internal/force_merge")
        time.sleep(20)

        def theirs(seconds):
            span = {"start": END - seconds, "end": END, "step": max(seconds // 1000, 60), "nocache": 1}
            return lambda number: server.get("/api/v1/query_range", query=f"rollup(s{number % 50})", **span)

        peak = max(float(v) for each in json.loads(theirs(YEAR)(0))["data"]["result"] for _, v in each["values"])
        assert peak == expected, (peak, expected)
        figures = {name: milliseconds(theirs(seconds or YEAR)) for name, seconds in SPANS.items()}
    return figures, size(folder)


def latencies(server, client):
    """Milliseconds from a reading to its prediction: the median and the 99th percentile, without and with questions."""
    asking, done, delays = threading.Event(), threading.Event(), ([], [])

    def ask():
        while asking.wait() and not done.is_set():
            for seconds in SPANS.values():
                ours(server, seconds)(0)

    threading.Thread(target=ask, daemon=True).start()
    heard = client.heard["streamsde/s1/prediction"]
    for turn in range(10):
        (asking.set if turn % 2 else asking.clear)()
        time.sleep(0.3)
        for _ in range(100):
            began, count = time.perf_counter(), len(heard)
            client.publish("lab/1", -80 + np.random.default_rng().normal())
            while len(heard) == count:
                time.sleep(0.0002)
            delays[turn % 2].append(1000 * (time.perf_counter() - began))
            time.sleep(0.01)
    done.set()
    time.sleep(1)
    return [np.percentile(each, (50, 99)) for each in delays]


def table(head, rows):
    print(f"| {' | '.join(head)} |\n|---|{'--:|' * (len(head) - 1)}")
    print("".join(f"| {name} | {' | '.join(cells)} |\n" for name, cells in rows.items()))


def shown(figures):
    return [f"{figures[name]:.0f}" if name in figures else "" for name in (*SPANS, "Overview")]


def year(root):
    folder, count = fill(root / "year", 50), 50 * YEAR // 60
    history = size(folder / "state")
    with closing(open_for_writing(folder / "state")) as db:
        db.execute("PRAGMA synchronous = OFF")
        for number in range(50):
            journal(db, f"s{number}", *freezer(number))
    whole = (folder / "state" / FILE).stat().st_size
    with daemon(folder, 50) as (server, _):
        figures = timings(server)
        peak = max(row["max"] for row in json.loads(ours(server, YEAR)(0)))
    peer, peer_size = victoria_metrics(root / "peer", peak)
    table(("Milliseconds", *SPANS, "Overview"), {"streamsde": shown(figures), "VictoriaMetrics": shown(peer)})
    sizes = {"The history, with summaries and forecasts": history, "The same with 30 days of journal": whole}
    table(
        ("On disk", "Bytes a reading"),
        {k: [f"{v / count:.2f}"] for k, v in (sizes | {"VictoriaMetrics": peer_size}).items()},
    )


def live(root):
    """With `commit_wait = 0`, so that no wait for a shared commit hides a delay."""
    with daemon(fill(root / "live", 2, distinct=1), 2) as (server, client):
        quiet, busy = latencies(server, client)
    rows = {"No questions": quiet, "Questions without pause": busy}
    table(("Reading to prediction, ms", "Median", "99%"), {k: [f"{x:.1f}" for x in v] for k, v in rows.items()})


def tenfold(root):
    cases = {
        "50 streams, a year, each minute": (50, YEAR, 60),
        "500 streams": (500, YEAR, 60),
        "Ten years": (50, 10 * YEAR, 60),
        "Each 6 s": (50, YEAR, 6),
    }
    rows = {}
    for name, (streams, seconds, interval) in cases.items():
        with daemon(fill(root / "tenfold", streams, seconds, interval, distinct=1), streams) as (server, _):
            rows[name] = shown(timings(server))
        shutil.rmtree(root / "tenfold")
    table(("Milliseconds", *SPANS, "Overview"), rows)


def imports(root):
    """Five streams' year, with the whole command timed."""
    folder, count, rows = root / "import", 5 * YEAR // 60, {}
    (folder / "loggers").mkdir(parents=True)
    with (folder / "ha.csv").open("w") as export:
        export.write("entity_id,state,last_changed\n")
        for number in range(5):
            times, values = freezer(number)
            pairs = list(zip(np.rint(times * 1000).astype("datetime64[ms]").astype(str), values.tolist(), strict=True))
            export.writelines(f"sensor.s{number}_temperature,{value},{date}Z\n" for date, value in pairs)
            lines = (f"{date[:10]} {date[11:19]},{value}\n" for date, value in pairs)
            (folder / "loggers" / f"s{number}.csv").write_text("Date Time,Temp (°C)\n" + "".join(lines))
    (folder / "lab.toml").write_text("".join(f'streams.s{n}.topic = "lab/{n}/temp"\n' for n in range(5)))
    for name, source in {"A Home Assistant export": "ha.csv", "A folder of logger files": "loggers"}.items():
        began, before = time.perf_counter(), sum(os.times()[2:4])
        said = subprocess.check_output([*COMMAND, "import", folder / source, "-c", folder / "lab.toml", "--yes"])
        assert f"Stored {count:,} new".encode() in said
        seconds = time.perf_counter() - began, sum(os.times()[2:4]) - before
        rows[name] = [f"{count / each:,.0f}" for each in seconds]
        shutil.rmtree(folder / "state")
    table(("Import", "Readings a second", "For each second of CPU"), rows)


def main():
    parts = {"year": year, "live": live, "tenfold": tenfold, "import": imports}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    for name in parser.parse_args().parts or parts:
        with tempfile.TemporaryDirectory() as root:
            parts[name](Path(root))


if __name__ == "__main__":
    main()
