"""The report of `replay` and `fit`, in headless Chromium."""

import math
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from support.gestures import check_printed_plot, drag, fits_its_width, printed, touch
from support.messages import START, prediction, status

from streamsde.cli import main
from streamsde.engine.options import Threshold
from streamsde.web.report import Report

MARKUP = "</script><img src=x><!--{0}"
LOGGERS = {
    "campbell_toa5.dat": "--value 3",
    "hobo_semicolon_decimal_comma.txt": "--value 3",
    "hobo_title_ampm.csv": "--value Temp",
    "home_assistant_history.csv": "",
    "influxdb_annotated.csv": "--where _field=co2_ppm",
    "labview.lvm": "--value 2",
    "separate_date_time.csv": "--value 3",
    "tide_gauge_meds.csv": "",
}


def visit(page, path):
    page.on("request", lambda request: request.url.startswith("file:") or page.errors.append(request.url))
    page.goto(path.as_uri())
    return page


@pytest.fixture
def opened(tmp_path):
    def open_report(page, report, title="A record", **options):
        (tmp_path / "report.html").write_bytes(report.page(title, **options))
        return visit(page, tmp_path / "report.html")

    return open_report


@pytest.fixture
def replayed(tmp_path):
    """Call it with a tab, a file or its lines, and flags."""

    def replay(page, file, flags=""):
        if not isinstance(file, Path):
            (tmp_path / "log.csv").write_text("\n".join(file), encoding="utf-8")
            file = tmp_path / "log.csv"
        assert main(["replay", str(file), "--model", "level", *flags.split(), "--report", f"{tmp_path}/r.html"]) == 0
        return visit(page, tmp_path / "r.html")

    return replay


def wave(name="tank", unit=None, thresholds=(), others=(), interval=1.0, **fields):
    report = Report({name: (unit, dict(thresholds))} | dict.fromkeys(others, (None, {})))
    values = [1e6 if seq == 50 else math.sin(seq / 9) for seq in range(200)]
    report.add([prediction(name, n, v, interval=interval, outlier=n == 50) for n, v in enumerate(values)], [], {})
    for each in (name, *others):
        report.scores(status(each, interval=interval, **fields), True)
    return report


def span_of(page):
    return np.ptp(page.evaluate("views[0].span.times()"))


def test_all_that_a_model_learned_is_shown_in_plain_words(page, opened):
    drift = {"x": [0, 1, 2], "mean": [1e-7, 0, -2e-7], "sd": [0, 0, math.nan], "label": "jerk from rest, per s³"}
    model = {"drift": drift, "members": {"a": 0.25, "b": 0.75}, "beta": 400.0, "cycle": 7200, "x": {"lags": [1, 2]}}
    opened(page, wave(model=model), parameters={"noise_sd": 0.125})
    expect(page.locator("canvas")).to_have_count(3)
    expect(page.locator(".model .bars div")).to_have_text(["b75%", "a25%"])
    facts = ["β, precision of the noise400", "cycle2 h", "x · lags1, 2", "noise sd0.125"]
    expect(page.locator(".facts div")).to_have_text(facts)
    expect(page.locator(".drift")).to_contain_text("pulled up (above zero) or down")
    rate = {"x": [0, 10], "mean": [0.001, -0.001], "label": "rate, per s"}
    assert page.evaluate("drifts => drifts.map((drift) => driftAxes(drift, 'K'))", [drift, rate]) == [
        {"xTitle": "Value, K", "yTitle": "Pull, % of its strongest", "factor": pytest.approx(5e8)},
        {"xTitle": "Value, K", "yTitle": "Rate, K/h", "factor": 3600},
    ]


