"""`streamsde decode`: try the source options on one payload."""

import argparse
import math
import sys
import time

_FLAGS = {
    "format": ("NAME", "json (the default, and bare text), msgpack, csv, influx, senml or a plugin's name"),
    "each": ("PATH", "the list of records in a batch (JMESPath)"),
    "where": ("CONDITION", "which records to read (JMESPath)"),
    "value": ("PATH", "a record's reading (JMESPath)"),
    "time": ("PATH", "a record's timestamp (JMESPath); without one, the time is null: that of arrival"),
    "timezone": ("ZONE", "the zone of times that carry no offset (default: this machine's)"),
    "time_format": ("PATTERN", "a strptime pattern, for a time that is neither ISO nor an epoch"),
    "uptime": ("UNIT", "the time counts s, ms, us or ns from the device's start"),
    "decimal": ("MARK", "the decimal mark of numbers sent as text, . or ,"),
    "unit": ("UNIT", "convert a reading that comes with another unit to this one"),
    "topic": ("TOPIC", "the payload's topic, for a format that needs it"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for key, (metavar, text) in _FLAGS.items():
        parser.add_argument(*dict.fromkeys(["--" + key.replace("_", "-"), "--" + key]), metavar=metavar, help=text)
    parser.epilog = "example: mosquitto_sub -t lab/freezer -C 1 -N | streamsde decode --value temp --time ts"


def run(arguments: argparse.Namespace) -> None:
    import msgspec

    from streamsde.engine.messages import is_bad_time
    from streamsde.ingest.payload import MAX_BYTES, Malformed, Payload
    from streamsde.ingest.reader import Reader
    from streamsde.ingest.source import Source
    from streamsde.settings import from_table

    source = from_table({key: flag for key in _FLAGS if (flag := getattr(arguments, key)) is not None}, Source)
    reader = Reader(source)
    if sys.stdin.isatty():
        print("Paste one payload, then press Ctrl-D.", file=sys.stderr)
    payload = Payload(source.topic, sys.stdin.buffer.read(MAX_BYTES + 1), time.time())
    try:
        readings, problem = reader.read(payload), None
    except Malformed as error:
        readings, problem = list(error.rest), str(error)
    for stamp, value in readings:
        if stamp is None and reader.time_problem:
            problem = problem or f"{reader.time_problem}; the daemon takes the arrival time, unless --uptime is set"
        elif stamp is None or not is_bad_time(stamp, payload.arrival):
            print(msgspec.json.format(msgspec.json.encode({"time": stamp, "value": value}), indent=0).decode())
        elif math.isnan(stamp):
            problem = problem or reader.time_problem
        else:
            problem = problem or f"the time {stamp:.0f} is in the future; check the device's clock, and --timezone"
    if problem:
        raise Malformed(problem)
    if not readings:
        print(f"no reading: {reader.why_nothing(payload)}", file=sys.stderr)
