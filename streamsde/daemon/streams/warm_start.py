"""Gives each stream its `history` as it starts, in a thread."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from streamsde.config.file import Config
from streamsde.daemon.importing.destinations import known_destinations
from streamsde.daemon.importing.history_key import HistoryFiles, is_own
from streamsde.daemon.logs import log
from streamsde.daemon.streams.origins import Origin
from streamsde.daemon.streams.registry import StreamRegistry
from streamsde.daemon.streams.runner import Runner
from streamsde.errors import StreamsdeError


class WarmStarts:
    def __init__(self, registry: StreamRegistry) -> None:
        self._registry, self._files = registry, HistoryFiles()
        self._missing: dict[str, str] = {}  # why each of these streams runs without its history

    @property
    def notice(self) -> str | None:
        if missing := [(name, why) for name, why in list(self._missing.items()) if self._has_history(name)]:
            others = f", as do {len(missing) - 1} more" if len(missing) > 1 else ""
            return f"{missing[0][0]} runs without its history{others}: {missing[0][1]}"
        return None

    def _has_history(self, name: str) -> bool:
        return name in self._registry.streams and bool(self._registry.streams[name].config.history)

    def work_for(self, runner: Runner, path: Path, is_new: bool) -> Callable[[], None]:
        return partial(self._start, runner, path, self._registry.config, dict(self._registry.origins), is_new)

    def _start(self, runner: Runner, path: Path, config: Config, origins: dict[str, Origin], is_new: bool) -> None:
        """A new stream cannot start without a file that is its alone. Any other goes on."""
        name, destinations = runner.name, {}
        try:
            if not is_new and self._files.is_taken(config.state.dir, name, path):
                return
            destinations = known_destinations(config, origins.items())
            pasts, lines = self._files.take(config.state.dir, name, destinations, is_new)
        except (StreamsdeError, OSError) as error:
            if is_new and is_own(name, destinations):
                raise StreamsdeError(f"history: {error}") from error
            self._missing[name] = str(error)
            log.warning("%s: runs without its history: %s", name, error)
            return
        self._missing.pop(name, None)
        for line in lines:
            log.info("%s: %s", name, line)
        if pasts:
            runner.start_from(pasts)
