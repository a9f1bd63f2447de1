"""Dates and times written as text, in payloads and files alike."""

import re
import warnings
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Literal

from streamsde.ingest.values import plain

LONGEST = 100  # characters

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NAMED_DATE = re.compile(
    rf"(?:[a-z]+,? )?(?:\d+(?:st|nd|rd|th)?[-/. ]*{_MONTH}[-/., ]*\d\d|{_MONTH}[-/. ]+\d\d?\D.*\d\d)", re.IGNORECASE
)
NUMERIC_DATE = re.compile(r"(?<![\d:.])(\d{4}|\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d?)(?![\d:])\.?")
CLOCK = re.compile(r"(?<!\d)(\d+):(\d\d?)(?::(\d\d?)(?:[.,:](\d+))?)?")
_COMPACT_STAMP = re.compile(r"(?:19|20)\d{6}[T_ -]\d\d:?\d\d(?::?\d\d(?:\.\d+)?)?(?:Z|[+-][\d:]+)?")
_OTHER_CLOCK = re.compile(r"(?<=\d[ _T])(\d\d?)[.h-](\d\d)(?:(?:[.m-]|min)(\d\d)s?)?$")  # 10.30.00, 10h30min00s
_ZONE_WORD = re.compile(r"(?<=[\dMm]) \(?(?!UTC|GMT|SAT|OCT|SEPT|AUGUST)[A-Z]{2,4}T\b\)?")
_ZONE_AFTER_OFFSET = re.compile(r"(?<=[\dZ])\[[\w/+-]+\]$|(?<=[+-]\d{4}) [A-Z]{3,5}$")  # as Java and Go write


def date_kind(text: str) -> Literal["stamp", "date"] | None:
    """Whether text looks like a date with a time of day, or like a date alone."""
    if _COMPACT_STAMP.fullmatch(text):
        return "stamp"
    date = NUMERIC_DATE.match(text.lstrip("["))
    if not date and ":" in text:  # after a weekday or the clock
        date = NUMERIC_DATE.search(text)
    if date or _NAMED_DATE.match(text):
        return "stamp" if ":" in text or (date and text[date.end() :].strip()) else "date"
    return None


def parse_date(text: str, order: str | None = None) -> datetime | None:
    """`order`, such as `dmy`, is needed for a date in numbers that does not start with the year."""
    if len(text) > LONGEST:
        return None
    text = text.strip()
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        clock = CLOCK.search(text)
    if not clock:
        return _parse_with_dateutil(text, order)
    # dateutil takes some 50 µs, so it reads each hour once, and the minutes and seconds are put back.
    hour = _parse_with_dateutil(f"{text[: clock.end(1)]}:00{text[clock.end() :]}", order)
    try:
        microsecond = int(clock[4][:6].ljust(6, "0")) if clock[4] else 0
        return hour and hour.replace(minute=int(clock[2]), second=int(clock[3] or 0), microsecond=microsecond)
    except ValueError:
        return None


@lru_cache(1024)
def _parse_with_dateutil(text: str, order: str | None) -> datetime | None:
    text = _ZONE_AFTER_OFFSET.sub("", plain(text)).strip("[]")
    text = _OTHER_CLOCK.sub(lambda clock: ":".join(clock.groups("00")), text)
    text = re.sub(r"(?i)\b([ap])\. ?m\.", r"\1m", text)
    if not date_kind(text):
        return None
    from dateutil import parser

    with suppress(ValueError, ArithmeticError), warnings.catch_warnings(action="ignore"):
        if date := NUMERIC_DATE.search(text):  # dateutil would swap a day and month that do not fit the order
            if not (order := "ymd" if len(date[1]) == 4 else order):
                return None
            fields = zip(order, date.groups(), strict=True)
            pattern = "-".join("%Y" if (field, len(part)) == ("y", 4) else f"%{field}" for field, part in fields)
            day = datetime.strptime("-".join(date.groups()), pattern).date()
            text = f"{day} {text[: date.start()]} {text[date.end() :].lstrip('Tt_-,:')}"
        text = re.sub(r"(?:GMT|UTC|Z) ?(?=[+-]\d)", "", _ZONE_WORD.sub("", text))  # POSIX would reverse the sign
        text, midnight = re.subn(r"(?<![\d:+-])24:00", "00:00", text)
        parsed: datetime = parser.parse(text, default=datetime(1970, 1, 1))
        parsed.utcoffset()  # raises for an offset of a day or more
        return parsed + timedelta(days=midnight)
    return None


def zone_word(text: str) -> str | None:
    """An abbreviation such as `CST`, which stands for several zones, in a time that has no offset."""
    word = _ZONE_WORD.search(text)
    return word[0].strip(" ()") if word and not re.search(r":\d\d(\.\d+)? ?[+-]\d\d", text) else None
