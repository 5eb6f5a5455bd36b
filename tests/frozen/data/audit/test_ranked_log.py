import numpy as np
import pandas as pd
import pytest

from agent.workspace.draft import draft_spec
from frozen.contracts import SEEN
from frozen.data.freeze.window_rows import write_rows
from frozen.data.spec.spec import load_spec
from frozen.errors import AssayError
from frozen.files import read_yaml
from frozen.finalize import submission
from tests import known_logs
from tests.candidates import write_shop
from tests.ranked_log import KEYS, ranked_log

LOG, _ = ranked_log(2500, shuffled=0.3)
VALID_START = 1_709_942_400


def frozen(folder, log=LOG, **keys):
    return known_logs.frozen(folder, log, {key: value for key, value in (KEYS | keys).items() if value})


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return frozen(tmp_path_factory.mktemp("ranked"), guardrails=["margin"])


def test_position_is_in_history_and_neither_a_column_nor_the_order_nor_the_times_give_it_away(data):
    history, rows = data.history("valid").to_pandas(), data.rows("valid").to_pandas()
    assert {"slot", SEEN} <= set(history) and not {"slot", SEEN} & set(rows)
    assert (rows.groupby("group")["time"].nunique() == 1).all()
    place = rows.groupby("group").cumcount()
    assert abs(np.corrcoef(place, data.lists("valid").slots.position)[0, 1]) < 0.06


def test_declaring_a_position_does_not_make_a_test_window_new(data, tmp_path):
    plain = frozen(tmp_path, position=None, shuffled=None)
    assert plain.manifest.test_key == data.manifest.test_key
    assert set(plain.identities("test")) == set(data.identities("test"))

    notices = " ".join(plain.manifest.notices)
    assert "'slot' looks like each row's position" in notices and "as `position`" in plain.manifest.withheld
    assert plain.manifest.ranking is None and SEEN not in plain.history("valid").column_names


def test_an_incumbent_that_orders_the_lists_is_noticed_by_inspect_and_by_init(tmp_path):
    log, _ = ranked_log(600, shuffled=0.1)
    notices = frozen(
        tmp_path / "mixed", log.sample(frac=1, random_state=0), position=None, shuffled=None
    ).manifest.notices
    write_shop(tmp_path, log)
    told = " ".join(notices)
    assert "'production' orders the lists" in told and "'slot' looks like" in told

    draft_spec(tmp_path / "log.csv", tmp_path / "draft.yaml")
    drafted = read_yaml(tmp_path / "draft.yaml")
    assert (drafted["position"], drafted["incumbent"]) == ("slot", "production")


def test_no_later_outcome_moves_the_weights_in_a_windows_history(data, tmp_path):
    later = LOG["shown_at"] >= VALID_START
    flipped = frozen(tmp_path, LOG.assign(clicked=LOG["clicked"] ^ later), guardrails=["margin"])
    assert flipped.manifest.ranking.curve != data.manifest.ranking.curve
    assert flipped.history("valid")[SEEN].equals(data.history("valid")[SEEN])


def test_positions_from_zero_give_the_same_metric(data, tmp_path):
    from_zero = frozen(tmp_path, LOG.assign(slot=LOG["slot"] - 1))
    scores = data.truth("valid").incumbent
    assert (
        from_zero.lists("valid").evaluate(scores).summary() == data.lists("valid").evaluate(scores).summary()
    )


def test_logged_propensities_are_used_and_clipped(tmp_path):
    log = LOG.assign(seen=LOG["seen"].mask(LOG.index % 1000 == 5, 1e-9))
    data = frozen(tmp_path, log, propensity="seen")
    ranking = data.manifest.ranking
    assert ranking.curve is None and ranking.knows_slots and 0.4 < ranking.effective_share < 0.8
    assert data.lists("valid").slots.seen.min() == 0.02
    assert "15 rows have a propensity in 'seen' under 0.02" in " ".join(data.manifest.notices)


def test_a_propensity_with_no_position_weighs_rows_and_gives_no_lift(tmp_path):
    data = frozen(tmp_path, propensity="seen", position=None, shuffled=None)
    assert not data.manifest.ranking.knows_slots and "only weights rows" in " ".join(data.manifest.notices)
    assert 0.5 < data.lists("valid").evaluate(data.truth("valid").label).summary()["corrected"] <= 1


