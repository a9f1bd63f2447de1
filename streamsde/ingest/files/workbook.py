"""Workbooks (.xlsx, .xls, .ods). A sheet is given as lines of text, so that its table is found as a CSV file's is."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from streamsde.errors import StreamsdeError, UsageError
from streamsde.ingest.files.columns import listed
from streamsde.ingest.files.isolated import isolated

# The library holds a whole sheet in memory, with every empty cell between its corners.
MAX_UNPACKED_BYTES = 1 << 30
MAX_CELLS = 50_000_000

_DIMENSION = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


@dataclass
class Sheet:
    name: str
    separator: str | None  # unknown for a single column, which may hold the lines of a CSV file
    rows: list[str]  # from the first, with each cell in its own column
    share_read: float = 0.0

    def lines(self) -> Iterator[str]:
        for number, row in enumerate(self.rows, 1):
            self.share_read = number / len(self.rows)
            yield row


def open_sheets(path: Path, wanted: str | None) -> list[Sheet]:
    """The sheet with this name or number, or else every visible one."""
    damaged = "it is a damaged workbook, or a zip archive that needs unpacking"
    return [Sheet(*sheet) for sheet in isolated(_read_sheets, str(path), wanted, damaged=damaged)]


def _read_sheets(path: str, wanted: str | None) -> Iterator[tuple[str, str | None, list[str]]]:
    from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

    _check_size(Path(path))
    try:
        with Path(path).open("rb") as file:  # by its path, the library would go by the name's ending
            book = CalamineWorkbook.from_filelike(file)
    except PasswordError:
        raise StreamsdeError("it is a workbook with a password; save a copy without one") from None
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    visible = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    for name in [_find(wanted, [each.name for each in sheets], visible)] if wanted else visible:
        sheet = book.get_sheet_by_name(name)
        rows = sheet.iter_rows(preserve_errors=True) if sheet.start else ()
        if sheet.start and sheet.width > 1:
            margin = "\t" * sheet.start[1]
            yield name, "\t", [margin + "\t".join(map(_quoted, map(_text, row))) for row in rows]
        else:
            yield name, None, ["".join(map(_text, row)) for row in rows]


def _check_size(path: Path) -> None:
    with suppress(NotImplementedError, RuntimeError):  # an archive that only the library may be able to open
        if not zipfile.is_zipfile(path):
            return
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise StreamsdeError("it unpacks to more than the limit of 1 GiB; save the sheet as CSV")
            for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
                with archive.open(name) as sheet:
                    corner = _DIMENSION.search(sheet.read(4096))
                if corner and _column_number(corner[1]) * int(corner[2]) > MAX_CELLS:
                    raise StreamsdeError(
                        f"a sheet reaches to cell {(corner[1] + corner[2]).decode()}, past the limit of "
                        f"{MAX_CELLS:,} cells; delete stray cells, or save the sheet as CSV"
                    )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _find(wanted: str, names: list[str], visible: list[str]) -> str:
    for name in names:
        if name.strip().casefold() == wanted.strip().casefold():
            return name
    if re.fullmatch("[0-9]{1,4}", wanted) and 1 <= int(wanted) <= len(visible):
        return visible[int(wanted) - 1]
    raise UsageError(f"there is no sheet {wanted!r}; the sheets are {listed(names)}")


def _text(cell: Any) -> str:
    if type(cell) is float:
        text = repr(cell).removesuffix(".0")
        return text + "0" if _LIKE_THOUSANDS.fullmatch(text) else text  # 1.2340 cannot be read as thousands
    if type(cell) is str:
        return " ".join(cell.splitlines())
    if isinstance(cell, timedelta):
        return f"{cell.days} days {(datetime.min + cell % timedelta(days=1)).time()}"
    return str(getattr(cell, "value", cell))  # an error, such as #N/A, has its text there


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if '"' in text or "\t" in text else text
