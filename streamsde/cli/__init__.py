"""The command line. Each command is a module with `add_arguments` and `run`, loaded only when it is named."""

import argparse
import io
import os
import sys
from importlib import import_module
from keyword import iskeyword

from streamsde.errors import StreamsdeError

COMMANDS = {
    "demo": "watch simulated lab rigs being forecast",
    "run": "run the daemon",
    "reload": "have the running daemon read its config again",
    "stop": "stop the running daemon, and wait until it has saved",
    "discover": "listen to a broker and print a config for what was heard",
    "check": "validate a config",
    "decode": "show the readings in one payload from standard input",
    "status": "show the streams of a daemon",
    "forecast": "ask the running daemon where a stream is heading, or would be with other inputs",
    "alarms": "show the alarms that stand, or their log",
    "ack": "acknowledge a stream's alarms, which stops their reminders",
    "silence": "hold back a stream's notifications for a time",
    "notify": "send a test notification to each configured URL",
    "replay": "forecast a recorded file and score the result",
    "fit": "learn a recorded file and write a .model file",
    "export": "print a stream's stored readings, or their summaries, as CSV",
    "import": "store recorded files under their streams, which learn from them",
    "report": "write a page on what happened in a span of time",
    "forget": "remove streams, with all that is stored of them",
    "backup": "copy the state folder, even while the daemon runs",
    "reshard": "move the streams of stopped shards to another number of shards",
    "schema": "print the JSON Schema of the config or of a message",
    "compile": "compile every model now, so that no first start waits for it",
}


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices are small, and idle threads spin
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows would write a pipe or a file in its local code page
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    parser = argparse.ArgumentParser(prog="streamsde", description="Forecasts with honest bands for MQTT sensors.")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if argv[:1] == [name]:
            module = import_module(f"streamsde.cli.{name}_" if iskeyword(name) else f"streamsde.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    if arguments.version:
        print("streamsde", import_module("importlib.metadata").version("streamsde"))
        return 0
    if "run" not in arguments:
        parser.print_help(sys.stderr)
        return 2
    try:
        return int(arguments.run(arguments) or 0)
    except StreamsdeError as error:
        print(f"streamsde: {error}", file=sys.stderr)
        return error.exit_code
    except BrokenPipeError:  # the reader has seen enough, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        print(f"streamsde: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
