"""Every series of a file in one pass."""

from collections import defaultdict

from streamsde.ingest.files.many import AllSeries
from streamsde.ingest.files.selection import Selection


def read_all(path, content, **options):
    path.write_text(content, encoding="utf-8")
    found = defaultdict(list)
    for piece in AllSeries(path, Selection(), **options):
        found[piece.name, piece.unit, *piece.labels.values()] += zip(piece.time, piece.values, strict=True)
    return found


def test_a_long_export_whose_series_take_turns(tmp_path):
    rows = "".join(f"a,{t},{t}\nb,{-t} mV,{t}\n" for t in range(6000))
    assert read_all(tmp_path / "log", "entity_id,state,time\n" + rows) == {
        ("a", None, "a"): [(t, t) for t in range(6000)],
        ("b", "mV", "b"): [(t, -t) for t in range(6000)],
    }


def test_an_export_whose_first_thousand_rows_share_their_time(tmp_path):
    rows = "".join(f"s{n},{n},{1_767_000_000 + t}\n" for t in range(2) for n in range(1000))
    found = read_all(tmp_path / "log", "entity_id,state,last_changed\n" + rows)
    assert found["s7", None, "s7"] == [(1_767_000_000, 7), (1_767_000_001, 7)]


def test_influx_series_are_told_apart_by_their_tags(tmp_path):
    rows = [f",,{n},1970-01-01T00:00:0{t}Z,{n},co2,air,{room}\n" for n, room in enumerate("ab") for t in range(3)]
    found = read_all(tmp_path / "log", ",result,table,_time,_value,_field,_measurement,room\n" + "".join(rows))
    assert found == {("co2", None, "co2", "air", room): [(t, n) for t in range(3)] for n, room in enumerate("ab")}


def test_each_column_of_a_wide_file_in_its_own_unit(tmp_path):
    content = "t,a (°F),b,note\n0,32,1,x\n1,,2,\n2,41,3,y\n"
    found = read_all(tmp_path / "log", content, units=lambda labels, column: "°C" if column != "b" else None)
    assert found == {("a (°F)", "°C"): [(0, 0), (2, 5)], ("b", None): [(0, 1), (1, 2), (2, 3)]}
