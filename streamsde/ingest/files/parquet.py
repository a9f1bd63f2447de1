"""Parquet files. arro3 is imported only in the process that reads one."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from streamsde.errors import StreamsdeError
from streamsde.ingest.files.isolated import isolated
from streamsde.ingest.files.notes import Notes
from streamsde.ingest.files.table import Cells, Row, Table

_BATCH_CELLS = 50_000
_DAMAGED = "it is a damaged or unfinished Parquet file"


class Parquet(Table):
    def __init__(self, path: Path) -> None:
        self._path, self._share_read = str(path), 0.0
        ((self.names, self.units),) = isolated(_read_schema, self._path, damaged=_DAMAGED)
        if not self.names or len(set(self.names)) < len(self.names):
            raise StreamsdeError("its columns need names of their own")

    def rows(self, columns: Sequence[int], notes: Notes) -> Iterator[Row]:
        size = _BATCH_CELLS // len(self.names)
        return chain.from_iterable(zip(*chunk, strict=True) for chunk in self.chunks(columns, notes, max(100, size)))

    def chunks(self, columns: Sequence[int], notes: Notes, size: int) -> Iterator[Cells]:
        first = 1
        for count, share_read, cells in isolated(_read_batches, self._path, list(columns), size, damaged=_DAMAGED):
            self._share_read = share_read
            yield [*cells, range(first, first := first + count)]

    def share_read(self) -> float:
        return self._share_read


def _read_schema(path: str) -> Iterator[tuple[list[str], list[str]]]:
    """The names, and the units of durations."""
    from arro3.core import DataType
    from arro3.io import read_parquet

    schema = read_parquet(path).schema
    yield schema.names, [field.type.time_unit if DataType.is_duration(field.type) else "" for field in schema]


def _read_batches(path: str, columns: list[int], size: int) -> Iterator[tuple[int, float, list[list[str]]]]:
    """Of each batch: its number of rows, the share of the file read so far, and the cells of the columns."""
    from arro3.io import read_parquet

    with Path(path).open("rb") as file:
        for batch in read_parquet(file, batch_size=size):
            yield batch.num_rows, file.tell() / Path(path).stat().st_size, [_texts(batch.column(n)) for n in columns]


def _texts(column: Any) -> list[str]:
    """Null is an empty cell."""
    from arro3.core import DataType

    kind = column.type
    if DataType.is_nested(kind) or DataType.is_fixed_size_binary(kind):
        return [""] * len(column)
    if DataType.is_binary(kind) or DataType.is_large_binary(kind):
        return [(cell or b"").decode(errors="replace") for cell in column.to_pylist()]
    if DataType.is_duration(kind):
        column = column.cast(DataType.int64())
    elif DataType.is_floating(kind):
        column = column.cast(DataType.float64())  # whose shortest text reads back exactly
    elif DataType.is_timestamp(kind) and kind.tz:
        column = column.cast(DataType.timestamp(kind.time_unit, tz="+00:00"))  # which needs no table of zones
    return [text or "" for text in column.cast(DataType.string()).to_pylist()]
