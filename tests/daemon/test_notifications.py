import asyncio
import io
import json
import logging
import math
from unittest.mock import patch

import pytest
import requests
from support.bench import T0
from support.broker import free_port, wait_for
from support.daemons import Process, write_config
from support.inboxes import Mailbox, Webhook

from streamsde.cli import main
from streamsde.daemon.notify.episodes import Item
from streamsde.daemon.notify.notifier import Notifier
from streamsde.daemon.notify.recipients import Recipient
from streamsde.daemon.notify.wording import compose
from streamsde.store.alarms import Alarm

STREAMS = """
[streams.freezer]
topic = "lab/+"
value = "value"
time = "time"
unit = "°C"
thresholds.warm = { above = -70, for = "2m" }
model.kind = "level"
[broker]
commands = true
"""
NAME = "freezer_a"
MARKUP = "<b>x</b> <!channel> <@U123> @everyone [a](http://lab.example) *y* &amp;\r\nBcc: other@lab.example"


@pytest.fixture
def webhook():
    with Webhook() as server:
        yield server


@pytest.fixture
def logged():
    """All that reaches the process's log."""
    root, handler = logging.getLogger(), logging.StreamHandler(io.StringIO())
    with patch.object(root, "handlers", [handler]):
        yield handler.stream


class Lab:
    """A daemon and its notifier by the bench's clock, with real requests to the webhook."""

    def __init__(self, bench, webhook):
        self.bench, self.webhook, self.values = bench, webhook, {}

    async def start(self, settings="", names="a"):
        self.toml = f'{STREAMS}[notify]\nurls = ["json://{self.webhook.address}/"]\n{settings}'
        self.values = dict.fromkeys(names, -80)
        self.restart()
        await self.run(minutes=40)

    def restart(self):
        bench = self.bench
        bench.crash()
        bench.start(self.toml)
        self.notifier = Notifier(bench.config.notify, bench.board, bench.state, lambda: bench.now, lambda: bench.now)

    def publish(self, name, time):
        self.bench.put(f"lab/{name}", {"time": time, "value": self.values[name] + 0.2 * math.sin(time)}, after=0)

    async def run(self, minutes, **values):
        """A reading a minute from each sensor whose value is not None."""
        self.values |= values
        for _ in range(minutes):
            for name in self.values:
                if self.values[name] is not None:
                    self.publish(name, self.bench.now)
            await self.wait(3, 3, 54)

    async def wait(self, *steps):
        for seconds in steps:
            await self.bench.settle()
            self.notifier.look()
            await self.notifier.finish(60)
            self.bench.now += seconds

    def command(self, text):
        self.bench.send(f"streamsde/{NAME}/command", text.encode(), after=0)

    def headings(self, path="/"):
        return [title.partition(":")[0] for title in self.webhook.titles(path) if not title.startswith("Warning")]


@pytest.fixture
def lab(bench, webhook):
    return Lab(bench, webhook)


async def test_an_alarm_repeats_until_it_is_acknowledged_and_says_when_it_is_over(lab):
    await lab.start('repeat = "10m"')
    assert not lab.webhook.requests
    await lab.run(25, a=-60)
    assert lab.headings() == ["ALARM", "ALARM (reminder)", "ALARM (reminder)"]
    reminder = lab.webhook.messages()[-1]
    assert reminder["type"] == "failure"
    for words in ("above -70 °C for 2 min", "The last reading was -", f"streamsde ack {NAME}"):
        assert words in reminder["message"]
    lab.command("ack moving the samples")
    await lab.run(25)
    await lab.run(25, a=-80)
    assert lab.headings()[3:] == ["All clear"]
    assert "Acknowledged by MQTT: moving the samples" in lab.webhook.messages()[-1]["message"]


@pytest.mark.parametrize("acknowledged", [False, True])
async def test_it_escalates_unless_acknowledged(lab, acknowledged):
    await lab.start(f'repeat = 0\nescalate_after = "10m"\nescalate_urls = ["json://{lab.webhook.address}/head"]')
    await lab.run(8, a=-60)
    assert not lab.headings("/head")
    if acknowledged:
        lab.command("ack")
    await lab.run(8)
    await lab.run(15, a=-80)
    assert lab.headings() == ["ALARM", "All clear"]
    assert lab.headings("/head") == ([] if acknowledged else ["ALARM (escalated)", "All clear"])


async def test_a_silence_holds_a_page_back_until_it_ends(lab):
    await lab.start()
    lab.command("silence 10m")
    await lab.run(9, a=-60)
    assert not lab.webhook.requests
    await lab.run(2)
    assert lab.headings() == ["ALARM"]


