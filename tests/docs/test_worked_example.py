"""The worked example ends with a stream that the daemon serves from the notebook's model."""

import sys

import pytest
from support.bench import Bench
from support.docs import blocks
from support.shell import run

PAGE = "docs/notebook.md"


async def test_the_notebooks_model_is_served(tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(PAGE, "python")))
    run([sys.executable, "page.py"], tmp_path)
    (config,) = blocks(PAGE, "toml")
    bench = Bench(tmp_path).start(config)
    for count in range(3):  # 50 K over the room, with the heater off, the oven loses 1.5 K in 10 s
        bench.put("lab/oven", {"celsius": 70 - 1.47 * count, "heater": 0}, after=10)
    last = (await bench.predictions("oven"))[-1]
    await bench.stop()
    assert last["status"] == "ok"
    assert last["rate"] == pytest.approx(-0.135, rel=0.1)
