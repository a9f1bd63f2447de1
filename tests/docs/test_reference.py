"""The manual names every command, flag, config key, message field and method that users can rely on."""

import json
import re

import pytest
from support.docs import PAGES, ROOT

from streamsde import Forecaster
from streamsde.cli import COMMANDS, main

CODE = re.findall(r"^```.*?^```|`[^`\n]+`", "".join((ROOT / page).read_text() for page in PAGES), re.S | re.M)
NAMED = set(re.findall(r"--[\w-]+|\w+", " ".join(CODE)))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_page_of_commands_has_each_command_and_its_flags(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    flags = set(re.findall(r"^  (?:-\w.*?, )?(--[\w-]+)", capsys.readouterr().out, re.MULTILINE))
    listed = set(re.findall(r"`(--[\w-]+|\w+)", (ROOT / "docs/commands.md").read_text()))
    assert {command, *flags} - listed == {"--help"}


@pytest.mark.parametrize("subject", ["config", "prediction", "status", "event", "alarms"])
def test_each_key_of_a_schema_is_named(subject, capsys):
    main(["schema", subject])
    tables = json.loads(capsys.readouterr().out)["$defs"]
    keys = {key for name, table in tables.items() if name.startswith("streamsde.") for key in table["properties"]}
    assert keys - NAMED == set()


def test_each_method_of_the_forecaster_is_named():
    methods = {name for name in dir(Forecaster) if not name.startswith("_")} - {"of", "stream"}  # the engine's side
    assert methods - NAMED == set()
