"""`streamsde compile`."""

import argparse
import sys
import time


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Run it as the user who installed streamsde, and every user of the machine has the result."


def run(arguments: argparse.Namespace) -> None:
    from streamsde.config.file import Config
    from streamsde.daemon.streams.precompile import built_in_streams, precompile

    for name, stream in built_in_streams().items():
        began = time.monotonic()
        precompile(Config(streams={name: stream}))
        print(f"{name}: ready in {time.monotonic() - began:.1f} s", file=sys.stderr)
