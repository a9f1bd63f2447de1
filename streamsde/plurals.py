"""A count with its noun, for messages."""


def counted(count: float, noun: str) -> str:
    """Such as "1 stream" and "2,000 streams"."""
    return f"{count:,.0f} {noun}{'s' * (count != 1)}"
