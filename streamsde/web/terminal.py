"""Streams as tables in a terminal. Names and reasons are given to Rich as text, never as markup."""

import math
from collections.abc import Iterable, Mapping

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from streamsde.durations import format_duration
from streamsde.engine.messages import Status
from streamsde.store.status_file import Report
from streamsde.web.views import urgency

COLOURS = {"alarm": "red", "fault": "red", "stale": "magenta", "degraded": "yellow", "warming": "blue", "ok": "green"}


def print_status(report: Report, units: Mapping[str, str | None], now: float) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 1000  # one line for each stream
    age = format_duration(max(0, round(now - report.written)))
    if not report.running:
        console.print(_text(f"The daemon is not running. This is what it knew {age} ago.", "bold red"))
    elif report.problem or not report.connected:
        console.print(_text(f"The daemon is running, with a problem: {report.problem or 'no broker'}", "bold yellow"))
    else:
        console.print(_text("The daemon is running and connected."))
    for notice in report.notices:
        console.print(_text(f"Note: {notice}", "yellow"))
    statuses = sorted(report.streams, key=lambda status: urgency(status.stream, status.status))
    console.print("", _status_table(statuses, units, now) if statuses else "There are no streams.", sep="\n")
    notes = [Text.assemble(_text(s.stream, COLOURS[s.status]), ": ", _text(why)) for s in statuses if (why := _why(s))]
    if notes:
        console.print("", *notes, sep="\n")


def _status_table(statuses: Iterable[Status], units: Mapping[str, str | None], now: float) -> Table:
    figures = (Column(name, justify="right", no_wrap=True) for name in ("Last", "Age", "Coverage", "Skill", "Received"))
    table = plain_table(Column("Stream", overflow="fold"), Column("Status", no_wrap=True), *figures)
    for status in statuses:
        table.add_row(
            _text(status.stream, "bold"),
            _text(status.status, COLOURS[status.status]),
            _text(_number(status.value, status.rmse, units.get(status.stream))),
            format_duration(max(0, round(now - status.time))) if math.isfinite(status.time) else "–",
            f"{status.coverage:.0%}" if math.isfinite(status.coverage) else "–",
            f"{status.skill:z.2f}" if math.isfinite(status.skill) else "–",
            f"{status.counts['received']:,}",
        )
    return table


def _why(status: Status) -> str:
    unlearned = {fate: count for fate, count in status.counts.items() if count and fate not in ("received", "learned")}
    tally = ", ".join(f"{count:,} {fate.replace('_', ' ')}" for fate, count in unlearned.items())
    return "; ".join(filter(None, ("" if status.status == "ok" else status.reason, tally)))


def plain_table(*columns: Column) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def _text(words: str, style: str = "") -> Text:
    """Text from outside, whose control characters cannot reach the terminal."""
    return Text("".join(character if character.isprintable() else "?" for character in words), style)


def _number(value: float, precision: float, unit: str | None = None) -> str:
    """A number with three figures, or as many as `precision` calls for."""
    if not math.isfinite(value):
        return "–"
    if precision > 0 and 1e-3 < max(abs(value), precision) < 1e9:
        finest = min(precision, max(abs(value), precision) / 100)
        written = f"{value:z.{min(max(-math.floor(math.log10(finest)), 0), 9)}f}"
    else:
        written = f"{value:.6g}"
    return f"{written} {unit}" if unit else written
