"""A walk through one document, noting each number that may be a signal and the options that select it."""

import re
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from streamsde.ingest.discovery import clues, vocabulary
from streamsde.ingest.discovery.clues import Fields, Label
from streamsde.ingest.discovery.vocabulary import plain
from streamsde.ingest.formats import Format
from streamsde.ingest.paths import Steps, items, literal, spell
from streamsde.ingest.payload import Payload

_DEEPEST = 10
_LONGEST_LIST = 16  # of plain numbers; a longer one is a waveform or a spectrum
_MOST_VISITS = 2000  # to the dicts and lists of one payload; what lies beyond is not searched
_MOST_FIELDS = 2000  # in one dict or list


class Place(NamedTuple):
    each: str | None = None
    where: str | None = None
    path: str = ""
    time: str | None = None
    words: tuple[str, ...] = ()  # for the name
    is_filtered: bool = False  # the path has a `[?…]`, and so gives a list of matches
    in_batch: bool = False

    def down(self, step: str | int) -> "Place":
        word = () if isinstance(step, str) and plain(step) in vocabulary.WRAPPERS else (str(step),)
        path = self.path + ("." if self.path and isinstance(step, str) else "") + spell([step])
        return Place(self.each, self.where, path, self.time, self.words + word, self.is_filtered, self.in_batch)

    def probe(self, key: str, address: str) -> "Place":
        """The child with this `Id`, under whatever key."""
        path = f"values({self.path or '@'})[?Id == {literal(address)}]"
        return self._replace(path=path, words=(*self.words, re.sub(r"[-_]\d+$", "", key), address), is_filtered=True)


class Candidate(NamedTuple):
    place: Place
    scopes: tuple[Fields, ...]  # the fields round it, the nearest first, which may give its unit
    key: str
    unit: Any  # if it is written with the number


class Walk:
    def __init__(self, payload: Payload, format: Format, ignored: Container[Steps] = ()) -> None:
        self.payload = payload
        self.format = format
        self.ignored = ignored  # fields that look like labels, and are known not to be
        self.possible_counters: list[Label] = []  # ids that may number the messages instead of the sensors
        self._visits = 0

    def records(self, records: list[Any], outer: Place) -> Iterator[Candidate]:
        for record in records[:_MOST_VISITS]:
            if not isinstance(record, dict | list):
                if found := clues.measurement(record):
                    yield Candidate(outer, (), "", found[1])
                continue
            if self._visits > _MOST_VISITS or len(record) > _MOST_FIELDS:
                continue
            labels = self._labels(record)
            place = outer._replace(where=_condition(labels, record), words=outer.words + self._words(labels))
            if not (self.format.value and isinstance(record, dict)):
                yield from self._visit(record, place, (), labels)
                continue
            found = clues.measurement(record.get(self.format.value))  # the format knows where the reading is
            if found and all(vocabulary.is_signal(str(label).rpartition("/")[2]) for _, label in labels):
                yield Candidate(place, (), "", found[1] or record.get(self.format.unit))

    def _visit(self, node: Any, place: Place, scopes: tuple[Fields, ...], labels: list[Label]) -> Iterator[Candidate]:
        self._visits += 1
        if not node or len(scopes) > _DEEPEST or self._visits > _MOST_VISITS:
            return
        if isinstance(node, list) and isinstance(node[0], dict | list):
            yield from self._list_of_records(node, place, scopes)
            return
        if len(node) > (_LONGEST_LIST if isinstance(node, list) and not isinstance(node[0], str) else _MOST_FIELDS):
            return
        fields = dict(items(node))
        clock = clues.clock(fields, self.payload)
        if clock is None and (columns := clues.columns(fields, self.payload)):
            clock, fields = columns
        if clock is None and not place.time:
            clock = clues.unset_clock(fields)
        if clock is not None and not self.format.time:
            place = place._replace(time=place.down(clock).path)
        used, scopes = {clock, *(steps[0] for steps, _ in labels)}, (fields, *scopes)
        for key, child in fields.items():
            if key in used or len(name := str(key)) > clues.LONGEST_KEY:
                continue
            if not place.is_filtered and (address := clues.probe_id(child)):
                yield from self._visit(child, place.probe(name, address), scopes, [])
            elif isinstance(child, dict | list):
                if not vocabulary.is_housekeeping(name):
                    yield from self._visit(child, place.down(key), scopes, [])
            elif (found := clues.measurement(child)) and not clues.is_other_time(key, found[0], fields):
                below = place.down(key)
                if vocabulary.is_signal(below.words[-1] if below.words else name):
                    yield Candidate(below, scopes, name, found[1])

    def _list_of_records(self, records: list[Any], place: Place, scopes: tuple[Fields, ...]) -> Iterator[Candidate]:
        """A batch if the records have times; else several sensors, told apart by their labels or their order."""
        path = f"{place.path} | [0]" if place.is_filtered else place.path
        if not place.in_batch and clues.clock(dict(items(records[0])), self.payload, any_zone=True) is not None:
            each = f"{place.where} && {path}" if place.where else path or "@"
            yield from self.records(records, Place(each, words=place.words, in_batch=True))
            return
        for index, record in enumerate(records[:_MOST_VISITS]):
            if not isinstance(record, dict | list) or len(record) > _MOST_FIELDS or self._visits > _MOST_VISITS:
                continue
            if labels := self._labels(record):
                match, words = f"{path}[?{_condition(labels, record)}]", place.words + self._words(labels)
                below = place._replace(path=match, words=words, is_filtered=True)
                yield from self._visit(record, below, ({}, *scopes), labels)
            elif len(records) <= _LONGEST_LIST:
                yield from self._visit(record, place.down(index), ({}, *scopes), [])

    def _labels(self, record: Any) -> list[Label]:
        labels = [label for label in clues.labels(record, self.format) if label[0] not in self.ignored]
        if "model" not in record and not self.format.labels:
            self.possible_counters += [label for label in labels if clues.may_count(label) and self._words([label])]
        return labels

    def _words(self, labels: list[Label]) -> tuple[str, ...]:
        """The labels that add to what the topic says."""
        return tuple(str(label) for _, label in labels if not vocabulary.mentions(self.payload.topic, str(label)))


def _condition(labels: list[Label], record: Any) -> str | None:
    tests = [f"{spell(steps)} == {literal(value)}" for steps, value in labels]
    if tests and isinstance(record, dict) and isinstance(record.get("q"), bool):  # Kepware's flag of good quality
        tests.append("q")
    return " && ".join(tests) or None
