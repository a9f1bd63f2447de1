"""What a report keeps of a long record."""

import numpy as np
from support.messages import START, prediction

from streamsde.web.outline import COLUMNS, Outline


def outlined(seconds, values, most, inputs=None):
    outline, p = Outline(most, inputs is not None), prediction()
    for row, (p.time, p.value) in enumerate(zip((START + seconds).tolist(), values.tolist(), strict=True)):
        p.expected_lo, p.expected_hi = p.value - 0.01, p.value + 0.01
        outline.add(p, () if inputs is None else (inputs[row],))
    rows, gaps = outline.finished()
    line = dict(zip((*COLUMNS, "input"), rows.T, strict=False))
    return line | {"time": line["time"] - START}, (gaps - START).tolist()


def test_a_short_record_is_kept_whole():
    line, gaps = outlined(np.arange(3000.0), np.arange(3000) / 7, 3000)
    assert (line["value"].tolist(), gaps) == ((np.arange(3000) / 7).tolist(), [])


def test_a_long_record_keeps_its_gap_its_spike_and_its_smooth_shape():
    seconds = np.delete(np.arange(300_000.0), slice(100_001, 100_600))
    spike, heater = (seconds >= 200_000) & (seconds < 200_005), 1.0 * (seconds >= 250_003)
    smooth = np.sin(seconds / 3000)
    values = smooth + np.random.default_rng(0).normal(0, 0.02, len(seconds)) + spike
    line, gaps = outlined(seconds, values, 12_000, heater)

    assert len(line["time"]) == 12_000
    assert gaps == [[100_000, 100_600]]
    assert {0, 100_000, 100_600, 250_002, 250_003, 299_999} <= set(line["time"])
    kept = np.searchsorted(seconds, line["time"])
    raised = np.flatnonzero(line["max"] > smooth[kept] + 0.5)
    assert (line["time"][raised[0] - 1], line["time"][raised[-1] + 1]) == (199_999, 200_005)
    assert np.std(np.delete(line["value"] - smooth[kept], raised)) < 0.022  # so the line is no sawtooth of extremes
    assert (line["value"] == values[kept]).all()
    assert (line["lo"] == values[kept] - 0.01).all()
    firsts = np.r_[0, kept[:-1] + 1]
    assert (line["min"] == np.minimum.reduceat(values, firsts)).all()
    assert (line["max"] == np.maximum.reduceat(values, firsts)).all()
    assert line["count"].sum() == len(values)


def test_a_constant_with_more_gaps_than_rows_still_fits_and_keeps_the_longest():
    seconds = np.arange(20_000.0) + 100 * (np.arange(20_000) // 40) + 1000 * (np.arange(20_000) >= 10_000)
    line, gaps = outlined(seconds, np.ones(20_000), 400)
    assert len(line["time"]) == 400
    assert [seconds[9999], seconds[10_000]] in gaps


def test_a_fast_record_has_short_gaps():
    seconds = np.delete(np.arange(1000) / 128, slice(257, 512))
    assert outlined(seconds, np.sin(seconds), 1000)[1] == [[2, 4]]
