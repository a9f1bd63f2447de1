"""The text of a message. It is plain, and Apprise escapes it for each service."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime

from streamsde.daemon.notify.episodes import Item
from streamsde.daemon.notify.recipients import Message, Urgency
from streamsde.durations import format_duration
from streamsde.engine.alarms.events import SEVERITY, Event
from streamsde.engine.alarms.wording import quantity
from streamsde.web.board import Panel

_MOST_PARAGRAPHS = 8  # the other alarms are only named
_LONGEST_LIST, _LONGEST_REASON, _LONGEST_TITLE = 1500, 400, 150  # characters
_URGENCIES: tuple[Urgency, ...] = "success", "info", "warning", "failure"  # by severity


def compose(items: list[Item], panels: Mapping[str, Panel], link: str | None) -> Message:
    """Alarms with one reason, as when the broker is lost, share a paragraph."""
    items = sorted(items, key=lambda item: (-_severity(item), item.occasion == "reminder", item.alarm.time))
    groups: dict[tuple[str, str], list[Item]] = defaultdict(list)
    for item in items:
        groups[_heading(item), (item.end or item.alarm).reason].append(item)
    alike = list(groups.values())
    paragraphs = [_paragraph(group, panels) for group in alike[:_MOST_PARAGRAPHS]]
    others: dict[str, list[Item]] = defaultdict(list)
    for group in alike[_MOST_PARAGRAPHS:]:
        others[_heading(group[0])] += group
    paragraphs += [f"{heading}, too: {_names(group)}" for heading, group in others.items()]
    if streams := {item.alarm.stream for item in items if _is_standing(item) and item.alarm.state != "notice"}:
        paragraphs.append(f"To acknowledge: streamsde ack {shlex.quote(*streams) if len(streams) == 1 else '--all'}")
    body = "\n\n".join(map(_printable, [*paragraphs, *filter(None, [link])]))
    return Message(_printable(_title(items)), body, _URGENCIES[_severity(items[0])])


def _title(items: list[Item]) -> str:
    counts = Counter(map(_heading, items))
    if len(items) == 1:
        return _shortened(f"{_heading(items[0])}: {_name(items[0].alarm)}", _LONGEST_TITLE)
    tally = ", ".join(f"{heading} ({count})" for heading, count in counts.items())
    return _shortened(f"{tally}: {_names(items)}", _LONGEST_TITLE)


def _heading(item: Item) -> str:
    if _is_standing(item):
        state = "ALARM" if item.alarm.state == "alarm" else item.alarm.state.capitalize()
        return {"reminder": f"{state} (reminder)", "escalated": f"{state} (escalated)"}.get(item.occasion, state)
    if not item.end:
        return "No longer watched"
    return "All clear" if item.occasion == "over" else f"Missed {item.alarm.state}, now over"


def _paragraph(group: list[Item], panels: Mapping[str, Panel]) -> str:
    item = group[0]
    alarm, began = item.alarm, _clock(item.alarm.since or item.alarm.time)
    reason = _shortened(alarm.reason, _LONGEST_REASON)
    if _is_standing(item):
        sentences = [f"{reason} (as of {_clock(alarm.time)})"]
        if len(group) == 1 and alarm.kind == "threshold":
            sentences += _since_then(alarm, panels.get(alarm.stream))
    elif item.end:
        sentences = [_shortened(item.end.reason, _LONGEST_REASON), f"It stood from {began} to {_clock(item.end.time)}"]
        sentences += [f"The {alarm.state} was: {reason}"] * (item.occasion == "missed")
    else:
        sentences = ["it was not seen to clear", f"The {alarm.state}, from {began}, was: {reason}"]
    if len(group) == 1 and (remark := alarm.acknowledged):
        sentences.append(f"Acknowledged{remark.by and f' by {remark.by}'}{remark.note and f': {remark.note}'}")
    return f"{_heading(item)}: {_names(group)}: {'. '.join(sentences)}."


def _since_then(alarm: Event, panel: Panel | None) -> list[str]:
    """A reason is as old as its alarm, which matters in a reminder and after a backlog."""
    if not (panel and (latest := panel.latest) and latest.time > alarm.time + 60):
        return []
    sentences = [f"The last reading was {quantity(latest.value, panel.unit)}, at {_clock(latest.time)}"]
    if alarm.state == "warning" and (crossing := latest.thresholds.get(alarm.name)) and crossing.eta:
        sentences.append(f"The limit is now foreseen in about {format_duration(crossing.eta)}")
    return sentences


def _is_standing(item: Item) -> bool:
    return item.occasion not in ("over", "missed")


def _severity(item: Item) -> int:
    if _is_standing(item):
        return SEVERITY[item.alarm.state]
    return 0 if item.occasion == "over" and item.end else 1


def _name(alarm: Event) -> str:
    return f"{alarm.stream} ({alarm.name})"


def _names(items: list[Item]) -> str:
    return _shortened(", ".join(_name(item.alarm) for item in items), _LONGEST_LIST)


def _clock(time: float) -> str:
    return f"{datetime.fromtimestamp(time).astimezone():%Y-%m-%d %H:%M %Z}"


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _printable(text: str) -> str:
    """No line break in a name or a note can forge a header or a paragraph."""
    return "".join(character if character.isprintable() else " " for character in text)
