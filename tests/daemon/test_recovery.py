"""After a crash, a change of config or damage, a stream goes on as well as what is stored allows."""

import math
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from stored.write import BUILT_IN
from support.bench import T0, Bench, exported

from streamsde.cli import main
from streamsde.store.database import FILE
from streamsde.store.model_file import load_model

TANK = '[streams.tank]\ntopic = "tank"\nvalue = "v"\ntime = "t"\n'
VALUES = (np.sin(np.arange(5000) / 9) + np.random.default_rng(0).normal(0, 0.05, 5000)).tolist()


def feed(bench, start, stop, **how):
    for t in range(start, stop):
        bench.put("tank", {"t": T0 + t, "v": VALUES[t]}, **how)
    bench.turn()


async def unbroken(folder, toml, count):
    other = Bench(folder / "unbroken").start(toml)
    feed(other, 0, count)
    predictions = await other.predictions("tank")
    other.crash()
    return predictions


def spoil(bench, table, which):
    with closing(sqlite3.connect(bench.state / FILE)) as db, db:
        db.execute(f"UPDATE {table} SET data = zeroblob(length(data)) WHERE id IN (SELECT {which} FROM {table})")


@pytest.mark.parametrize("kind", BUILT_IN)
async def test_recovery_is_bit_for_bit(bench, tmp_path, kind):
    toml = TANK + f'model.kind = "{kind}"\nthresholds.high.above = 0.9'
    bench.start(toml)
    for round, start in enumerate(range(0, 360, 40)):
        feed(bench, start, start + 25)
        if round % 2:
            await bench.snapshot()
        bench.link.listening = round % 3 == 0
        feed(bench, start + 25, start + 40)
        await bench.stop() if round == 6 else bench.crash()
        bench.start()
    assert await bench.predictions("tank") == await unbroken(tmp_path, toml, 360)
    assert await bench.counts("tank") == {"learned": 360}


async def test_predictions_that_the_broker_never_took_are_published_after_a_crash_even_if_snapshots_have_passed(bench):
    bench.start(TANK)
    feed(bench, 0, 10)
    await bench.snapshot()
    bench.link.listening = False
    feed(bench, 10, 20)
    await bench.snapshot()
    feed(bench, 20, 30)
    await bench.settle()
    assert not bench.daemon.upkeep.snapshot(bench.daemon.registry.streams.values())
    bench.crash()
    await bench.start().settle()
    assert len(bench.heard["streamsde/tank/prediction"]) == len(await bench.predictions("tank")) == 30


async def test_a_clean_stop_repeats_nothing(bench):
    feed(bench.start(TANK), 0, 50)
    await bench.stop()
    await bench.start().settle()
    assert len(bench.heard["streamsde/tank/prediction"]) == 50
    assert bench.daemon.registry.streams["tank"].snapshots.latest == 50


@pytest.mark.parametrize("clean", [False, True])
async def test_a_redelivery_is_recognised_and_a_first_delivery_with_the_same_flag_is_not_lost(bench, clean):
    bench.start('[streams.tank]\ntopic = "tank"')
    for packet in (1, 2):
        bench.send("tank", 5, packet=packet)
    await bench.stop() if clean else bench.crash()
    bench.start()
    for packet in (1, 2, 3):
        bench.send("tank", 5, packet=packet, resent=True)
    bench.send("tank", 5, packet=1)
    assert await bench.counts("tank") == {"learned": 4, "duplicate": 2}
    assert len(bench.export("tank")) == 4


@pytest.mark.parametrize(("which", "lines"), [("max(id)", 1), ("id", 2)])
async def test_a_damaged_snapshot_falls_back_to_the_one_before_or_the_journal(bench, tmp_path, caplog, which, lines):
    bench.start(TANK)
    for start in (0, 30, 60):
        feed(bench, start, start + 30)
        await bench.snapshot()
    bench.crash()
    spoil(bench, "snapshots", which)
    feed(bench.start(), 90, 100)
    assert await bench.predictions("tank") == await unbroken(tmp_path, TANK, 100)
    assert caplog.text.count("a snapshot is damaged") == lines


