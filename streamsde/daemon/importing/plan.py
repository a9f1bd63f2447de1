"""Which recorded series goes to which stream."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from streamsde.config.streams import SignalConfig, StreamConfig
from streamsde.daemon.importing.names import Certainty, Fit, Phrase, SeriesNames, SignalNames
from streamsde.daemon.importing.recorded import RecordedSeries
from streamsde.daemon.streams.origins import signal_key
from streamsde.engine.messages import channel_name
from streamsde.ingest.units import conversion_for


class Destination(NamedTuple):
    config: StreamConfig
    captured: tuple[str, ...] = ()  # what its topic has in place of wildcards
    is_guess: bool = False  # no topic has made it yet


@dataclass
class StreamImport:
    """The series for each of a stream's sensors and inputs, by name."""

    destination: Destination
    sensors: dict[str, list[RecordedSeries]] = field(default_factory=dict)
    inputs: dict[str, list[RecordedSeries]] = field(default_factory=dict)


@dataclass
class Plan:
    streams: dict[str, StreamImport]
    left: dict[RecordedSeries, str]  # each with the reason


class _Candidate(NamedTuple):
    fit: Fit
    names: SeriesNames
    signal: SignalNames


class _Index:
    """Finds the few signals that a series may fit, so that thousands of each are planned quickly."""

    def __init__(self, signals: list[SignalNames], owner: str | None) -> None:
        self._always = [signal for signal in signals if signal.source.recorded_as or signal.stream == owner]
        self._by_key: dict[str | Phrase, list[SignalNames]] = defaultdict(list)
        uses = Counter(word for signal in signals for device in signal.devices for word in device)
        for signal in signals:
            rarest = [min(device, key=uses.__getitem__) for device in signal.devices if device]
            keys: list[str | Phrase] = [*rarest, *([] if signal.has_siblings else signal.columns)]
            for key in keys:
                self._by_key[key].append(signal)

    def possible(self, names: SeriesNames) -> Iterable[SignalNames]:
        keys: list[str | Phrase] = [*chain(*names.phrases, *names.file_phrases), *names.phrases]
        return dict.fromkeys(chain(self._always, *(self._by_key.get(key, ()) for key in keys)))


def make_plan(
    series: Iterable[RecordedSeries],
    destinations: Mapping[str, Destination],
    owner: str | None = None,
    told: Mapping[str, str] | None = None,
) -> Plan:
    """`owner` is the stream that all the series were given for. `told` maps series' names to sensors or inputs."""
    signals = [signal for name, each in destinations.items() for signal in _signals(name, each)]
    index, by_name = _Index(signals, owner), {channel_name(each.stream, each.signal): each for each in signals}
    left: dict[RecordedSeries, str] = {}
    claims: dict[SignalNames, list[_Candidate]] = defaultdict(list)
    for names in map(SeriesNames, series):
        left[names.series] = "no stream fits it"
        fits: list[tuple[Fit | None, SignalNames]] = [
            (Fit(Certainty.MAPPED), by_name[to]) for name, to in (told or {}).items() if names.is_called(name)
        ]
        tried = fits or [(signal.fit(names, signal.stream == owner), signal) for signal in index.possible(names)]
        for candidate in _best_signals([_Candidate(fit, names, signal) for fit, signal in tried if fit], left):
            claims[candidate.signal].append(candidate)
    streams: dict[str, StreamImport] = {}
    for signal in (signal for signal in signals if signal in claims):
        if chosen := _best_series(claims[signal], left):
            stream = streams.setdefault(signal.stream, StreamImport(destinations[signal.stream]))
            (stream.inputs if signal.is_input else stream.sensors)[signal.signal] = chosen
    streams = {name: stream for name, stream in streams.items() if stream.sensors}
    used = {each for stream in streams.values() for each in chain(*stream.sensors.values(), *stream.inputs.values())}
    return Plan(streams, {each: reason for each, reason in left.items() if each not in used})


def _signals(name: str, destination: Destination) -> Iterator[SignalNames]:
    roles: list[Mapping[str, SignalConfig]] = [destination.config.sensors(), destination.config.input_sources()]
    for is_input, sources in enumerate(roles):
        for signal, source in sources.items():
            yield SignalNames(name, signal, bool(is_input), source, destination.captured)


def _best_signals(found: list[_Candidate], left: dict[RecordedSeries, str]) -> list[_Candidate]:
    """For one series: any streams' inputs, and one sensor, which several streams may read."""
    best_in: dict[str, Fit] = {}
    for fit, _, signal in found:
        best_in[signal.stream] = max(fit, best_in.get(signal.stream, fit))
    found = [each for each in found if each.fit == best_in[each.signal.stream] and _converts(each, left)]
    inputs = [each for each in found if each.signal.is_input]
    best = max((each.fit for each in found if not each.signal.is_input), default=None)
    sensors = [each for each in found if not each.signal.is_input and each.fit == best]
    if inputs:
        left[inputs[0].names.series] = f"it is an input of {inputs[0].signal.stream}, which gets no readings"
    if best and best.certainty < Certainty.CONFIGURED and len({signal_key(each.signal.source) for each in sensors}) > 1:
        rivals = [channel_name(each.signal.stream, each.signal.signal) for each in sensors]
        left[sensors[0].names.series] = f"it could be {' or '.join(rivals[:3])}"
        return inputs
    return sensors + inputs


def _converts(candidate: _Candidate, left: dict[RecordedSeries, str]) -> bool:
    series, signal = candidate.names.series, candidate.signal
    if not (possible := conversion_for(series.unit, signal.source.unit) is not None):
        left[series] = f"its unit, {series.unit}, cannot be converted to {signal.source.unit} for {signal.stream}"
    return possible


def _best_series(found: list[_Candidate], left: dict[RecordedSeries, str]) -> list[RecordedSeries]:
    """For one signal: the series that fits best, and any that carry on its record."""
    found = sorted(found, key=lambda each: each.fit, reverse=True)
    chosen, name = [found[0]], channel_name(found[0].signal.stream, found[0].signal.signal)
    for candidate in found[1:]:
        if candidate.fit.certainty == found[0].fit.certainty and all(_continues(candidate, each) for each in chosen):
            chosen.append(candidate)
        elif candidate.fit == found[0].fit:
            left.update((each.names.series, f"it is one of several that could be {name}") for each in found)
            return []
        else:
            left[candidate.names.series] = f"another series fits {name} better"
    return [each.names.series for each in chosen]


def _continues(one: _Candidate, other: _Candidate) -> bool:
    """Whether two series are parts of one record: the same signal, and the same name or times that follow on."""
    a, b = one.names.series, other.names.series
    follows = min(a.last, b.last) - max(a.first, b.first) <= 0.1 * min(a.last - a.first, b.last - b.first)
    if one.fit.certainty == Certainty.MAPPED:
        return follows or a.file != b.file
    same_file_name = one.names.file_words == other.names.file_words
    return a.file != b.file and one.names.words == other.names.words and (same_file_name or follows)
