"""JMESPath expressions, compiled. Plain paths and comparisons become direct look-ups; the library does the rest."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.functions import Functions

from streamsde.errors import UsageError
from streamsde.ingest.payload import Malformed

Steps = tuple[str | int, ...]
Getter = Callable[[Any], Any]
ABSENT = (LookupError, TypeError)  # what a getter raises when a record lacks its field


def spell(steps: Iterable[str | int]) -> str:
    """The expression for a path, whatever characters its keys hold."""
    parts = (f"[{step}]" if isinstance(step, int) else "." + _identifier(step) for step in steps)
    return "".join(parts).removeprefix(".") or "@"


def _identifier(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else json.dumps(key, ensure_ascii=not key.isprintable())


def literal(value: str | float) -> str:
    """The expression for a constant."""
    if isinstance(value, str) and value.isprintable() and not re.search(r"['\\]", value):
        return f"'{value}'"
    return "`" + json.dumps(value).replace("`", "\\u0060") + "`"


def items(node: dict[str, Any] | list[Any]) -> Iterable[tuple[Any, Any]]:
    """A dict's items, or a list's by index; a row's go by name if it has `columns`."""
    if isinstance(node, dict):
        return node.items()
    return zip(getattr(node, "columns", range(len(node))), node, strict=False)