async def test_a_damaged_chunk_is_skipped_and_counted(bench, caplog):
    for start in (0, 30, 60):
        feed(bench.start(TANK), start, start + 30)
        await bench.stop()
    spoil(bench, "snapshots", "id")
    spoil(bench, "chunks", "min(id) + 1")
    feed(bench.start(), 90, 91)
    assert (await bench.predictions("tank"))[-1]["seq"] == 91
    assert bench.board.counters["entries_skipped"] == 30
    assert len(bench.export("tank")) == 61


async def test_a_new_model_relearns_the_journal_in_silence(bench, tmp_path):
    feed(bench.start(TANK), 0, 200)
    await bench.stop()
    changed = TANK + 'model.kind = "gp-drift"'
    feed(bench.start(changed), 200, 210)
    predictions = await bench.predictions("tank")
    assert len(bench.heard["streamsde/tank/prediction"]) == 210
    assert predictions[200:] == (await unbroken(tmp_path, changed, 210))[200:]


async def test_new_horizons_and_thresholds_keep_what_was_learned_without_the_journal(bench, tmp_path):
    feed(bench.start(TANK), 0, 200)
    await bench.stop()
    spoil(bench, "chunks", "id")
    feed(bench.start(TANK + "horizons = [3, 30, 90]\nthresholds.high.above = 2"), 200, 201)
    new, old = (await bench.predictions("tank"))[-1], (await unbroken(tmp_path, TANK, 201))[-1]
    assert (new["seq"], new["expected"], len(new["forecast"])) == (201, old["expected"], 3)


async def test_removing_a_stream_withdraws_its_status_and_deletes_nothing(bench, tmp_path):
    feed(bench.start(TANK), 0, 50)
    await bench.settle()
    bench.reload('[streams.other]\ntopic = "other"')
    await bench.stop()
    assert bench.heard["streamsde/tank/status"][-1] == b""
    assert list(bench.board.panels) == ["other"]
    assert len(bench.export("tank")) == 50
    feed(bench.start(TANK), 50, 60)
    assert await bench.predictions("tank") == await unbroken(tmp_path, TANK, 60)


async def test_a_stream_moves_with_its_own_rows(bench, tmp_path):
    feed(bench.start(TANK), 0, 50)
    await bench.stop()
    other = Bench(tmp_path / "other").start('[streams.other]\ntopic = "other"')
    other.db.execute("ATTACH ? AS old", (str(bench.state / FILE),))
    for table in ("streams", "chunks", "snapshots"):
        other.db.execute(f"INSERT INTO {table} SELECT * FROM old.{table} WHERE stream = 'tank'")
    other.crash()
    feed(other.start(TANK), 50, 60)
    assert await other.predictions("tank") == (await unbroken(tmp_path, TANK, 60))[50:]
    other.crash()


async def test_a_history_is_learned_once_and_then_no_longer_needed(bench, tmp_path):
    (tmp_path / "old.csv").write_text("t,v\n" + "".join(f"{t},{VALUES[t]}\n" for t in range(300)))
    feed(bench.start(TANK + 'history = "old.csv"'), 0, 3)
    predictions = await bench.predictions("tank")
    assert (predictions[-1]["seq"], predictions[-1]["status"]) == (3, "ok")
    await bench.stop()
    (tmp_path / "old.csv").unlink()
    feed(bench.start(), 3, 4)
    assert (await bench.predictions("tank"))[-1]["status"] == "ok"


async def test_a_history_that_cannot_be_read_is_a_fault_that_loses_no_reading(bench, tmp_path):
    toml = TANK + 'history = "old.csv"'
    feed(bench.start(toml), 0, 3)
    status = await bench.status("tank")
    assert (status["status"], "old.csv" in status["reason"]) == ("fault", True)
    (tmp_path / "old.csv").write_text("t,v\n1,2\n2,3\n")
    bench.reload(toml)
    assert len(await bench.predictions("tank")) == 3


