"""`streamsde forget`."""

import argparse

from streamsde.cli.state_folder import add_state_arguments, state_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("streams", nargs="+", metavar="STREAM", help="a name, or a pattern such as 'lab_job_*'")
    add_state_arguments(parser)
    parser.epilog = "It cannot be undone. It works whether or not the daemon runs."


def run(arguments: argparse.Namespace) -> None:
    from streamsde.config.file import load_config
    from streamsde.store.forgetting import forget

    configured = load_config(arguments.config, secrets=False).streams if arguments.config else {}
    for name in forget(state_folder(arguments), arguments.streams):
        print(f"forgot {name}" + ("; the config still names it, so it starts afresh" if name in configured else ""))
