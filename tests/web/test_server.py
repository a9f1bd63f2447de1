import asyncio
import math
import socket
import subprocess
import sys

import aiohttp
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.messages import prediction, status

from streamsde.config.web import WebConfig
from streamsde.engine.messages import Crossing
from streamsde.errors import UsageError
from streamsde.web import server
from streamsde.web.board import Board
from streamsde.web.server import serve

TOKEN = "a-token-of-16-letters"
ACT, JSON = b'{"stream": "tank", "action": "acknowledge"}', {"Content-Type": "application/json"}
PATHS = ("", "api/overview", "api/stream?name=tank", "metrics", "health")


@pytest.fixture
def board():
    board = Board()
    board.daemon(True, None, {"messages": 7})
    board.prediction(prediction(thresholds={"full": Crossing(0.7, 4.0), "empty": Crossing(0.0, None)}))
    board.status(status(skill=math.nan, model={"weights": np.array([0.5, math.nan]), "ess": np.float64(3)}))
    return board


@pytest.fixture
async def http():
    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as session:
        yield session


@pytest.fixture
async def url(board):
    async with serve(board, WebConfig(listen="127.0.0.1:0")) as url:
        yield url


async def code(request):
    async with request as response:
        await response.read()
        return response.status


async def scrape(http, url):
    families = text_string_to_metric_families(await (await http.get(url + "metrics")).text())
    return {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}


@pytest.mark.parametrize(
    ("listen", "address"),
    [("off", None), ("9000", ("127.0.0.1", 9000)), ("localhost:80", ("localhost", 80)), ("[::1]:81", ("::1", 81))],
)
def test_addresses(listen, address):
    assert WebConfig(listen=listen).address() == address


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"listen": "0.0.0.0:8780"}, "needs a token"),
        ({"listen": "[::]:8780"}, "needs a token"),
        ({"listen": "localhost.lab.example:8780"}, "needs a token"),
        ({"listen": "0.0.0.0:8780", "token": ""}, "16 or more"),
        ({"token": "short"}, "16 or more"),
        ({"listen": "127.0.0.1"}, "an address and a port"),
        ({"listen": "127.0.0.1:70000"}, "an address and a port"),
    ],
)
def test_unsafe_or_unclear_settings_are_refused(table, complaint):
    with pytest.raises(UsageError, match=complaint):
        WebConfig(**table)


async def test_without_a_token_only_loopback_names_are_answered(http, url):
    for path in PATHS:
        for host in ("localhost", "localhost:1234", "127.0.0.1:8780", "[::1]:8780", "[::1]"):
            assert await code(http.get(url + path, headers={"Host": host})) == 200
        for host in ("lab.example", "localhost.lab.example:8780", "127.0.0.1.lab.example", ""):
            assert await code(http.get(url + path, headers={"Host": host})) == 403


async def test_a_token_guards_every_path(board, http):
    async with serve(board, WebConfig(listen="127.0.0.1:0", token=TOKEN)) as url:
        for path in PATHS:
            assert await code(http.get(url + path)) == 401
            assert await code(http.get(url + path, headers={"Authorization": "Bearer wröng"})) == 401
            right = {"Authorization": f"Bearer {TOKEN}", "Host": "lab.example"}
            assert await code(http.get(url + path, headers=right)) == 200
        assert await code(http.post(url + "api/act", data=ACT, headers=JSON)) == 401
        assert await code(http.get(url, params={"token": "wrong"})) == 401
        async with http.get(url, params={"token": TOKEN}) as signed_in:
            assert (signed_in.status, str(signed_in.url)) == (200, url)
        assert await code(http.get(url + "api/overview")) == 200


@pytest.mark.parametrize(
    ("headers", "body", "expected"),
    [
        ({"Content-Type": "text/plain"}, ACT, 415),  # as another site's form or script may send unasked
        ({"Content-Type": "application/x-www-form-urlencoded"}, ACT, 415),
        (JSON | {"Sec-Fetch-Site": "cross-site"}, ACT, 403),
        (JSON | {"Sec-Fetch-Site": "same-site"}, ACT, 403),
        (JSON | {"Host": "lab.example"}, ACT, 403),
        (JSON, b'{"stream": "tank", "action": "forget"}', 400),
        (JSON, b'{"stream": "tank", "action": "silence", "seconds": -1}', 400),
        (JSON, b"\xff", 400),
        (JSON | {"Sec-Fetch-Site": "same-origin"}, ACT, 200),
    ],
)
async def test_only_the_dashboards_own_page_can_act(board, http, url, headers, body, expected):
    done = []

    async def act(action):
        done.append((action.stream, action.action, action.by))
        return []

    board.act = act
    assert await code(http.post(url + "api/act", data=body, headers=headers)) == expected
    assert done == [("tank", "acknowledge", "the dashboard")] * (expected == 200)


