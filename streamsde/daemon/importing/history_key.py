"""A stream's `history`: an import that the daemon makes by itself when the stream starts, or its files have changed."""

import hashlib
import threading
import time
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from msgspec import structs

from streamsde.config.file import Config
from streamsde.daemon.importing.destinations import known_destinations
from streamsde.daemon.importing.past import past_of
from streamsde.daemon.importing.plan import Destination, StreamImport, make_plan
from streamsde.daemon.importing.recorded import Recorded, files_in
from streamsde.daemon.importing.request import plan_by_name
from streamsde.daemon.importing.storing import Tally, sensor_readings, store_stream
from streamsde.daemon.streams.origins import signal_key
from streamsde.errors import StreamsdeError, UsageError
from streamsde.ingest.files.selection import Selection
from streamsde.store.database import open_for_reading
from streamsde.store.history import History, Rows
from streamsde.store.history.catalog import read_catalog
from streamsde.store.history.rows import joined, length, usable


class HistoryFiles:
    """Any thread may use it. Files that many streams share are read once."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._latest: tuple[object, Recorded] | None = None

    def read(self, path: Path, timezone: str | None) -> Recorded:
        if not path.exists():
            raise UsageError(f"there is no file {path}")
        with self._lock:
            key = path, timezone, _fingerprint(path)
            if not self._latest or self._latest[0] != key:
                try:
                    self._latest = key, Recorded([path], Selection(default_timezone=timezone))
                except UsageError as error:
                    raise UsageError(f"{error}. `history` takes no flags: give them to `streamsde import`") from error
            return self._latest[1]

    def find(self, name: str, destinations: Mapping[str, Destination]) -> tuple[StreamImport, list[str]]:
        """A stream's own series in its `history`, and remarks on the files. `destinations` are all the streams."""
        config = destinations[name].config
        assert config.history
        recorded = self.read(config.history, config.timezone)
        if is_own(name, destinations):
            plan = make_plan(recorded.series, {name: destinations[name]}, owner=name)
        else:
            plan = make_plan(recorded.series, _sharing(name, destinations))
        found = plan.streams.get(name)
        if not found or len(found.sensors) < len(config.sensors()):
            held = ", ".join(dict.fromkeys(series.title for series in recorded.series[:8]))
            missing = [output for output in config.outputs if not found or output not in found.sensors]
            raise UsageError(
                f"{config.history} has no series that is clearly that of {', '.join(missing) or name}; name one with "
                f"`recorded_as`. It holds {held}{', …' * (len(recorded.series) > 8)}"
                + "".join(f"; {failure}" for failure in recorded.failures[:1])
            )
        unknown = [
            f"{config.history} has no series for the input {each}" for each in config.inputs if each not in found.inputs
        ]
        return found, [*recorded.failures, *recorded.remarks, *unknown]

    def check(self, config: Config, name: str) -> list[str]:
        """Try the `history` of a table under [streams], and say what would be learned."""
        stream, destinations = config.streams[name], known_destinations(config, ())
        assert stream.history
        try:
            if name in destinations:
                found, remarks = self.find(name, destinations)
                streams = {name: found}
            else:
                recorded = self.read(stream.history, stream.timezone)
                only = structs.replace(config, streams={name: stream})
                streams, remarks = (
                    plan_by_name(only, recorded.series, {}, {}).streams,
                    recorded.failures + recorded.remarks,
                )
                if not streams or (
                    stream.history.is_file() and len(recorded.series) == 1 and not recorded.series[0].labels
                ):
                    raise UsageError(
                        f"{stream.history} does not say which of the wildcard's streams it is of; give a folder with a "
                        "file named after each, or an export that names them, and if need be set `recorded_as`"
                    )
            lines = [
                f"history{'' if to == name else f' of {to}'}: {_summary(to, each)}" for to, each in streams.items()
            ]
        except StreamsdeError as error:
            raise UsageError(f"history: {error}") from error
        return lines + remarks

    def is_taken(self, folder: Path, name: str, path: Path) -> bool:
        """Whether a stream has imported these files as they are, or had before they were deleted."""
        with self._lock, open_for_reading(folder) as db:
            taken = read_catalog(db, name).history_file
            return bool(taken) and (not path.exists() or taken == _fingerprint(path))

    def take(
        self, folder: Path, name: str, destinations: Mapping[str, Destination], is_new: bool
    ) -> tuple[dict[str, Rows], list[str]]:
        """Store a stream's `history`. Gives lines for the log and, to a stream that `is_new`, each sensor's past.

        Any other stream learns it through its journal.
        """
        config = destinations[name].config
        assert config.history
        with self._lock:
            found, remarks = self.find(name, destinations)
            summary, fingerprint = _summary(name, found), _fingerprint(config.history)
            store_stream(History(folder), name, found, tally := Tally(), to_learn=not is_new, history_file=fingerprint)
            pasts = {o: past_of(joined(*sensor_readings(found, o)), config.on_change) for o in found.sensors if is_new}
        return pasts, [f"learning from {summary}, of which {tally.new:,} are newly stored", *remarks]


def _summary(name: str, found: StreamImport) -> str:
    counts = [sum(length(usable(rows)) for rows in sensor_readings(found, output)) for output in found.sensors]
    titles = ", ".join([series.title for parts in found.sensors.values() for series in parts][:3])
    if not all(counts):
        raise StreamsdeError(f"no reading of {titles} lies within the range of {name}")
    return f"{sum(counts):,} readings of {titles}"


def is_own(name: str, destinations: Mapping[str, Destination]) -> bool:
    """Whether a `history` was given for one device alone, so that its series need not bear the stream's name."""
    sharing = _sharing(name, destinations).values()
    sources = {tuple(map(signal_key, each.config.sensors().values())) for each in sharing}
    return len(sources) == 1 and not destinations[name].captured


def _sharing(name: str, destinations: Mapping[str, Destination]) -> dict[str, Destination]:
    path = destinations[name].config.history
    return {other: each for other, each in destinations.items() if each.config.history == path}


def _fingerprint(path: Path) -> str:
    """The streams that start within a second of each other share one look at a folder."""
    return _digest(path, int(time.monotonic()) if path.is_dir() else time.monotonic_ns())


@lru_cache(16)
def _digest(path: Path, when: object) -> str:
    facts = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files_in(path)]
    return hashlib.blake2s(ascii(facts).encode(), digest_size=8).hexdigest()
