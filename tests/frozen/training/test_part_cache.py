"""A part is fitted once for what it depends on, and no block can reach another history's, or change one."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from agent.library import SCANNING, adopt
from agent.research.researcher import edit
from frozen.guard import pins
from frozen.params import Runner
from frozen.refusal import Refused
from frozen.runner import pickling
from frozen.runner.job import Job
from frozen.training.executor import FitRequest
from frozen.training.fit_caches import PartCache
from frozen.training.queue import Queue
from tests.candidates import candidate

RUNNER = Runner(seeds=2)
TRAIN = """
import time
import numpy as np

def train(model, loss, features, history, ctx):
    ctx.param("unrelated", 0)
    def fit():
        ctx.log(7)
        return {value}
    return ctx.part("moment", fit, ctx.param("setting", 0))
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path))
    return tmp_path


@pytest.fixture
def shipped(monkeypatch):
    monkeypatch.setattr(pins, "is_shipped", lambda candidate: True)
    monkeypatch.setattr(pins, "is_released", lambda candidate: True)


def clock(value="time.time()", **params):
    """Its scores are the moment at which its part was fitted."""
    infer = "def infer(model, x, ctx):\n    return 0 * x['score'] + model\n"
    fit = "ctx.param('of_features', 0)"
    return candidate(fit=fit, train=TRAIN.format(value=value), infer=infer, params=params)


def moments(data, *requests):
    fits = Queue(data, RUNNER).fit(list(requests))
    assert all(fit.curve == [7] for fit in fits)
    return [next(iter(fit.predictions.values())).scores[0] for fit in fits]


def test_a_part_is_fitted_again_only_if_something_that_it_depends_on_differs(shop, shipped):
    first, same, *others = moments(
        shop,
        FitRequest(clock(), "valid"),
        FitRequest(clock(unrelated=1), "valid"),
        FitRequest(clock(setting=1), "valid"),
        FitRequest(clock(of_features=1), "valid"),
        FitRequest(clock(), "fold1"),
        FitRequest(clock(), "test"),
        FitRequest(clock(), "valid", without="shelf"),
    )
    assert first == same and len({first, *others}) == 6


def test_blocks_that_were_not_shipped_leave_no_part(shop, home):
    first, second = moments(shop, FitRequest(clock(), "fold1"), FitRequest(clock(unrelated=1), "fold1"))
    assert first != second and not list(home.rglob("*.part"))


def test_a_part_that_is_random_is_fitted_for_each_seed(shop, shipped, home):
    [fit] = Queue(shop, RUNNER).fit([FitRequest(clock("np.random.rand()"), "valid")])
    assert len(set(fit.predictions["valid"].seeds[:, 0])) == 2 and not list(home.rglob("*.part"))


@pytest.mark.parametrize(
    "attempt",
    [
        "open('{own}/new.part', 'w')",
        "open('{own}/old.part', 'a')",
        "__import__('os').remove('{own}/old.part')",
        "open('{later}/old.part')",
    ],
)
def test_a_fit_can_neither_change_its_cache_nor_read_a_later_historys(shop, shipped, attempt):
    own, later = (PartCache.of(window, None, shop, RUNNER).folder for window in ("fold1", "valid"))
    for folder in (own, later):
        (folder / "old.part").write_text("fitted")

    block = candidate(fit=f"open('{own}/old.part').read()\n" + attempt.format(own=own, later=later))
    with Job(block, shop.schema, RUNNER, 0) as job, pytest.raises(Refused, match="denied") as refused:
        job.fit(shop.history("fold1"), parts=own)
        job.run()
    assert ".read()" not in refused.value.refusal.reason


def test_the_scanning_models_score_the_same_from_each_others_parts(shop, home, monkeypatch):
    forest = FitRequest(edit(adopt("forest"), {}, {"finds": 0}), "valid")
    blend = FitRequest(edit(adopt("blend"), {}, {"finds": 0}), "valid")
    Queue(shop, RUNNER).fit([blend])
    made = {file: file.stat().st_mtime_ns for file in home.rglob("*.part")}
    [reused] = Queue(shop, RUNNER).fit([forest])
    assert len(made) >= 6 and made == {file: file.stat().st_mtime_ns for file in home.rglob("*.part")}

    monkeypatch.setenv("ASSAY_HOME", str(home / "empty"))
    [fresh] = Queue(shop, RUNNER).fit([forest])
    assert (fresh.predictions["valid"].hash, fresh.curve) == (reused.predictions["valid"].hash, reused.curve)


def test_edited_blocks_take_the_scan_of_their_own_history_and_leave_nothing(shop, home):
    Queue(shop, RUNNER).fit([FitRequest(adopt("additive"), "valid")])
    planted = {"text": "planted", "columns": [], "gain": 0.5, "expression": ["weekday"]}
    [file] = [file for file in home.rglob("*.part") if b"near_misses" in file.read_bytes()]
    file.write_bytes(
        pickle.dumps([{"finds": [planted], "unproven": [], "near_misses": [], "weak": [], "weak_gain": 0}])
    )
    before = set(home.rglob("*.part"))

    edited = edit(adopt("additive"), {"build_features": SCANNING + "# edited"}, {})
    on_valid, on_fold = Queue(shop, RUNNER).fit(
        [FitRequest(edited, window, is_probed=False) for window in ("valid", "fold1")]
    )
    assert [finding.text for finding in on_valid.findings] == ["planted"]
    assert "planted" not in [finding.text for finding in on_fold.findings]
    assert set(home.rglob("*.part")) == before


def test_two_experiments_at_once_fit_a_part_once(shop, shipped):
    slow = [clock("time.sleep(0.5) or time.time()", unrelated=number) for number in (1, 2)]
    with ThreadPoolExecutor(2) as labs:
        first, second = labs.map(lambda each: moments(shop, FitRequest(each, "fold1")), slow)
    assert first == second


def test_columns_of_lists_come_back_from_a_pickle_as_they_were():
    rng = np.random.default_rng(0)
    lists = [rng.integers(9, size=size) for size in rng.integers(4, size=500)]
    table = pd.DataFrame({"list": lists, "vector": list(rng.random((500, 3), np.float32)), "text": "a"})
    mixed = np.array([*lists, np.zeros(2, np.float32)], object)

    for value in (table, table[["list"]], table["vector"].to_numpy(), mixed):
        cells = zip(np.ravel(value), np.ravel(pickle.loads(pickling.dumps(value))), strict=True)
        assert all(np.array_equal(a, b) and np.asarray(a).dtype == np.asarray(b).dtype for a, b in cells)
    assert len(pickling.dumps(table[["list"]])) < len(pickle.dumps(table[["list"]])) * 0.7
