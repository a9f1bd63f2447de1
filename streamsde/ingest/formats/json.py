"""JSON as devices write it, and bare text."""

import ast
import json
import math
import re
import warnings
from contextlib import suppress
from typing import Any

import msgspec

from streamsde.ingest.formats import Format
from streamsde.ingest.limits import MAX_DEPTH, TOO_DEEP, check_depth, check_size
from streamsde.ingest.payload import MAX_RECORDS, Malformed, Payload, Records

# Of a payload in a dialect. Python's parser takes about a kilobyte for each value.
MAX_DIALECT_LENGTH = 256 << 10
MAX_DIALECT_VALUES = 30_000

_decode = msgspec.json.Decoder().decode
_skim = msgspec.json.Decoder(msgspec.Raw).decode
_decode_next = json.JSONDecoder(strict=False).raw_decode
_SPACE = re.compile(r"\s*")
_WORDS: dict[str, Any] = {"true": True, "false": False, "null": None, "none": None}
_WORDS |= dict.fromkeys(("nan", "inf", "infinity", "ovf"), math.nan)  # Arduino prints the last for an overflow


class Json(Format):
    def parse(self, payload: Payload) -> Any:
        try:
            if len(payload.data) > MAX_RECORDS:
                _check_counts(payload.data)
            try:
                document = _decode(payload.data)
            except (msgspec.DecodeError, UnicodeDecodeError):
                document = _parse_loosely(payload.text().strip())
        except RecursionError:
            raise Malformed(TOO_DEEP) from None
        if len(payload.data) > 2 * MAX_DEPTH:
            check_depth(document)
        return document


def _check_counts(data: bytes) -> None:
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        _skim(data)  # for a payload that is too deep to be told as such
    check_size(data.count(b"{") + data.count(b"["), data.count(b","))


def _parse_loosely(text: str) -> Any:
    """Bare text, several documents in a row, or a dialect."""
    if not text.startswith(("{", "[", '"')):
        return text or Records()
    documents: Records | None
    try:
        documents = _json_documents(text)
    except ValueError as error:
        is_small = len(text) <= MAX_DIALECT_LENGTH and text.count(",") <= MAX_DIALECT_VALUES
        if not (documents := _python_documents(text) if is_small else None):
            limit = "" if is_small else " (and is too large for nan, single quotes or trailing commas)"
            raise Malformed(f"the payload is not valid JSON, or was cut short{limit}: {error}") from None
    return documents[0] if len(documents) == 1 else documents


def _json_documents(text: str) -> Records:
    """The standard library also takes NaN and Infinity, and line breaks inside text."""
    documents, end = Records(), 0
    while end < len(text):
        document, end = _decode_next(text, end)
        documents.append(document)
        end = _SPACE.match(text, end).end()  # type: ignore[union-attr]
        if end < len(text) and text[end] != "{":
            raise json.JSONDecodeError("Extra data", text, end)
    return documents


def _python_documents(text: str) -> Records | None:
    """Python's parser takes C's `nan`, single quotes and trailing commas. The text is only parsed, never run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(text.replace("\\/", "/")).body
        return Records(_literal(statement) for statement in statements)
    except (SyntaxError, ValueError, MemoryError):  # the last is the parser's word for too deep
        return None


def _literal(node: ast.AST | None) -> Any:
    match node:
        case ast.Expr(value):
            return _literal(value)
        case ast.Constant(str() | int() | float() | None as value):
            return value
        case ast.Name(word) if word.lower() in _WORDS:
            return _WORDS[word.lower()]
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand) if type(number := _literal(operand)) in (int, float):
            return -number if isinstance(sign, ast.USub) else number
        case ast.List(items):
            return [_literal(item) for item in items]
        case ast.Dict(keys, values):
            return {str(_literal(key)): _literal(value) for key, value in zip(keys, values, strict=True)}
    raise ValueError("not a literal")
