"""Finding the table, its columns and its numbers."""

import gzip
import math
import os
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from streamsde.errors import StreamsdeError, UsageError
from streamsde.ingest.files.isolated import isolated
from streamsde.ingest.files.recording import Recording
from streamsde.ingest.files.selection import Selection

CLEAN = "time,Temp °C\n0,21.5\n10,-3.25\n20,1021.75\n"
READINGS = ([0, 10, 20], [21.5, -3.25, 1021.75])
BODY = CLEAN.partition("\n")[2]
LABVIEW = (
    "LabVIEW Measurement\t\nWriter_Version\t2\nDecimal_Separator\t,\nDate\t2024/01/13\nTime\t10:00:00,5\n"
    "***End_of_Header***\t\n\t\nChannels\t2\t\t\nSamples\t3\t3\t\nY_Unit_Label\tV\tK\t\nX_Dimension\tTime\tTime\t\n"
    "X0\t0,0E+0\t0,0E+0\t\nDelta_X\t10,000000\t10,000000\t\n***End_of_Header***\t\t\t\n"
)

SPELLINGS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "latin-1": CLEAN.encode("latin-1"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zero bytes": CLEAN.replace("\n10", "\n\0\0\0\00010"),
    "pipes": CLEAN.replace(",", " | "),
    "spaces": '# time   "Temp °C"\n  0   21.5\n 10   -3.25\n 20 1021.75\n',
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'time,Temp °C\n0,"21,5"\n10,"-3,25"\n20,"1.021,75"\n',
    "thousands": CLEAN.replace("1021.75", '"1,021.75"'),
    "spaced thousands": "time;Temp °C\n0;21,5\n10;−3,25\n20;1\u202f021,75\n",
    "units in cells": "time,Temp °C\n0,21.5 °C\n10,-3.25 °C\n20,1021.75 °C\n",
    "title": "sep=,\nFreezer 2\n\nExported,2024-01-13\nSerial,4711\n" + CLEAN,
    "units row": "time,Temp °C\ns,°C\n" + BODY,
    "groups row": "Logger,Probe\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "empty rows": CLEAN.replace("\n10", "\n\n , \n10") + ",\n,\n",
    "trailing separators": "time,Temp °C\n" + BODY.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("\n20", "\ntime,Temp °C\n20"),
    "a table with other columns": CLEAN.replace("\n20,1021.75", "\nTemp °C,x,time\n1021.75,1,20"),
    "newest first": "time,Temp °C\n20,1021.75\n10,-3.25\n0,21.5\n",
    "index column": ",time,Temp °C\n0,0,21.5\n1,10,-3.25\n2,20,1021.75\n",
    "row numbers with no name": "time\tTemp °C\n1\t0\t21.5\n2\t10\t-3.25\n3\t20\t1021.75\n",
    "other case": CLEAN.replace("time,Temp", " TIME , temp"),
    "serial in the name": 'time,"Temp °C (S/N: 12, 13)"\n' + BODY,
    "toa5": '"TOA5","a","CR1000","12"\n"time","RECORD","Temp °C"\n"s","RN","C"\n"","","Avg"\n'
    "0,7,21.5\n10,8,-3.25\n20,9,1021.75\n",
    "labview without times": LABVIEW + "X_Value\tU\tTemp °C\tComment\n\t1,0\t21,5\n\t1,0\t-3,25\n\t1,0\t1021,75\n",
    "labview with times for each": LABVIEW
    + "X_Value\tU\tX_Value\tTemp °C\tComment\n0\t1\t0\t21,5\n1\t1\t10\t-3,25\n2\t1\t20\t1021,75\n",
    "settings": "Well 7\n[Series]\n  Start = 10:00 13/01/24\n  Range   =50.0 m\nrate=10,0\n" + CLEAN,
    "settings under the header": "time,Temp °C\ninterval = 10\ngain,=,2\n" + BODY,
    "short header": "time,Temp °C\n" + BODY.replace("\n", ",7,0.5\n"),
    "short header, semicolons, repeated": "time;Temp °C\n0;21,5;7\n10;-3,25;7\ntime;Temp °C\n20;1021,75;7\n",
    "short header, many columns": "time\tTemp °C\n" + BODY.replace(",", "\t").replace("\n", "\t7" * 6 + "\n"),
    "brackets": CLEAN.replace("-3.25", "(3.25)"),
    "trailing minus": CLEAN.replace("-3.25", "3.25-"),
    "json list": '// log\n[{"time":0,"Temp °C":21.5},\n{"time":10,"Temp °C":-3.25},\n{"time":20,"Temp °C":1021.75,}]',
    "json lines": '{"time":0,"Temp °C":21.5}\n\n{"Temp °C":"-3.25","time":10}\n{"time":20,"Temp °C":1021.75}',
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_it_is_saved_reads_like_a_clean_one(recording, spelling):
    opened = recording(SPELLINGS[spelling], "Temp °C")
    record = opened.whole()
    assert (record.time.tolist(), record.values[:, 0].tolist()) == READINGS
    assert opened.notes.lines() == []


def test_columns_are_found_without_flags(read):
    assert read(CLEAN) == read(BODY) == read(SPELLINGS["toa5"]) == read(BODY, "2") == READINGS
    assert read("T,time\n1,0\n2,10\n") == ([0, 10], [1, 2])
    assert read("y\n1\n2\n3\n", interval=0.5) == ([0, 0.5, 1], [1, 2, 3])
    assert read('{"t":1,"a":{"b":2}}\n{"t":2,"a":{"b":3}}', "a.b") == ([1, 2], [2, 3])
    assert read("t,door\n0,on\n1,off\n2,on\n") == ([0, 1, 2], [1, 0, 1])


@pytest.mark.parametrize(
    ("content", "value", "message"),
    [
        ("t,u,y\n0,1,2\n1,1,2\n", None, "--value: 'u', 'y'"),
        (CLEAN, "Tmp °C", "did you mean 'Temp °C'"),
        ("t,y,y\n0,1,2\n1,1,2\n", "y", "the number of one"),
        ("a,latency_time,b\n3,5,1\n1,2,5\n2,7,2\n1,1,1\n", "b", "--time"),
        ("t\ty\n0\t1,234\n1\t1,567\n", "y", "--decimal"),
        ("t;y\n0;998\n1;1.013\n", "y", "--decimal"),
        ("t,y\n0,21,5\n1,21,6\n2,21,7\n", "y", "decimal commas"),
        ("", None, "empty"),
        ("t,y\n", None, "no rows"),
        (b"PK\x03\x04", None, "damaged workbook"),
        (b"PAR1 cut short", None, "damaged"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], None, "cannot read"),
        ('{\n"t": 1\n}', None, "one object a line"),
        pytest.param("1," * 1_000_000, None, "limit of 1,000,000", id="long line"),
        pytest.param('t,y\n0,1\n1,"2\n' + "2,3\n" * 100_000, None, "quote is never closed", id="open quote"),
    ],
)
def test_a_doubt_is_an_error_that_names_the_cause(read, content, value, message):
    with pytest.raises(StreamsdeError, match=message):
        read(content, value)


