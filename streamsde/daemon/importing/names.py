"""How well a recorded series' names fit a stream's sensor or input. In doubt they do not fit at all."""

import re
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from streamsde.config.streams import SignalConfig
from streamsde.daemon.importing.recorded import RecordedSeries
from streamsde.ingest.discovery import vocabulary
from streamsde.ingest.units import usual_spelling

Phrase: TypeAlias = tuple[str, ...]

_QUANTITIES = {
    spelling: spellings.split()[0]
    for spellings in (
        *("temperature temp temperatur tempc tempf", "humidity hum rh humid", "pressure press", "level", "flow"),
        *("power", "energy", "current", "voltage", "illuminance lux", "weight", "moisture", "dewpoint dew"),
        *("door contact", "setpoint target", "battery batt", "linkquality lqi rssi", "uptime"),
    )
    for spelling in spellings.split()
}
_SECONDARY = {"door", "setpoint", "battery", "linkquality", "uptime", "dewpoint"}  # only for a sensor that names them
_UNITS = {"°C": "temperature", "°F": "temperature", "K": "temperature", "V": "voltage", "W": "power", "hPa": "pressure"}
_FILLERS = {*vocabulary.VALUES, "sensor", "sensors", "tele", "stat", "status", "log", "export", "history", "csv"}
# A date in a file's name, or the number of a copy.
_DATE = re.compile(r"(?<!\d)20\d\d(?:[-_. ]?[01]\d(?:[-_.T ]?\d\d){0,4})?(?!\d)|\(\d\)")
_YEAR = 365.25 * 86_400
_DOMAIN = re.compile(r"^(?:\w*sensor|\w*number|switch|climate)\.")  # of an entity of Home Assistant


def phrase(text: str) -> Phrase:
    """`Freezer 07 Temp` and `freezer7_temperature` are one phrase."""
    return tuple(
        (word.lstrip("0") or "0") if word.isdigit() else _QUANTITIES.get(word, word) for word in vocabulary.words(text)
    )


def telling(words: Iterable[str]) -> Phrase:
    """The words that may tell one device from another."""
    return tuple(word for word in words if word not in _FILLERS and word not in _QUANTITIES)


def _quantities(words: Iterable[str], unit: str | None) -> set[str]:
    implied = _UNITS.get(usual_spelling(unit or ""))
    return {word for word in words if word in _QUANTITIES} or ({implied} if implied else set())


def _holds(whole: Phrase, part: Phrase) -> bool:
    """`freezer` is not in `freezer 2` or `freezer b`, and a bare number is only in itself."""
    if not part or all(map(str.isdigit, part)):
        return bool(part) and telling(whole) == part
    ends = (start + len(part) for start in range(len(whole)) if whole[start : start + len(part)] == part)
    return any(not re.fullmatch(r"\d+|\w", "".join(whole[end : end + 1])) for end in ends)


def device_of(template: str, stream: str) -> Phrase | None:
    """What tells one of a wildcard's streams from the others. It is the same for `tank_7` and `tank_tank07`."""
    common, words = phrase(template), phrase(stream)
    return tuple(word for word in words if word not in common) if words[: len(common)] == common else None


class SeriesNames:
    """All that a series is called: by its labels and its column, and otherwise also by its file and folders."""

    def __init__(self, series: RecordedSeries) -> None:
        self.series, file = series, series.file
        stem = re.sub(r"(\.[A-Za-z]\w{1,6}){1,2}$", "", file.name)
        column = re.split(r"(?<=.)[,(\[]", series.column)[0]  # without its unit or a logger's serial number
        self.texts = [*(_DOMAIN.sub("", label) for label in series.labels.values()), column]
        self.file_texts = [] if series.labels else [self._undated(part) for part in (stem, *file.parts[-2::-1])]
        self.phrases, self.file_phrases = list(map(phrase, self.texts)), list(map(phrase, self.file_texts))
        self.words = {word for each in self.phrases for word in each} - _FILLERS
        self.file_words = set(telling(word for each in self.file_phrases for word in each))
        of_file = _quantities(phrase(stem), None) if series.alone else set()
        self.quantities = _quantities(self.words, series.unit) or of_file
        file_names = [stem, file.name, file.as_posix()]
        self.aliases = [series.name, series.title, *series.labels.values()]
        self.aliases += [f"{each}:{series.name}" for each in file_names] + (file_names if series.alone else [])

    def _undated(self, name: str) -> str:
        """A bare number is taken for a year only if the series is of that year: room 2014 is another room than 2015."""
        first, last = (1970 + time / _YEAR for time in (self.series.first, self.series.last))

        def unless_date(found: re.Match[str]) -> str:
            is_number = found[0].isdigit() and len(found[0]) == 4 and not first - 1.1 < int(found[0]) < last + 0.1
            return found[0] if is_number else ""

        return _DATE.sub(unless_date, name)

    def hold(self, parts: Iterable[Phrase], allowed: set[str] | None = None) -> int:
        """The length of the longest of these in one of its names, or zero. That name may have only `allowed` words."""
        names = [
            each for each in (*self.phrases, *self.file_phrases) if not allowed or allowed.issuperset(telling(each))
        ]
        names += map(telling, list(names))
        return max((len(part) for part in parts if any(_holds(name, part) for name in names)), default=0)

    def is_called(self, name: str) -> bool:
        return vocabulary.words(name) in map(vocabulary.words, self.aliases)

    def names_another_than(self, stream: str) -> bool:
        """As `freezer_2.csv` does for `freezer_1`."""
        own = telling(phrase(stream))
        return bool((self.words | self.file_words) & set(own)) and not self.hold([own])


