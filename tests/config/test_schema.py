"""The JSON Schemas accept what the code accepts and sends, and refuse mistakes."""

import json
import math
import tomllib
from pathlib import Path

import msgspec
import numpy as np
import pytest
from jsonschema import Draft202012Validator
from support.docs import ROOT, blocks

from streamsde.cli import main
from streamsde.config.file import config_from_table
from streamsde.config.schema import config_schema
from streamsde.config.streams import StreamConfig, open_stream
from streamsde.errors import UsageError
from streamsde.settings import from_table
from streamsde.store.alarms import Alarm

CONFIG = Draft202012Validator(config_schema())
FILES = [path for name in ("examples", "deploy", "streamsde") for path in sorted((ROOT / name).rglob("*.toml"))]


def printed(what, capsys):
    assert main(["schema", what]) == 0
    Draft202012Validator.check_schema(schema := json.loads(capsys.readouterr().out))
    return Draft202012Validator(schema)


def test_the_command_prints_the_config_schema(capsys):
    tables = printed("config", capsys).schema["$defs"]
    keepalive = tables["streamsde.config.service.BrokerConfig"]["properties"]["keepalive"]
    assert keepalive["default"] == 30
    assert tables["streamsde.config.streams.StreamConfig"]["properties"]["history"]["description"]


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(ROOT)))
def test_each_shipped_config_is_valid(path):
    table = tomllib.loads(path.read_text())
    config_from_table(table, path.parent, secrets=False)
    CONFIG.validate(table)


@pytest.mark.parametrize(
    "mistake",
    [
        "horizon = 60",
        'horizons = ["soon"]',
        "horizons = [-1]",
        "range = [0]",
        'level = "high"',
        'thresholds.warm.above = "hot"',
        'inputs.pump.topics = "a"',
        'model.kind = "rbsmcc"',
        "model.particles = 10",
        'model = { kind = "rbsmc", particles = 1.5 }',
        'model = { kind = "gp-drift", states.x.terms = [{ kernel = "cubic" }] }',
    ],
)
def test_a_mistake_is_refused_by_both(mistake):
    stream = '[streams.tank]\ntopic = "lab/tank"\n'
    assert CONFIG.is_valid(tomllib.loads(stream))
    table = tomllib.loads(stream + mistake)
    assert not CONFIG.is_valid(table)
    with pytest.raises(UsageError):
        config_from_table(table, Path())


def test_a_stream_needs_a_topic_or_outputs():
    assert not CONFIG.is_valid({"streams": {"tank": {}}})
    assert CONFIG.is_valid({"streams": {"tank": {"outputs": {"a": {"topic": "a"}}, "model": {"from": "tank.model"}}}})


@pytest.mark.parametrize("kind", ["auto", "gp-drift", "rbsmc"])
def test_real_messages_are_valid_from_the_first_on(kind, capsys):
    predictions, statuses = printed("prediction", capsys), printed("status", capsys)
    table = {"model": {"kind": kind}, "inputs": {"pump": {}}, "thresholds": {"full": {"above": 1.1}}}
    (channel,) = open_stream("tank", from_table(table, StreamConfig)).channels

    def sent(message):
        return json.loads(msgspec.json.encode(message, enc_hook=lambda array: array.tolist()))

    statuses.validate(sent(channel.status(0.0)))
    heard = []
    for step in range(80):
        pump = np.array([math.nan if step > 70 else 1.0])
        heard.append(sent(channel.update(float(step), 500.0 if step == 60 else math.sin(step / 9), pump)))
        predictions.validate(heard[-1])
    statuses.validate(status := sent(channel.status(80.0)))
    assert heard[0]["expected"] is None
    assert heard[-1]["reason"]
    assert not predictions.is_valid(heard[-1] | {"expected": "NaN"})
    assert not predictions.is_valid(status)
    assert not statuses.is_valid(status | {"status": "fine"})


def test_the_documented_event_is_valid_and_so_are_real_alarms(capsys):
    event, alarms = json.loads(blocks("docs/messages.md", "json")[-1]), printed("alarms", capsys)
    printed("event", capsys).validate(event)
    alarm = msgspec.convert(event | {"acknowledged": {"time": 1.0}}, Alarm)
    alarms.validate(json.loads(msgspec.json.encode([alarm])))
    assert not alarms.is_valid([event | {"state": "fine"}])


def test_the_documented_prediction_is_valid(capsys):
    printed("prediction", capsys).validate(json.loads(blocks("docs/messages.md", "json")[0]))
