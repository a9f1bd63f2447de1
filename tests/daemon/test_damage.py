"""After damage to the database, all that is sound is kept, no `seq` repeats, and the status says what was lost."""

import json
import os
import random
import shutil
import sqlite3
from contextlib import closing

import pytest
from support.bench import T0, Bench, without_repeats

from streamsde.daemon.logs import throttle
from streamsde.store.database import FILE, PAGE_SIZE, is_damage
from streamsde.store.salvage import open_checked, salvage

NAMES = [f"s{number}" for number in range(4)]
CONFIG = '[discovery]\ntopics = ["found"]\n' + "".join(
    f'[streams.{name}]\ntopic = "{name}"\nvalue = "v"\ntime = "t"\n' for name in NAMES
)


def feed(bench, start, stop, names=NAMES):
    for t in range(start, stop):
        for name in names:
            bench.put(name, {"t": T0 + t, "v": t * 7 % 11 + NAMES.index(name)}, after=1 / len(names))
        bench.turn()


async def restart(bench):
    """As the service does. Gives what a salvage said, if there was one."""
    said = None
    for _ in range(3):
        try:
            open_checked(bench.state).close()
            await bench.start().settle()
            return said
        except Exception as error:
            if not is_damage(error):
                raise
            if hasattr(bench, "db"):
                bench.db.close()
            bench.crash()
            said = salvage(bench.state)
    raise AssertionError("it was not mended")


def flip(bench, table, where, column="data"):
    with closing(sqlite3.connect(bench.state / FILE)) as db, db:
        row, data = db.execute(f"SELECT rowid, {column} FROM {table} WHERE {where}").fetchone()
        db.execute(
            f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (data[:-5] + bytes([data[-5] ^ 1]) + data[-4:], row)
        )


def seqs(bench, name):
    return [message["seq"] for message in without_repeats(bench.heard[f"streamsde/{name}/prediction"])]


async def test_a_damaged_row_of_one_stream_costs_no_stream_anything(bench, tmp_path):
    feed(bench.start(CONFIG), 0, 50)
    client = bench.link._client_id
    await bench.stop()
    flip(bench, "streams", "stream = 's1'")
    assert "s1" in await restart(bench)
    feed(bench, 50, 60)
    unbroken = Bench(tmp_path / "unbroken").start(CONFIG)
    feed(unbroken, 0, 60)
    for name in NAMES:
        assert await bench.predictions(name) == await unbroken.predictions(name)
        assert ("damaged" in (await bench.status(name))["reason"]) == (name == "s1")
    unbroken.crash()
    assert (bench.link._client_id, bench.board.healthy) == (client, False)
    assert "s1" in bench.board.problem


async def test_a_discovered_stream_whose_row_is_damaged_carries_on_under_its_name(bench):
    bench.start(CONFIG)
    for value in range(40):
        bench.send("found", value % 3 + 0.5)
    await bench.stop()
    flip(bench, "streams", "stream = 'found'")
    await restart(bench)
    for value in (1.5, 2.5):
        bench.send("found", value)
    assert await bench.counts("found") == {"learned": 42}


@pytest.mark.parametrize("lost", [55, 59])
async def test_a_damaged_commit_costs_only_its_own_readings(bench, lost):
    feed(bench.start(CONFIG), 0, 50)
    await bench.snapshot()
    feed(bench, 50, lost + 1)
    row = bench.db.execute("SELECT max(id) FROM tail").fetchone()[0]
    feed(bench, lost + 1, 60)
    bench.crash()
    flip(bench, "tail", f"id = {row}")
    assert "1 of the latest commits" in await restart(bench)
    feed(bench, 60, 65)
    for name in NAMES:
        status = await bench.status(name)
        assert (status["counts"]["received"], "are lost" in status["reason"]) == (64, True)
        assert [float(row["time"]) - T0 for row in bench.export(name)] == [t for t in range(65) if t != lost]
        assert seqs(bench, name) == sorted(seqs(bench, name))
        assert len(seqs(bench, name)) >= 65


