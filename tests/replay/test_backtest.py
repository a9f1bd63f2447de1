import json

import numpy as np
import pytest
from support.alarms import forecaster
from support.cabinets import DAY, MONDAY, Cabinet

CONFIG = '[streams.s]\ntopic = "s"\nunit = "°C"\nthresholds.warm.above = -70\nmodel.kind = "level"\n'


@pytest.fixture
def record(tmp_path):
    """A freezer with doors, an outage of its logger, and a failure."""
    table = np.delete(np.column_stack(Cabinet(interval=120).record(5, 4.3, dies=4.1)), slice(2000, 2100), axis=0)
    np.savetxt(tmp_path / "log.csv", table, "%.17g", ",", header="t,value", comments="")
    (tmp_path / "lab.toml").write_text(CONFIG, "utf-8")
    return table.T


def test_replay_writes_the_events_that_python_gives(streamsde, record, tmp_path):
    streamsde("replay log.csv -c lab.toml --events events.jsonl")
    written = (tmp_path / "events.jsonl").read_text("utf-8")
    stream = forecaster(unit="°C", thresholds={"warm": {"above": -70}})
    stream.update_many(*record)
    expected = [(event.kind, event.state, event.time, event.reason) for event in stream.events()]
    events = map(json.loads, written.splitlines())
    assert [(event["kind"], event["state"], event["time"], event["reason"]) for event in events] == expected
    assert {"threshold", "sensor"} <= {kind for kind, *_ in expected}
    assert streamsde("replay log.csv -c lab.toml --events -").out == written


def test_the_pages_stand_beside_those_of_a_plain_limit(streamsde, record):
    (test,) = json.loads(streamsde("replay log.csv -c lab.toml --json").out)["alarms"]
    (threshold,), (times, values) = test["thresholds"], record
    crossings = times[1:][np.diff((values > -70).astype(int)) == 1]
    assert dict(threshold["plain_counts"])[0] == len(crossings) > 3
    failure = threshold["pages"][-1]
    assert MONDAY + 4.1 * DAY < failure["time"] < crossings[-1]
    assert failure["plain_time"] == crossings[-1] + 16 * 60
    assert test["sensor_alarms"] == 1
    text = streamsde("replay log.csv -c lab.toml").out
    assert f"A plain limit gives {len(crossings)} at once" in text
    assert f"{failure['when']}  {(failure['plain_time'] - failure['time']) / 60:.0f} min later" in text


def test_events_never_overwrite_an_input_or_share_a_pipe(streamsde, record):
    assert "is an input" in streamsde("replay log.csv --events log.csv", exit_code=2).err
    assert "only one of" in streamsde("replay log.csv --events - --out -", exit_code=2).err
