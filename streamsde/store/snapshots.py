"""A stream's two latest snapshots. Each holds what it had learned at a position of its journal.

A snapshot has two parts. The first, with a checksum of its own, is the named facts and the past. The second is all that
stands under the key "working", most of the bytes, which can be rebuilt from the first.
"""

import sqlite3
from typing import Any

from streamsde.store.codec import pack, unpack
from streamsde.store.database import Damaged, seal, unseal
from streamsde.store.deflating import deflate, inflate

_LENGTH = 4  # bytes that give the length of the first part


def pack_snapshot(snapshot: dict[str, Any]) -> bytes:
    lasting, working = _split(snapshot)
    first = seal(deflate(pack(lasting)))
    return len(first).to_bytes(_LENGTH) + first + deflate(pack(working))


def save_snapshot(db: sqlite3.Connection, stream: str, position: int, packed: bytes, keep: int | None) -> int:
    """Replace all of a stream's snapshots but the row to keep, or but the last. Gives the new row."""
    rows = [row for row, _ in list_snapshots(db, stream)]
    for row in rows:
        if row != (keep or rows[0]):
            db.execute("DELETE FROM snapshots WHERE id = ?", (row,))
    return db.execute("INSERT INTO snapshots VALUES (NULL, ?, ?, ?)", (stream, position, seal(packed))).lastrowid or 0


def list_snapshots(db: sqlite3.Connection, stream: str) -> list[tuple[int, int]]:
    """Each one's row and position, the last written first."""
    listed = db.execute("SELECT id, position FROM snapshots WHERE stream = ?", (stream,)).fetchall()
    for row, position in listed:
        if db.execute("SELECT stream, position FROM snapshots WHERE id = ?", (row,)).fetchone() != (stream, position):
            raise Damaged("a snapshot differs from its place in the index")
    return sorted(listed, reverse=True)


def load_snapshot(db: sqlite3.Connection, row: int) -> Any:
    first, second = _parts(unseal(_data(db, row)))
    return _joined(unpack(inflate(unseal(first))), unpack(inflate(second)))


def salvage_snapshot(db: sqlite3.Connection, row: int) -> Any:
    """A snapshot without its working state, which may be damaged."""
    return unpack(inflate(unseal(_parts(_data(db, row))[0])))


def _data(db: sqlite3.Connection, row: int) -> bytes:
    return bytes(db.execute("SELECT data FROM snapshots WHERE id = ?", (row,)).fetchone()[0])


def _parts(data: bytes) -> tuple[bytes, bytes]:
    end = _LENGTH + int.from_bytes(data[:_LENGTH])
    return data[_LENGTH:end], data[end:]


def _split(state: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    lasting, working = {}, {}
    for key, value in state.items():
        if key == "working" and isinstance(value, dict) and "learner" not in value:  # a sensor may bear that name too
            working[key] = value
        elif isinstance(value, dict):
            lasting[key], working[key] = _split(value)
        else:
            lasting[key] = value
    return lasting, working


def _joined(lasting: dict[str, Any], working: dict[str, Any]) -> dict[str, Any]:
    return lasting | {key: _joined(lasting[key], part) if key in lasting else part for key, part in working.items()}