def test_the_decimal_mark_of_a_doubtful_cell_comes_from_the_file_or_the_flag(read):
    assert read("t;y\n0;7,870\n1;7,970\n")[1] == [7.87, 7.97]
    assert read('t,y\n0,999.5\n1,"1,001"\n')[1] == [999.5, 1001]
    assert read("t;y\n0;999,5\n1;1.001\n")[1] == [999.5, 1001]
    assert read("t\ty\tz\n0\t1,234\t0,5\n", "y")[1] == [1.234]
    assert read("t\ty\n0\t1,234\n", decimal=".")[1] == [1234]


def test_what_cannot_be_used_is_noted_with_its_line(recording):
    opened = recording("t,y\n0,1\n1,Err\n2,3,4\n# pause\n3,1_0\n4,n/a\n5,6\n6,7\n7,8\nTotal,25\n")
    (chunk,) = opened
    assert chunk.refused == dict.fromkeys([(1, 0), (2, 0), (3, 0)], "malformed")
    assert sorted(opened.notes.lines()) == [
        "cells of 'y' that are not numbers: 2, the first on line 3: 'Err'",
        "comment lines skipped: 1, the first on line 5: '# pause'",
        "rows with more cells than there are columns: 1, the first on line 4: '2,3,4'",
        "rows without a readable time: 1, the first on line 11: 'Total'",
    ]


def test_rows_above_the_header_are_not_dropped_silently(recording):
    opened = recording("0,1\n1,2\nt,y,u\n2,3,4\n3,4,5\n", "y")
    assert opened.whole().time.tolist() == [2, 3]
    assert opened.notes.lines() == ["rows above the header, skipped: 2, the first on line 1: '0,1'"]


