"""The routes that serve the dashboard's pages. They may change in any release."""

import time
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import numpy as np
from aiohttp import web
from msgspec import Meta, Struct

from streamsde.engine.alarms.events import Kind
from streamsde.errors import StreamsdeError, UsageError
from streamsde.store.history import Action, History
from streamsde.web import views
from streamsde.web.board import Board
from streamsde.web.history_api import from_history
from streamsde.web.page import to_json
from streamsde.web.plot_data import plot_data, sparks

T = TypeVar("T")
Time = Annotated[float, Meta(ge=-1e11, le=1e11)]

_SHORTEST_SPAN = 0.001  # seconds
_LONGEST_SILENCE = 366 * 86400


class OverviewQuery(Struct):
    find: Annotated[str, Meta(max_length=500)] = ""
    only: str = ""
    first: Annotated[int, Meta(ge=0)] = 0
    limit: Annotated[int, Meta(ge=0, le=500)] = 50


class StreamQuery(Struct):
    name: str


class SpanQuery(StreamQuery):
    since: Time
    until: Time
    points: Annotated[int, Meta(ge=1, le=5000)] = 1000

    def __post_init__(self) -> None:
        if self.until - self.since < _SHORTEST_SPAN:
            raise ValueError("`since` must be earlier than `until`")


class Act(Struct, forbid_unknown_fields=True):
    """An acknowledgement, or a silence for some `seconds`. A silence of no length lifts one."""

    stream: str
    action: Literal["acknowledge", "silence"]
    by: Annotated[str, Meta(max_length=100)] = ""
    note: Annotated[str, Meta(max_length=500)] = ""
    seconds: Annotated[float, Meta(ge=0, le=_LONGEST_SILENCE)] = 0.0
    kind: Kind | None = None  # with `name` and `since`, the one episode that the person was shown
    name: str | None = None
    since: float | None = None

    def at(self, now: float) -> Action:
        until = now + self.seconds if self.action == "silence" else None
        by = self.by.strip() or "the dashboard"
        return Action(self.stream, self.action, now, by, self.note.strip(), until, self.kind, self.name, self.since)


def present_routes(board: Board) -> web.RouteTableDef:
    routes = web.RouteTableDef()

    @routes.get("/api/daemon")
    async def daemon(request: web.Request) -> web.Response:
        return reply({"now": time.time(), **views.daemon_view(board)})

    @routes.get("/api/overview")
    async def overview(request: web.Request) -> web.Response:
        query = _query(request, OverviewQuery)
        return reply(views.overview(board, query.find, query.only, query.first, query.limit))

    @routes.get("/api/stream")
    async def stream(request: web.Request) -> web.Response:
        panel = board.panels.get(_query(request, StreamQuery).name)
        return reply({"stream": views.stream_view(panel) if panel else None})

    @routes.get("/api/alike")
    async def alike(request: web.Request) -> web.Response:
        panel = board.panels.get(_query(request, StreamQuery).name)
        return reply({"alike": views.alike(board, panel) if panel else []})

    @routes.post("/api/act")
    async def act(request: web.Request) -> web.Response:
        if not board.act:
            raise web.HTTPServiceUnavailable(text="no daemon is running\n")
        try:
            alarms = await board.act(msgspec.json.decode(await request.read(), type=Act).at(time.time()))
        except (msgspec.DecodeError, UnicodeError, UsageError) as error:
            raise web.HTTPBadRequest(text=f"{error}\n") from None
        except StreamsdeError as error:
            raise web.HTTPServiceUnavailable(text=f"{error}\n") from None
        return reply({"alarms": alarms})

    return routes


def past_routes(history: History, board: Board) -> web.RouteTableDef:
    routes = web.RouteTableDef()

    @routes.get("/api/plot")
    async def plot(request: web.Request) -> web.Response:
        query = _query(request, SpanQuery)
        recent = np.array(panel.forecasts if (panel := board.panels.get(query.name)) else ())
        span = query.since, query.until
        return reply(await from_history(lambda: plot_data(history, query.name, *span, query.points, recent)))

    @routes.get("/api/sparks")
    async def small_plots(request: web.Request) -> web.Response:
        """`name`, `since` and `until` are given once for each sensor."""
        fields = ("name", "since", "until")
        asked = zip(*(request.query.getall(field, []) for field in fields), strict=False)
        queries = _converted([dict(zip(fields, each, strict=True)) for each in asked], list[SpanQuery])
        return reply(await from_history(lambda: sparks(history, {q.name: (q.since, q.until) for q in queries})))

    return routes


def reply(view: dict[str, Any], status: int = 200) -> web.Response:
    return web.Response(body=to_json(view), status=status, content_type="application/json")


def _query(request: web.Request, kind: type[T]) -> T:
    return _converted(dict(request.query), kind)


def _converted(fields: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(fields, kind, strict=False)
    except msgspec.ValidationError as error:
        raise web.HTTPBadRequest(text=f"{error}\n") from None
