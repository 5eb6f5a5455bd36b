import numpy as np
import pandas as pd
import pytest

from frozen.data.freeze.rows import ScoreColumns, read_rows, read_scores
from frozen.data.read.database import connect
from frozen.data.read.reader import open_table
from frozen.data.read.values import Cell
from frozen.data.spec.spec import Label
from frozen.data.spec.tables import Reading
from frozen.errors import AssayError
from tests.frozen.data.logs import clean_log, frozen_log, write_spec

LOG = clean_log()
TEXT = LOG.to_csv(index=False)
HEADER, *LINES = TEXT.splitlines(keepends=True)
TIMES = pd.to_datetime(LOG.shown_at, unit="s")


def saved(table, **options):
    return table.to_csv(index=False, **options)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return frozen_log(tmp_path_factory.mktemp("clean"), LOG).manifest


@pytest.fixture(scope="module")
def db():
    with connect() as db:
        yield db


@pytest.fixture
def read(db, tmp_path):
    """Type one column of a file that holds `cells`."""

    def read(cells, typed, decimal=None, time_format=None):
        pd.DataFrame({"id": "row", "x": cells}).to_csv(tmp_path / "cells.csv", index=False)
        [file] = open_table(
            db, tmp_path / "cells.csv", Reading(decimal=decimal, time_format=time_format), "x"
        )
        return [value for (value,) in file.execute(file.select(typed(Cell(file, "x"))))]

    return read


FORMS = {
    "semicolons and decimal commas": saved(LOG, sep=";", decimal=","),
    "tabs, a byte-order mark and CRLF": "\ufeff" + saved(LOG, sep="\t", lineterminator="\r\n"),
    "a title and blank rows": "".join(
        ["Export of 20 March\n\n", HEADER, *LINES[:9], "\n,,,,,,\n", *LINES[9:], "\n"]
    ),
    "lines of spaces, and mixed line ends": "".join(
        [
            HEADER,
            *LINES[:9],
            "  \t\n",
            *(line.replace("\n", "\r\n") for line in LINES[9:99]),
            *LINES[99:],
            " ",
        ]
    ),
    "accents as separate marks": TEXT.replace("ü", "u\u0308"),
    "quote marks behind backslashes": TEXT.replace('""', '\\"'),
    "every cell quoted": saved(LOG, quoting=1),
    "other headers": "".join(["User ID, itemId,Shown At,CLICKED,Price,City,Dwell\n", *LINES]),
    "ISO times and yes/no": saved(LOG.assign(shown_at=TIMES, clicked=np.where(LOG.clicked, "Yes", "no"))),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_messy_file_freezes_to_the_same_bytes(form, clean, tmp_path):
    (tmp_path / "log.csv").write_bytes(FORMS[form].encode())
    assert frozen_log(tmp_path).manifest.files == clean.files


def test_several_compressed_and_parquet_files_equal_one(clean, tmp_path):
    folder = tmp_path / "it's [a] folder"
    folder.mkdir()
    LOG[:50].to_csv(folder / "part0.csv.bz2", index=False)
    LOG[50:150].to_csv(folder / "part1.csv.gz", index=False)
    LOG[150:].assign(shown_at=TIMES, clicked=LOG.clicked == 1).dropna().iloc[:, ::-1].to_parquet(
        folder / "part2.parquet"
    )
    assert frozen_log(folder, log="part*").manifest.files == clean.files
    (folder / "part0.csv.bz2").unlink()
    LOG[:150].to_csv(folder / "part1.csv.gz", index=False, decimal=",")
    assert frozen_log(folder, log="part*", decimal=",").manifest.files == clean.files


def test_every_spelling_of_a_time_agrees(read):
    cells = ["1710028800", "1710028800.0", "1710028800000", "1710028800000000", "20240310", "2024-03-10"]
    cells += ["2024-03-10T00:00:00Z", "2024-03-10 08:00:00+08:00", "2024/03/10 00:00"]
    cells += ["10 Mar 2024 00:00:00", "March 10, 2024 12:00 AM", "2024-03-09 16:00:00.000 -0800"]
    assert read(cells, Cell.time) == [1_710_028_800_000] * len(cells)
    assert read(["10/03/2024"], Cell.time, time_format="%d/%m/%Y") == [1_710_028_800_000]
    assert read(["7"], Cell.time, time_format="seconds") == [7000]


@pytest.mark.parametrize(
    "text",
    [
        "03/04/2022",
        "03/04/22",
        "45361",
        "20220403101500",
        "infinity",
        "01-Mar-24",
        "2024030100",
        "2024-03-01 00:00:00 BST",
    ],
)
def test_an_ambiguous_time_names_the_file_the_column_and_the_key(read, text):
    with pytest.raises(AssayError, match=rf"cells\.csv: column 'x' holds `{text}`.*`time_format`"):
        read([text], Cell.time)


def test_a_number_with_two_readings_needs_the_decimal_key(read):
    assert read(["3,5", "0,125", "1,002.5", "1e3"], Cell.number) == [3.5, 0.125, 1002.5, 1000]
    assert read(["1,234", "1,234.5"], Cell.number, ".") == [1234, 1234.5]
    assert read(["1,234", "1.234,5", "1.234"], Cell.number, ",") == [1.234, 1234.5, 1234]
    assert np.isnan(read(["", "NA", "null", "inf"], Cell.number)).all()
    with pytest.raises(AssayError, match=r"`1,234`.*`decimal`"):
        read(["1,234"], Cell.number)


def test_labels_are_never_guessed(read):
    assert read(["1", "0.0", "TRUE", "false", "yes", "No"], Cell.label) == [1, 0, 1, 0, 1, 0]
    assert read(["7", "8", "8.5"], lambda cell: cell.label(Label(column="x", at_least=8))) == [0, 1, 1]
    with pytest.raises(AssayError, match=r"`2`.*at_least"):
        read(["1", "2"], Cell.label)
    for typed in (Cell.label, lambda cell: cell.label(Label(column="x", at_least=8))):
        with pytest.raises(AssayError, match="column 'x' is empty in the row that begins: row"):
            read(["1", ""], typed)


@pytest.mark.parametrize("at", [0, 1, 20, 400])
@pytest.mark.parametrize("line", ["u1,0001,1710028800\n", "u1,0001,1710028800,1,2,x,3,surplus\n"])
def test_an_unreadable_row_is_refused_by_its_line(tmp_path, line, at):
    (tmp_path / "log.csv").write_text("".join([HEADER, *LINES[:at], line, *LINES[at:]]))
    with pytest.raises(AssayError, match=rf"log\.csv.*line {at + 2}\b"):
        frozen_log(tmp_path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (HEADER.encode(), "has no rows"),
        (TEXT.replace("clicked", "bought").encode(), "has no column 'clicked'"),
        (TEXT.encode("latin-1"), "`encoding`"),
        (",".join(f"c{i}" for i in range(2001)).encode(), "the limit is 2,000"),
    ],
    ids=["empty", "header only", "missing column", "latin-1", "too wide"],
)
def test_an_unusable_file_gives_its_cause(tmp_path, content, cause):
    (tmp_path / "log.csv").write_bytes(content)
    with pytest.raises(AssayError, match=cause):
        frozen_log(tmp_path)


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "utf-16", "utf-32", "gb18030", "cp500"])
def test_the_spec_can_name_another_encoding(clean, tmp_path, encoding):
    (tmp_path / "log.csv").write_bytes(TEXT.encode(encoding))
    assert frozen_log(tmp_path, encoding=encoding).manifest.files == clean.files


