"""A stream's page and the comparison, in headless Chromium."""

import re
import time

import numpy as np
import pytest
from playwright.sync_api import expect
from support.gestures import check_printed_plot, drag, fits_its_width, printed, touch
from support.stage import alarm

from streamsde.engine.messages import Accuracy

HOUR, DAY = 3600, 86_400


@pytest.fixture
def now():
    return time.time() // 60 * 60


@pytest.fixture
def freezer(stage, now):
    """A day of readings each minute with a gap, an alarm, an input and past forecasts."""
    times = np.delete(now - 60 * np.arange(1440.0)[::-1], slice(700, 760))
    forecasts = [(at, 600, -79.5, -81, -78) for at in times[::17]]
    stage.store("freezer", times, np.round(-80 + np.sin(times / 900), 1), forecasts, heater=5.0 * (times > now - HOUR))
    stage.log("freezer", ("alarm", now - 6 * HOUR, "too warm"), ("clear", now - 4 * HOUR, "cold again"))
    stage.freezer("freezer", forecasts=[Accuracy(60.0, 99, 0.95, 0.1, 1, 1), Accuracy(600.0, 99, 0.28, 0.3, 1, 1)])
    return stage.url + "#stream=freezer"


def settled(page, condition="true"):
    """The span in view, once it is drawn and a condition holds."""
    page.wait_for_function(f"() => page.line?.time.length && page.fan && ({condition})")
    return page.evaluate("page.span.times()")


def tip_at(page, moment, plot=0):
    area = page.locator(".u-over").nth(plot)
    since, until = page.evaluate("page.span.times()")
    area.hover(position={"x": area.bounding_box()["width"] * (moment - since) / (until - since), "y": 40})
    return page.locator(".tip").nth(plot)


def test_all_shows_three_days_with_their_peak_and_zooming_fetches_each_reading(stage, tab, now):
    times = now - np.arange(3.0 * DAY)[::-1]
    peak = times[20_000]
    stage.store("fast", times, np.where(times == peak, -55.0, -80.0))
    stage.freezer("fast")
    (page := tab()).goto(stage.url + "#stream=fast")
    page.get_by_role("button", name="All").click()
    since, until = settled(page, "Math.max(...page.line.max) === -55")
    assert since < times[0] < now < until
    assert page.evaluate("page.plots.get('readings').scales.y.max") > -55

    for _ in range(2):
        place = (peak - since) / (until - since)
        drag(page, place - 0.02, place + 0.02)
        since, until = page.evaluate("page.span.times()")
    settled(page, "page.line.width === 0 && page.line.mean.includes(-55)")
    assert until - since == pytest.approx(1.26 * 3 * DAY / 25**2, rel=0.15)

    (other := tab(timezone_id="Asia/Tokyo")).goto(page.url)
    other.wait_for_function("() => page.line?.mean.includes(-55)")
    assert other.evaluate("page.span.times()") == [since, until]
    expect(other.locator(".hint")).to_contain_text("Times are in Asia/Tokyo")


def test_the_plot_tells_of_alarms_gaps_inputs_and_past_forecasts_and_prints(freezer, tab, now, tmp_path):
    (page := tab(viewport={"width": 1900, "height": 1200}, color_scheme="dark")).goto(freezer)
    settled(page, "page.plots.has('past')")
    expect(page.locator(".tile", has_text="Coverage")).to_contain_text("Coverage, 10\u00a0min ahead28.0%")
    expect(tip_at(page, now - 5 * HOUR)).to_contain_text("Alarmtoo warm")
    expect(tip_at(page, now - 710 * 60)).to_contain_text("Gapno reading for 61\u00a0min")
    expect(tip_at(page, now - 1800, plot=1)).to_contain_text("heater5")
    both = re.compile(r"Forecast−79.5 \(−81 to −78\)Made10\u00a0min earlierReading−\d\d")
    expect(tip_at(page, now - 3 * HOUR, plot=2)).to_contain_text(both)

    text = printed(page, tmp_path)
    assert "UTC time" in text
    assert "Silence" not in text
    check_printed_plot(tmp_path)


