"""What `streamsde ack` and `streamsde silence` share."""

import argparse
import getpass
from contextlib import suppress

from streamsde.cli.state_folder import add_state_arguments


def add_action_arguments(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("stream", nargs="?", metavar="STREAM", help="a stream, or one of its sensors as STREAM/OUTPUT")
    which.add_argument("--all", action="store_true", help="every stream")
    parser.add_argument("--note", default="", metavar="TEXT", help="what is going on, for the others and for the log")
    parser.add_argument("--by", default=_user(), metavar="NAME", help="who you are (default: your login name)")
    add_state_arguments(parser)


def _user() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return ""
