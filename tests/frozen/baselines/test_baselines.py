import json
from itertools import islice

import numpy as np
import pytest

from benchmarks.plain import fm_epochs
from frozen.baselines import adam, baselines, fm
from frozen.baselines.official import official_fm
from frozen.baselines.trees import plain_trees
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import load_spec
from frozen.params import Runner
from frozen.training.queue import Queue
from tests.rich_log import write_rich_log

NAMES = ("GAUC", "nDCG@5", "primary")


@pytest.fixture(scope="module")
def expected(real_data):
    return json.loads((real_data / "kuairand-pure-14d/expected.json").read_text())


def test_popularity_random_and_oracle_match_the_organisers(kuairand, expected):
    rng = np.random.default_rng(0)
    for window in ("valid", "test"):
        lists = kuairand.lists(window)
        scores = {
            "popularity": baselines.popularity(kuairand, window)[window].scores,
            "random_seed0": baselines.random_scores(kuairand.truth(window).row_id, rng),
            "oracle": lists.label,
        }
        for name, values in scores.items():
            found = lists.evaluate(values).summary() | {"users": len(lists.users), "rows": len(values)}
            assert found == pytest.approx(expected[name][window], abs=1e-12)


@pytest.mark.slow
def test_the_official_fm_matches_the_organisers_seed_for_seed(kuairand, expected):
    predictions = official_fm(Queue(kuairand, Runner()), ["valid"])
    for window in ("valid", "test"):
        lists = kuairand.lists(window)
        for seed, scores in enumerate(predictions[window].seeds):
            wanted = {name: expected[f"fm_seed{seed}"][window][name] for name in NAMES}
            assert lists.evaluate(scores).summary() == pytest.approx(wanted, abs=5e-5)


@pytest.mark.parametrize("values", [30, 60_000])
def test_the_fast_fm_is_the_plain_one(values):
    rng = np.random.default_rng(0)
    slots = (rng.integers(values, size=(9000, 3)) + values * np.arange(3)).astype(np.int32)
    label = (rng.random(9000) < 0.2 + 0.5 * (slots[:, 0] % 2)).astype(np.float32)
    fast, plain = fm.epochs(slots, label, 3 * values, 1), fm_epochs(slots, label, 3 * values, 1)
    for _ in range(3):
        assert next(fast).score(slots) == pytest.approx(next(plain)(slots), abs=2e-5)


def test_steps_that_wait_give_the_bits_of_dense_adam(monkeypatch):
    rng = np.random.default_rng(0)
    slots = (rng.zipf(1.2, size=(40_000, 3)) % 2000 + 2000 * np.arange(3)).astype(np.int32)
    label = (rng.random(40_000) < 0.3).astype(np.float32)

    def trained(small_table):
        monkeypatch.setattr(adam, "SMALL_TABLE", small_table)
        return [model.table.tobytes() for model in islice(fm.epochs(slots, label, 7000, 1), 3)]

    assert trained(small_table=1000) == trained(small_table=7000)


def test_plain_trees_learn_the_declared_columns_of_every_kind(tmp_path):
    write_rich_log(tmp_path, requests=600)
    freeze(load_spec(tmp_path / "dataset.yaml"), tmp_path / "frozen")
    data = Dataset(tmp_path / "frozen")
    scores, lists = plain_trees(data, "valid")["valid"].scores, data.lists("valid")
    assert lists.evaluate(scores).summary()["GAUC"] > 0.62
    assert np.array_equal(plain_trees(data, "valid")["valid"].scores, scores)
