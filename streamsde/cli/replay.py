"""`streamsde replay`."""

import argparse
from pathlib import Path

from streamsde.cli.records import add_record_arguments, run_records


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="F", help="write one prediction a line; - for standard output")
    parser.add_argument("--events", type=Path, metavar="F", help="write one alarm event a line; - for standard output")
    parser.add_argument("--frozen", action="store_true", help="predict without learning")
    add_record_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    return run_records(arguments, "replay_record", ".jsonl")
