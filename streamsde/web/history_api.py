"""Version 1 of the HTTP routes to the history. Their answers may gain fields, and otherwise never change."""

import asyncio
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC
from typing import Annotated, Literal, TypeVar

import msgspec
from aiohttp import web

from streamsde.errors import StreamsdeError, UsageError
from streamsde.ingest.spans import parse_span
from streamsde.settings import suggest
from streamsde.store.history import History
from streamsde.store.history.spelling import Dates, as_csv, as_json
from streamsde.store.history.tables import parse_every, readings_table, summaries_table, width_for
from streamsde.zones import find_zone

T = TypeVar("T")

# Questions take turns in two threads, so that any number of them leaves the daemon's loop its share of the interpreter.
_threads = ThreadPoolExecutor(2, "history")


class SpanQuery(msgspec.Struct):
    stream: str = ""
    since: str = ""
    until: str = ""
    timezone: str = "UTC"

    def span(self) -> tuple[float, float]:
        return parse_span(self.since, self.until, time.time(), find_zone(self.timezone))


class HistoryQuery(SpanQuery):
    every: str = ""
    points: Annotated[int, msgspec.Meta(ge=1, le=100_000)] | None = None
    format: Literal["json", "csv"] = "json"
    dates: Dates = "epoch"


class EventsQuery(SpanQuery):
    limit: Annotated[int, msgspec.Meta(ge=1, le=100_000)] = 1000


async def from_history(question: Callable[[], T]) -> T:
    """Ask the history, away from the loop. A mistake in the request is a 400, and a store that cannot be read a 503."""
    try:
        return await asyncio.get_running_loop().run_in_executor(_threads, question)
    except StreamsdeError as error:
        raise http_error(error) from None


def http_error(error: StreamsdeError) -> web.HTTPException:
    return (web.HTTPBadRequest if isinstance(error, UsageError) else web.HTTPServiceUnavailable)(text=f"{error}\n")


def history_routes(history: History) -> web.RouteTableDef:
    routes = web.RouteTableDef()

    @routes.get("/api/v1/streams")
    async def streams(request: web.Request) -> web.Response:
        return _json(await from_history(lambda: _sensors(history)))

    @routes.get("/api/v1/events")
    async def events(request: web.Request) -> web.Response:
        return _json(await from_history(lambda: _events(history, read_query(request.query, EventsQuery))))

    @routes.get("/api/v1/history")
    async def table(request: web.Request) -> web.StreamResponse:
        kind, pieces = await from_history(lambda: _table(history, read_query(request.query, HistoryQuery)))
        piece = await from_history(lambda: next(pieces, None))  # while an error can still be the answer
        response = web.StreamResponse(headers={"Content-Type": f"{kind}; charset=utf-8"})
        await response.prepare(request)
        with suppress(ConnectionError):  # the asker has seen enough
            while piece is not None:
                await response.write(piece.encode())
                piece = await asyncio.get_running_loop().run_in_executor(_threads, next, pieces, None)
        return response

    return routes


def read_query(parameters: Mapping[str, str], kind: type[T]) -> T:
    known = [field.name for field in msgspec.structs.fields(kind)]  # type: ignore[arg-type]
    if unknown := [name for name in parameters if name not in known]:
        raise UsageError(f"there is no parameter {unknown[0][:100]!r}; {suggest(unknown[0][:100], known)}")
    try:
        return msgspec.convert(dict(parameters), kind, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(str(error)) from None


def _json(body: bytes) -> web.Response:
    return web.Response(body=body, content_type="application/json")


def _sensors(history: History) -> bytes:
    found = []
    for sensor in (sensor for stream in history.streams() for sensor in history.sensors(stream)):
        with history.open(sensor) as series:
            limits = series.description.thresholds.items()
            thresholds = {name: {"above" if limit.sign > 0 else "below": limit.value} for name, limit in limits}
            facts = {"unit": series.description.unit, "thresholds": thresholds, "inputs": series.inputs}
            found.append({"stream": sensor, **facts, "first": series.first, "last": series.last})
    return msgspec.json.encode(found)


def _events(history: History, query: EventsQuery) -> bytes:
    if query.stream:
        history.sensors(query.stream)
    logged = history.events(query.stream or None, *query.span(), query.limit)
    return msgspec.json.encode(logged)


def _table(history: History, query: HistoryQuery) -> tuple[str, Iterator[str]]:
    if not query.stream:
        raise UsageError("name a stream, as in ?stream=freezer&since=3d; /api/v1/streams lists them")
    (since, until), zone = query.span(), find_zone(query.timezone)
    every = parse_every(query.every) if query.every else 0.0
    if query.points:
        every = max(every, width_for(history, query.stream, since, until, query.points))
    if every:
        table = summaries_table(history, query.stream, every, since, until, zone if query.every else UTC)
    else:
        table = readings_table(history, query.stream, since, until)
    if query.format == "csv":
        return "text/csv", as_csv(table, query.dates, zone)
    return "application/json", as_json(table, query.dates, zone)
