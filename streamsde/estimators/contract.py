"""What the engine asks of an estimator, built in or from a plugin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeAlias, runtime_checkable

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.revision import source_revision
from streamsde.settings import Settings

Band: TypeAlias = tuple[float, float, float, float]  # of a reading: mean, sd, and the 2.5% and 97.5% points
Estimate: TypeAlias = tuple[float, float, float]  # of the noise-free signal: mean, sd, and rate per second

Z_95 = 1.959963984540054


class Estimator(Protocol):
    """Learns one sensor's dynamics. Its results follow from its calls alone, and not from the units.

    For each reading the engine calls `predict`, then `update` unless it distrusts the reading, then `forecast`.
    The engine rescales every band by how it has held, so a band's shape and changes matter more than its width.
    """

    learning: bool  # when false, follow the state and leave the dynamics as they are

    def predict(self, time: float, inputs: Vector) -> Band:
        """Move on to `time`, which may equal the last one or lie months later, and predict a reading there.

        `inputs` are the inputs' values at that time. NaN is an unknown input: nothing may be learned from a stand-in.
        The band is NaN while there is no reading to go on.
        """

    def update(self, value: float) -> Estimate:
        """Learn the reading just predicted."""

    def forecast(self, horizons: Vector, bands: Matrix) -> None:
        """Write a `Band` for the reading each of the rising `horizons` ahead, with the inputs held.

        It changes nothing. The engine now and then calls it again with other horizons: as many as `Setup.horizons` at
        most or, if the estimator has `forecast_plan`, any number.
        """

    def restart(self) -> None:
        """Forget the state and the time, and keep the dynamics: the next reading may be anywhere, at any time."""

    def describe(self) -> dict[str, Any]:
        """A few plain numbers and words on what has been learned, for the stream's status. Changes nothing."""

    def dump(self) -> dict[str, Any]:
        """A copy of all that has been learned, as nested dicts and lists of numbers, text and arrays."""

    def load(self, state: dict[str, Any]) -> None:
        """Continue bit for bit from a dump of the same model, inputs and outputs. The horizons may have changed."""


@runtime_checkable
class HasPosterior(Protocol):
    """Optional. What such an estimator has learned outlasts any change of its code, exactly."""

    def posterior(self) -> dict[str, Any]:
        """All that has been learned, and the present state, as plain data named in the method's own terms."""

    def adopt(self, posterior: dict[str, Any]) -> None:
        """On a new estimator with the same settings: continue from a posterior, which any release may have given."""


@runtime_checkable
class LearnsFromPast(Protocol):
    """Optional, for an estimator that makes use of more than the recent readings when it is rebuilt.

    The engine calls `recall` and `preview` on a new estimator, and then gives it the recent readings in the usual way.
    """

    wants_rebuild: bool  # set it to be replaced by a new estimator that learns the past again

    def recall(self, times: Vector, values: Vector, inputs: Matrix, counts: Vector) -> None:
        """Learn the older past, each entry of which is the mean of `counts` readings. It may be empty."""

    def preview(self, times: Vector, values: Vector) -> None:
        """See the readings that are about to be given, to choose such things as a sampling interval."""


@runtime_checkable
class ForecastsPlans(Protocol):
    """Optional. Without it, the engine calls `predict` on a copy at each of the times."""

    def forecast_plan(self, times: Vector, inputs: Matrix, level: float) -> Matrix:
        """A row of mean, sd, low and high for the reading at each time, with the band at `level`. Changes nothing.

        Each row of `inputs` is what `predict` would be given at that time. The times rise from the last reading's by
        about the usual interval, and by more only once the inputs have held still for hundreds of intervals. A row
        must not depend on the rows after it. The engine corrects the band's width by how such bands held in the past.
        """


@runtime_checkable
class SamplesPlans(Protocol):
    """Optional. Without it, the engine lets a frozen copy learn readings that are drawn from its own predictions."""

    def sample_plan(self, times: Vector, inputs: Matrix, paths: int, rng: np.random.Generator) -> Matrix:
        """Possible readings at the times, a path to a row. The arguments are as for `forecast_plan`."""


@dataclass(frozen=True)
class Setup:
    """What an estimator is told of its stream."""

    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()  # empty for a stream with one, unnamed sensor
    horizons: int = 2  # how many the forecast after each reading asks for
    seed: int = 0
    timezone: str | None = None  # that the stream's schedules follow, as the config names it; None is the machine's


class Model(Settings, frozen=True, kw_only=True):
    """The settings of one kind of estimator: a stream's `model` table."""

    kind: ClassVar[str]

    def build(self, setup: Setup) -> Estimator:
        """A new estimator for one sensor."""
        raise NotImplementedError

    def build_joint(self, setup: Setup) -> Sequence[Estimator] | None:
        """One estimator for each output, all sharing a state; or None if each sensor is learned on its own."""
        return None

    def revision(self) -> str:
        """A dump is loaded only by the revision that made it. Under any other, the estimator is rebuilt.

        A built-in model's follows from its source code. A plugin's never changes, unless it says so here.
        """
        return source_revision("estimators") if type(self).__module__.startswith("streamsde.") else ""
