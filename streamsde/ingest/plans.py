"""An input's plan: a list of records with a `time` and a `value`."""

import math

from streamsde.ingest.payload import Malformed, Payload
from streamsde.ingest.reader import Reader
from streamsde.ingest.source import Source

MOST_ROWS = 10_000

_FORM = 'a plan is a list such as [{"time": "2027-01-05T06:00:00Z", "value": 60}], or [] for none'


def plan_source(topic: str, of_input: Source) -> Source:
    """The plan's times and values are in the input's own zone and unit."""
    zone, unit = of_input.timezone, of_input.unit
    return Source(topic=topic, each="@", time="time", value="value", timezone=zone, unit=unit, availability=False)


def read_plan(source: Source, payload: Payload) -> list[tuple[float, float]]:
    """Times and values in order of time. A plan with any fault is refused whole, since half a schedule misleads."""
    reader = Reader(source)
    document, problem = payload.parsed(reader.format)
    if problem or not isinstance(document, list):
        raise Malformed(problem or _FORM)
    if len(document) > MOST_ROWS:
        raise Malformed(f"the plan is over the limit of {MOST_ROWS:,} rows")
    readings = reader.read(payload)
    if len(readings) != len(document):
        raise Malformed(_FORM)
    rows = {}
    for time, value in readings:
        if time is None or math.isnan(time):
            raise Malformed(reader.time_problem)
        if math.isnan(value):
            raise Malformed("a row of the plan has no value")
        rows[time] = value
    return sorted(rows.items())
