"""What to read from a file. Whatever is left unset is found from the file itself."""

from dataclasses import dataclass

DATE_ORDERS = ("dmy", "mdy", "ymd")
TIME_UNITS = ("ns", "us", "ms", "s", "min", "h", "d", "excel")


@dataclass(frozen=True)
class Selection:
    """Columns are given by name, or by number from 1."""

    values: tuple[str, ...] = ()
    inputs: tuple[str, ...] | None = None  # unset: none, or those of a file that `streamsde export` wrote
    time: tuple[str, ...] = ()  # one column, or a date's and a clock's
    where: tuple[tuple[str, str], ...] = ()  # keep the rows that hold this text in this column
    timezone: str | None = None
    default_timezone: str | None = None  # where the file names none either; None is this machine's
    date_order: str | None = None
    time_unit: str | None = None
    interval: float | None = None  # between the rows of a file that has no times
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None  # of a workbook, by name or by number from 1
    units: tuple[str | None, ...] = ()  # to convert each value to
    input_units: tuple[str | None, ...] = ()
    all_series: bool = False  # take every column of numbers, and let a long export hold several series
    hints: tuple[str, ...] = ()  # names that a config or model gives to the value, used if the file has one of them
