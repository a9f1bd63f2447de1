"""A stream's zone reaches its model by every way in."""

import json
from pathlib import Path

import numpy as np

from streamsde import Forecaster

FRIDAY = 1_743_120_000  # 28 March 2025; Berlin's clocks go forward on the Sunday


def test_the_option_the_config_and_python_give_the_same_forecasts(streamsde):
    t = FRIDAY + 3600.0 * np.arange(80)
    y = np.round(np.sin(2 * np.pi * t / 86_400) + np.random.default_rng(0).normal(0, 0.05, len(t)), 3)
    np.savetxt("log.csv", np.column_stack([t, y]), "%.17g", ",", header="t,y", comments="")
    Path("lab.toml").write_text('[streams.y]\ntopic = "y"\ntimezone = "Europe/Berlin"\n')

    def replayed(options):
        streamsde(f"replay log.csv --time t --value y --out out.jsonl {options}")
        return json.loads(Path("out.jsonl").read_text().splitlines()[55])["forecast"][-1]["mean"]

    in_python = Forecaster(timezone="Europe/Berlin").update_many(t, y).forecast[-1].mean[55]
    assert replayed("--timezone Europe/Berlin") == replayed("-c lab.toml") == in_python != replayed("")
