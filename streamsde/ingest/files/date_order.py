"""Which number in a file's dates is the day."""

from collections.abc import Iterable
from itertools import pairwise
from statistics import median_low

from streamsde.errors import UsageError
from streamsde.ingest.dates import LONGEST, NUMERIC_DATE, parse_date
from streamsde.ingest.files.selection import DATE_ORDERS

_SETTLING_LEAD = 4  # of one order's score over the others'
_SETTLING_STAMPS = 300  # that need no order; a spreadsheet may hold dates and text in one column
_SETTLING_DAYS = 40  # enough to pass the end of a month


def find_order(stamps: Iterable[str]) -> str:
    """The order of day, month and year under which the stamps are dates and run on most evenly."""
    days: list[list[str]] = []  # of each run of one date: its first stamp, and its last two
    today = None
    for count, stamp in enumerate(stamps):
        date = NUMERIC_DATE.search(stamp[:LONGEST])
        if not date or len(date[1]) == 4:
            if not days and count >= _SETTLING_STAMPS:
                return "ymd"
        elif date[0] == today:
            if stamp != days[-1][2]:
                days[-1][1:] = days[-1][2], stamp
        else:
            today = date[0]
            days.append([stamp] * 3)
            second, best = sorted(_score(days, order) for order in DATE_ORDERS)[-2:]
            if best - second >= _SETTLING_LEAD or len(days) == _SETTLING_DAYS:
                break
    if not days:
        return "ymd"
    scores = {order: _score(days, order) for order in DATE_ORDERS}
    orders = [order for order in DATE_ORDERS if scores[order] == max(scores.values())]
    if len({tuple(parse_date(day[0], order) for day in days) for order in orders}) > 1:
        raise UsageError(
            f"the dates, such as {days[0][0]!r}, do not show which number is the day; "
            f"give {' or '.join(f'--date-order {order}' for order in orders)}"
        )
    return orders[0]


def _score(days: list[list[str]], order: str) -> int:
    """Two for each day that exists, and one for each change of day that takes about as long as a usual step."""
    parsed = ([when.replace(tzinfo=None) for stamp in day if (when := parse_date(stamp, order))] for day in days)
    times = list(filter(None, parsed))
    changes = [(after[0] - before[-1]).total_seconds() for before, after in pairwise(times)]
    if steps := [(day[-1] - day[-2]).total_seconds() for day in times if len(day) > 1 and day[-1] != day[-2]]:
        usual = median_low(steps)
        even = sum(0 < change / usual <= max(3, 6 * 3600 / abs(usual)) for change in changes)
    else:  # a reading a day, or fewer
        usual = median_low(changes or [0])
        even = sum(abs(change - usual) <= 0.11 * abs(usual) for change in changes)
    return 2 * len(times) + even
