"""Numbers as the reasons of alarms write them."""

import math

from streamsde.durations import format_duration
from streamsde.engine.options import Threshold


def quantity(value: float, unit: str | None, precision: float = 0.0) -> str:
    """With three significant digits, or as many as show a difference of `precision`."""
    digits = math.ceil(math.log10(min(abs(value) / precision, 1e8))) + 1 if 0 < precision < abs(value) else 0
    rounded = float(f"{value:.{max(digits, 3)}g}") + 0.0
    number = f"{rounded:.9g}" if abs(rounded) < 1e7 else f"{rounded:.{max(digits, 3)}g}"
    return f"{number} {unit}" if unit else number


def pair(one: float, other: float, unit: str | None) -> tuple[str, str]:
    """Two quantities, with enough digits to tell them apart."""
    return quantity(one, unit, abs(one - other)), quantity(other, unit, abs(one - other))


def limit_text(threshold: Threshold, unit: str | None) -> str:
    """As the user wrote it."""
    return quantity(threshold.limit, unit, abs(threshold.limit) * 1e-6)


def past_limit(value: float, seconds: float, threshold: Threshold, unit: str | None) -> str:
    """The reason of a threshold's alarm."""
    reading, side = quantity(value, unit, abs(value - threshold.limit)), "above" if threshold.sign > 0 else "below"
    lasting = f" for {format_duration(seconds)}" if seconds else ""
    return f"{reading}, and {side} {limit_text(threshold, unit)}{lasting}"


def is_temperature(unit: str | None) -> bool:
    return (unit or "").lower().removeprefix("°").removeprefix("deg") in ("c", "f", "k", "mk", "℃", "℉")
