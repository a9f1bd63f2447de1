"""`streamsde alarms`: the alarms that stand, or the log of their events."""

import argparse

from streamsde.cli.spans import add_span_arguments, span_and_zone
from streamsde.cli.state_folder import add_state_arguments, state_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With --since or --until it prints the log: each event, acknowledgement and silence."
    parser.add_argument("stream", nargs="?", metavar="STREAM", help="only this stream, or this STREAM/OUTPUT")
    add_state_arguments(parser)
    add_span_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, one alarm or event to a line")


def run(arguments: argparse.Namespace) -> None:
    import sys

    from msgspec import json

    from streamsde.store.history import History
    from streamsde.store.shards import joint_report
    from streamsde.web.terminal import print_log, print_standing

    state, (since, until, zone) = state_folder(arguments), span_and_zone(arguments)
    names = History(state).sensors(arguments.stream) if arguments.stream else None
    if arguments.since or arguments.until:
        logged = History(state).events(arguments.stream, since, until)
        if arguments.json:
            sys.stdout.write(json.Encoder().encode_lines(logged).decode())
        else:
            print_log(logged, zone)
        return
    report = joint_report(state)
    if names:
        report.alarms = [alarm for alarm in report.alarms if alarm.stream in names]
        report.silences = {name: silence for name, silence in report.silences.items() if name in names}
    if arguments.json:
        sys.stdout.write(json.Encoder().encode_lines(report.alarms).decode())
    else:
        print_standing(report, zone)
