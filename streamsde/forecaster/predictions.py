"""Many prediction messages as arrays, and their scores."""

import math
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from msgspec.structs import asdict, astuple
from numpy.typing import NDArray

from streamsde.arrays import Vector
from streamsde.engine.messages import Accuracy, Prediction
from streamsde.engine.options import Options
from streamsde.engine.postprocessor import horizon_plan

if TYPE_CHECKING:
    import pandas as pd

_NUMBERS = ("value", "expected", "expected_sd", "expected_lo", "expected_hi", "estimate", "estimate_sd", "rate")


@dataclass(frozen=True)
class Forecasts:
    horizon: Vector
    time: Vector
    mean: Vector
    sd: Vector
    lo: Vector
    hi: Vector


@dataclass(frozen=True)
class Crossings:
    probability: Vector
    eta: Vector
    eta_lo: Vector
    eta_hi: Vector


@dataclass(frozen=True)
class Predictions:
    """The message's fields, with a row for each reading. One that gave no prediction has NaN, and `seq` 0."""

    time: Vector
    seq: NDArray[np.int64]
    status: NDArray[np.str_]
    outlier: NDArray[np.bool_]
    value: Vector
    expected: Vector
    expected_sd: Vector
    expected_lo: Vector
    expected_hi: Vector
    estimate: Vector
    estimate_sd: Vector
    rate: Vector
    forecast: list[Forecasts]
    thresholds: dict[str, Crossings]
    index: Any = field(default=None, repr=False)  # the times as the caller gave them

    @classmethod
    def collect(cls, predictions: Iterable[Prediction | None], times: Vector, options: Options) -> Self:
        horizons, numbers = len(horizon_plan(options)[1]), attrgetter("seq", "outlier", *_NUMBERS)
        widths = [2 + len(_NUMBERS), *[6] * horizons, *[4] * len(options.thresholds)]
        flat, statuses = array("d"), []
        for prediction in predictions:
            statuses.append(prediction.status if prediction else "")
            if prediction is None:
                flat.fromlist([0, 0] + [math.nan] * (sum(widths) - 2))
                continue
            row = list(numbers(prediction))
            for forecast in prediction.forecast:
                row += astuple(forecast)
            if not prediction.forecast:
                row += [math.nan] * 6 * horizons
            for crossing in prediction.thresholds.values():
                row += [math.nan if each is None else each for each in astuple(crossing)]
            flat.fromlist(row)
        own, *parts = np.split(np.frombuffer(flat).reshape(-1, sum(widths)).T, np.cumsum(widths)[:-1])
        return cls(
            time=times,
            seq=own[0].astype(np.int64),
            status=np.array(statuses, str),
            outlier=own[1] > 0,
            **dict(zip(_NUMBERS, own[2:], strict=True)),
            forecast=[Forecasts(*part) for part in parts[:horizons]],
            thresholds={
                name: Crossings(*part) for name, part in zip(options.thresholds, parts[horizons:], strict=True)
            },
        )

    def __len__(self) -> int:
        return len(self.time)

    def columns(self) -> dict[str, NDArray[Any]]:
        """Flat columns, as for `pandas.DataFrame`: `expected`, `forecast_0_mean`, `overflow_eta` and so on."""
        groups = {f"forecast_{place}": each for place, each in enumerate(self.forecast)} | self.thresholds
        return {name: getattr(self, name) for name in ("time", "seq", "status", "outlier", *_NUMBERS)} | {
            f"{prefix}_{name}": column for prefix, group in groups.items() for name, column in vars(group).items()
        }

    def to_pandas(self) -> "pd.DataFrame":
        """The columns, indexed by the times as they were given."""
        import pandas as pd

        table = pd.DataFrame(self.columns(), pd.Index(self.time if self.index is None else self.index, name="time"))
        return table.drop(columns="time")


class Scores(list[Accuracy]):
    """A record's scorecard: the next reading, as a horizon of zero, and then each horizon; or else one simulation."""

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(map(asdict, self)).set_index("horizon")
