"""One sensor's history at one moment, as it is asked for. A span holds the times from `since` to before `until`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.store.history.gaps import CONTEXT, find_gaps
from streamsde.store.history.rows import (
    INPUT,
    READINGS,
    SUMMARIES,
    Mark,
    Rows,
    between,
    input_names,
    joined,
    length,
    no_rows,
    select,
    usable,
    without_corrected,
)
from streamsde.store.history.summaries import DAY, HOUR, MINUTE, WIDTHS, combined, every, singly
from streamsde.store.history.tiers import Tiers

_ROUND_WIDTHS = (
    *(0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30),
    *(minutes * MINUTE for minutes in (1, 2, 5, 10, 15, 30)),
    *(hours * HOUR for hours in (1, 2, 3, 6, 12)),
)
_BLOCKS_IN_PAGE = 32
_MOST_FORECAST_BLOCKS = 32
_FAR = 400 * DAY  # how far beyond a span the end of a gap is looked for, among summaries


@dataclass(frozen=True)
class Outline:
    """A span as a plot shows it."""

    width: float  # of each summary, in seconds; 0 if the rows are the readings themselves
    rows: Rows
    gaps: Matrix  # the start and end of each that shows at this width


class Series:
    """`recent` holds the readings that are still only in the journal, in the order of their arrival."""

    def __init__(self, tiers: Tiers, recent: Rows) -> None:
        self._tiers, self.unarchived = tiers, tiers.new_among(recent)
        sensor = tiers.sensor
        self.description = sensor.description
        self.inputs = list(dict.fromkeys([*sensor.inputs, *input_names(recent)]))
        self.has_ignored = sensor.ignored or bool((self.unarchived["mark"] >= Mark.PAUSED).any())
        self.first, self.last = sensor.span_with(self.unarchived)
        self.readings_from = sensor.readings_from  # before this, the size limit has left only summaries
        self._inputs = [INPUT + name for name in self.inputs]

    @property
    def damaged(self) -> list[tuple[float, float]]:
        """The spans of the blocks that were asked for, and could not be read."""
        return [span for blocks in (self._tiers.readings, *self._tiers.summaries.values()) for span in blocks.damaged]

    def readings(self, since: float = -math.inf, until: float = math.inf) -> Rows:
        """`time`, `value`, `mark`, and a column for each input. Unusable readings are among them."""
        names = (*READINGS, *self._inputs)
        rows = joined(
            no_rows(names), self._tiers.readings.between(since, until), between(self.unarchived, since, until)
        )
        return without_corrected({name: rows[name] for name in names})

    def pages(self, since: float = -math.inf, until: float = math.inf) -> list[float]:
        """Times that divide a span into parts, each with few enough readings to hold in memory."""
        lasts = self._tiers.readings.lasts(since, until)[_BLOCKS_IN_PAGE::_BLOCKS_IN_PAGE]
        return [since, *(last for last in lasts if since < last < until), until]

    def latest(self, count: int = 1, until: float = math.inf) -> Rows:
        """The last usable readings before a time."""
        rows = self.readings(0, 0)
        while length(rows) < count and until > -math.inf:
            since = self._tiers.readings.before(until)
            rows, until = joined(usable(self.readings(since, until)), rows), since
        return select(rows, slice(-count, None))

    def earliest(self, count: int = 1, since: float = -math.inf) -> Rows:
        """The first usable readings from a time on."""
        rows = self.readings(0, 0)
        while length(rows) < count and since < math.inf:
            until = self._tiers.readings.after(since)
            rows, since = joined(rows, usable(self.readings(since, until))), until
        return select(rows, slice(count))

    def summaries(self, width: float, since: float = -math.inf, until: float = math.inf) -> Rows:
        """A row for each multiple of `width` seconds that has readings within the span.

        It holds `time`, which is its start; the `min`, `mean`, `max` and `count` of the usable readings; the counts
        of `outliers`, which are among those, and of `unusable` readings; and each input's mean.
        """
        return every(self._parts(since, until, [each for each in WIDTHS if width % each == 0]), width)

    def summaries_from(self, starts: Vector, since: float, until: float) -> Rows:
        """The same for intervals of any lengths, such as local days. The first starts at or before `since`."""
        parts = self._parts(since, until, [width for width in WIDTHS if not (starts[1:] % width).any()])
        return combined(parts, starts[np.searchsorted(starts[1:], parts["time"], "right")])

    def finest(self, since: float, until: float) -> Iterator[Rows]:
        """Pages of all that is left of a span: each reading as a summary of itself, or else its minute or hour."""
        for width, start, end in self._eras():
            yield self.summaries(width, max(since, start), min(until, end))
        for start, end in pairwise(self.pages(max(since, self.readings_from), until)):
            yield singly(self.readings(start, end))

    def _parts(self, since: float, until: float, widths: Sequence[int]) -> Rows:
        """Summaries that cover a span exactly. Where readings or minutes are gone, a summary counts at its start."""
        parts = [no_rows((*SUMMARIES, *self._inputs))]
        for finest, start, end in self._eras():
            start, end = (float(np.ceil(time / finest) * finest) for time in (max(since, start), min(until, end)))
            parts += self._cover(start, end, [finest, *(width for width in widths if width > finest)])
        parts += self._cover(max(since, self.readings_from), until, widths)
        return joined(*parts, singly(between(self.unarchived, since, until)))

    def _eras(self) -> list[tuple[int, float, float]]:
        """The spans of which only hours are left, and only minutes: each one's width, start and end."""
        minutes_from = self._tiers.sensor.minutes_from
        return [(HOUR, -math.inf, minutes_from), (MINUTE, minutes_from, self.readings_from)]

    def _cover(self, since: float, until: float, widths: Sequence[int]) -> Iterator[Rows]:
        """The widest summaries that lie within the span, and finer ones at its two ends."""
        if since >= until:
            return
        if not widths:
            yield singly(self._tiers.readings.between(since, until))
            return
        *finer, width = widths
        start, end = float(np.ceil(since / width) * width), float(np.floor(until / width) * width)
        if start < end:
            yield from self._cover(since, start, finer)
            yield self._tiers.summarized(width, start, end)
        yield from self._cover(end if start < end else since, until, finer)

    def width_for(self, since: float, until: float, points: int) -> float:
        """A round width that divides the stored part of a span into at most about `points` summaries."""
        since, until = max(since, self.first), min(until, self.last)
        finest = next((width for width, _, end in self._eras() if since < end), 0)
        wanted = max((until - since) / points, finest)
        return next((width for width in _ROUND_WIDTHS if width >= wanted), 0) or math.ceil(wanted / DAY) * DAY

    def outline(self, since: float, until: float, points: int = 1000, exact: bool = False) -> Outline:
        """At most about `points` rows: the readings if they are that few, or else summaries of a round width.

        The first and last summaries are whole, unless they are to be `exact` and hold nothing from beyond the span.
        """
        width = self.width_for(since, until, points)
        ends = (since, until) if exact else (np.floor(since / width) * width, np.ceil(until / width) * width)
        rows = self.summaries(width, *ends)
        if max(since, self.first) >= self.readings_from and rows["count"].sum() + rows["unusable"].sum() <= points:
            return Outline(0, self.readings(since, until), self.gaps(since, until))
        filled = select(rows, rows["count"] > 0)
        return Outline(width, rows, find_gaps(filled["time"], filled["count"], width, self.description))

    def gaps(self, since: float = -math.inf, until: float = math.inf) -> Matrix:
        """The start and end of each gap between usable readings that touches a span. It reads the whole span."""
        found = [np.empty((0, 2))]
        for width, start, end in self._eras():
            if max(since, start) < min(until, end):
                rows = self.summaries(width, max(since, start) - _FAR, min(until, end) + _FAR)
                rows = select(rows, rows["count"] > 0)
                gaps = find_gaps(rows["time"], rows["count"], width, self.description)
                found.append(gaps[(start <= gaps[:, 0]) & (gaps[:, 0] < end)])
        for start, end in pairwise(self.pages(max(since, self.readings_from), until)):
            parts = self.latest(CONTEXT, start), usable(self.readings(start, end)), self.earliest(CONTEXT, end)
            times = np.concatenate([part["time"] for part in parts])
            gaps = find_gaps(times, np.ones(len(times)), 0, self.description)
            found.append(gaps[(gaps[:, 1] >= start) & (self.readings_from <= gaps[:, 0]) & (gaps[:, 0] < end)])
        gaps = np.unique(np.concatenate(found), axis=0)
        return np.asarray(gaps[(gaps[:, 1] > since) & (gaps[:, 0] < until)])

    def forecasts(self, since: float = -math.inf, until: float = math.inf) -> Rows:
        """Some past forecasts: the `time` that each was for, its `horizon`, `mean`, `lo` and `hi`.

        Of a long span it gives evenly spaced stretches.
        """
        lasts = self._tiers.forecasts.lasts(since, until)
        return between(self._tiers.forecasts.load(*lasts[:: len(lasts) // _MOST_FORECAST_BLOCKS + 1]), since, until)
