"""The journal: every stream's entries, on disk before their messages are acknowledged.

A commit appends one row to the tail, whatever the number of streams and readings in it. Later, a stream's entries are
settled: copied into a chunk of its own, beside its context. Tail rows that every stream has settled are then deleted.
"""

import sqlite3
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext

from msgspec import Struct, msgpack

from streamsde.store.context import Context
from streamsde.store.database import Damaged, get_meta, seal, set_meta, transaction, unseal
from streamsde.store.deflating import deflate, inflate
from streamsde.store.entries import Entry, weight
from streamsde.store.high_water import HighWater
from streamsde.store.tables import UNCLAIMED_INPUTS, UNCLAIMED_READINGS
from streamsde.store.unclaimed import Unclaimed

LOST_ORIGIN = b'{"type":"lost"}'  # of a stream whose row was damaged

_RECEIPTS_KEPT = 20_000  # more than a broker has in flight, and less than the 65,535 ids that it cycles through
_UNCLAIMED_PER_TOPIC = 1024  # messages; a topic waits for so long only at the limit of streams


class Published(Struct, array_like=True, gc=False):
    """The broker has every prediction up to `position`, where each output's `seq` stood as given."""

    position: int = 0
    seqs: dict[str, int] = {}


class Commit(Struct, array_like=True):
    """A row of the tail."""

    entries: list[tuple[str, int, Entry]] = []  # stream, position, entry
    receipts: list[tuple[int, int]] = []  # packet id, checksum of topic and payload
    published: dict[str, Published] = {}
    origins: dict[str, bytes] = {}


class _StreamRow(Struct, array_like=True):
    origin: bytes
    published: Published
    context: bytes
    settled: int | None = None  # as in the column, which no checksum covers


_encode = msgpack.Encoder().encode
_decode_commit = msgpack.Decoder(Commit).decode
_decode_chunk = msgpack.Decoder(list[Entry]).decode


def decode_commit(data: object) -> Commit:
    return _decode_commit(inflate(unseal(data)))


def decode_stream_row(settled: int, data: object) -> _StreamRow:
    row = msgpack.decode(unseal(data), type=_StreamRow)
    if row.settled not in (None, settled):
        raise Damaged("a stream's position has changed")
    return row


def count_commits(db: sqlite3.Connection) -> int:
    """Since the folder was made. It is the number of the tail's last row."""
    return int(max(get_meta(db, "commits", 0), db.execute("SELECT ifnull(max(id), 0) FROM tail").fetchone()[0]))


def read_tail(db: sqlite3.Connection, after: int = 0) -> Iterator[tuple[int, Commit]]:
    for row, data in db.execute("SELECT id, data FROM tail WHERE id > ? ORDER BY id", (after,)):
        yield row, decode_commit(data)


def stored_origins(db: sqlite3.Connection) -> dict[str, bytes]:
    """Of the streams that a config does not name."""
    db.execute("BEGIN")
    rows = db.execute("SELECT stream, data FROM streams")
    origins = {name: msgpack.decode(unseal(data), type=_StreamRow).origin for name, data in rows}
    for _, commit in read_tail(db):
        origins |= commit.origins
    db.execute("COMMIT")
    return {name: origin for name, origin in origins.items() if origin}


def read_chunk(db: sqlite3.Connection, stream: str, after: int) -> tuple[int, list[Entry] | None] | None:
    """The first chunk with entries past a position: where it ends, and those entries, or None if they are damaged."""
    query = """
        SELECT listed.position, stored.stream, stored.position, stored.data FROM chunks AS listed
        LEFT JOIN chunks AS stored ON stored.id = listed.id
        WHERE listed.stream = ? AND listed.position > ? ORDER BY listed.position LIMIT 1"""
    if not (row := db.execute(query, (stream, after)).fetchone()):
        return None
    end, *key, data = row
    if key != [stream, end]:
        raise Damaged("a part of the journal differs from its place in the index")
    try:
        return end, _decode_chunk(inflate(unseal(data)))[after - end :]
    except Damaged:
        return end, None


