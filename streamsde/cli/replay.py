"""`streamsde replay`."""

import argparse
from pathlib import Path

from streamsde.cli.records import add_record_arguments, run_records
from streamsde.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="F", help="write one prediction a line; - for standard output")
    parser.add_argument("--events", type=Path, metavar="F", help="write one alarm event a line; - for standard output")
    parser.add_argument("--frozen", action="store_true", help="predict without learning")
    parser.add_argument(
        "--simulate", action="store_true", help="score a model from --from on the inputs alone, after the first rows"
    )
    parser.add_argument("--simulate-after", type=int, metavar="ROWS", help="how many rows it sees (default: 50)")
    add_record_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if not arguments.simulate and arguments.simulate_after is None:
        return run_records(arguments, "replay_record", ".jsonl")
    if arguments.report or arguments.events:
        raise UsageError("a simulation gives a scorecard and --out, but no --report or --events")
    return run_records(arguments, "simulate_record", ".jsonl", simulate_after=arguments.simulate_after)
