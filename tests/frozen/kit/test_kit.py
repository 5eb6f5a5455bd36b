import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

from frozen import kit
from frozen.contracts import Column, Schema
from frozen.kit.activity import LONGEST_GAP_S
from frozen.kit.cutoff import OutOfFold


def test_vocabulary_keeps_the_commonest_values_and_gives_the_rest_zero():
    vocabulary = kit.Vocabulary(np.array([7, -5, -5, 0, 0, 0, 0, 9, 9, 9]), limit=2)
    assert vocabulary.size == 3
    assert vocabulary(np.array([[9, -5], [7, 0], [1, 9]])).tolist() == [[1, 2], [0, 0], [0, 1]]


def test_fields_bucket_numbers_and_pad_lists():
    tags = [np.array(cell, np.int64) for cell in ([5], [], [5, 6, 7, 8, 9], [6, 5])]
    history = pd.DataFrame({"user": 1, "item": 2, "price": [1, 2, 30, np.nan], "tags": tags})
    schema = Schema((Column("price", "number", "item"), Column("tags", "list", "item")), {})
    x = kit.Fields(history, schema, buckets=2)(history)
    low, also_low, high, missing = x["price"][:, 0]
    assert low == also_low
    assert len({low, high, missing, 0}) == 4
    assert x["tags"].tolist() == [[1, 0, 0, 0, 0], [0, 0, 0, 0, 0], [1, 2, 3, 4, 5], [2, 1, 0, 0, 0]]


def test_cross_tells_pairs_apart_and_is_missing_with_either_side():
    crossed = kit.cross(np.array([1, 2, 1, 0, 3]), np.array([2, 1, 2, 4, 0]))
    assert crossed[0] == crossed[2] != crossed[1]
    assert crossed[3:].tolist() == [0, 0]


def test_sessions_count_only_the_users_rows_so_far():
    seconds = np.array([0, 5, 10, 10, 4000])
    rows = pd.DataFrame({"user": [1, 2, 1, 1, 1], "item": [7, 7, 8, 7, 9], "time": seconds * 1000, "day": 0})
    assert {name: values.tolist() for name, values in kit.sessions(rows).items()} == {
        "session gap": [LONGEST_GAP_S, LONGEST_GAP_S, 10, 10, 3990],
        "session depth": [0, 0, 1, 1, 0],
        "session today": [0, 0, 1, 1, 3],
        "session burst": [0, 0, 1, 1, 0],
        "session repeats": [0, 0, 0, 1, 0],
    }


def test_octaves_double_and_are_capped():
    assert kit.octaves(np.array([0, 1, 2, 3, 1e9]))[:, 0].tolist() == [1, 2, 2, 3, 15]


def test_holdout_is_the_end_of_history():
    assert np.flatnonzero(kit.holdout(pd.DataFrame(index=range(10)), 0.2)).tolist() == [8, 9]


def test_day_folds_never_split_a_day():
    folds = kit.day_folds(pd.DataFrame({"day": [3, 3, 5, 9, 9]}), folds=2)
    assert [np.flatnonzero(fold).tolist() for fold in folds] == [[0, 1, 3, 4], [2]]


def listed(split):
    return [np.flatnonzero(mask).tolist() for mask in split]


def test_a_cutoff_knows_only_periods_that_lie_its_delay_back():
    cutoff = kit.Cutoff(np.array([3, 4, 4, 6]), delay=2)
    assert [listed(split) for split in cutoff.splits()] == [[[], [0]], [[], [1, 2]], [[0, 1, 2], [3]]]
    assert cutoff.knows(np.array([1, 3, 0]), np.array([0, 2, 3])).tolist() == [False, True, False]


def test_out_of_fold_a_row_knows_every_period_but_its_own():
    others = OutOfFold(np.array([0, 1, 1, 2]))
    assert [listed(split)[0] for split in others.splits()] == [[1, 2, 3], [0, 3], [0, 1, 2]]
    assert others.sums(np.array([1, 10, 100]), prior=0.5).tolist() == [110.5, 101.5, 11.5]
    assert listed(others.first_from_second()) == [[1, 2], [0]]
    assert listed(OutOfFold(np.array([7, 7])).first_from_second()) == [[], [0, 1]]


