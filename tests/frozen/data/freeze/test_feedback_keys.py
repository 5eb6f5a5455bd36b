"""`feedback`, `value` with weights and `tables`, from the spec to what a window gives."""

import numpy as np
import pandas as pd
import pytest

from frozen.contracts import SEEN, WORTH
from frozen.data.audit import freshness
from frozen.data.freeze.rows import read_labelled
from frozen.data.spec import saved_spec
from frozen.data.spec.spec import load_spec
from frozen.errors import AssayError
from tests.fresh_log import DAY, FUNNEL, TEST_START, fresh_log, frozen

LOG = fresh_log()
VALUE = {"clicked": 1, "bought": 10}
SELLERS = {"file": "sellers.csv", "key": "seller", "columns": {"stars": "number"}}


@pytest.mark.parametrize(
    ("log", "keys", "cause"),
    [
        (LOG, {"group": None}, "feedback needs `group`"),
        (LOG, {"feedback": "-30s"}, "-30s is negative"),
        (LOG, {"feedback": {"clicked": -5}}, "-5 is negative"),
        (LOG, {"feedback": 30}, "not a delay with a unit"),
        (LOG, {"feedback": {"at": "bought_at"}}, "name each outcome"),
        (LOG, {"feedback": {"liked": "1m"}}, "no outcome named 'liked'"),
        (LOG, {"feedback": {"price": "1m"}}, "'price' is a key or a context column"),
        (LOG, {"feedback": {"bought": {"at": "sold_at"}}}, "sold_at"),
        (LOG.assign(bought_at=LOG["at"] - 5), {"feedback": FUNNEL}, "'bought_at'.* before the row's own"),
        (LOG.assign(bought_at=None), {"feedback": FUNNEL}, "'bought_at' is empty"),
        (LOG.assign(at=LOG["at"] // 60 * 60), {}, "30s is finer than the clock in 'at'.* whole minutes"),
        (LOG, {"tables": [SELLERS | {"key": "shop"}]}, "the key 'shop' of sellers.csv is not declared"),
        (LOG, {"value": {"clicked": -1}}, "a weight above 0"),
        (LOG, {"horizon": "0s"}, "horizon must be above 0"),
    ],
)
def test_bad_input_gets_its_cause(tmp_path, log, keys, cause):
    with pytest.raises(AssayError, match=cause):
        frozen(tmp_path, log, **keys)


@pytest.fixture(scope="module")
def funnel(tmp_path_factory):
    log = LOG.assign(bought=LOG["bought"].astype(bool))  # as a warehouse has it
    return frozen(tmp_path_factory.mktemp("funnel"), log, feedback=FUNNEL, value=VALUE, guardrails=["gmv"])


def test_history_holds_only_what_had_arrived_and_no_column_that_could_tell_the_rest(funnel):
    history = funnel.history("test").to_pandas()
    arrived = (LOG["bought_at"] < TEST_START).sum()
    assert history["bought"].sum() == arrived < LOG["bought"][LOG["at"] < TEST_START].sum()
    assert set(funnel.schema.outcomes) == {"bought", "dwell"}
    assert (
        funnel.past_earnings("test", "gmv").sum()
        == LOG["gmv"][LOG["bought_at"].fillna(2**40) < TEST_START].sum()
    )
    assert 12 < funnel.manifest.lateness["bought"].median < 36


def test_a_purchase_that_is_on_its_way_leaves_no_trace_in_history(funnel, tmp_path):
    pending = (LOG["at"] < TEST_START) & (LOG["bought_at"] >= TEST_START).fillna(False)
    log = LOG.assign(
        bought=LOG["bought"] * ~pending, gmv=LOG["gmv"] * ~pending, bought_at=LOG["bought_at"].mask(pending)
    )
    other = frozen(tmp_path, log, feedback=FUNNEL, value=VALUE, guardrails=["gmv"])
    pd.testing.assert_frame_equal(other.history("test").to_pandas(), funnel.history("test").to_pandas())
    whole = pd.concat([each.to_pandas() for each in funnel.history_in_groups("test")], axis=1)
    pd.testing.assert_frame_equal(whole, funnel.history("test").to_pandas())


def test_a_click_keeps_its_worth_while_its_purchase_is_on_its_way(tmp_path):
    history = (
        frozen(tmp_path, LOG, feedback={"bought": {"at": "bought_at"}}, value=VALUE)
        .history("test")
        .to_pandas()
    )
    assert history.query("label == 1")[WORTH].min() > 0


def test_a_positive_is_worth_its_weighted_sum_and_a_young_purchase_stands_for_those_to_come(funnel):
    history = funnel.history("test").to_pandas().query("label == 1")
    worth, age = history[WORTH] / history[WORTH].min(), TEST_START - history["time"] / 1000
    assert set(worth[age > 2 * DAY].round(6)) == {1, 11}
    assert worth[(age < DAY) & (history["bought"] == 1)].min() > 15
    assert funnel.manifest.ranking.earns == "clicked + 10 bought"


def test_unripe_rows_of_a_late_label_count_less_and_are_not_tested(tmp_path):
    end = TEST_START + 2 * DAY
    log = LOG.assign(bought_at=LOG["bought_at"].where(LOG["bought_at"] < end))
    keys = {"label": {"column": "bought_at", "filled": True}, "feedback": {"bought_at": {"at": "bought_at"}}}
    with pytest.raises(AssayError, match="arrives so late"):
        frozen(tmp_path, log, **keys)

    data = frozen(tmp_path, log, **keys, split={"valid": "2024-03-07", "test": "2024-03-09"})
    assert str(data.manifest.windows["test"].end) == "2024-03-11"
    history = data.history("test").to_pandas()
    age = (history["day"].max() + 1) * DAY - history["time"] / 1000
    np.testing.assert_allclose(history[SEEN], np.clip(age / (2 * DAY), 0.1, 1), atol=0.1)


def test_a_refit_gets_the_history_that_a_later_window_would(funnel):
    spec = load_spec(funnel.path.parent / "dataset.yaml")
    history, *_ = read_labelled(spec, funnel.manifest)
    assert history.column_names == funnel.history("test").column_names
    assert history["bought"].to_numpy().sum() == (LOG["bought_at"] < TEST_START + 2 * DAY).sum()


def test_a_table_is_joined_by_a_column_of_another(funnel):
    rows, ids = funnel.rows("valid", ["stars"]).to_pandas(), funnel.ids("valid").to_pandas()
    seller = ids["item"].str[1:].astype(int) % 5
    np.testing.assert_array_equal(rows["stars"], (seller + 1).where(seller < 4))
    assert (
        "stars" in funnel.schema.names(source="item")
        and funnel.manifest.profile.columns["stars"].distinct == 4
    )


def test_a_table_with_versions_is_joined_by_a_context_column_as_of_each_row(tmp_path):
    pages = pd.DataFrame(
        {
            "page": ["a", "a", "b"],
            "since": [TEST_START - 99 * DAY, TEST_START + 7, 1e9 + 7],
            "ads": ["x", "y", "z"],
        }
    )
    pages.to_csv(tmp_path / "pages.csv", index=False)
    table = {"file": "pages.csv", "key": "page", "valid_from": "since", "columns": {"ads": "category"}}
    data = frozen(tmp_path, LOG.assign(page="a"), context={"page": "category"}, tables=[SELLERS, table])
    before, after = (set(data.rows(window)["ads"].to_pylist()) for window in ("valid", "test"))
    assert len(before) == len(after) == 1 and before != after and 0 not in before | after


def test_a_saved_spec_keeps_the_new_keys(funnel, tmp_path):
    spec = load_spec(funnel.path.parent / "dataset.yaml")
    saved_spec.save(spec, funnel.manifest, tmp_path)
    kept = saved_spec.load(tmp_path)
    assert (kept.feedback, kept.value, kept.tables) == (spec.feedback, spec.value, spec.tables)


def test_only_the_sealed_file_has_the_tests_outcomes(funnel):
    shown = set(pd.read_parquet(funnel.path / "test.parquet"))
    assert shown.isdisjoint({"label", "bought", "dwell"}) and not [
        name for name in shown if "_at_" in name or "_value" in name
    ]


def test_a_log_is_said_to_gain_only_if_a_click_tells_of_the_next(tmp_path):
    log = fresh_log(900)
    assert freshness.gain(frozen(tmp_path, log, feedback=None)) > 0.02
    noise = log.assign(clicked=np.random.default_rng(0).permutation(log["clicked"]))
    assert freshness.gain(frozen(tmp_path, noise, feedback=None)) is None
