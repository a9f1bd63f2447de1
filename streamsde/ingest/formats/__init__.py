"""Payload formats: the contract, and the look-up by name among the entry points, which loads no other format."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any

from streamsde.errors import UsageError
from streamsde.ingest.payload import Payload
from streamsde.settings import suggest

GROUP = "streamsde.formats"
KNOWN_PLUGINS = {"sparkplug": ("streamsde-sparkplug", "spBv1.0/")}  # the package, and how its topics start


class Format:
    """Turns payloads into plain data for the source options to select from. One instance serves every stream."""

    value: str | None = None  # the default of the `value` option
    time: str | None = None  # the default of `time`; a record without that field takes its arrival time
    unit: str | None = None  # the field that holds a record's unit
    labels: tuple[str, ...] = ()  # the fields that say which sensor a record is from
    topic_prefix: str | None = None  # topics that start so are taken to carry this format when there is no config

    def parse(self, payload: Payload) -> Any:
        """Dicts, lists, text, numbers and None; `Records` for a batch. Raises `Malformed`. Keeps no state."""
        raise NotImplementedError

    def recall(self, topic: str, document: Any, memory: Any) -> tuple[Any, Any]:
        """Complete a document from earlier messages, and give the memory to keep. Changes neither argument.

        The memory starts as None. It is plain data, and is stored with the stream whenever it is a new object.
        """
        return document, memory

    def topics(self, topic: str) -> list[str]:
        """The topics (or filters) that a stream on `topic` must hear."""
        return [topic]

    def home(self, topic: str) -> str:
        """The topic of the streams that a message on `topic` is for: the inverse of `topics`."""
        return topic

    def availability_topics(self, topic: str) -> list[str]:
        """The topics on which the device behind `topic` is said to be online or offline, if the format has any."""
        return []

    def is_online(self, topic: str, payload: Payload, memory: Any) -> tuple[bool | None, Any]:
        """What a message on one of those says of the device (None for nothing), and plain data to keep for the next."""
        return None, memory

    def why_nothing(self, document: Any) -> str | None:
        """A reason of the format's own why a recalled document gave a stream no reading."""
        return None


@cache
def format_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


@cache
def find_format(name: str) -> Format:
    if name not in format_names():
        if name in KNOWN_PLUGINS:
            raise UsageError(
                f"the format {name!r} needs the plugin {KNOWN_PLUGINS[name][0]}; "
                f"install it from the source tree with: pip install ./plugins/{name}"
            )
        raise UsageError(
            f"there is no format {name!r}; {suggest(name, sorted({*format_names(), *KNOWN_PLUGINS}))} "
            "(a plugin's format needs its package installed beside streamsde)"
        )
    try:
        found: Format = entry_points(group=GROUP)[name].load()()
    except Exception as error:
        raise UsageError(f"the format {name!r} is installed, but failed to load: {error!r}") from error
    return found
