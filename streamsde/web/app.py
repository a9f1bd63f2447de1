"""The HTTP routes, all read-only, and who may use them."""

import asyncio
import hashlib
import hmac
import math
import socket
import time
from typing import Annotated, Any, TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from streamsde.config.web import is_loopback
from streamsde.store.history import History
from streamsde.web import metrics, page, views
from streamsde.web.board import Board
from streamsde.web.history_api import history_routes

T = TypeVar("T")

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # each page states the rest of its policy
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class OverviewQuery(msgspec.Struct):
    find: str = ""
    only: str = ""
    first: Annotated[int, msgspec.Meta(ge=0)] = 0
    limit: Annotated[int, msgspec.Meta(ge=0, le=500)] = 50


class StreamQuery(msgspec.Struct):
    name: str
    since: float = -math.inf


async def answer(listener: socket.socket, board: Board, history: History | None, token: str | None) -> None:
    """Answer requests until cancelled."""
    runner = web.AppRunner(
        _application(board, history, token), access_log=None, shutdown_timeout=0.2, keepalive_timeout=75
    )
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        await asyncio.Future()
    finally:
        await runner.cleanup()


def _application(board: Board, history: History | None, token: str | None) -> web.Application:
    routes = web.RouteTableDef()
    dashboard_page = page.dashboard()
    scraping = asyncio.Lock()

    def reply(view: dict[str, Any], status: int = 200) -> web.Response:
        body = page.to_json({"now": time.time(), "connected": board.connected, "problem": board.problem, **view})
        return web.Response(body=body, status=status, content_type="application/json")

    @routes.get("/")
    async def dashboard(request: web.Request) -> web.Response:
        return web.Response(text=dashboard_page, content_type="text/html")

    @routes.get("/api/overview")
    async def overview(request: web.Request) -> web.Response:
        query = _query(request, OverviewQuery)
        return reply(views.overview(board, query.find, query.only, query.first, query.limit))

    @routes.get("/api/stream")
    async def stream(request: web.Request) -> web.Response:
        query = _query(request, StreamQuery)
        panel = board.panels.get(query.name)
        return reply({"stream": views.stream_view(panel, query.since) if panel else None})

    @routes.get("/health")
    async def health(request: web.Request) -> web.Response:
        return reply({"healthy": board.healthy}, 200 if board.healthy else 503)

    @routes.get("/metrics")
    async def scrape(request: web.Request) -> web.Response:
        async with scraping:  # one thread at most, which leaves the loop its turns
            text = await asyncio.to_thread(metrics.Scrape(board).text)
        return web.Response(body=text, headers={"Content-Type": metrics.CONTENT_TYPE})

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    application = web.Application(middlewares=[_token_holders(token) if token else _this_machine])
    application.add_routes(routes)
    application.add_routes(history_routes(history) if history else ())
    application.on_response_prepare.append(add_headers)
    return application


def _query(request: web.Request, kind: type[T]) -> T:
    try:
        return msgspec.convert(dict(request.query), kind, strict=False)
    except msgspec.ValidationError as error:
        raise web.HTTPBadRequest(text=str(error)) from None


@web.middleware
async def _this_machine(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A page on another site can point its own name at 127.0.0.1, but its requests still carry that name."""
    host = request.headers.get("Host", "localhost")
    name, _, port = host.rpartition(":")
    if not is_loopback((name if port.isdigit() else host).strip("[]")):
        raise web.HTTPForbidden(text="Use localhost or 127.0.0.1. To allow other names, set `token` under [web].\n")
    return await handler(request)


def _token_holders(token: str) -> Middleware:
    """Admit a bearer of the token. A browser gives it once, in a form or a link, and gets a cookie."""
    digest = _digest(token)
    cookie = f"streamsde-{_digest(digest)[:8]}"  # cookies ignore the port, and a host may run several daemons

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path == "/" and hmac.compare_digest(_digest(request.query.get("token", "")), digest):
            response = web.Response(status=303, headers={"Location": "./"})
            response.set_cookie(cookie, digest, max_age=365 * 86400, httponly=True, samesite="Lax")
            return response
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        shown = _digest(bearer) if scheme.lower() == "bearer" else request.cookies.get(cookie, "")
        if hmac.compare_digest(_digest(shown), _digest(digest)):
            return await handler(request)
        challenge = {"WWW-Authenticate": "Bearer"}
        if request.path == "/":
            raise web.HTTPUnauthorized(text=page.sign_in(), content_type="text/html", headers=challenge)
        raise web.HTTPUnauthorized(text="Send the header `Authorization: Bearer <token>`.\n", headers=challenge)

    return guard


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