async def test_a_kill_neither_loses_a_page_nor_starts_over(lab, caplog):
    await lab.start('repeat = "10m"')
    lab.webhook.status = 503
    await lab.run(4, a=-60)
    assert lab.bench.daemon.problem == "cannot deliver to notify.urls[0] (JSON): the server answered with status 503"
    assert lab.webhook.attempts > 2
    lab.restart()
    lab.webhook.status = 200
    await lab.run(5)
    assert lab.bench.daemon.problem is None
    lab.restart()
    await lab.run(4)
    assert lab.headings() == ["ALARM"]
    await lab.run(2)
    assert lab.headings() == ["ALARM", "ALARM (reminder)"]
    assert lab.webhook.address not in caplog.text


async def test_an_alarm_that_ends_before_it_can_be_delivered_is_still_told_of(lab):
    await lab.start()
    lab.webhook.status = 500
    await lab.run(5, a=-60)
    await lab.run(15, a=-80)
    lab.webhook.status = 200
    await lab.run(3)
    assert lab.headings() == ["Missed alarm, now over"]


async def test_a_server_that_hangs_holds_up_no_other(lab):
    with Webhook() as stuck:
        lab.toml = f'{STREAMS}[notify]\nurls = ["json://{stuck.address}/?rto=60", "json://{lab.webhook.address}/"]'
        lab.values = {"a": -60}
        lab.restart()
        stuck.open.clear()
        with patch.object(lab.notifier, "finish", lambda _: asyncio.sleep(0)):
            await lab.run(4)
        await asyncio.to_thread(wait_for, lambda: lab.webhook.requests and stuck.attempts)
        assert not stuck.requests
        stuck.open.set()
        await lab.notifier.finish(60)


@pytest.mark.parametrize("cause", ["power", "broker"])
async def test_many_at_once_make_one_message(lab, cause):
    await lab.start(names="abcdefghijkl")
    if cause == "power":
        for name in lab.values:  # their last readings are spread over most of a minute
            lab.publish(name, lab.bench.now)
            await lab.wait(4)
    else:
        lab.bench.link.reception_problem = "lost the connection"
    await lab.wait(380, *[3] * 50)
    (message,) = lab.webhook.messages()
    assert message["title"].startswith("ALARM (12): ")
    assert all(f"freezer_{name} " in message["message"] for name in lab.values)


@pytest.mark.parametrize(("last", "expected"), [(-80, []), (-60, ["ALARM"])])
async def test_a_backlog_pages_only_for_what_still_stands(lab, last, expected):
    await lab.start()
    time, lab.bench.now = lab.bench.now, lab.bench.now + 6 * 30 * 60 + 100
    lab.restart()
    for value in (-60, -80, -60, -80, -80, last):  # the device sends what it has kept, over half a minute
        lab.values["a"] = value
        for _ in range(5):
            for _ in range(6):
                lab.publish("a", time := time + 60)
            await lab.wait(1)
    await lab.wait(3, 3, 3, 3)
    assert [title.partition(":")[0] for title in lab.webhook.titles()] == expected


@pytest.mark.parametrize("asked", [False, True])
async def test_a_notice_is_sent_once_and_only_if_asked_for(lab, asked):
    await lab.start(f'repeat = "1m"\nnotices = {json.dumps(asked)}')
    lab.bench.daemon.registry.streams[NAME].runner.channels[""].alarms.compare("unlike its fellows")
    await lab.run(5)
    assert [alarm.state for alarm in lab.bench.daemon.report().alarms] == ["notice"]
    assert lab.headings() == ["Notice"] * asked


def message_with_markup():
    return compose([Item("raised", Alarm("freezer", "threshold", MARKUP, "alarm", T0, MARKUP))], {}, None)


@pytest.mark.parametrize("option", ["", "&format=html"])
def test_markup_stays_text_in_mail(option):
    with Mailbox() as mailbox:
        Recipient(mailbox.url + option, "notify.urls[0]", False).send(message_with_markup())
    (mail,) = mailbox.mails
    assert mail["Subject"].startswith("ALARM: freezer (<b>x</b>")
    assert not mail["Bcc"]
    assert ("&lt;b&gt;x" if option else "<b>x</b>") in mail.get_body(("html", "plain")).get_content()


