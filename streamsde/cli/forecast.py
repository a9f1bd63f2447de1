"""`streamsde forecast`: asks the running daemon where a sensor is heading, perhaps with its inputs set otherwise."""

import argparse

from streamsde.cli.state_folder import add_state_arguments, state_folder
from streamsde.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("stream", metavar="STREAM", help="a stream, or one of its sensors as STREAM/OUTPUT")
    parser.add_argument("--horizon", required=True, help="how far past the last reading, such as 10m")
    parser.add_argument(
        "--input", action="append", default=[], metavar="NAME=VALUE", help="suppose this from now on; may be repeated"
    )
    parser.add_argument("--points", type=int, default=5, metavar="N", help="the number of times to show (default: 5)")
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")
    add_state_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    import msgspec

    from streamsde.durations import parse_duration
    from streamsde.engine.questions import Question
    from streamsde.store.questions import send_question
    from streamsde.web.terminal import print_answer

    inputs = dict(map(_setting, arguments.input))
    question = Question(arguments.stream, float(parse_duration(arguments.horizon)), inputs, arguments.points)
    answer = send_question(state_folder(arguments), question)
    if arguments.json:
        print(msgspec.json.format(msgspec.json.encode(answer)).decode())
    else:
        print_answer(question, answer)


def _setting(written: str) -> tuple[str, float]:
    from streamsde.ingest.values import to_number

    name, _, value = written.rpartition("=")
    try:
        if name.strip():
            return name.strip(), to_number(value)
    except ValueError:
        pass
    raise UsageError(f"--input {written!r}: write a name and a number, such as heater=60")
