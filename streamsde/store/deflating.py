"""Compression of msgpack records. One that is stored plain, as short ones and those of format 1 are, reads as it is."""

import zlib
from contextlib import suppress

_DEFLATED = b"\xc1"  # the one byte with which no msgpack begins
_SHORTEST = 200  # bytes that are worth the time
_RAW = -zlib.MAX_WBITS  # no header and no checksum


def deflate(record: bytes) -> bytes:
    return record if len(record) < _SHORTEST else _DEFLATED + zlib.compress(record, 1, _RAW)


def inflate(stored: bytes) -> bytes:
    return zlib.decompress(stored[1:], _RAW) if stored.startswith(_DEFLATED) else stored


def inflate_damaged(stored: bytes) -> bytes:
    """As much as can be made of it, which may be garbled."""
    if not stored.startswith(_DEFLATED):
        return stored
    inflater, record = zlib.decompressobj(_RAW), bytearray()
    with suppress(zlib.error):
        for start in range(1, len(stored), 8):
            record += inflater.decompress(stored[start : start + 8])
    return bytes(record)
