"""The times at which a sensor's readings were past a limit. They follow from the readings, whatever was alarmed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from streamsde.store.history.catalog import Limit
from streamsde.store.history.rows import Rows, select

_RETURN = 3  # readings within the limit that end an excursion; noise at the limit would otherwise make hundreds


@dataclass
class Excursion:
    start: float  # the first reading past the limit
    end: float  # the first that was back within it; ∞ if none was
    peak: float
    peak_time: float


def find_excursions(pages: Iterable[Rows], limit: Limit) -> list[Excursion]:
    """`pages` hold summaries, or readings as summaries, in order of time."""
    sign, side = limit.sign, "max" if limit.sign > 0 else "min"
    found: list[Excursion] = []
    latest_past = -math.inf  # the last row past the limit, counted from the start of this page
    for page in pages:
        rows = select(page, page["count"] > 0)
        time, values = np.append(rows["time"], math.inf), rows[side]
        if found and found[-1].end == math.inf:
            found[-1].end = time.item(0)
        past = np.flatnonzero(sign * values > sign * limit.value)
        for run in np.split(past, np.flatnonzero(np.diff(past) > _RETURN) + 1) if len(past) else ():
            peak = run[np.argmax(sign * values[run])]
            new = Excursion(time.item(run[0]), time.item(run[-1] + 1), values.item(peak), time.item(peak))
            if run[0] - latest_past <= _RETURN:  # it goes on from the page before
                earlier = found.pop()
                worst = max(earlier, new, key=lambda excursion: sign * excursion.peak)
                new = Excursion(earlier.start, new.end, worst.peak, worst.peak_time)
            found.append(new)
            latest_past = run[-1]
        latest_past -= len(values)
    return found
