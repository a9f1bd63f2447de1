"""`streamsde replay` and `fit`, as they are typed."""

import io
import json
import math
from pathlib import Path

import msgspec
import numpy as np
import pytest

from streamsde import Forecaster

CONFIG = """
[streams.tank]
topic = "lab/tank"
value = "y"
horizons = [0.5]
model.kind = "level"
inputs.u.topic = "lab/pump"

[streams.pair]
topic = "lab/pair"
model.kind = "level"
outputs.z.value = "z"
outputs.y.value = "y"
"""


def messages(path="out.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_replay_gives_the_numbers_of_the_forecaster(streamsde, write_log):
    t, u, y, _ = write_log(rows=2500)
    streamsde("replay log.csv --value y --input u --horizon 1s --model gp-drift --out out.jsonl")
    forecaster = Forecaster(model="gp-drift", horizons=[1], name="y")
    predictions = [forecaster.update(time, value, {"u": level}) for time, level, value in zip(t, u, y, strict=True)]
    assert messages() == json.loads(msgspec.json.encode(predictions))


@pytest.mark.parametrize("kept", [3, 150, 2100])
def test_later_rows_change_no_earlier_prediction(streamsde, write_log, kept):
    outputs = []
    write_log("first.csv", 2500)
    for seed in (1, 2):
        write_log("rest.csv", 2500 - 300 * (seed - 1), seed)
        first, rest = (Path(name).read_text().splitlines(True) for name in ("first.csv", "rest.csv"))
        Path("log.csv").write_text("".join(first[: kept + 1] + rest[kept + seed :]))
        streamsde("replay log.csv --value y --input u --model gp-drift --out out.jsonl")
        outputs.append(messages())
    assert outputs[0][:kept] == outputs[1][:kept]
    assert outputs[0][kept] != outputs[1][kept]


def test_the_scorecard_agrees_with_the_messages(streamsde, write_log):
    write_log(rows=4500)
    printed = streamsde("replay log.csv --value y --model level --horizon 0.7 --out out.jsonl --json")
    (scores,) = json.loads(printed.out)["streams"]
    rows = messages()
    warm = [n for n, row in enumerate(rows) if row["status"] != "warming"]
    steps = [(n - 1, n, *(rows[n][f"expected{end}"] for end in ("", "_lo", "_hi"))) for n in warm]
    ahead = [(n, n + 7, *(rows[n]["forecast"][0][key] for key in ("mean", "lo", "hi"))) for n in warm[:-7]]
    values = np.array([row["value"] for row in rows])
    for found, pairs in ((scores["expected"], steps), (scores["forecasts"][0], ahead)):
        issued, due, mean, lo, hi = map(np.array, zip(*pairs, strict=True))
        truth = values[due]
        rmse, naive = (math.sqrt(np.mean((truth - guess) ** 2)) for guess in (mean, values[issued]))
        assert found["scored"] == len(pairs)
        assert [found[key] for key in ("rmse", "mae", "skill", "coverage")] == pytest.approx(
            [rmse, np.mean(abs(truth - mean)), 1 - rmse / naive, np.mean((lo <= truth) & (truth <= hi))]
        )


def test_a_forecast_that_falls_into_a_gap_is_not_scored(streamsde):
    Path("log.csv").write_text("t,y\n" + "".join(f"{t},{t % 3}\n" for t in [*range(10), *range(100, 110)]))
    (scores,) = json.loads(streamsde("replay log.csv --model level --horizon 4 --json").out)["streams"]
    assert scores["forecasts"][0]["scored"] == 6 + 6


def test_every_row_is_accounted_for(streamsde):
    Path("log.csv").write_text("t,y\n0,1\n1,2\n1,2\n2,\n3,oops\n0.5,4\n?,5\n4,3\n5,2\n6,1\n")
    printed = streamsde("replay log.csv --model level").out
    assert "10 received, 5 learned, 1 missing, 1 duplicate, 1 late, 1 bad time, 1 malformed" in printed
    for place in ("line 6: 'oops'", "line 7: '4'", "line 8: '?'"):
        assert place in printed


def test_an_export_brings_its_inputs_and_leaves_out_what_the_daemon_ignored(streamsde):
    rows = ["1,1,nan,", "2,2,1,", "9,7,1,bad_time", "3,nan,1,", "8,9,1,late", "4,3,0,"]
    Path("log.csv").write_text("time,value,u,ignored\n" + "".join(f"170000000{row}\n" for row in rows))
    result = json.loads(streamsde("replay log.csv --model level --out out.jsonl --json").out)
    assert result["columns"]["input"] == ["u"]
    assert [message["time"] - 1.7e9 for message in messages()] == [1, 2, 4]
    counts = result["streams"][0]["counts"]
    assert (counts["bad_time"], counts["late"], counts["missing"]) == (1, 1, 1)


def test_a_config_names_the_columns(streamsde, write_log):
    _, _, y, z = write_log()
    Path("lab.toml").write_text(CONFIG)
    assert "input  u" in streamsde("replay log.csv -c lab.toml --stream tank --out out.jsonl").out
    assert [(m["stream"], m["value"], m["forecast"][0]["horizon"]) for m in messages()] == [("tank", v, 0.5) for v in y]
    streamsde("replay log.csv -c lab.toml --stream pair --out out.jsonl")
    assert [m["value"] for m in messages() if m["stream"] == "pair/z"] == z.tolist()
    assert "tank, pair" in streamsde("replay log.csv -c lab.toml", 2).err


def test_a_fitted_model_names_the_columns_and_is_warm(streamsde, write_log):
    write_log()
    assert "Wrote" in streamsde("fit log.csv --value y --input u --model level --out y.model --report fit.html").out
    printed = streamsde("replay log.csv --from y.model --frozen --out out.jsonl --report replay.html").out
    assert "value  y\ninput  u\nmodel  level" in printed
    assert {message["status"] for message in messages()} <= {"ok", "degraded"}
    assert all("log.csv" in Path(page).read_text() for page in ("fit.html", "replay.html"))


def test_standard_input_and_output(streamsde, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"t,y\n2,7\n1,6\n0,5\n")))
    printed = streamsde("replay - --model level --out -")
    assert [json.loads(line)["value"] for line in printed.out.splitlines()] == [5, 6, 7]
    assert "newest first" in printed.err


