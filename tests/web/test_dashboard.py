"""The dashboard in headless Chromium, against a daemon in its own process."""

import json
import subprocess
import time

import pytest
from playwright.sync_api import expect
from support.broker import free_port, is_listening, wait_for
from support.daemons import COMMAND
from support.messages import START, status

from streamsde.cli import main
from streamsde.store.status_file import Report
from streamsde.web.terminal import print_status

NOTE = "<img src=x> valve shut"
STREAM = """
[streams.{name}]
topic = "lab/{name}"
unit = "cm"
horizons = ["1s"]
stale_after = "{stale_after}"
thresholds.overflow = {{ above = 90, for = 0.1 }}
model.kind = "level"
"""


class Daemon:
    def __init__(self, folder, broker):
        self.config, self.broker, self.port = folder / "lab.toml", broker, free_port()
        self.url, self.sensor, self.process = f"http://127.0.0.1:{self.port}/", broker.client(), None

    def start(self, *names, stale_after="3s"):
        tables = f'[broker]\nurl = "{self.broker.url}"\n[web]\nlisten = "127.0.0.1:{self.port}"\n'
        self.config.write_text(tables + "".join(STREAM.format(name=name, stale_after=stale_after) for name in names))
        self.process = subprocess.Popen([*COMMAND, "run", "-c", self.config])
        wait_for(lambda: is_listening(self.port) or self.process.poll() is not None)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0

    def send(self, name, *values):
        for value in values:
            self.sensor.publish(f"lab/{name}", str(value))
            time.sleep(0.01)

    def status(self, capsys, *flags):
        capsys.readouterr()
        main(["status", "-c", str(self.config), *flags])
        return capsys.readouterr().out


@pytest.fixture
def daemon(tmp_path, broker):
    daemon = Daemon(tmp_path, broker)
    yield daemon
    daemon.stop()


def expect_drawn(page, last):
    page.wait_for_function("last => page.line?.mean.at(-1) === last && page.plots.has('readings')", arg=last)


def test_a_stream_is_drawn_as_it_comes_and_is_as_before_after_a_kill(daemon, page):
    daemon.start("tank", "vat")
    page.goto(daemon.url)
    expect(page.locator("#link")).to_have_text("Live")
    tank = page.locator(".stream", has_text="tank")
    expect(tank).to_contain_text("no reading yet")

    daemon.send("tank", *(50 + k % 3 for k in range(40)))
    expect(tank.locator(".spark .reading")).to_be_attached()
    tank.click()
    daemon.send("tank", *(95 + k % 3 for k in range(20)), 95.25)
    expect_drawn(page, 95.25)
    expect(page.get_by_text("Made 1\u00a0s earlier")).to_be_visible()
    expect(page.locator(".counts")).to_contain_text("the 61 received")
    expect(page.locator(".heading .pill")).to_have_text(["Alarm", "Stale"])
    expect(page.locator(".heading")).to_contain_text("no usable reading")
    assert page.errors == []

    daemon.process.kill()
    daemon.process.wait()
    expect(page.locator("#link")).to_have_text("Offline")
    daemon.start("tank", "vat")
    expect(page.locator("#link")).to_have_text("Live")
    page.reload()
    expect_drawn(page, 95.25)
    assert page.evaluate("page.line.mean.length") == 61
    expect(page.locator(".tile").first).to_contain_text("95.25")
    expect(page.locator(".standing", has_text="overflow: above 90\u00a0cm")).to_contain_text("Alarm")
    page.errors[:] = [error for error in page.errors if "net::ERR_" not in error]  # Chromium's own, while it was down


def test_an_alarm_is_acknowledged_and_silenced_from_the_page_and_status_agrees(daemon, page, capsys):
    daemon.start("tank", "vat", "jar", stale_after="1h")
    page.goto(daemon.url)
    expect(page.locator("#link")).to_have_text("Live")
    daemon.send("tank", *(95 + k % 3 for k in range(20)))
    expect(page.locator("h1")).to_have_text("1 stream needs a person")
    expect(page).to_have_title("(1) streamsde")

    page.get_by_role("button", name="Acknowledge").click()
    page.get_by_label("Note").fill(NOTE)
    page.get_by_label("Your name").fill("kim")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("No alarm needs a person")
    page.locator(".stream").first.click()
    expect(page.locator(".standing")).to_contain_text(f"by kim: “{NOTE}”")

    page.get_by_role("button", name="Silence").click()
    page.get_by_label("For").select_option("8 hours")
    page.locator("dialog .primary").click()
    expect(page.locator(".heading")).to_contain_text("Silenced until")
    report = json.loads(daemon.status(capsys, "--json"))
    assert [(alarm["state"], alarm["acknowledged"]["note"]) for alarm in report["alarms"]] == [("alarm", NOTE)]
    assert report["silences"]["tank"]["until"] - report["silences"]["tank"]["time"] == pytest.approx(8 * 3600)

    page.get_by_role("button", name="End the silence").click()
    page.locator("dialog .primary").click()
    expect(page.locator(".heading")).not_to_contain_text("Silenced")
    page.locator("#pages").get_by_text("Events").click()
    expect(page.locator(".event")).to_contain_text(["Silence ended by kim", "Silenced until", NOTE, "Alarm"])
    assert page.locator("img").count() == 0

    page.get_by_text("All streams").click()
    for name in ("vat", "jar"):
        daemon.send(name, *(95 + k % 3 for k in range(20)))
    page.get_by_role("button", name="Acknowledge all").click()
    page.locator("dialog .primary").click()
    expect(page.locator("h1")).to_have_text("No alarm needs a person")


def test_status_tells_whether_the_daemon_runs(daemon, capsys):
    daemon.start("tank")

    def counted():
        daemon.send("tank", 50, "nonsense")
        streams = json.loads(daemon.status(capsys, "--json") or "{}").get("streams")
        return streams and streams[0]["counts"]["malformed"]

    wait_for(counted)
    running = daemon.status(capsys)
    assert main(["status", "-c", str(daemon.config)]) == 0
    assert all(words in running for words in ("is running", "tank", "50", "cm", "malformed"))
    daemon.stop()
    assert "is not running" in daemon.status(capsys)


def test_status_gives_the_remarks_on_a_stream_that_is_well(capsys):
    streams = [
        status("a", reason="forecasting, and the bands hold"),
        status("b", reason="forecasting; check `timezone`"),
    ]
    print_status(Report(START, True, None, {}, streams, running=True), {}, START)
    said = capsys.readouterr().out
    assert ("b: check `timezone`" in said, "bands hold" in said, "+25.0%" in said) == (True, False, True)
