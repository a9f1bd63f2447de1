"""What a stream's journal holds: everything that changes its results, in the order in which it took effect.

These are stored by position. A later format may add fields with defaults at the end, and new tags.
"""

from typing import Literal, TypeAlias

from msgspec import Struct

from streamsde.engine.messages import Fate

Ignored: TypeAlias = Literal["", "late", "bad_time", "paused"]
Word: TypeAlias = Literal["pause", "resume", "reset"]


class _Entry(Struct, array_like=True, omit_defaults=True, gc=False):
    arrival: float


class Readings(_Entry, tag=0):
    """Times and values of one sensor, with the value that each input had at each of them."""

    output: str
    readings: list[tuple[float, float]]
    inputs: dict[str, list[float]] | None = None
    continued: bool = False  # more of the same message follows
    ignored: Ignored = ""  # why these are not to be learned; their time is then the arrival, unless paused or ahead
    retained: bool = False
    released: bool = False  # these are the oldest `Held`
    ahead_from: int | None = None  # their times are the device's, far ahead of our clock since this journal position
    retaken: bool = False  # they were ahead, until our clock was put right


class Held(_Entry, tag=1):
    """Readings that wait for an input."""

    waiting: Readings


class Input(_Entry, tag=2):
    name: str
    values: list[tuple[float, float]]


class Planned(_Entry, tag=8):
    """An input's future, in place of its earlier plan."""

    name: str
    values: list[tuple[float, float]]


class Dropped(_Entry, tag=3):
    """Readings that are counted and not kept."""

    output: str
    fate: Fate
    count: int


class ReaderState(_Entry, tag=4):
    signal: str
    state: bytes


class Repeat(_Entry, tag=5):
    """A sensor that reports on change has stayed silent."""

    output: str


class Command(_Entry, tag=6):
    word: Word


class Availability(_Entry, tag=7):
    """The device's own word: why it counts as offline, or nothing. From then on, a first reading is awaited."""

    output: str
    offline: str


class Silence(_Entry, tag=30):
    """No reading has come until now, though one could have, and an alarm is due."""


class Compared(_Entry, tag=31):
    """A sensor has become unlike its fellows or, with no reason, like them again."""

    output: str
    reason: str


class Imported(_Entry, tag=20):
    """A bounded past from an import, as compressed rows of time, value, count and inputs."""

    output: str
    past: bytes


Entry: TypeAlias = (
    Imported
    | Readings
    | Held
    | Input
    | Dropped
    | ReaderState
    | Repeat
    | Command
    | Availability
    | Silence
    | Compared
    | Planned
)


def weight(entry: Entry) -> int:
    """The room that an entry takes, in readings."""
    if type(entry) is Readings:
        return 1 + len(entry.readings) * (1 + len(entry.inputs or ()))
    if isinstance(entry, Input | Planned):
        return 1 + len(entry.values)
    if type(entry) is Imported:
        return 1 + len(entry.past) // 20
    if type(entry) is ReaderState:
        return 1 + len(entry.state) // 20
    return weight(entry.waiting) if type(entry) is Held else 1
