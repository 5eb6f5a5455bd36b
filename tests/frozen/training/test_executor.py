"""However the work is cut up or saved, the scores are the same."""

import shutil

import numpy as np
import pytest

from agent.library import adopt
from frozen import paths
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import load_spec
from frozen.params import Runner
from frozen.runner.job import Job
from frozen.training import cache, pools, queue
from frozen.training.executor import FitRequest
from frozen.training.queue import Queue
from tests.candidates import SHELVES, write_shop


@pytest.fixture
def fits(tmp_path, monkeypatch):
    """The seeds of each fit that was made."""
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path))
    made, fit = [], Job.fit
    monkeypatch.setattr(
        Job, "fit", lambda job, *more, **named: made.append(job.seeds) or fit(job, *more, **named)
    )
    return made


@pytest.mark.slow
def test_with_cores_to_spare_each_seed_is_a_job_and_scores_as_before(shop, fits, monkeypatch):
    monkeypatch.setattr(pools, "_cores", lambda: 4)
    requests, runner = [FitRequest(adopt("fm"), "valid")], Runner(seeds=2)
    [together] = Queue(shop, runner).fit(requests)
    monkeypatch.setattr(queue, "SEEDS_APART_ROWS", 0)
    shutil.rmtree(paths.home() / cache.FOLDER)
    [apart] = Queue(shop, runner).fit(requests)

    assert sorted(fits) == [[0], [0, 1], [1]] and apart.curve == together.curve
    np.testing.assert_array_equal(apart.predictions["valid"].seeds, together.predictions["valid"].seeds)
    assert apart.predictions["valid"].hash == together.predictions["valid"].hash


@pytest.mark.parametrize("refit", [False, True])
def test_the_test_window_takes_validations_models_only_if_it_has_the_same_history(tmp_path, fits, refit):
    freeze(load_spec(write_shop(tmp_path, refit=refit)), tmp_path / "frozen")
    data = Dataset(tmp_path / "frozen")
    fresh, _, later = (
        Queue(data, Runner()).fit([FitRequest(SHELVES, window, tmp_path / f"{number}.bin")])[0]
        for number, window in enumerate(("test", "valid", "test"))
    )
    assert len(fits) == (3 if refit else 1)
    assert later.predictions["test"].hash == fresh.predictions["test"].hash and (tmp_path / "2.bin").exists()
