"""`streamsde report`."""

import math
import re
from contextlib import closing
from html import unescape

import numpy as np
import pytest

from streamsde.cli import main
from streamsde.engine.alarms.events import Event
from streamsde.store.history import Action
from streamsde.store.history.catalog import Limit
from streamsde.store.history.events import add_events
from streamsde.store.history.excursions import find_excursions
from streamsde.store.history.rows import select
from streamsde.store.history.summaries import singly
from streamsde.store.migration.folder import open_for_writing

T0 = 1_767_222_000  # the midnight in Berlin that began 2026
NOTE = '<img src=x onerror="alert(1)"> door shut'
CONFIG = """
streams.freezer = { topic = "freezer", unit = "°C", thresholds.warm.above = -70 }
streams.unheard.topic = "unheard"
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two days of a freezer, with a door at 01:40, a failure at 10:00, and a gap from 20:00."""
    folder, values = tmp_path_factory.mktemp("report"), np.full(2880, -80.0)
    values[100], values[600:690], values[650] = -69.5, -60.0, -55.25
    rows = (f"{T0 + 60 * n},{value}\n" for n, value in enumerate(values) if not 1200 < n < 1320)
    (folder / "freezer.csv").write_text("time,value\n" + "".join(rows))
    (folder / "c.toml").write_text(CONFIG, encoding="utf-8")
    assert main(["import", str(folder / "freezer.csv"), "-c", str(folder / "c.toml")]) == 0
    changes = ("alarm", 610), ("clear", 700)
    logged = [Event("freezer", "threshold", "warm", state, T0 + 60.0 * n, "warm") for state, n in changes]
    logged += [Action("freezer", "acknowledge", T0 + 60.0 * 620, "kim", NOTE)]
    logged += [Event("freezer", "sensor", "sensor", "alarm", T0 + 60.0 * 1210, "silent")]
    with closing(open_for_writing(folder / "state")) as db:
        add_events(db, logged)
    return folder


def report(folder, *arguments, code=0):
    flags = "-c", str(folder / "c.toml"), "--timezone", "Europe/Berlin", "--out", str(folder / "r.html")
    assert main(["report", *flags, *arguments]) == code
    return (folder / "r.html").read_text(encoding="utf-8") if not code else ""


def words(html):
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", html.partition("<body>")[2])).split())


def test_it_gives_extremes_excursions_with_who_acknowledged_them_and_gaps_in_a_named_zone(folder):
    said = words(report(folder, "--since", "2026-01-01", "--until", "2026-01-03T06:00"))
    for expected in (
        "All times are in Europe/Berlin (UTC+01:00)",
        "freezer −80.00 °C −79.34 °C −55.25 °C 2 (1 h 31 min) 2 (1 not acknowledged) 2 (8 h 1 min)",
        "warm 2026-01-01 01:40:00 1 min −69.50 °C 01:40:00 none",
        "warm 2026-01-01 10:00:00 1 h 30 min −55.25 °C 10:50:00 Alarm at 10:10:00 Acknowledged by kim at 10:20:00",
        NOTE,
        "silent Not acknowledged",
        "2026-01-01 20:00:00 2026-01-01 22:00:00 2 h 2026-01-02 23:59:00 2026-01-03 06:00:00 6 h 1 min",
        "Fri 02 Jan −80.00 −80.00 −80.00",
        "unheard There is no usable reading",
    ):
        assert expected in said


def test_a_span_that_cuts_an_excursion_says_so_and_holds_nothing_from_beyond_it(folder):
    said = words(report(folder, "free*", "--since", "2026-01-01T10:05", "--until", "2026-01-01T10:50"))
    assert "10:05:00 began before this period 45 min had not ended −60.0 °C" in said
    assert "−55.25" not in said
    assert "unheard" not in said


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["frezer"], "did you mean 'freezer'"),
        (["--until", "2020-01-01"], "nothing is recorded"),
        (["--out", "state/streamsde.db"], "would be overwritten"),
    ],
)
def test_a_mistake_is_named(folder, capsys, monkeypatch, arguments, complaint):
    monkeypatch.chdir(folder)
    report(folder, *arguments, code=2)
    assert complaint in capsys.readouterr().err


@pytest.mark.parametrize("seed", range(20))
def test_excursions_are_the_same_however_the_readings_are_paged(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=80)
    rows = singly({"time": np.arange(80.0), "value": values, "mark": np.zeros(80)})
    pages = [select(rows, part) for part in np.split(np.arange(80), np.sort(random.integers(80, size=30)))]
    text = "".join("x" if value < -0.8 else "." for value in values)
    runs = [match.span() for match in re.finditer(r"x(\.{0,2}x)*", text)]
    expected = [(start, end if end < 80 else math.inf, values[start:end].min()) for start, end in runs]
    assert [(each.start, each.end, each.peak) for each in find_excursions(pages, Limit(-0.8, -1))] == expected