def test_runs_cut_long_lists():
    rows = pd.DataFrame({"group": [4, 9, 4, 4, 9]})
    assert kit.runs(rows, ["group"], longest=2).tolist() == [0, 2, 0, 1, 2]


def test_metric_is_the_primary_within_lists():
    metric = kit.metric(pd.DataFrame({"user": 1, "group": [1, 1, 2, 2], "label": [1, 0, 0, 1]}))
    assert metric(np.array([2, 1, 8, 9])) == 1
    assert metric(np.array([1, 2, 9, 8])) == pytest.approx(1 / np.log2(3) / 2)


def test_pairs_reach_every_negative_of_a_positives_own_list_and_no_other():
    group, label = np.array([5, -1, 5, 5, -1, 8, 9]), np.array([1, 0, 0, 0, 1, 1, 0])
    up, down = kit.pairs(group, label, np.random.default_rng(0), draws=20)
    assert len(up) == 40
    assert set(zip(up, down, strict=True)) == {(0, 2), (0, 3), (4, 1)}


def test_ranks_start_again_in_each_list():
    assert kit.ranks(np.array([1, 2, 1, 2]), np.array([0.1, 9, 0.5, 3])).tolist() == [1, 0, 0, 1]


def test_fit_terms_reaches_the_optimum_that_a_general_solver_finds():
    rng = np.random.default_rng(0)
    x = {"a": rng.integers(1, 5, (400, 1)), "b": rng.integers(0, 5, (400, 2))}
    label = rng.random(400) < x["a"][:, 0] / 5

    def penalised(w):
        scores = w[10] + kit.term(w[:5], x["a"]) + kit.term(w[5:10], x["b"])
        return (np.logaddexp(0, scores) - label * scores).sum() + w[:10] @ w[:10] / (2 * 0.3**2)

    weights = kit.fit_terms(x, {"a": 0.3, "b": 0.3}, {"a": 5, "b": 5}, kit.logistic(label))
    free = optimize.minimize(lambda w: penalised(np.insert(w, [0, 4], 0)), np.zeros(9)).x
    assert np.r_[weights["a"][1:], weights["b"][1:]] == pytest.approx(free[:8], abs=0.01)


def test_a_learnt_prior_shrinks_noise_and_spares_signal():
    rng = np.random.default_rng(0)
    x = {name: rng.integers(1, 101, (4000, 1)) for name in ("signal", "noise")}
    label = rng.logistic(size=4000) < rng.normal(size=101)[x["signal"][:, 0]]
    weights = kit.fit_terms(x, dict.fromkeys(x), dict.fromkeys(x, 101), kit.logistic(label))
    assert weights["signal"].std() > 0.8
    assert weights["noise"].std() < 0.1


def test_the_kit_does_not_load_torch(pytestconfig):
    code = "import sys, frozen.kit; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=pytestconfig.rootpath) == b"False\n"


def test_fields_give_codes_for_every_kind_and_keep_a_long_list_whole():
    rng = np.random.default_rng(0)
    side = np.arange(200) % 2
    rows = pd.DataFrame({"user": 1, "item": 2, "time": 1000 * np.arange(200)})
    rows["tags"] = rows["words"] = [np.arange(1, 31 - number % 5) for number in range(200)]
    rows["posted"] = rows["time"] - 5000.0 * side - rng.random(200)
    rows["vector"] = list((10 * side[:, None] + rng.random((200, 3))).astype(np.float32))
    rows.at[0, "vector"] = np.full(3, np.nan, np.float32)
    kinds = {"tags": "list", "words": "text", "posted": "time", "vector": "vector"}
    x = kit.Fields(rows, Schema(tuple(Column(name, kind, "item") for name, kind in kinds.items()), {}))(rows)

    for name in ("tags", "words"):
        assert (x[name] > 0).sum(axis=1).tolist() == [len(cell) for cell in rows[name]]
    for name in ("posted", "vector"):
        assert not set(x[name][side == 0, 0]) & set(x[name][side == 1, 0])
    assert x["vector"][0] == 0 and (x["vector"][1:] > 0).all()


def test_a_history_of_one_day_still_has_folds_and_keeps_a_request_together():
    history = pd.DataFrame({"day": 7, "time": np.arange(100) // 4})
    folds = kit.day_folds(history)
    assert [fold.sum() for fold in folds] == [20] * 5
    assert all(history["time"][fold].nunique() == 5 for fold in folds)
