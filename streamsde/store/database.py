"""The state folder and its SQLite database: the lock, the format version and backups."""

import os
import secrets
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec import msgpack

from streamsde.errors import StreamsdeError
from streamsde.store.lock import LOCK_FILE, holding_lock
from streamsde.store.tables import TABLES

VERSION = 2
FILE = "streamsde.db"
PAGE_SIZE = 1024  # bytes; a commit writes up to four whole pages, however little it holds
_LOG_SIZE = 4 << 20  # bytes after which SQLite's log is copied into the database


class Damaged(StreamsdeError):
    """Stored bytes are not those that were written."""


def seal(data: bytes) -> bytes:
    """Add a checksum, since SQLite keeps none."""
    return data + zlib.crc32(data).to_bytes(4)


def unseal(sealed: object) -> bytes:
    if not isinstance(sealed, bytes) or zlib.crc32(data := sealed[:-4]).to_bytes(4) != sealed[-4:]:
        raise Damaged("a checksum does not match")
    return data


def is_damage(error: BaseException) -> bool:
    code = getattr(error, "sqlite_errorcode", 0)
    cut_short = code == sqlite3.SQLITE_IOERR_SHORT_READ  # unlike other errors of input, no fault of the disk
    garbled = isinstance(error, sqlite3.OperationalError) and "Could not decode" in str(error)
    corrupt = code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return isinstance(error, Damaged) or cut_short or garbled or corrupt


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, private to its user, and keep other daemons out of it."""
    _check_version(folder)
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if (folder / FILE).exists() or not any(folder.iterdir()):  # but not a folder that is in use for other things
            with suppress(PermissionError):  # it is another user's
                folder.chmod(0o700)
    except OSError as error:
        raise StreamsdeError(f"cannot use the state folder {folder}: {error.strerror}") from error
    with holding_lock(folder):
        yield


def connect_for_writing(folder: Path) -> sqlite3.Connection:
    """The database of a locked folder, in whichever format it has. `migration.folder.open_for_writing` is for use."""
    path = folder / FILE
    if not path.exists():
        path.touch(0o600)  # SQLite gives its other files the same mode
    if not path.stat().st_size and any(log.stat().st_size for log in folder.glob(f"{FILE}-wal")):
        raise Damaged("the database is empty, and its log is not")  # SQLite would delete the log
    db = sqlite3.connect(path, isolation_level=None, timeout=1.0)
    try:
        db.execute(f"PRAGMA page_size = {PAGE_SIZE}")  # if it is new
        db.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = OFF")
        with transaction(db):  # before WAL mode, so that a new database's version stands in the main file
            for table in TABLES:
                table.create(db)
            if not db.execute("PRAGMA user_version").fetchone()[0]:
                db.execute(f"PRAGMA user_version = {VERSION}")
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 8388608")
        (page_size,) = db.execute("PRAGMA page_size").fetchone()
        db.execute(f"PRAGMA wal_autocheckpoint = {_LOG_SIZE // page_size}")
    except BaseException:
        db.close()
        raise
    return db


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    """One within another is part of it."""
    if db.in_transaction:
        yield
        return
    try:
        db.execute("BEGIN IMMEDIATE")
        yield
        db.execute("COMMIT")
    except BaseException:
        db.rollback()
        raise


@contextmanager
def open_for_reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """Works beside a running daemon."""
    if not (folder / FILE).exists():
        raise StreamsdeError(f"nothing is stored in {folder}; has the daemon run with this state folder?")
    _check_version(folder)
    try:
        with closing(connect_read_only(folder)) as db:
            yield db
    except sqlite3.Error as error:
        raise StreamsdeError(f"cannot use {folder / FILE}: {error}") from error


def connect_read_only(folder: Path, options: str = "") -> sqlite3.Connection:
    return sqlite3.connect(f"{(folder / FILE).absolute().as_uri()}?mode=ro{options}", isolation_level=None, uri=True)


def _check_version(folder: Path) -> None:
    try:
        with closing(connect_read_only(folder, "&immutable=1")) as db:  # which touches no file
            version = db.execute("PRAGMA user_version").fetchone()[0]
    except (sqlite3.Error, UnicodeDecodeError):
        return  # absent or damaged, which opening it will show
    if version > VERSION:
        raise StreamsdeError(
            f"the state in {folder} has format {version}, from a newer streamsde (this one reads up to {VERSION}); "
            "upgrade, or use another state folder. Nothing was changed"
        )


def set_aside(folder: Path) -> Path:
    """Move a damaged database into a folder of its own."""
    aside = folder / f"damaged-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    aside.mkdir(0o700)
    for path in sorted(folder.glob(f"{FILE}*"), reverse=True):  # a log left without its database would be misread
        path.rename(aside / path.name)
    return aside


def sync_folder(folder: Path) -> None:
    if os.name == "nt":  # which cannot open a folder, and journals its changes of names
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def check_backup_target(target: Path) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise StreamsdeError(f"{target} exists already; name a new or empty folder")


def back_up(folder: Path, target: Path) -> None:
    """Make `target` a state folder that holds this one's database as it is at one moment."""
    check_backup_target(target)
    with ExitStack() as stack:
        db = stack.enter_context(open_for_reading(folder))
        stack.callback((target / LOCK_FILE).unlink, missing_ok=True)  # once it is closed
        stack.enter_context(locked(target))
        draft = target / f"{FILE}.part"
        draft.touch(0o600)
        try:
            with closing(sqlite3.connect(draft)) as copy:
                db.backup(copy)
            draft.rename(target / FILE)
        finally:
            draft.unlink(missing_ok=True)


def get_meta(db: sqlite3.Connection, key: str, default: Any = None) -> Any:
    row = db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
    return msgpack.decode(unseal(row[0])) if row else default


def set_meta(db: sqlite3.Connection, key: str, value: Any) -> None:
    db.execute("REPLACE INTO meta VALUES (?, ?)", (key, seal(msgpack.encode(value))))


def client_id(db: sqlite3.Connection, folder: Path) -> str:
    """A random id that stays with the folder. A copy, which has both another path and another inode, gets its own.

    An id that was stored with no home, as a new shard's is, settles wherever it is first used.
    """
    here = [os.fsencode(folder.resolve()), folder.stat().st_ino]
    name, *home = get_meta(db, "client", ["", None, None])
    if home != here:
        if home and home[0] != here[0] and home[1] != here[1]:
            name = f"streamsde-{secrets.token_hex(6)}"
        set_meta(db, "client", [name, *here])
    return str(name)
