"""What `replay` and `fit` share: their flags, the progress bar and the printing of results."""

import argparse
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamsde.durations import parse_duration
from streamsde.errors import StreamsdeError, UsageError
from streamsde.ingest.files.selection import DATE_ORDERS, TIME_UNITS, Selection

if TYPE_CHECKING:
    from streamsde.replay.job import Job


def add_record_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="CSV, TSV, a workbook, JSON Lines or Parquet; - for standard input",
    )
    parser.add_argument("--report", type=Path, metavar="F.html", help="draw the readings and predictions on a page")
    parser.set_defaults(events=None)
    parser.add_argument("--json", action="store_true", help="print each record's result as a line of JSON")

    add = parser.add_argument_group("columns (by name, or by number from 1; found by default)").add_argument
    add("--value", action="append", default=[], metavar="COL", help="the readings; repeat it for several streams")
    add("--input", action="append", metavar="COL", help="a known input; repeatable")
    add("--time", action="append", default=[], metavar="COL", help="the times; twice for a date and a clock")
    add("--where", action="append", default=[], metavar="COL=TEXT", help="keep only such rows; repeatable")
    add_spelling_arguments(parser)

    add = parser.add_argument_group("the stream").add_argument
    add("-c", "--config", type=Path, metavar="FILE", help="take the stream's settings from a config")
    add("--stream", metavar="NAME", help="which of the config's streams; without a config, the name in the messages")
    add("--model", metavar="KIND", help="auto, gp-drift, rbsmc or a plugin's name")
    add("--from", dest="start", type=Path, metavar="F.model", help="start from what `fit` wrote")
    add("--horizon", action="append", default=[], metavar="DURATION", help="such as 90 (seconds) or 10m; repeatable")
    add("--seed", type=int, metavar="N", help="for models that draw random numbers")

    add = parser.add_argument_group("several files or columns (the outputs then name folders)").add_argument
    add("-j", "--jobs", type=int, metavar="N", help="how many at once (default: one for each core)")
    add("--ray", metavar="ADDRESS", help="run them on the Ray cluster at HOST:PORT, or auto")


def add_spelling_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("spelling (needed only where the file leaves a doubt)").add_argument
    add(
        "--timezone", metavar="ZONE", help="of times without one, such as Europe/Berlin (default: the file's, or local)"
    )
    add("--date-order", choices=DATE_ORDERS, help="the order of day, month and year")
    add("--time-unit", choices=TIME_UNITS, help="of a numeric time column")
    add("--interval", metavar="DURATION", help="the time between rows, in place of a time column")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--encoding", metavar="NAME", help="if not UTF-8, UTF-16 or Windows-1252")
    add("--sheet", metavar="NAME", help="of a workbook in which several hold readings, by name or number")


def run_records(arguments: argparse.Namespace, task: str, suffix: str, **fields: Any) -> int:
    """Run a function of `replay.tasks` on each record. `suffix` is that of the files in an `--out` folder.

    `fields` are set in each job.
    """
    import msgspec

    from streamsde.replay import tasks
    from streamsde.replay.outputs import STANDARD
    from streamsde.replay.parallel import run_jobs
    from streamsde.replay.results import describe

    exit_code, gap, piped = 0, "", STANDARD in (arguments.out, arguments.events)
    with ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        jobs = [replace(job, **fields) for job in _jobs(arguments, suffix, stack)]
        progress = stack.enter_context(progress_bar(not piped or not sys.stdout.isatty()))
        outcomes = run_jobs(getattr(tasks, task), jobs, arguments.jobs, arguments.ray, progress)
        for outcome in stack.enter_context(closing(outcomes)):
            if isinstance(outcome, StreamsdeError):
                print(f"streamsde: {outcome}", file=sys.stderr)
                exit_code = max(exit_code, outcome.exit_code)
                continue
            text = msgspec.json.encode(outcome).decode() if arguments.json else gap + "\n".join(describe(outcome))
            print(printable(text), file=sys.stderr if piped else sys.stdout, flush=True)
            gap = "\n"
            for failure in outcome.failures:
                print(f"streamsde: {failure}", file=sys.stderr)
                exit_code = max(exit_code, StreamsdeError.exit_code)
    return exit_code


