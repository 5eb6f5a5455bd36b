"""Logs as warehouses and spreadsheets export them."""

import gzip
import json
import pickle
import sqlite3
import zipfile
from contextlib import closing
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from frozen.data.freeze.rows import read_rows
from frozen.data.freeze.window_rows import write_rows
from frozen.data.read.database import connect
from frozen.data.read.log import Log
from frozen.data.read.reader import open_table
from frozen.data.read.values import Cell
from frozen.data.spec.tables import Reading
from frozen.errors import AssayError
from tests.frozen.data.logs import clean_log, frozen_log, write_spec

LOG = clean_log()
LONG_ID = 1_234_567_890_123_456_789


@pytest.fixture(scope="module")
def db():
    with connect("America/New_York") as db:
        yield db


@pytest.fixture
def read(db, tmp_path):
    """Type one column: an Arrow array as Parquet, a string as JSON values, and a list as CSV."""

    def read(cells, typed=Cell.required_id, **keys):
        if isinstance(cells, pa.Array):
            pq.write_table(pa.table({"x": cells}), path := tmp_path / "cells.parquet")
        elif isinstance(cells, str):
            (path := tmp_path / "cells.jsonl").write_text("".join(f'{{"x": {x}}}\n' for x in cells.split()))
        else:
            pd.DataFrame({"id": "row", "x": cells}).to_csv(path := tmp_path / "cells.csv", index=False)
        [file] = open_table(db, path, Reading(**keys), "x")
        return [value for (value,) in file.execute(file.select(typed(Cell(file, "x"))))]

    return read


def save(table, path):
    if path.suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True)
    elif path.suffix == ".parquet":
        table.to_parquet(path)
    else:
        table.to_csv(path, index=False)


def loaded(db, folder, column, **keys):
    spec = write_spec(folder, **keys)
    db.execute("DROP TABLE IF EXISTS log")
    log = Log(db, spec, spec.log)
    log.load("log", {}, log.find_outcomes(spec.split.test), spec.split.test)
    return [value for (value,) in db.execute(f"SELECT {column} FROM log").fetchall()]


@pytest.mark.parametrize("typed", [Cell.required_id, Cell.category])
def test_a_number_is_one_id_whatever_carried_it(read, typed):
    spellings = ["12000000", "12000000.0", "12000000.000000000", "1.2E7"]
    assert set(read(spellings, typed) + read('12000000 1.2e7 "12000000.0"', typed)) == {"12000000"}
    assert read(["1e+05", "7,0", "1.000"], typed, decimal=",") == ["100000", "7", "1.000"]
    for kind in (pa.decimal128(38, 9), pa.decimal256(76, 38), pa.decimal256(40, 2)):
        cells = pa.array([Decimal(LONG_ID), Decimal(0), Decimal(100), Decimal("-0.5")], kind)
        assert read(cells, typed) == [str(LONG_ID), "0", "100", "-0.5"]
    assert read([f"{LONG_ID}.000000000"], typed) == [str(LONG_ID)]


def test_ids_that_only_look_alike_stay_apart(read):
    texts = ["007", "7", "007.0", "1.1", "1.10", "1.0.0", "1e5", "12e34", "100000", "1,0", "1"]
    assert read(texts) == read(texts, Cell.category) == texts
    assert len(set(read(pa.array([b" \x01", b"\x01 ", b"\x01", b"\\x01", b"a ", b"a"])))) == 6


def test_bytes_truth_values_and_items_are_spelt_as_text_is(read):
    assert read(pa.array(["Zoë's".encode()])) == ["Zoë's"]
    assert read(["True", "FALSE"], Cell.category) == read(pa.array([True, False]), Cell.category)
    assert read(pa.array([[1.0, 2.5]]), Cell.items) == read(["1|2.5"], Cell.items) == [["1", "2.5"]]


@pytest.mark.parametrize("typed", [Cell.required_id, Cell.category])
@pytest.mark.parametrize(
    "cells",
    [pa.array([2.0**24], pa.float32()), pa.array([2.0**53]), "1.2345678901234568e18", ["9007199254740994.0"]],
    ids=["float32", "float64", "JSON", "CSV"],
)
def test_a_float_past_its_exact_range_is_refused(read, cells, typed):
    with pytest.raises(AssayError, match="lost their last digits"):
        read(cells, typed)


