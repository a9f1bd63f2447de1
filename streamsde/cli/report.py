"""`streamsde report`."""

import argparse
import math
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from streamsde.cli.spans import add_span_arguments, span_and_zone
from streamsde.cli.state_folder import add_state_arguments, state_folder
from streamsde.errors import UsageError

if TYPE_CHECKING:
    from streamsde.store.history import History
    from streamsde.store.history.catalog import Description


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("streams", nargs="*", metavar="STREAM", help="names, or patterns such as 'freezer*' (default: all)")
    add_state_arguments(parser)
    add_span_arguments(parser)
    add("--out", type=Path, required=True, metavar="F.html", help="the page to write; - for standard output")
    add("--title", default="Sensor report", metavar="TEXT", help="the page's heading")


def run(arguments: argparse.Namespace) -> None:
    from streamsde.replay.outputs import STANDARD, check_outputs, writing
    from streamsde.store.history import History
    from streamsde.web.period_report import Period, gather, report_page

    now, history = time.time(), History(state_folder(arguments))
    since, until, zone = span_and_zone(arguments)
    check_outputs([arguments.out], [*filter(None, [arguments.config]), *history.state.rglob("*")])
    configured = _configured(arguments.config)
    spans = {}
    for sensor in _sensors(history, arguments.streams, list(configured)):
        with history.open(sensor) as series:
            spans[sensor] = series.first, series.last
    # An open end is that of the record, and no report reaches into a future of which nothing is recorded.
    since = since if since > -math.inf else min(first for first, _ in spans.values())
    until = min(until, max(now, *(math.nextafter(last, math.inf) for _, last in spans.values())))
    if since >= until:
        raise UsageError("nothing is recorded in that span, which lies before the first reading or in the future")
    period = Period(since, until, zone)
    sensors = [gather(history, sensor, period, configured.get(sensor)) for sensor in spans]
    with writing(arguments.out) as file:
        file.write(report_page(sensors, period, arguments.title, now).encode(errors="replace"))
    if arguments.out != STANDARD:
        excursions, gaps = (sum(len(getattr(each, kind)) for each in sensors) for kind in ("breaches", "gaps"))
        print(
            f"wrote {arguments.out}; sensors: {len(sensors)}, excursions: {excursions}, gaps: {gaps}", file=sys.stderr
        )


def _configured(path: Path | None) -> "dict[str, Description]":
    """The sensors that the config names. One that has stored nothing belongs in a report all the more."""
    from streamsde.config.descriptions import describe_sensors
    from streamsde.config.file import load_config
    from streamsde.daemon.streams.templates import is_template
    from streamsde.engine.messages import channel_name

    streams = load_config(path, secrets=False).streams if path else {}
    return {
        channel_name(name, output): description
        for name, stream in streams.items()
        if not is_template(stream)
        for output, description in describe_sensors(stream).items()
    }


def _sensors(history: "History", asked: list[str], configured: list[str]) -> list[str]:
    from fnmatch import fnmatchcase

    from streamsde.settings import suggest
    from streamsde.web.views import natural_order

    stored = (sensor for stream in history.streams() for sensor in history.sensors(stream))
    known, chosen = sorted({*configured, *stored}, key=natural_order), []
    for pattern in asked or ["*"]:
        if not (found := [name for name in known if fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*")]):
            raise UsageError(f"there is no stream {pattern!r}; {suggest(pattern, known)}")
        chosen += found
    return list(dict.fromkeys(chosen))
