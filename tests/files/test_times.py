"""Times as loggers and spreadsheets spell them."""

import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from support.systems import posix_only

from streamsde.errors import UsageError


def moments(start="2024-02-03T22:30", step=timedelta(minutes=45), count=40):
    return [datetime.fromisoformat(start).replace(tzinfo=UTC) + n * step for n in range(count)]


def table(stamps, header="when"):
    return f"{header}\ty\n" + "".join(f"{stamp}\t{n}.5\n" for n, stamp in enumerate(stamps))


def epochs(times):
    return [time.timestamp() for time in times]


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%dT%H:%M:%S.%f000Z",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y, %I:%M %p",
        "%y-%m-%d %H:%M:%S",
        "%d.%m.%Y %H:%M:%S,000",
        "%d.%m.%Y %H.%M.%S",
        "%m.%d.%y %Hh%Mmin%Ss",
        "%d-%m-%Y %H:%M:%S:000",
        "%H:%M:%S %d/%m/%Y",
        "%d-%b-%Y %H:%M:%S",
        "%d %B %Y %H:%M",
        "%b %d, %Y %I:%M %p",
        "%a %b %d %H:%M:%S %Y",
        "%a %b %d %H:%M:%S UTC %Y",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%d_%H-%M-%S",
        "[%Y-%m-%d %H:%M:%S]",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d_%H%M%S",
    ],
)
def test_spellings_of_a_stamp(read, pattern):
    assert read(table(time.strftime(pattern) for time in moments()))[0] == epochs(moments())


@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        ("Date\tTime", "%d/%m/%Y\t%H:%M"),
        ("Zeit\tDatum", "%I:%M:%S %p\t%d.%m.%y"),
        ("date\ttime", "%Y%m%d\t%H:%M"),
        ("Year\tMonth\tDay\tHour\tMinute", "%Y\t%m\t%d\t%H\t%M"),
        ("#YY\tMM\tDD\thh\tmm", "%Y\t%m\t%d\t%H\t%M"),
        ("timestamp", "%Y%m%d%H%M%S"),
        ("start\tstamp", "2020-01-01T00:00\t%Y-%m-%d %H:%M"),
    ],
)
def test_the_time_columns_are_found(read, header, pattern):
    assert read(table((time.strftime(pattern) for time in moments()), header), "y")[0] == epochs(moments())


@pytest.mark.parametrize(
    ("header", "stamps", "seconds"),
    [
        ("t", [0, 0.5], [0, 0.5]),
        ("Time (ms)", [0, 500], [0, 0.5]),
        ("millis", [0, 500], [0, 0.5]),
        ("time_min", [0, 2], [0, 120]),
        ("Time\ty\n[h]", [0, 2], [0, 7200]),
        ("when", [1700000000500, 1700000001000], [1700000000.5, 1700000001]),
        ("time", [1700000000500000000, 1700000001000000000], [1700000000.5, 1700000001]),
        ("Date", [45304.5, 45304.75], epochs(moments("2024-01-13T12:00", timedelta(hours=6), 2))),
        ("time", ["23:59:58.5", "00:00:01"], [86398.5, 86401]),
        ("time", ["11:59 PM", "12:01 a. m."], [86340, 86460]),
        ("elapsed", ["23:00:00", "25:00:00", "100:00:00"], [82800, 90000, 360000]),
        ("time", ["2024-01-13 23:00:00", "2024-01-13 24:00:00"], [1705186800, 1705190400]),
        ("time", ["1/13/2024 23:00", "1/14/2024"], [1705186800, 1705190400]),
    ],
)
def test_counts_and_clocks(read, header, stamps, seconds):
    assert read(table(stamps, header), "y")[0] == seconds


