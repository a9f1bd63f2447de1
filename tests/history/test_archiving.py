"""The daemon fills the history from its journal, and `export` reads it."""

import math
import tarfile
from pathlib import Path

import numpy as np
import pytest
from support.bench import T0

from streamsde.cli import main
from streamsde.store.history import History, Mark

TANK = '[streams.tank]\ntopic = "tank"\neach = "@"\nvalue = "v"\ntime = "t"\nmodel.kind = "level"\n'
RIG = '[streams.rig]\ntopic = "rig"\neach = "@"\ntime = "t"\noutputs.a.value = "a"\noutputs.b.value = "b"\n'
NOISE = np.random.default_rng(0).normal(size=30_000).round(2)


def send(bench, times, values):
    bench.now = max(bench.now, T0 + float(max(times)))
    bench.send("tank", [{"t": T0 + t, "v": v} for t, v in zip(times, np.array(values).tolist(), strict=True)], after=0)


async def test_every_reading_is_archived_once_across_kills_and_outlives_the_journal(bench):
    bench.start("[state]\njournal_mb = 0.02\nhistory_mb = 9\nsnapshot_mb_per_s = 1000\n" + TANK)
    values = np.where(np.arange(6000) % 700 == 350, 50.0, NOISE[:6000])
    history, random = History(bench.state), np.random.default_rng(1)
    for start in range(0, 6000, 100):
        send(bench, range(start, start + 100), values[start : start + 100])
        if random.random() < 0.8:
            await bench.settle()
        if random.random() < 0.25:
            bench.crash()
            bench.start()
        with history.open("tank") as series:
            assert series.readings()["value"].tolist() == values[: start + 100].tolist()
    predictions = await bench.predictions("tank")
    await bench.stop()
    assert len(list(history.journal("tank", print))) < 30
    with history.open("tank") as series:
        rows, forecasts = series.readings(), series.forecasts()
    outliers = [each["time"] for each in predictions if each["outlier"]]
    assert rows["time"][rows["mark"] == Mark.OUTLIER].tolist() == outliers
    assert len(outliers) >= 9
    made = sorted((f["time"], f["mean"]) for each in predictions if each["seq"] % 17 == 0 for f in each["forecast"])
    assert np.column_stack([forecasts["time"], forecasts["mean"]]) == pytest.approx(np.array(made), rel=0, abs=0.01)


async def test_the_history_keeps_to_its_size_and_keeps_the_peak(bench, export):
    bench.start("[state]\njournal_mb = 0.05\nhistory_mb = 0.03\nsnapshot_mb_per_s = 1000\n" + TANK)
    values = np.where(np.arange(30_000) == 500, 60.0, NOISE)
    for start in range(0, 30_000, 1000):
        send(bench, range(start, start + 1000), values[start : start + 1000])
        await bench.settle()
    assert bench.db.execute("SELECT total(length(data)) FROM history_blocks").fetchone()[0] < 31_000
    assert 4000 < len(export("tank")) < 20_000
    minutes = np.array(export("tank", "--every", "1m")[1:], float)
    assert minutes[:, 3].tolist() == values.reshape(-1, 60).max(axis=1).tolist()


async def test_readings_are_archived_though_the_model_cannot_start(bench):
    bench.start(TANK.replace('model.kind = "level"', 'model.from = "gone.model"'))
    send(bench, range(9000), NOISE[:9000])
    await bench.settle()
    assert bench.db.execute("SELECT max(last) FROM history_blocks WHERE tier = 0").fetchone()[0] == T0 + 8999


async def test_an_export_is_in_order_of_time_and_its_summaries_leave_out_what_is_unusable(bench, export):
    bench.start(TANK + "range = [-200, 99]")
    send(bench, range(60, 120), NOISE[:60])
    send(bench, range(120, 126), [0.5, -127, 0.5, 100, None, 0.5])
    send(bench, range(60), NOISE[60:120])
    send(bench, range(50, 70), [*NOISE[110:120], *NOISE[:10]])
    await bench.stop()
    assert [float(row[0]) - T0 for row in export("tank")[1:]] == list(range(126))
    span = "--since", "2025-12-29T10:20:30+01:00", "--until", "2025-12-29 09:23", "--timezone", "UTC"
    head, *rows = export("tank", "--every", "1m", *span)
    assert head == ["time", "min", "mean", "max", "count"]
    parts = NOISE[90:120], NOISE[:60], np.full(3, 0.5)
    expected = [[T0 + 60 * n, part.min(), part.mean(), part.max(), len(part)] for n, part in enumerate(parts)]
    assert np.array(rows, float) == pytest.approx(np.array(expected), rel=1e-12)


async def test_days_follow_the_zone_and_dates_suit_a_spreadsheet(bench, export, capsys):
    bench.start(TANK)
    start = 1_774_652_400 - T0  # midnight in Berlin, the day before its clocks go forward
    send(bench, start + 600 * np.arange(6 * 71), np.full(6 * 71, -1.5))
    days = export("tank", "--every", "1d", "--timezone", "Europe/Berlin", "--dates", "iso")[1:]
    assert [(row[0][5:], row[4]) for row in days] == [
        ("03-28T00:00:00+01:00", "144"), ("03-29T00:00:00+01:00", "138"), ("03-30T00:00:00+02:00", "144"),
    ]  # fmt: skip
    hours = export("tank", "--every", "1h", "--timezone", "Asia/Kolkata", "--dates", "spreadsheet")
    assert [(row[0], row[4]) for row in hours[:3]] == [
        ("time (Asia/Kolkata)", "count"), ("2026-03-28 04:00:00", "3"), ("2026-03-28 05:00:00", "6"),
    ]  # fmt: skip
    main(
        ["export", "tank", "--state", str(bench.state), "--dates", "spreadsheet", "--decimal", ",", "--timezone", "UTC"]
    )
    assert capsys.readouterr().out.splitlines()[:2] == ["time (UTC);value", "2026-03-27 23:00:00;-1,5"]


async def test_several_sensors_share_rows_and_their_summaries_name_them(bench, export):
    bench.start(RIG + 'model.kind = "level"\ninputs.u = {}')
    bench.send("rig", [{"t": T0 + t, "a": t, "u": 7} | ({"b": -t} if t else {}) for t in range(2)])
    assert [row[1:] for row in export("rig")] == [["a", "b", "u"], ["0.0", "", "7.0"], ["1.0", "-1.0", "7.0"]]
    assert [row[4:] for row in export("rig", "--every", "1h")] == [["count", "output"], ["2", "a"], ["1", "b"]]
    assert export("rig/b")[0] == ["time", "value", "u"]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--since", "yesterday-ish"], "is not a time"),
        (["--since", "1h", "--until", "2h"], "span is empty"),
        (["--every", "0"], "out of range"),
        (["--as-received", "--since", "1d"], "whole journal"),
    ],
)
def test_a_wrong_span_is_refused_with_the_cause(tmp_path, capsys, flags, complaint):
    assert main(["export", "tank", "--state", str(tmp_path), *flags]) == 2
    assert complaint in capsys.readouterr().err


async def test_a_released_folder_is_read_before_its_first_start_and_archived_after(bench, export, monkeypatch):
    with tarfile.open(Path(__file__).parents[1] / "stored" / "format1.tar.xz") as archive:
        archive.extractall(bench.folder, filter="data")
    before = export("level")
    assert len(before) == 81
    monkeypatch.setattr("streamsde.daemon.streams.archiver._AGE", -math.inf)
    bench.start(TANK)
    for _ in range(9):
        await bench.settle()
    bench.db.execute("DELETE FROM chunks")
    assert export("level") == before
