"""A reading's value from the ways that devices and people write it."""

import math
import re
import reprlib
import sys
import unicodedata
from contextlib import suppress

from streamsde.ingest.units import is_known_unit, may_be_unit

MISSING = frozenset(
    {"", "nan", "-nan", "+nan", "inf", "-inf", "+inf", "infinity", "-infinity", "+infinity", "ovf", "-", "--", "---"}
    | {"null", "none", "nil", "undefined", "unavailable", "unknown", "offline", "n/a", "na", "#n/a"}
)
STATES = {
    **dict.fromkeys(("on", "true", "yes", "open", "opened"), 1.0),
    **dict.fromkeys(("off", "false", "no", "closed", "close"), 0.0),
}
WORDS = {**dict.fromkeys(MISSING, math.nan), **STATES}

_LONGEST = 400  # the largest float, written out in full, fits
_PADDING = " \t\r\n\0\xa0\ufeff"
_SPACES = " \xa0\u202f'’"  # between thousands
_NUMBER = re.compile(rf"([-+]?) ?([.,]?\d(?:[\d.,]|[{_SPACES}](?=\d))*)([eE][-+]?\d+)?\s*(.*)", re.ASCII | re.DOTALL)
_DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?P<gap>[{other}{_SPACES}])\d{{3}}(?:(?P=gap)\d{{3}})*)(?:[{mark}](?P<fraction>\d*))?"
    )
    for mark, other in (".,", ",.")
}


def plain(text: str) -> str:
    """Without padding, and with the usual digits, spaces and minus sign."""
    return unicodedata.normalize("NFKC", text.replace("º", "°")).replace("−", "-").strip()


def to_number(written: object, decimal: str | None = None) -> float:
    """A finite number, or NaN for a missing reading. Raises `ValueError`, with the cause, for anything else."""
    if isinstance(written, str):
        return number_and_unit(written, decimal)[0]
    if isinstance(written, int | float):
        return float(written) if abs(written) <= sys.float_info.max else math.nan
    if written is None:
        return math.nan
    raise ValueError(f"{reprlib.repr(written)} is not a number")


def number_and_unit(text: str, decimal: str | None = None) -> tuple[float, str]:
    """Read `21.5`, `-78.4 °C`, `18,75`, `ON` or `unavailable`. `decimal` is the decimal mark, where that is known."""
    text = text.strip(_PADDING)
    if (word := WORDS.get(text.lower())) is not None:
        return word, ""
    match = _NUMBER.fullmatch(text.replace("−", "-").replace("\xa0", " ")) if len(text) <= _LONGEST else None
    if match:
        sign, digits, exponent, unit = match.groups("")
        unit = unit.lstrip()
        is_plain = digits.replace(".", "", decimal != ",").isdigit()
        fits = not unit or is_known_unit(unit) or (text[-len(unit) - 1].isspace() and may_be_unit(unit))
        if fits and (bare := digits if is_plain else _without_separators(digits, decimal)):
            return to_number(float(sign + bare + exponent)), unit
    raise ValueError(f"{reprlib.repr(text)} is not a number")


def decimal_marks(text: str) -> str:
    """The decimal marks with which text is a number: `.` for `0.5`, both for `7` and `1,234`, none for a word."""
    marks = ""
    for mark in ".," if text.lower() not in WORDS else "":
        with suppress(ValueError):
            number_and_unit(text, mark)
            marks += mark
    return marks


def _without_separators(digits: str, decimal: str | None) -> str | None:
    for mark in decimal or ".,":
        if match := _DIGITS[mark].fullmatch(digits):
            if match["gap"] and match["fraction"] is None and not decimal:  # 1,250 or 255,128,100 or 512 600
                raise ValueError(
                    f'the separators in {digits!r} are ambiguous; if it is one number, set decimal to "," or "."'
                )
            return re.sub(r"\D", "", match[1]) + "." + (match["fraction"] or "")
    return None
