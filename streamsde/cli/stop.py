"""`streamsde stop`."""

import argparse
import time

from streamsde.cli.state_folder import add_state_arguments, state_folder
from streamsde.errors import StreamsdeError

_PATIENCE = 60.0  # seconds

add_arguments = add_state_arguments


def run(arguments: argparse.Namespace) -> None:
    from streamsde.store.lock import is_locked
    from streamsde.store.requests import ask

    folder, deadline = state_folder(arguments), time.monotonic() + _PATIENCE
    ask(folder, "stop")
    while is_locked(folder):
        if time.monotonic() > deadline:
            raise StreamsdeError(f"the daemon in {folder} is still running after {_PATIENCE:.0f} s; see its log")
        time.sleep(0.1)
    print("The daemon has stopped.")
