"""The streams that an import may fill: those of the config, those that topics have made, and those that they will."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from streamsde.config.file import Config
from streamsde.config.streams import StreamConfig
from streamsde.daemon.importing.names import SeriesNames, device_of, phrase, telling
from streamsde.daemon.importing.plan import Destination
from streamsde.daemon.importing.recorded import RecordedSeries
from streamsde.daemon.streams.origins import Matched, Origin, decode_origin
from streamsde.daemon.streams.templates import Templates
from streamsde.ingest.discovery import stream_name
from streamsde.settings import from_table
from streamsde.store.database import FILE, open_for_reading
from streamsde.store.journal import stored_origins
from streamsde.store.shards import folders_to_read


def known_destinations(config: Config, origins: Iterable[tuple[str, Origin]]) -> dict[str, Destination]:
    templates = Templates(config)
    found = {name: Destination(stream) for name, stream in config.streams.items() if name not in templates.streams}
    for name, origin in origins:
        if not isinstance(origin, Matched):
            found.setdefault(name, Destination(from_table(origin.source | {"unit": origin.unit}, StreamConfig)))
        elif stream := templates.stream_for(origin):
            found.setdefault(name, Destination(stream, origin.captured))
    return found


def origins_in(state: Path) -> Iterator[tuple[str, Origin]]:
    for folder in folders_to_read(state).values():
        if (folder / FILE).exists():
            with open_for_reading(folder) as db:
                stored = stored_origins(db)
            yield from ((name, origin) for name, data in stored.items() if (origin := decode_origin(data)))


def future_destinations(
    config: Config, series: Iterable[RecordedSeries], known: Mapping[str, Destination], freely: bool
) -> dict[str, Destination]:
    """The streams that wildcards will make for these series' sensors, as far as their names tell.

    A series of an export must name the stream's table or its topic, unless it may be guessed `freely`.
    """
    templates, found = Templates(config), {}
    taken = {template: {device_of(template, name) for name in known} for template in templates.streams}
    for names in map(SeriesNames, series):
        stated = [origin for label in names.series.labels.values() for origin in templates.matches(label)]
        guessed = (_guess(name, stream, names, freely) for name, stream in templates.streams.items())
        for origin in stated or filter(None, guessed):
            name = stream_name(origin.template, *origin.captured)
            if device_of(origin.template, name) not in taken[origin.template] and (
                stream := templates.stream_for(origin)
            ):
                found[name] = Destination(stream, origin.captured, is_guess=True)
    return found


def named_destination(config: Config, name: str) -> Destination | None:
    """The stream that a table's wildcard would make under a name that the user gave."""
    templates = Templates(config)
    for template in sorted(templates.streams, key=len, reverse=True):
        if name == stream_name(name) and (rest := name.removeprefix(f"{stream_name(template)}_")) != name:
            for captured in ((rest,), tuple(rest.split("_"))):
                if stream := templates.stream_for(Matched(template, captured)):
                    return Destination(stream, captured, is_guess=True)
    return None


def _guess(template: str, stream: StreamConfig, names: SeriesNames, freely: bool) -> Matched | None:
    sensors = stream.sensors()
    if patterns := [sensor.recorded_as for sensor in sensors.values() if sensor.recorded_as]:
        regexes = ("(.+?)".join(map(re.escape, pattern.split("+"))) for pattern in patterns)
        matches = (re.fullmatch(regex, alias, re.IGNORECASE) for regex in regexes for alias in names.aliases)
        return next((Matched(template, match.groups()) for match in matches if match), None)
    kind = set(telling(phrase(" ".join([template, *(sensor.topic for sensor in sensors.values())]))))
    if names.series.labels and not freely and not kind & names.words:
        return None
    signals = [*sensors, *stream.inputs, *(sensor.value or "" for sensor in sensors.values())]
    common = kind | set(phrase(" ".join(signals)))
    texts = [*names.file_texts[:1], *names.texts] if names.series.alone or names.quantities else names.texts
    for text in [*texts, *names.file_texts]:
        if parts := [part for part in re.split(r"[\W_]+", text) if set(telling(phrase(part))) - common]:
            return Matched(template, ("_".join(parts),))
    return None
