"""The page of `streamsde report`, in headless Chromium and on paper."""

import numpy as np
import pytest
from playwright.sync_api import expect
from support.gestures import fits_its_width, printed
from support.stage import Stage

from streamsde.cli import main

T0 = 1_767_222_000  # the midnight in Berlin that began 2026
NAME = "building-a-cold-room-1-freezer-17-temperature"
REASON = "<img src=x> too warm"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Two days of a freezer, with an excursion at 10:00 and a gap from 20:00."""
    folder, minutes = tmp_path_factory.mktemp("report"), np.delete(np.arange(2880.0), slice(1201, 1320))
    stage = Stage(folder / "state")
    stage.store(NAME, T0 + 60 * minutes, np.where((minutes >= 600) & (minutes < 690), -55.25, -80.0))
    stage.log(NAME, ("alarm", T0 + 60.0 * 610, REASON), ("clear", T0 + 60.0 * 700, "cold"))
    config = f'streams.{NAME} = {{ topic = "t", unit = "°C", thresholds.warm.above = -70 }}'
    (folder / "c.toml").write_text(config, encoding="utf-8")
    flags = f"-c {folder}/c.toml --since 2026-01-01 --until 2026-01-03 --timezone Europe/Berlin --out {folder}/r.html"
    assert main(["report", *flags.split()]) == 0
    return (folder / "r.html").as_uri()


def test_it_fits_a_phone_and_loads_nothing(report, phone):
    phone.on("request", lambda request: request.url == report or phone.errors.append(request.url))
    phone.goto(report)
    expect(phone.locator("body")).to_contain_text("Europe/Berlin")
    assert fits_its_width(phone)
    assert phone.locator("img").count() == 0


def test_it_prints_whole_and_dark_on_white_from_a_wide_dark_window_elsewhere(report, tab, tmp_path):
    page = tab(viewport={"width": 2200, "height": 1000}, color_scheme="dark", timezone_id="America/Los_Angeles")
    page.goto(report)
    text = printed(page, tmp_path)
    for words in ("Europe/Berlin", "2026-01-01 10:00", "55.25", "2026-01-01 20:00"):
        assert words in text
