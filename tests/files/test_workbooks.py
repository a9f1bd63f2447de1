"""Workbooks as people save them."""

import io
import zipfile
from datetime import UTC, datetime, timedelta

import openpyxl
import pytest

from streamsde.errors import StreamsdeError, UsageError

TIMES = [datetime(2026, 3, 17, 23) + timedelta(minutes=20 * n) for n in range(6)]
VALUES = [21.125, 21.0, -3.25, 1021.75, 1e-9, 0.1 + 0.7]
READINGS = ([time.replace(tzinfo=UTC).timestamp() for time in TIMES], VALUES)
ROWS = list(zip(TIMES, VALUES, strict=True))
CLEAN = [("time", "level"), *ROWS]


def days(time):
    return (time - datetime(1899, 12, 30)) / timedelta(days=1)


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


SHEETS = {
    "clean": CLEAN,
    "title and empty rows": [("Freezer 2",), (), ("Serial", 4711), CLEAN[0], (), *ROWS[:2], (), *ROWS[2:]],
    "away from the corner": [(), (), *((None, None, *row) for row in CLEAN)],
    "dates as text": [CLEAN[0], *((f"{t:%d/%m/%Y %H:%M}", y) for t, y in ROWS)],
    "day numbers": [CLEAN[0], *((days(t), y) for t, y in ROWS)],
    "dates of every kind": [
        *CLEAN[:4],
        (days(TIMES[3]), VALUES[3]),
        *((f"{t:%d.%m.%Y %H:%M}", y) for t, y in ROWS[4:]),
    ],
    "a date and a clock": [("date", "time", "level"), *((t.date(), t.time(), y) for t, y in ROWS)],
    "both as numbers": [("date", "time", "level"), *((*divmod(days(t), 1), y) for t, y in ROWS)],
    "some numbers as text": [*CLEAN[:2], (TIMES[1], "21,0"), (TIMES[2], "-3,25"), *ROWS[3:]],
    "remarks": [("time", "level", "remark\n(who)"), (*ROWS[0], 'door\t"open"\nagain'), *ROWS[1:]],
    "CSV in one column": [("time,level",), *((f"{t},{y}",) for t, y in ROWS)],
}


@pytest.mark.parametrize("name", SHEETS)
def test_a_sheet_as_it_is_saved_reads_like_a_clean_one(recording, name):
    opened = recording(workbook(log=SHEETS[name]), timezone="UTC")
    record = opened.whole()
    assert (record.time.tolist(), record.values[:, 0].tolist()) == READINGS
    assert opened.notes.lines() == []


def test_columns_and_lines_are_numbered_as_in_the_sheet(recording):
    opened = recording(workbook(log=[*SHEETS["away from the corner"], (None, None, TIMES[-1], "#DIV/0!")]), "4")
    assert opened.whole().values[:6, 0].tolist() == VALUES
    assert opened.notes.lines() == ["cells of 'level' that are not numbers: 1, the first on line 10: '#DIV/0!'"]


def test_durations(read):
    assert read(workbook(log=[CLEAN[0], *((timedelta(hours=20 * n), n) for n in range(3))]))[0] == [0, 72000, 144000]


def test_the_sheet_with_the_readings_is_found_or_asked_for(read):
    notes, other = [("Freezer 2",), ("Serial", 4711)], [("time", "pH"), *((t, 7) for t in TIMES)]
    assert read(workbook(notes=notes, empty=[], hidden=other, log=CLEAN), timezone="UTC") == READINGS
    both = workbook(ph=other, log=CLEAN)
    assert read(both, "level")[1] == read(both, sheet="LOG")[1] == read(both, sheet="2")[1] == VALUES
    with pytest.raises(UsageError, match="choose one with --sheet: 'log', 'ph'"):
        read(both)
    with pytest.raises(UsageError, match="no sheet 'x'; the sheets are 'ph', 'log'"):
        read(both, sheet="x")


def test_a_sheet_too_large_to_hold_is_refused(read):
    with pytest.raises(StreamsdeError, match="XFD9000, past the limit"):
        read(workbook(log=[*CLEAN, *[()] * 8992, {"XFD": 1}]))


def test_an_opendocument_sheet(read):
    cell = '<table:table-cell office:value-type="{}" office:{}="{}"/>'.format
    rows = [cell("string", "string-value", "time") + cell("string", "string-value", "level")]
    rows += [cell("date", "date-value", t.isoformat()) + cell("float", "value", y) for t, y in ROWS]
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml", f'<office:body><table:table table:name="log">{table}</table:table></office:body>'
        )
    assert read(file.getvalue(), timezone="UTC") == READINGS