def test_an_outlier_does_not_flatten_the_plot_a_drag_zooms_and_a_fast_record_shows_milliseconds(page, opened):
    opened(page, wave(unit="cm", interval=0.013))
    assert page.evaluate("views[0].plots[0].scales.y.max") < 3
    assert page.evaluate("views[0].plots.map((plot) => plot.axes[1].label)") == ["cm", "cm"]
    whole = span_of(page)
    drag(page, 0.02, 0.12)
    assert span_of(page) == pytest.approx(whole / 10, rel=0.05)
    expect(page.get_by_role("button", name="All")).to_have_attribute("aria-pressed", "false")
    page.locator(".u-over").first.hover()
    assert "Expected" in page.locator(".tip").first.inner_text()
    assert page.locator(".tip b").first.inner_text()[:-3] == "2025-12-29 09:20:00."


def test_a_phone_zooms_by_touch_and_needs_no_sideways_scrolling(phone, opened):
    opened(phone, wave("long" * 40, others=["silent"], value=math.nan, time=math.nan))
    expect(phone.locator("h1")).to_have_count(2)
    assert fits_its_width(phone)
    whole = span_of(phone)
    touch(phone, (0.25, 0.75))
    assert span_of(phone) == pytest.approx(whole / 2, rel=0.05)
    touch(phone, (0.4, 0.1), (0.6, 0.9))
    assert span_of(phone) == pytest.approx(whole / 8, rel=0.1)


def test_a_long_record_is_drawn_with_its_gap_and_its_spike_as_they_were(page, opened):
    report, seconds = Report({"tank": (None, {})}), (*range(10_001), *range(10_600, 30_000))
    report.add([prediction(seq=n, value=math.sin(n / 3000) + (11_000 <= n < 11_005)) for n in seconds], [], {})
    report.scores(status(), True)
    opened(page, report)
    expect(page.locator(".card .note").first).to_contain_text("12,000 of 29,401 readings")
    time, lo, hi, value = np.array(page.evaluate("[0, 1, 2, 6].map((k) => views[0].plots[0].data[k])"), float)[:, :-1]
    assert (time[np.isnan(value)] - START).tolist() == (time[np.isnan(lo)] - START).tolist() == [10_300]
    assert not ((value < lo) | (value > hi)).any()
    raised = np.flatnonzero(value > np.sin((time - START) / 3000) + 0.5)
    assert (time[[raised[0] - 1, raised[-1] + 1]] - START).tolist() == [10_999, 11_005]


def test_names_stay_text(page, opened):
    report = wave(MARKUP, MARKUP, {MARKUP: Threshold(above=0.5)}, model={MARKUP: MARKUP, "members": {MARKUP: 1.0}})
    opened(page, report, MARKUP, parameters={MARKUP: MARKUP})
    expect(page.locator("h1")).to_have_text(MARKUP)
    assert (page.title(), page.locator("img").count()) == (MARKUP, 0)


def test_numbers_keep_the_digits_that_matter(page, opened):
    opened(page, wave())
    cases = {
        "number(21.537, 0.3)": "21.5",
        "number(10000000.0412, 0.002)": "10000000.041",
        "number(-0.0001, 0.5)": "0.000",
        "number(2.834e-9, 2e-11)": "2.83e−9",
        "number(null)": "–",
        "duration(3600)": "1\u00a0h",
        "amount({ latest: { expected_sd: 1e-5 } }, 1013.25)": "1013.25",
        "amount({ latest: { expected_sd: 1e-5 } }, 1013.2500001)": "1013.25",
        "amount({ latest: { expected_sd: 30 } }, 1200.2)": "1200",
        "banded({ latest: { expected_sd: 0.01 } }, 38.241, 25.913, 50.577)": "38.2 (25.9 to 50.6)",
        "score(0.491)": "+49.1%",
    }
    assert {call: page.evaluate(call) for call in cases} == cases


def test_the_report_of_every_logger_file_opens(page, replayed, data):
    assert {file.name for file in (data / "loggers").iterdir()} == set(LOGGERS)
    for name, flags in LOGGERS.items():
        replayed(page, data / "loggers" / name, flags)
        assert page.evaluate("views[0].plots[0].data[0].length") > 1
        assert page.errors == [], name


