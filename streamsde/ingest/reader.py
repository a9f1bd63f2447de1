"""One signal's readings, from each payload on its topic."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import Any

from streamsde.errors import UsageError
from streamsde.ingest import paths
from streamsde.ingest.availability import Availability
from streamsde.ingest.formats import Format, find_format
from streamsde.ingest.paths import ABSENT
from streamsde.ingest.payload import Malformed, Payload, Records, check_count
from streamsde.ingest.source import Source
from streamsde.ingest.stamps import Reading, StampReader
from streamsde.ingest.unit_fields import unit_getter
from streamsde.ingest.units import Converter
from streamsde.ingest.values import number_and_unit, to_number

__all__ = ["Reader", "Reading"]


class Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.format = find_format(source.format)
        self.availability = Availability(source, self.format)
        self.topics = self.format.topics(source.topic)  # `read` takes these, and `availability.topics`
        self.changed = False  # `dump` has something new; whoever stores it clears this
        self._value_path = source.value or self.format.value
        self._time_path = source.time or self.format.time
        if source.uptime and not self._time_path:
            raise UsageError("uptime: also set time, to the field that holds the uptime")
        self._each = paths.selector(source.each) if source.each else None
        self._where = paths.condition(source.where) if source.where else None
        self._value = paths.getter(self._value_path) if self._value_path else _whole
        self._time = paths.getter(self._time_path) if self._time_path else None
        self._time_column = paths.selector(self._time_path or "`null`")
        self._recalls = type(self.format).recall is not Format.recall
        self._may_mix = bool(self.format.labels) and not source.where and not source.each
        self._memory: Any = None
        self._converter = Converter(source.unit)
        self._unit_field = unit_getter(self._value_path, self.format)
        self._stamps = StampReader(source)

    @property
    def time_problem(self) -> str:
        """What was wrong with the last timestamp that gave no time."""
        return self._stamps.problem

    @property
    def unit(self) -> str | None:
        """That of the readings which `read` gives: the source's, or else the first that the device named."""
        return self._converter.unit

    def read(self, payload: Payload) -> list[Reading]:
        """The readings in a payload: none if it is about something else. Raises `Malformed`, with the readable rest."""
        availability, stamps = self.availability, self._stamps
        try:
            if payload.topic in availability.topics:
                availability.hear(payload)
                if payload.topic not in self.topics:
                    return []
            readings = self._readings(payload)
            if readings and availability.topics:
                availability.hear_readings(payload, readings)
            return readings
        finally:
            if availability.changed or stamps.changed:
                self.changed, availability.changed, stamps.changed = True, False, False

    def _readings(self, payload: Payload) -> list[Reading]:
        document, problem = payload.parsed(self.format)
        if type(document) is str and self._value_path:
            self._refuse_garbage(document)
        if self._recalls:
            document = self._recall(payload.topic, document)
        records = self._records(document) if self._each or type(document) is Records else (document,)
        if self._may_mix and len(records) > 1:
            self._refuse_mixture(records)
        where, get_value, get_time, get_unit = self._where, self._value, self._time, self._unit_field
        readings: list[Reading] = []
        time: Any = None
        lost = 1 if problem else 0
        for record in records:
            try:
                if where and not where(record):
                    continue
                value = get_value(record)
                unit = get_unit(record) if get_unit else None
                if unit or type(value) is not float or value - value:  # the last holds for NaN and infinity
                    if type(value) is list and type(stamps := self._time_column(record)) is list:
                        problem = self._read_columns(stamps, value, unit, payload.arrival, readings) or problem
                        continue
                    value = self._number(value, unit)
            except ABSENT:
                continue
            except Malformed as error:
                problem, lost = problem or str(error), lost + 1
                continue
            if get_time:
                try:
                    time = get_time(record)
                except (*ABSENT, Malformed):
                    time = None
                time = self._no_stamp(record) if time is None else self._stamps.seconds(time, payload.arrival)
            readings.append((time, value))
        if self.source.uptime:
            readings = self._stamps.date_uptimes(readings, payload.arrival)
        if problem:
            raise Malformed(problem, readings, lost or 1)
        return readings

    def why_nothing(self, payload: Payload) -> str:
        """Why `read` found no reading in a payload, in words that lead to the fix."""
        if payload.topic in self.availability.topics and payload.topic not in self.topics:
            return ""
        document, problem = payload.parsed(self.format)
        try:
            document = self._recall(payload.topic, document, keep=False)
            return problem or self.format.why_nothing(document) or self._what_is_absent(document)
        except Malformed as error:
            return str(error)

    def dump(self) -> dict[str, Any]:
        """What the reader has learned of its device: aliases and the like, and how its clock runs. Often nothing."""
        state = {
            "memory": self._memory,
            "unit": self._converter.first,
            "availability": self.availability.dump(),
            **self._stamps.dump(),
        }
        return {key: value for key, value in state.items() if value}

    def load(self, state: dict[str, Any]) -> None:
        self._memory = state.get("memory")
        self._converter.first = state.get("unit", "")
        self.availability.load(state.get("availability", {}))
        self._stamps.load(state)

    def _recall(self, topic: str, document: Any, keep: bool = True) -> Any:
        try:
            document, memory = self.format.recall(topic, document, self._memory)
        except Malformed:
            raise
        except Exception as error:  # a plugin's fault must stay with its own streams
            raise Malformed(f"the format {self.source.format} failed: {error!r:.200}") from error
        if keep and memory is not self._memory:
            self._memory, self.changed = memory, True
        return document

    def _records(self, document: Any) -> Sequence[Any]:
        if not self._each:
            return document if type(document) is Records else (document,)
        found = self._each(document)
        if isinstance(found, list):
            check_count(len(found))
            return found
        if not found or isinstance(found, dict):
            return (found,) if found else ()
        raise Malformed(f"each: {self.source.each} is not a list of records")

    def _read_columns(
        self, stamps: list[Any], values: list[Any], unit: Any, arrival: float, into: list[Reading]
    ) -> str | None:
        """Read a batch sent as a list of times and a list of values, and give what is wrong with it, if anything."""
        check_count(len(values))
        if len(stamps) != len(values):
            return f"there are {len(stamps)} times for {len(values)} values"
        problem = None
        for stamp, value in zip(stamps, values, strict=True):
            try:
                time = self._no_stamp({}) if stamp is None else self._stamps.seconds(stamp, arrival)
                into.append((time, self._number(value, unit)))
            except Malformed as error:
                problem = str(error)
        return problem

    def _refuse_garbage(self, text: str) -> None:
        """Where fields are expected, a bare value is about something else, and any other text is damage."""
        try:
            to_number(text, self.source.decimal)
        except ValueError:
            raise Malformed(f"the payload is text with no fields: {text[:40]!r}") from None

    def _refuse_mixture(self, records: Sequence[Any]) -> None:
        """Readings of different sensors must not pass for one signal."""
        first = None
        for record in records:
            try:
                self._value(record)
            except (*ABSENT, Malformed):
                continue
            labels = {key: record[key] for key in self.format.labels if key in record}
            first = labels if first is None else first
            if labels != first:
                steps, label = next(
                    (leaf for leaf in paths.leaves(labels) if leaf not in paths.leaves(first)), ((), "")
                )
                example = f", such as {paths.spell(steps)} == {paths.literal(label):.80}" if steps else ""
                raise Malformed(f"the payload holds several sensors; choose one with where{example}")

    def _number(self, value: Any, stated_unit: Any) -> float:
        if not stated_unit and type(value) is int and -1e18 < value < 1e18:
            return float(value)
        if isinstance(value, dict | list):
            fix = "set value to one of" if not self._value_path else f"{self._value_path} holds"
            batch = "; for a batch, set each" if isinstance(value, list) else ""
            raise Malformed(f"there is no single number; {fix} these fields: {_fields([value])}{batch}")
        try:
            number, unit = number_and_unit(value, self.source.decimal) if type(value) is str else (to_number(value), "")
            unit = unit or (stated_unit[:100] if type(stated_unit) is str else "")
            if not unit or math.isnan(number):
                return number
            first = self._converter.first
            number = to_number(self._converter.convert(number, unit))
        except ValueError as error:
            raise Malformed(str(error)) from None
        self.changed |= self._converter.first != first
        return number

    def _no_stamp(self, record: Any) -> float | None:
        """A format's own time is optional, and one that the source names is not."""
        if self._time_path == self.format.time:
            return None
        self._stamps.problem = f"the time field {self._time_path} is absent; these are present: {_fields([record])}"
        return math.nan

    def _what_is_absent(self, document: Any) -> str:
        if type(document) is Records and not document:
            return "the payload is empty"
        records = self._records(document)
        if not records:
            return f"each: {self.source.each} selects no record; these are present: {_fields([document])}"
        if self._where and not (records := [record for record in records if self._where(record)]):
            heard = paths.compared(self.source.where or "", self._records(document))
            return f"no record has {self.source.where}; " + (
                f"these have {_listed(heard)}" if heard else f"these are present: {_fields(self._records(document))}"
            )
        if not isinstance(records[0], dict | list):
            return f"the field {self._value_path} is absent; the payload is a bare value, so leave value unset"
        batch = '; for a batch, set each = "@"' if type(document) is list and not self._each else ""
        return f"the field {self._value_path} is absent; these are present: {_fields(records)}{batch}"


def _whole(record: Any) -> Any:
    """With no `value`, a record is the reading, as is a row's only cell."""
    return record[0] if isinstance(record, list) and len(record) < 2 else record


def _fields(records: Sequence[Any]) -> str:
    found = (steps for record in records[:100] for steps, _ in islice(paths.leaves(record), 100))
    return _listed([paths.spell(steps) for steps in dict.fromkeys(found)])


def _listed(names: list[str], most: int = 20) -> str:
    return ", ".join(name[:80] for name in names[:most]) + (", …" if len(names) > most else "") or "none"
