"""Whatever type a column has in Parquet, and however pandas holds it, `score` reads what the freeze read."""

import json
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from frozen.data.spec.tables import Reading
from frozen.errors import AssayError
from frozen.serving import loader, training_profile
from frozen.serving.column_parser import ColumnParser
from tests.frozen.data.logs import MARCH_10, clean_log, code, write_spec
from tests.frozen.serving.test_frames import reader_of

ROWS = 300
LONG_ID = 1_234_567_890_123_456_789
SPARK_VECTOR = pa.struct(
    {
        "type": pa.int8(),
        "size": pa.int32(),
        "indices": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
)


def drawn_columns(rng):
    """For each column: its kinds, its type, and a way to draw a value."""

    def integer(high=1000):
        return int(rng.integers(high))

    def fraction():
        return [float(integer()), round(rng.normal(), 1), rng.normal() * 10.0 ** (integer(10) - 6)][
            integer(3)
        ]

    def decimal():
        return Decimal(integer(4) * 250 - integer(2) * integer()) / 100

    def moment():
        return datetime(2023, 11, 4) + timedelta(microseconds=integer(3 * 86_400 * 10**6))

    def word():
        return "".join(rng.choice([*'aé字1.0 \t\u00a0"\\,', "e\u0301", "True"], 1 + integer(3)))

    def some(draw):
        return lambda: [draw() if integer(5) else None for _ in range(integer(4))]

    def spark():
        sparse = {"type": 0, "size": 3, "indices": [integer(3)], "values": [fraction()]}
        return sparse if integer(2) else {"type": 1, "values": [fraction(), 0.5, fraction()]}

    def struct():
        return {"os": word(), "build": integer(3) or None, "cost": decimal()}

    either = ("category", "number")
    return {
        "int": (either, pa.int32(), integer),
        "double": (either, pa.float64(), fraction),
        "float": (either, pa.float32(), fraction),
        "half": (either, pa.float16(), lambda: np.float16(integer() / 10)),
        "decimal": (either, pa.decimal128(38, 9), decimal),
        "wide": (either, pa.decimal256(76, 38), lambda: decimal() + integer(2) * LONG_ID),
        "span": (either, pa.duration("ms"), lambda: timedelta(milliseconds=integer(10**6))),
        "flag": (("category",), pa.bool_(), lambda: bool(integer(2))),
        "word": (("category", "list", "text"), pa.string(), word),
        "coded": (("category",), pa.dictionary(pa.int32(), pa.string()), word),
        "bytes": (("category",), pa.binary(), lambda: [rng.bytes(2), word().encode()][integer(2)]),
        "uuid": (("category",), pa.uuid(), lambda: uuid.UUID(bytes=rng.bytes(16)).bytes),
        "clock": (("category",), pa.time64("us"), lambda: time(integer(24), 5, 0, integer(2) * 5000)),
        "date": (("category", "time"), pa.date32(), lambda: date(2024, 1, 1 + integer(30))),
        "local": (("category", "time"), pa.timestamp("us"), moment),
        "zoned": (
            ("category", "time"),
            pa.timestamp("ns", "Asia/Tokyo"),
            lambda: moment().replace(tzinfo=UTC),
        ),
        "epoch": (("time",), pa.int64(), lambda: MARCH_10 * 10**6 + 500 * integer()),
        "ints": (("category", "list"), pa.list_(pa.int64()), some(integer)),
        "words": (("category", "list"), pa.large_list(pa.string()), some(word)),
        "decimals": (("list",), pa.list_(pa.decimal256(76, 38)), some(lambda: decimal() + LONG_ID)),
        "blobs": (("list",), pa.list_(pa.binary()), some(lambda: rng.bytes(2))),
        "floats": (("vector", "list"), pa.list_(pa.float32()), lambda: [fraction(), fraction()]),
        "spark": (("vector",), SPARK_VECTOR, spark),
        "map": (("category",), pa.map_(pa.string(), pa.int64()), lambda: [("k", integer(3))]),
        "struct": (
            ("category",),
            pa.struct({"os": pa.string(), "build": pa.int64(), "cost": pa.decimal128(10, 2)}),
            struct,
        ),
    }


def typed_log(seed):
    """A log with a column for each type and kind, one cell in six of which is empty; and those kinds."""
    rng = np.random.default_rng(seed)
    log = pa.Table.from_pandas(clean_log(ROWS).drop(columns=["price", "city"])).replace_schema_metadata()
    users = [Decimal(LONG_ID + int(user)) for user in rng.integers(12, size=ROWS)]
    log = log.set_column(0, "user_id", pa.array(users, pa.decimal256(76, 38)))

    context = {"struct_category.os": "category", "struct_category.cost": "number"}
    context |= {"struct_category.build": "category"}
    for name, (kinds, arrow_type, draw) in drawn_columns(rng).items():
        pool = [None, None, *(draw() for _ in range(10))]
        for kind in kinds:
            cells = pa.array([pool[at] for at in rng.integers(len(pool), size=ROWS)], arrow_type)
            log = log.append_column(f"{name}_{kind}", cells)
            context[f"{name}_{kind}"] = kind
    return log, context


def as_categories(table):
    flat = [field.name for field in table.schema if not pa.types.is_nested(field.type)]
    return table.to_pandas().astype({name: "category" for name in flat if not name.startswith("half")})


FRAMES = {
    "NumPy": lambda table: table.to_pandas(),
    "Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "nullable": lambda table: table.to_pandas(
        types_mapper={
            pa.int32(): pd.Int32Dtype(),
            pa.float32(): pd.Float32Dtype(),
            pa.bool_(): pd.BooleanDtype(),
        }.get
    ),
    "objects": lambda table: table.to_pandas(integer_object_nulls=True, timestamp_as_object=True),
    "categorical": as_categories,
    "flattened": lambda table: table.to_pandas().join(
        table.select(["struct_category"]).flatten().to_pandas()
    ),
}


