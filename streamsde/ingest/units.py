"""Units: which text is one, and the conversion of readings to a stream's own. pint is loaded only to convert."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

_SYMBOL = (
    r"(?:[pnuµμmcdhkMG]?(?:[AVWJNKTSFCMLlgmsΩΩh]|Pa|Hz|Wh|Ah|VA|eV|Sv|Bq|Nm|mol)"
    r"|(?:[°º\ufffd]|deg ?|degrees? ?)[CFKcf]?"
    r"|(?i:[km]?(?:bar|torr|ohms?|var|lux)|[hk]pa|kwh?|psi[ag]?|atm|pp[mbt]|rpm|rh|ph|lx|lm|db[am]?|(?:mm|in)hg|min|sec"
    r"|[cm]mh2o|s?[lg]pm|sccm|slm|cfm|ntu|mph|kph|kmh|in|ft|lbs?|oz|gal|rad|cp[sm]|[kmgt]?i?b|[cfv%‰℃℉]))"
)
_KNOWN_UNIT = re.compile(rf"/?{_SYMBOL}(?:\^?-?[123]|⁻?[¹²³])?")
_WORD_UNIT = re.compile(r"(?!(?i:err|fail|fault|invalid|timeout|bad|[ap]m$|[ek]$))[^\W\d_]{1,15}[23]?")

# What devices write, in any letter case, where pint expects another spelling. A sensor's C and F are never coulombs
# or farads, nor its mb millibarns.
_SPELLINGS = {
    r"(?:°|deg(?:rees?)?_?)? ?(?:c|cel|celsius|centigrade)": "°C",
    r"(?:°|deg(?:rees?)?_?)? ?(?:f|fahrenheit)": "°F",
    r"(?:°|deg(?:rees?)?_?) ?k|kelvin": "K",
    r"°|deg(?:rees?)?": "°",
    r"% ?(?:r\.?h\.?|el)?|rh ?%?|pct|percent": "%",
    r"(?-i:mb)|mbar": "mbar",
    r"psia?": "psi",
    r"kph|kmh": "km/h",
    r"lpm": "L/min",
    r"gpm": "gal/min",
    r"(?-i:KB)": "kB",
    **{unit: unit for unit in ("V", "bar", "Pa", "hPa", "kPa", "Torr", "mTorr", "mmHg", "inHg", "kW", "kWh", "Hz")},
    **{unit: unit for unit in ("pH", "ppm", "ppb", "rpm", "lux", "ohm", "kohm", "mph", "atm")},
}
_LONGEST = 30  # characters
_PLAIN_FACTOR = re.compile(r"([^\W\d]+|[%‰°]\w?)(?:\^?(-?[1-4]))?")


@lru_cache(256)
def is_known_unit(text: str) -> bool:
    return all(_KNOWN_UNIT.fullmatch(part) for part in re.split(r"(?<=.)[/·*]|(?<=%) ?(?=.)|(?<!deg) ", text))


def may_be_unit(text: str) -> bool:
    """Whether text that follows a number and a space is a unit: any one word that does not report an error."""
    return all(_WORD_UNIT.fullmatch(part) or is_known_unit(part) for part in text.split("/"))


@lru_cache(256)
def usual_spelling(unit: str) -> str:
    """`C`, `degC`, `Cel` and `℃` are all `°C`."""
    plain = unicodedata.normalize("NFKC", re.sub("[º˚\ufffd]", "°", unit)).strip()
    return next((usual for spelled, usual in _SPELLINGS.items() if re.fullmatch(spelled, plain, re.IGNORECASE)), unit)


class Converter:
    """Brings a signal's readings to one unit: the `wanted` one, or else the first that it meets."""

    def __init__(self, wanted: str | None = None) -> None:
        self.wanted = wanted or ""
        self.first = ""

    @property
    def unit(self) -> str | None:
        return self.wanted or usual_spelling(self.first) or None

    def convert(self, number: float, unit: str) -> float:
        """Raises `ValueError` for a unit that cannot be converted."""
        self.first = self.first or unit
        target = _target(self.wanted, self.first)
        if unit == target:
            return number
        if not (linear := conversion(unit, target)):
            if self.wanted and unit == self.first:  # a stray first reading must not decide for the others
                self.first = ""
            whose = "the stream's unit" if target == self.wanted else "the unit of the first reading"
            raise ValueError(f"the unit {unit[:_LONGEST]!r} cannot be converted to {target!r}, {whose}")
        scale, offset = linear
        return number if linear == (1, 0) else _rounded(scale * number + offset, abs(offset))


def conversion_for(unit: str | None, wanted: str | None) -> tuple[float, float] | None:
    """For a whole series. One with no unit is taken to be in the wanted one."""
    return conversion(unit, _target(wanted, unit)) if unit and wanted else (1.0, 0.0)


@lru_cache(256)
def _target(wanted: str, first: str) -> str:
    """A unit that pint does not know, such as `OD600`, is taken for another name of the other one."""
    if wanted and (conversion(first, wanted) or all(_parse(unit) is not None for unit in (wanted, first))):
        return wanted
    return first


@lru_cache(256)
def conversion(unit: str, target: str) -> tuple[float, float] | None:
    """The scale and offset that turn a number in `unit` into one in `target`, if there are any."""
    unit, target = usual_spelling(unit), usual_spelling(target)
    if unit == target or {unit, target} in ({"°", "°C"}, {"°", "°F"}):
        return 1.0, 0.0
    if (parsed := _parse(unit)) is not None and (parsed_target := _parse(target)) is not None:
        try:
            zero, middle, end = (_registry().convert(x, parsed, parsed_target) for x in (0.0, 50.0, 100.0))
        except Exception:  # pint raises errors of many classes
            return None
        is_linear = abs(zero + end - 2 * middle) <= 1e-9 * abs(end - zero)  # decibels are not
        same_kind = _base_units(parsed) == _base_units(parsed_target)  # pint would turn a percentage into an angle
        return (_rounded((end - zero) / 100, 0, 15), _rounded(zero, 0, 15)) if is_linear and same_kind else None
    return (1.0, 0.0) if unit.lower() == target.lower() else None


def _rounded(number: float, offset: float, digits: int = 12) -> float:
    """Without the noise of the conversion, so that 39.2 °F is exactly 4 °C and 32 °F exactly 0."""
    return float(f"{round(number, digits - 2) if offset else number:.{digits}g}")


def _base_units(unit: Any) -> Any:
    return _registry().get_root_units(unit)[1]


@lru_cache(256)
def _parse(unit: str) -> Any:
    """None for what pint does not know. It evaluates arithmetic, so it is given only products of small powers."""
    parts = re.split("([/·* ])", unicodedata.normalize("NFKC", usual_spelling(unit)).replace("−", "-"))
    factors = [_PLAIN_FACTOR.fullmatch(part) for part in parts[::2]]
    if len(unit) > _LONGEST or not all(factors):
        return None
    parts[::2] = [f"{factor[1]}**{factor[2]}" if factor[2] else factor[1] for factor in factors if factor]
    try:
        return _registry().parse_units("".join(parts))
    except Exception:
        return None


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    registry.define("Torr = torr")
    registry.define("ppb = 1e-9")
    return registry
