"""Reads a config file."""

import os
import re
import tomllib
from pathlib import Path
from statistics import mode
from typing import Any

from msgspec import field

from streamsde.config.home_assistant import HomeAssistantConfig
from streamsde.config.notify import NotifyConfig
from streamsde.config.service import BrokerConfig, DiscoveryConfig, PublishConfig, StateConfig
from streamsde.config.shared import SharedConfig, with_shared_settings
from streamsde.config.streams import StreamConfig
from streamsde.config.web import WebConfig
from streamsde.errors import UsageError
from streamsde.ingest.source import Source
from streamsde.settings import Settings, from_table

_LARGEST_FILE = 16 * 2**20
_NAME = re.compile(r"[^\W_][\w .\-]{0,199}")  # one topic level, and no spreadsheet formula
_DEEP_KEY = re.compile(r"""(?:\.\s*+(?:[\w-]++|"[^"]*+"|'[^']*+')[ \t]*+){100}""")  # tomllib would take minutes
_SLIPS = {  # in a line that is not TOML
    "[“”„‘’]": "write straight quotes in place of curly ones",
    "[\xa0\u200b\u202f]": "it holds an invisible space; type the line again",
    r"^```": "remove the Markdown fence",
    r'"[^"]*\\': "put text with backslashes in single quotes",
    r"^[^=\"'#]*[^\0-\x7f]": "put a name with letters beyond ASCII in double quotes",
    r"""=\s*\[?\s*(?![\s"'{\[]|true|false|[-+\d._e]+\s*(?:$|[],}#]))""": "put text in double quotes",
}
_VARIABLE = re.compile(r"\$\{(\w+)\}")


class Config(Settings, frozen=True, kw_only=True):
    broker: BrokerConfig = field(default_factory=BrokerConfig)
    state: StateConfig = field(default_factory=StateConfig)
    publish: PublishConfig = field(default_factory=PublishConfig)
    web: WebConfig = field(default_factory=WebConfig)
    discovery: DiscoveryConfig = field(default_factory=DiscoveryConfig)
    home_assistant: HomeAssistantConfig = field(default_factory=HomeAssistantConfig)
    notify: NotifyConfig = field(default_factory=NotifyConfig)
    streams: dict[str, StreamConfig] = {}
    defaults: SharedConfig | None = None  # for every table under [streams]
    profiles: dict[str, SharedConfig] = {}  # each for the streams that name it as their `profile`


def load_config(path: Path, secrets: bool = True) -> Config:
    """Check and load a config. Without `secrets`, `${NAME}` stays as written, and so need not be set."""
    try:
        with path.open("rb") as file:
            written = file.read(_LARGEST_FILE + 1)
        if len(written) > _LARGEST_FILE:
            raise UsageError("it is larger than 16 MiB")
        return config_from_table(_parse(written.decode("utf-8-sig")), path.absolute().parent, secrets)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except RecursionError as error:
        raise UsageError(f"{path} is nested too deeply") from error
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error


def _parse(text: str) -> dict[str, Any]:
    """An error never quotes its line, which may hold a password."""
    if _DEEP_KEY.search(text):
        raise RecursionError
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1 if place else -1][:1000]
        hints = [hint for slip, hint in _SLIPS.items() if re.search(slip, line)]
        raise UsageError("; ".join([str(error), *hints[:1]])) from error


def config_from_table(table: dict[str, Any], folder: Path, secrets: bool = True) -> Config:
    table = with_shared_settings(table)
    table = {key: value if key == "streams" or not secrets else _expanded(value, key) for key, value in table.items()}
    if isinstance(state := table.get("state", {}), dict):
        table["state"] = {"dir": str(StateConfig().dir), **state}
    config = from_table(table, Config, folder=folder)
    for name, stream in config.streams.items():
        _check_stream(name, stream)
        if secrets:  # the config is to meet a broker
            _check_inputs(name, stream)
        if "from" in stream.model:
            stream.model["from"] = str(from_table(stream.model["from"], Path, f"streams.{name}.model.from", folder))
    return config


def _check_stream(name: str, stream: StreamConfig) -> None:
    key = f"streams.{name}"
    for part in (name, *stream.outputs, *stream.inputs):
        if not _NAME.fullmatch(part):
            raise UsageError(
                f"{key}: {part!r} cannot be a name; start with a letter or digit, and go on with those, spaces or _ - ."
            )
    columns = ["time", *(stream.outputs or ["value"]), *stream.inputs, "ignored"]
    if len(set(columns)) < len(columns):
        raise UsageError(f"{key}: an export would have two columns named {mode(columns)!r}; rename the input or output")
    for output, sensor in stream.sensors().items():
        if not sensor.topic:
            raise UsageError(f'{key}{output and f".outputs.{output}"}: add the missing key, as topic = "lab/{name}"')
    stream.written_model(f"{key}.model")


def _check_inputs(name: str, stream: StreamConfig) -> None:
    readings = set(map(_place, stream.sensors().values()))
    for each, source in stream.input_sources().items():
        key = f"streams.{name}.inputs.{each}"
        if not source.topic:
            raise UsageError(f'{key}: add the missing key, as topic = "lab/{each}"')
        if _place(source) in readings:
            raise UsageError(f"{key} is the reading itself, which a prediction must not see; set its topic or value")


def _place(source: Source) -> tuple[object, ...]:
    """Where a signal lies."""
    return source.topic, source.each, source.where, (source.value or "").strip('"')


def _expanded(value: Any, key: str) -> Any:
    """Replace `${NAME}` with the environment's value."""
    if isinstance(value, dict):
        return {name: _expanded(item, f"{key}.{name}") for name, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item, f"{key}[{index}]") for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value
    for name in _VARIABLE.findall(value):
        if name not in os.environ:
            raise UsageError(f"{key}: the environment variable {name} is not set")
    return _VARIABLE.sub(lambda match: os.environ[match[1]], value)