async def test_commits_that_sqlite_drops_from_a_damaged_log_are_noticed(bench, tmp_path):
    feed(bench.start(CONFIG), 0, 50)
    await bench.settle()
    feed(bench, 50, 53)
    shutil.copytree(bench.state, tmp_path / "copy")
    bench.crash()
    shutil.copytree(tmp_path / "copy", bench.state, dirs_exist_ok=True)
    (bench.state / f"{FILE}-shm").unlink()
    log = bytearray((bench.state / f"{FILE}-wal").read_bytes())
    log[-100] ^= 1
    (bench.state / f"{FILE}-wal").write_bytes(log)
    assert "1 of the latest commits" in await restart(bench)
    feed(bench, 53, 55)
    assert await bench.counts("s0") == {"learned": 54}
    assert len(seqs(bench, "s0")) >= 55


@pytest.mark.parametrize("damage", ["client", "everything"])
async def test_the_client_id_survives_and_seq_goes_on(bench, damage):
    feed(bench.start(CONFIG), 0, 50)
    client = bench.link._client_id
    await bench.stop()
    if damage == "client":
        flip(bench, "meta", "key = 'client'", "value")
    else:
        (bench.state / FILE).write_bytes(b"garbage" * 1000)
    said = await restart(bench)
    feed(bench, 50, 52)
    assert bench.link._client_id == client
    assert (await bench.counts("s0"), "s0" in said) == (
        ({"learned": 52}, False) if damage == "client" else ({"learned": 2}, True)
    )
    assert len(seqs(bench, "s0")) == 52


@pytest.mark.parametrize(("place", "damage"), [(0, b"T"), (16, b"\x05"), (16, b"\x08"), (21, b"A"), (0, bytes(100))])
async def test_a_damaged_header_costs_nothing(bench, place, damage):
    feed(bench.start(CONFIG), 0, 20)
    await bench.stop()
    with (bench.state / FILE).open("r+b") as file:
        file.seek(place)
        file.write(damage)
    assert "what could be read was copied" in await restart(bench)
    feed(bench, 20, 22)
    assert (await bench.counts("s0"), seqs(bench, "s0")) == ({"learned": 22}, list(range(1, 23)))


async def test_flipped_bits_and_cuts_anywhere_give_no_crash_and_no_silent_change(tmp_path, caplog):
    original = Bench(tmp_path / "original")
    for start in (0, 20):
        feed(original.start(CONFIG), start, start + 20)
        await original.stop()
    feed(original.start(), 40, 50)
    await original.settle()
    original.crash()
    sound, chance, outcomes = (original.state / FILE).read_bytes(), random.Random(0), []
    in_use = [place for place, byte in enumerate(sound) if byte and not 60 <= place < 64]  # not the format's number

    async def outcome(data):
        bench = Bench(tmp_path / "trial")
        shutil.rmtree(bench.folder, ignore_errors=True)
        shutil.copytree(original.state, bench.state)
        (bench.state / FILE).write_bytes(data)
        bench.config, bench.now = original.config, original.now
        caplog.clear()
        caplog.handler.setLevel("WARNING")
        said = await restart(bench)
        feed(bench, 50, 52)
        await bench.settle()
        published = {name: list(map(json.loads, bench.heard[f"streamsde/{name}/prediction"])) for name in NAMES}
        await bench.stop()
        for name in NAMES:
            without_repeats(
                [*original.heard[f"streamsde/{name}/prediction"], *bench.heard[f"streamsde/{name}/prediction"]]
            )
        assert all(messages[-1]["time"] == T0 + 51 for messages in published.values())
        return {name: messages[-2:] for name, messages in published.items()}, bool(said or caplog.records)

    right, _ = await outcome(sound)
    for trial in range(int(os.environ.get("STREAMSDE_FUZZ_TRIALS", 30))):
        data = bytearray(sound)
        if trial % 10:
            near_a_page_s_start = [place for place in in_use if place % PAGE_SIZE < 32]
            data[chance.choice(in_use if trial % 2 else near_a_page_s_start)] ^= 1 << chance.randrange(8)
        else:
            del data[chance.randrange(len(data)) :]
        throttle.allowances.clear()
        got, told = await outcome(data)
        assert told or got == right
        outcomes.append(told)
    assert any(outcomes)
