"""Topic filters: matching them, filling their wildcards, and how they overlap."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest


def is_filter(topic: str) -> bool:
    return "+" in topic or "#" in topic


def captures(pattern: str, topic: str) -> list[str] | None:
    """What each wildcard stands for in a topic, or None if it does not match. A # for no level stays as it is."""
    if topic.startswith("$") and pattern[0] in "+#":
        return None
    found: list[str] = []
    levels = topic.split("/")
    for depth, (wanted, level) in enumerate(zip_longest(pattern.split("/"), levels)):
        if wanted == "#":
            return [*found, "/".join(levels[depth:] or "#")]
        if wanted == "+" and level is not None:
            found.append(level)
        elif wanted != level:
            return None
    return found


def fill(pattern: str, captured: Sequence[str]) -> str:
    """A filter with its first wildcards replaced."""
    parts = iter(captured)
    filled = re.sub(r"[+#]", lambda wildcard: next(parts, wildcard[0]), pattern)
    return filled.removesuffix("/#") if "#" in captured else filled


def broadest(patterns: Iterable[str]) -> set[str]:
    """The filters that no other one includes."""
    wanted = set(patterns)
    filters = list(filter(is_filter, wanted))
    return {each for each in wanted if not any(other != each and includes(other, each) for other in filters)}


def includes(outer: str, inner: str) -> bool:
    """Whether one filter matches every topic that another does."""
    if inner.startswith("$") and outer[0] in "+#":
        return False
    for wide, narrow in zip_longest(outer.split("/"), inner.split("/")):
        if wide == "#":
            return True
        if narrow in ("#", None) or wide not in ("+", narrow):
            return False
    return True


def overlapping(patterns: Iterable[str]) -> list[str]:
    """Those of the broadest filters that share a topic with another."""
    filters = list(filter(is_filter, patterns))
    return [each for each in filters if any(other != each and _overlap(each, other) for other in filters)]


def _overlap(one: str, other: str) -> bool:
    if one.startswith("$") != other.startswith("$"):
        return False
    for pair in zip_longest(one.split("/"), other.split("/")):
        if "#" in pair:
            return True
        if None in pair or (pair[0] != pair[1] and "+" not in pair):
            return False
    return True
