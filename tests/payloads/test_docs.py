"""The manual's examples of payloads, recipes and a format plugin, run as they are written."""

import re
import struct
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support.daemons import daemon
from support.docs import ROOT, blocks
from support.payloads import T, payload
from support.shell import environment, started

from streamsde.config.file import config_from_table
from streamsde.ingest.discovery import signals_in
from streamsde.ingest.reader import Reader
from streamsde.ingest.source import Source

PAYLOADS, PLUGINS, RECIPES = "docs/payloads.md", "docs/plugins.md", "docs/recipes.md"
MESSAGES = [
    re.match(r"(.+?) (\{.*|\S+ \S+=\S+ \d+|\S+)$", line).groups()
    for line in "".join(blocks(RECIPES, "text")).splitlines()
]
VALUES = dict(re.findall(r"\[streams\.(\w+)\]\n(?:.+\n)*?.*# reads (\S+)", (ROOT / RECIPES).read_text()))


def test_the_recipes_through_a_broker_and_the_daemon(broker, tmp_path):
    streams = "".join(block[block.index("[streams.") :] for block in blocks(RECIPES, "toml"))
    assert set(tomllib.loads(streams)["streams"]) == {*VALUES, "tank"}
    (tmp_path / "lab.toml").write_text(streams)
    (sensor,) = blocks(RECIPES, "python")
    with daemon(broker, "-c", tmp_path / "lab.toml") as client:
        for topic, text in MESSAGES:
            client.publish(topic, text)
        with started([sys.executable, "-c", sensor.replace("1883", str(broker.port))]):
            assert 4 < client.latest("streamsde/tank/prediction", timeout=300)["value"] < 6
        for name, value in VALUES.items():
            assert client.latest(f"streamsde/{name}/prediction")["value"] == float(value)


@pytest.mark.parametrize("block", blocks(RECIPES, "toml"), ids=range(len(blocks(RECIPES, "toml"))))
def test_each_recipe_is_a_valid_config(block):
    assert config_from_table(tomllib.loads(block), Path(), secrets=False).streams


def test_discovery_finds_what_the_recipes_read():
    messages = [payload(text, topic) for topic, text in MESSAGES]
    found = {Reader(signal.source).read(message)[0][1] for message in messages for signal in signals_in(message)}
    assert found >= set(map(float, VALUES.values()))


@pytest.mark.parametrize(("command", "output"), re.findall(r"\$ (.*)\n(.*\n)", blocks(PAYLOADS, "console")[0]))
def test_the_decode_examples(command, output):
    done = subprocess.run(command, shell=True, capture_output=True, text=True, env=environment())
    assert (done.returncode, done.stdout + done.stderr) == (0, output)


def test_the_example_plugin(monkeypatch):
    names = {}
    exec(blocks(PLUGINS, "python")[-1], names)
    monkeypatch.setattr("streamsde.ingest.reader.find_format", lambda name: names["Frames"]())
    frames = struct.pack("<BIfBIf", 1, T, 0.5, 2, T, 1.5)
    assert Reader(Source(where="channel == `2`")).read(payload(frames)) == [(T, 1.5)]
