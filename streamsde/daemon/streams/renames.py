"""A stream that the config names anew, and that reads what a stream now gone did, carries on from that one."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import json

from streamsde.config.file import Config
from streamsde.config.streams import StreamConfig
from streamsde.daemon.logs import log
from streamsde.daemon.streams.origins import Discovered, Matched, decode_origin, signal_key
from streamsde.daemon.streams.templates import is_template
from streamsde.errors import StreamsdeError
from streamsde.ingest.discovery import stream_name
from streamsde.store.database import get_meta, open_for_reading, set_meta
from streamsde.store.journal import Journal
from streamsde.store.shards import WHOLE, Shard, shards_in
from streamsde.store.stream_edits import copy_stream, rename_streams

_KEY = "sources"  # of every stream that a config has named, as text by name


class Rename(NamedTuple):
    old: str
    new: str
    origin: bytes = b""


def carry_over_renamed(journal: Journal, config: Config, shard: Shard) -> None:
    """For when no entry is pending."""
    before = get_meta(journal.db, _KEY, {})
    sources = {name: _sources(stream) for name, stream in config.streams.items()}
    added = {read: name for name, read in reversed(sources.items()) if name not in before and name not in journal.logs}
    if added:
        gone = {name: read for name, read in before.items() if name not in sources}
        if renames := list(_renames(journal, journal, config, shard, gone, added)):
            rename_streams(journal, renames)
        for folder in _other_shards(config.state.dir, shard):
            try:
                with open_for_reading(folder) as db:
                    db.execute("BEGIN")
                    for rename in _renames(other := Journal(db), journal, config, shard, gone, added):
                        copy_stream(journal, other, *rename)
            except StreamsdeError as error:
                log.warning("cannot look for renamed streams in another shard: %s", error)
    if before | sources != before:
        set_meta(journal.db, _KEY, before | sources)


def _renames(
    stored: Journal, ours: Journal, config: Config, shard: Shard, gone: dict[str, str], added: dict[str, str]
) -> Iterator[Rename]:
    """Of several that read the same, the one heard last is taken."""
    taken = set(ours.logs)
    for old in sorted(stored.logs.values(), key=lambda old: -old.context.arrival):
        origin = decode_origin(old.origin)
        if old.name in config.streams and not is_template(config.streams[old.name]):
            continue
        if isinstance(origin, Matched):
            template = added.get(gone.get(origin.template, ""), "")
            new = template and stream_name(template, *origin.captured)
            rename = Rename(old.name, new, json.encode(Matched(template, origin.captured)))
        else:
            read = _discovered_sources(origin.source) if isinstance(origin, Discovered) else gone.get(old.name, "")
            rename = Rename(old.name, added.get(read, ""))
        if rename.new and rename.new not in taken and shard.owns(rename.new):
            taken.add(rename.new)
            log.info("%s: carries on from %s, which had the same source", rename.new, rename.old)
            yield rename


def _sources(stream: StreamConfig) -> str:
    return json.encode(sorted([output, *signal_key(sensor)] for output, sensor in stream.sensors().items())).decode()


def _discovered_sources(source: dict[str, Any]) -> str:
    return json.encode([["", *map(source.get, ("topic", "each", "where", "value"))]]).decode()


def _other_shards(folder: Path, shard: Shard) -> list[Path]:
    """A new name may belong to another shard than the old. Those on this machine can be read."""
    return [] if shard == WHOLE else [path for other, path in shards_in(folder.parent).items() if other != shard]
