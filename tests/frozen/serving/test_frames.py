"""A frame as pandas reads it must become the very rows that a freeze gives."""

import numpy as np
import pandas as pd
import pytest

from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import load_spec
from frozen.errors import AssayError
from frozen.serving import training_profile
from frozen.serving.bundle import Bundle
from tests import ranked_log, rich_log
from tests.candidates import shop_log, write_shop
from tests.frozen.serving.reading import Reader

KINDS = {
    "shelf": "category",
    "zip": "category",
    "flag": "category",
    "country": "category",
    "grade": "category",
}
KINDS |= {"tags": "list", "price": "number", "posted": "time", "sound": "vector", "query": "text"}


def awkward_log():
    log, rng = shop_log(120), np.random.default_rng(0)

    def some(*values):
        return rng.choice(values, len(log))

    moments = pd.to_datetime(log.shown_at, unit="s")
    return log.assign(
        user_id=np.where(rng.random(len(log)) < 0.1, some("", "NULL"), log.user_id.str.replace("u", "ü")),
        item_id=log.item_id.str[1:].str.zfill(3),
        shown_at=moments.dt.strftime("%Y-%m-%d %H:%M:%S"),
        date=moments.dt.strftime("%Y%m%d"),
        visit=log.shown_at // 600,
        shelf=some("0", "1", ""),
        zip=some("01234", "98765"),
        flag=some("True", "False"),
        country=some("NA", "DE", " cafe\u0301 "),
        grade=some("1.0", "2.50", "3.25"),
        tags=some("a|b", "['b', 'c']", "", "7"),
        price=some("1.5", "", "inf", "20"),
        posted=some("2024-02-01 10:00:00", "", "2024-02-03T10:00:00+02:00"),
        sound=some("1,2", "", "0.5,nan"),
        query=some("Red shoes", "水壶 大", ""),
    )


def reader_of(spec_file):
    spec, folder = load_spec(spec_file), spec_file.parent
    manifest = freeze(spec, folder / "frozen")
    data = Dataset(folder / "frozen")
    training_profile.save(data.history("test"), data.sides(), data.schema, folder / "serving")
    bundle = Bundle(
        **manifest.model_dump(include={"outcomes", "together", "vector_lengths"}),
        outcome_headers=[manifest.headers[name] for name in manifest.outcomes],
        spec=spec,
        portfolio={"fusion": "score", "members": {}},
        **{"version": "", "run": "", "seeds": [], "packages": {}},
    )
    return Reader(bundle, folder / "serving"), data


def assert_gives_the_test_rows(reader, data, log):
    expected = data.rows("test").to_pandas()
    rows = reader.read(log, None)
    assert rows.notices == []
    pd.testing.assert_frame_equal(rows.table, expected, check_exact=True)
    np.testing.assert_array_equal(np.argsort(rows.places), data.truth("test").row_id)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"group": "visit", "time_zone": "Asia/Kolkata"},
        {"day": "date", "time_is": "acted"},
        {"time_is": "acted", "group": "visit"},
    ],
    ids=str,
)
def test_an_awkward_log_reads_the_same_however_pandas_types_it(tmp_path, keys):
    reader, data = reader_of(write_shop(tmp_path, awkward_log(), context=KINDS, **keys))
    ways = [
        {},
        {"dtype": str, "keep_default_na": False},
        {"parse_dates": ["shown_at"]},
        {"dtype_backend": "pyarrow"},
    ]
    for way in ways:
        log = pd.read_csv(tmp_path / "log.csv", **way)
        assert_gives_the_test_rows(reader, data, log[log.shown_at.astype(str) >= "2024-03-11"])


def test_a_new_number_in_a_category_is_not_rounded_to_a_known_one(tmp_path):
    log = shop_log(120).assign(shelf=4.5)
    reader, _ = reader_of(write_shop(tmp_path, log))
    assert reader.read(log.head(2).assign(shelf=[4.5, 4.54]), None).table.shelf.nunique() == 2


def test_a_ranked_logs_times_are_blurred_alike(tmp_path):
    log, _ = ranked_log.ranked_log(1500)
    reader, data = reader_of(write_shop(tmp_path, log, **ranked_log.KEYS))
    assert_gives_the_test_rows(reader, data, log[log.shown_at >= 1_710_115_200])


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rich")
    log = rich_log.write_rich_log(folder, 800)
    return *reader_of(folder / "dataset.yaml"), log[log.shown_at >= rich_log.START + 10 * rich_log.DAY], log


def test_the_snapshot_is_joined_as_of_each_row(rich):
    assert_gives_the_test_rows(*rich[:3])


def test_a_side_column_in_the_frame_overrides_the_snapshot_except_where_it_is_empty(rich):
    reader, _, log, _ = rich
    frame = log.head(2).assign(item_id=[9999, log.item_id.iloc[1]])
    plain = reader.read(frame, None)
    given = reader.read(
        frame.assign(Price=[21.0, None], embedding=[np.ones(6), None], title=["Soft", None]), None
    )
    new, old = (given.table.iloc[place] for place in given.places)
    assert (new.price, new.embedding.tolist(), len(new.title)) == (21, [1] * 6, 1)
    assert (
        np.isnan(plain.table.price[plain.places[0]]) and old.price == plain.table.price[plain.places[1]] > 0
    )
    assert reader.read(frame, None).table.price.isna().sum() == 1, "the snapshot itself is unchanged"


def test_recent_rows_come_first_unless_history_has_them(rich):
    reader, _, log, whole = rich
    rows = reader.read(log.tail(6), pd.concat([whole.head(12), log.head(18)]))
    assert len(rows.table) == 24 and sorted(rows.places) == [*range(18, 24)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log.drop(columns=["query", "request"]), "no column 'request', 'query'"),
        (lambda log: log.assign(shown_at="soon"), "'shown_at' holds `soon`"),
        (lambda log: log.assign(item_id=None), "'item_id' has an empty cell"),
        (lambda log: log.assign(item_id=1e17), "lost their last digits"),
        (lambda log: pd.concat([log, log["query"]], axis=1), "'query' could mean"),
    ],
)
def test_a_bad_frame_names_its_column(rich, change, message):
    with pytest.raises(AssayError, match=message):
        rich[0].read(change(rich[2]), None)


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("user_id", lambda log: "u" + log.user_id.astype(str)),
        ("item_id", lambda log: log.item_id + 0.5),
        ("query", lambda log: "elsewhere"),
        ("price", lambda log: 2000 + log.item_id),
        ("price", lambda log: (20 + log.item_id / 100) / 100),
    ],
)
def test_a_column_of_mostly_unseen_values_gets_a_doubt(rich, column, change):
    reader, _, log, _ = rich
    [notice] = reader.read(log.assign(**{column: change(log)}), None).notices
    assert notice.startswith(f"Column {column!r} has values that are mostly unseen")


def test_one_new_user_is_no_doubt(rich):
    assert rich[0].read(rich[2].head(6).assign(user_id="new"), None).notices == []


def test_only_the_columns_that_moved_have_drifted(rich):
    _, data, _, _ = rich
    profile, rows = (
        training_profile.TrainingProfile.load(data.path.parent / "serving"),
        data.rows("test").to_pandas(),
    )
    assert profile.drifted(rows) == []
    moved = rows.assign(price=1.5 * rows.price, query=[rows["query"][0]] * len(rows))
    assert profile.drifted(moved) == ["query", "price"]