def test_users_lists_and_side_keys_match_across_files_of_other_types(tmp_path):
    log = LOG.assign(user_id=LOG.user_id.str[1:].astype(int), visit=LOG.shown_at // 86_400)
    users = pd.DataFrame({"user_id": range(12), "age": range(12)})
    keys = {"group": "visit", "users": {"file": "users.csv", "columns": {"age": "category"}}}
    users.to_csv(tmp_path / "users.csv", index=False)
    whole = frozen_log(tmp_path, log, **keys).manifest.files

    (tmp_path / "parts").mkdir()
    log[:200].to_parquet(tmp_path / "parts/a.parquet")
    log[200:].astype({"user_id": float, "visit": float}).to_csv(tmp_path / "parts/b.csv", index=False)
    users.astype(float).to_csv(tmp_path / "users.csv", index=False)
    assert frozen_log(tmp_path, log="parts", **keys).manifest.files == whole


@pytest.mark.parametrize("log", ["table", "table/data", "table/data/dt=1", "table/**/*.parquet"])
@pytest.mark.parametrize(
    ("marker", "name"),
    [("metadata/v2.metadata.json", "Iceberg"), (".hoodie/1.commit", "Hudi"), ("_delta_log/0.json", "Delta")],
)
def test_a_table_format_is_refused_however_its_files_are_named(tmp_path, log, marker, name):
    for file in (tmp_path / "table" / marker, tmp_path / "table/data/dt=1/0.parquet"):
        file.parent.mkdir(parents=True)
        file.write_text("{}")
    with pytest.raises(AssayError, match=f"{name} table"):
        write_spec(tmp_path, log=log)


@pytest.mark.parametrize("log", ["unload", "unload/*"])
def test_a_manifest_is_not_rows_and_a_part_that_it_lacks_is_refused(tmp_path, log):
    (folder := tmp_path / "unload").mkdir()
    for name in ("0000_part_00", "cargo_manifest.csv.metadata", "README.md"):
        (folder / name).write_text("text")
    (folder / "manifest").write_text(json.dumps({"entries": [{"url": "s3://bucket/0000_part_00"}]}))
    assert [file.name for file in write_spec(tmp_path, log=log).files()] == ["0000_part_00"]

    (folder / "0001_part_00").write_text("text")
    with pytest.raises(AssayError, match="does not list 0001_part_00"):
        write_spec(tmp_path, log=log)


def write_zip(path, member):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(member, "text")


def write_sqlite(path):
    with closing(sqlite3.connect(path)) as database:
        LOG.to_sql("log", database)


WRITERS = {
    "a workbook": lambda path: write_zip(path, "xl/workbook.xml"),
    "a zip archive": lambda path: write_zip(path, "log.csv"),
    "Avro": lambda path: path.write_bytes(b"Obj\x01\x04"),
    "ORC": lambda path: pyarrow.orc.write_table(pa.table(LOG), path),
    "Feather": LOG.to_feather,
    "SQLite": write_sqlite,
    "pickle": lambda path: path.write_bytes(pickle.dumps(LOG)),
    "gzip": lambda path: path.write_bytes(gzip.compress(b"text")),
}


@pytest.mark.parametrize("name", WRITERS)
def test_an_unread_format_is_named(db, tmp_path, name):
    WRITERS[name](tmp_path / "log")
    with pytest.raises(AssayError, match=f" is .*{name}"):
        open_table(db, tmp_path / "log", Reading(), "x")


@pytest.mark.parametrize("header", ["ORCID,x", "ORC,x", "Obj,x", "PK,x"])
def test_a_header_that_begins_like_another_format_is_text(db, tmp_path, header):
    (tmp_path / "log").write_text(f"{header}\n1,2\n")
    assert open_table(db, tmp_path / "log", Reading(), "x")[0].header == header.split(",")


@pytest.mark.parametrize("with_commas", ["price", "dwell"])
@pytest.mark.parametrize("second", ["csv", "parquet", "jsonl"])
def test_a_point_beside_a_decimal_comma_needs_the_decimal_key(db, tmp_path, with_commas, second):
    LOG[:9].assign(price="1.250").to_csv(tmp_path / "log0.csv", index=False)
    later, path = LOG[9:18].assign(**{"price": "1.250", with_commas: "999,50"}), tmp_path / f"log1.{second}"
    save(later, path)
    with pytest.raises(AssayError, match=r"`1\.250`.*`999,50`.*`decimal"):
        loaded(db, tmp_path, "price", log="log*")
    assert set(loaded(db, tmp_path, "price", log="log*", decimal=",")) - {999.5} == {1250}


def test_a_column_that_shows_its_point_to_be_decimal_may_stand_beside_commas(db, tmp_path):
    LOG[:2].assign(price=["1.250", "0.5"], dwell="999,50").to_csv(tmp_path / "log.csv", index=False)
    assert loaded(db, tmp_path, "price") == [1.25, 0.5]


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("2024-03-10 00:00:00.000 Z", None),
        ("2024-03-10 00:00:00.000 Z", "%Y-%m-%d %H:%M:%S.%f Z"),
        ("2024-03-10 00:00:00 Z", "%Y-%m-%d %H:%M:%S %z"),
        ("20240310T000000Z", "%Y%m%dT%H%M%SZ"),
        ("Sun, 10 Mar 2024 00:00:00 GMT", "%a, %d %b %Y %H:%M:%S GMT"),
        ("10/03/2024 09:00+09:00", "%d/%m/%Y %H:%M+09:00"),
        ("09/03/2024 19:00", "%d/%m/%Y %H:%M"),
    ],
)
def test_a_zone_that_is_written_out_holds_over_the_specs(read, text, form):
    assert read([text], Cell.time, time_format=form) == [1_710_028_800_000]


