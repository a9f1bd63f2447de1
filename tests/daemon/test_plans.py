"""Questions to a running stream, and plans for its inputs, against the heated block that made the readings."""

import asyncio
import json

import msgspec
import numpy as np
import pytest
from support.bench import T0, Bench
from support.heater import INTERVAL, block, heated_record

from streamsde import Forecaster
from streamsde.engine.questions import Question
from streamsde.errors import UsageError

CONFIG = """
[streams.block]
topic = "lab/block"
value = "celsius"
time = "t"
horizons = ["1m", "10m"]
model.kind = "auto"
thresholds.cool = { below = 30 }
inputs.heater = { plan = "lab/block/plan" }
"""
READINGS, POWER = heated_record()
NOW = T0 + INTERVAL * len(READINGS)


def future(power):
    """The block's course from the last reading on."""
    return block(np.r_[POWER, power])[-len(power) - 1 :]


def send(bench, celsius, heater):
    bench.send("lab/block", {"t": bench.now + INTERVAL, "celsius": celsius, "heater": heater}, INTERVAL)


def in_python():
    forecaster = Forecaster("auto", name="block", horizons=["1m", "10m"], thresholds={"cool": {"below": 30}})
    forecaster.update_many(T0 + INTERVAL * np.arange(1, len(READINGS) + 1), READINGS, {"heater": POWER})
    return forecaster


@pytest.fixture
async def bench(tmp_path):
    bench = Bench(tmp_path).start(CONFIG)
    for celsius, heater in zip(READINGS.tolist(), POWER.tolist(), strict=True):
        bench.put("lab/block", {"t": bench.now + INTERVAL, "celsius": celsius, "heater": heater}, INTERVAL)
    await bench.settle()
    yield bench
    bench.crash()


async def test_a_question_is_answered_and_changes_nothing(bench):
    truth = future(np.zeros(60))
    answer = await bench.board.ask(Question("block", 120, {"heater": 0}, points=2))
    assert answer.time == [NOW, NOW + 60, NOW + 120]
    assert answer.mean == pytest.approx(truth[[0, 6, 12]], abs=0.5)
    crossing = np.interp(-30, -truth, INTERVAL * np.arange(61))
    assert answer.thresholds["cool"].eta == pytest.approx(crossing, rel=0.05)  # which lies past the horizon

    held, latest = await bench.board.ask(Question("block", 600, points=10)), (await bench.predictions("block"))[-1]
    for place, published in zip((1, 10), latest["forecast"], strict=True):
        assert [held.mean[place], held.lo[place], held.hi[place]] == pytest.approx(
            [published["mean"], published["lo"], published["hi"]]
        )

    unasked = in_python()
    for step, celsius in enumerate(truth[1:].tolist(), 1):
        send(bench, celsius, 0.0)
        expected = unasked.update(NOW + INTERVAL * step, celsius, {"heater": 0.0})
    assert (await bench.predictions("block"))[-1] == json.loads(msgspec.json.encode(expected))


async def test_readings_that_come_during_questions_are_all_learned(bench):
    questions = asyncio.gather(*(bench.board.ask(Question("block", 60, {"heater": k / 5})) for k in range(5)))
    sent = 0
    while not questions.done():
        send(bench, READINGS[-1 - sent % 2], 1.0)
        sent += 1
        await asyncio.sleep(0.02)
    assert len(questions.result()) == 5
    assert await bench.counts("block") == {"learned": len(READINGS) + sent}


@pytest.mark.parametrize(
    ("question", "problem"),
    [
        (Question("blok", 60), "did you mean 'block'"),
        (Question("block", 60, {"heatr": 1}), "did you mean 'heater'"),
        (Question("block", 60, {"heater": np.nan}), "must be set to a number"),
        (Question("block", 0), "above zero"),
        (Question("block", 60, points=10**6), "points must be"),
        (Question("block", 60), "too few readings"),
    ],
)
async def test_a_mistaken_question_is_told_why(tmp_path, question, problem):
    bench = Bench(tmp_path).start(CONFIG)
    await bench.settle()
    with pytest.raises(UsageError, match=problem):
        await bench.board.ask(question)
    bench.crash()


