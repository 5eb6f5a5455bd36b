import contextlib
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from frozen.params import Runner
from frozen.paths import CODE
from frozen.refusal import Refused
from frozen.training.executor import Order, run_all
from tests.candidates import candidate

pytestmark = pytest.mark.slow
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


@pytest.fixture
def cluster(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def start(role, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *arguments, *LOOPBACK]
        return psutil.Popen(command, cwd=CODE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    address = f"tcp://127.0.0.1:{port}"
    scheduler = start("scheduler", "--port", str(port))
    options = ("--nthreads", "1", "--no-nanny", "--local-directory", str(tmp_path))
    workers = [start("worker", address, *options) for _ in range(2)]
    yield address, workers
    for process in (*workers, scheduler):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()


def test_a_cluster_gives_the_local_scores_though_a_worker_is_killed_in_mid_job(shop, cluster):
    address, workers = cluster
    slow = candidate(top="import time", fit="time.sleep(3)")
    orders = [Order(slow, window) for window in (*shop.folds, "valid")]
    with ThreadPoolExecutor(1) as background:
        remote = background.submit(run_all, orders, shop, Runner(scheduler=address))
        while not (busy := [w for w in workers if len(w.children(recursive=True)) > 1]):
            assert not remote.done(), remote.result()
            time.sleep(0.05)
        busy[0].kill()
        for order, there, here in zip(orders, remote.result(), run_all(orders, shop, Runner()), strict=True):
            assert np.array_equal(
                there.predictions[order.window].scores, here.predictions[order.window].scores
            )

    thief = candidate(fit=f"open({str(shop.path / 'manifest.json')!r})")
    with pytest.raises(Refused, match="the sandbox denied it"):
        run_all([Order(thief, "valid")], shop, Runner(scheduler=address))