@pytest.mark.parametrize(
    "line",
    [
        "replay log.txt --out log.txt",
        "replay log.txt --out link",
        "replay log.txt --report ./log.txt",
        "replay log.txt --out other.csv",
        "replay log.txt --out same --report same",
        "fit log.txt --from y.model --out y.model",
    ],
)
def test_no_output_overwrites_an_input(streamsde, write_log, line):
    write_log("log.txt")
    write_log("other.csv")
    Path("link").hardlink_to("log.txt")
    streamsde("fit log.txt --value y --model level --out y.model")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    streamsde(f"{line} --value y", 2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_failed_replay_leaves_the_old_output(streamsde):
    Path("log.csv").write_text("t,y\n0,unavailable\n1,unavailable\n")
    Path("out.jsonl").write_text("old")
    assert "no usable reading" in streamsde("replay log.csv --model level --out out.jsonl", 1).err
    assert {path.name: path.read_text()[:3] for path in Path().iterdir()} == {"log.csv": "t,y", "out.jsonl": "old"}


def test_many_records_on_all_cores_equal_the_serial_ones(streamsde, write_log):
    for seed, folder in enumerate("ab"):
        Path(folder).mkdir()
        write_log(f"{folder}/log.csv", seed=seed)
    line = "replay a/log.csv gone.csv b/log.csv --value y --value z --model level --out"
    serial, parallel = (streamsde(f"{line} by{jobs} --jobs {jobs}", 1) for jobs in (1, 2))
    assert serial == parallel
    assert "cannot read gone.csv" in serial.err
    files = [{path.name: path.read_bytes() for path in Path(folder).iterdir()} for folder in ("by1", "by2")]
    assert sorted(files[0]) == ["a.log.y.jsonl", "a.log.z.jsonl", "b.log.y.jsonl", "b.log.z.jsonl"]
    assert files[0] == files[1]
    assert "names a folder" in streamsde(f"{line} one.jsonl", 2).err
