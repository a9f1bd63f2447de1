"""Imports that their streams have yet to learn: a span while it is being stored, and then also the past to learn."""

import sqlite3

from streamsde.store.database import seal, transaction
from streamsde.store.history.compression import compress
from streamsde.store.history.rows import Rows, length
from streamsde.store.tables import HISTORY_BLOCKS, HISTORY_IMPORTS, HISTORY_STREAMS

_KEY = "stream = ? AND output = ?"


def note_import(db: sqlite3.Connection, stream: str, output: str, first: float, last: float) -> None:
    """In the transaction that stores these readings, so that an import which is cut short can be finished."""
    query = """
        INSERT INTO history_imports VALUES (?1, ?2, ?3, ?4, NULL) ON CONFLICT (stream, output)
        DO UPDATE SET first = min(first, ?3), last = max(last, ?4), data = NULL"""
    db.execute(query, (stream, output, first, last))


def unlearned_span(db: sqlite3.Connection, stream: str, output: str) -> tuple[float, float] | None:
    query = f"SELECT first, last FROM history_imports WHERE {_KEY} AND data IS NULL"
    span: tuple[float, float] | None = db.execute(query, (stream, output)).fetchone()
    return span


def finish_import(db: sqlite3.Connection, stream: str, output: str, span: tuple[float, float], past: Rows) -> None:
    if length(past):
        db.execute("REPLACE INTO history_imports VALUES (?, ?, ?, ?, ?)", (stream, output, *span, seal(compress(past))))
    else:
        db.execute(f"DELETE FROM history_imports WHERE {_KEY}", (stream, output))


def waiting_streams(db: sqlite3.Connection) -> list[str]:
    return [name for (name,) in db.execute("SELECT DISTINCT stream FROM history_imports WHERE length(data)")]


def waiting_pasts(db: sqlite3.Connection, stream: str) -> dict[str, bytes]:
    """By output, as sealed and compressed rows."""
    return dict(db.execute("SELECT output, data FROM history_imports WHERE stream = ? AND length(data)", (stream,)))


def remove_past(db: sqlite3.Connection, stream: str, output: str, data: bytes) -> None:
    """Unless a later import has taken its place."""
    db.execute(f"DELETE FROM history_imports WHERE {_KEY} AND data = ?", (stream, output, data))


def rename_import(db: sqlite3.Connection, guessed: str, stream: str) -> None:
    """Give a stream what was imported for it under a guess at its name."""
    with transaction(db):
        for table in (HISTORY_STREAMS, HISTORY_BLOCKS, HISTORY_IMPORTS):
            db.execute(f"UPDATE {table.name} SET stream = ? WHERE stream = ?", (stream, guessed))
