import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from frozen.errors import AssayError
from frozen.params import Runner
from frozen.paths import CODE
from frozen.refusal import Refused
from frozen.training import pools
from frozen.training.executor import FitRequest
from frozen.training.queue import Queue
from tests.candidates import candidate
from tests.cluster import is_busy, local_cluster

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path):
    with local_cluster(CODE, tmp_path, 2) as found:
        yield found


def test_a_cluster_gives_the_local_scores_though_a_worker_is_killed_in_mid_job(shop, cluster):
    address, workers = cluster
    slow = candidate(top="import time", fit="time.sleep(3)")
    requests = [FitRequest(slow, window) for window in (*shop.folds, "valid")]
    with ThreadPoolExecutor(1) as background:
        remote = background.submit(Queue(shop, Runner(scheduler=address)).fit, requests)
        while not (busy := [w for w in workers if is_busy(w)]):
            assert not remote.done(), remote.result()
            time.sleep(0.05)
        busy[0].kill()
        for request, there, here in zip(
            requests, remote.result(), Queue(shop, Runner()).fit(requests), strict=True
        ):
            assert np.array_equal(
                there.predictions[request.window].scores, here.predictions[request.window].scores
            )

    thief = candidate(fit=f"open({str(shop.path / 'manifest.json')!r})")
    with pytest.raises(Refused, match="the sandbox denied it"):
        Queue(shop, Runner(scheduler=address)).fit([FitRequest(thief, "valid")])


def test_a_scheduler_that_loses_its_workers_or_has_none_gets_a_message(shop, cluster, monkeypatch):
    address, workers = cluster
    requests = [FitRequest(candidate(top="import time", fit="time.sleep(60)"), "valid")]
    with ThreadPoolExecutor(1) as background:
        remote = background.submit(Queue(shop, Runner(scheduler=address)).fit, requests)
        while not any(map(is_busy, workers)):
            assert not remote.done(), remote.result()
            time.sleep(0.05)
        monkeypatch.setattr(pools, "WITHOUT_WORKERS_S", 2)
        for worker in workers:
            worker.kill()
        with pytest.raises(AssayError, match="has had no workers for 2 s"):
            remote.result()

    with pytest.raises(AssayError, match="has had no workers"):
        Queue(shop, Runner(scheduler=address)).fit(requests)
