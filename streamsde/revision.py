"""Tags for working state, which only the code that wrote it may load."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def source_revision(package: str) -> str:
    """A digest of one of streamsde's packages. Nobody has to remember to raise it when a field changes its meaning."""
    files = sorted((Path(__file__).parent / package).rglob("*.py"), key=Path.as_posix)
    return hashlib.sha256("".join(file.read_text("utf-8") for file in files).encode()).hexdigest()[:16]