async def test_no_other_site_is_given_leave_to_act(http, url):
    asking = {"Origin": "http://lab.example", "Access-Control-Request-Method": "POST"}
    async with http.options(url + "api/act", headers=asking) as response:
        assert (response.status, response.headers.get("Access-Control-Allow-Origin")) == (405, None)
    assert await code(http.get(url + "api/act")) == 405


async def test_these_paths_are_read_only_and_a_bad_query_is_explained(http, url):
    assert {await code(http.post(url + path)) for path in PATHS} == {405}
    assert await code(http.get(url + "api/overview?limit=many")) == 400
    assert (await (await http.get(url + "api/stream?name=absent")).json())["stream"] is None


async def test_a_stream_is_strict_json_whatever_the_model_reports(http, url):
    stream = (await (await http.get(url + "api/stream?name=tank")).json())["stream"]
    assert stream["status"]["model"] == {"weights": [0.5, None], "ess": 3.0}


async def test_health_follows_the_daemon(board, http, url):
    for connected, problem, expected in ((True, None, 200), (False, None, 503), (True, "the disk is full", 503)):
        board.daemon(connected, problem, {})
        async with http.get(url + "health") as response:
            assert (response.status, (await response.json())["problem"]) == (expected, problem)


async def test_metrics(board, http, url):
    odd = 'a "quoted"\\\nname'
    board.status(status(odd))
    samples = await scrape(http, url)
    assert all(name.startswith("streamsde_") for name, *_ in samples)
    assert samples["streamsde_messages_total",] == 7
    assert samples["streamsde_readings_total", "late", "tank"] == 2
    assert (samples["streamsde_status", "ok", "tank"], samples["streamsde_status", "stale", "tank"]) == (1, 0)
    assert samples["streamsde_forecast_hi", "10", "tank"] == 7
    assert samples["streamsde_threshold_eta_seconds", "full", "tank"] == 4
    assert samples["streamsde_coverage", odd] == 0.94
    assert ("streamsde_skill", "tank") not in samples
    assert ("streamsde_threshold_eta_seconds", "empty", "tank") not in samples

    board.describe("tank", None, {}, paced=True)
    assert ("streamsde_forecast", "1x", "tank") in await scrape(http, url)
    board.status(status(health="stale"))
    assert ("streamsde_forecast", "1x", "tank") not in await scrape(http, url)


async def test_a_busy_port_is_reported_and_taken_when_it_comes_free(board, http, monkeypatch, caplog):
    monkeypatch.setattr(server, "RETRY_SECONDS", 0.01)
    caplog.set_level("INFO")
    with socket.create_server(("127.0.0.1", 0)) as other:
        listen = f"127.0.0.1:{other.getsockname()[1]}"
        async with serve(board, WebConfig(listen=listen)) as url, asyncio.timeout(30):
            assert url is None
            assert "cannot listen" in caplog.text
            other.close()
            while "the dashboard is at" not in caplog.text:
                await asyncio.sleep(0.01)
            assert await code(http.get(f"http://{listen}/health")) == 200


async def test_a_visitor_who_never_reads_holds_up_neither_others_nor_the_end(board, http):
    async with asyncio.timeout(30), serve(board, WebConfig(listen="127.0.0.1:0")) as url:
        stuck = socket.create_connection(("127.0.0.1", int(url.rsplit(":", 1)[1].strip("/"))))
        stuck.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 300)
        for _ in range(20):
            assert await code(http.get(url + "health")) == 200
    stuck.close()


def test_serving_loads_no_http_server_before_a_visit():
    script = """
import asyncio, sys
from streamsde.config.web import WebConfig
from streamsde.web.board import Board
from streamsde.web.server import serve
async def main():
    async with serve(Board(), WebConfig(listen="0")) as url:
        await asyncio.sleep(0.1)
        assert url and not {"aiohttp", "prometheus_client"} & set(sys.modules)
asyncio.run(main())
"""
    subprocess.run([sys.executable, "-c", script], check=True)
