"""What any release has stored opens in this one, and what a later one has stored is left alone."""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from stored.write import STORED, step, value
from support.bench import T0
from support.daemons import InThread, write_config

from streamsde.cli import main
from streamsde.errors import StreamsdeError
from streamsde.store.database import FILE, VERSION
from streamsde.store.model_file import load_model


@pytest.fixture(params=[1])
def stored(request, tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "stored" / f"format{request.param}.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path / "stored")
    return tmp_path / "stored"


async def test_a_state_folder_carries_on_from_its_snapshots(bench, stored, caplog):
    shutil.copytree(stored / "state", bench.state)
    bench.now = T0 + STORED
    bench.start((stored / "streamsde.toml").read_text())
    step(bench, STORED)
    for name, then in json.loads((stored / "next.json").read_text()).items():
        now = (await bench.predictions(name))[-1]
        assert (now["seq"], now["time"]) == (then["seq"], then["time"])
        assert now["expected"] == pytest.approx(then["expected"], abs=then["expected_sd"])
        assert [float(row["value"]) for row in bench.export(name)] == [value(count) for count in range(STORED + 1)]
    assert "paused" in (await bench.status("lab_room"))["reason"]
    assert (await bench.predictions("door_1"))[-1]["value"] == 1
    assert not [line for line in caplog.messages if "snapshot" in line and not line.startswith("lab_room")]


def test_a_model_file_carries_on(stored):
    then = json.loads((stored / "next.json").read_text())
    files = list(stored.glob("*.model"))
    assert len(files) >= 3
    for path in files:
        now = load_model(path).channels[0].update(T0 + STORED, value(STORED), np.zeros(1))
        assert now.expected == pytest.approx(then[path.stem]["expected"], abs=then[path.stem]["expected_sd"])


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
