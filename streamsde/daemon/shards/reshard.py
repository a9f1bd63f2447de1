"""Changing the number of shards: the streams' state, and what the broker holds for them."""

import os
import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from hashlib import blake2s
from pathlib import Path
from typing import Any

from streamsde.config.file import Config
from streamsde.daemon.event_loop import run_loop
from streamsde.daemon.shards import sessions
from streamsde.daemon.shards.placement import placed
from streamsde.daemon.subscriptions import subscriptions
from streamsde.errors import StreamsdeError
from streamsde.store import move
from streamsde.store.database import FILE, get_meta, locked
from streamsde.store.lock import is_locked
from streamsde.store.migration.folder import open_for_writing
from streamsde.store.shards import (
    COMMITTED,
    DRAFT,
    WHOLE,
    Shard,
    all_shards,
    check_complete,
    check_not_a_shards,
    flags_for,
    made_for,
    shards_in,
)

Databases = Mapping[Shard, sqlite3.Connection]


def reshard(config: Config, total: int, offline: bool) -> str:
    """Gives a line that says what was done. After a crash at any point, it is only to be called again."""
    os.umask(0o077)
    state, online = config.state.dir, not (offline or config.broker.embedded)
    check_not_a_shards(state)
    if not (shards_in(state) or (state / COMMITTED).exists()):
        raise StreamsdeError(f"nothing is stored in {state}, so there is nothing to move")
    if running := [folder for folder in (state, *shards_in(state).values()) if is_locked(folder)]:
        raise StreamsdeError(f"streamsde is running in {running[0]}; stop it first")
    with locked(state):
        done = "no stream has to move"
        if (state / DRAFT).exists():
            shutil.rmtree(state / DRAFT)
        if (state / COMMITTED).exists():
            _install(config, online)
            done = "finished the move that was cut short"
        if (found := made_for(state)) and found != total:
            check_complete(state, found)
            done = "moved {:,} of {:,} streams".format(*_build(config, total, online))
            _install(config, online)
    return f"{done}; now run {flags_for(total)}"


def _build(config: Config, total: int, online: bool) -> tuple[int, int]:
    state = config.state.dir
    with _opened(shards_in(state)) as old:
        (state / DRAFT).mkdir()
        try:
            before = _client_ids(config, old)
            after = {shard: _new_id(config, shard, before) for shard in all_shards(total)}
            if online:
                run_loop(sessions.hand_over(config, old, before, after))
            return move.build(state, old, {shard: _meta(config, old, shard, name) for shard, name in after.items()})
        finally:
            shutil.rmtree(state / DRAFT, ignore_errors=True)


def _install(config: Config, online: bool) -> None:
    if online:
        with _opened(move.outgoing(config.state.dir)) as old:
            for shard, name in _client_ids(config, old).items():
                sessions.retire(placed(config, shard), name)
    move.install(config.state.dir)


@contextmanager
def _opened(folders: Mapping[Shard, Path]) -> Iterator[Databases]:
    """The caller has locked the state folder itself."""
    with ExitStack() as stack:
        for shard in folders.keys() - {WHOLE}:
            stack.enter_context(locked(folders[shard]))
        used = {shard: folder for shard, folder in folders.items() if (folder / FILE).exists()}
        try:
            yield {shard: stack.enter_context(closing(open_for_writing(folder))) for shard, folder in used.items()}
        except sqlite3.Error as error:
            raise StreamsdeError(f"cannot move the streams ({error}); nothing is lost") from error


def _client_ids(config: Config, databases: Databases) -> dict[Shard, str]:
    """As stored, since a folder may have been brought here from its own machine."""
    names = {
        shard: placed(config, shard).broker.client_id or get_meta(db, "client", [""])[0]
        for shard, db in databases.items()
    }
    return {shard: name for shard, name in names.items() if name}


def _new_id(config: Config, shard: Shard, before: Mapping[Shard, str]) -> str:
    """The same at every attempt, so that those that fail do not each leave a session behind."""
    seed = ascii((tuple(shard), sorted(before.values()) or os.urandom(6)))
    return placed(config, shard).broker.client_id or f"streamsde-{blake2s(seed.encode(), digest_size=6).hexdigest()}"


def _meta(config: Config, old: Databases, shard: Shard, client_id: str) -> dict[str, Any]:
    """With the shard's part of the ledger of what Home Assistant has been told."""
    ledger = {topic: entry for db in old.values() for topic, entry in get_meta(db, "home_assistant", {}).items()}
    prefix = f"{config.publish.prefix}/"
    return {
        "home_assistant": {key: entry for key, entry in ledger.items() if shard.owns(entry[0].removeprefix(prefix))},
        "sources": {name: read for db in old.values() for name, read in get_meta(db, "sources", {}).items()},
        "subscriptions": sorted(each.pattern for each in subscriptions(config, shard)),
    } | ({} if config.broker.client_id else {"client": [client_id]})