async def test_predictions_follow_a_plan_across_a_crash_as_in_python(bench):
    schedule = np.r_[np.ones(11), np.zeros(80)]  # off after two minutes
    truth = future(schedule)
    bench.send("lab/block/plan", [{"time": NOW + 120, "value": 0}], 0)
    send(bench, truth[1], 1.0)
    await bench.snapshot()
    send(bench, truth[2], 1.0)
    await bench.settle()
    bench.crash()
    bench.start()
    send(bench, truth[3], 1.0)
    latest = (await bench.predictions("block"))[-1]
    assert [each["mean"] for each in latest["forecast"]] == pytest.approx(truth[[9, 63]], abs=0.6)
    crossing = np.interp(-30, -truth[12:], INTERVAL * np.arange(12, len(truth))) - 3 * INTERVAL
    assert latest["thresholds"]["cool"]["eta"] == pytest.approx(crossing, rel=0.1)

    forecaster = in_python()
    forecaster.plan("heater", [NOW + 120], [0])
    for step in (1, 2, 3):
        prediction = forecaster.update(NOW + INTERVAL * step, truth[step])
    assert [each.mean for each in prediction.forecast] == [each["mean"] for each in latest["forecast"]]

    bench.send("lab/block/plan", [], 0)
    send(bench, truth[4], 1.0)
    assert (await bench.predictions("block"))[-1]["forecast"][1]["mean"] > 40


async def test_a_new_plan_moves_the_crossings_of_an_answer_before_the_next_reading(bench):
    truth = future(np.r_[np.ones(11), np.zeros(80)])
    bench.send("lab/block/plan", [{"time": NOW + 120, "value": 0}], 0)
    await bench.settle()
    answer = await bench.board.ask(Question("block", 600))
    crossing = np.interp(-30, -truth[12:], INTERVAL * np.arange(12, len(truth)))
    assert answer.thresholds["cool"].eta == pytest.approx(crossing, rel=0.1)


def plans_of(bench, stream):
    return bench.daemon.registry.streams[stream].runner.channels[""].learner.plans.rows


@pytest.mark.parametrize("in_snapshot", [False, True])
async def test_a_plan_ends_when_its_topic_leaves_the_config(tmp_path, in_snapshot):
    bench = Bench(tmp_path).start(CONFIG)
    bench.send("lab/block/plan", [{"time": NOW + 120, "value": 0}])
    send(bench, 20.0, 1.0)
    await (bench.snapshot() if in_snapshot else bench.settle())
    assert "heater" in plans_of(bench, "block")
    bench.crash()
    await bench.start(CONFIG.replace('plan = "lab/block/plan"', "")).settle()
    assert not plans_of(bench, "block")
    bench.crash()


async def test_the_longest_plan_waits_for_its_stream_under_a_wildcard(tmp_path):
    bench = Bench(tmp_path).start(CONFIG.replace("lab/block", "lab/+"))
    bench.send("lab/north/plan", [{"time": NOW + k, "value": k} for k in range(10_000)])
    bench.send("lab/north", {"t": bench.now, "celsius": 20.0, "heater": 1.0})
    await bench.settle()
    assert len(plans_of(bench, "block_north")["heater"][0]) == 10_000
    bench.crash()


@pytest.mark.parametrize(
    ("plan", "problem"),
    [
        ({"time": NOW, "value": 0}, "a plan is a list"),
        ([{"time": "soon", "value": 0}], "soon"),
        ([{"time": NOW + 60, "value": 0}, {"time": NOW + 90}], "a plan is a list"),
        ([{"time": NOW + 60, "value": None}], "no value"),
        ([{"time": NOW + k, "value": 0} for k in range(10_001)], "limit of 10,000 rows"),
    ],
    ids=["no list", "bad time", "no field", "null", "too long"],
)
async def test_a_faulty_plan_is_refused_whole_and_the_status_says_why(tmp_path, plan, problem):
    bench = Bench(tmp_path).start(CONFIG)
    bench.send("lab/block/plan", [{"time": "2026-01-05T06:00:00+01:00", "value": "60"}])
    bench.send("lab/block/plan", json.dumps(plan).encode())
    assert problem in (await bench.status("block"))["reason"]
    times, values = plans_of(bench, "block")["heater"]
    assert (times.tolist(), values.tolist()) == ([1_767_589_200], [60])
    bench.crash()
