"""JSON as devices write it, and bare text."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from streamsde.ingest.formats import Format
from streamsde.ingest.limits import MAX_DEPTH, TOO_DEEP, check_depth, check_size
from streamsde.ingest.payload import MAX_RECORDS, Malformed, Payload, Records, check_count

_decode = msgspec.json.Decoder().decode
_skim = msgspec.json.Decoder(msgspec.Raw).decode
_decode_next = json.JSONDecoder(strict=False).raw_decode
_SPACE = re.compile(r"\s*")
# Text in double quotes is matched so that it is left alone. An unclosed quote runs to the end, to keep the pass linear.
_DIALECT = re.compile(
    r"""("(?:[^"\\]++|\\.)*+"?)|'([^'"\\]*+)'|(?<![\w.])([-+]?(?:nan|inf(?:inity)?|ovf|none)|true|false)\b|,(?=\s*+[]}])""",
    re.IGNORECASE | re.DOTALL,
)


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
    """Bare text, several documents in a row, or JSON with C's `nan`, Python's spellings or a trailing comma."""
    if not text.startswith(("{", "[", '"')):
        return text or Records()
    text = _DIALECT.sub(_standard, text)
    documents, end = Records(), 0
    try:
        while end < len(text):
            document, end = _decode_next(text, end)
            documents.append(document)
            check_count(len(documents))
            end = _SPACE.match(text, end).end()  # type: ignore[union-attr]
            if end < len(text) and text[end] != "{":
                raise json.JSONDecodeError("Extra data", text, end)
    except ValueError as error:
        raise Malformed(f"the payload is not valid JSON, or was cut short: {error}") from None
    return documents[0] if len(documents) == 1 else documents


def _standard(match: re.Match[str]) -> str:
    quoted, single_quoted, word = match.groups()
    if single_quoted is not None:
        return f'"{single_quoted}"'
    if word:
        return word.lower() if word.lower() in ("true", "false") else "null"
    return quoted or ""
