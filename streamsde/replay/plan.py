"""From what the user asked for to jobs: one for each file and value column."""

import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from streamsde.config.file import load_config
from streamsde.config.streams import InputConfig, OutputConfig, StreamConfig
from streamsde.durations import Seconds
from streamsde.errors import UsageError
from streamsde.replay.job import Job
from streamsde.replay.outputs import STANDARD
from streamsde.settings import suggest


def configured_stream(path: Path, name: str | None) -> tuple[str, StreamConfig]:
    streams = load_config(path, secrets=False).streams
    if name is None and len(streams) != 1:
        raise UsageError(f"choose a stream with --stream; {path} has {', '.join(streams) or 'none'}")
    name = next(iter(streams)) if name is None else name
    if name not in streams:
        raise UsageError(f"{path} has no stream {name!r}; {suggest(name, list(streams))}")
    return name, streams[name]


def saved_stream(path: Path) -> tuple[str, StreamConfig]:
    """The config that a model file stands for."""
    from streamsde.store.model_file import load_model

    saved = load_model(path)
    outputs = {
        name: OutputConfig(range=each.range, thresholds=each.thresholds, unit=each.unit)
        for name, each in saved.options.items()
        if name
    }
    options = structs.asdict(next(iter(saved.options.values())))
    if outputs:
        del options["range"], options["thresholds"], options["unit"]
    return saved.name, StreamConfig(**options, inputs=dict.fromkeys(saved.inputs, InputConfig()), outputs=outputs)


def overridden(
    config: StreamConfig, kind: str | None, start: Path | None, horizons: Sequence[Seconds], seed: int | None
) -> StreamConfig:
    """A config with the flags that were given. Another kind of model takes none of the config's model settings."""
    model = dict(config.model)
    if kind and kind != model.get("kind"):
        model = {"kind": kind}
    if start:
        model["from"] = str(start.absolute())
    seed = config.seed if seed is None else seed
    config = structs.replace(config, model=model, horizons=tuple(horizons) or config.horizons, seed=seed)
    config.options()
    config.written_model()
    return config


def split_by_value(job: Job) -> list[Job]:
    """Value columns are separate streams, unless they are the outputs of one."""
    values = job.selection.values
    if len(values) < 2 or job.config.outputs:
        return [job]
    return [replace(job, name=None, selection=replace(job.selection, values=(value,))) for value in values]


def place_outputs(jobs: Sequence[Job], flag: str, target: Path | None, suffix: str) -> list[Path | None]:
    """One job writes to `target`. Several write into it as a folder, under the names of their files and columns."""
    if target is None or (len(jobs) == 1 and not target.is_dir()):
        return [target if target in (None, STANDARD) else target and target.absolute()] * len(jobs)
    if target == STANDARD or (target.suffix and not target.is_dir()) or target.is_file():
        raise UsageError(f"with several files or columns, {flag} names a folder, such as {flag} results")
    target.mkdir(parents=True, exist_ok=True)
    files = {job.label: (*Path(job.label).parts[:-1], Path(job.label).stem) for job in jobs}
    depth = next((n for n in range(1, 9) if len({parts[-n:] for parts in files.values()}) == len(files)), 1)
    several_values = len({job.selection.values for job in jobs}) > 1
    names = (files[job.label][-depth:] + (job.selection.values if several_values else ()) for job in jobs)
    return [target.absolute() / (".".join(map(_file_name, parts)) + suffix) for parts in names]


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text).strip("._")[:100] or "_"


@contextmanager
def rereadable(path: Path) -> Iterator[Path]:
    """A file is read more than once, so standard input or a pipe is first copied to a temporary one."""
    if path != STANDARD and not (path.is_fifo() or path.is_char_device()):
        yield path.absolute()
        return
    if path == STANDARD and sys.stdin.isatty():
        raise UsageError("name a file, or pipe one to standard input")
    with tempfile.TemporaryDirectory(prefix="streamsde-") as folder:
        copy = Path(folder, "input")
        with (
            nullcontext(sys.stdin.buffer) if path == STANDARD else path.open("rb") as source,
            copy.open("wb") as target,
        ):
            shutil.copyfileobj(source, target)
        yield copy