def comparable(column):
    return [cell.astype(str).tolist() if isinstance(cell, np.ndarray) else str(cell) for cell in column]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_every_type_in_every_dtype_reads_as_it_was_frozen(tmp_path, seed):
    log, context = typed_log(seed)
    pq.write_table(log, tmp_path / "log.parquet")
    decimal = [None, ",", "."][seed % 3]
    write_spec(tmp_path, log="log.parquet", context=context, time_zone="America/New_York", decimal=decimal)
    reader, data = reader_of(tmp_path / "dataset.yaml")
    expected = data.rows("test").to_pandas()
    rows = log.filter(np.array(log["shown_at"]) >= expected["time"].min() // 1000)

    for form, frame_of in FRAMES.items():
        found = reader.read(frame_of(rows), None).table
        differing = [name for name in expected if comparable(found[name]) != comparable(expected[name])]
        assert not differing, form


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    log = clean_log().assign(user_id=lambda log: LONG_ID + log.user_id.str[1:].astype(int))
    log = log.assign(item_id=2**24 + log.item_id.astype(int), tags="1|2")
    log.to_csv(folder / "log.csv", index=False)
    write_spec(folder, context={"price": "number", "tags": "list"})
    return reader_of(folder / "dataset.yaml")[0], log.head(3)


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float[pyarrow]"])
def test_ids_that_a_narrow_float_has_rounded_are_refused(plain, dtype):
    reader, log = plain
    with pytest.raises(AssayError, match="'item_id' holds floats that have lost"):
        reader.read(log.astype({"item_id": "float32"}).astype({"item_id": dtype}), None)


def test_ids_written_as_floats_are_the_same_ids(plain):
    reader, log = plain
    floats = log.assign(item_id=log.item_id.astype(float).astype(str), tags="[1.0, 2.0]")
    pd.testing.assert_frame_equal(reader.read(floats, None).table, reader.read(log, None).table)


def test_a_spelling_that_the_model_was_fitted_on_is_kept(plain):
    """Assay 0.2.0 took `7.0` and `7` for two ids, and its models are still exported."""
    fitted_on = training_profile.TrainingProfile(
        training_profile.StoredProfile(columns={}, last_time=0), {"item": np.sort([code("7"), code("7.0")])}
    )
    at, texts = ColumnParser("UTC", {}, fitted_on).ids(pd.Series(["7.0", "7", "8.0"]), "item", Reading())
    assert [texts[place] for place in at] == ["7.0", "7", "8"]


def test_a_point_beside_a_decimal_comma_is_refused(plain):
    reader, log = plain
    assert sorted(reader.read(log.assign(price=["999,50", 1.25, "3"]), None).table.price) == [1.25, 3, 999.5]
    with pytest.raises(AssayError, match=r"`1\.250`.*two readings"):
        reader.read(log.assign(price=["999,50", "1.250", "3"]), None)


@pytest.mark.parametrize(
    ("key", "orient"),
    [
        ("dataframe_records", "records"),
        ("dataframe_split", "split"),
        ("inputs", "records"),
        ("inputs", "list"),
        ("instances", "records"),
    ],
)
def test_each_of_mlflows_bodies_keeps_long_ids_beside_a_null(plain, monkeypatch, key, orient):
    from mlflow.pyfunc import scoring_server

    reader, log = plain
    parser = getattr(scoring_server, loader.PARSER)
    monkeypatch.setattr(scoring_server, loader.PARSER, loader._keeping_digits(parser))
    frame = log.assign(user_id=pd.Series([LONG_ID + 1, None, LONG_ID + 2], dtype=object))
    body = json.loads(json.dumps({key: frame.to_dict(orient)}))
    served = loader._frame_of(scoring_server.infer_and_parse_data(body))
    pd.testing.assert_frame_equal(reader.read(served, None).table, reader.read(frame, None).table)
