import numpy as np
import pytest

from streamsde.engine.past import OLDER, RECENT, Past


def filled(times, values):
    past = Past(1)
    for time, value in zip(times.tolist(), values.tolist(), strict=True):
        past.add(time, value, np.array([2 * value]))
    return past


@pytest.mark.parametrize("seed", range(3))
def test_coarsening_keeps_the_order_the_totals_and_the_recent_readings(seed):
    random = np.random.default_rng(seed)
    times, values = np.cumsum(random.exponential(1, 60_000)), random.normal(5, 1, 60_000)
    kept_times, kept, inputs, counts = filled(times, values).entries()
    assert len(kept) < 1.05 * (RECENT + OLDER)
    assert np.all(np.diff(kept_times) > 0)
    assert (counts.sum(), counts @ kept, counts @ kept_times) == pytest.approx((60_000, values.sum(), times.sum()))
    assert np.array_equal(kept[-RECENT:], values[-RECENT:])
    assert inputs[:, 0] == pytest.approx(2 * kept)


def test_the_resolution_follows_the_age_and_a_pause_is_not_averaged_over():
    times = np.r_[0:20_000, 50_000:130_000].astype(float)
    kept_times, kept, _, counts = filled(times, 1.0 * (times > 30_000)).entries()
    assert set(kept) == {0, 1}
    assert np.all(counts[:-RECENT] < 0.01 * (times[-1] - kept_times[:-RECENT]))


def test_an_earlier_run_moves_back_by_whole_weeks():
    past = filled(1e6 + np.arange(100.0), np.zeros(100))
    past.begin_run(5.0)
    assert past.end == 1e6 + 99 - 2 * 7 * 86_400