def leaves(node: Any, steps: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    """Every plain value in a document, with its path."""
    if isinstance(node, dict | list):
        for key, child in items(node):
            yield from leaves(child, (*steps, key))
    else:
        yield steps, node


@lru_cache(4096)
def parse(expression: str) -> Any:
    """Raises `UsageError`, with the likely fix."""
    try:
        parsed = jmespath.compile(expression)
        nodes = list(_nodes(parsed.parsed))
    except (JMESPathError, RecursionError) as error:
        column = getattr(error, "lex_position", getattr(error, "lexer_position", 0)) + 1
        raise UsageError(f"{expression!r} is not valid JMESPath (column {column}); {_likely_fix(expression)}") from None
    for node in nodes:
        if mistake := _mistake(node, expression):
            raise UsageError(f"in {expression!r}, {mistake}")
    return parsed


def _mistake(node: Any, expression: str) -> str | None:
    """What parses, but would fail on every record or never match."""
    if node["type"] == "function_expression":
        name = node["value"]
        if name not in Functions.FUNCTION_TABLE:
            return f"JMESPath has no function {name}()"
        wanted, given = Functions.FUNCTION_TABLE[name]["signature"], len(node["children"])
        if given < len(wanted) or (given > len(wanted) and not wanted[-1].get("variadic")):
            return f"{name}() takes {len(wanted)} argument(s)"
    if node["type"] == "comparator" and node["children"][1]["type"] == "field":
        name = node["children"][1]["value"]
        if name.lower() in ("true", "false", "null"):
            return f"{name} names a field; write the constant as `{name.lower()}`"
        if re.search(rf'=\s*"{re.escape(name)}"', expression):
            return f"double quotes name a field; put text in single quotes, as {literal(name)}"
    return None


def _nodes(node: Any) -> Iterator[Any]:
    if isinstance(node, dict):
        yield node
        for child in node["children"]:
            yield from _nodes(child)


def _likely_fix(expression: str) -> str:
    if expression.startswith(("$", ".", "value_json")):
        return "start at the first key, as in a.b[0]"
    if re.search(r"(?<![=!<>])=(?!=)", expression):
        return "compare with ==, as in id == 'a'"
    if re.search(r"[=<>] *-?\d", expression):
        return "put numbers in backticks, as in id == `57`"
    if re.search(r" (and|or) ", expression):
        return "join conditions with && or ||"
    if expression.isdigit():
        return f'write [{expression}] for an item of a list, or "{expression}" with its quotes for a key'
    if expression and not re.search(r"""["'`=<>\[(|&]""", expression):
        return f"put unusual keys in double quotes, as in '{spell(expression.split('.'))}'"
    return """write a path such as a.b[0] or "odd key".c, or a condition such as id == 'a'"""


def getter(expression: str) -> Getter:
    """Gives None for a null, and raises one of `ABSENT` if the field is not there."""
    parsed = parse(expression)
    if (steps := _steps(parsed.parsed)) is not None:
        return _follow(steps)

    def search(record: Any) -> Any:
        # JMESPath gives null for both, and drops nulls from lists, but it lets a NaN through.
        found = _search(parsed, record)
        if found is None or found == []:
            found = _search(parsed, _nulls_as_nan(record))
        if found is None or found == []:
            raise LookupError(expression)
        return found[0] if isinstance(found, list) and len(found) == 1 else found

    return search


def selector(expression: str) -> Getter:
    """Gives what the expression selects, or None."""
    parsed = parse(expression)
    if (steps := _steps(parsed.parsed)) is None:
        return lambda record: _search(parsed, record)
    return _or_none(_follow(steps))


def plain_steps(expression: str) -> Steps | None:
    """The keys and indexes of a path that holds nothing else."""
    return _steps(parse(expression).parsed)


def condition(expression: str) -> Callable[[Any], bool]:
    parsed = parse(expression)
    return _test(parsed.parsed) or (lambda record: _is_true(_search(parsed, record)))


def compared(expression: str, records: Sequence[Any]) -> list[str]:
    """What the records hold in the fields that a condition compares, each as a condition that would be true."""
    sides = (node["children"][0] for node in _nodes(parse(expression).parsed) if node["type"] == "comparator")
    fields = [(spell(steps), _or_none(_follow(steps))) for steps in map(_steps, sides) if steps]
    held = ((name, get(record)) for record in records[:100] for name, get in fields)
    return list(
        dict.fromkeys(f"{name} == {literal(value)}" for name, value in held if isinstance(value, str | int | float))
    )


def _is_true(found: Any) -> bool:
    return bool(found) or type(found) in (int, float)  # in JMESPath, zero is true


def _test(node: Any) -> Callable[[Any], bool] | None:
    """A direct test for a path, for `path == constant` or `!=`, or for several of these joined by `&&`."""
    if node["type"] == "and_expression":
        left, right = map(_test, node["children"])
        return (lambda record: left(record) and right(record)) if left and right else None
    if (steps := _steps(node)) is not None:
        get = _or_none(_follow(steps))
        return lambda record: _is_true(get(record))
    if node["type"] != "comparator" or node["value"] not in ("eq", "ne"):
        return None
    path, constant = node["children"]
    if (steps := _steps(path)) is None or constant["type"] != "literal" or type(constant["value"]) not in (str, int):
        return None
    follow, wanted, if_equal = _follow(steps), constant["value"], node["value"] == "eq"

    def compare(record: Any) -> bool:
        try:
            found = follow(record)
        except ABSENT:
            found = None
        return (found == wanted and type(found) is not bool) is if_equal

    return compare


def _steps(node: Any) -> Steps | None:
    if node["type"] in ("field", "index"):
        return (node["value"],)
    if node["type"] not in ("subexpression", "index_expression", "identity", "current"):
        return None
    parts = [_steps(child) for child in node["children"]]
    return None if None in parts else tuple(step for part in parts for step in part or ())


def _follow(steps: Steps) -> Getter:
    match steps:
        case [str(key)]:
            return itemgetter(key)
        case [str(outer), str(inner)]:
            return lambda record: record[outer][inner]

    def follow(node: Any) -> Any:
        for step in steps:
            if isinstance(node, str | bytes):
                raise LookupError(step)
            node = node[step]
        return node

    return follow


def _or_none(get: Getter) -> Getter:
    def get_or_none(record: Any) -> Any:
        try:
            return get(record)
        except ABSENT:
            return None

    return get_or_none


def _search(parsed: Any, record: Any) -> Any:
    try:
        return parsed.search(record)
    except (ValueError, TypeError, ArithmeticError) as error:
        if isinstance(error, JMESPathTypeError) and error.current_value is None:
            return None  # a function of an absent field
        raise Malformed(f"{parsed.expression} cannot be evaluated: {error!s:.200}") from None


def _nulls_as_nan(node: Any) -> Any:
    if type(node) is dict:
        return {key: _nulls_as_nan(value) for key, value in node.items()}
    if type(node) is list:
        return [_nulls_as_nan(value) for value in node]
    return math.nan if node is None else node
