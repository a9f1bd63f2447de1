"""The report's HTML. Every text that comes from a user, a device or a file passes through `escape`."""

import math
from collections.abc import Iterable, Sequence
from datetime import timedelta, timezone
from html import escape
from importlib.metadata import version
from importlib.resources import files
from itertools import pairwise

from streamsde.plurals import counted
from streamsde.store.history import Action
from streamsde.web.period_report.chart import chart
from streamsde.web.period_report.facts import Breach, Episode, Period, SensorFacts

_MOST_ROWS = 2000  # of one sensor's excursions, or of its gaps
_ACTIONS = {"acknowledge": "Acknowledged", "silence": "Silenced", "note": "Note"}
_UNITS = ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s"))
_METHOD = (
    "Minimum, mean and maximum are of every usable reading, however brief a peak. A reading is unusable if it has no "
    "value or no true time, lies outside the sensor's range, or came during a pause. An excursion lasts from the first "
    "reading past a limit to the first back within it; one or two readings within do not end it. The limits are those "
    "set when this report was made. A gap is a silence that is long for that sensor: as a rule, three readings or more."
)


def report_page(sensors: Sequence[SensorFacts], period: Period, title: str, now: float) -> str:
    ends = (period.date(period.since), period.date(period.until))
    offsets = dict.fromkeys(str(timezone(date.utcoffset() or timedelta())) for date in ends)
    zone = str(period.zone or ends[0].tzname())
    zone += "" if zone.startswith("UTC") else f" ({', then '.join(offsets)})"
    span = f"{ends[0]:%a %Y-%m-%d %H:%M} to {ends[1]:%a %Y-%m-%d %H:%M}"
    sections = "".join(_Section(facts, period).html(number) for number, facts in enumerate(sensors))
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>{escape(title)}, {span}</title>
<link rel="icon" href="data:,">
<style>{(files(__package__) / "style.css").read_text(encoding="utf-8")}</style>
</head>
<body>
<header><h1>{escape(title)}</h1><p class="span">{span}</p><p class="note">All times are in {escape(zone)}.</p></header>
<main>{_overview(sensors, period)}{sections}</main>
<footer class="note"><p>{_METHOD}</p>
<p>Made on {period.date(now):%Y-%m-%d at %H:%M} by streamsde {version("streamsde")}.</p></footer>
</body>
</html>
"""


def _overview(sensors: Sequence[SensorFacts], period: Period) -> str:
    rows = []
    for number, facts in enumerate(sensors):
        section = _Section(facts, period)
        episodes = {id(each): each for each in [*facts.episodes, *(e for b in facts.breaches for e in b.episodes)]}
        alarms = [episode for episode in episodes.values() if episode.worst.state == "alarm"]
        unseen = sum(not any(action.action == "acknowledge" for action in each.actions) for each in alarms)
        past = sum(map(section.length, facts.breaches))
        rows.append(
            [
                f'<a href="#s{number}">{escape(facts.name)}</a>',
                *(section.quantity(facts.whole.get(key, math.nan)) for key in ("min", "mean", "max")),
                _tally(len(facts.breaches), _duration(past)) if facts.description.thresholds else "no limit",
                _tally(len(alarms), f"{unseen} not acknowledged" if unseen else "acknowledged"),
                _tally(len(facts.gaps), _duration(sum(end - start for start, end in facts.gaps))),
            ]
        )
    head = ("Stream", "#Minimum", "#Mean", "#Maximum", "Excursions", "Alarms", "Gaps")
    return f"<section>{_table('Overview', head, rows)}</section>"


class _Section:
    """One sensor's part."""

    def __init__(self, facts: SensorFacts, period: Period) -> None:
        self._facts, self._period = facts, period
        self._unit = f"\N{NO-BREAK SPACE}{escape(facts.description.unit)}" if facts.description.unit else ""
        self._places = _decimal_places(facts)
        self._told: set[int] = set()  # episodes; one may take in several excursions

    def html(self, number: int) -> str:
        facts = self._facts
        tables = [
            _table(
                "Excursions", ("Limit", "Start", "Length", "#Peak", "At", "Alarm"), map(self._breach, facts.breaches)
            ),
            _table("Other alarms", ("Alarm", "Start", "Length", "Reason"), map(self._episode, facts.episodes)),
            _table("Gaps in the record", ("Start", "End", "Length"), map(self._gap, facts.gaps)),
            _table("Notes and silences", ("What was done",), ([self._action(each)] for each in facts.actions)),
        ]
        drawn = chart(facts, self._period) + self._legend() if facts.whole.get("count") else ""
        opening = f"<h2>{escape(facts.name)}</h2><p>{self._summary()}</p>{drawn}"
        return f'<section id="s{number}"><div class="opening">{opening}</div>{"".join(tables)}{self._days()}</section>'

    def _summary(self) -> str:
        facts, whole = self._facts, self._facts.whole
        said = ["There is no usable reading in this period."]
        if whole.get("count"):
            lowest, mean, highest = (f"<b>{self.quantity(whole[key])}</b>" for key in ("min", "mean", "max"))
            said = [f"Minimum {lowest}, mean {mean} and maximum {highest}, from {_count(whole['count'], 'reading')}."]
        if whole.get("unusable"):
            said.append(f"Left out as unusable: {_count(whole['unusable'], 'reading')}.")
        for name, limit in facts.description.thresholds.items():
            count = sum(breach.threshold == name for breach in facts.breaches)
            side = "above" if limit.sign > 0 else "below"
            value = f"{limit.value:.12g}".replace("-", "−") + self._unit
            said.append(f"{_count(count, 'excursion').capitalize()} {side} {value} ({escape(name)}).")
        said.append(f"{_count(len(facts.gaps), 'gap').capitalize()}.")
        if facts.summarized_until > self._period.since:
            said.append(f"Before {self._time(facts.summarized_until)}, times are to the minute or the hour only.")
        said += [f"The stored record from {self._time(a)} to {self._time(b)} is damaged." for a, b in facts.damaged]
        return " ".join(said)

    def _legend(self) -> str:
        facts, width = self._facts, self._facts.outline.width
        keys = {"mean": f"mean of each {_duration(width)}", "band": "minimum to maximum"} if width else {}
        keys = keys or {"mean": "readings"}
        keys["mean"] += f", in{self._unit}" if self._unit else ""
        keys |= {kind: kind for kind, some in (("excursion", facts.breaches), ("gap", facts.gaps)) if some}
        items = "".join(f'<span class="{kind}">{text}</span>' for kind, text in keys.items())
        return f'<p class="legend note">{items}</p>'

    def length(self, breach: Breach) -> float:
        """Up to the last reading, if none shows its end."""
        if breach.excursion.end < math.inf:
            return breach.excursion.end - breach.excursion.start
        silences = (start for start, end in self._facts.gaps if end == self._period.until)
        return max(0.0, next(silences, self._period.until) - breach.excursion.start)

    def _breach(self, breach: Breach) -> list[str]:
        excursion = breach.excursion
        handled = []
        for episode in breach.episodes:
            handled.append(f"{self._state(episode)} at {self._time(episode.worst.time, excursion.start)}")
            handled += ["as above"] if id(episode) in self._told else self._handling(episode)
            self._told.add(id(episode))
        return [
            escape(breach.threshold),
            self._time(excursion.start) + _aside("began before this period" if breach.began_earlier else ""),
            _duration(self.length(breach)) + _aside("had not ended" if excursion.end == math.inf else ""),
            self.quantity(excursion.peak),
            self._time(excursion.peak_time, excursion.start),
            "<br>".join(handled) or "none",
        ]

    def _episode(self, episode: Episode) -> list[str]:
        ended = episode.end <= self._period.until
        length = _duration(min(episode.end, self._period.until) - episode.start)
        return [
            self._state(episode) + _aside(escape(episode.worst.name)),
            self._time(episode.start),
            length + _aside("" if ended else "had not ended"),
            "<br>".join([escape(episode.worst.reason), *self._handling(episode)]),
        ]

    def _state(self, episode: Episode) -> str:
        return f'<b class="{episode.worst.state}">{episode.worst.state.capitalize()}</b>'

    def _handling(self, episode: Episode) -> list[str]:
        acknowledged = any(action.action == "acknowledge" for action in episode.actions)
        missing = episode.worst.state == "alarm" and not acknowledged
        return [*(self._action(action, episode.start) for action in episode.actions), *["Not acknowledged"] * missing]

    def _action(self, action: Action, known: float | None = None) -> str:
        who = f" by {escape(action.by)}" if action.by else ""
        until = f" until {self._time(action.until, action.time)}" if action.until else ""
        note = f": <q>{escape(action.note)}</q>" if action.note else ""
        return f"{_ACTIONS[action.action]}{who} at {self._time(action.time, known)}{until}{note}"

    def _gap(self, gap: tuple[float, float]) -> list[str]:
        return [self._time(gap[0]), self._time(gap[1]), _duration(gap[1] - gap[0])]

    def _days(self) -> str:
        rows, by_month = self._facts.calendar, self._period.by_month
        if len(rows["time"]) < 2:
            return ""
        lines = []
        for time, *values in zip(*(rows[key].tolist() for key in ("time", "min", "mean", "max")), strict=True):
            date = self._period.date(time).strftime("%b %Y" if by_month else "%a %d %b")
            lines.append(f"<li><span>{date}</span>{''.join(map(self._flagged, values))}</li>")
        heading = f"minimum, mean and maximum by {'month' if by_month else 'day'}{self._unit and ', in'}{self._unit}"
        return f'<div class="days"><h3>{escape(self._facts.name)}: {heading}</h3><ol>{"".join(lines)}</ol></div>'

    def _flagged(self, value: float) -> str:
        past = any(
            limit.sign * value > limit.sign * limit.value for limit in self._facts.description.thresholds.values()
        )
        return f"<b>{self._number(value)}</b>" if past else f"<i>{self._number(value)}</i>"

    def quantity(self, value: float) -> str:
        return self._number(value) + self._unit if math.isfinite(value) else "–"

    def _number(self, value: float) -> str:
        text = f"{value:.2e}".replace("e-0", "e-") if self._places is None else f"{value:.{self._places}f}"
        return text.replace("-", "−")

    def _time(self, time: float, known: float | None = None) -> str:
        """Without its date, if that is the date of a time already `known`."""
        date = self._period.date(time)
        same_day = known is not None and self._period.date(known).date() == date.date()
        return f'<time datetime="{date.isoformat()}">{date:{"" if same_day else "%Y-%m-%d "}%H:%M:%S}</time>'


