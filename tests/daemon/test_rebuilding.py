"""A stream's working state is rebuilt from its stored past whenever it cannot be resumed."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from support.bench import T0

from streamsde.estimators.contract import Model
from streamsde.store.database import FILE

ANY_MODEL = '[streams.tank]\ntopic = "tank"\nvalue = "v"\ntime = "t"\n'
TANK, LEVEL = (ANY_MODEL + f'model.kind = "{kind}"\n' for kind in ("auto", "level"))
VALUES = (np.sin(np.arange(3000) / 9) + np.random.default_rng(0).normal(0, 0.02, 3000)).tolist()


def feed(bench, start, stop, topic="tank"):
    for t in range(start, stop):
        bench.put(topic, {"t": T0 + t, "v": VALUES[t], "pump": t // 50 % 2})
    bench.turn()


async def learn_and_lose_the_journal(bench, toml=TANK, count=600):
    feed(bench.start(toml), 0, count)
    await bench.settle()
    await bench.stop()
    change(bench, "DELETE FROM chunks")


def change(bench, statement):
    with closing(sqlite3.connect(bench.state / FILE)) as db, db:
        db.execute(statement)


async def assert_knows_the_wave(bench):
    feed(bench, 600, 640)
    found = (await bench.predictions("tank"))[600:]
    assert [(each["seq"], each["status"]) for each in found] == [(seq, "ok") for seq in range(601, 641)]
    assert np.std([each["forecast"][1]["mean"] - VALUES[n + 10] for n, each in enumerate(found, 600)]) < 0.1
    assert await bench.counts("tank") == {"learned": 640}


@pytest.mark.parametrize("kind", ["auto", "gp-drift", "rbsmc"])
async def test_a_new_release_carries_on(bench, monkeypatch, kind):
    await learn_and_lose_the_journal(bench, ANY_MODEL + f'model.kind = "{kind}"')
    monkeypatch.setattr(Model, "revision", lambda _: "another")
    monkeypatch.setattr("streamsde.engine.learner.source_revision", lambda _: "another")
    await assert_knows_the_wave(bench.start())


async def test_an_added_input_keeps_what_was_learned(bench):
    await learn_and_lose_the_journal(bench)
    await assert_knows_the_wave(bench.start(TANK + "inputs.pump = {}"))


async def test_another_model_learns_the_past(bench):
    await learn_and_lose_the_journal(bench, LEVEL)
    await assert_knows_the_wave(bench.start(TANK))


async def test_a_snapshot_whose_working_state_is_damaged_is_rebuilt(bench, caplog):
    await learn_and_lose_the_journal(bench)
    change(bench, "UPDATE snapshots SET data = CAST(substr(data, 1, length(data) - 5000) AS BLOB)")
    await assert_knows_the_wave(bench.start())
    assert "a snapshot is damaged" in caplog.text


async def test_a_rebuild_takes_turns_with_live_streams(bench):
    other = '[streams.other]\ntopic = "other"\nvalue = "v"\ntime = "t"\nmodel.kind = "level"\n'
    await learn_and_lose_the_journal(bench, other + LEVEL, 3000)
    bench.start(other + TANK)
    runner = None
    while not runner:
        bench.turn()
        runner = bench.daemon.registry.streams["tank"].runner
    feed(bench, 0, 1, "other")
    while not bench.heard["streamsde/other/prediction"]:
        bench.turn()
    assert runner.rebuilding
    await bench.settle()
    assert not runner.rebuilding
