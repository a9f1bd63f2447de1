"""The `.model` file: a stream's settings and all that it has learned.

It is a first line that names the format and its version, a SHA-256 digest of the rest, and one msgpack document.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from streamsde.engine.options import Options
from streamsde.engine.stream import Stream
from streamsde.errors import StreamsdeError, UsageError
from streamsde.estimators.contract import Model
from streamsde.estimators.registry import model_from_table, model_to_table
from streamsde.settings import from_table, to_table
from streamsde.store.codec import pack, unpack
from streamsde.store.drafts import replacing
from streamsde.store.migration.streams import migrate_model_file

VERSION = 2


def save_model(path: Path, stream: Stream, report: Any = None) -> None:
    """Replace the file in one step, so that a crash leaves the old one whole. `report` is plain data from a fit."""
    options = {output: to_table(each) for output, each in stream.options.items()}
    settings = {"name": stream.name, "requested": stream.requested, "options": options}
    body = pack(settings | {"stream": stream.dump(), "fit": report})
    with replacing(path) as file:
        file.write(b"streamsde model %d\n" % VERSION + hashlib.sha256(body).digest() + body)
        file.flush()
        os.fsync(file.fileno())


def load_model(path: Path) -> Stream:
    """The stream as it was saved."""
    try:
        with path.open("rb") as file:
            heading = re.fullmatch(rb"streamsde model (\d+)\n", file.readline(40))
            if not heading:
                raise StreamsdeError(f"{path} is not a .model file; `streamsde fit` writes one")
            if int(heading[1]) > VERSION:
                raise StreamsdeError(f"{path} has format {int(heading[1])}, from a newer streamsde; upgrade to read it")
            digest, body = file.read(32), file.read()
    except OSError as error:
        raise StreamsdeError(f"cannot read {path}: {error.strerror}") from error
    if hashlib.sha256(body).digest() != digest:
        raise StreamsdeError(f"{path} is damaged or cut short")
    try:
        saved = unpack(body)
        if int(heading[1]) == 1:
            saved = migrate_model_file(saved)
        options, made = from_table(saved["options"], dict[str, Options]), saved["stream"]["identity"]
        stream = Stream(saved["name"], model_from_table(made["model"]), options, made["inputs"], made["seed"])
        stream.requested = saved["requested"]
        stream.load(saved["stream"])
        stream.finish_rebuilds()
    except (KeyError, TypeError, ValueError) as error:
        raise StreamsdeError(f"{path} cannot be used: {error}") from error
    return stream


def start_from(
    path: Path, name: str, model: Model | None, options: Mapping[str, Options], inputs: Sequence[str]
) -> Stream:
    """A new run with a file's dynamics, if the file matches the inputs, the outputs and any model given."""
    saved = load_model(path)
    for what, found, wanted in (("inputs", saved.inputs, inputs), ("outputs", saved.outputs, filter(None, options))):
        if found != (names := tuple(wanted)):
            raise UsageError(
                f"{path} was made with the {what} [{', '.join(found)}], and this stream has [{', '.join(names)}]; "
                "give the same names in the same order, or fit again"
            )
    if model is not None and model not in (saved.model, type(saved.model)()):
        made = model_from_table(saved.requested)  # which gives it the defaults of any newer settings
        tables = (unpack(pack(model_to_table(each))) for each in (made, model))
        if difference := next(_differences("model", *tables), None):
            raise UsageError(f"{path} was made with {difference}; fit again, or leave the model's settings to the file")
    stream = Stream(name, saved.model, options, inputs, saved.seed)
    stream.requested = saved.requested
    stream.load(saved.dump())
    stream.restart()
    return stream


def _differences(key: str, made: Any, asked: Any) -> Iterator[str]:
    """The innermost settings in which two tables differ."""
    if isinstance(made, dict) and isinstance(asked, dict):
        if made.get("kind") == asked.get("kind") and made.keys() != asked.keys():
            yield f"{key} named [{', '.join(made)}], and this stream has [{', '.join(asked)}]"
        for name in made:
            yield from _differences(f"{key}.{name}", made[name], asked.get(name))
    elif isinstance(made, list) and isinstance(asked, list) and any(isinstance(each, dict) for each in made + asked):
        if len(made) != len(asked):
            yield f"{len(made)} of {key}, and this stream has {len(asked)}"
        for place, pair in enumerate(zip(made, asked, strict=False)):
            yield from _differences(f"{key}[{place}]", *pair)
    elif made != asked:
        yield f"{key} = {made!r}, and this stream has {asked!r}"