def test_an_empty_input_holds_and_a_missing_one_is_unknown(recording):
    rows = "t,u,y\n0,,1\n1,5,1\n2,,1\n3,unavailable,1\n4,,1\n5,ON,1\n" + "".join(f"{t},,1\n" for t in range(6, 5000))
    inputs = recording(rows, "y", inputs=("u",)).whole().inputs[:, 0]
    np.testing.assert_equal(inputs, [math.nan, 5, 5, math.nan, math.nan] + [1] * 4995)


def test_a_reading_cannot_be_its_own_input(recording):
    with pytest.raises(UsageError, match="must not see"):
        recording(CLEAN, "2", inputs=("Temp °C",))


def long_export(*series, key="entity_id"):
    return f"{key},state,time\n" + "".join(f"{name},{value},{time}\n" for name, time, value in series)


def test_several_series_are_never_mixed(read):
    stacked = long_export(*((name, t, t) for name in "ab" for t in range(3000)))
    in_turns = long_export(*(("ab"[t % 2], t, t) for t in range(30)), key="source")
    for content in (stacked, in_turns):
        with pytest.raises(UsageError, match=r"--where \w+=a. The rows have 'a', 'b'"):
            read(content)
    assert read(in_turns, where=(("source", "b"),))[0] == list(range(1, 30, 2))
    with pytest.raises(UsageError, match="no row has entity_id=c; the rows have 'a', 'b'"):
        read(stacked, where=(("entity_id", "c"),))


def test_a_comment_or_a_line_cut_short_is_no_series(read):
    assert read(long_export(("room", 0, 5), ("room", 1, 6)) + "ro")[1][:2] == [5, 6]
    assert read("t,y,name\n0,1,start\n1,2,start\n2,3,end\n", "y")[1] == [1, 2, 3]


def test_an_input_may_be_another_series_of_a_long_export(recording):
    heater = [("heater", 5 + t / 2, t) for t in range(9000)]
    content = long_export(*heater, *(("room", t, 20) for t in range(5000)))
    opened = recording(content, "room", inputs=("heater",))
    record = opened.whole()
    assert (opened.signal, record.input_names) == ("room", ("heater",))
    np.testing.assert_equal(record.inputs[:, 0], [math.nan] * 5 + [min(2 * t, 8999) for t in range(4995)])
    with pytest.raises(UsageError, match="another entity_id"):
        recording(content, inputs=("entity_id=room",), where=(("entity_id", "room"),))


def test_parquet_keeps_every_bit(tmp_path):
    start, values = datetime(2024, 3, 31, tzinfo=UTC), np.random.default_rng(0).normal(size=5000)
    times = [start + timedelta(seconds=1.25 * n) for n in range(5000)]
    columns = {
        "y": values,
        "when": pa.array(times, pa.timestamp("ns", "Europe/Berlin")),
        "u": [True, None] * 2500,
        "extra": [[1]] * 5000,
        "label": pa.array(["a"] * 5000).dictionary_encode(),
    }
    parquet.write_table(pa.table(columns), tmp_path / "log", row_group_size=700)
    record = Recording(tmp_path / "log", Selection(values=("y",), inputs=("u",))).whole()
    assert record.time.tolist() == [time.timestamp() for time in times]
    assert record.values[:, 0].tolist() == values.tolist()
    assert (record.inputs == 1).all()


def test_a_reader_that_aborts_gives_an_error():
    with pytest.raises(StreamsdeError, match="it is damaged"):
        list(isolated(os._exit, 1, damaged="it is damaged"))


LOGGERS = [
    ("hobo_semicolon_decimal_comma.txt", "Temp (°C) LGR S/N: 20024370,  #20024370", 101, "2023-10-09T05:00Z", 7.87),
    ("hobo_title_ampm.csv", "Temp", 49, "2019-11-05T14:00+01:00", 21.855),
    ("campbell_toa5.dat", "Temperature_Avg", 100, "2019-05-26T12:00Z", -2.071),
    ("labview.lvm", "Pressão ABS. (MPa)", 9, "1970-01-01T00:00Z", 1.833787),
    ("influxdb_annotated.csv", "_value", 21, "2025-05-08T12:17Z", 2.185),
    ("tide_gauge_meds.csv", "SLEV(metres)", 292, "2003-01-01T05:00Z", 0.57),
    ("home_assistant_history.csv", "state", 30, "2026-05-26T07:00Z", 0.0),
    ("separate_date_time.csv", "Min", 99, "2025-10-29T00:00Z", 13.28),
]


