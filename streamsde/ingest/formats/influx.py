"""InfluxDB line protocol. A record is `{measurement, tags, fields, time}`."""

import re
import reprlib
from typing import Any

from streamsde.ingest.formats import Format
from streamsde.ingest.limits import check_size
from streamsde.ingest.payload import Malformed, Payload, Records, check_count

_NAME = r"(?:[^\\,= \n]++|\\.)++"
_STRING = r'"(?:[^"\\]++|\\[\s\S])*+"'
_NUMBER = r"[-+]?(?:\d++[iu]|(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?\d++)?+)"
_VALUE = rf"{_NUMBER}|{_STRING}|(?i:true|false|t|f|[-+]?(?:nan|inf))"
_TEXT = r"(?:[^\\, \n]++|\\.)++"
_FIELD = rf"{_NAME}=(?:{_VALUE})"
_POINT = rf"({_TEXT})((?:,{_NAME}={_TEXT})*+) ++({_FIELD}(?:,{_FIELD})*+)(?: ++(-?\d{{1,19}}))?"
_LINE = re.compile(rf"[ \t]*+(?:#.*+|{_POINT})?[ \t\r]*+(?:\n|\Z)|(.++)\n?", re.ASCII)  # the last group is a bad line
_find_tags = re.compile(rf"({_NAME})=({_TEXT})").findall
_find_fields = re.compile(rf"({_NAME})=({_VALUE})", re.ASCII).findall
_MOST_BAD_LINES = 100


class Influx(Format):
    time = "time"
    labels = ("measurement", "tags")

    def parse(self, payload: Payload) -> Records:
        check_count(payload.data.count(b"\n"))
        check_size(0, payload.data.count(b"="))
        records, bad = Records(), []
        tag_sets: dict[str, dict[str, str]] = {}  # shared by the lines that repeat them
        for line in _LINE.finditer(payload.text()):
            measurement, tags, fields, time, unreadable = line.groups()
            if measurement:
                if tags not in tag_sets:
                    tag_sets[tags] = {_unescape(key): _unescape(value) for key, value in _find_tags(tags)}
                record = {
                    "measurement": _unescape(measurement),
                    "tags": tag_sets[tags],
                    "fields": {_unescape(key): _field_value(value) for key, value in _find_fields(fields)},
                }
                records.append(record | {"time": int(time)} if time else record)
            elif unreadable:
                bad.append(unreadable)
                if len(bad) > _MOST_BAD_LINES + len(records):
                    break
        if bad:
            raise Malformed(f"{reprlib.repr(bad[0])} is not line protocol (name,tag=a field=1.5 time)", records)
        return records


def _unescape(name: str) -> str:
    return re.sub(r"\\([,= \\])", r"\1", name) if "\\" in name else name


def _field_value(text: str) -> Any:
    if text[0] == '"':
        return re.sub(r'\\(["\\])', r"\1", text[1:-1])
    return text[0] in "tT" if text[0] in "tTfF" else float(text.rstrip("iu"))