def test_the_order_is_the_one_under_which_time_runs_evenly(read):
    for times in (
        moments(step=timedelta(seconds=1), count=6000),  # the day changes long after the first rows
        moments(step=timedelta(days=1), count=12),
        [datetime(2023 + n // 12, 1 + n % 12, 1, tzinfo=UTC) for n in range(20)],
    ):
        for pattern in ("%d/%m/%Y %H:%M:%S", "%m/%d/%Y %H:%M:%S"):
            for order in (1, -1):
                assert read(table(time.strftime(pattern) for time in times[::order]))[0] == epochs(times)


@pytest.mark.parametrize(
    ("stamps", "flag"),
    [
        (["03/02/2024 10:00", "03/02/2024 10:01"], "--date-order dmy or --date-order mdy"),
        (["01/01/2024", "01/02/2024", "01/03/2024"], "--date-order"),  # days, or months?
        ([45304.5, 45304.75], "--time-unit"),
        (["10:00.5", "10:00.6"], "--interval"),
        (["2024-01-13 10:00 CST", "2024-01-13 10:01 CST"], "--timezone"),
    ],
)
def test_a_doubt_names_the_flag_that_settles_it(read, stamps, flag):
    with pytest.raises(UsageError, match=flag):
        read(table(stamps, "time"))


def test_one_garbled_date_does_not_turn_the_order(read):
    times = moments(step=timedelta(hours=6), count=30)
    stamps = [time.strftime("%m/%d/%Y %H:%M") for time in times]
    assert read(table([*stamps[:3], "22/04/2024 13:00", *stamps[3:]]))[0][4:] == epochs(times[3:])


def test_absurd_stamps_are_unreadable(read):
    stamps = [f"13/01/2024 10:0{n}" for n in range(5)] + ["13/01/2024 10:06 +99:00", f"13/01/2024 {'9' * 30}:00"]
    assert [time != time for time in read(table(stamps))[0]] == [False] * 5 + [True] * 2


def test_flags_settle_doubts(read):
    one_day = table(["03/02/2024 22:30", "03/02/2024 23:15"])
    assert read(one_day, date_order="dmy")[0] == epochs(moments(count=2))
    assert read(table([45304.5, 45304.75], "time"), time_unit="s")[0] == [45304.5, 45304.75]
    with pytest.raises(UsageError, match="cannot be read as --date-order mdy"):
        read(table(["13/02/2024 22:30"]), date_order="mdy")


def test_the_zone_comes_from_the_flag_or_else_the_file(read):
    stamps = [(time + timedelta(hours=1)).strftime("%Y-%m-%d %H:%M") for time in moments()]
    for content, selection in (
        (table(stamps, "Date Time, GMT+01:00"), {}),
        ("Time zone\tEurope/Berlin\n" + table(stamps), {}),
        (table(f"{stamp} GMT+1" for stamp in stamps), {}),
        (table(f"{stamp} CET" for stamp in stamps), {"timezone": "Europe/Berlin"}),
        (table(stamps, "Time (UTC)"), {"timezone": "+01:00"}),
    ):
        assert read(content, **selection)[0] == epochs(moments())


@pytest.mark.parametrize("order", [1, -1])
def test_the_repeated_hour_is_placed_rightly(read, order):
    times = moments("2024-10-26T22:00", timedelta(minutes=10))
    stamps = [time.astimezone(ZoneInfo("Europe/Berlin")).strftime("%d.%m.%Y %H:%M") for time in times]
    assert read(table(stamps[::order]), timezone="Europe/Berlin")[0] == epochs(times)


@posix_only
def test_the_default_zone_is_the_machines_as_on_mqtt(read, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        times, _ = read(table(["1970-01-02 00:00", "1970-01-02 00:01"]))
    time.tzset()
    assert times == [29 * 3600, 29 * 3600 + 60]


def test_the_offset_that_mosquitto_sub_writes_after_a_z(read):
    assert read(table(f"1970-01-01T02:00:0{n}.000000Z+0100" for n in range(3)))[0] == [3600, 3601, 3602]


@pytest.mark.parametrize("spelling", ['"{span}"', "{span.days} days {hour:02}:00:00", "{span.days}.{hour:02}:00:00"])
def test_durations_with_days(read, spelling):
    stamps = [spelling.format(span=timedelta(hours=n), hour=n % 24) for n in range(60)]
    assert read(table(stamps))[0] == [3600 * n for n in range(60)]


def test_epochs_that_a_spreadsheet_has_rounded_are_refused(read):
    with pytest.raises(UsageError, match="lost their last digits"):
        read(table((f"{1.7735e12 + 60_000 * n:.5E}" for n in range(40)), "time"))
