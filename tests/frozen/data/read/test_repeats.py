"""Repeated rows never give the label away, and real repeats stay."""

import numpy as np
import pandas as pd
import pytest

from frozen.data.freeze.rows import read_labelled
from frozen.data.freeze.window_rows import write_rows
from frozen.data.spec.spec import load_spec
from tests import known_logs

LOG = known_logs.coin_tosses().assign(slot=lambda log: log.index % 5)
CLICKED, SOME = LOG["clicked"] == 1, np.random.default_rng(0).random(len(LOG)) < 0.3
RETRIED = LOG["visit"] % 5 == 0
TEST_START = 1_710_115_200
LISTS = {"group": "visit"}


def later(rows, seconds):
    return rows.assign(shown_at=rows["shown_at"] + seconds)


def with_click_ids(*parts):
    log = pd.concat(parts, ignore_index=True)
    return log.assign(click_id=log.index.where(log["clicked"] == 1))


SHAPES = {
    "clicks joined twice": with_click_ids(LOG, LOG[CLICKED & SOME]),
    "skips joined twice": pd.concat([LOG, LOG[~CLICKED & SOME]]),
    "clicks sent again": pd.concat([LOG, later(LOG[CLICKED & SOME], 2)]),
    "a view and its click at once": pd.concat([LOG[CLICKED].assign(shelf=""), LOG.assign(clicked=0)]),
    "a view and then its click": pd.concat([LOG.assign(clicked=0), later(LOG[CLICKED], 40)]),
    "a retry with no click": pd.concat([LOG, later(LOG[RETRIED].assign(clicked=0), 1)]),
    "a retry with the click": pd.concat(
        [LOG.assign(clicked=LOG["clicked"] * ~RETRIED), later(LOG[RETRIED], 1)]
    ),
}


def contents(data):
    columns = ["user", "item", "time", "shelf"]
    history, rows = data.history("test", [*columns, "label"]), data.rows("test", columns)
    return history.to_pydict(), rows.to_pydict(), data.truth("test").label.tolist()


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return contents(known_logs.frozen(tmp_path_factory.mktemp("clean"), LOG, LISTS))


@pytest.mark.parametrize(
    ("shape", "keys"),
    [*((shape, LISTS) for shape in SHAPES), ("clicks joined twice", {}), ("a retry with no click", {})],
)
def test_repeats_that_give_the_label_away_are_merged(clean, tmp_path, shape, keys):
    data = known_logs.frozen(tmp_path, SHAPES[shape], keys)
    assert contents(data) == clean
    assert f"{len(SHAPES[shape]) - len(LOG):,} rows repeat" in " ".join(data.manifest.notices)


def test_a_merged_row_has_the_outcomes_of_its_action(tmp_path):
    clicks = later(LOG[CLICKED], 40).assign(seconds=9, paid=0)
    events = pd.concat([LOG.assign(clicked=0, paid=0), clicks, later(clicks, 5).assign(seconds=1, paid=7)])
    history = known_logs.frozen(tmp_path, events, LISTS | {"value": "paid"}).history("test").to_pandas()
    assert (history["seconds"].fillna(0) == 9 * history["label"]).all()
    assert (pd.read_parquet(tmp_path / "frozen/development.parquet")["_value"] == 7 * history["label"]).all()


def test_copies_from_a_screen_that_logs_every_row_twice_stay(tmp_path):
    log = LOG.assign(clicked=LOG["clicked"] * (SOME | (LOG["shelf"] != 2)))
    log = pd.concat([log, log[log["shelf"] == 2]])
    assert known_logs.frozen(tmp_path, log, LISTS).manifest.rows == len(log)


def test_an_item_that_is_shown_again_with_less_appeal_stays(tmp_path):
    log = pd.concat([LOG, later(LOG[~CLICKED], 20).assign(clicked=(LOG.index[~CLICKED] % 8 == 0) * 1)])
    assert known_logs.frozen(tmp_path, log, LISTS).manifest.rows == len(log)


def test_no_test_label_changes_anything_but_the_sealed_file(tmp_path):
    """One view is the last development row, and its click is the first test row."""
    view = LOG[:1].assign(visit=-1, shown_at=TEST_START - 1, clicked=0)
    log = pd.concat([SHAPES["a view and then its click"], view, later(view, 2).assign(clicked=1)])
    flipped = log.assign(clicked=log["clicked"] ^ (log["shown_at"] >= TEST_START))
    before, after = (
        known_logs.frozen(tmp_path, each, LISTS).manifest.model_dump() for each in (log, flipped)
    )
    assert before["files"].pop("test-labels.parquet") != after["files"].pop("test-labels.parquet")
    assert before == after


def test_a_refit_and_the_rows_for_another_model_are_the_frozen_ones(tmp_path):
    keys = LISTS | {"position": "slot", "split": {"valid": "-4d", "test": "-2d"}}
    data = known_logs.frozen(tmp_path, SHAPES["a retry with no click"], keys)
    spec = load_spec(tmp_path / "dataset.yaml")
    assert len(read_labelled(spec, data.manifest)[0]) == data.manifest.rows == len(LOG)

    write_rows(spec, "test", tmp_path / "rows.csv")
    written = pd.read_csv(tmp_path / "rows.csv", dtype={"item_id": str}).sort_values("row_id")
    assert written["item_id"].tolist() == data.ids("test").sort_by("row_id")["item"].to_pylist()


def test_kept_copies_that_give_the_label_away_cannot_be_counted(tmp_path):
    log = SHAPES["clicks joined twice"]
    manifest = known_logs.frozen(tmp_path, log, LISTS | {"duplicates": "keep"}).manifest
    assert (manifest.rows, manifest.together) == (len(log), "none")


def test_kept_retries_make_the_clock_a_suspect_unless_it_is_trusted(tmp_path):
    log, keys = SHAPES["a retry with no click"], LISTS | {"duplicates": "keep"}
    assert known_logs.frozen(tmp_path, log, keys).manifest.suspects == ["time"]
    assert known_logs.frozen(tmp_path, log, keys | {"trusted": ["shown_at"]}).manifest.suspects == []
