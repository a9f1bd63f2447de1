"""The dashboard's socket. The HTTP server is loaded when the first visitor comes, so it costs nothing until then."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib import import_module

from streamsde.config.web import WebConfig
from streamsde.store.history import History
from streamsde.web.board import Board

log = logging.getLogger(__name__)

RETRY_SECONDS = 5.0


@asynccontextmanager
async def serve(board: Board, config: WebConfig, history: History | None = None) -> AsyncIterator[str | None]:
    """Serve the board, and give its URL: None if it is off, or if its address is not free yet."""
    address = config.address()
    if address is None:
        yield None
        return
    try:
        listener = _listen(*address)
    except OSError as error:
        listener = None
        log.warning(
            "the dashboard cannot listen on %s (%s); forecasts go on, and it will keep trying. "
            "To move it, set `listen` under [web]",
            config.listen,
            error.strerror,
        )
    task = asyncio.create_task(_run(board, history, config.token, address, listener))
    try:
        yield _url(listener) if listener else None
    finally:
        task.cancel()
        await asyncio.wait([task])
        if listener:
            listener.close()


async def _run(
    board: Board, history: History | None, token: str | None, address: tuple[str, int], listener: socket.socket | None
) -> None:
    while listener is None:
        await asyncio.sleep(RETRY_SECONDS)
        with suppress(OSError):
            listener = _listen(*address)
            log.info("the dashboard is at %s", _url(listener))
    try:
        with listener:
            await _first_visitor(listener)
            app = await asyncio.to_thread(import_module, "streamsde.web.app")
            await app.answer(listener, board, history, token)
    except Exception:
        log.exception("the dashboard has stopped; forecasts go on")


async def _first_visitor(listener: socket.socket) -> None:
    loop, waiting = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(listener, waiting.set)
    try:
        await waiting.wait()
    finally:
        loop.remove_reader(listener)


def _listen(host: str, port: int) -> socket.socket:
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
