"""A stream's table."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import structs

from streamsde.durations import Seconds
from streamsde.engine.options import Options, Threshold
from streamsde.errors import UsageError
from streamsde.estimators.contract import Model
from streamsde.estimators.registry import model_from_table
from streamsde.ingest.source import Source, check_topic

if TYPE_CHECKING:
    from streamsde.engine.stream import Stream


class SignalConfig(Source, frozen=True, kw_only=True):
    recorded_as: str | None = None  # its name in imported files; each + stands for what a topic's wildcard matched


class InputConfig(SignalConfig, frozen=True, kw_only=True):
    """A known input. Without a topic it is read from the stream's own payloads."""

    wait: Seconds = Seconds(0)  # how long a reading waits for this input to catch up with its timestamp
    plan: str | None = None  # the topic that carries its future, as a list of {"time": …, "value": …}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.plan is not None:
            if self.plan in ("", self.topic):
                raise UsageError('plan: name a topic of its own, such as "lab/heater/plan"')
            check_topic(self.plan)


class OutputConfig(SignalConfig, frozen=True, kw_only=True):
    """One of several sensors. What it leaves unset comes from the stream."""

    range: tuple[float, float] | None = None
    thresholds: dict[str, Threshold] = {}


class StreamConfig(OutputConfig, frozen=True, kw_only=True):
    horizons: tuple[Seconds, ...] = ()
    level: float = 0.95
    on_change: bool = False
    stale_after: Seconds | None = None
    expected: bool = True
    seed: int = 0
    history: Path | None = None  # a recorded file, or a folder of them, to import as the stream starts
    profile: str | None = None  # the [profiles.NAME] that gives what this table leaves unset
    inputs: dict[str, InputConfig] = {}
    outputs: dict[str, OutputConfig] = {}
    model: dict[str, Any] = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.seed < 2**63:
            raise UsageError("seed must be a whole number from 0 up")
        if self.recorded_as and self.outputs:
            raise UsageError("recorded_as names one series; give it under each of the outputs")
        self.options()

    def sensors(self) -> dict[str, OutputConfig]:
        """Each output, completed from the stream's own keys. A stream's only sensor has an empty name."""
        return {name: _inherit(output, self) for name, output in self.outputs.items()} or {"": self}

    def input_sources(self) -> dict[str, InputConfig]:
        """Each input; one in the stream's own payloads is read as they are, by default under its own name."""
        host = structs.replace(self, unit=None, recorded_as=None) if self.inputs else self  # the readings' alone
        return {
            name: source if source.topic else _inherit(structs.replace(source, value=source.value or f'"{name}"'), host)
            for name, source in self.inputs.items()
        }

    def options(self) -> dict[str, Options]:
        """The engine's options for each sensor."""
        return {
            name: Options(**{key: getattr(sensor, key, getattr(self, key)) for key in Options.__struct_fields__})
            for name, sensor in self.sensors().items()
        }

    def written_model(self, key: str = "model") -> Model | None:
        """The model that the table describes, or None if it says nothing but `from`."""
        table = {name: setting for name, setting in self.model.items() if name != "from"}
        return model_from_table(table, key) if table or not self.model else None


def open_stream(name: str, config: StreamConfig) -> "Stream":
    """A new stream, which knows what `model.from` holds, if that is set."""
    from streamsde.engine.stream import Stream
    from streamsde.store.model_file import start_from

    model, options, inputs = config.written_model(f"streams.{name}.model"), config.options(), tuple(config.inputs)
    if model is None or "from" in config.model:
        return start_from(Path(config.model["from"]), name, model, options, inputs)
    return Stream(name, model, options, inputs, config.seed)


def _inherit(child: Any, parent: StreamConfig) -> Any:
    blank = type(child)()
    unset = [key for key in child.__struct_fields__ if getattr(child, key) == getattr(blank, key)]
    return structs.replace(child, **{key: getattr(parent, key) for key in unset if hasattr(parent, key)})
