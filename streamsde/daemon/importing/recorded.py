"""The series in some files. They are read once into a temporary file, and wait there while the import is planned."""

import math
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import numpy as np

from streamsde.arrays import Vector
from streamsde.errors import StreamsdeError, UsageError
from streamsde.ingest.files.many import AllSeries, Piece
from streamsde.ingest.files.selection import Selection

Progress = Callable[[str, float], None]  # what is being done, and how far it has come, from 0 to 1

_FIRST_DATE = 3e8  # the year 1979; smaller times count from a logger's start
_DATA_SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".dat", ".log", ".lvm", ".mon", ".jsonl", ".ndjson", ".parquet", ".gz"),
    *(".xlsx", ".xlsm", ".xls", ".ods"),
)


@dataclass(eq=False)
class RecordedSeries:
    file: Path  # from the folder that was named, or else only its name
    labels: dict[str, str]
    column: str
    name: str
    spool: IO[bytes]
    unit: str | None = None
    alone: bool = False  # in its file
    count: int = 0  # of numbers
    first: float = math.inf
    last: float = -math.inf
    pieces: list[tuple[int, int]] = field(default_factory=list)  # each one's offset in the spool, and its bytes

    @property
    def key(self) -> tuple[object, ...]:
        return self.file, self.column, *self.labels.values()

    @property
    def title(self) -> str:
        """What a user knows it by."""
        if self.labels:
            return " ".join(dict.fromkeys([self.name, *filter(None, self.labels.values())]))
        return self.file.as_posix() if self.alone else f"{self.file.as_posix()}:{self.column}"

    @property
    def is_dated(self) -> bool:
        return self.last >= _FIRST_DATE

    def add(self, piece: Piece) -> None:
        self.unit = self.unit or piece.unit
        self.count += int(np.isfinite(piece.values).sum())
        self.first, self.last = min(self.first, float(piece.time.min())), max(self.last, float(piece.time.max()))
        self.pieces.append(
            (self.spool.seek(0, os.SEEK_END), self.spool.write(np.column_stack([piece.time, piece.values]).tobytes()))
        )

    def load(self) -> tuple[Vector, Vector]:
        """Its times, in order, and its values. A dated series leaves out the rows of a clock that was not set."""
        parts = []
        for offset, size in self.pieces:
            self.spool.seek(offset)
            parts.append(np.frombuffer(self.spool.read(size)).reshape(-1, 2))
        times, values = np.concatenate(parts).T
        order = np.argsort(times, kind="stable")
        order = order[times[order] >= _FIRST_DATE] if self.is_dated else order
        return times[order], values[order]


class Recorded:
    """`remarks` tell how the files were read, and `failures` of the files in a folder that could not be."""

    def __init__(self, paths: Iterable[Path], selection: Selection, progress: Progress = lambda *_: None) -> None:
        self.series: list[RecordedSeries] = []
        self.remarks: list[str] = []
        self.failures: list[str] = []
        self.spellings: dict[str, None] = {}  # of their times
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as this object)
        weakref.finalize(self, self._spool.close)
        files = [(path, file) for path in paths for file in files_in(path)]
        for done, (path, file) in enumerate(files):
            shown = Path(file.name) if file == path else file.relative_to(path)
            try:
                for share in self._read(AllSeries(file, selection), shown):
                    progress(f"reading {shown}", (done + share) / len(files))
            except StreamsdeError as error:
                if file == path:
                    raise
                self.failures.append(str(error))

    def _read(self, source: AllSeries, shown: Path) -> Iterator[float]:
        found: dict[tuple[str, ...], RecordedSeries] = {}
        for piece in source:
            if (key := (piece.column, *piece.labels.values())) not in found:
                found[key] = RecordedSeries(shown, piece.labels, piece.column, piece.name, self._spool)
            found[key].add(piece)
            yield source.share_read
        numeric = [series for series in found.values() if series.count]
        if not numeric:
            raise StreamsdeError("; ".join([f"{source.label}: it has no usable reading", *source.notes.lines()]))
        numeric[0].alone = len(numeric) == 1
        self.series += numeric
        self.remarks += [f"{source.label}: {line}" for line in source.notes.lines()]
        self.spellings[source.spelling] = None


def files_in(path: Path) -> list[Path]:
    """The file itself, or a folder's data files at any depth, without hidden ones and a spreadsheet's locks."""
    if not path.is_dir():
        return [path]
    files = (file for file in sorted(path.rglob("*")) if file.suffix.lower() in _DATA_SUFFIXES and file.is_file())
    found = [file for file in files if not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)]
    if not found:
        raise UsageError(f"the folder {path} has no file whose name ends in {', '.join(_DATA_SUFFIXES)}")
    return found
