"""Streams and alarms as tables in a terminal. Names and reasons are given to Rich as text, never as markup."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, tzinfo

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from streamsde.durations import format_duration
from streamsde.engine.messages import Crossing, Status
from streamsde.engine.questions import Answer, Question
from streamsde.store.alarms import Alarm, Remark
from streamsde.store.history.events import Action, Logged
from streamsde.store.status_file import Report
from streamsde.web.views import natural_order

COLOURS = {
    "alarm": "bold red",
    "warning": "dark_orange",
    "fault": "red",
    "stale": "magenta",
    "notice": "cyan",
    "degraded": "yellow",
    "warming": "blue",
    "ok": "green",
    "clear": "green",
}  # the most pressing first


def print_status(report: Report, units: Mapping[str, str | None], now: float) -> None:
    console = _console()
    console.print(_headline(report, now))
    for notice in report.notices:
        console.print(_text(f"Note: {notice}", "yellow"))
    gravest = {alarm.stream: alarm.state for alarm in reversed(report.alarms) if alarm.kind != "sensor"}
    rows = [(status, most_pressing(status.status, gravest.get(status.stream))) for status in report.streams]
    rows.sort(key=lambda row: (list(COLOURS).index(row[1]), natural_order(row[0].stream)))
    console.print("", _status_table(rows, units, now) if rows else "There are no streams.", sep="\n")
    if report.alarms:
        console.print("", _alarm_table(report.alarms, None), sep="\n")
    notes = [Text.assemble(_text(s.stream, COLOURS[s.status]), ": ", _text(why)) for s, _ in rows if (why := _why(s))]
    if notes := notes + _silences(report, None):
        console.print("", *notes, sep="\n")


def most_pressing(*states: str | None) -> str:
    return next(state for state in COLOURS if state in states)


def print_standing(report: Report, zone: tzinfo | None) -> None:
    console = _console()
    if report.problem or not (report.running and report.connected):
        console.print(_headline(report, time.time()))
    console.print(_alarm_table(report.alarms, zone) if report.alarms else "No alarm stands.")
    if silences := _silences(report, zone):
        console.print("", *silences, sep="\n")


def print_alarms(alarms: Iterable[Alarm]) -> None:
    _console().print(_alarm_table(alarms, None))


def print_log(logged: Sequence[Logged], zone: tzinfo | None) -> None:
    table = plain_table(*_alarm_columns("Time", "Event"))
    for each in logged:
        if isinstance(each, Action):
            what, details = _text(each.action), _remark(Remark(each.time, each.by, each.note, each.until), zone)
        else:
            what, details = _text(each.state, COLOURS[each.state]), each.reason
        table.add_row(moment(each.time, zone), _text(each.stream, "bold"), _text(each.name or ""), what, _text(details))
    _console().print(table if logged else "Nothing happened in that time.")


def print_answer(question: Question, answer: Answer) -> None:
    console, start = _console(), answer.time[0]
    supposed = ", ".join(f"{name} at {value:g}" for name, value in question.inputs.items())
    console.print(
        _text(f"{answer.stream}, from its reading at {moment(start)}{supposed and f', with {supposed} from then on'}")
    )
    if answer.status != "ok":
        console.print(_text(f"Its status is {answer.status}: {answer.reason}", COLOURS[answer.status]))
    figures = (Column(name, justify="right") for name in ("Forecast", f"{100 * answer.level:g}% band"))
    table = plain_table(Column("In"), Column("At"), *figures)
    precision = (answer.hi[1] - answer.lo[1]) / 4
    for when, mean, lo, hi in list(zip(answer.time, answer.mean, answer.lo, answer.hi, strict=True))[1:]:
        band = f"{_number(lo, precision)} to {_number(hi, precision)}"
        table.add_row(format_duration(when - start), moment(when), _text(_number(mean, precision, answer.unit)), band)
    console.print("", table, sep="\n")
    if crossings := [_text(f"{name}: {_passing(each, answer.within)}") for name, each in answer.thresholds.items()]:
        console.print("", *crossings, sep="\n")


def _passing(crossing: Crossing, within: float) -> str:
    if crossing.eta is None:
        return f"not foreseen; the chance within {format_duration(within)} is {crossing.probability:.0%}"
    if crossing.eta == 0:
        return "past the limit now"
    soonest, likely = format_duration(crossing.eta_lo or 0), format_duration(crossing.eta)
    latest = "perhaps never" if crossing.eta_hi is None else format_duration(crossing.eta_hi)
    return f"passed in about {likely}" + (f" ({soonest} to {latest})" if soonest != latest else "")


def moment(seconds: float, zone: tzinfo | None = None) -> str:
    return f"{datetime.fromtimestamp(seconds, zone):%Y-%m-%d %H:%M:%S}"


def _console() -> Console:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 1000  # one line for each stream
    return console


def _headline(report: Report, now: float) -> Text:
    if not report.running:
        age = format_duration(max(0, round(now - report.written)))
        return _text(f"The daemon is not running. This is what it knew {age} ago.", "bold red")
    if report.problem or not report.connected:
        return _text(f"The daemon is running, with a problem: {report.problem or 'no broker'}", "bold yellow")
    return _text("The daemon is running and connected.")


def _alarm_columns(when: str, what: str) -> list[Column]:
    return [Column(name, overflow="fold", no_wrap=name == what) for name in (when, "Stream", "Alarm", what, "Reason")]


def _alarm_table(alarms: Iterable[Alarm], zone: tzinfo | None) -> Table:
    table = plain_table(*_alarm_columns("Since", "State"))
    for alarm in alarms:
        reason = _text(alarm.reason)
        if alarm.acknowledged:
            reason.append(_text(f"; acknowledged {_remark(alarm.acknowledged, zone)}".rstrip(), "green"))
        names = _text(alarm.stream, "bold"), _text(alarm.name)
        table.add_row(moment(alarm.since or alarm.time, zone), *names, _text(alarm.state, COLOURS[alarm.state]), reason)
    return table


def _silences(report: Report, zone: tzinfo | None) -> list[Text]:
    return [_text(f"{name}: silenced {_remark(each, zone)}", "yellow") for name, each in report.silences.items()]


def _remark(remark: Remark, zone: tzinfo | None) -> str:
    until = f"until {moment(remark.until, zone)}" if remark.until else ""
    return " ".join(filter(None, (until, remark.by and f"by {remark.by}", remark.note and f"({remark.note})")))


def _status_table(rows: Iterable[tuple[Status, str]], units: Mapping[str, str | None], now: float) -> Table:
    figures = (Column(name, justify="right", no_wrap=True) for name in ("Last", "Age", "Coverage", "Skill", "Received"))
    table = plain_table(Column("Stream", overflow="fold"), Column("Status", no_wrap=True), *figures)
    for status, state in rows:
        table.add_row(
            _text(status.stream, "bold"),
            _text(state, COLOURS[state]),
            _text(_number(status.value, status.rmse, units.get(status.stream))),
            format_duration(max(0, round(now - status.time))) if math.isfinite(status.time) else "–",
            f"{status.coverage:.0%}" if math.isfinite(status.coverage) else "–",
            f"{status.skill:+z.1%}" if math.isfinite(status.skill) else "–",
            f"{status.counts['received']:,}",
        )
    return table


def _why(status: Status) -> str:
    unlearned = {fate: count for fate, count in status.counts.items() if count and fate not in ("received", "learned")}
    tally = ", ".join(f"{count:,} {fate.replace('_', ' ')}" for fate, count in unlearned.items())
    reason = status.reason.partition("; ")[2] if status.status == "ok" else status.reason  # past "forecasting"
    return "; ".join(filter(None, (reason, tally and f"readings not learned: {tally}")))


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