def _decimal_places(facts: SensorFacts) -> int | None:
    """Those that the sensor writes, or else enough for four digits of its range or seven of a constant.

    None asks for an exponent.
    """
    extremes = [*facts.calendar["min"].tolist(), *facts.calendar["max"].tolist()] or [0.0]
    size = max(map(abs, extremes))
    if size and not 1e-4 < size < 1e12:
        return None
    spread = max(extremes) - min(extremes)
    most = min(max((3 if spread else 6) - math.floor(math.log10(spread or size or 1)), 0), 8)
    written = next((n for n in range(most) if all(round(value, n) == value for value in extremes)), most)
    return max(written, min(most, 1))


def _table(caption: str, head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are HTML. A heading that starts with # is that of numbers."""
    marks = [' class="number"' if name.startswith("#") else "" for name in head]
    names = [name.lstrip("#") for name in head]
    lines = [
        "".join(
            f'<td{mark} data-name="{name}"><div>{cell}</div></td>'
            for mark, name, cell in zip(marks, names, row, strict=True)
        )
        for row in rows
    ]
    if not lines:
        return ""
    titles = "".join(f"<th{mark}>{name}</th>" for mark, name in zip(marks, names, strict=True))
    body = "".join(f"<tr>{line}</tr>" for line in lines[:_MOST_ROWS])
    more = len(lines) - _MOST_ROWS
    rest = f'<p class="note">{more:,} more are not listed; report on a shorter period to see them.</p>' * (more > 0)
    return f"<h3>{caption}</h3><table><thead><tr>{titles}</tr></thead><tbody>{body}</tbody></table>{rest}"


def _tally(count: int, detail: str) -> str:
    return f'<b>{count:,}</b> <span class="note">({detail})</span>' if count else "none"


def _count(count: float, noun: str) -> str:
    return counted(count, noun) if count else f"no {noun}"


def _aside(html: str) -> str:
    return f'<br><span class="note">{html}</span>' if html else ""


def _duration(seconds: float) -> str:
    """In its two largest units, such as `3 h 12 min`: an auditor wants more than `format_duration` gives."""
    if seconds < 10:
        return f"{seconds:.2g} s"
    pairs = (pair for pair in pairwise(_UNITS) if max(seconds, 60) >= pair[0][0])
    (large, large_name), (small, small_name) = next(pairs)
    count, rest = divmod(round(seconds / small), large // small)
    return "\N{NO-BREAK SPACE}".join(
        f"{n}\N{NO-BREAK SPACE}{name}" for n, name in ((count, large_name), (rest, small_name)) if n
    )
