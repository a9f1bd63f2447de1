"""Limits on a document's depth and number of values, which bound the memory that a payload can take."""

from gc import get_referents
from typing import Any

from streamsde.ingest.payload import Malformed, Records, check_count

MAX_VALUES = 2_000_000
MAX_DEPTH = 100
TOO_DEEP = f"the payload is nested deeper than the limit of {MAX_DEPTH} levels"


def check_size(containers: int, values: int) -> None:
    """Call it before building a document. A list or object inside it costs as much memory as a record, and is one."""
    check_count(containers - MAX_DEPTH)
    if values > MAX_VALUES:
        raise Malformed(f"the payload is over the limit of {MAX_VALUES:,} values")


def check_depth(document: Any) -> None:
    """For documents of built-in types alone: an instance of a class refers to the class, and so to everything."""
    level = list(document) if type(document) is Records else [document]
    for _ in range(MAX_DEPTH + 1):
        if not (level := get_referents(*level)):  # the items of every list and dict, at the speed of C
            return
    raise Malformed(TOO_DEEP)
