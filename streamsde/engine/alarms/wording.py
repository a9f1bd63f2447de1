"""Numbers as the reasons of alarms write them."""

import math


def quantity(value: float, unit: str | None, precision: float = 0.0) -> str:
    """With three significant digits, or as many as show a difference of `precision`."""
    digits = math.ceil(math.log10(min(abs(value) / precision, 1e8))) + 1 if 0 < precision < abs(value) else 0
    rounded = float(f"{value:.{max(digits, 3)}g}") + 0.0
    number = f"{rounded:.9g}" if abs(rounded) < 1e7 else f"{rounded:.{max(digits, 3)}g}"
    return f"{number} {unit}" if unit else number


def pair(one: float, other: float, unit: str | None) -> tuple[str, str]:
    """Two quantities, with enough digits to tell them apart."""
    return quantity(one, unit, abs(one - other)), quantity(other, unit, abs(one - other))


def is_temperature(unit: str | None) -> bool:
    return (unit or "").lower().removeprefix("°").removeprefix("deg") in ("c", "f", "k", "mk", "℃", "℉")
