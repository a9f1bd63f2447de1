import json
import re

import numpy as np
from support.messages import prediction, status

from streamsde.web import report as reports
from streamsde.web.report import Report


def data_in(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text(encoding="utf-8"))[1])


def test_a_short_record_is_kept_whole(tmp_path):
    report = Report()
    for seq in range(1, 3001):
        report.prediction(prediction(seq=seq, value=seq / 7))
    report.write(tmp_path / "r.html", "A record")
    assert data_in(tmp_path / "r.html")["streams"][0]["history"]["value"] == [seq / 7 for seq in range(1, 3001)]


def test_a_long_record_keeps_its_extremes_evenly_in_bounded_space(tmp_path):
    values = np.random.default_rng(0).normal(size=300_000)
    values[[5, 123_456]] = 50, -50
    report = Report()
    for seq, value in enumerate(values.tolist()):
        report.prediction(prediction(seq=seq, value=value, outlier=seq == 777))
        assert len(report.rows["tank"]) <= reports.BUFFER_BYTES
    report.status(status())
    report.write(tmp_path / "r.html", "A record")

    history = data_in(tmp_path / "r.html")["streams"][0]["history"]
    kept = np.array(history["seq"], int)
    assert (tmp_path / "r.html").stat().st_size < 2.5e6
    assert history["value"] == values[kept].tolist()
    assert (np.diff(kept) > 0).all()
    assert {0, 777, *range(299_400, 300_000)} <= set(kept)
    blocks = values[: 292 * 1024].reshape(-1, 1024)
    assert {*blocks.min(axis=1), *blocks.max(axis=1)} <= set(history["value"])
    assert np.ptp(np.histogram(kept, bins=9, range=(0, 270_000))[0]) <= 6
