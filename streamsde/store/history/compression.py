"""Rows as bytes, with every bit of every number kept.

Sensors write few decimal places, and change little between readings. So a column is scaled to whole numbers, each is
replaced by its difference from the one before, and the differences are deflated byte by byte: all the lowest bytes,
then all the next. A column that is not decimal goes the same way, with each number's bits as the whole number.
"""

import zlib
from statistics import median_low
from typing import Any

import numpy as np
from msgspec import Struct, msgpack
from numpy.typing import NDArray

from streamsde.arrays import IntVector, Vector
from streamsde.store.history.rows import Rows

_MOST_PLACES = 9
_SAMPLE = 64  # numbers from which a column's decimal places are found
_EXCEPTIONS = 1 / 16  # the share of a decimal column that may be otherwise, such as NaN
_LARGEST_WHOLE = 2.0**53


class _Column(Struct, array_like=True, omit_defaults=True, gc=False):
    places: int | None  # None for a column of bits
    first: int
    usual_step: int
    steps: bytes  # less the usual one
    exception_rows: bytes = b""
    exceptions: bytes = b""


_decode = msgpack.Decoder(tuple[int, dict[str, _Column | str]]).decode


def compress(rows: Rows) -> bytes:
    """A column that repeats an earlier one, as the extremes of single readings do, is stored as that one's name."""
    columns: dict[str, _Column | str] = {}
    names: dict[bytes, str] = {}
    for name, column in rows.items():
        earlier = names.setdefault(column.tobytes(), name)
        columns[name] = _compress(np.ascontiguousarray(column)) if earlier == name else earlier
    return msgpack.encode((len(rows["time"]), columns))


def decompress(data: bytes) -> Rows:
    count, columns = _decode(data)
    rows: Rows = {}
    for name, column in columns.items():
        rows[name] = rows[column] if isinstance(column, str) else _decompress(column, count)
    return rows


def _compress(column: Vector) -> _Column:
    places, whole, exceptions = _decimal_places(column), column.view(np.int64), np.empty(0, np.intp)
    if places is not None:
        whole, exact = _scaled(column, 10.0**places)
        exceptions = np.flatnonzero(~exact)
        if len(exceptions):  # each repeats the number before it, which costs nothing
            whole = whole[np.maximum.accumulate(np.where(exact, np.arange(len(column)), exact.argmax()))]
    steps = np.diff(whole)
    usual = median_low(_sample(steps).tolist() or [0])
    rows = exceptions.astype("<u4").tobytes()
    return _Column(
        places, int(whole[0]), usual, _deflate(steps - usual), rows, column[exceptions].astype("<f8").tobytes()
    )


def _decompress(column: _Column, count: int) -> Vector:
    whole = np.empty(count, np.int64)
    whole[0], whole[1:] = column.first, _inflate(column.steps, count - 1) + column.usual_step
    np.cumsum(whole, out=whole)
    if column.places is None:
        return whole.view(np.float64)
    numbers: Vector = whole / 10.0**column.places
    if column.exceptions:
        numbers[np.frombuffer(column.exception_rows, "<u4")] = np.frombuffer(column.exceptions, "<f8")
    return numbers


def _sample(column: NDArray[Any]) -> NDArray[Any]:
    return column[:: len(column) // _SAMPLE + 1]


def _decimal_places(column: Vector) -> int | None:
    """The fewest that spell nearly all the numbers."""
    _, exact = _scaled(_sample(column), np.logspace(0, _MOST_PLACES, _MOST_PLACES + 1)[:, None])
    for places in np.flatnonzero(exact.mean(axis=1) >= 1 - 2 * _EXCEPTIONS).tolist():
        if _scaled(column, 10.0**places)[1].mean() >= 1 - _EXCEPTIONS:
            return int(places)
    return None


def _scaled(column: Vector, scale: float | Vector) -> tuple[IntVector, NDArray[np.bool_]]:
    """The nearest whole numbers, and which of them give back the same bits."""
    whole = np.rint(np.where(np.abs(column) < _LARGEST_WHOLE / scale, column, 0.0) * scale).astype(np.int64)
    return whole, (whole / scale).view(np.int64) == column.view(np.int64)


def _deflate(steps: IntVector) -> bytes:
    zigzag = ((steps << 1) ^ (steps >> 63)).astype("<u8")  # 0, −1, 1, −2 … become 0, 1, 2, 3 …
    if not (width := (int(zigzag.max(initial=0)).bit_length() + 7) // 8):
        return b""
    planes = zigzag.view(np.uint8).reshape(-1, 8).T[:width]
    deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS, strategy=zlib.Z_RLE)
    blocks = [deflater.compress(plane.tobytes()) + deflater.flush(zlib.Z_BLOCK) for plane in planes]  # a code for each
    return b"".join(blocks) + deflater.flush()


def _inflate(data: bytes, count: int) -> IntVector:
    zigzag = np.zeros(count, "<u8")
    if not data:
        return zigzag.view(np.int64)
    for place, plane in enumerate(np.frombuffer(zlib.decompress(data, -zlib.MAX_WBITS), np.uint8).reshape(-1, count)):
        zigzag.view(np.uint8)[place::8] = plane
    return (zigzag >> 1).view(np.int64) ^ -(zigzag & 1).view(np.int64)
