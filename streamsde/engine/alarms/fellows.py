"""Sensors of one kind, such as those that one wildcard finds, judged against each other."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from streamsde.engine.alarms.days import contrast
from streamsde.engine.alarms.wording import quantity

FEWEST = 4  # sensors; of fewer, none can be called the odd one
_SCORE = 6.0  # robust standard deviations of the fellows
_STANDING = 0.6  # of that, to stay odd


class Profile(NamedTuple):
    """A sensor's recent behaviour. What is not known is NaN."""

    level: float  # the median of its last few hours
    change: float  # of that level from its median of days
    width: float  # of its usual range
    step: float  # the rest are of its last whole day, as in `days.Day`
    duty: float
    period: float
    unit: str | None = None


def judge_fellows(profiles: Mapping[str, Profile], odd: Collection[str] = ()) -> dict[str, str]:
    """The reason for each sensor that is unlike the rest. Those in `odd` were so last time, and need less to stay so.

    A measure in which the fellows differ widely, as the levels of freezers and fridges do, finds nobody.
    """
    reasons: dict[str, str] = {}
    for unit in dict.fromkeys(profile.unit for profile in profiles.values()):
        group = {name: profile for name, profile in profiles.items() if profile.unit == unit}
        width = float(np.median([profile.width for profile in group.values()]))
        for measure in ("change", "duty", "level", "period", "step"):
            known = {name: value for name, each in group.items() if math.isfinite(value := getattr(each, measure))}
            if len(known) < FEWEST:
                continue
            values = np.array(list(known.values()))
            typical = float(np.median(values))
            deviations = np.abs(values - typical)
            smallest = {"duty": 0.12, "period": 0.6 * typical, "step": typical}.get(measure, width)
            # The upper quartile, and not the median: a sizeable minority is a kind of its own.
            spread = np.quantile(deviations, 0.75, method="lower") / 1.15
            bar = max(_SCORE * spread, smallest, 1e-9 * abs(typical))
            for name, deviation in zip(known, deviations, strict=True):
                if name not in reasons and deviation > bar * (_STANDING if name in odd else 1.0):
                    reasons[name] = f"{_contrast(measure, known[name], typical, unit)} for its {len(known) - 1} fellows"
    return reasons


def _contrast(measure: str, own: float, typical: float, unit: str | None) -> str:
    if measure == "change":
        return f"has moved by {quantity(own, unit)} from its usual level, against {quantity(typical, unit)}"
    return contrast(measure, own, typical, unit)
