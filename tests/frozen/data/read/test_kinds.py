"""Times, texts and vectors; side tables that change; and times that were stamped at the action."""

import numpy as np
import pandas as pd
import pytest

from frozen.data.freeze.rows import read_rows
from frozen.data.spec.spec import load_spec
from frozen.errors import AssayError
from tests.frozen.data.logs import MARCH_10, clean_log, code, frozen_log, on_days, write_spec

LOG = clean_log()


def cells(folder, values, kind, name="log.csv", lengths=None, **keys):
    """One column as blocks get it, in file order."""
    rows = LOG[: len(values)].assign(x=values)
    rows.to_parquet(folder / name) if name.endswith("parquet") else rows.to_csv(folder / name, index=False)
    table, ids = read_rows(
        write_spec(folder, log=name, context={"x": kind}, **keys), folder / name, lengths or {}
    )
    return table["x"].take(np.argsort(ids["row_id"])).to_pylist()


def test_a_time_is_epoch_milliseconds_in_any_spelling(tmp_path):
    found = cells(
        tmp_path, ["2024-03-10 01:00", "1710028800", "1960-01-01T00:00Z", "", "NULL"], "time", time_zone="CET"
    )
    assert found[:3] == [MARCH_10 * 1000, MARCH_10 * 1000, -315_619_200_000] and np.isnan(found[3:]).all()
    with pytest.raises(AssayError, match=r"`soon`, which is not a time.* row 2, on line 3"):
        cells(tmp_path, ["2024-03-10", "soon"], "time")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('Blue KETTLE, 2" (blue)', ["blue", "kettle", "2", "blue"]),
        ("Синий ЧАЙНИК", ["синий", "чайник"]),
        ("cafe\u0301 café", ["café", "café"]),
        ("नीली केतली", ["नीली", "केतली"]),
        ("蓝色水壶xl 大", ["蓝色", "色水", "水壶", "xl", "大"]),
        ("コーヒー🔥", ["コー", "ーヒ", "ヒー", "🔥"]),
        ("", []),
    ],
)
def test_text_is_hashed_words_in_any_script(tmp_path, text, words):
    assert cells(tmp_path, [text], "text") == [[code(word) for word in words]]


def test_a_list_keeps_every_item_and_a_parquet_item_keeps_its_commas(tmp_path):
    items = [f"tag {number}" for number in range(40)]
    assert cells(tmp_path, ["|".join(items)], "list") == [[code(item) for item in items]]
    assert cells(tmp_path, [["a, b", "c"]], "list", "log.parquet") == [[code("a, b"), code("c")]]


def test_a_vector_is_floats_in_any_spelling(tmp_path):
    spellings = ["0.5,-2", "0.5|-2", "[0.5, -2.0]", "[ 5.e-01 -2.e+00]", "", "[]"]
    found = cells(tmp_path, spellings, "vector", lengths={"x": 2})
    assert found[:4] == [[0.5, -2]] * 4 and np.isnan(found[4:]).all()
    stored = cells(tmp_path, [[0.5, -2], None], "vector", "log.parquet", {"x": 2})
    assert stored[0] == [0.5, -2] and np.isnan(stored[1]).all()
    assert cells(tmp_path, ["0,5;-2"], "vector", lengths={"x": 2}, decimal=",") == [[0.5, -2]]


@pytest.mark.parametrize(("row", "cell"), [(0, "1 2"), (7, "1 2 3 4"), (399, "1 two 3")])
def test_an_odd_vector_is_named_by_its_row(tmp_path, row, cell):
    log = LOG.assign(x=[cell if at == row else "1 2 3" for at in range(len(LOG))])
    with pytest.raises(AssayError, match=rf"not a vector of 3 numbers.* row {row + 1}, on line {row + 2}\."):
        frozen_log(tmp_path, log, context={"x": "vector"})


def test_too_long_a_vector_is_refused(tmp_path):
    with pytest.raises(AssayError, match="the limit is 4,096"):
        frozen_log(tmp_path, LOG[:3].assign(x="1 " * 4097), context={"x": "vector"})


def test_a_time_that_is_filled_only_after_a_click_gets_a_notice(tmp_path):
    data = frozen_log(
        tmp_path, LOG.assign(x=(LOG.shown_at + 5).where(LOG.clicked == 1)), context={"x": "time"}
    )
    assert "'x' predicts the label" in " ".join(data.manifest.notices)


VERSIONED = {"file": "prices.csv", "valid_from": "since", "columns": {"cost": "number"}}


