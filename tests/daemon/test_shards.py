"""Shards with no socket: who owns what, and that moving streams changes nothing of what they predict."""

import math
import os
import shutil
import subprocess
from collections import Counter
from functools import partial
from unittest.mock import patch

import pytest
from support.bench import Bench, exported
from support.broker import free_port
from support.daemons import COMMAND

from streamsde.cli import main
from streamsde.config.file import load_config
from streamsde.daemon.core import Daemon
from streamsde.daemon.shards.placement import placed
from streamsde.daemon.subscriptions import subscriptions
from streamsde.errors import UsageError
from streamsde.store.database import get_meta, locked, open_for_reading
from streamsde.store.shards import all_shards, check_divided, folder_of, owner, shards_in

TOML = """
[broker]
url = "embedded:0"
[web]
listen = "off"
[discovery]
topics = ["lab/#"]
[home_assistant]
enabled = true
[streams.door]
topic = "lab/doors/+"
[streams.tank]
topic = "lab/tank"
value = "level"
inputs.pump.topic = "pump"
[streams.oven]
topic = "oven"
"""


class Fleet:
    """Every shard hears every message, as under a wildcard, and one consumer hears them all."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder, self.state, self.path = folder, folder / "state", folder / "streamsde.toml"
        self.path.write_text(TOML)
        self.heard, self.count = Bench(folder).heard, 0

    def start(self, total):
        self.benches = []
        for shard in all_shards(total):
            self.benches.append(bench := Bench(self.folder))
            bench.config = placed(load_config(self.path), shard)
            bench.state, bench.heard, bench.now = bench.config.state.dir, self.heard, bench.now + self.count
            with patch("support.bench.Daemon", partial(Daemon, shard=shard)):
                bench.start()

    async def feed(self, steps):
        for step in range(self.count, self.count + steps):
            value = math.sin(step / 3) + 0.1 * math.sin(step**2)
            messages = {"pump": step % 2, "oven": value, "lab/tank": {"level": value, "heat": -value}}
            messages |= {f"lab/doors/{door}": value + door for door in range(5)}
            messages |= {topic: value * len(topic) for topic in ("lab/a/b", "lab/a b", "lab/a  b")}  # one name
            for bench in self.benches:
                bench.now += 1
                for topic, content in messages.items():
                    bench.put(topic, content, after=0)
                for unit in range(1 + step // 4 % 6):  # these differ only in their digits
                    bench.put("lab/rack", {"device": f"unit{unit}", "load": 5 + step % 3}, after=0)
                bench.turn()
        self.count += steps
        for bench in self.benches:
            await bench.settle()

    async def stop(self):
        for bench in self.benches:
            await bench.stop()

    async def run(self, total, steps):
        self.start(total)
        await self.feed(steps)
        await self.stop()

    def command(self, *words):
        return main([*map(str, words), "-c", str(self.path)])

    def reshard(self, total):
        return self.command("reshard", total)

    def predictions(self):
        return {topic: payloads for topic, payloads in self.heard.items() if topic.endswith("/prediction")}


@pytest.fixture(autouse=True)
def _umask():
    yield (before := os.umask(0o022))
    os.umask(before)


@pytest.fixture
def fleet(tmp_path):
    return Fleet(tmp_path / "fleet")


@pytest.fixture
async def alone(tmp_path):
    """What one daemon makes of 40 steps, with no stop."""
    await (made := Fleet(tmp_path / "alone")).run(1, 40)
    assert len(made.predictions()) == 17
    return made


def test_shares_are_even_stable_and_move_only_to_a_new_shard():
    names = [f"sensor_{number:08x}" for number in range(4000)]
    four, five = ([owner(name, total).number for name in names] for total in (4, 5))
    assert all(900 < count < 1100 for count in Counter(four).values())
    assert {after for before, after in zip(four, five, strict=True) if before != after} == {4}
    assert 700 < five.count(4) < 900
    assert [owner(name, 7).number for name in ("tank", "oven", "freezer", "kühlschrank")] == [0, 5, 3, 6]  # for ever


def test_a_shard_subscribes_to_its_own_streams_and_to_every_wildcard(fleet):
    fleet.path.write_text(TOML.replace('["lab/#"]', "[]"))
    for shard in all_shards(5):
        own = [topics for name, topics in {"tank": ["lab/tank", "pump"], "oven": ["oven"]}.items() if shard.owns(name)]
        assert {each.pattern for each in subscriptions(load_config(fleet.path), shard)} == {"lab/doors/+"}.union(*own)


async def test_shards_publish_exactly_what_one_daemon_would(fleet, alone):
    await fleet.run(3, 40)
    assert fleet.predictions() == alone.predictions()


async def test_a_renamed_stream_carries_on_in_whichever_shard_has_its_new_name(fleet, alone):
    fleet.start(3)
    await fleet.feed(20)
    new = next(name for number in range(99) if owner(name := f"kiln{number}", 3) != owner("oven", 3))
    fleet.path.write_text(TOML.replace("streams.oven", f"streams.{new}"))
    for bench in fleet.benches:
        bench.daemon.configure(placed(load_config(fleet.path), bench.daemon.registry.shard))
    await fleet.feed(20)
    await fleet.stop()
    renamed = [payload.replace(new.encode(), b"oven") for payload in fleet.heard[f"streamsde/{new}/prediction"]]
    assert renamed[-20:] == alone.heard["streamsde/oven/prediction"][20:]


async def test_moved_streams_carry_on_bit_for_bit(fleet, alone):
    await fleet.run(1, 10)
    for total in (3, 2, 1):
        assert fleet.reshard(total) == 0
        assert list(shards_in(fleet.state)) == all_shards(total)
        fleet.start(total)
        await fleet.feed(0)
        assert all(
            stream.snapshots.latest for bench in fleet.benches for stream in bench.daemon.registry.streams.values()
        )
        await fleet.feed(10)
        await fleet.stop()
    assert fleet.predictions() == alone.predictions()
    assert exported(fleet.state, "tank") == exported(alone.state, "tank")
    assert all(payload for payloads in fleet.heard.values() for payload in payloads)  # nothing retained was withdrawn


async def test_streams_move_from_shards_that_crashed(fleet, alone):
    fleet.start(2)
    await fleet.feed(20)
    for bench in fleet.benches:
        bench.crash()
    assert fleet.reshard(3) == 0
    await fleet.run(3, 20)
    assert {topic: list(dict.fromkeys(sent)) for topic, sent in fleet.predictions().items()} == alone.predictions()


async def test_a_new_shard_withdraws_what_an_old_one_retained(fleet):
    await fleet.run(2, 3)
    assert fleet.reshard(3) == 0
    fleet.path.write_text(TOML.replace("[streams.oven]", "[streams.kiln]"))
    await fleet.run(3, 1)
    withdrawn = {topic: sent.count(b"") for topic, sent in fleet.heard.items() if b"" in sent}
    assert sorted(topic.split("/")[-1] for topic in withdrawn) == ["alarms", "config", "home_assistant", "status"]
    assert all("oven" in topic and count == 1 for topic, count in withdrawn.items())


async def test_chunks_keep_their_age_and_are_counted(fleet):
    def ages():
        found = {}
        for folder in shards_in(fleet.state).values():
            with open_for_reading(folder) as db:
                rows = db.execute("SELECT stream, position, uptime FROM chunks ORDER BY id").fetchall()
                assert [row[2] for row in rows] == sorted(row[2] for row in rows)
                found |= {row[:2]: get_meta(db, "uptime", 0) - row[2] for row in rows}
                found["size",] = found.get(("size",), 0) + get_meta(db, "size")
        return found

    for _ in range(2):
        await fleet.run(3, 3)
    before = ages()
    assert fleet.reshard(2) == 0
    assert ages() == pytest.approx(before, abs=0.5)


class PowerCut(BaseException):
    pass


@pytest.mark.parametrize(("old", "new"), [(1, 2), (2, 3), (2, 1)])
async def test_a_move_cut_short_at_any_step_is_refused_by_run_and_finished_by_another(fleet, old, new):
    await fleet.run(old, 5)
    (kept := min(shards_in(fleet.state).values()) / "reset").mkdir()
    (kept / "tank-1.model").write_text("learned")
    original, rows = shutil.copytree(fleet.state, fleet.folder / "original"), _rows(fleet.state)
    for allowed in range(1000):
        left = allowed

        def step(real, *arguments, **options):
            nonlocal left
            if (left := left - 1) < 0:
                raise PowerCut
            return real(*arguments, **options)

        with pytest.MonkeyPatch.context() as faults:
            for name in ("rename", "replace", "unlink", "rmdir", "fsync"):
                faults.setattr(os, name, partial(step, getattr(os, name)))
            try:
                fleet.reshard(new)
                break
            except PowerCut:
                pass
        for total in (old, new):
            with pytest.raises(UsageError, match="`streamsde reshard` again"):
                check_divided(fleet.state, total)
        assert fleet.reshard(new) == 0
        assert list(shards_in(fleet.state)) == all_shards(new)
        assert _rows(fleet.state) == rows
        assert (fleet.state / "reset" / "tank-1.model").read_text() == "learned"
        shutil.rmtree(fleet.state)
        shutil.copytree(original, fleet.state)
    assert allowed > 8


def _rows(state):
    rows = Counter()
    for folder in shards_in(state).values():
        with open_for_reading(folder) as db:
            for query in ("* FROM streams", *(f"stream, position, data FROM {t}" for t in ("chunks", "snapshots"))):
                rows.update(db.execute(f"SELECT {query}"))
    return rows


async def test_export_backup_and_status_see_every_shard(fleet, alone, capsys):
    await fleet.run(3, 40)
    copy = fleet.folder / "copy"
    assert fleet.command("backup", copy) == 0
    for name in ("tank", "oven", "door_3"):
        assert main(["export", name, "--state", str(copy)]) == 0
        printed = capsys.readouterr().out
        assert alone.command("export", name) == 0
        assert capsys.readouterr().out == printed
    assert fleet.command("status") == 0
    printed = capsys.readouterr().out
    assert all(topic.split("/")[1] in printed for topic in alone.predictions())
    shutil.rmtree(folder_of("tank", copy))
    assert main(["export", "tank", "--state", str(copy)]) == 1
    assert f"shard {owner('tank', 3)}" in capsys.readouterr().err


async def test_state_that_does_not_fit_is_refused_and_left_alone(fleet, alone):
    def refused(who, words, *command):
        before = sorted(who.state.rglob("*.db"))
        ended = subprocess.run([*COMMAND, *map(str, command), "-c", who.path], capture_output=True, timeout=60)
        assert ended.returncode
        assert words in ended.stderr.decode()
        assert sorted(who.state.rglob("*.db")) == before

    await fleet.run(3, 2)
    refused(alone, "streamsde reshard 2", "run", "--workers", 2)
    refused(fleet, "streamsde reshard 1", "run")
    refused(fleet, "streamsde reshard 4", "run", "--shard", "3/4", "--broker", f"127.0.0.1:{free_port()}")
    refused(fleet, "the folder above", "run", "--state", fleet.state / "shard-0-of-3")
    refused(fleet, "use --workers", "run", "--shard", "0/3")
    with locked(fleet.state / "shard-1-of-3"):
        refused(fleet, "is running", "reshard", 2)
    (fleet.state / "shard-1-of-3").rename(fleet.state / "shard-1-of-4")
    refused(fleet, "different numbers of shards", "reshard", 2)
    shutil.rmtree(fleet.state / "shard-1-of-4")
    refused(fleet, "lacks shard-1-of-3", "reshard", 2)


@pytest.mark.parametrize("flags", ["--shard 2/2", "--shard 1", "--shard a/2", "--workers 0", "--workers 2 --shard 0/2"])
def test_wrong_flags_are_explained(flags, capsys):
    with pytest.raises(SystemExit):
        main(["run", "lab/#", *flags.split()])
    assert f"argument {flags.split()[-2]}" in capsys.readouterr().err