def test_a_log_that_cannot_tell_position_from_relevance_says_so(tmp_path):
    data = frozen(tmp_path, LOG.assign(item_id=LOG["item_id"] * 10 + LOG["slot"]), shuffled=None)
    assert not data.manifest.ranking.knows_slots and "no lift is claimed" in " ".join(data.manifest.notices)


def test_one_huge_order_decides_no_verdict(tmp_path):
    whale = LOG.index[(LOG["clicked"] == 1) & (LOG["shown_at"] >= VALID_START)][0]
    data = frozen(tmp_path, LOG.assign(margin=LOG["margin"].mask(LOG.index == whale, 1e9)), value="margin")
    assert data.lists("valid").amount.max() == 100

    lists = data.lists("valid")
    assert lists.oracle().primary > lists.evaluate(lists.label).primary


def test_the_incumbents_score_may_be_context(tmp_path):
    data = frozen(tmp_path, context={"production": "number"})
    assert np.array_equal(data.rows("valid")["production"], data.truth("valid").incumbent)
    assert (data.manifest.suspects, data.manifest.trusted) == ([], ["production"])


def test_a_list_that_lasts_for_minutes_is_not_seen_together(data, tmp_path):
    feed = frozen(tmp_path, LOG.assign(shown_at=LOG["shown_at"] + 50 * LOG["slot"]))
    assert (data.schema.together, feed.schema.together) == ("timestamp", "none")
    assert "may not be single requests" in " ".join(feed.manifest.notices)


def test_two_rows_at_one_position_get_a_notice(tmp_path):
    data = frozen(tmp_path, LOG.assign(slot=LOG["slot"].mask(LOG.index == 1, 1)))
    assert "1 rows share their position in 'slot'" in " ".join(data.manifest.notices)


@pytest.mark.parametrize(
    ("column", "cell", "keys", "cause"),
    [
        ("seen", 0, {"propensity": "seen"}, "'seen' holds `0.*above 0 and at most 1"),
        ("seen", 1.2, {"propensity": "seen"}, "'seen' holds `1.2`"),
        ("slot", None, {}, "'slot' is empty"),
        ("slot", -1, {}, "'slot' holds `-1.*a whole number"),
        ("slot", 1.5, {}, "'slot' holds `1.5`"),
        ("margin", -3, {"value": "margin"}, "'margin' holds `-3.*not negative"),
        ("is_random", 7, {}, "'is_random' holds `7"),
        ("slot", 1, {"group": None}, "position needs `group`"),
        ("slot", 1, {"position": None}, "shuffled needs `position`"),
        ("slot", 1, {"context": {"Slot": "number"}}, "'slot' is the position, so it cannot also be"),
        ("slot", 1, {"guardrails": ["profit"]}, "profit"),
    ],
)
def test_bad_input_gets_its_cause(tmp_path, column, cell, keys, cause):
    log = LOG[::5].astype({column: object})
    log.loc[10, column] = cell
    with pytest.raises(AssayError, match=cause):
        frozen(tmp_path, log, **keys)


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    write_rows(load_spec(write_shop(folder, LOG, **KEYS)), "valid", folder / "rows.csv")
    return pd.read_csv(folder / "rows.csv")


def test_written_rows_have_no_outcome_and_their_scores_come_back_in_any_order(data, rows, tmp_path):
    assert list(rows) == ["row_id", "user_id", "item_id", "shown_at", "request", "discount"]
    assert (rows.groupby("request")["shown_at"].nunique() == 1).all()
    rows.assign(score=rows["discount"]).sample(frac=1, random_state=0).to_csv(tmp_path / "s.csv", index=False)
    assert np.array_equal(submission.read(tmp_path / "s.csv", data, "valid"), data.rows("valid")["discount"])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: rows[3:], "no score for 3 of the valid window's"),
        (lambda rows: pd.concat([rows, rows[:1]]), "comes twice"),
        (lambda rows: rows.assign(row_id=rows["row_id"] + 10**6), "row_id must be from 0"),
        (lambda rows: rows.assign(item_id="x"), "the user and item must be"),
        (lambda rows: rows.assign(score=None), "not a finite number"),
        (lambda rows: rows.drop(columns="score"), "has no column 'score'"),
    ],
)
def test_bad_scores_get_their_cause(data, rows, tmp_path, spoil, cause):
    spoil(rows.assign(score=1)).to_csv(tmp_path / "scores.csv", index=False)
    with pytest.raises(AssayError, match=cause):
        submission.read(tmp_path / "scores.csv", data, "valid")
