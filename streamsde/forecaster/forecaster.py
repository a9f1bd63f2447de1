"""One stream, driven from Python."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from streamsde.arrays import Matrix, Vector
from streamsde.engine.alarms.events import Event
from streamsde.engine.channel import Channel
from streamsde.engine.input_plans import Plan
from streamsde.engine.messages import Prediction, Status
from streamsde.engine.options import Options
from streamsde.engine.plans import Outlook, Planner
from streamsde.engine.plans.simulation import simulate
from streamsde.engine.records import predictions_for
from streamsde.engine.scorecard import Scorecard
from streamsde.engine.stream import Stream
from streamsde.errors import UsageError
from streamsde.estimators.contract import Model
from streamsde.estimators.registry import model_from_table
from streamsde.forecaster.arguments import as_column, as_number, as_seconds, indexed, listed, named, plain
from streamsde.forecaster.predictions import Predictions, Scores
from streamsde.record import Record
from streamsde.settings import from_table, suggest
from streamsde.store.model_file import load_model, save_model

if TYPE_CHECKING:  # these load scipy's optimisers, which most uses never need
    from streamsde.estimators.gp.dynamics import Dynamics, Gaussian
    from streamsde.fit import Fit, Progress

Duration = float | str | timedelta


class Forecaster:
    """Learns one stream. The arguments are a stream's settings in the config.

    `model` is a kind, a model object or a `model` table. The inputs' names, if not given, are those of the first call.
    """

    def __init__(
        self,
        model: str | Model | Mapping[str, Any] | None = None,
        *,
        horizons: Duration | Sequence[Duration] | None = None,
        inputs: Sequence[str] = (),
        outputs: Sequence[str] = (),
        name: str = "stream",
        seed: int = 0,
        **options: Any,
    ) -> None:
        if not isinstance(model, Model):
            model = model_from_table(dict(model or {}) if isinstance(model, Mapping | None) else {"kind": model})
        settings = from_table(plain({"horizons": listed(horizons), **options}), Options)
        self._new = partial(Stream, name, model, dict.fromkeys(listed(outputs) or [""], settings), seed=seed)
        self._stream: Stream | None = None
        if names := listed(inputs):
            self._adopt(self._new(names))

    def _adopt(self, stream: Stream) -> Stream:
        self._stream = stream
        self._channels: dict[str | None, Channel] = dict(zip(stream.outputs, stream.channels, strict=False))
        if len(stream.channels) == 1:
            self._channels[None] = stream.channels[0]
        self._planners = {output: Planner(channel) for output, channel in self._channels.items()}
        self._places = {name: place for place, name in enumerate(stream.inputs)}
        self._inputs = max(stream.channels, key=lambda channel: channel.time).inputs.copy()
        return stream

    @property
    def stream(self) -> Stream:
        """The engine's stream; a blank one until the inputs are known."""
        return self._stream or self._new(())

    def _open(self, inputs: Mapping[str, Any] | None) -> Stream:
        return self._stream or self._adopt(self._new([name for name, _ in named(inputs)]))

    def _channel(self, output: str | None, inputs: Mapping[str, Any] | None = None) -> Channel:
        self._open(inputs)
        if output not in self._channels:
            raise UsageError(f"name the sensor with `output`; {suggest(output or '', list(self.stream.outputs))}")
        return self._channels[output]

    def _place(self, name: str) -> int:
        if name not in self._places:
            known = ", ".join(self._places) or "none"
            raise UsageError(f"{name!r} is not among the inputs ({known}); name them all in Forecaster(inputs=[...])")
        return self._places[name]

    def update(
        self,
        time: float | datetime,
        value: float | None,
        inputs: Mapping[str, float | None] | None = None,
        output: str | None = None,
    ) -> Prediction | None:
        """Learn a reading. Gives None for one that is missing, late, repeated or out of range; `status` counts those.

        An input that is left out keeps its last value, and one that is None or NaN is unknown.
        """
        channel = self._channel(output, inputs)
        for name, level in named(inputs):
            self._inputs[self._place(name)] = as_number(level)
        seconds = float(time) if isinstance(time, (float, int)) else as_seconds([time]).item()
        return channel.update(seconds, as_number(value), self._inputs)

    def update_many(
        self,
        times: ArrayLike,
        values: ArrayLike | None = None,
        inputs: Mapping[str, ArrayLike] | None = None,
        output: str | None = None,
    ) -> Predictions:
        """As `update` on each reading, with a row of the result for each. Times may be seconds or datetimes."""
        channel = self._channel(output, inputs)
        times, values = indexed(times, values)
        seconds = as_seconds(times)
        readings, levels = as_column("values", values, len(seconds)), self._levels(inputs, len(seconds))
        if len(levels):
            self._inputs = levels[-1].copy()
        predictions = map(channel.update, seconds.tolist(), readings.tolist(), levels)
        return replace(Predictions.collect(predictions, seconds, channel.options), index=times)

    def _levels(self, inputs: Mapping[str, ArrayLike] | None, length: int) -> Matrix:
        levels = np.tile(self._inputs, (length, 1))
        for name, column in named(inputs):
            levels[:, self._place(name)] = as_column(f"the input {name!r}", column, length)
        return levels

    def fit(
        self,
        times: ArrayLike,
        values: ArrayLike | Mapping[str, ArrayLike] | None = None,
        inputs: Mapping[str, ArrayLike] | None = None,
        progress: "Progress | None" = None,
        resume: bool = False,
    ) -> "Fit":
        """As `streamsde fit`: estimate what the model leaves unset, and learn the record as a new run.

        A model that was fitted before is fitted afresh. With `resume` its values stay, and its drift goes on learning.
        With several outputs, `values` has a column for each by name, with NaN where that sensor did not report.
        """
        from streamsde.fit import fit

        record = self._record(times, values, inputs)
        stream, requested = self.stream, model_from_table(self.stream.requested) if self._shares_states else None
        if requested and requested != stream.model and not resume:
            stream = Stream(stream.name, requested, stream.options, stream.inputs, stream.seed)
        else:
            self.restart()
        fitted = fit(record, stream, progress)
        self._adopt(fitted.stream)
        return fitted.parameters

    def score(
        self,
        times: ArrayLike,
        values: ArrayLike | Mapping[str, ArrayLike] | None = None,
        inputs: Mapping[str, ArrayLike] | None = None,
        output: str | None = None,
        frozen: bool = False,
        simulation: bool = False,
    ) -> Scores:
        """As `streamsde replay`, with `--frozen` or `--simulate`: a copy takes the record as a new run."""
        record, scored = self._record(times, values, inputs), self._channel(output)
        self.stream.finish_rebuilds()
        stream, place = copy.deepcopy(self.stream), self.stream.channels.index(scored)
        if simulation:
            return Scores([simulate(stream, record)[place].accuracy])
        stream.restart()
        if frozen:
            stream.freeze()
        card = Scorecard(scored.options)
        card.add([prediction for _, column, prediction in predictions_for(record, stream) if column == place])
        return Scores(card.accuracies())

    def dynamics(self, output: str | None = None) -> "Dynamics":
        """What a GP-drift model has learned so far: its drift, equilibria and time constants."""
        from streamsde.estimators.gp.dynamics import Dynamics
        from streamsde.fit.marginal import marginalise_for

        stream = self.stream
        if not any(channel.learner.known for channel in stream.channels):
            raise UsageError("nothing has been learned yet; call fit or update first")
        channel = stream.channels[0] if self._shares_states else self._channel(output)
        dynamics = Dynamics(channel.estimator, stream.inputs)
        marginalise_for(stream, dynamics.filter)
        return dynamics

    def smooth(
        self,
        times: ArrayLike,
        values: ArrayLike | Mapping[str, ArrayLike] | None = None,
        inputs: Mapping[str, ArrayLike] | None = None,
        output: str | None = None,
    ) -> "dict[str, Gaussian]":
        """A GP-drift model's states, hidden ones too, at each time of a record, given all of it. Changes nothing."""
        dynamics = self.dynamics(output)
        record = self._record(times, values, inputs, () if self._shares_states else [output or ""])
        if not (len(record.time) and np.all(np.diff(record.time) >= 0) and np.isfinite(record.time).all()):
            raise UsageError("smoothing needs one or more times that rise; sort the record first")
        return dynamics.smooth(record.time, record.values, record.inputs)

    @property
    def _shares_states(self) -> bool:
        """Whether the model names its states, which all of its sensors then read."""
        return bool(getattr(self.stream.model, "states", None))

    def _record(
        self, times: ArrayLike, values: Any, inputs: Mapping[str, ArrayLike] | None, outputs: Sequence[str] = ()
    ) -> Record:
        times, values = indexed(times, values)
        stream, seconds = self._open(inputs), as_seconds(times)
        outputs = outputs or list(stream.options)
        if len(outputs) == 1 and not isinstance(values, Mapping):
            values = {outputs[0]: values}
        if not hasattr(values, "keys") or not set(outputs) <= set(values.keys()):
            raise UsageError(
                f"values must have a column for each output by name ({', '.join(stream.outputs) or 'none is named'})"
            )
        columns = np.column_stack([as_column("values", values[output], len(seconds)) for output in outputs])
        return Record(seconds, columns, self._levels(inputs, len(seconds)), stream.inputs)

    def forecast(
        self,
        times: ArrayLike,
        inputs: Mapping[str, ArrayLike] | None = None,
        output: str | None = None,
        level: float | None = None,
    ) -> Outlook:
        """Calibrated bands at rising future times, and the thresholds' times, under planned inputs. Changes nothing.

        An input's value holds from its time until the next, and its first value from the next reading on.
        """
        times, inputs = indexed(times, inputs, optional=True)
        planner, seconds, plan = self._plan(times, inputs, output)
        return replace(planner.forecast(seconds, plan, level), index=times)

    def plan(self, name: str, times: ArrayLike, values: ArrayLike | None = None) -> None:
        """As a message on the input's `plan` topic: later predictions and alarms use it. No times means no plan."""
        self._place(name)
        times, values = indexed(times, values)
        seconds = as_seconds(times)
        levels = as_column(f"the plan of {name!r}", values, len(seconds))
        if not (np.all(np.diff(seconds) > 0) and np.isfinite(seconds + levels).all()):
            raise UsageError("a plan needs times that rise, each with a value")
        self.stream.plan(name, seconds.copy(), levels.copy())

    def sample(
        self,
        times: ArrayLike,
        inputs: Mapping[str, ArrayLike] | None = None,
        output: str | None = None,
        paths: int = 100,
        seed: int | None = None,
    ) -> Matrix:
        """Possible futures of the readings, one to a row. Each call gives others, unless it has a `seed`."""
        planner, seconds, plan = self._plan(*indexed(times, inputs, optional=True), output)
        return planner.sample(seconds, plan, paths, np.random.default_rng(seed))

    def _plan(
        self, times: ArrayLike, inputs: Mapping[str, ArrayLike] | None, output: str | None
    ) -> tuple[Planner, Vector, Plan]:
        if not any(channel.seq for channel in self.stream.channels):
            raise UsageError("there is no reading to forecast from")
        self._channel(output)
        seconds = as_seconds(times)
        return self._planners[output], seconds, Plan(seconds, self._levels(inputs, len(seconds)))

    def status(self, now: float | None = None, output: str | None = None) -> Status:
        """The status message, as of the last reading or of `now`."""
        channel = self._channel(output) if self._stream else self.stream.channels[0]
        return channel.status(channel.time if now is None else now)

    def events(self, now: float | datetime | None = None) -> list[Event]:
        """The changes of alarms since the last call. With `now`, also those due to the silence until then."""
        alarms = self.stream.alarms
        if now is not None:
            alarms.silence(as_seconds([now]).item())
        return alarms.take_events()

    def alarms(self) -> list[Event]:
        """The last event of each alarm that stands, the gravest first."""
        return self.stream.alarms.standing()

    def restart(self) -> None:
        """Begin another record: the dynamics carry over, and the state is found afresh."""
        if self._stream:
            self._stream.restart()
            self._adopt(self._stream)

    def freeze(self) -> None:
        """From now on, predict without learning."""
        self._open(None).freeze()

    def save(self, path: str | Path) -> None:
        save_model(Path(path), self.stream)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Continue exactly where `save` or `streamsde fit` left off. `restart` then allows earlier times."""
        return cls.of(load_model(Path(path)))

    @classmethod
    def of(cls, stream: Stream) -> Self:
        forecaster = cls.__new__(cls)
        forecaster._adopt(stream)
        return forecaster
