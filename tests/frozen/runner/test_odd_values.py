"""Huge values and unlisted items, through the real sandbox."""

import numpy as np
import pandas as pd
import pytest

from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import load_spec
from frozen.guard import probes
from frozen.params import Runner
from frozen.refusal import Refused
from frozen.training.executor import FitRequest
from frozen.training.queue import Queue
from tests.candidates import candidate, shop_log, write_shop

RUNNER = Runner(seeds=2)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """One price is huge, and the item i40, which is new in validation, is not in the item table."""
    folder, log = (
        tmp_path_factory.mktemp("odd"),
        shop_log(users=60).sort_values("shown_at", ignore_index=True),
    )
    log["price"] = np.where(log.index == 700, 1e300, 1 + log.index % 7)
    log.loc[(log.shown_at >= pd.Timestamp("2024-03-09").timestamp()) & (log.item_id == "i0"), "item_id"] = (
        "i40"
    )
    pd.DataFrame({"item_id": [f"i{item}" for item in range(40)], "stars": 4}).to_csv(
        folder / "items.csv", index=False
    )
    items = {"file": "items.csv", "as_of": "2024-02-01", "columns": {"stars": "number"}}
    freeze(load_spec(write_shop(folder, log, context={"price": "number"}, items=items)), folder / "frozen")
    return Dataset(folder / "frozen")


def test_a_huge_feature_that_does_the_scores_no_harm_passes_the_trial(data):
    keeps_the_price = candidate(fit='train["price"] = history["price"].to_numpy()')
    assert probes.trial(keeps_the_price, data, RUNNER).warnings == []


def test_scores_that_a_huge_value_spoils_are_refused_with_its_column_and_the_feature(data):
    spoilt = candidate(
        fit='scale = history["price"].std()', score='x["scaled"] = x["score"] = x["score"] * scale'
    )
    with pytest.raises(Refused) as refused:
        Queue(data, RUNNER).fit([FitRequest(spoilt, "valid")])
    reason = refused.value.refusal.reason
    assert "NaN or infinite" in reason and "'scaled'" in reason and "are in 'price':" in reason


def test_any_blocks_score_an_unlisted_item_as_they_would_a_typical_new_one(data):
    blank_is_zero = candidate(score='x["score"] = x["score"] + rows["stars"].fillna(0).to_numpy()')
    [fit] = Queue(data, RUNNER).fit([FitRequest(blank_is_zero, "valid")])
    is_unlisted = np.isnan(data.rows("valid")["stars"].to_numpy())
    assert is_unlisted.any()
    assert fit.predictions["valid"].scores[is_unlisted] == pytest.approx(4.4)
