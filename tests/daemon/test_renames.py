"""A renamed stream carries on, and a forgotten one leaves nothing."""

import asyncio

import pytest
from support.bench import Bench

from streamsde.cli import main
from streamsde.store.database import locked
from streamsde.store.tables import STREAM_TABLES

LAB = '[discovery]\ntopics = ["lab/#"]\n'


def stream(name, topic="lab/a/level"):
    return f'[streams.{name}]\ntopic = "{topic}"\n'


def feed(bench, start, stop, topic="lab/a/level"):
    for step in range(start, stop):
        bench.put(topic, step * 7 % 11 + 0.5)
    bench.turn()


def stored_streams(bench):
    return {name for table in STREAM_TABLES for (name,) in bench.db.execute(f"SELECT stream FROM {table.name}")}


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    ("before", "old", "after", "new"),
    [
        (stream("tank"), "tank", stream("vat"), "vat"),
        (LAB, "lab_a_level", LAB + stream("vat"), "vat"),
        (stream("tank", "lab/+/level"), "tank_a", stream("vat", "lab/+/level"), "vat_a"),
    ],
)
async def test_a_stream_with_a_new_name_and_the_same_source_carries_on(
    bench, tmp_path, restart, before, old, after, new
):
    feed(bench.start(before), 0, 40)
    await bench.snapshot()
    feed(bench, 40, 50)
    await bench.settle()
    if restart:
        bench.crash()
    bench.start(after) if restart else bench.reload(after)
    feed(bench, 50, 55)
    await bench.settle()
    bench.crash()
    feed(bench.start(), 55, 60)
    unbroken = Bench(tmp_path / "unbroken").start(after)
    feed(unbroken, 0, 60)
    assert (await bench.predictions(new))[-10:] == (await unbroken.predictions(new))[50:]
    unbroken.crash()
    assert (len(bench.export(new)), stored_streams(bench), list(bench.daemon.registry.streams)) == (60, {new}, [new])
    assert restart or bench.heard[f"streamsde/{old}/status"][-1] == b""


async def test_a_second_stream_on_a_source_or_one_on_another_takes_nothing_over(bench):
    feed(bench.start(stream("tank") + stream("gone", "lab/b")), 0, 40)
    feed(bench, 0, 5, "lab/b")
    bench.reload(stream("tank") + stream("twin") + stream("other", "lab/c"))
    assert [await bench.counts(name) for name in ("tank", "twin", "other")] == [{"learned": 40}, {}, {}]
    assert len(bench.export("gone")) == 5


@pytest.mark.parametrize("running", [False, True])
async def test_forget_removes_streams_with_all_that_they_stored(bench, capsys, running):
    async def forget(*patterns):
        asking = asyncio.ensure_future(asyncio.to_thread(main, ["forget", *patterns, "--state", str(bench.state)]))
        while not (await asyncio.wait([asking], timeout=0.01))[0]:
            if bench.daemon:
                bench.daemon.tick()
        return asking.result()

    bench.start(LAB + stream("tank", "tank"))
    for topic in ("lab/job1", "lab/job2", "lab/kept", "tank"):
        feed(bench, 0, 40, topic)
    await bench.snapshot()
    (kept := bench.state / "reset" / "tank-7.model").parent.mkdir()
    kept.touch()
    if running:
        with locked(bench.state):
            assert await forget("lab_job*", "tank") == 0
    else:
        await bench.stop()
        assert await forget("lab_job*", "tank") == 0
        bench.start()
    assert capsys.readouterr().out == "forgot lab_job1\nforgot lab_job2\nforgot tank\n"
    assert not {"lab_job1", "lab_job2"} & stored_streams(bench)
    assert (await bench.counts("tank"), kept.exists()) == ({}, False)
    feed(bench, 0, 1, "tank")
    assert len(bench.export("tank")) == 1
    assert bench.heard["streamsde/lab_job1/status"][-1] == b""
    bench.crash()
    assert sorted(bench.start().daemon.registry.streams) == ["lab_kept", "tank"]
    assert await forget("lab_kept", "lab_kpet") == 2
    assert "did you mean 'lab_kept'" in capsys.readouterr().err
    assert await bench.counts("lab_kept") == {"learned": 40}