class StreamLog:
    """One stream's part of the journal."""

    def __init__(self, name: str, journal: "Journal") -> None:
        self.name, self._journal = name, journal
        self.origin = b""  # how a stream that the config does not name came to be
        self.context = Context()
        self.published = Published()
        self.settled = self.committed = self.appended = 0  # positions
        self.recent: list[Entry] = []  # committed, and not settled
        self.weight = 0  # of those

    def append(self, entry: Entry) -> None:
        """Add an entry to the next commit."""
        self.context.apply(entry)
        self.appended += 1
        self._journal.pending.entries.append((self.name, self.appended, entry))

    def confirm(self, published: Published) -> None:
        if published.position >= self.published.position and self._journal.logs.get(self.name) is self:
            self.published = self._journal.pending.published[self.name] = published

    def skip_lost_seqs(self, outputs: Iterable[str]) -> None:
        """After damage, go on past any `seq` that consumers may have seen."""
        floors, seqs = self._journal.seq_floors, self.published.seqs
        floor = max(floors.get("", 0), floors.get(self.name, 0))
        if behind := [output for output in outputs if seqs.get(output, 0) < floor]:
            self.confirm(Published(self.published.position, seqs | dict.fromkeys(behind, floor)))

    def entries_after(self, position: int) -> Iterator[Entry]:
        """All that the journal still has, committed or not."""
        while position < self.committed:
            position, entries = self.after(position)
            yield from entries
        yield from [
            entry for name, place, entry in self._journal.pending.entries if name == self.name and place > position
        ]

    def after(self, position: int) -> tuple[int, list[Entry]]:
        """Some of the committed entries past a position, and where they end. They skip what is gone or damaged."""
        if position >= self.settled:
            return self.committed, self.recent[position - self.settled :]
        end, entries = read_chunk(self._journal.db, self.name, position) or (self.settled, None)
        return end, entries or []


class Mark(Struct, gc=False):
    """A place in the tail."""

    row: int
    weight: int  # of all entries before it
    uptime: float


