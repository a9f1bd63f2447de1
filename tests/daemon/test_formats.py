"""What any release has stored opens in this one, and what a later one has stored is left alone."""

import json
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from msgspec import structs
from stored import days
from stored.write import STORED, step, value
from support.bench import T0
from support.daemons import InThread, write_config

from streamsde import Forecaster
from streamsde.cli import main
from streamsde.errors import StreamsdeError
from streamsde.store.database import FILE, VERSION
from streamsde.store.migration.folder import open_for_writing
from streamsde.store.model_file import load_model

RELEASED = [1, 2]


def unpacked(name, folder):
    with tarfile.open(Path(__file__).parents[1] / "stored" / f"{name}.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    return folder


@pytest.fixture(params=RELEASED)
def stored(request, tmp_path):
    return unpacked(f"format{request.param}", tmp_path / "stored")


@pytest.fixture(params=RELEASED)
def stored_days(request, tmp_path):
    return unpacked(f"format{request.param}-days", tmp_path / "stored")


def assert_carries_on(now, then):
    """A posterior is carried over exactly. `auto` is rebuilt, and the tests of days check its errors."""
    assert (now["seq"], now["time"], now["status"]) == (then["seq"], then["time"], "ok")
    if then["stream"] in ("gp-drift", "level", "rbsmc"):
        assert now["expected"] == pytest.approx(then["expected"], abs=0.02 * then["expected_sd"])


async def test_a_state_folder_carries_on_from_its_snapshots(bench, stored, caplog):
    shutil.copytree(stored / "state", bench.state)
    bench.now = T0 + STORED
    bench.start((stored / "streamsde.toml").read_text())
    step(bench, STORED)
    for name, then in json.loads((stored / "next.json").read_text()).items():
        assert_carries_on((await bench.predictions(name))[-1], then)
        assert [float(row["value"]) for row in bench.export(name)] == [value(count) for count in range(STORED + 1)]
    assert await bench.counts("logger") == {"learned": STORED + 1, "malformed": 1}
    assert "paused" in (await bench.status("lab_room"))["reason"]
    assert (await bench.predictions("door_1"))[-1]["value"] == 1
    assert not [line for line in caplog.messages if "snapshot" in line and not line.startswith("lab_room")]


@pytest.mark.parametrize("kind", ["auto", "gp-drift", "level", "rbsmc"])
def test_a_model_file_carries_on(stored, kind):
    now = load_model(stored / f"{kind}.model").channels[0].update(T0 + STORED, value(STORED), np.zeros(1))
    assert_carries_on(structs.asdict(now), json.loads((stored / "next.json").read_text())[kind])


def assert_as_good_as_before(folder, *said):
    before = json.loads((folder / "errors.json").read_text())
    assert np.all(np.array(days.errors(*said)) < 1.05 * np.array(before))


async def test_a_stream_of_days_forecasts_as_well_as_it_did(bench, stored_days):
    shutil.copytree(stored_days / "state", bench.state)
    bench.now = T0 + days.INTERVAL * days.STORED
    await days.send(bench.start(days.CONFIG + 'model.kind = "auto"'), days.STORED, days.STORED + 3 * days.DAY)
    found = await bench.predictions("room")
    assert (found[0]["seq"], found[0]["status"]) == (days.STORED + 1, "ok")
    means = ([each["forecast"][place]["mean"] for each in found] for place in range(2))
    assert_as_good_as_before(stored_days, [each["expected"] for each in found], *means)


def test_a_model_of_days_forecasts_as_well_as_it_did(stored_days):
    times, values = days.room()
    found = Forecaster.load(stored_days / "room.model").update_many(times[days.STORED :], values[days.STORED :])
    assert (found.seq[0], found.status[0]) == (days.STORED + 1, "ok")
    assert_as_good_as_before(stored_days, found.expected, *(each.mean for each in found.forecast))


@pytest.mark.parametrize("stored", [version for version in RELEASED if version < VERSION], indirect=True)
def test_a_kill_during_the_migration_leaves_the_folder_as_it_was(stored):
    def content():
        with closing(sqlite3.connect(stored / "state" / FILE)) as db:
            return [db.execute(query).fetchall() for query in ("PRAGMA user_version", "SELECT * FROM snapshots")]

    before = content()
    dying = (
        "import os, pathlib, sys; from streamsde.store.migration import folder\n"
        "count, pack = iter(range(3)), folder.pack_snapshot\n"
        "folder.pack_snapshot = lambda new: os._exit(9) if next(count) == 2 else pack(new)\n"
        "folder.open_for_writing(pathlib.Path(sys.argv[1]))"
    )
    assert subprocess.run([sys.executable, "-c", dying, stored / "state"], check=False).returncode == 9
    assert content() == before
    open_for_writing(stored / "state").close()
    assert content()[0] == [(VERSION,)]


def test_a_newer_state_folder_is_refused_and_left_untouched(broker, stored, tmp_path, capsys):
    state = shutil.copytree(stored / "state", tmp_path / "state")
    with closing(sqlite3.connect(state / FILE)) as db:
        db.executescript(f"PRAGMA user_version = {VERSION + 1}; PRAGMA journal_mode = WAL")
    before = {path: path.read_bytes() for path in state.iterdir()}
    config = write_config(tmp_path, broker.url, '[streams.tank]\ntopic = "tank"')
    with pytest.raises(StreamsdeError, match="newer streamsde"), InThread(config):
        pass
    assert main(["export", "level", "-c", str(config)]) == 1
    assert "newer streamsde" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in state.iterdir()} == before