def test_sparks_vectors_are_read_dense_or_sparse(read):
    structs = [{"type": 1, "size": None, "indices": None, "values": [0.5, 0, 2]}]
    structs += [{"type": 0, "size": 3, "indices": [0, 2], "values": [0.5, 2]}]
    for cells in (pa.array(structs), list(map(json.dumps, structs)), ["[0.5,0,2]", "(3,[0,2],[0.5,2.0])"]):
        assert read(cells, lambda cell: cell.vector(3)) == [[0.5, 0, 2]] * 2


def nested_log():
    device = [
        {"geo": {"city": city}, "price": price} for city, price in zip(LOG.city, LOG.price, strict=True)
    ]
    event = [{"clicked": clicked, "kind": "view"} for clicked in LOG.clicked]
    return LOG.drop(columns=["city", "price", "clicked"]).assign(device=device, event=event)


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_a_field_of_a_struct_is_read_as_a_column_is(tmp_path, suffix):
    items = pd.DataFrame({"item_id": LOG.item_id.unique()})
    items["about"] = [{"brand": item[-1]} for item in items.item_id]
    save(nested_log(), tmp_path / f"log.{suffix}")
    save(items, tmp_path / f"items.{suffix}")
    spec = write_spec(
        tmp_path,
        log=f"log.{suffix}",
        label="event.clicked",
        context={"device.price": "number", "Device.Geo.City": "category", "event.kind": "category"},
        items={"file": f"items.{suffix}", "columns": {"about.brand": "category"}},
    )
    rows, ids = read_rows(spec, spec.log[0], {})
    assert rows["device_price"].to_pylist() == LOG.price[ids["row_id"].to_numpy()].tolist()
    assert (len(rows["device_geo_city"].unique()), len(rows["about_brand"].unique())) == (3, 10)

    write_rows(spec, "test", tmp_path / "rows.csv")
    assert "clicked" not in (tmp_path / "rows.csv").read_text()
    again, _ = read_rows(spec, tmp_path / "rows.csv", {})
    cells = rows.slice(len(rows) - len(again)).to_pylist()
    assert sorted(map(str, again.to_pylist())) == sorted(map(str, cells))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"label": "event.clicked", "context": {"event": "category"}}, "is the label"),
        ({"label": "event.clicked", "context": {"Event.Clicked": "number"}}, "is the label"),
        (
            {"label": {"column": "event", "filled": True}, "context": {"event.kind": "category"}},
            "is the label",
        ),
        ({"label": "event.clicked", "context": {"device.os": "category"}}, r"no column.*device\.geo\.city"),
    ],
)
def test_no_part_of_the_labels_column_can_be_shown_and_a_wrong_field_is_named(db, tmp_path, keys, message):
    save(nested_log(), tmp_path / "log.jsonl")
    with pytest.raises(AssayError, match=message):
        loaded(db, tmp_path, "label", log="log.jsonl", **keys)


def test_a_label_may_be_whether_a_cell_is_filled(db, tmp_path):
    bought_at = ["2024-03-11 10:00", "", "NaT", "\\N", "0"]
    LOG[:5].assign(bought_at=bought_at).to_csv(tmp_path / "log.csv", index=False)
    label = {"column": "bought_at", "filled": True}
    assert loaded(db, tmp_path, "label", label=label) == [1, 0, 0, 0, 1]
    assert "bought_at" not in db.table("log").columns
    with pytest.raises(AssayError, match="is the label"):
        loaded(db, tmp_path, "label", label=label, context={"Bought At": "time"})


def test_lists_of_one_row_are_named_as_the_cause(tmp_path):
    with pytest.raises(AssayError, match="lists have one row"):
        frozen_log(tmp_path, LOG.assign(request=LOG.index), group="request")
