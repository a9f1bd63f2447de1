"""Sparkplug B for streamsde. A record is one metric: `{name, value, time, unit, historical}`."""

import re
import zlib
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError

from streamsde.ingest.formats import Format
from streamsde.ingest.payload import MAX_BYTES, Malformed, Payload, Records, check_count
from streamsde_sparkplug.schema import Message

Record = dict[str, Any]

_TOPIC = re.compile(r"(spBv1\.0/[^/]+/[ND])(DATA|BIRTH)(/.+)")
_NODE_AND_DEVICE = re.compile(r"spBv1\.0/([^/]+)/[ND](?:DATA|BIRTH)/([^/#]+)(/[^/#]+)?")
_METRIC_TAG = b"\x12"
_NO_READINGS = re.compile(r"spBv1\.0/(STATE|[^/]+/[ND](CMD|DEATH))/")
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}  # by datatype: Int8 to Int64
_WIRE_BITS = {"int_value": 32, "long_value": 64}
_GOOD_QUALITY = range(192, 256)


class Sparkplug(Format):
    value = "value"
    time = "time"
    unit = "unit"
    labels = ("name",)
    topic_prefix = "spBv1.0/"

    def parse(self, payload: Payload) -> Records:
        if _NO_READINGS.match(payload.topic):
            return Records()
        message = _decoded(payload)
        return Records(record for metric in message.metrics for record in _records(metric, message.timestamp))

    def recall(self, topic: str, document: Records, memory: Any) -> tuple[Records, Any]:
        """Only a birth message need give a metric's name and datatype; later ones may give just its alias."""
        home, memory_before = self.home(topic), memory or {}
        if home != topic and document:
            birth = {
                "names": {str(r["alias"]): r["name"] for r in document if "alias" in r and "name" in r},
                "datatypes": {_full_name(r["name"], r): r["datatype"] for r in document if "name" in r},
            }
            if birth != memory_before.get(home):
                memory = {**memory_before, home: birth}
        birth = (memory or {}).get(home, {"names": {}, "datatypes": {}})
        return Records(_completed(record, birth) for record in document), memory

    def topics(self, topic: str) -> list[str]:
        match = _TOPIC.fullmatch(topic)
        return [match[1] + kind + match[3] for kind in ("DATA", "BIRTH")] if match else [topic]

    def home(self, topic: str) -> str:
        return self.topics(topic)[0]

    def availability_topics(self, topic: str) -> list[str]:
        """A device dies with its edge node, or alone."""
        if not (match := _NODE_AND_DEVICE.fullmatch(topic)):
            return []
        group, node, device = match.groups("")
        kinds = ("NBIRTH", "NDEATH", "DBIRTH", "DDEATH") if device else ("NBIRTH", "NDEATH")
        return [f"spBv1.0/{group}/{kind}/{node}{device if kind[0] == 'D' else ''}" for kind in kinds]

    def is_online(self, topic: str, payload: Payload, memory: Any) -> tuple[bool | None, Any]:
        """The memory is the `bdSeq` of the node's last birth. A will from an earlier connection has another."""
        kind = payload.topic.split("/")[2]
        if kind == "NDEATH":
            session = _session(payload)
            return (False if None in (session, memory) or session == memory else None), memory
        if kind == "DDEATH":
            return False, memory
        is_own_birth = self.home(payload.topic) == self.home(topic)
        return is_own_birth or None, _session(payload) if kind == "NBIRTH" else memory

    def why_nothing(self, document: Records) -> str | None:
        if any("name" not in record for record in document):
            return (
                "metrics come by alias, and no birth message has named them; restart the edge node or ask for a rebirth"
            )
        return None


def _decoded(payload: Payload) -> Any:
    try:
        message = _parsed(payload.data)
        if message.uuid == b"SPBV1.0_COMPRESSED":
            message = _parsed(_inflated(message.body))
    except (DecodeError, zlib.error):
        raise Malformed("the payload is not valid Sparkplug B, or was cut short") from None
    if not message.ListFields():
        raise Malformed("the payload is not Sparkplug B: it has no timestamp and no metric")
    return message


def _parsed(data: bytes) -> Any:
    check_count(data.count(_METRIC_TAG))  # at least the number of metrics, known before any takes memory
    return Message.FromString(data)


def _session(payload: Payload) -> int | None:
    try:
        metrics = _decoded(payload).metrics
    except Malformed:
        return None
    return next((metric.long_value or metric.int_value for metric in metrics if metric.name == b"bdSeq"), None)


def _inflated(body: bytes) -> bytes:
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # deflate or gzip
    data = inflater.decompress(body, MAX_BYTES)
    if not inflater.eof:
        raise Malformed(f"the compressed payload was cut short, or is over the limit of {MAX_BYTES >> 20} MiB")
    return data


def _records(metric: Any, milliseconds: int) -> Iterator[Record]:
    """One record for a metric, or one for each member of a template's instance."""
    fields = {field.name: value for field, value in metric.ListFields()}
    milliseconds = metric.timestamp or milliseconds
    identity: Record = {"name": _text(metric.name)} if metric.name else {}
    if "alias" in fields:
        identity["alias"] = metric.alias
    if template := fields.get("template_value"):
        for member in () if template.is_definition else template.metrics:
            for record in _records(member, milliseconds):
                path = _full_name(record.pop("name", ""), record)
                record.pop("alias", None)
                yield record | identity | {"member": path}
        return
    record = identity | {"datatype": metric.datatype, "historical": metric.is_historical}
    if milliseconds:
        record["time"] = milliseconds / 1000
    for key, value in fields.items():
        if key.endswith("_value"):
            record["value"] = _text(value) if key == "string_value" else value
            if key in _WIRE_BITS:
                record["bits"] = _WIRE_BITS[key]
    properties = dict(zip(metric.properties.keys, metric.properties.values, strict=False))
    if b"engUnit" in properties:
        record["unit"] = _text(properties[b"engUnit"].string_value)
    if metric.is_null or (b"Quality" in properties and properties[b"Quality"].int_value not in _GOOD_QUALITY):
        record["value"] = None
    yield record


def _completed(raw: Record, birth: dict[str, Any]) -> Record:
    record: Record = {key: raw[key] for key in ("value", "time", "unit", "historical") if key in raw}
    name = raw.get("name") or birth["names"].get(str(raw.get("alias")))
    if name is None:  # whose it is, and whether it is signed, is unknown
        return {"alias": raw.get("alias")}
    record["name"] = name = _full_name(name, raw)
    if "bits" in raw and raw["value"] is not None:
        # Signed integers travel as unsigned, in their own width or the field's. With no datatype, assume a sign.
        datatype = raw["datatype"] or birth["datatypes"].get(name)
        if bits := _SIGNED_BITS.get(datatype) if datatype else raw["bits"]:
            half = 1 << (bits - 1)
            record["value"] = (raw["value"] + half) % (2 * half) - half
    return record


def _full_name(name: str, record: Record) -> str:
    return f"{name}/{record['member']}" if "member" in record else name


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
