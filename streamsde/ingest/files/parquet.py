"""Parquet files. arro3 is imported only when one is met."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from arro3.core import DataType
from arro3.io import read_parquet

from streamsde.errors import StreamsdeError
from streamsde.ingest.files.notes import Notes
from streamsde.ingest.files.table import Row, Table

_BATCH_CELLS = 50_000


class Parquet(Table):
    def __init__(self, path: Path) -> None:
        self._path, self._share_read = path, 0.0
        with _undamaged():
            schema = read_parquet(path).schema
        self.names = schema.names
        self.units = [field.type.time_unit if DataType.is_duration(field.type) else "" for field in schema]
        if not self.names or len(set(self.names)) < len(self.names):
            raise StreamsdeError("its columns need names of their own")

    def rows(self, columns: Sequence[int], notes: Notes) -> Iterator[Row]:
        read, size = 0, self._path.stat().st_size
        with _undamaged(), self._path.open("rb") as file:
            for batch in read_parquet(file, batch_size=max(100, _BATCH_CELLS // len(self.names))):
                self._share_read = file.tell() / size
                yield from zip(*(_texts(batch.column(column)) for column in columns), count(read + 1), strict=False)
                read += batch.num_rows

    def share_read(self) -> float:
        return self._share_read


@contextmanager
def _undamaged() -> Iterator[None]:
    try:
        yield
    except (GeneratorExit, KeyboardInterrupt):
        raise
    except BaseException as error:  # the library raises plain exceptions, and Rust's panics, which are not even those
        raise StreamsdeError(f"it is a damaged or unfinished Parquet file: {error}") from error


def _texts(column: Any) -> list[str]:
    """Null is an empty cell."""
    kind = column.type
    if DataType.is_nested(kind) or DataType.is_fixed_size_binary(kind):
        return [""] * len(column)
    if DataType.is_duration(kind):
        column = column.cast(DataType.int64())
    elif DataType.is_floating(kind):
        column = column.cast(DataType.float64())  # whose shortest text reads back exactly
    elif DataType.is_timestamp(kind) and kind.tz:
        column = column.cast(DataType.timestamp(kind.time_unit, tz="+00:00"))  # which needs no table of zones
    return [text or "" for text in column.cast(DataType.string()).to_pylist()]