@pytest.mark.parametrize(
    ("zone", "period"),
    [
        ("Europe/Berlin", "2026-03-29 00:00:00 to 2026-03-29 04:00:00, time zone Europe/Berlin"),
        ("UTC+1", "2026-03-29 00:00:00 to 2026-03-29 03:00:00, time zone UTC+01:00"),
    ],
)
def test_times_are_the_files_wherever_it_is_opened(tab, replayed, zone, period):
    start = datetime(2026, 3, 28, 23, tzinfo=UTC).timestamp()  # two hours before Berlin's clocks go forward
    rows = (f"{start + 60 * n:.0f},{n % 7}" for n in range(181))
    page = replayed(tab(timezone_id="America/Los_Angeles"), ["time,level", *rows], f"--timezone {zone}")
    expect(page.locator(".heading p")).to_have_text(period)
    assert page.evaluate("views[0].plots[0].axes[0]._values[0]") == "00:00\n29 Mar"


@pytest.mark.parametrize(("rows", "scored", "caveat"), [(20, 19, "ended during the warm-up"), (30, 1, "too few")])
def test_a_short_export_is_named_by_its_series_and_says_how_little_was_scored(page, replayed, rows, scored, caveat):
    lines = (f"sensor.attic,{n % 3},2026-05-26T07:{n:02}:00Z" for n in range(rows))
    replayed(page, ["entity_id,state,last_changed", *lines])
    expect(page.locator("h1")).to_have_text("sensor.attic")
    expect(page.locator(".tile", has_text="Coverage")).to_contain_text(f"of {scored} scored, inside the 95% band")
    expect(page.locator(".caveat")).to_contain_text(caveat)


def test_limits_crossings_alarms_inputs_and_gaps_are_shown(page, replayed, tmp_path):
    (tmp_path / "c.toml").write_text('[streams.oven]\ntopic = "t"\nthresholds.hot.above = 60\ninputs.power = {}')
    rows = (f"{1.77e9 + 60 * n:.0f},{50 + n % 2 + 20 * (n >= 300)},{n // 300}" for n in range(400) if not 99 < n < 150)
    replayed(page, ["time,oven (°C),power", *rows], f"-c {tmp_path}/c.toml")
    for words in ("Passed a limit", "Alarm", "Gap"):
        expect(page.locator(".key").first).to_contain_text(words)
    expect(page.locator(".raised")).to_contain_text("hot: ")
    assert page.evaluate("views[0].line.crossings") == [[1.77e9 + 60 * 300, 60]]
    assert page.evaluate("limits(views[0].stream)[0].rule") == "above 60\u00a0°C"
    assert page.evaluate("views[0].plots.map((plot) => plot.axes[1].label)") == ["°C", "°C", "power"]
    assert page.evaluate("views[0].plots[2].data[1]") == [0] * 100 + [None] + [0] * 150 + [1] * 100


def test_it_prints_whole_and_dark_on_white_from_a_wide_dark_window(tab, opened, tmp_path):
    page = opened(tab(viewport={"width": 2200, "height": 1000}, color_scheme="dark"), wave())
    assert "Readings and forecast" in printed(page, tmp_path)
    check_printed_plot(tmp_path)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("flag", ["--report", "--out"])
def test_an_output_that_cannot_be_written_is_named(tmp_path, capsys, flag):
    (tmp_path / "log.csv").write_text("time,level\n" + "".join(f"{n},{n % 5}\n" for n in range(50)))
    assert main(["replay", str(tmp_path / "log.csv"), "--model", "level", flag, "/dev/full"]) == 1
    said = capsys.readouterr()
    assert said.err == "streamsde: cannot write /dev/full: No space left on device\n"
    assert ("next reading" in said.out) == (flag == "--report")
