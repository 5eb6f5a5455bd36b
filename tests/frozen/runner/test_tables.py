"""A table comes back from its file as it was, and the file holds nothing of any other row."""

import numpy as np
import pyarrow as pa
import pytest

from frozen.runner.tables import StoredTable, write_note, write_table

RNG = np.random.default_rng(0)
LISTS = [RNG.integers(1, 4, size).tolist() for size in RNG.integers(4, size=300)]
TABLE = pa.table(
    {
        "user": RNG.integers(2**53, size=300),
        "label": RNG.integers(2, size=300).astype(np.int8),
        "price": RNG.choice([0.5, 2, np.nan], 300),
        "tags": pa.array(LISTS, pa.list_(pa.int64())),
        "photo": pa.array(RNG.choice([0, 1, np.nan], (300, 3)).tolist(), pa.list_(pa.float32(), 3)),
    }
)


def stored(folder, table, narrow=False):
    with (folder / "table").open("wb") as file:
        write_note(file, "note", ["é", 1])
        write_table(file, table, narrow)
        file.write(b"the rest")
    return StoredTable(folder / "table")


@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize("rows", [TABLE, TABLE.slice(7, 1), pa.concat_tables([TABLE[250:], TABLE[3:50]])])
def test_every_kind_of_column_comes_back(tmp_path, rows, narrow):
    found = stored(tmp_path, rows, narrow)
    assert found.notes == {"note": ["é", 1]} and (tmp_path / "table").read_bytes()[found.end :] == b"the rest"
    frame, wanted = found.frame(), rows.to_pandas()
    assert frame.dtypes.equals(wanted.dtypes)
    for name in wanted:
        for ours, theirs in zip(frame[name], wanted[name], strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)


def test_the_file_of_a_slice_has_no_byte_of_the_rows_after_it(tmp_path):
    stored(tmp_path, TABLE.slice(0, 3))
    assert TABLE["user"].to_numpy()[3].tobytes() not in (tmp_path / "table").read_bytes()


def test_an_edit_reaches_neither_the_file_nor_another_row(tmp_path):
    frame = stored(tmp_path, TABLE).frame()
    frame.loc[0, "user"] = -1
    assert StoredTable(tmp_path / "table").frame()["user"][0] != -1
    with pytest.raises(ValueError, match="read-only"):
        frame["photo"][0][0] = 5
