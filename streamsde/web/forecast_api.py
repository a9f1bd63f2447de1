"""Version 1 of the HTTP route that asks a running stream. Its answer may gain fields, and otherwise never changes."""

from collections.abc import Mapping

import msgspec
from aiohttp import web

from streamsde.durations import parse_duration
from streamsde.engine.questions import Question
from streamsde.errors import StreamsdeError, UsageError
from streamsde.ingest.values import to_number
from streamsde.web.board import Board
from streamsde.web.history_api import http_error, read_query

_INPUT = "input."


class _Query(msgspec.Struct):
    stream: str
    horizon: str
    points: int = 48


def forecast_routes(board: Board) -> web.RouteTableDef:
    routes = web.RouteTableDef()

    @routes.get("/api/v1/forecast")
    async def forecast(request: web.Request) -> web.Response:
        try:
            if not board.ask:
                raise StreamsdeError("the daemon is starting")
            answer = await board.ask(_question(request.query))
        except StreamsdeError as error:
            raise http_error(error) from None
        return web.Response(body=msgspec.json.encode(answer), content_type="application/json")

    return routes


def _question(parameters: Mapping[str, str]) -> Question:
    query = read_query({name: text for name, text in parameters.items() if not name.startswith(_INPUT)}, _Query)
    inputs = {}
    for name in filter(lambda name: name.startswith(_INPUT), parameters):
        try:
            inputs[name.removeprefix(_INPUT)] = to_number(parameters[name])
        except ValueError as error:
            raise UsageError(f"{name[:100]}: {error}") from None
    return Question(query.stream, float(parse_duration(query.horizon)), inputs, query.points)
