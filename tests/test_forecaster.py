import math
from datetime import UTC, datetime, timedelta

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.models import Relaxing

from streamsde import Forecaster
from streamsde.engine.options import Options
from streamsde.errors import StreamsdeError, UsageError
from streamsde.estimators.registry import model_from_table
from streamsde.store.model_file import start_from

TIMES = 1.7e9 + 10.0 * np.arange(400)
PUMP = (np.arange(400) // 40 % 2).astype(float)
VALUES = np.convolve(PUMP, 0.9 ** np.arange(60))[:400] + np.random.default_rng(0).normal(0, 0.05, 400)
SETTINGS = {"horizons": [60, "20s"], "thresholds": {"full": {"above": 9.5}}}


def messages(forecaster, rows):
    return [msgspec.json.encode(forecaster.update(TIMES[n], VALUES[n], {"pump": PUMP[n]})) for n in rows]


def trained(**settings):
    forecaster = Forecaster(**SETTINGS | settings)
    forecaster.update_many(TIMES[:300], VALUES[:300], {"pump": PUMP[:300]})
    return forecaster


def test_update_many_gives_the_numbers_of_update():
    values = np.where(np.arange(400) == 50, math.nan, VALUES)
    one, many = Forecaster(**SETTINGS), Forecaster(**SETTINGS).update_many(TIMES, values, {"pump": PUMP})
    singles = [one.update(*row[:2], {"pump": row[2]}) for row in zip(TIMES, values, PUMP, strict=True)]
    assert (singles[50], many.seq[50], len(many)) == (None, 0, 400)
    for column, field in {
        "expected_hi": lambda p: p.expected_hi,
        "rate": lambda p: p.rate,
        "forecast_1_lo": lambda p: p.forecast[1].lo,
        "full_probability": lambda p: p.thresholds["full"].probability,
    }.items():
        np.testing.assert_array_equal(many.columns()[column], [field(p) if p else math.nan for p in singles])
    assert [forecast.horizon for forecast in singles[-1].forecast] == [60, 20]


def test_a_prediction_never_sees_its_reading():
    calm, shocked = (trained().update(TIMES[300], value) for value in (VALUES[300], 50.0))
    assert (calm.expected, calm.expected_lo) == (shocked.expected, shocked.expected_lo)


def test_default_horizons_are_one_and_ten_intervals():
    forecaster = Forecaster()
    assert forecaster.update(0, 1.0).forecast == []
    assert [forecast.horizon for forecast in forecaster.update(4, 1.1).forecast] == [4, 40]


@pytest.mark.parametrize("cut", [1, 5, 300])
def test_a_saved_forecaster_continues_bit_for_bit(tmp_path, cut):
    forecaster = Forecaster(**SETTINGS)
    messages(forecaster, range(cut))
    forecaster.save(tmp_path / "tank.model")
    assert messages(Forecaster.load(tmp_path / "tank.model"), range(cut, 400)) == messages(forecaster, range(cut, 400))


def test_changed_options_keep_what_was_learned():
    old, new = trained(), Forecaster(horizons=[20, 500], inputs=["pump"])
    new.stream.load(old.stream.dump())
    before, after = (each.update(TIMES[300], VALUES[300], {"pump": PUMP[300]}) for each in (old, new))
    assert (after.seq, after.status) == (301, "ok")
    assert (after.expected, after.expected_hi) == pytest.approx((before.expected, before.expected_hi), rel=1e-3)
    assert [accuracy.scored > 0 for accuracy in new.status().forecasts] == [True, False]


def test_a_model_file_starts_a_new_run_unless_it_does_not_match(tmp_path):
    trained().save(path := tmp_path / "tank.model")
    forecaster = Forecaster.of(start_from(path, "tank", None, {"": Options()}, ["pump"]))
    found = forecaster.update_many(TIMES[:100] - 1e6, VALUES[:100], {"pump": PUMP[:100]})
    assert (found.seq[0], math.isnan(found.expected[0]), forecaster.status().scored) == (1, True, 99)
    with pytest.raises(UsageError, match=r"inputs \[pump\], and this stream has \[valve\]"):
        start_from(path, "tank", None, {"": Options()}, ["valve"])
    with pytest.raises(UsageError, match=r"model\.kind"):
        start_from(path, "tank", model_from_table({"kind": "level"}), {"": Options()}, ["pump"])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda good: good[:-9], "damaged"),
        (lambda good: good.replace(b"model ", b"model 9", 1), "newer streamsde"),
        (lambda good: b"t,y\n0,1\n", "not a .model file"),
    ],
)
def test_an_unusable_model_file_says_why(tmp_path, spoil, cause):
    trained().save(path := tmp_path / "tank.model")
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(StreamsdeError, match=cause):
        Forecaster.load(path)


def test_times_may_be_datetimes():
    start = datetime.fromtimestamp(TIMES[0], UTC)
    stamps = [start + timedelta(seconds=10 * n) for n in range(5)]
    for times in (stamps, TIMES[:5].astype("datetime64[s]")):
        assert Forecaster().update_many(times, VALUES[:5]).time.tolist() == TIMES[:5].tolist()
    assert Forecaster(horizons=[timedelta(minutes=1)]).update(start, 1).forecast[0].time == TIMES[0] + 60


