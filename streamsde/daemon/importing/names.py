"""How well a recorded series' names fit a stream's sensor or input. In doubt they do not fit at all."""

import re
from collections.abc import Iterable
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
_DATE = re.compile(r"(?<!\d)20\d\d(?:[-_.T ]?\d\d){0,5}(?!\d)|\(\d\)")  # in a file's name; or the number of a copy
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
    def __init__(self, series: RecordedSeries) -> None:
        self.series, file = series, series.file
        stem = re.sub(r"(\.[A-Za-z]\w{1,6}){1,2}$", "", file.name)
        column = re.split(r"(?<=.)[,(\[]", series.column)[0]  # without its unit or a logger's serial number
        self.texts = [*(_DOMAIN.sub("", label) for label in series.labels.values()), column]
        self.file_texts = [] if series.labels else [_DATE.sub("", part) for part in (stem, *file.parts[-2::-1])]
        self.own, self.in_file = list(map(phrase, self.texts)), list(map(phrase, self.file_texts))
        self.words = {word for each in self.own for word in each} - _FILLERS
        self.file_words = set(telling(word for each in self.in_file for word in each))
        self.quantities = _quantities(self.words, series.unit) or _quantities(
            phrase(stem) if series.alone else (), None
        )
        whole = [stem, file.name, file.as_posix()]
        self.aliases = [
            series.name,
            series.title,
            *series.labels.values(),
            *(f"{each}:{series.name}" for each in whole),
        ]
        self.aliases += whole if series.alone else []

    def hold(self, parts: Iterable[Phrase]) -> int:
        """The length of the longest of these that one of its names holds, or zero."""
        wholes = [each for whole in (*self.own, *self.in_file) for each in (whole, telling(whole))]
        return max((len(part) for part in parts if any(_holds(whole, part) for whole in wholes)), default=0)

    def is_called(self, name: str) -> bool:
        return vocabulary.words(name) in map(vocabulary.words, self.aliases)

    def names_another_than(self, stream: str) -> bool:
        """As `freezer_2.csv` does for `freezer_1`."""
        own = telling(phrase(stream))
        return bool((self.words | self.file_words) & set(own)) and not self.hold([own])


class Fit(NamedTuple):
    """A greater one is better."""

    certainty: int  # 2: the user said so; 1: it names the stream's device; 0: it names only the signal
    explained: int  # words
    unexplained: int  # less than zero for each word that the stream has no use for
    exact: bool


class SignalNames:
    """Those of a stream's sensor or input. `captured` is what its topic has in place of wildcards."""

    def __init__(self, stream: str, signal: str, is_input: bool, source: SignalConfig, captured: Phrase = ()) -> None:
        self.stream, self.signal, self.is_input, self.source = stream, signal, is_input, source
        levels = [phrase(level) for level in source.topic.split("/")]
        self._key = phrase(re.split(r"[.\[]", source.value or "")[-1])
        self._own = [each for each in (phrase(signal), self._key, levels[-1] if signal else ()) if each]
        self._devices = [telling(phrase(stream)), telling(phrase(" ".join(captured)))]
        self._devices += [] if signal else [_device_in(levels), telling(phrase(source.topic))]
        self._name, self._has_siblings = phrase(stream), bool(captured) and not is_input
        self._words = {*self._name, *phrase(f"{signal} {source.topic} {source.value} {source.where}")}
        naming = [*phrase(signal), *self._key, *levels[-1], *(() if signal else self._name)]
        self.quantities = _quantities(naming, source.unit)
        self.words = {word for each in (self._name, *self._own, *self._devices) for word in each}  # a fit needs one

    def fit(self, names: SeriesNames, is_streams_own: bool = False) -> Fit | None:
        """`is_streams_own` says that the user gave the file for this stream."""
        if self.source.recorded_as:
            return Fit(2, 0, 0, True) if names.is_called(self.source.recorded_as) else None
        own = [each for each in names.own if not (names.series.labels and _FILLERS.issuperset(each))]
        exact = any(each in own for each in (*self._own, *([] if self.signal else [self._name])))
        if is_streams_own and names.series.alone and not self.signal:
            return Fit(2, 0, 0, exact)
        if not exact and self._measures_another(names.quantities):
            return None
        device, signal = names.hold(self._devices), names.hold(self._own)
        unexplained = len(names.words - self._words - self.quantities)
        if self.signal and not signal:
            return None
        if device or (self._name in names.own and not self.signal):
            return Fit(1, device + bool(self.signal), -unexplained - len(names.file_words - self._words), exact)
        if is_streams_own:
            fits = exact or not (names.series.labels and unexplained)
        else:
            fits = exact and not (unexplained or self._has_siblings or names.names_another_than(self.stream))
        return Fit(0, bool(self.signal), -bool(unexplained), exact) if fits else None

    def _measures_another(self, quantities: set[str]) -> bool:
        if (quantities & _SECONDARY) - self.quantities:
            return True
        return bool(quantities and self.quantities and not quantities & self.quantities)


def _device_in(levels: list[Phrase]) -> Phrase:
    """The last level of a topic that names a thing, with any numbers after it."""
    device: Phrase = ()
    for level in reversed(levels):
        if not all(map(str.isdigit, device := (*telling(level), *device))):
            return device
    return ()
