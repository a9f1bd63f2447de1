"""`streamsde silence`."""

import argparse
import time

from streamsde.cli.actions import add_action_arguments
from streamsde.cli.state_folder import state_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_action_arguments(parser)
    parser.add_argument("--for", dest="length", required=True, metavar="TIME", help="such as 2h; 0 ends a silence")


def run(arguments: argparse.Namespace) -> None:
    from streamsde.durations import parse_duration
    from streamsde.store.actions import ALL, send_action
    from streamsde.store.history.events import Action
    from streamsde.web.terminal import moment

    now, seconds = time.time(), parse_duration(arguments.length)
    stream = ALL if arguments.all else arguments.stream
    send_action(state_folder(arguments), Action(stream, "silence", now, arguments.by, arguments.note, now + seconds))
    if seconds:
        print(f"Silenced until {moment(now + seconds)}. Alarms are still decided and shown, but nobody is notified.")
    else:
        print("No longer silenced.")
