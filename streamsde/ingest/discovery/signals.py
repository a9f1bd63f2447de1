"""The signals in one payload of unknown format."""

import math
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from msgspec import structs

from streamsde.errors import UsageError
from streamsde.ingest.availability import availability_topics
from streamsde.ingest.discovery import clues, vocabulary
from streamsde.ingest.discovery.names import stream_name
from streamsde.ingest.discovery.walk import Candidate, Place, Walk
from streamsde.ingest.formats import KNOWN_PLUGINS, find_format, format_names
from streamsde.ingest.paths import Steps, leaves
from streamsde.ingest.payload import Payload, Records
from streamsde.ingest.source import Source
from streamsde.ingest.units import usual_spelling
from streamsde.ingest.values import to_number

_MOST_CANDIDATES = 5000  # in one payload

Key = tuple[str, str, str | None, str | None, str | None]  # topic, format, each, where and value


class Signal(NamedTuple):
    name: str  # made from the topic and the signal's own fields, so that it is the same whatever else is heard
    source: Source
    unit: str | None


class Scan(NamedTuple):
    """What one payload holds. A `Signal` costs more to make than a `Candidate`, so it is made only for a new one."""

    candidates: dict[Key, Candidate]
    possible_counters: list[clues.Label]


def signals_in(payload: Payload) -> list[Signal]:
    """Every numeric signal, but for ids, counters, times and link quality."""
    return [signal for key, candidate in scan(payload).candidates.items() if (signal := to_signal(key, candidate))]


def why_no_signal(payload: Payload) -> str | None:
    """None for commands, diagnostics and streamsde's own output, where nobody expects one."""
    if _is_ignored(payload):
        return None
    for name, (_, prefix) in KNOWN_PLUGINS.items():
        if payload.topic.startswith(prefix):
            try:
                find_format(name)
            except UsageError as error:
                return str(error)
            for _, document in _parsed_as(name, payload):
                if reason := find_format(name).why_nothing(document):
                    return reason
    document, problem = payload.parsed(find_format("json"))
    if problem or isinstance(document, dict | list):
        return problem or "no field holds a number, other than ids, counters, states and link quality"
    try:
        is_missing = math.isnan(to_number(document))
    except ValueError as error:
        return str(error)
    if clues.measurement(document):
        return "its name says that it is an id, a counter or link quality"
    return "the reading is missing" if is_missing else "it is a state or a code"


def scan(payload: Payload, ignored: Container[Steps] = ()) -> Scan:
    for name, document in () if _is_ignored(payload) else _documents(payload):
        walk = Walk(payload, find_format(name), ignored)
        topic = walk.format.home(payload.topic)
        topic_is_signal = vocabulary.is_signal(_levels(topic)[-1])
        candidates: dict[Key, Candidate] = {}
        is_batch = type(document) is Records
        found = walk.records(document if is_batch else [document], Place(in_batch=is_batch))
        for candidate in islice(found, _MOST_CANDIDATES):
            if (place := candidate.place).words or topic_is_signal:
                candidates.setdefault((topic, name, place.each, place.where, place.path or None), candidate)
        if candidates:
            return Scan(candidates, walk.possible_counters)
    return Scan({}, [])


def to_signal(key: Key, candidate: Candidate) -> Signal | None:
    topic, format, each, where, value = key
    try:
        source = Source(topic=topic, format=format, each=each, where=where, value=value, time=candidate.place.time)
    except UsageError:  # a topic that cannot be subscribed to
        return None
    if any("linkquality" in fields for fields in candidate.scopes) and not availability_topics(source):
        source = structs.replace(source, availability=f"{topic}/availability")  # Zigbee2MQTT, under another base topic
    parts = (*_levels(topic), *candidate.place.words)
    unit = candidate.unit or clues.unit(candidate.key, parts[-1], candidate.scopes)
    is_text = isinstance(unit, str) and 0 < len(unit) <= 20 and unit.isprintable()
    return Signal(stream_name(*parts), source, usual_spelling(unit) if is_text else None)


def _levels(topic: str) -> list[str]:
    """A topic's levels, without a final `state` or `value`."""
    levels = topic.split("/")
    return levels[:-1] if len(levels) > 1 and levels[-1].lower() in ("state", "value") else levels


def _is_ignored(payload: Payload) -> bool:
    """Commands, diagnostics, and the output of any streamsde daemon, which its fields give away."""
    is_ours = payload.topic.endswith(("/prediction", "/status", "/event", "/alarms")) and re.search(
        rb'expected_sd|bad_time|"previous":"\w+","since"', payload.data
    )
    return bool(is_ours) or vocabulary.is_quiet(payload.topic)


def _documents(payload: Payload) -> Iterator[tuple[str, Any]]:
    """Each format that the payload may be in, with its document, the likeliest first."""
    for _, document in _parsed_as("json", payload):
        if _looks_like_senml(document):
            yield from _parsed_as("senml", payload)
        if isinstance(document, str) and _has_stray_bytes(document, payload):
            break
        yield "json", document
        if not isinstance(document, str):
            return
        yield from _parsed_as("influx", payload)
        yield from ((name, rows) for name, rows in _parsed_as("csv", payload) if _looks_like_table(rows, document))
    for name in format_names():
        with suppress(UsageError):  # a plugin that fails to load
            if (prefix := find_format(name).topic_prefix) and payload.topic.startswith(prefix):
                yield from _parsed_as(name, payload)
    yield from ((name, packed) for name, packed in _parsed_as("msgpack", payload) if _looks_like_msgpack(packed))


def _parsed_as(name: str, payload: Payload) -> Iterator[tuple[str, Any]]:
    format = find_format(name)
    document, problem = payload.parsed(format)
    try:
        document = format.recall(payload.topic, document, None)[0]
    except Exception:  # a plugin's fault must not end the search
        return
    if not problem:
        yield name, document


def _has_stray_bytes(text: str, payload: Payload) -> bool:
    """A few binary bytes may start with a digit. The only byte outside UTF-8 that text often holds is a degree sign."""
    return "\ufffd" in text and not re.search(rb"\xb0[CF]", payload.data)


def _looks_like_msgpack(document: Any) -> bool:
    """Many short runs of bytes are a valid list or map of small integers. Few have a word as a key, or a float."""
    return isinstance(document, dict | list) and any(
        (type(value) is float and (value == 0 or 1e-15 < abs(value) < 1e15))
        or (type(value) is int and 1.4e9 < value < 2.2e9)  # an epoch
        or any(isinstance(step, str) and re.fullmatch(r"[A-Za-z][ -~]*", step) for step in steps)
        for steps, value in islice(leaves(document), _MOST_CANDIDATES)
    )


def _looks_like_senml(document: Any) -> bool:
    if type(document) is not list or not document or not all(isinstance(entry, dict) for entry in document):
        return False
    return ("bn" in document[0] or "n" in document[0]) and any("v" in entry for entry in document)


def _looks_like_table(rows: Records, text: str) -> bool:
    """Whether text with commas is rows of numbers, and neither a sentence nor one number such as `1,250`."""
    if not rows or (len(rows) == len(rows[0]) == 1) or re.fullmatch(r"[-+]?\d{1,3},\d{3}[^,;\n]*", text):
        return False
    return 2 * sum(cell.lstrip("+-.")[:1].isdigit() for cell in rows[-1]) >= len(rows[-1])
