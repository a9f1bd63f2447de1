"""`streamsde ack`."""

import argparse
import time

from streamsde.cli.actions import add_action_arguments
from streamsde.cli.state_folder import state_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_action_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from streamsde.store.actions import ALL, send_action
    from streamsde.store.history.events import Action
    from streamsde.web.terminal import print_alarms

    action = Action(
        ALL if arguments.all else arguments.stream, "acknowledge", time.time(), arguments.by, arguments.note
    )
    if alarms := send_action(state_folder(arguments), action):
        print("Acknowledged, so there will be no more reminders of:")
        print_alarms(alarms)
    else:
        print("No alarm stands there, so there was nothing to acknowledge.")
