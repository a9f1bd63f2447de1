"""SenML in JSON (RFC 8428). A record is `{n, u, v, t}` with the base fields applied; `vb` is given as `v` too."""

from typing import Any

from streamsde.ingest.formats import Format, find_format
from streamsde.ingest.payload import Malformed, Payload, Records, check_count

_RELATIVE_BELOW = 2**28  # smaller times count from now
_NUMBER = (int, float)
_TYPES = {
    **dict.fromkeys(("bn", "bu", "n", "u", "vs", "vd"), (str,)),
    **dict.fromkeys(("bt", "bv", "bs", "bver", "t", "s"), _NUMBER),
    "v": (*_NUMBER, type(None)),
    "vb": (bool,),
}


class Senml(Format):
    value = "v"
    time = "t"
    unit = "u"
    labels = ("n",)

    def parse(self, payload: Payload) -> Records:
        pack, problem = payload.parsed(find_format("json"))
        if problem:
            raise Malformed(problem)
        if not isinstance(pack, list) or not all(isinstance(entry, dict) for entry in pack):
            raise Malformed("the payload is not SenML, which is a JSON list of records")
        check_count(len(pack))
        base: dict[str, Any] = {"bn": "", "bu": None, "bt": 0, "bv": 0, "bs": 0, "bver": 10}
        now = None if payload.retained or payload.queued else payload.arrival
        records = Records()
        for entry in pack:
            record: dict[str, Any] = {}
            for key, value in entry.items():
                if key in _TYPES and type(value) not in _TYPES[key]:
                    raise Malformed(f"the SenML field {key!r} has the wrong type")
                if type(value) is int and abs(value) > 1e300:
                    raise Malformed(f"the SenML field {key!r:.40} is out of range")
                if key.endswith("_"):
                    raise Malformed(f"the SenML field {key!r:.40} must be understood, and is not")
                (base if key in base else record)[key] = value
            if record:
                records.append(_resolved(record, base, now))
        return records


def _resolved(record: dict[str, Any], base: dict[str, Any], now: float | None) -> dict[str, Any]:
    """`now` is None for a message that has waited at the broker. Its relative times then tell nothing."""
    record["n"] = base["bn"] + record.get("n", "")
    if base["bu"]:
        record.setdefault("u", base["bu"])
    for key in ("v", "s"):
        if record.get(key) is not None:
            record[key] += base["b" + key]
    if "vb" in record:
        record.setdefault("v", record["vb"])
    time = base["bt"] + record.pop("t", 0)
    if time >= _RELATIVE_BELOW:
        record["t"] = time
    elif time and now is not None:
        record["t"] = now + time
    return record
