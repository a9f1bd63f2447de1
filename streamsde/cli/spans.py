"""The flags by which a command is told of a span of time."""

import argparse
import time
from datetime import tzinfo


def add_span_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--since", metavar="T", help="a date such as 2026-01-31 or 2026-01-31T08:00, or a duration before now: 3d")
    add("--until", metavar="T", help="likewise; the span ends just before it")
    add("--timezone", metavar="ZONE", help="of dates, such as Europe/Berlin (default: this machine's)")


def span_and_zone(arguments: argparse.Namespace) -> tuple[float, float, tzinfo | None]:
    from streamsde.ingest.spans import parse_span
    from streamsde.ingest.times import machine_zone
    from streamsde.zones import find_zone

    zone = find_zone(arguments.timezone) or machine_zone()
    return *parse_span(arguments.since, arguments.until, time.time(), zone), zone
