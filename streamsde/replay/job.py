"""One record and the stream to send it through, as plain data that another process or machine can take up."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from streamsde.config.streams import InputConfig, StreamConfig, open_stream
from streamsde.errors import UsageError
from streamsde.ingest.files.recording import Recording
from streamsde.ingest.files.selection import Selection

if TYPE_CHECKING:
    from streamsde.engine.stream import Stream


@dataclass(frozen=True)
class Job:
    path: Path
    label: str  # the file as the user named it
    selection: Selection
    config: StreamConfig
    name: str | None = None  # of the stream; by default that of the value's column or series
    frozen: bool = False
    out: Path | None = None
    report: Path | None = None
    events: Path | None = None
    simulate_after: int | None = None  # the rows that a simulation sees

    def open(self) -> tuple[Recording, "Stream"]:
        recording = Recording(self.path, self.selection, self.label)
        config = self.config
        if len(config.inputs) != len(recording.input_names):
            config = structs.replace(config, inputs=dict.fromkeys(recording.input_names, InputConfig()))
        if not config.outputs:
            config = structs.replace(config, unit=recording.units[0])
        config = structs.replace(config, timezone=config.timezone or self.selection.timezone)  # for its schedules
        stream = open_stream(self.name or recording.signal, config)
        if self.frozen:
            stream.freeze()
        return recording, stream


def selection_for(name: str, config: StreamConfig, asked: Selection) -> Selection:
    """A stream's inputs and outputs name their columns. Columns that were asked for stand in for them, in order."""
    if config.outputs and len(asked.values) not in (0, len(config.outputs)):
        raise UsageError(f"{name} has the outputs {', '.join(config.outputs)}; give --value for each, or for none")
    return replace(
        asked,
        values=_in_order(asked.values, tuple(config.outputs)),
        inputs=_in_order(asked.inputs or (), tuple(config.inputs)),
        units=tuple(sensor.unit for sensor in config.sensors().values()),
        input_units=tuple(source.unit for source in config.inputs.values()),
        hints=(name, *([config.value.strip('"')] if config.value else [])),
        default_timezone=config.timezone or asked.default_timezone,
    )


def _in_order(columns: tuple[str, ...], names: tuple[str, ...]) -> tuple[str, ...]:
    return names if not columns or sorted(columns) == sorted(names) else columns
