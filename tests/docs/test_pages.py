"""Every config in the manual loads, its Python runs, and its links lead somewhere."""

import re
import sys
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from support.docs import PAGES, ROOT, blocks
from support.shell import run

from streamsde.config.file import config_from_table
from streamsde.config.schema import config_schema

CONFIG = Draft202012Validator(config_schema())
RUN_ELSEWHERE = {"docs/notebook.md", "docs/recipes.md", "docs/tutorial.md"}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")])
def test_each_config_loads_and_meets_the_schema(page):
    for table in map(tomllib.loads, blocks(page, "toml")):
        if "project" not in table:  # as a plugin's pyproject.toml has
            for stream in table.get("streams", {}).values():
                stream.setdefault("topic", "lab/excerpt")
            config_from_table(table, Path(), secrets=False)
            CONFIG.validate(table)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python") and page not in RUN_ELSEWHERE])
def test_the_python_runs_from_top_to_bottom_in_an_empty_folder(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    run([sys.executable, "page.py"], tmp_path)


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_each_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(ROOT / page)):
        target = (ROOT / page).parent / file if file else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []
