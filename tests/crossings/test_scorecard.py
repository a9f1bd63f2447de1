import json
import math

import numpy as np
import pytest

from streamsde.cli import main
from streamsde.engine.messages import Crossing
from streamsde.engine.options import Threshold
from streamsde.replay.crossings import ThresholdScorecard

SILENT, PASSED = Crossing(0.0, None), Crossing(1.0, 0.0, 0.0, 0.0)


def scored(crossings, estimates=()):
    scorecard = ThresholdScorecard("limit", Threshold(below=0), None)
    for time, crossing in enumerate(crossings):
        scorecard.add(float(time), estimates[time] if estimates else 1.0, crossing)
    return scorecard.score


@pytest.mark.parametrize("notice", [100, 20_000])
def test_a_countdown_that_runs_a_quarter_long_is_scored_so(notice):
    countdown = [Crossing(1.0, 1.25 * left, 0.9 * left, 2.0 * left) for left in range(notice, 0, -1)]
    (crossing,) = scored([SILENT] * 50 + countdown + [PASSED] * 9).crossings
    assert (crossing.time, crossing.held) == (50 + notice, 1)
    assert crossing.factor == pytest.approx(1.25)
    assert (crossing.notice, crossing.halfway) == pytest.approx((notice, 1.25 * notice / 2), rel=0.01)


def test_unforeseen_crossings_and_withdrawn_times_are_counted_and_chatter_is_not():
    score = scored([Crossing(0.6, 500.0, 100.0)] * 30 + [SILENT] * 100 + [PASSED, SILENT] * 5)
    assert (score.count, score.withdrawn, score.crossings[0].notice) == (1, 1, 0)
    assert math.isnan(score.crossings[0].factor)


def test_a_refill_ends_the_notice():
    levels = [*range(100, 40, -1), *range(100, 0, -1), 0]
    score = scored([Crossing(1.0, level, level, level) for level in levels], levels)
    assert (score.withdrawn, score.crossings[0].notice, score.crossings[0].factor) == (1, 100, 1)


def test_replay_lists_a_crossing_with_its_notice_and_error(tmp_path, capsys):
    record, config = tmp_path / "dewar.csv", tmp_path / "lab.toml"
    levels = 100 - np.arange(900) / 10 + np.random.default_rng(0).normal(0, 0.05, 900)
    record.write_text("t,value\n" + "".join(f"{1.7e9 + 600 * n:.0f},{level}\n" for n, level in enumerate(levels)))
    config.write_text('[streams.dewar]\ntopic = "dewar"\nthresholds.low.below = 20\n')
    main(["replay", str(record), "-c", str(config)])
    assert "dewar, low: crossed once" in capsys.readouterr().out
    main(["replay", str(record), "-c", str(config), "--json"])
    (crossing,) = json.loads(capsys.readouterr().out)["streams"][0]["thresholds"][0]["crossings"]
    assert crossing["time"] == pytest.approx(1.7e9 + 600 * 800, abs=1200)
    assert crossing["notice"] > 600 * 700
    assert crossing["factor"] < 1.1
