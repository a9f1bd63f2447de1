"""A sensor's routine excursions toward a limit, such as doors and defrosts, and how long they take to recover."""

from typing import NamedTuple

LONGEST_DELAY = 3600.0  # seconds; nothing that is learned keeps an alarm back for longer
LONGEST_ROUTINE = 2 * 3600.0  # seconds; an excursion that lasts longer is a failure or a slow cycle
_KEPT = 24
_MEMORY = 45 * 86_400.0  # seconds
_COMPARABLE = 5.0  # an excursion says nothing of one that is more than so many times as high
_ALLOWANCE = 2.0  # times the longest routine excursion


class Excursion(NamedTuple):
    end: float
    seconds: float
    height: float  # above the usual range
    paged: bool


def remember(excursions: list[Excursion], new: Excursion) -> list[Excursion]:
    """The recent excursions with this one. When there are too many, the shortest of the older half goes."""
    kept = [each for each in (*excursions, new) if new.end - each.end < _MEMORY]
    if len(kept) > _KEPT:
        kept.remove(min(kept[: _KEPT // 2], key=lambda each: each.seconds * each.height))
    return kept


def allowance(excursions: list[Excursion], height: float, now: float) -> float:
    """The seconds that an excursion of this height may stay past the limit.

    One that was paged may have been a failure that somebody mended, so it counts only once its like has come again.
    """
    like = [each for each in excursions if _COMPARABLE * each.height >= height and now - each.end < _MEMORY]
    repeated = sorted(each.seconds for each in like if each.paged)[:-1]
    longest = max([*repeated, *(each.seconds for each in like if not each.paged)], default=0.0)
    return min(_ALLOWANCE * longest, LONGEST_DELAY)


def routine_height(excursions: list[Excursion]) -> float:
    """How high an excursion may go and be nothing new."""
    heights = sorted(each.height for each in excursions)
    return _ALLOWANCE * heights[-2] if len(heights) > 2 else 0.0