async def test_commands_pause_resume_and_reset_and_a_recovery_repeats_them(bench):
    bench.start("[broker]\ncommands = true\n" + TANK)
    for start, word, how in [
        (0, b"reset", {"retained": True}), (40, b"reset", {"queued": True}), (80, b"pause", {}),
        (120, b"resume\n", {}), (160, b"explode", {}),
    ]:  # fmt: skip
        feed(bench, start, start + 40)
        bench.send("streamsde/tank/command", word, **how)
        assert ("paused" in (await bench.status("tank"))["reason"]) == (word == b"pause")
    assert not (bench.state / "reset").exists()
    bench.send("streamsde/tank/command", b"reset")
    feed(bench, 200, 203)
    before = await bench.predictions("tank")
    assert [(message["seq"], message["status"]) for message in before[-1:]] == [(163, "warming")]
    (kept,) = (bench.state / "reset").iterdir()
    assert load_model(kept).channels[0].seq == 160
    bench.crash()
    assert await bench.start().predictions("tank") == before
    assert await bench.counts("tank") == {"learned": 163, "late": 40}


async def test_commands_are_off_by_default(bench):
    bench.start(TANK).send("streamsde/tank/command", b"pause")
    feed(bench, 0, 3)
    assert len(await bench.predictions("tank")) == 3


async def test_a_full_disk_stops_acknowledgements_and_resumes_by_itself(bench, tmp_path, caplog):
    feed(bench.start(TANK), 0, 10)
    bench.db.execute("PRAGMA max_page_count = 1")
    feed(bench, 10, 500)
    feed(bench, 500, 600)
    status = await bench.status("tank")
    assert (status["status"], status["counts"]["received"], len(bench.link.acknowledged)) == ("fault", 10, 10)
    assert "disk" in status["reason"]
    assert "disk" in bench.board.problem
    bench.db.execute("PRAGMA max_page_count = 1000000")
    assert await bench.predictions("tank") == await unbroken(tmp_path, TANK, 600)
    assert bench.link.acknowledged == list(range(1, 601))
    assert [record.levelname for record in caplog.records].count("ERROR") == 1


async def test_the_journal_keeps_to_its_size_and_recovery_stays_exact(bench, tmp_path):
    bench.start("[state]\njournal_mb = 0.05\nsnapshot_mb_per_s = 1000\n" + TANK)
    for start in range(0, 5000, 50):
        feed(bench, start, start + 50)
        await bench.settle()
        assert bench.db.execute("SELECT total(length(data)) FROM chunks").fetchone()[0] <= 50_000
        if start % 1500 == 0:
            bench.crash()
            bench.start()
    assert await bench.predictions("tank") == await unbroken(tmp_path, TANK, 5000)
    kept = [float(row["time"]) - T0 for row in bench.export("tank", as_received=True)]
    assert 2000 < len(kept) < 3500
    assert kept == list(range(5000 - len(kept), 5000))


async def test_retention_counts_from_arrival_and_not_from_a_reading_s_time(bench, monkeypatch):
    bench.start(TANK)
    for day in range(0, 50, 10):
        bench.send("tank", {"t": T0 - 400 * 86_400 + day, "v": day})
        for days in (1, 9):
            bench.daemon.journal._epoch -= days * 86_400
            bench.daemon.upkeep._allowed = -math.inf
            await bench.settle()
    await bench.stop()
    assert [row["value"] for row in bench.export("tank", as_received=True)] == ["20.0", "30.0", "40.0"]
    assert await bench.start().counts("tank") == {"learned": 5}


async def test_a_backup_of_a_running_daemon_is_a_state_folder(bench, tmp_path, capsys):
    feed(bench.start(TANK), 0, 50)
    arguments = ["backup", str(tmp_path / "copy" / "state"), "--state", str(bench.state)]
    assert main(arguments) == 0
    assert main(arguments) == 1
    assert "exists already" in capsys.readouterr().err
    assert exported(tmp_path / "copy" / "state", "tank") == bench.export("tank")
    restored = Bench(tmp_path / "copy").start(TANK)
    feed(restored, 50, 60)
    assert (await restored.predictions("tank"))[-1] == (await unbroken(tmp_path, TANK, 60))[-1]
    assert restored.link._client_id != bench.link._client_id
    restored.crash()


async def test_export_names_the_streams_that_it_knows(bench, capsys):
    feed(bench.start(TANK), 0, 1)
    assert main(["export", "tnak", "--state", str(bench.state)]) == 2
    assert "did you mean 'tank'" in capsys.readouterr().err
    assert main(["export", "tank", "--state", str(bench.state)]) == 0
    assert capsys.readouterr().out == f"time,value\n{T0},{VALUES[0]}\n"