@pytest.mark.parametrize(("file", "value", "count", "first_time", "first_value"), LOGGERS)
def test_real_logger_files(data, file, value, count, first_time, first_value):
    where = (("_field", "co2_ppm"),) if "influx" in file else ()
    record = Recording(data / "loggers" / file, Selection(values=(value,), where=where)).whole()
    assert np.isfinite(record.values).sum() == count
    assert (record.time[0], record.values[0, 0]) == (datetime.fromisoformat(first_time).timestamp(), first_value)
    assert (np.diff(record.time) > 0).all()


def test_settings_above_rows_with_no_header(recording):
    settings = "Well record of today\n[Channel 1 of 3]\n  Start date / time =00:00:09 17/03/26\n  Range =50.0  m\n"
    rows = "".join(f"2026/03/17 09:{n:02}:00.0   {n}.5   12.0\n" for n in range(9))
    opened = recording(f"{settings}[Data]\n9\n{rows}END OF DATA\n", "3")
    (chunk,) = opened
    assert chunk.values[:9, 0].tolist() == [n + 0.5 for n in range(9)]
    assert chunk.refused == {(9, 0): None}


@pytest.mark.parametrize(
    "content",
    [
        "time y\n2026-03-17 09:00:00 1.5\n2026-03-17 09:01:00 2.5\n",
        "y,z\n2026-03-17 09:00:00,1.5,7\n2026-03-17 09:01:00,2.5,7\n",
        "time,y\n7,2026-03-17 09:00:00,1.5\n8,2026-03-17 09:01:00,2.5\n",
    ],
)
def test_a_short_header_keeps_its_names_over_their_own_columns(read, content):
    assert read(content, "y", timezone="UTC") == ([1773738000, 1773738060], [1.5, 2.5])


def test_whole_numbers_under_a_short_header_are_read_once_the_decimal_mark_is_given(read):
    assert read("t,y\n0,21,5\n1,22,6\n2,21,7\n", "y", decimal=".")[1] == [21, 22, 21]


@pytest.mark.parametrize(
    ("content", "wanted", "unit", "values"),
    [
        ("t,y\n0,4.0 °C\n1,39.2 °F\n", None, "°C", [4, 4]),
        ("t,y\n0,1.5 GiB\n1,512 MiB\n", None, "GiB", [1.5, 0.5]),
        ("t,y\n0,39.2 °F\n1,5 °C\n", "°C", "°C", [4, 5]),
        ("t,y (°F)\n0,39.2\n1,41\n", "°C", "°C", [4, 5]),
        ("t,y\ns,degF\n0,39.2\n1,41\n", None, "°F", [39.2, 41]),
        ('t,"y, °F (S/N: 12)"\n0,39.2\n1,41\n', None, "°F", [39.2, 41]),
        ("t,y (A)\n0,1\n1,2\n", "mbar", "mbar", [1, 2]),
        ("t,y,unit\n0,4,C\n1,41,F\n", None, "°C", [4, 5]),
        ("t,y (left)\n0,1\n1,2\n", None, None, [1, 2]),
    ],
)
def test_units(recording, content, wanted, unit, values):
    opened = recording(content, "y", units=(wanted,))
    assert (opened.units, opened.whole().values[:, 0].tolist()) == ((unit,), values)


def test_a_unit_that_cannot_be_converted_is_named(recording):
    opened = recording("t,y\n0,4 °C\n1,12 V\n")
    (chunk,) = opened
    assert chunk.refused == {(1, 0): "malformed"}
    assert "the unit 'V' cannot be converted to '°C'" in opened.notes.lines()[0]


@pytest.mark.parametrize(
    ("content", "zone"),
    [("time (GMT+1),y\n2026-03-17 09:00,1\n", "+01:00"), ("t,y\n2026-03-17T09:00-02:15,1\n", "-02:15")],
)
def test_a_recording_tells_its_zone(recording, content, zone):
    assert recording(content).zone == zone


def test_units_that_differ_by_a_prefix_are_converted_to_the_first(read):
    assert read("t,T\n0,1.5 K\n1,1.1 K\n2,850 mK\n3,20 mK\n")[1] == pytest.approx([1.5, 1.1, 0.85, 0.02])


def test_only_an_export_has_its_other_columns_taken_for_inputs(recording):
    rows = "time,value,other\n" + "".join(f"170000000{n}{{0}},{n}.5,{n}.25\n" for n in range(5))
    assert recording(rows.format("")).input_names == ()
    assert recording(rows.format(".0")).input_names == ("other",)