def test_planned_forecasts_and_paths_follow_the_model_and_change_nothing():
    forecaster = Forecaster(Relaxing(keep=0.5))
    forecaster.update(0, 8.0)
    outlook, paths = forecaster.forecast([1, 2, 3]), forecaster.sample([1, 2, 3], paths=4000)
    assert outlook.mean.tolist() == [4, 2, 1]
    np.testing.assert_allclose([paths.mean(axis=0), paths.std(axis=0)], [outlook.mean, outlook.sd], atol=0.06)
    assert np.cov(paths.T)[0, 1] == pytest.approx(0.5, abs=0.06)
    assert forecaster.update(1, 4.0).expected == 4


def test_a_diverged_model_is_reset_and_never_published():
    values = np.random.default_rng(0).normal(size=200)
    values[100] = 0.25
    found = Forecaster(Relaxing(keep=0.1, poison=0.25)).update_many(range(200), values)
    assert np.isfinite([found.expected[1:], found.forecast[1].lo[1:]]).all()
    assert found.status[[99, 100, 150]].tolist() == ["ok", "degraded", "ok"]
    assert found.expected[102] == 0.1 * values[101]


def test_several_sensors_are_counted_and_named_apart():
    forecaster = Forecaster(name="rig", outputs=["top", "bottom"])
    names = [forecaster.update(0, 1.0, output=output).stream for output in ("top", "bottom")]
    assert names == ["rig/top", "rig/bottom"]
    with pytest.raises(UsageError, match="name the sensor"):
        forecaster.update(1, 1.0)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Forecaster("levle"), "did you mean 'level'"),
        (lambda: Forecaster(horizon=60), "did you mean 'horizons'"),
        (lambda: Forecaster(level=95), "such as 0.95"),
        (lambda: trained().update(2e9, 1.0, {"valve": 1}), "'valve' is not among the inputs"),
        (lambda: Forecaster().update_many([1, 2], [1, 2, 3]), "there are 2 times"),
    ],
)
def test_mistakes_name_their_cause(mistake, message):
    with pytest.raises(UsageError, match=message):
        mistake()


GAPS = st.sampled_from([0.0, 1e-3, 1.0, 1.0, 1.0, -5.0, 3e6, math.nan])
NUMBERS = st.floats(-10, 10) | st.floats()


@given(st.lists(st.tuples(GAPS, NUMBERS, NUMBERS), max_size=120))
def test_any_readings_give_finite_ordered_bands_and_counts_that_add_up(readings):
    forecaster, clock = Forecaster(horizons=[2, 1000], thresholds={"top": {"above": 3}}), 0.0
    for gap, value, level in readings:
        prediction = forecaster.update(clock + gap, value, {"u": level})
        clock += gap if gap > 0 else 0
        if prediction and prediction.seq > 1:
            bands = [(prediction.expected_lo, prediction.expected, prediction.expected_hi)]
            for lo, mean, hi in bands + [(each.lo, each.mean, each.hi) for each in prediction.forecast]:
                assert -math.inf < lo <= mean <= hi < math.inf
            assert 0 <= prediction.thresholds["top"].probability <= 1
            assert math.isfinite(prediction.estimate + prediction.estimate_sd + prediction.rate)
    counts = forecaster.status().counts
    assert counts.pop("received") == sum(counts.values()) == len(readings)
    assert min(counts.values()) >= 0


def test_one_horizon_or_input_needs_no_list():
    forecaster = Forecaster("level", horizons="10m", inputs="pump", stale_after=timedelta(hours=1))
    options = forecaster.stream.options[""]
    assert (options.horizons, options.stale_after, forecaster.stream.inputs) == ((600,), 3600, ("pump",))


def test_values_and_times_as_numpy_and_pandas_hold_them():
    forecaster = Forecaster("level")
    found = forecaster.update_many(["1970-01-01T01:00:01+01:00", "1970-01-02"], np.ma.masked_equal([1, -999], -999))
    np.testing.assert_equal([found.time, found.value], [[1, 86_400], [1, math.nan]])
    assert forecaster.update(timedelta(days=2), pd.NA) is None
    assert forecaster.status().counts["missing"] == 2
    assert Forecaster("level").update(0, 1, pd.Series({"pump": 2, "fan": 1})).value == 1
    for wrong in (("noon", 1), (0, "warm"), (0, 1, [2.5])):
        with pytest.raises(UsageError):
            forecaster.update(*wrong)


def test_planned_forecasts_and_paths_stay_in_the_range():
    forecaster = Forecaster("level", range=(0, 1))
    forecaster.update_many(range(100), np.random.default_rng(0).integers(2, size=100))
    outlook, paths = forecaster.forecast([200]), forecaster.sample([200])
    assert (outlook.lo[0], outlook.hi[0], paths.min(), paths.max()) == (0, 1, 0, 1)


def test_every_sensor_of_a_joint_model_samples_from_the_present():
    states = {name: {"known": f"-{name}", "diffusion": 0.1, "range": [-2, 2]} for name in "ab"}
    model = {"kind": "gp-drift", "states": states, "sensors": {name: {"noise": 0.1} for name in "ab"}}
    forecaster = Forecaster(model, outputs=["a", "b"])
    for output in "ab":
        forecaster.update(0, 1.0, output=output)
    expected = forecaster.forecast([0.1, 5], output="b").mean
    assert forecaster.sample([0.1, 5], output="b").mean(axis=0) == pytest.approx(expected, abs=0.1)
