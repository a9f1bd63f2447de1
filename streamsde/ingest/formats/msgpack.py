"""MessagePack."""

from typing import Any

import msgpack
import msgspec

from streamsde.ingest.formats import Format
from streamsde.ingest.limits import MAX_DEPTH, TOO_DEEP, check_depth, check_size
from streamsde.ingest.payload import MAX_RECORDS, Malformed, Payload

# Walks a payload without building it, so that no memory is set aside for lengths that it only claims.
_skim = msgspec.msgpack.Decoder(msgspec.Raw).decode
_MAPS = {*range(0x80, 0x90), 0xDE, 0xDF}  # by their first byte
_ARRAYS = {*range(0x90, 0xA0), 0xDC, 0xDD}


class Msgpack(Format):
    def parse(self, payload: Payload) -> Any:
        try:
            _skim(payload.data)
            if len(payload.data) > MAX_RECORDS:
                _check_counts(payload.data)
            document = msgpack.unpackb(
                payload.data,
                timestamp=1,  # as epoch seconds
                strict_map_key=False,
                object_hook=_with_text_keys,
                ext_hook=lambda code, data: data,
            )
        except (RecursionError, msgpack.StackError):
            raise Malformed(TOO_DEEP) from None
        except (msgspec.DecodeError, ValueError, TypeError) as error:
            raise Malformed(f"the payload is not valid msgpack, or was cut short: {str(error) or 'bad type'}") from None
        if len(payload.data) > MAX_DEPTH:
            check_depth(document)
        return document


def _check_counts(data: bytes) -> None:
    """One byte can stand for a whole list or map, so these are counted from their headers before any is built."""
    unpacker = msgpack.Unpacker(max_buffer_size=len(data))
    unpacker.feed(data)
    containers = values = 0
    while (position := unpacker.tell()) < len(data):
        if data[position] in _MAPS:
            values += unpacker.read_map_header()
        elif data[position] in _ARRAYS:
            values += unpacker.read_array_header()
        else:
            unpacker.skip()
            continue
        containers += 1
        check_size(containers, values)


def _with_text_keys(fields: dict[Any, Any]) -> dict[str, Any]:
    """Small devices use numbers as keys, and JMESPath can only name text."""
    for key in fields:
        if type(key) is not str:
            return {k.decode() if isinstance(k, bytes) else str(k): value for k, value in fields.items()}
    return fields