class Certainty(IntEnum):
    SIGNAL_NAMED = 0  # and not the device
    DEVICE_NAMED = 1
    CONFIGURED = 2  # by `recorded_as`, or as the only series in the stream's own file
    MAPPED = 3  # on the command line


class Fit(NamedTuple):
    """A greater one is better."""

    certainty: Certainty
    explained: int = 0  # words
    unexplained: int = 0  # one less for each word that the stream has no use for
    exact: bool = True


class SignalNames:
    """Those of a stream's sensor or input. `captured` is what its topic has in place of wildcards."""

    def __init__(self, stream: str, signal: str, is_input: bool, source: SignalConfig, captured: Phrase = ()) -> None:
        self.stream, self.signal, self.is_input, self.source = stream, signal, is_input, source
        self.has_siblings = bool(captured) and not is_input  # whose names are not all known
        name, levels = phrase(stream), [phrase(level) for level in source.topic.split("/")]
        key = phrase(re.split(r"[.\[]", source.value or "")[-1])
        self._signals = [each for each in (phrase(signal), key, levels[-1] if signal else ()) if each]
        self.columns = self._signals if signal else [*self._signals, name]  # what a column of it may be called
        self._name = telling(name) or name
        self._is_distinctive = bool(telling(name)) and not self.has_siblings
        self.devices = [self._name, telling(phrase(" ".join(captured)))]
        self.devices += [] if signal else [_device_in(levels), telling(phrase(source.topic))]
        self._words = {*name, *phrase(f"{signal} {source.topic} {source.value or ''} {source.where or ''}")}
        self._quantities = _quantities([*phrase(signal), *key, *levels[-1], *(() if signal else name)], source.unit)

    def fit(self, names: SeriesNames, is_streams_own: bool = False) -> Fit | None:
        """`is_streams_own` says that the user gave the file for this stream."""
        if self.source.recorded_as:
            return Fit(Certainty.CONFIGURED) if names.is_called(self.source.recorded_as) else None
        if is_streams_own and names.series.alone and not self.signal:
            return Fit(Certainty.CONFIGURED)
        is_labelled = bool(names.series.labels)  # then a column such as `state` says nothing
        exact = any(each in self.columns for each in names.phrases if not (is_labelled and _FILLERS.issuperset(each)))
        if (not exact and self._measures_another(names.quantities)) or (self.signal and not names.hold(self._signals)):
            return None
        unexplained = len(names.words - self._words - self._quantities)
        # A name that the user chose may stand among other words, such as a maker's. One from a topic may not.
        if device := max(
            names.hold(self.devices, self._words), names.hold([self._name]) if self._is_distinctive else 0
        ):
            unexplained += len(names.file_words - self._words)
            return Fit(Certainty.DEVICE_NAMED, device + bool(self.signal), -unexplained, exact)
        if is_streams_own:
            fits = exact or not (is_labelled and unexplained)
        else:
            fits = exact and not (unexplained or self.has_siblings or names.names_another_than(self.stream))
        return Fit(Certainty.SIGNAL_NAMED, bool(self.signal), -bool(unexplained), exact) if fits else None

    def _measures_another(self, quantities: set[str]) -> bool:
        if (quantities & _SECONDARY) - self._quantities:
            return True
        return bool(quantities and self._quantities and not quantities & self._quantities)


def _device_in(levels: list[Phrase]) -> Phrase:
    """The last level of a topic that names a thing, with any numbers after it."""
    device: Phrase = ()
    for level in reversed(levels):
        if not all(map(str.isdigit, device := (*telling(level), *device))):
            return device
    return ()
