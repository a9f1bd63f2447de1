"""`streamsde import`, and a stream's `history`."""

import math
from contextlib import closing

import numpy as np
import pytest
from support.bench import T0

from streamsde.cli import main
from streamsde.daemon.importing import storing
from streamsde.engine.past import OLDER, RECENT
from streamsde.store import move
from streamsde.store.migration.folder import open_for_writing
from streamsde.store.salvage import salvage
from streamsde.store.shards import DRAFT, WHOLE, all_shards

LEVEL = '[defaults]\nvalue = "v"\ntime = "t"\nmodel.kind = "level"\n'
TANK = LEVEL + '[streams.tank]\ntopic = "tank"\n'
WILD = LEVEL + '[streams.tank]\ntopic = "lab/+/level"\n'
NOISE = np.random.default_rng(0).normal(0, 0.1, size=40_000).round(2)


def write(path, count, level=0.0, end=T0, header="time,value"):
    """A reading a minute, up to the minute before `end`."""
    path.parent.mkdir(exist_ok=True)
    rows = zip(end - 60 * np.arange(count, 0, -1), level + NOISE[:count], strict=True)
    path.write_text(header + "\n" + "".join(f"{time:.1f},{value:.2f}\n" for time, value in rows), encoding="utf-8")
    return path


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("streamsde.daemon.streams.imports._PERIOD", 0.0)

    def run(toml, *arguments, code=0):
        (tmp_path / "c.toml").write_text(toml, encoding="utf-8")
        capsys.readouterr()
        assert main([*map(str, arguments), "-c", str(tmp_path / "c.toml")]) == code
        return "".join(capsys.readouterr())

    return run


def feed(bench, count, level=0.0, topic="tank"):
    for value in level + NOISE[-count:]:
        bench.send(topic, {"t": bench.now + 60, "v": value}, after=60)


def past(bench, name="tank"):
    return bench.daemon.registry.streams[name].runner.channels[""].past.entries()


async def test_a_stream_that_has_never_run_starts_warm_from_a_bounded_past(bench, run, export, tmp_path):
    file = write(tmp_path / "tank.csv", 40_000, 5.0)
    assert "40,000" in run(TANK, "import", file, "--dry-run")
    assert not bench.state.exists()
    assert "Stored 40,000 new" in run(TANK, "import", file)
    feed(bench.start(TANK), 1, 5.0)
    (first,) = await bench.predictions("tank")
    assert (first["seq"], first["status"], first["expected"]) == (1, "ok", pytest.approx(5, abs=0.1))
    assert await bench.counts("tank") == {"learned": 1}
    times, values, _, counts = past(bench)
    assert len(times) <= RECENT + OLDER + 1
    assert (np.diff(times) > 0).all()
    assert (counts.sum(), np.average(values, weights=counts)) == pytest.approx((40_001, 5), rel=0.005)
    assert len(export("tank")) == 1 + 40_001


async def test_an_import_beside_the_daemon_is_learned_once_and_a_recovery_repeats_it(bench, run, export, tmp_path):
    feed(bench.start(TANK), 5)
    file = write(tmp_path / "tank.csv", 504, end=T0 + 300 - 0.4)  # its last four are another record of live ones
    assert "Stored 500 new readings; 4 were there" in run(TANK, "import", file)
    await bench.settle()
    feed(bench, 5)
    before, stored = await bench.predictions("tank"), export("tank")
    assert [each["status"] for each in before] == ["warming"] * 5 + ["ok"] * 5
    position = bench.daemon.journal.logs["tank"].committed
    assert "Stored 0 new" in run(TANK, "import", file)
    bench.crash()
    assert await bench.start().predictions("tank") == before
    assert (export("tank"), bench.daemon.journal.logs["tank"].committed) == (stored, position)
    assert len(past(bench)[0]) == 510


