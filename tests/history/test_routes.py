"""Version 1 of the HTTP routes."""

import aiohttp
import pytest
from support.bench import T0, export_text

from streamsde.config.web import WebConfig
from streamsde.store.history import Action, History
from streamsde.store.history.events import add_events
from streamsde.web.board import Board
from streamsde.web.server import serve

TANK = '[streams.tank]\ntopic = "tank"\neach = "@"\nvalue = "v"\ntime = "t"\nmodel.kind = "level"\nunit = "cm"\n'
TOKEN = "0123456789abcdef"


@pytest.fixture
async def get(bench):
    bench.start(TANK)
    bench.send("tank", [{"t": T0 + t, "v": None if t == 1 else t % 60} for t in range(4200)], after=4200)
    await bench.settle()
    add_events(bench.db, [Action("tank", "note", T0, "kim", "refilled")])
    async with (
        serve(Board(), WebConfig(listen="127.0.0.1:0", token=TOKEN), History(bench.state)) as url,
        aiohttp.ClientSession() as session,
    ):

        async def get(path, token=TOKEN):
            async with session.get(f"{url}api/v1/{path}", headers={"Authorization": f"Bearer {token}"}) as answer:
                return await answer.json() if "json" in answer.content_type else (answer.status, await answer.text())

        yield get


async def test_the_routes_give_what_export_does(get, bench):
    assert await get("history?stream=tank&format=csv") == (200, export_text(bench.state, "tank"))
    assert len(await get("history?stream=tank")) == 4200
    assert await get(f"history?stream=tank&until={T0 * 1000 + 2000:.0f}") == [
        {"time": T0, "value": 0}, {"time": T0 + 1, "value": None},
    ]  # fmt: skip
    assert await get("history?stream=tank&since=2025-12-29T11:29:00+01:00&every=1m&dates=iso") == [
        {"time": "2025-12-29T10:29:00+00:00", "min": 0, "mean": 29.5, "max": 59, "count": 60}
    ]
    assert len(await get("history?stream=tank&points=100")) == 70
    assert await get("history?stream=tank&since=2030-01-01&points=100") == []
    assert await get("streams") == [
        {"stream": "tank", "unit": "cm", "thresholds": {}, "inputs": [], "first": T0, "last": T0 + 4199}
    ]
    assert [each["note"] for each in await get("events?stream=tank") if "action" in each] == ["refilled"]


async def test_a_wrong_request_is_refused_with_the_cause(get):
    assert (await get("history?stream=tank", token="wrong"))[0] == 401
    for path, cause in {
        "history": "name a stream",
        "history?stream=tnak": "did you mean 'tank'",
        "history?stream=tank&from=1d": "no parameter 'from'",
        "history?stream=tank&since=soon": "not a time",
        "history?stream=tank&points=0": "points",
        "history?stream=tank&timezone=Mars": "no time zone",
        "events?stream=x'--": "nothing is stored",
    }.items():
        status, text = await get(path)
        assert (status, cause in text) == (400, True), text
