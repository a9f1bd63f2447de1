"""Where a record states the unit of its reading, in a field of its own."""

from typing import Any

from streamsde.ingest import paths
from streamsde.ingest.clocks import YEAR_2000
from streamsde.ingest.formats import Format
from streamsde.ingest.units import usual_spelling

_TASMOTA = {"Temperature": "TempUnit", "DewPoint": "TempUnit", "Pressure": "PressureUnit"}  # at the record's top
_UNIT_KEYS = ("unit", "units", "unit_of_measurement")
_VALUE_KEYS = ("value", "val", "v", "reading", "state")


def unit_getter(value_path: str | None, format: Format) -> paths.Getter | None:
    """A function that gives a record's unit or None; or None itself, if no record can have one."""
    if not value_path:
        return None
    if format.unit:
        return _field(format.unit) if value_path == format.value else None
    parent, _, key = value_path.rpartition(".")
    if parent and key in _TASMOTA:
        return _field(_TASMOTA[key])
    if not key.isidentifier() or paths.plain_steps(value_path) is None:
        return None
    fields_of = paths.selector(parent) if parent else None
    keys = (f"{key}_unit", *_UNIT_KEYS)
    any_key = frozenset(keys)

    def unit_beside(record: Any) -> Any:
        fields = fields_of(record) if fields_of else record
        if type(fields) is not dict or any_key.isdisjoint(fields):
            return None
        found = next(each for each in keys if each in fields)
        return fields[found] if found == keys[0] or _is_unit_of(key, fields[found], fields) else None

    return unit_beside


def _field(key: str) -> paths.Getter:
    return lambda record: record.get(key) if type(record) is dict else None


def _is_unit_of(key: str, unit: Any, fields: dict[str, Any]) -> bool:
    """In `{"temp": 4, "humidity": 45, "unit": "C"}`, the unit is not the humidity's."""
    if key in _VALUE_KEYS:
        return True
    if key.lower().startswith("temp") and type(unit) is str and usual_spelling(unit) in ("°C", "°F", "K"):
        return True
    others = (value for other, value in fields.items() if other != key and type(value) in (int, float))
    return all(value >= YEAR_2000 for value in others)  # the only other numbers are timestamps
