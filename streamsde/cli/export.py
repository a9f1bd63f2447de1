"""`streamsde export`."""

import argparse
import sys

from streamsde.cli.spans import add_span_arguments, span_and_zone
from streamsde.cli.state_folder import add_state_arguments, state_folder
from streamsde.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("stream", metavar="STREAM", help="a stream's name, or STREAM/OUTPUT for one of its sensors")
    add_state_arguments(parser)
    add_span_arguments(parser)
    add("--every", metavar="DURATION", help="the minimum, mean and maximum of each interval, such as 1h")
    add("--dates", choices=("epoch", "iso", "spreadsheet"), default="epoch", help="how times are written")
    add("--decimal", choices=(".", ","), default=".", metavar="MARK", help="a comma also puts ; between columns")
    add("--as-received", action="store_true", help="what the journal holds, in the order in which it came")


def run(arguments: argparse.Namespace) -> None:
    from streamsde.store.history import History
    from streamsde.store.history.received import received_table
    from streamsde.store.history.spelling import as_csv
    from streamsde.store.history.tables import parse_every, readings_table, summaries_table

    history, name = History(state_folder(arguments)), arguments.stream
    since, until, zone = span_and_zone(arguments)
    if arguments.as_received:
        if arguments.since or arguments.until or arguments.every:
            raise UsageError("--as-received gives the whole journal, and takes no --since, --until or --every")
        table = received_table(history, name)
    elif arguments.every is None:
        table = readings_table(history, name, since, until)
    else:
        table = summaries_table(history, name, parse_every(arguments.every), since, until, zone)
    sys.stdout.writelines(as_csv(table, arguments.dates, zone, arguments.decimal))
    for warning in table.warnings:
        print(f"streamsde: {warning}", file=sys.stderr)
