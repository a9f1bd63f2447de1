"""From what `streamsde import` was asked to its plan."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from streamsde.config.file import Config
from streamsde.daemon.importing.destinations import (
    future_destinations,
    known_destinations,
    named_destination,
    origins_in,
)
from streamsde.daemon.importing.names import SeriesNames
from streamsde.daemon.importing.plan import Destination, Plan, make_plan
from streamsde.daemon.importing.recorded import Progress, Recorded, RecordedSeries
from streamsde.engine.messages import channel_name
from streamsde.errors import UsageError
from streamsde.ingest.files.selection import Selection
from streamsde.settings import suggest


def plan_import(
    config: Config,
    state: Path,
    paths: Sequence[Path],
    selection: Selection,
    owner: str | None,
    told: Mapping[str, str],
    progress: Progress,
) -> tuple[Plan, Recorded]:
    """`owner` is the stream that all the files are of. `told` maps series' names to sensors or inputs."""
    destinations = known_destinations(config, origins_in(state))
    for name in filter(None, (owner, *told.values())):
        _add_named(config, destinations, name, is_signal=name != owner)
    if owner:
        destinations = {name: destinations[name] for name in (owner, *(to.partition("/")[0] for to in told.values()))}

    @cache
    def read(zone: str | None) -> Recorded:
        return Recorded(paths, replace(selection, default_timezone=zone), progress)

    streams = [each.config for each in destinations.values()] + ([] if owner else list(config.streams.values()))
    recorded = read(next(iter(Counter(each.timezone for each in streams).most_common(1)), (None,))[0])
    series = [each for each in recorded.series if each.is_dated]
    for name in told:
        if not any(SeriesNames(each).is_called(name) for each in recorded.series):
            raise UsageError(f"--map: there is no series {name!r}; {suggest(name, [s.title for s in recorded.series])}")
    plan = make_plan(series, destinations, owner, told) if owner else plan_by_name(config, series, destinations, told)
    plan.left.update((each, "its times are not dates") for each in recorded.series if not each.is_dated)
    for stream in plan.streams.values():  # each stream's times are in its own zone, if the file names none
        same = {each.key: each for each in read(stream.destination.config.timezone).series}
        for parts in (*stream.sensors.values(), *stream.inputs.values()):
            parts[:] = [same[each.key] for each in parts]
    return plan, recorded


def plan_by_name(
    config: Config, series: list[RecordedSeries], known: Mapping[str, Destination], told: Mapping[str, str]
) -> Plan:
    """What no known stream takes may go to one that a wildcard will make."""
    plan = make_plan(series, known, told=told)
    for freely in (False, True):
        if plan.left and not (freely and plan.streams):
            future = future_destinations(config, plan.left, known, freely)
            plan = make_plan(series, future | dict(known), told=told) if future else plan
    if not plan.streams and len(known) == len(config.streams) == 1 and len({each.file for each in series}) == 1:
        ((name, _),) = known.items()
        if not any(each.labels or SeriesNames(each).names_another_than(name) for each in series):
            return make_plan(series, known, owner=name)  # one file, and nothing else that it could be of
    return plan


def _add_named(config: Config, destinations: dict[str, Destination], name: str, is_signal: bool) -> None:
    stream = name.partition("/")[0] if is_signal else name
    if stream not in destinations:
        if not (destination := named_destination(config, stream)):
            raise UsageError(f"there is no stream {stream!r}; {suggest(stream, list(destinations))}")
        destinations[stream] = destination
    own = destinations[stream].config
    if is_signal and name not in (signals := [channel_name(stream, each) for each in (*own.sensors(), *own.inputs)]):
        raise UsageError(f"--map: {name!r} is no sensor or input; {suggest(name, signals)}")
