"""`streamsde reload`."""

import argparse

from streamsde.cli.state_folder import add_state_arguments, state_folder

add_arguments = add_state_arguments


def run(arguments: argparse.Namespace) -> None:
    from streamsde.store.requests import ask

    ask(state_folder(arguments), "reload")
    print("The daemon has read its config, and is taking it up; its log says when it has.")