def test_the_fan_suits_the_span_and_keys_move_it(stage, freezer, page):
    page.goto(freezer)
    settled(page, "page.fan.time.at(-1) >= page.span.times()[1]")
    assert 6 * HOUR <= stage.questions[-1].horizon < 7 * HOUR
    page.get_by_role("button", name="1 h").click()
    since, until = settled(page, "page.fan.time.at(-1) - page.fan.time[0] < 1100")
    assert page.url.endswith("#stream=freezer&span=1h")

    page.locator(".u-over").first.focus()
    for key in ("+", "ArrowLeft"):
        page.keyboard.press(key)
    assert page.evaluate("page.span.times()") == pytest.approx([since + 4500 / 8, until - 3 * 4500 / 8], abs=30)
    expect(page).to_have_url(re.compile("&from=.*&to="))
    page.keyboard.press("0")
    expect(page).to_have_url(re.compile("&span=1h$"))


def test_a_phone_pinches_to_zoom(freezer, phone):
    phone.goto(freezer)
    whole = np.ptp(settled(phone, "page.line.width === 300"))
    assert fits_its_width(phone)
    touch(phone, (0.4, 0.1), (0.6, 0.9))
    assert np.ptp(settled(phone, "page.line.width < 300")) == pytest.approx(whole / 4, rel=0.1)


def test_what_if_is_drawn_told_shared_and_refused(freezer, page):
    page.goto(freezer)
    expect(heater := page.get_by_label("heater")).to_have_attribute("placeholder", "5 now")
    heater.fill("12.5")
    heater.press("Enter")
    outcome = re.compile(r": −67.5 \(−68.5 to −66.5\)\u00a0°Cwarm: above −70\u00a0°C in 2\d\u00a0min, at ")
    expect(page.locator(".what-if")).to_contain_text(outcome)
    page.reload()
    expect(page.locator(".key").first).to_contain_text("What if")
    heater.fill("500")
    heater.press("Enter")
    expect(page.locator(".what-if .complaint")).to_have_text("that is beyond the heater")
    page.get_by_role("button", name="Clear").click()
    expect(page.locator(".what-if .complaint")).to_have_count(0)
    assert page.url == freezer
    page.errors[:] = [error for error in page.errors if "400" not in error]


def test_a_restart_keeps_the_forecast_and_a_fault_takes_it_away(stage, freezer, page):
    stage.board.panels["freezer"].latest = None
    page.goto(freezer)
    expect(page.locator(".tile")).to_contain_text(["−80°C", "95%: ", "not foreseen"])
    stage.freezer("freezer", -80, alarm("freezer", kind="sensor"), health="fault", reason="the sensor seems stuck")
    expect(page.locator(".tile")).to_contain_text(["−80°C", "no forecast"])
    expect(page.locator(".about")).to_have_text("the sensor seems stuck")
    assert page.evaluate("page.fans()") == [None, None]
    page.goto(stage.url + "#stream=<b>absent")
    expect(page.locator(".end")).to_have_text("The daemon has no stream named “<b>absent”.")


def test_like_sensors_are_laid_over_one_another(stage, freezer, page, now):
    for number in range(1, 6):
        stage.store(f"freezer-{number}", now - 60 * np.arange(1440.0)[::-1], np.full(1440, -80.0 + number))
        stage.freezer(f"freezer-{number}")
    page.goto(freezer + "&span=6h")
    page.get_by_role("link", name="Compare").click()
    expect(page.locator(".choices [aria-pressed=true]")).to_have_text(
        ["freezer", "freezer-1", "freezer-2", "freezer-3"]
    )
    for name in ("freezer", "freezer-5"):
        page.get_by_role("button", name=name, exact=True).click()
    page.wait_for_function("() => page.chart?.series.length === 13 && page.lines.has('freezer-5')")
    expect(tip_at(page, now - HOUR).locator("div")).to_have_text([f"freezer-{n}−{80 - n}" for n in (1, 2, 3, 5)])
    assert page.url.endswith("#span=6h&" + "&".join(f"compare=freezer-{n}" for n in (1, 2, 3, 5)))