class Journal:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.logs: dict[str, StreamLog] = {}
        self.pending = Commit()
        self.unsettled: dict[str, Mark] = {}  # where each stream's part of the tail begins, oldest first
        self.heavy: deque[StreamLog] = deque()  # streams with enough for a chunk
        self.chunk_weight = 4096
        self.size: int = get_meta(db, "size", 0)  # bytes in chunks
        self._receipts: dict[int, int] = get_meta(db, "receipts", {})
        self._epoch: float = time.monotonic() - get_meta(db, "uptime", 0.0)
        self.unclaimed_readings = Unclaimed(db, UNCLAIMED_READINGS, _UNCLAIMED_PER_TOPIC)
        self.unclaimed_inputs = Unclaimed(db, UNCLAIMED_INPUTS, 1)
        self.seq_floors: dict[str, int] = get_meta(db, "seq_floors", {})  # by stream, or "" for all; set by a salvage
        self.high_water: HighWater | None = None
        self.highest_seq = self.weight = 0
        self._row = count_commits(db)
        for name, settled, data in db.execute("SELECT stream, settled, data FROM streams"):
            log, row = self.log(name), decode_stream_row(settled, data)
            log.settled = log.committed = log.appended = settled
            log.origin, log.published = row.origin, row.published
            log.context.load(row.context)
            self.highest_seq = max(self.highest_seq, *row.published.seqs.values(), 0)
        previous = None
        for self._row, commit in read_tail(db):
            if previous not in (None, self._row - 1) or self.gaps_before(commit):
                raise Damaged("a commit is missing")
            self.recover(commit)
            previous = self._row

    @property
    def uptime(self) -> float:
        """Seconds for which a daemon has run in this folder. No step of the system clock moves it."""
        return time.monotonic() - self._epoch

    def log(self, name: str, origin: bytes = b"") -> StreamLog:
        log = self.logs.get(name) or self.logs.setdefault(name, StreamLog(name, self))
        if origin and origin != log.origin:
            log.origin = self.pending.origins[name] = origin
        return log

    def is_redelivery(self, packet: int, checksum: int, flagged: bool) -> bool:
        """Whether a message is in the journal already. The broker's flag says only that it was sent before."""
        if flagged and self._receipts.get(packet) == checksum:
            return True
        self._note_receipt(packet, checksum)
        self.pending.receipts.append((packet, checksum))
        return False

    def forget_receipts(self) -> None:
        """The broker has begun a new session, and its packet ids with it."""
        if self._receipts:
            self.is_redelivery(0, 0, False)

    def _note_receipt(self, packet: int, checksum: int) -> None:
        if packet:
            self._receipts[packet] = checksum
            self._receipts.pop((packet - 1 - _RECEIPTS_KEPT) % 65_535 + 1, None)
        else:
            self._receipts.clear()

    @property
    def must_commit(self) -> bool:
        """Whether what is pending cannot wait. Receipts of messages that changed nothing can, up to a point."""
        pending = self.pending
        return bool(pending.entries or pending.origins or self._changed_unclaimed()) or len(pending.receipts) > 1000

    def _changed_unclaimed(self) -> list[Unclaimed]:
        return [each for each in (self.unclaimed_readings, self.unclaimed_inputs) if each.changed]

    def commit(self) -> list[StreamLog]:
        """Store what is pending, and give the streams that have grown. If it raises, all is still pending."""
        commit, changed = self.pending, self._changed_unclaimed()
        with transaction(self.db) if changed else nullcontext():
            self.db.execute("INSERT INTO tail VALUES (?, ?)", (self._row + 1, seal(deflate(_encode(commit)))))
            for unclaimed in changed:
                unclaimed.write()
        for unclaimed in changed:
            unclaimed.written()
        self._row += 1
        self.pending = Commit()
        grown = self._absorb(commit)
        if self.high_water and not self.db.in_transaction:
            self.high_water.note(self._row, self.highest_seq)
        return grown

    def _absorb(self, commit: Commit) -> list[StreamLog]:
        mark, grown = Mark(self._row, self.weight, self.uptime), {}
        for name, position, entry in commit.entries:
            log = grown[name] = self.logs[name]
            log.committed = position
            log.recent.append(entry)
            added = weight(entry)
            self.weight += added
            log.weight += added
            if log.weight >= self.chunk_weight > log.weight - added:
                self.heavy.append(log)
        for name in (*grown, *commit.published, *commit.origins):
            self.unsettled.setdefault(name, mark)
        for published in commit.published.values():
            self.highest_seq = max(self.highest_seq, *published.seqs.values(), 0)
        return list(grown.values())

    def gaps_before(self, commit: Commit) -> dict[str, int]:
        """The streams whose entries do not follow on, each with the position after which they begin."""
        firsts = {name: position - 1 for name, position, _ in reversed(commit.entries)}
        return {name: position for name, position in firsts.items() if position > self.log(name).committed}

    def recover(self, commit: Commit) -> None:
        commit.entries = [item for item in commit.entries if item[1] > self.log(item[0]).committed]
        for name, position, entry in commit.entries:
            self.logs[name].context.apply(entry)
            self.logs[name].appended = position
        for name, published in commit.published.items():
            if published.position >= self.log(name).published.position:
                self.logs[name].published = published
        for name, origin in commit.origins.items():
            self.log(name).origin = origin
        for receipt in commit.receipts:
            self._note_receipt(*receipt)
        self._absorb(commit)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """For all other writing, which may begin only when no entry is pending."""
        assert not self.pending.entries
        if self.pending != Commit():
            self.commit()
        size = self.size
        try:
            with transaction(self.db):
                yield
                set_meta(self.db, "size", self.size)
                set_meta(self.db, "uptime", self.uptime)
        except BaseException:
            self.size = size
            raise

    def settle(self, logs: list[StreamLog]) -> None:
        with self.transaction():
            for log in logs:
                for start in range(0, len(log.recent), step := self._entries_per_chunk(log)):
                    entries = log.recent[start : start + step]
                    chunk = (log.name, log.settled + start + len(entries), self.uptime, seal(deflate(_encode(entries))))
                    self.db.execute("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?)", chunk)
                    self.size += chunk_size(log.name, len(chunk[3]))
                self.write_row(log.name, log.origin, log)
        for log in logs:
            log.settled, log.recent, log.weight = log.committed, [], 0
            self.unsettled.pop(log.name, None)

    def write_row(self, name: str, origin: bytes, log: StreamLog) -> None:
        row = seal(_encode(_StreamRow(origin, log.published, log.context.dump(), log.committed)))
        self.db.execute("REPLACE INTO streams VALUES (?, ?, ?)", (name, log.committed, row))

    def _entries_per_chunk(self, log: StreamLog) -> int:
        return max(1, 2 * self.chunk_weight * len(log.recent) // max(log.weight, 1))

    def oldest(self) -> Mark:
        """The start of the part of the tail that is still needed."""
        return next(iter(self.unsettled.values()), None) or Mark(self._row + 1, self.weight, self.uptime)

    def trim(self) -> None:
        with self.transaction():
            self.db.execute("DELETE FROM tail WHERE id < ?", (self.oldest().row,))
            set_meta(self.db, "receipts", self._receipts)
            set_meta(self.db, "commits", self._row)

    def settle_all(self) -> None:
        """Leave each stream's rows complete in themselves."""
        self.commit()
        self.settle([self.logs[name] for name in self.unsettled])
        self.trim()


def chunk_size(stream: str, length: int) -> int:
    """The bytes that a chunk takes, with its row's header and its place in the index."""
    return length + 2 * len(stream) + 40