async def test_an_import_that_was_cut_short_is_finished_by_the_next(bench, run, tmp_path, monkeypatch):
    file = write(tmp_path / "tank.csv", 500)
    with monkeypatch.context() as patch:
        patch.setattr(storing, "past_between", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        run(TANK, "import", file, code=130)
    run(TANK, "import", file)
    await bench.start(TANK).settle()
    assert len(past(bench)[0]) == 500


async def test_a_wildcard_s_stream_takes_what_was_imported_under_a_guess_at_its_name(bench, run, export, tmp_path):
    for number in (1, 2):
        write(tmp_path / "logs" / f"Tank {number}.csv", 300, 10.0 * number)
    assert "tank_2 (not heard yet)" in run(WILD, "import", tmp_path / "logs")
    feed(bench.start(WILD), 1, 20.0, "lab/tank-02/level")
    feed(bench, 1, 30.0, "lab/tank-03/level")
    assert (await bench.predictions("tank_tank-02"))[0]["expected"] == pytest.approx(20, abs=0.1)
    assert (await bench.predictions("tank_tank-03"))[0]["expected"] is None
    assert len(export("tank_tank-02")) == 302
    write(tmp_path / "logs" / "Tank 3.csv", 300, 30.0)
    assert "Stored 300 new readings; 600 were" in run(WILD, "import", tmp_path / "logs")
    assert len(export("tank_tank-03")) == 302


def test_the_history_moves_with_its_stream_between_shards(bench, run, export, tmp_path):
    run(TANK, "import", write(tmp_path / "tank.csv", 5000))
    before = export("tank"), export("tank", "--every", "1d")
    (bench.state / DRAFT).mkdir()
    with closing(open_for_writing(bench.state)) as db:
        move.build(bench.state, {WHOLE: db}, {shard: {} for shard in all_shards(3)})
    move.install(bench.state)
    assert (export("tank"), export("tank", "--every", "1d")) == before
    assert "Stored 0 new" in run(TANK, "import", tmp_path / "tank.csv")


async def test_forget_removes_a_history_and_salvage_keeps_one(bench, run, export, tmp_path):
    toml = TANK + '[streams.room]\ntopic = "room"'
    run(toml, "import", write(tmp_path / "tank.csv", 5000), write(tmp_path / "room.csv", 9))
    run(toml, "forget", "room")
    assert "nothing is stored" in run(toml, "export", "room", code=2)
    feed(bench.start(TANK), 9)
    await bench.stop()
    before = export("tank")
    with closing(open_for_writing(bench.state)) as db:
        db.execute("UPDATE streams SET data = x'00'")
    salvage(bench.state)
    feed(bench.start(), 1)
    assert export("tank")[:-1] == before


def test_units_zones_inputs_and_error_codes(run, export, tmp_path):
    toml = TANK + 'unit = "°C"\ntimezone = "Asia/Tokyo"\ninputs.pump = {}\n'
    rows = "2025-01-01 09:00,39.2,", "2025-01-01 09:01,41,1", "2025-01-01 09:02,-196.6,", "2099-01-01 09:00,41,0"
    (tmp_path / "x.csv").write_text("\n".join(["time,Temp (°F),pump", *rows]), encoding="utf-8")
    assert "1 readings from the future" in run(toml, "import", tmp_path / "x.csv", "--stream", "tank")
    assert export("tank")[1:3] == [["1735689600.0", "4.0", "nan"], ["1735689660.0", "5.0", "1.0"]]
    assert export("tank", "--every", "1h")[1][1:] == ["4.0", "4.5", "5.0", "2"]


def test_an_export_imports_as_it_was(run, export, tmp_path):
    (tmp_path / "tank.csv").write_text(f"time,value,ignored\n{T0},1.5,\n{T0 + 1},2.5,paused\n{T0 + 2},3.5,\n")
    run(TANK, "import", tmp_path / "tank.csv")
    assert [row[1] for row in export("tank")] == ["value", "1.5", "3.5"]


def test_what_has_no_stream_is_named_and_can_be_given_one(run, export, tmp_path):
    toml = TANK + '[streams.room]\ntopic = "room"'
    file = write(tmp_path / "x.csv", 9, header="time,probe 7")
    assert "Left out: x.csv: no stream fits" in run(toml, "import", file, code=2)
    assert "did you mean 'room'" in run(toml, "import", file, "--map", "probe 7=rom", code=2)
    assert "no series 'probe 8'" in run(toml, "import", file, "--map", "probe 8=room", code=2)
    assert "not dates" in run(toml, "import", write(tmp_path / "tank.csv", 9, end=999), code=2)
    run(toml, "import", file, "--map", "probe 7=room")
    assert len(export("room")) == 10


async def test_each_stream_of_a_wildcard_learns_only_its_own_history(bench, run, export, tmp_path):
    toml = WILD + 'history = "logs"'
    for level, name in enumerate(("north_west", "south")):
        write(tmp_path / "logs" / f"{name}.csv", 300, 10.0 * level)
    assert "history of tank_south: 300 readings of south.csv" in run(toml, "check")
    bench.start(toml)
    for name in ("south", "west"):
        feed(bench, 1, 10.0, f"lab/{name}/level")
    assert (await bench.predictions("tank_south"))[0]["status"] == "ok"
    assert past(bench, "tank_south")[1] == pytest.approx(np.full(301, 10), abs=0.5)
    assert len(past(bench, "tank_west")[0]) == 1
    assert "tank_west runs without its history" in bench.daemon.notices[0]
    assert len(export("tank_south")) == 302


async def test_one_sensor_s_file_is_not_learned_by_all_who_share_the_key(bench, run, tmp_path):
    write(tmp_path / "old.csv", 300, header="time,v")
    shared = LEVEL + 'history = "old.csv"\n[streams.a]\ntopic = "a"\n[streams.b]\ntopic = "b"\n'
    assert "no series that is clearly that of a" in run(shared, "check", code=2)
    assert "which of the wildcard's streams" in run(WILD + 'history = "old.csv"', "check", code=2)
    feed(bench.start(WILD + 'history = "old.csv"'), 1, topic="lab/north/level")
    await bench.settle()
    assert len(past(bench, "tank_north")[0]) == 1


@pytest.mark.parametrize("end", [T0, 18_000], ids=["dated", "from a logger's start"])
async def test_a_history_that_is_added_later_is_learned(bench, tmp_path, end):
    feed(bench.start(TANK), 3)
    await bench.stop()
    write(tmp_path / "old.csv", 300, end=end)
    await bench.start(TANK + 'history = "old.csv"').settle()
    bench.daemon._imports._due = -math.inf
    await bench.settle()
    feed(bench, 1)
    assert [each["status"] for each in await bench.predictions("tank")] == ["warming"] * 3 + ["ok"]


def test_check_tries_a_history(run, tmp_path):
    (tmp_path / "old.csv").write_text("time,value\n1,x\n2,y\n")
    assert "history:" in run(TANK + 'history = "old.csv"', "check", code=2)
    write(tmp_path / "old.csv", 9)
    assert "within the range" in run(TANK + 'history = "old.csv"\nrange = [5, 6]', "check", code=2)
    assert "history: 9 readings of old.csv" in run(TANK + 'history = "old.csv"', "check")
