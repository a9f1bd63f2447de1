"""Stream names from topics and keys."""

import re
from collections.abc import Container
from hashlib import blake2s

_LONGEST = 100  # bytes


def stream_name(*parts: str) -> str:
    """Letters, digits, hyphens and underscores: readable, and safe as one topic level, a file name or a CSV cell."""
    name = re.sub(r"(?:[^\w-]|_)+", "_", "_".join(parts).lower()).strip("_-")
    if not name or len(name.encode()) > _LONGEST:  # keep the end, which says what is measured
        end = name.encode()[9 - _LONGEST :].decode(errors="ignore").lstrip("_-")
        return f"{end or 'signal'}_{_digest(parts)}"
    return name


def distinct_name(name: str, identity: object, taken: Container[str]) -> str:
    """`lab/a b` and `lab/a/b` give one name; the later gets a suffix that depends on its `identity` alone."""
    return f"{name}__{_digest(identity)}" if name in taken else name


def _digest(identity: object) -> str:
    return blake2s(ascii(identity).encode(), digest_size=4).hexdigest()
