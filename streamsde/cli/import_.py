"""`streamsde import`."""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from streamsde.cli.records import add_spelling_arguments, printable, progress_bar, selection_from
from streamsde.errors import UsageError

if TYPE_CHECKING:
    from streamsde.config.file import Config
    from streamsde.daemon.importing.plan import Plan

_ADVICE = "; say where a series goes with --map SERIES=STREAM, or with --stream NAME and --value COL"
_MOST_LISTED = 20  # series that are left out


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="an export, a logger's file, or a folder of them")
    add("-c", "--config", type=Path, required=True, metavar="FILE", help="the daemon's config")
    add("--state", type=Path, metavar="DIR", help="in place of the config's state folder")
    add("--stream", metavar="NAME", help="the stream that all these files are of")
    add("--map", action="append", default=[], metavar="SERIES=STREAM", help="where a series goes; repeatable")
    add("--dry-run", action="store_true", help="show what would go where, and store nothing")
    add("-y", "--yes", action="store_true", help="do not ask first, at a terminal")

    add = parser.add_argument_group("columns (by name, or by number from 1; found by default)").add_argument
    add("--value", action="append", default=[], metavar="COL", help="read only these columns; repeatable")
    add("--time", action="append", default=[], metavar="COL", help="the times; twice for a date and a clock")
    add("--where", action="append", default=[], metavar="COL=TEXT", help="keep only such rows; repeatable")
    add_spelling_arguments(parser)
    parser.set_defaults(input=None)


def run(arguments: argparse.Namespace) -> int:
    from streamsde.config.file import load_config
    from streamsde.daemon.importing.request import plan_import
    from streamsde.replay.plan import rereadable

    config = load_config(arguments.config, secrets=False)
    state = arguments.state or config.state.dir
    if wrong := [pair for pair in arguments.map if "=" not in pair]:
        raise UsageError(f"--map {wrong[0]!r} needs a series and its stream, as in --map sensor.probe_7=freezer")
    told = dict(pair.rsplit("=", 1) for pair in arguments.map)
    with ExitStack() as stack:
        paths = [stack.enter_context(rereadable(file)) for file in dict.fromkeys(arguments.files)]
        progress = stack.enter_context(progress_bar(True, "starting"))
        plan, recorded = plan_import(config, state, paths, selection_from(arguments), arguments.stream, told, progress)
    _say(_describe(plan))
    _say([f"Times were read as {'; '.join(recorded.spellings)}."] * bool(recorded.spellings))
    _say([*recorded.remarks, *(f"streamsde: {failure}" for failure in recorded.failures)], sys.stderr)
    if not plan.streams:
        raise UsageError(f"nothing was imported{_ADVICE if any(each.is_dated for each in plan.left) else ''}")
    if arguments.dry_run:
        return int(bool(recorded.failures))
    if sys.stdin.isatty() and sys.stdout.isatty() and not arguments.yes and not _confirmed():
        _say(["Nothing was imported."])
        return 1
    _say(_store(plan, config, state))
    return int(bool(recorded.failures))


def _describe(plan: "Plan") -> list[str]:
    from datetime import datetime

    from streamsde.engine.messages import channel_name

    rows = [("Series", "Stream", "Readings", "From", "To")]
    for name, stream in plan.streams.items():
        config, note = stream.destination.config, " (not heard yet)" * stream.destination.is_guess
        sensors = [(channel_name(name, o) + note, config.sensors()[o].unit, s) for o, s in stream.sensors.items()]
        inputs = [(f"{name}, input {u}", config.inputs[u].unit, parts) for u, parts in stream.inputs.items()]
        for target, unit, parts in sensors + inputs:
            for series in parts:
                units = f", {series.unit} as {unit}" if unit and series.unit and unit != series.unit else ""
                first, last = (f"{datetime.fromtimestamp(time):%Y-%m-%d %H:%M}" for time in (series.first, series.last))
                rows.append((series.title, target + units, f"{series.count:,}", first, last))
    a, b, c, d, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [f"{row[0]:{a}}  {row[1]:{b}}  {row[2]:>{c}}  {row[3]:{d}}  {row[4]}" for row in rows if plan.streams]
    left = sorted(plan.left.items(), key=lambda item: item[1].startswith("no stream"))
    lines += [f"Left out: {series.title}: {reason}" for series, reason in left[:_MOST_LISTED]]
    return lines + [f"Left out: {len(left) - _MOST_LISTED} more series"] * (len(left) > _MOST_LISTED)


def _confirmed() -> bool:
    try:
        return input("Import these? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _store(plan: "Plan", config: "Config", state: Path) -> list[str]:
    from streamsde.daemon.importing.storing import Tally, store_stream
    from streamsde.store.history import History

    history, tally = History(state), Tally()
    total = sum(each.count for stream in plan.streams.values() for parts in stream.sensors.values() for each in parts)
    with progress_bar(True, "storing") as progress:
        for name, stream in plan.streams.items():
            store_stream(history, name, stream, tally, lambda: progress("storing", tally.total / total))
    lines = [f"Stored {tally.new:,} new readings; {tally.known:,} were there already."]
    if tally.future:
        lines.append(f"Left out {tally.future:,} readings from the future; if their zone is wrong, give --timezone.")
    if tally.new:
        lines.append("The streams learn from them at once, or else when they next start.")
    if tally.stored_bytes > config.state.history_bytes:
        lines.append("The history is past its size, so its oldest readings will leave only summaries; see history_mb.")
    return lines


def _say(lines: list[str], file: TextIO | None = None) -> None:
    for line in lines:
        print(printable(line), file=file)