@pytest.mark.parametrize("seed", range(3))
def test_an_impression_never_gets_a_later_version_of_a_side_row(tmp_path, seed):
    """Each version's cost is its own start, and some begin exactly at an impression."""
    rng = np.random.default_rng(seed)
    versions = pd.DataFrame(
        {"item_id": rng.choice(LOG.item_id, 70), "since": MARCH_10 + 3600 * rng.integers(-20, 260, 70)}
    )
    exact = LOG[:10].rename(columns={"shown_at": "since"})[["item_id", "since"]]
    versions = pd.concat([versions, exact]).drop_duplicates().query("item_id != '0003'")
    versions.assign(cost=versions.since * 1000.0).to_csv(tmp_path / "prices.csv", index=False)
    data = frozen_log(tmp_path, LOG, items=VERSIONED, folds=["2024-03-14"])
    assert data.manifest.unverified == []

    starts = versions.groupby(versions.item_id.map(code)).since.agg(list)
    new_rows, _ = read_rows(load_spec(tmp_path / "dataset.yaml"), tmp_path / "log.csv", {})
    for table in (data.history("test"), data.rows("fold1"), data.rows("test"), new_rows):
        rows = table.to_pandas()
        expected = [
            max((1000 * since for since in starts.get(item, []) if 1000 * since <= time), default=np.nan)
            for item, time in zip(rows["item"], rows["time"], strict=True)
        ]
        np.testing.assert_array_equal(rows["cost"], expected)
        assert rows["cost"].notna().any() and rows["cost"].isna().any()


def test_two_versions_at_one_moment_are_named_by_their_rows(tmp_path):
    lines = ["item_id,since,cost", "0001,2024-03-01,1", "0001,2024-03-02,2", "0001,2024-03-01 00:00,3"]
    (tmp_path / "prices.csv").write_text("\n".join(lines))
    with pytest.raises(AssayError, match=r"two versions of the key '0001'.* line 2 and in row 3, on line 4"):
        frozen_log(tmp_path, LOG, items=VERSIONED)


def answered(pauses):
    """Sessions of five answers, each stamped when it was given."""
    session = np.arange(len(LOG)) // 5
    began = MARCH_10 + 10_800 * session
    taken = pd.Series(pauses).groupby(session).cumsum()
    return LOG.assign(user_id=session % 7, shown_at=began + taken, page=np.arange(len(LOG)) // 5)


def test_with_acted_no_pause_reaches_any_block_but_the_order_does(tmp_path):
    telling, steady = answered(3 + 40 * LOG.clicked), answered(np.full(len(LOG), 9))
    ours, theirs = (
        frozen_log(tmp_path / name, log, time_is="acted") for name, log in (("a", telling), ("b", steady))
    )
    assert ours.history("test").equals(theirs.history("test")) and ours.rows("test").equals(
        theirs.rows("test")
    )

    history = ours.history("test").to_pandas()
    for user, logged in telling[on_days(telling, 10, 18)].groupby("user_id"):
        own = history[history["user"] == code(str(user))]
        assert own["item"].tolist() == list(map(code, logged.item_id)) and own["time"].is_unique

    telling[on_days(telling, 18, 20)].to_csv(tmp_path / "new.csv", index=False)
    new_rows, _ = read_rows(load_spec(tmp_path / "a/dataset.yaml"), tmp_path / "new.csv", {})
    assert new_rows["time"].to_pylist() == ours.rows("test")["time"].to_pylist()
    assert ours.manifest.test_key == frozen_log(tmp_path / "c", telling).manifest.test_key


def test_with_acted_the_order_of_actions_on_a_declared_list_is_hidden_too(tmp_path):
    steady = answered(np.zeros(len(LOG), int))
    clicks_last = steady.assign(shown_at=steady.shown_at + 30 * LOG.clicked)
    keys = {"time_is": "acted", "group": "page"}
    ours, theirs = frozen_log(tmp_path / "a", clicks_last, **keys), frozen_log(tmp_path / "b", steady, **keys)
    assert ours.history("test").equals(theirs.history("test"))


def test_a_wide_log_has_every_column_hashed_alike(tmp_path):
    wide = pd.concat([LOG, pd.DataFrame({f"c{n}": LOG.item_id for n in range(60)})], axis=1)
    data = frozen_log(tmp_path, wide, context={f"c{n}": "category" for n in range(60)})
    history = data.history("valid")
    assert all(history[f"c{n}"].equals(history["item"]) for n in range(60))
    assert {data.manifest.profile.columns[f"c{n}"].distinct for n in range(60)} == {20}


def test_with_acted_a_row_gets_the_version_of_the_users_previous_action(tmp_path):
    log = answered(np.full(len(LOG), 601)).assign(item_id="a")
    pd.DataFrame({"item_id": "a", "since": log.shown_at - 5, "cost": log.index}).to_csv(
        tmp_path / "prices.csv"
    )
    history = frozen_log(tmp_path, log, items=VERSIONED, time_is="acted").history("valid").to_pandas()
    assert history["cost"][history["user"] == code("0")].tolist()[1:5] == [0, 1, 2, 3]


def test_postgres_arrays_and_nulls(tmp_path):
    assert cells(tmp_path, ["{a,b}", "{}", "\\N"], "list") == [[code("a"), code("b")], [], []]
    assert cells(tmp_path, ["\\N"], "category") == [0]
