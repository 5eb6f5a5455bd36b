"""Every row that was written is read, whatever its cells hold, or the file is refused."""

import csv
import gzip
import json
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from frozen.data.read.database import connect
from frozen.data.read.reader import any_of, open_table
from frozen.data.spec.tables import Reading
from frozen.errors import AssayError

HEADER = ["id", "left", "right"]
AWKWARD = st.sampled_from([*'"""\',;|\t\n\r \\#:\0\ufeff\u2028', "::", '""', "é", "字", "NULL", "a", "1.0"])
CELLS = st.one_of(st.lists(AWKWARD, max_size=5).map("".join), st.text(max_size=6))
TABLES = st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6).map(
    lambda pairs: [[f"r{number}", *pair] for number, pair in enumerate(pairs)]
)
STRAY_QUOTES = [["r0", '"Blue', "x"], ["r1", "y", "z"], ["r2", '12"', "x"]]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    with connect() as db:

        def read(name, write, **keys):
            write(folder / name)
            [file] = open_table(db, folder / name, Reading(**keys), any_of("id"))
            return [list(row) for row in file.execute(file.select("_0, _1, _2"))]

        yield read


def essence(rows):
    """Cells are trimmed, and every line end is one."""
    return [[(cell or "").replace("\r\n", "\n").replace("\r", "\n").strip() for cell in row] for row in rows]


def quoting(rows, separator):
    def write(path):
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=separator).writerows([HEADER, *rows])

    return write


def joining(rows, separator):
    lines = "".join(separator.join(row) + "\n" for row in [HEADER, *rows])
    return lambda path: path.write_bytes(lines.encode())


@settings(max_examples=150)
@given(TABLES, st.sampled_from(",\t;|"))
def test_a_correctly_quoted_file_reads_whole(read, rows, separator):
    try:
        found = read("quoted.csv", quoting(rows, separator))
    except AssayError as error:
        assert "quote" in str(error)
        found = read("quoted.csv", quoting(rows, separator), quote='"')
    assert essence(found) == essence(rows)


@settings(max_examples=150)
@given(TABLES, st.sampled_from(["\t", "::", ","]))
@example(STRAY_QUOTES, "\t")
def test_a_file_of_joined_strings_keeps_every_row_or_is_refused(read, rows, separator):
    # Nothing can tell a line end or a separator in such a cell from a real one.
    plain = [["".join(c for c in cell if c not in f"\r\n{separator}") for cell in row] for row in rows]
    with suppress(AssayError):
        assert [row[0] for row in read("joined.tsv", joining(plain, separator))] == [row[0] for row in plain]
    assert essence(read("joined.tsv", joining(plain, separator), quote="none")) == essence(plain)


@settings(max_examples=50)
@given(TABLES, st.booleans())
def test_json_lines_read_whole(read, rows, as_ascii):
    lines = "".join(
        json.dumps(dict(zip(HEADER, row, strict=True)), ensure_ascii=as_ascii) + "\n" for row in rows
    )
    assert essence(
        read("rows.jsonl.gz", lambda path: path.write_bytes(gzip.compress(lines.encode())))
    ) == essence(rows)


@settings(max_examples=50)
@given(TABLES)
def test_parquet_reads_whole(read, rows):
    table = pa.table(dict(zip(HEADER, zip(*rows, strict=True), strict=True)))
    assert essence(read("rows.parquet", lambda path: pq.write_table(table, path))) == essence(rows)


@pytest.mark.parametrize("title", ['"Blue" Kettle', 'Ruler 12"', '"Blue Kettle', '12" by 3" tray'])
def test_quote_marks_in_a_tsv_are_text_whether_or_not_it_is_quoted(read, title):
    rows = [["r0", title, "x"], ["r1", "Plain", "y"]]
    assert read("a.tsv", joining(rows, "\t")) == read("a.tsv", quoting(rows, "\t")) == rows


def test_two_stray_quotes_that_would_swallow_rows_are_named_by_their_line(read):
    with pytest.raises(AssayError, match=r"quote mark on line 2 .*`quote: none`"):
        read("a.tsv", joining(STRAY_QUOTES, "\t"))


def test_a_quote_that_never_closes_in_a_quoted_file_is_named_by_its_line(read):
    with pytest.raises(AssayError, match="line 3 has a quoted cell that does not end"):
        read("a.csv", lambda path: path.write_text('id,left,right\nr0,"a,b",c\nr1,"d,e\nr2,f,g\n'))


def test_a_broken_json_line_is_named(read):
    with pytest.raises(AssayError, match=r"a\.jsonl.* line 2"):
        read("a.jsonl", lambda path: path.write_text('{"id": 1}\n{"id": 2\n{"id": 3}\n'))


@pytest.mark.parametrize("name", ["cut.csv.gz", "cut.parquet"])
def test_a_file_that_was_cut_short_is_refused(read, name):
    whole = gzip.compress("".join(f"id,{n},right\n" for n in range(5000)).encode())
    if name.endswith(".parquet"):
        stream = pa.BufferOutputStream()
        pq.write_table(pa.table({"id": range(5000)}), stream)
        whole = stream.getvalue().to_pybytes()
    with pytest.raises(AssayError, match=r"(?i)truncated|cut short"):
        read(name, lambda path: path.write_bytes(whole[:-200]))
