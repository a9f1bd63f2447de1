"""The overview, the events and the sign-in, in headless Chromium."""

import re
import time

import numpy as np
import pytest
from playwright.sync_api import expect
from support.gestures import fits_its_width, printed
from support.stage import Stage, alarm

from streamsde.engine.messages import Crossing

MARKUP = "<img src=x>&#"
TOKEN = "a+token+of+16/letters="
UNCUT = "(elements) => elements.every((each) => each.scrollWidth <= each.clientWidth)"


def test_it_leads_with_what_needs_a_person_and_counts_down(stage, page, tmp_path):
    soon = {"thresholds": {"warm": Crossing(0.9, 100.0, 80.0, 900.0)}}
    stage.freezer("a", -72, alarm("a", "warning"), latest=soon)
    stage.freezer(MARKUP, -52, alarm(MARKUP, reason=MARKUP), alarm(MARKUP, kind="sensor"), health="stale")
    stage.freezer("c", reason="forecasting; timestamps are 1 h ahead of their arrival, so check `timezone`")
    stage.freezer("d", 85, latest={"outlier": True})
    stage.freezer("e", health="warming", reason="learning")
    stage.freezer("f", latest={"thresholds": {"warm": Crossing(0.0, 7 * 86_400.0)}})
    page.goto(stage.url)
    expect(page.locator("h1")).to_have_text("2 streams need a person")
    expect(page.locator(".standing .pill")).to_have_text(["Alarm", "Alarm", "Warning"])
    cards = [MARKUP, "above −70", "Learning", "check `timezone`", "85°Coutlier", "above −70\u00a0°C in 7\u00a0days"]
    expect(page.locator(".stream")).to_contain_text(cards)

    def countdown():
        return re.search(r"in (\d+)\u00a0s, at (\d\d:\d\d)", page.locator(".headline").last.inner_text()).groups()

    left, at = countdown()
    assert at == time.strftime("%H:%M", time.gmtime(stage.board.panels["a"].latest.time + 100))
    expect(page.locator(".headline").last).not_to_contain_text(f"in {left}\u00a0s")
    assert int(countdown()[0]) < int(left)
    stage.freezer("a", -72, alarm("a", "warning"), latest=soon | {"time": time.time() - 101})
    expect(page.locator(".headline").last).to_contain_text("due now")

    text = printed(page, tmp_path)
    assert "2 streams need a person" in text
    assert "Acknowledge" not in text
    page.get_by_role("button", name="Alarm").click()
    expect(page.locator(".stream h2")).to_have_text([MARKUP])
    assert (page.url, page.locator("img").count()) == (stage.url + "#only=alarm", 0)


def test_ages_run_on_while_the_daemon_is_away(stage, page):
    stage.freezer("a", latest={"time": time.time() + 3600})
    page.goto(stage.url)
    expect(page.locator(".age")).to_have_text("just now")
    stage.freezer("a", -79)
    expect(page.locator(".stream .figure")).to_contain_text("−79")
    stage.__exit__()
    expect(page.locator("#link")).to_have_text("Offline")
    expect(page.locator(".age")).to_have_text(re.compile(r"\d\u00a0s ago"))
    page.close()
    page.errors[:] = [error for error in page.errors if "net::ERR_" not in error]


def test_long_names_are_told_apart_on_a_phone_with_states_and_ages_in_words(stage, phone):
    for number in range(1, 21):
        stage.freezer(f"lab-building-{'ab'[number % 2]}-first-floor-cold-room-1-freezer-{number}-temperature")
    phone.goto(stage.url)
    differing = phone.locator(".stream .name span:not(.shared)")
    expect(differing).to_contain_text(["building-a-", "freezer-2-", "building-a-", "freezer-4-"])
    assert differing.evaluate_all(UNCUT)
    for part, words in ((".pill", "OK"), (".age", re.compile("just now|ago"))):
        expect(phone.locator(f".stream {part}").first).to_have_text(words)
        assert phone.locator(f".stream {part}").first.bounding_box()["width"] > 30
    assert fits_its_width(phone)


def test_2000_streams_scroll_and_are_searched_and_going_back_keeps_the_place(stage, page):
    for number in range(2000):
        stage.freezer(f"freezer-{number}")
    page.goto(stage.url)
    expect(page.locator(".heading")).to_contain_text("2,000 streams")
    page.keyboard.press("End")
    expect(last := page.get_by_title("freezer-1999", exact=True)).to_be_in_viewport()
    assert page.locator(".stream").count() < 60
    page.evaluate("location.hash = 'events'")
    expect(page.locator("h1")).to_have_text("Events")
    page.go_back()
    expect(last).to_be_in_viewport()
    page.get_by_label("Find a stream").fill("freezer 199 ")
    expect(page.locator(".stream h2")).to_have_text(["freezer-199", *(f"freezer-199{n}" for n in range(10))])


def test_events_are_listed_latest_first_and_lead_to_their_plot(stage, phone):
    now = round(time.time())
    stage.log("a", ("warning", now - 7200, "warming"), ("alarm", now - 5400, MARKUP), ("clear", now - 3600, "cold"))
    stage.store("b", np.array([now - 20 * 86_400.0]), np.array([-60.0]))
    stage.log("b", ("alarm", now - 20 * 86_400, "long ago"))
    phone.goto(stage.url + "#events")
    expect(phone.locator(".event p")).to_have_text(["cold (after 1\u00a0h)", MARKUP, "warming"])
    assert phone.locator(".event").first.get_attribute("href").startswith("#stream=a&from=")
    assert fits_its_width(phone)
    phone.get_by_role("button", name="Month").click()
    expect(phone.locator(".event p").last).to_have_text("long ago")
    phone.goto(stage.url + "#events=b&span=all")
    expect(phone.locator(".event p")).to_have_text(["long ago"])


@pytest.mark.parametrize("by_form", [True, False])
def test_a_wrong_token_is_told_and_the_right_one_stays_out_of_the_address(tmp_path, page, by_form):
    def offer(token):
        if not by_form:
            return page.goto(f"{stage.url}?token={token}#events")
        page.get_by_label("token").fill(token)
        return page.get_by_role("button").click()

    with Stage(tmp_path, TOKEN) as stage:
        page.goto(stage.url + "#events")
        offer("wrong")
        expect(page.get_by_role("alert")).to_have_text("That is not the token.")
        offer(TOKEN + " ")
        expect(page.locator("h1")).to_have_text("Events")
        assert page.url == stage.url + "#events"
        page.close()
    page.errors[:] = [error for error in page.errors if "401" not in error]
