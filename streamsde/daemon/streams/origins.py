"""How a stream that the config does not name came to be. It is stored with the stream, as JSON."""

from typing import Any, TypeAlias

from msgspec import Struct, json

from streamsde.ingest.source import Source

SignalKey: TypeAlias = tuple[str, str | None, str | None, str | None]


class Matched(Struct, frozen=True, tag="matched"):
    """It was made for a topic that matches a configured stream's wildcards."""

    template: str
    captured: tuple[str, ...]


class Discovered(Struct, frozen=True, tag="found"):
    """Discovery made it."""

    source: dict[str, Any]
    unit: str | None


class Lost(Struct, frozen=True, tag="lost"):
    """Damage has taken it. The first stream to be made with that name carries on from this one."""


Origin: TypeAlias = Matched | Discovered


def decode_origin(stored: bytes) -> Origin | None:
    origin = json.decode(stored, type=Origin | Lost) if stored else None
    return origin if isinstance(origin, Origin) else None


def signal_key(source: Source) -> SignalKey:
    """What makes two sources the same signal."""
    return source.topic, source.each, source.where, source.value