def printable(text: str) -> str:
    """A column's name may hold a terminal's control codes, or letters that its encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    return re.sub(r"[\0-\t\v-\x1f\x7f-\x9f]", " ", text).encode(encoding, "replace").decode(encoding)


def _jobs(arguments: argparse.Namespace, suffix: str, stack: ExitStack) -> "list[Job]":
    from streamsde.config.streams import StreamConfig
    from streamsde.replay import plan
    from streamsde.replay.job import Job, selection_for
    from streamsde.replay.outputs import STANDARD, check_outputs

    if arguments.jobs is not None and arguments.jobs < 1:
        raise UsageError("--jobs must be at least 1")
    if arguments.ray and STANDARD in (*arguments.files, arguments.out, arguments.events):
        raise UsageError("with --ray, name files that every node can reach, in place of -")
    if arguments.out == arguments.events == STANDARD:
        raise UsageError("only one of --out and --events can go to standard output")
    if arguments.report == STANDARD:
        raise UsageError("--report needs the name of a file")
    name, config, selection = arguments.stream, StreamConfig(), selection_from(arguments)
    if arguments.config or arguments.start:
        known = (
            plan.configured_stream(arguments.config, name) if arguments.config else plan.saved_stream(arguments.start)
        )
        name, config, selection = name or known[0], known[1], selection_for(*known, selection)
    horizons = [parse_duration(horizon) for horizon in arguments.horizon]
    config = plan.overridden(config, arguments.model, arguments.start, horizons, arguments.seed)

    jobs = []
    for file in dict.fromkeys(arguments.files):
        label = "standard input" if file == STANDARD else str(file)
        path = stack.enter_context(plan.rereadable(file))
        jobs += plan.split_by_value(Job(path, label, selection, config, name, getattr(arguments, "frozen", False)))
    outs = plan.place_outputs(jobs, "--out", arguments.out, suffix)
    reports = plan.place_outputs(jobs, "--report", arguments.report, ".html")
    events = plan.place_outputs(jobs, "--events", arguments.events, ".events.jsonl")
    read = [Path("/dev/stdin") if file == STANDARD else file for file in arguments.files]
    read += map(Path, filter(None, (arguments.config, config.model.get("from"), config.history)))
    check_outputs(filter(None, outs + reports + events), read)
    placed = zip(jobs, outs, reports, events, strict=True)
    return [replace(job, out=out, report=report, events=log) for job, out, report, log in placed]


def selection_from(arguments: argparse.Namespace) -> Selection:
    from streamsde.zones import find_zone

    find_zone(arguments.timezone)
    if wrong := [test for test in arguments.where if "=" not in test]:
        raise UsageError(f"--where {wrong[0]!r} needs a column and its text, as in --where _field=temperature")
    interval = arguments.interval and parse_duration(arguments.interval)
    if arguments.interval is not None and (not interval or arguments.time):
        raise UsageError("--interval must be longer than zero, and takes the place of --time")
    try:
        "".encode(arguments.encoding or "utf-8")
    except LookupError:
        raise UsageError(f"there is no encoding {arguments.encoding!r}; write such as cp1251 or shift_jis") from None
    tests = (re.split(r"\s*==?\s*", test.strip(), maxsplit=1) for test in arguments.where)
    return Selection(
        values=tuple(dict.fromkeys(arguments.value)),
        inputs=arguments.input and tuple(dict.fromkeys(arguments.input)),
        time=tuple(arguments.time),
        where=tuple((column, text.strip("'\"")) for column, text in tests),
        interval=interval,
        **{
            key: getattr(arguments, key)
            for key in ("timezone", "date_order", "time_unit", "decimal", "encoding", "sheet")
        },
    )


@contextmanager
def progress_bar(
    wanted: bool, first: str = "starting (the first run compiles)"
) -> Iterator[Callable[[str, float], None]]:
    if not (wanted and sys.stderr.isatty()):
        yield lambda step, share: None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(first, total=None)
        yield lambda step, share: bar.update(task, description=step, completed=share, total=1.0)
