"""What a record says about its numbers: whose they are, when they were taken, and in what unit."""

import math
import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from streamsde.ingest.clocks import YEAR_2000
from streamsde.ingest.discovery import vocabulary
from streamsde.ingest.discovery.vocabulary import plain
from streamsde.ingest.formats import Format
from streamsde.ingest.paths import Steps, items, leaves
from streamsde.ingest.payload import Payload
from streamsde.ingest.times import parse_stamp, ticks_per_second
from streamsde.ingest.units import is_known_unit
from streamsde.ingest.values import STATES, number_and_unit, to_number

LONGEST_KEY = 200
_EARLIEST = 1.4e9  # 2014; a lower number is more likely an uptime
_LEAD = 60.0  # seconds by which a clock that is trusted may be ahead
_TIME_LIKE = re.compile(r"(?i:time|date|epoch|seen|since|^ts|ts$|_at$|last|boot)|At$")

Label = tuple[Steps, str | int]
Fields = dict[Any, Any]  # by key, or by index


def measurement(written: Any) -> tuple[float, str] | None:
    """A number and the unit written with it; None for a state, a code or a missing reading."""
    try:
        value, unit = number_and_unit(written) if isinstance(written, str) else (to_number(written), "")
    except ValueError:
        return None
    if isinstance(written, str) and (re.match(r"0\d", written) or written.strip().lower() in STATES):
        return None
    return (
        None if isinstance(written, bool) or math.isnan(value) or (unit and not is_known_unit(unit)) else (value, unit)
    )


def labels(record: Any, format: Format) -> list[Label]:
    """The fields that say which sensor a record is from, in an order that does not depend on the payload's."""
    fields, found = dict(items(record)), []
    for key in format.labels or sorted(filter(lambda key: _is_label(key, fields[key]), fields), key=_label_rank):
        found += sorted(leaves(fields[key], (key,)), key=lambda leaf: str(leaf[0])) if key in fields else []
    return [(steps, label) for steps, label in found if type(label) in (str, int) and len(str(label)) <= LONGEST_KEY]


def _is_label(key: str | int, value: Any) -> bool:
    if isinstance(key, int):  # a row may start with the sensor's name, before or after the time
        return key < 2 and _is_name(value)
    if plain(key) in vocabulary.MAY_BE_READINGS and not _is_name(value):
        return key != "n" and type(value) in (str, int) and re.fullmatch(r"\d\d?", str(value)) is not None
    return plain(key) in vocabulary.LABELS and (isinstance(value, dict) if key == "tags" else type(value) in (str, int))


def _label_rank(key: str | int) -> tuple[int, str]:
    return key if isinstance(key, int) else vocabulary.LABELS.index(plain(key)), str(key)


def _is_name(value: Any) -> bool:
    try:
        to_number(value)
    except ValueError:
        return isinstance(value, str) and value[:1].isalpha()
    return False


def may_count(label: Label) -> bool:
    """Whether a label, such as an `id`, may be a message counter and not a sensor's name."""
    steps, value = label
    return plain(str(steps[-1])) in ("id", "key", "sn", "serial") and re.search(r"\d", str(value)) is not None


def clock(fields: Fields, payload: Payload, any_zone: bool = False) -> str | int | None:
    """The key of a field that evidently holds the time of its neighbours."""
    times = vocabulary.TIMES
    named = sorted((times.index(plain(key)), key) for key in fields if isinstance(key, str) and plain(key) in times)
    ends = [index for index in (0, 1, len(fields) - 1) if len(fields) > 1 and index in fields]  # of a row
    keys: list[str | int] = [*(key for _, key in named), *ends]
    return next((key for key in keys if _is_trusted(fields[key], payload, any_zone)), None)


def unset_clock(fields: Fields) -> str | None:
    """The key of a timestamp from a clock that is not yet set. The reader uses it once it is."""
    for key, written in fields.items():
        if isinstance(key, str) and plain(key) in vocabulary.EPOCHS:
            with suppress(ValueError, OverflowError, OSError):
                stamp = parse_stamp(written)
                if stamp < YEAR_2000 if isinstance(stamp, float) else stamp.tzinfo and stamp.year < 2000:
                    return key
    return None


def probe_id(node: Any) -> str | None:
    """The address that Tasmota gives with a 1-Wire probe, whose key (`DS18B20-1`) may change at a reboot."""
    address = node.get("Id") if isinstance(node, dict) else None
    return address if isinstance(address, str) and re.fullmatch(r"[0-9A-F]{12,16}", address) else None


def columns(fields: Fields, payload: Payload) -> tuple[str, Fields] | None:
    """For a batch sent in columns: the key of its times, and the last item of each column."""
    lists = {key: column for key, column in fields.items() if type(column) is list and column}
    key = clock({key: column[-1] for key, column in lists.items()}, payload, any_zone=True) if lists else None
    if not isinstance(key, str):
        return None
    return key, {other: last for other, c in lists.items() if len(c) == len(lists[key]) and measurement(last := c[-1])}


def _is_trusted(written: Any, payload: Payload, any_zone: bool) -> bool:
    try:
        stamp = parse_stamp(written)
        age = payload.arrival - (stamp.timestamp() if isinstance(stamp, datetime) else stamp)
    except (ValueError, OverflowError, OSError):
        return False
    if isinstance(stamp, datetime) and not stamp.tzinfo:
        if any_zone or ":" not in written:  # without a colon, it is a date alone
            return ":" in written
        # A live reading from another zone is off by whole quarter hours. Tasmota's zone is often unset.
        if (600 < age < 86400 and abs(math.remainder(age, 900)) < _LEAD) or payload.topic.endswith("/SENSOR"):
            return False
    return -_LEAD < age < payload.arrival - _EARLIEST


def is_other_time(key: str | int, value: float, fields: Fields) -> bool:
    """Whether a number is a time that is not the record's clock, such as an uptime or the date of the last boot."""
    if key == "t":  # a time or a temperature
        return value > 2000 or not {"v", "value", "y"}.isdisjoint(fields)
    if value < _EARLIEST or (isinstance(key, str) and not _TIME_LIKE.search(key)):
        return False
    return _EARLIEST < value / ticks_per_second(value) < 3e9


def unit(key: str, subject: str, scopes: tuple[Fields, ...]) -> Any:
    """From a `unit` beside the only number, a `temp_unit` or `TempUnit` for a `temperature`, or the key itself."""
    for depth, fields in enumerate(scopes):
        for other, written in fields.items():
            if not isinstance(written, str) or not isinstance(other, str):
                continue
            if plain(other) in vocabulary.UNITS:
                numbers = (k for k, value in fields.items() if measurement(value) and vocabulary.is_signal(k))
                if not depth and (plain(key) in vocabulary.VALUES or list(numbers) == [key]):
                    return written
            elif (stem := re.fullmatch("(.+)units?", plain(other))) and plain(subject).startswith(stem[1]):
                return written
    return vocabulary.unit_of(subject)
