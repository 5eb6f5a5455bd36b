"""The shipped models on items that history or the item table lacks, and on a log with one huge value."""

import sys

import numpy as np
import pandas as pd
import pytest

from agent.library import MODELS, sources
from frozen import kit
from frozen.contracts import Column, Context, Schema
from frozen.runner.blocks import Blocks
from frozen.runner.services import FitServices
from tests.agent.library import test_library as small

DAY = 86_400_000
SCHEMA = Schema(
    (
        Column("query", "text", "context"),
        Column("title", "text", "item"),
        Column("brand", "category", "item"),
        Column("weight", "number", "item"),
        Column("photo", "vector", "item"),
    ),
    {},
)
BLANK = {
    "title": np.zeros(0, np.int64),
    "brand": 0,
    "weight": np.nan,
    "photo": np.full(2, np.nan, np.float32),
}


def market(novelty, requests=1000, items=240):
    """Twelve days of searches, as items arrive. Most titles match, and `novelty` lasts three days."""
    rng = np.random.default_rng(0)
    born = np.sort(rng.uniform(-8, 12, items)) * DAY
    time = np.sort(rng.integers(12 * DAY, size=requests)).repeat(5)
    item = np.searchsorted(born, time) - 1 - rng.integers(80, size=len(time))
    word, weight, photo = rng.integers(1, 5, items), rng.uniform(1, 3, items), rng.normal(size=(items, 2))
    matches = rng.random(len(time)) < 0.7
    logit = 2 * matches + weight[item] - 4.5 + novelty * (time - born[item] < 3 * DAY)
    group = 1 + np.arange(len(time)) // 5
    log = pd.DataFrame(
        {"user": 1 + group % 50, "item": 1 + item, "group": group, "time": time, "day": time // DAY}
    )
    return log.assign(
        query=list(np.where(matches, word[item], 1 + word[item] % 4)[:, None]),
        title=list(word[item][:, None]),
        brand=1 + item % 3,
        weight=weight[item],
        photo=list(photo[item].astype(np.float32)),
        label=(rng.logistic(size=len(time)) < logit).astype(np.int8),
    )


def scorer(model, history, schema):
    services = FitServices.without_cache(history, schema)
    blocks = Blocks(sources(model), Context(schema, small.QUICK | MODELS[model].params), services)
    models = blocks.train(blocks.build_features(history), history, [0])
    return lambda rows: blocks.score(models, services.declared.attach(rows), [0])[0][-1]


def split(log):
    history, rows = log[log.day < 9], log[log.day >= 9].drop(columns="label").reset_index(drop=True)
    return history, rows, ~rows.item.isin(history.item)


def mean_rank(scores, rows, chosen):
    return pd.Series(scores).groupby(rows.group).rank(pct=True)[chosen].mean()


@pytest.fixture(autouse=True)
def own_blocks_module(monkeypatch):
    """`Blocks` takes the name `blocks` for itself."""
    monkeypatch.setitem(sys.modules, "blocks", None)


@pytest.mark.parametrize("model", ["blend", "fm"])
def test_items_that_the_item_table_lacks_rank_as_new_items_do(model):
    history, rows, is_new = split(market(novelty=0))
    unlisted = rows.assign(
        **{
            name: [blank if new else cell for cell, new in zip(rows[name], is_new, strict=True)]
            for name, blank in BLANK.items()
        }
    )
    score = scorer(model, history, SCHEMA)
    assert mean_rank(score(unlisted), rows, is_new) == pytest.approx(
        mean_rank(score(rows), rows, is_new), abs=0.07
    )


@pytest.mark.parametrize("model", ["additive", "linear"])
def test_items_that_history_lacks_rank_higher_where_new_items_did_better(model):
    def rank_of_unseen(novelty):
        history, rows, is_new = split(market(novelty))
        return mean_rank(scorer(model, history, Schema((), {}))(rows), rows, is_new)

    assert rank_of_unseen(1.5) > rank_of_unseen(-1.5) + 0.15


def test_a_network_does_not_lift_items_that_history_lacks_where_positives_are_rare():
    history, rows, is_new = split(market(novelty=0))
    rare = history.assign(label=history.label * (history.index % 3 == 0))
    middle = mean_rank(np.zeros(len(rows)), rows, is_new)
    assert mean_rank(scorer("fm", rare, Schema((), {}))(rows), rows, is_new) < middle + 0.15


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("model", ["blend", "gbdt"])
def test_one_huge_value_in_history_and_one_in_the_rows_cost_a_model_nothing(model):
    def spoilt(rows):
        return rows.assign(price=rows.price.mask(rows.index == 5, 1e300).mask(rows.index == 9, -1e30))

    metric, score = kit.metric(small.WINDOW), small.fit(model, spoilt(small.HISTORY)).score
    assert metric(score(spoilt(small.ROWS))) > metric(small.fitted(model).score(small.ROWS)) - 0.02
