"""The HTTP server: the page, the health check and the metrics, with the routes of the other modules."""

import asyncio
import socket
import time

from aiohttp import web

from streamsde.store.history import History
from streamsde.web import metrics, page
from streamsde.web.access import guards
from streamsde.web.board import Board
from streamsde.web.forecast_api import forecast_routes
from streamsde.web.history_api import history_routes
from streamsde.web.page_api import past_routes, present_routes, reply

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # each page states the rest of its policy
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_LARGEST_BODY = 65_536  # bytes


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

    @routes.get("/")
    async def dashboard(request: web.Request) -> web.Response:
        return web.Response(text=dashboard_page, content_type="text/html")

    @routes.get("/health")
    async def health(request: web.Request) -> web.Response:
        facts = {"now": time.time(), "connected": board.connected, "problem": board.problem, "notices": board.notices}
        return reply(facts | {"healthy": board.healthy}, 200 if board.healthy else 503)

    @routes.get("/metrics")
    async def scrape(request: web.Request) -> web.Response:
        async with scraping:  # one thread at most, which leaves the loop its turns
            text = await asyncio.to_thread(metrics.Scrape(board).text)
        return web.Response(body=text, headers={"Content-Type": metrics.CONTENT_TYPE})

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    application = web.Application(middlewares=guards(token), client_max_size=_LARGEST_BODY)
    application.add_routes([*routes, *present_routes(board), *forecast_routes(board)])
    application.add_routes([*history_routes(history), *past_routes(history, board)] if history else ())
    application.on_response_prepare.append(add_headers)
    return application
