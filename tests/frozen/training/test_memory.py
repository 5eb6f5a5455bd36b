"""The memory budget decides who trains on what, and how many jobs run at once."""

import threading
import time

import numpy as np
import pytest

from frozen import kit
from frozen.data.dataset import ablation, dataset
from frozen.errors import AssayError
from frozen.params import Runner
from frozen.training import memory
from frozen.training.executor import FitRequest
from frozen.training.pools import LocalPool
from frozen.training.queue import Queue
from tests.candidates import candidate

FORMULA = "rate(item) + count(user)"
COUNTING = candidate(
    fit=f'train = ctx.formulas({{"mine": {FORMULA!r}}})',
    score='x["score"] = np.nan_to_num(rows["mine"].to_numpy())',
    train="def train(model, loss, features, history, ctx):\n"
    "    ctx.log(len(history))\n"
    "    ctx.log(history['user'].max())\n"
    "    ctx.log(features.train['mine'][-1])\n",
)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path))


def test_beyond_the_budget_a_model_trains_on_whole_users_and_its_formulas_see_every_row(shop, monkeypatch):
    monkeypatch.setattr(memory, "FEWEST_ROWS", 100)
    monkeypatch.setattr(memory, "ROW_BYTES", 100_000)
    monkeypatch.setattr(dataset, "GROUP_CELLS", 1)
    history, rows = (shop.schema.mark(each("valid").to_pandas()) for each in (shop.history, shop.rows))
    formula = [kit.parse(FORMULA, shop.schema)]

    small, large = (
        Queue(shop, Runner(memory_budget_gb=size)).fit([FitRequest(COUNTING, "valid", is_probed=False)])[0]
        for size in (0.8, 100)
    )
    trained_on, last_user, last_value = small.curve
    is_drawn = (history["user"] <= last_user).to_numpy()
    assert large.curve[0] == len(history) > 3 * trained_on
    assert 0 <= is_drawn.sum() - trained_on < history["user"].value_counts().max()
    assert last_value == kit.compute(formula, history)[0][is_drawn][-1]
    for fit in (small, large):
        np.testing.assert_array_equal(
            fit.predictions["valid"].seeds[0], np.nan_to_num(kit.compute(formula, history, rows)[0])
        )


def test_a_log_that_cannot_fit_is_refused_with_the_setting_and_a_size_that_works(shop):
    with pytest.raises(AssayError, match=r"runner\.memory_budget_gb of at least 0\.6, and it is 0\.2"):
        Queue(shop, Runner(memory_budget_gb=0.2))
    assert not Queue(shop, Runner(memory_budget_gb=0.6)).budget.warnings(shop.manifest.rows)


def test_a_recorded_budget_gives_the_same_sample_on_a_smaller_machine(shop, monkeypatch):
    runner = Runner(memory_budget_gb=20)
    before = memory.MemoryBudget.of(runner, shop.manifest).training_rows(30_000_000)
    monkeypatch.setattr(memory, "machine_gigabytes", lambda: 8)
    budget = memory.MemoryBudget.of(runner, shop.manifest)
    assert budget.training_rows(30_000_000) == before < 30_000_000 and budget.here == 4e9


def test_jobs_run_side_by_side_only_while_they_fit():
    pool, running, peaks, lock = LocalPool(jobs=4, memory=100), [], [], threading.Lock()

    def job(size):
        with lock:
            running.append(size)
            peaks.append(list(running))
        time.sleep(0.15)
        with lock:
            running.remove(size)

    for future in [pool.submit(job, size, memory=size) for size in (70, 60, 20, 20, 500, 45, 45)]:
        future.result()
    assert all(sum(sizes) <= 100 or sizes == [500] for sizes in peaks) and max(map(len, peaks)) > 1


@pytest.mark.parametrize("without", [None, "shelf", ("time", "shelf")])
def test_history_is_the_same_a_few_columns_at_a_time(shop, monkeypatch, without):
    monkeypatch.setattr(dataset, "GROUP_CELLS", 1)
    groups = list(ablation.in_groups(shop.history_in_groups("valid"), without))
    whole, _ = ablation.table(shop.history("valid"), without)
    assert len(groups) > 2 and [name for each in groups for name in each.column_names] == whole.column_names
    assert all(each.equals(whole.select(each.column_names)) for each in groups)