def test_lists_agree_in_text_and_in_parquet(tmp_path):
    LOG[:4].assign(tags=["a|b c", "a, b c", "", "a"]).to_csv(tmp_path / "log.csv", index=False)
    LOG[:4].assign(tags=[["a", "b c"], ["a", "b c"], [], ["a"]]).to_parquet(tmp_path / "log.parquet")
    spec = write_spec(tmp_path, context={"tags": "list"})
    (text, ids), (parquet, _) = (read_rows(spec, tmp_path / name, {}) for name in ("log.csv", "log.parquet"))
    assert text.equals(parquet)
    lengths = dict(zip(ids["row_id"].to_pylist(), map(len, text["tags"].to_pylist()), strict=True))
    assert lengths == {0: 2, 1: 2, 2: 0, 3: 1}


def test_ids_are_text(tmp_path):
    users = ["007", "7", "18446744073709551614", "18446744073709551615"]
    LOG[:4].assign(user_id=users).to_csv(tmp_path / "log.csv", index=False)
    rows, ids = read_rows(write_spec(tmp_path), tmp_path / "log.csv", {})
    assert len(set(rows["user"].to_pylist())) == 4
    assert ids.sort_by("row_id")["user"].to_pylist() == users


def test_scores_keep_file_order_and_every_digit(tmp_path):
    (tmp_path / "scores.csv").write_text("user,label,score\nb,1,0.1000000000000001\na,0,0.1\nb,0,-3\n")
    rows = read_scores(tmp_path / "scores.csv", ScoreColumns())
    user, label, score = rows.user, rows.label, rows.score
    assert user[0] == user[2] != user[1]
    assert (label.tolist(), score.tolist()) == ([1, 0, 0], [0.1000000000000001, 0.1, -3])
    (tmp_path / "scores.csv").write_text("user,label,score\nb,1,nan\n")
    with pytest.raises(AssayError, match="`nan`"):
        read_scores(tmp_path / "scores.csv", ScoreColumns())


def test_rows_above_the_header_do_not_pass_for_a_title(tmp_path):
    (tmp_path / "log.csv").write_text("".join([*LINES[:2], HEADER, *LINES[2:]]))
    with pytest.raises(AssayError, match="line 1 looks like a row"):
        frozen_log(tmp_path)


def test_a_short_year_a_placeholder_time_and_a_rounded_id_are_refused(read):
    with pytest.raises(AssayError, match="%y"):
        read(["01/03/24"], Cell.time, time_format="%d/%m/%Y")
    with pytest.raises(AssayError, match=r"not a real time.*row 2"):
        read(["2024-03-01", "9999-12-31 23:59:59"], lambda cell: cell.real_time(cell.time()))
    for rounded in ("1.2345678901234568e+18", "1.23456E+17"):
        with pytest.raises(AssayError, match="lost their last digits"):
            read([rounded], Cell.required_id)
