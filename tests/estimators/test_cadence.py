from statistics import median_low

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamsde.estimators.core.cadence import Cadence


@given(st.lists(st.sampled_from([0.0, 1.0, 1.0, 2.0]) | st.floats(0.1, 4.9), min_size=40, max_size=150))
def test_the_interval_is_the_median_of_the_latest_gaps(gaps):
    cadence, seen = Cadence(), []
    for gap in gaps:
        cadence.add(gap)
        if gap:
            seen.append(gap)
            assert cadence.interval == median_low(seen[-31:])


def intervals(gaps):
    cadence = Cadence()
    return [(cadence.add(gap), cadence.interval)[1] for gap in gaps]


@pytest.mark.parametrize("size", [2, 3, 10, 15])
def test_readings_in_bursts_have_the_interval_of_the_bursts(size):
    assert set(intervals(([0.002] * (size - 1) + [60.0]) * 40)[3 * size :]) == {60}


def test_two_outages_do_not_move_it_and_a_faster_rate_does():
    assert set(intervals([1.0] * 10 + [1e6, 1.0, 1e5] + [1.0] * 40)) == {1}
    assert intervals([60.0] * 40 + [0.1] * 30)[-1] == 0.1
