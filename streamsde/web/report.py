"""A replayed or fitted record as one HTML page."""

import math
import struct
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from streamsde.arrays import Matrix
from streamsde.engine.messages import Forecast, Prediction
from streamsde.web import page
from streamsde.web.board import Board
from streamsde.web.views import stream_view

# A row: one reading, what was expected of it, and its forecast at the longest horizon.
COLUMNS = ("time", "value", "seq", "outlier", "next", "next_lo", "next_hi", "far_time", "far", "far_lo", "far_hi")
TIME, VALUE, SEQ, OUTLIER = range(4)
ROW = struct.Struct(f"{len(COLUMNS)}d")

TOTAL_ROWS = 12_000  # on a page
FEWEST_ROWS = 1000  # for each stream
BUFFER_BYTES = 50_000 * ROW.size

_NO_FORECAST = Forecast(*[math.nan] * 6)


class Report(Board):
    """A board that also keeps the whole record's outline."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: dict[str, bytearray] = defaultdict(bytearray)

    def prediction(self, prediction: Prediction) -> None:
        p = self._panel(prediction.stream).latest = prediction
        far = p.forecast[-1] if p.forecast else _NO_FORECAST
        self.rows[p.stream] += ROW.pack(
            p.time, p.value, p.seq, p.outlier, p.expected, p.expected_lo, p.expected_hi,
            far.time, far.mean, far.lo, far.hi,
        )  # fmt: skip
        if len(self.rows[p.stream]) > BUFFER_BYTES:
            self.rows[p.stream] = bytearray(self._thinned(p.stream).tobytes())

    def write(
        self, path: Path, title: str, parameters: Mapping[str, Any] | None = None, timezone: str | None = None
    ) -> None:
        """Dates are shown in `timezone`, or else in the reader's own."""
        streams = [
            stream_view(panel) | {"history": dict(zip(COLUMNS, self._thinned(name).T.tolist(), strict=True))}
            for name, panel in self.panels.items()
        ]
        data = {"title": title, "streams": streams, "parameters": parameters, "timezone": timezone}
        path.write_text(page.report(title, data), encoding="utf-8")

    def _thinned(self, name: str) -> Matrix:
        rows = np.frombuffer(bytes(self.rows[name])).reshape(-1, len(COLUMNS))
        return outline(rows, max(FEWEST_ROWS, TOTAL_ROWS // len(self.panels)))


def outline(rows: Matrix, most: int) -> Matrix:
    """At most `most` rows: the last twentieth, and of each earlier stretch the lowest, the highest and an outlier."""
    if len(rows) <= most:
        return rows
    early, late = np.split(rows, [-(most // 20)])
    # Stretches are a power of two long, so that thinning again merges whole ones.
    stretches = (most - len(late)) // 3 - 3
    stretch = early[:, SEQ] // 2 ** np.ceil(np.log2(max(1, np.ptp(early[:, SEQ]) / stretches)))
    order = np.lexsort((early[:, VALUE], stretch))
    ends = np.flatnonzero(np.diff(stretch[order]))
    extremes = order[np.r_[0, ends, ends + 1, -1]]
    outliers = np.flatnonzero(early[:, OUTLIER])
    first_outliers = outliers[np.unique(stretch[outliers], return_index=True)[1]]
    return np.concatenate([early[np.unique(np.r_[0, extremes, first_outliers])], late])
