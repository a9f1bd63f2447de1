"""`streamsde compile` leaves nothing for a daemon to compile."""

import math
import sys

import numpy as np
from support.docs import ROOT
from support.shell import run

from streamsde.cli import main
from streamsde.compiled.cache import KernelCache
from streamsde.config.streams import StreamConfig, open_stream
from streamsde.settings import from_table

KNOWN = {"x": {"known": "-x", "diffusion": 0.1, "range": [-1, 1]}}
MODELS = [
    {},
    {"kind": "gp-drift", "order": 3, "cycle": 50},
    {"kind": "gp-drift", "states": KNOWN, "sensors": {"value": {"noise": 0.1}}},
    {"kind": "gp-drift", "states": {"x": {"terms": [{"over": ["x"], "time": "ou"}]}}},
    {"kind": "rbsmc", "particles": 4, "hidden": 4},
    {"kind": "rbsmc", "particles": 4, "variant": "generic"},
]


def live_through_trouble(model):
    """Garbage, an outlier, a step, a gap, a silence and a snapshot."""
    table = {"model": model, "on_change": True, "range": [-50, 50], "thresholds": {"high": {"above": 1.2}}}
    stream = open_stream("rig", from_table(table, StreamConfig))
    (channel,) = stream.channels
    for step in range(700):
        time = 1.7e9 + step + 5000 * (step > 600)
        channel.update(time, math.sin(step / 9) + 30 * (step in (3, 300)) + 5 * (step > 500), np.zeros(0), time)
    channel.repeat(time + 9)
    channel.status(time + 9)
    stream.load(stream.dump())


def test_no_kernel_is_first_needed_after_it():
    assert run([sys.executable, __file__], PYTHONPATH=str(ROOT / "tests")) == ""


def test_kernels_compiled_by_an_installer_serve_a_user_who_cannot_write_beside_them(tmp_path):
    (tmp_path / "one.py").write_text("from streamsde.compiled import kernel\n@kernel\ndef f(): return 1\n")
    script = "from one import f; print(f(), f.compilations > 0)"
    read_only = (  # as numba finds it; permissions would not stop root
        "import tempfile; real = tempfile.TemporaryFile\n"
        "tempfile.TemporaryFile = lambda dir: open(dir) if dir.endswith('__pycache__') else real(dir=dir)\n"
    )
    variables = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(tmp_path / "user")}
    assert run([sys.executable, "-c", script], tmp_path, **variables) == "1 True\n"
    assert run([sys.executable, "-c", read_only + script], tmp_path, **variables) == "1 False\n"
    assert (tmp_path / "user/numba").is_dir()


if __name__ == "__main__":  # in a process that has loaded no kernel yet
    assert main(["compile"]) == 0
    KernelCache.load = lambda cache, *_: print(cache._stem)
    for each in MODELS:
        live_through_trouble(each)