@pytest.mark.parametrize(
    "url",
    [
        "slack://TAAAAAAAA/BBBBBBBBB/CCCCCCCCCCCCCCCCCCCCCCCC",
        "slack://TAAAAAAAA/BBBBBBBBB/CCCCCCCCCCCCCCCCCCCCCCCC?blocks=yes",
        "tgram://123456789:abcdefg_hijklmnop/42",
        "workflows://127.0.0.1/workflow/signature",
        "discord://" + "1" * 24 + "/" + "t" * 64,
        "mmost://127.0.0.1/token",
    ],
)
def test_markup_stays_text_in_a_chat(url):
    """No request is made: the answer is made up."""
    answer = requests.Response()
    answer.status_code, answer._content = 200, b"ok" if "slack" in url else b'{"ok": true}'
    with patch("socket.getaddrinfo", side_effect=OSError), patch("requests.Session.request") as request:
        request.return_value = answer
        Recipient(url, "notify.urls[0]", False).send(message_with_markup())
    sent = json.dumps(json.loads(request.call_args.kwargs["data"]), ensure_ascii=False)
    assert "freezer" in sent
    for markup in ("<b>x", "<!channel>", "<@U123>", "@everyone", "[a](http"):
        assert markup not in sent


def test_one_command_tries_every_url_and_shows_none(webhook, tmp_path, capsys, logged, monkeypatch):
    monkeypatch.setenv("TOPIC", "s3cret")
    with Mailbox() as mailbox:
        urls = [mailbox.url, f"ntfy://{webhook.address}/${{TOPIC}}", f"json://u:s3cret@127.0.0.1:{free_port()}/s3cret"]
        rest = f'[notify]\nurls = {json.dumps(urls)}\nheartbeat_url = "http://{webhook.address}/s3cret"'
        assert main(["notify", "-c", str(write_config(tmp_path, "embedded", rest))]) == 1
    said = capsys.readouterr()
    assert [line.split(": ")[1] for line in said.out.splitlines()] == ["sent", "sent", "FAILED", "sent"]
    assert "s3cret" not in said.out + said.err + logged.getvalue()
    assert [mail["Subject"] for mail in mailbox.mails] == ["Test of streamsde"]
    assert webhook.messages()[0]["topic"] == "s3cret"


@pytest.mark.parametrize("line", ['urls = ["nosuch://s3cret"]', 'urls = "json://s3cret"', 'heartbeat_url = "s3cret"'])
def test_a_bad_url_is_named_by_its_key(tmp_path, capsys, logged, line):
    assert main(["check", "-c", str(write_config(tmp_path, "embedded", f"[notify]\n{line}"))]) == 2
    error = capsys.readouterr().err
    assert "notify" in error
    assert "s3cret" not in error + logged.getvalue()


@pytest.mark.parametrize("workers", [[], ["--workers", "2"]])
def test_a_real_daemon_pages_and_is_acknowledged_from_the_command_line(broker, webhook, tmp_path, capsys, workers):
    def said(*arguments):
        assert main([*arguments, "-c", str(config)]) == 0
        return capsys.readouterr().out

    streams = STREAMS.partition("[broker]")[0].replace('"2m"', "0").replace('time = "time"', 'stale_after = "1h"')
    notify = f'urls = ["json://{webhook.address}/"]\nheartbeat_url = "http://{webhook.address}/alive"'
    config, client = write_config(tmp_path, broker.url, f"{streams}[notify]\n{notify}"), broker.client("streamsde/#")
    webhook.status = 500
    with Process(tmp_path, "-c", config, *workers) as daemon:
        wait_for(lambda: daemon.log().count("ready, with") == 1 + bool(workers), 300)
        for name in "abcd":
            client.publish(f"lab/{name}", '{"value": -55}')
        client.latest(f"streamsde/{NAME}/alarms")
        wait_for(lambda: "cannot deliver to notify.urls[0] (JSON)" in said("status"))
        assert [line.split()[1] for line in said("status").splitlines() if line.startswith(NAME + " ")] == ["alarm"]
        webhook.status = 200
        wait_for(lambda: all(f"freezer_{name}" in str(webhook.messages()) for name in "abcd"))
        wait_for(lambda: any(path == "/alive" for path, *_ in webhook.requests))
        assert "acknowledged by night shift (on it)" in said("ack", NAME, "--by", "night shift", "--note", "on it")
        client.latest(f"streamsde/{NAME}/alarms", lambda alarms: alarms and alarms[0]["acknowledged"])
        assert "Silenced until" in said("silence", "--all", "--for", "2h")
        assert said("alarms").count(": silenced until") == 4
        assert said("alarms", NAME, "--since", "1h").count(NAME) == 3
        assert main(["ack", "nosuch", "-c", str(config)]) == 2
        config.write_text(config.read_text().replace("json://", "jsno://"))
        said("reload")
        wait_for(lambda: "the old one carries on: notify.urls[0]: Apprise cannot use" in daemon.log())
        daemon.terminate()
        daemon.wait(60)
    assert said("alarms").count("above -70 °C") == 4
    assert webhook.address not in daemon.log()
